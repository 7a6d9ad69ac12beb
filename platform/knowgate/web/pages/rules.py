"""Labelling rules, and the tenant's search settings."""

import re
from uuid import UUID

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.levels import Sensitivity
from knowgate.web.confirming import confirm
from knowgate.web.consequences import effect_in_words, some_of
from knowgate.web.forms import Form, LinesField
from knowgate.web.responses import Text, done, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import LABELS, TERMS, choices
from knowledge import labelling
from knowledge.access.effects import Readers
from knowledge.models import Document
from knowledge.retrieval.settings import SearchSettingsChanges, search_settings_get, search_settings_update
from knowledge.sensitivity.masking import KINDS


def phrases_of(line: str) -> list[str]:
    return [phrase.strip() for phrase in re.split("[,，、;；\t]", line) if phrase.strip()]


class RuleForm(Form):
    marking = forms.CharField(label=_("Marking in the text"), required=False, max_length=254)
    detected = forms.ChoiceField(
        label=_("Or a detected value"), required=False, choices=choices(sorted(KINDS), "–")
    )
    sensitivity = forms.ChoiceField(label=_("Raise to"), choices=choices(LABELS[1:]))
    own_line = forms.BooleanField(label=_("Only on a line of its own"), required=False)


class SearchSettingsForm(Form):
    synonyms = LinesField(
        rows=10,
        label=_("Synonyms"),
        help_text=_("One group on each line, with commas between: PTO, annual leave, 年假"),
    )
    private_statistics = forms.BooleanField(
        label=_("Rank with each reader's own word statistics"),
        required=False,
        help_text=_("Without this, a reader can tell which words hidden documents hold."),
    )
    rerank = forms.BooleanField(
        label=_("Rerank the best passages"),
        required=False,
        help_text=_("The answer is first more often. Each question takes about a second longer."),
    )

    def clean_synonyms(self) -> list[list[str]]:
        groups = []
        for line in self.cleaned_data["synonyms"]:
            groups.append(phrases_of(line))
            if len(groups[-1]) < 2:
                raise forms.ValidationError(
                    _("“%(line)s” needs a second phrase."), params={"line": line[:80]}
                )
        return groups


def _consequences(actor: Actor, rule: labelling.NewRule) -> list[Text]:
    preview = labelling.rule_preview(actor=actor, data=rule)
    numbers = {"caught": len(preview.caught), "examined": preview.examined, "label": TERMS[rule.sensitivity]}
    said: list[Text] = [
        _("Of %(examined)d documents with a lower label, it raises %(caught)d to %(label)s.") % numbers
    ]
    if preview.caught:
        said.append(
            _("It catches: %(titles)s.") % {"titles": some_of(f"“{each.title}”" for each in preview.caught)}
        )
        caught = Document.objects.filter(uuid__in=[each.id for each in preview.caught])
        with transaction.atomic():
            readers = Readers(actor, caught)
            caught.update(sensitivity=Sensitivity.of(rule.sensitivity))
            said += effect_in_words(actor, readers.effect())
            transaction.set_rollback(True)
    if preview.not_examined:
        sentence = _(
            "It may also catch some of %(count)d others, which you may not read or are too many to try now."
        )
        said.append(sentence % {"count": preview.not_examined})
    return [*said, _("It holds for new documents too. Deleting the rule later lowers no label.")]


def labelling_rules(request: Request) -> HttpResponse:
    form = RuleForm(request, {"sensitivity": "confidential"})
    if form.is_valid():
        with form.showing_refusals():
            rule = labelling.NewRule(**form.filled)
            confirm(request, _consequences(request.actor, rule))
            labelling.rule_create(actor=request.actor, data=rule)
            return done(request, _("Saved."), "rules")
    return show(
        request, "rules", form=form, rules=labelling.rule_list(actor=request.actor).order_by("created_at")
    )


@require_POST
def delete_rule(request: Request, rule_id: UUID) -> HttpResponse:
    labelling.rule_delete(actor=request.actor, rule_id=rule_id)
    return done(request, _("Deleted."), "rules")


def search_settings(request: Request) -> HttpResponse:
    current = search_settings_get(actor=request.actor)
    synonyms = "\n".join(", ".join(group) for group in current.synonyms)
    form = SearchSettingsForm(request, current.model_dump() | {"synonyms": synonyms})
    if form.is_valid():
        with form.showing_refusals():
            search_settings_update(actor=request.actor, changes=SearchSettingsChanges(**form.changes))
            return done(request, _("Saved."), "search_settings")
    lead = _("The embedding model is %(model)s.") % {"model": current.embedding_model}
    return show(request, "settings", form=form, title=_("Search settings"), lead=lead)
