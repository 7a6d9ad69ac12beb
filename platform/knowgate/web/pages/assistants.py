"""Assistants: what each reads, who may use it, and which models answer."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.models import Role
from context import assistants
from context.assistants import AssistantView, assistant_views
from context.llms import llm_list
from context.packing.budget import profile_list
from context.prompts.templates import template_list
from knowgate.web.forms import Checkboxes, EditForm, TextField, by_name, role_names
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.collections import collection_list

_LLM_LABELS = (_("First model"), _("Second model"), _("Third model"))


class AssistantForm(EditForm):
    name = forms.CharField(label=_("Name"), max_length=64)
    description = forms.CharField(
        label=_("Description"),
        required=False,
        max_length=500,
        help_text=_("Employees and agents choose by it."),
    )
    instructions = TextField(
        5, label=_("Instructions"), required=False, help_text=_("They follow the template.")
    )
    template = forms.ChoiceField(label=_("Template"), required=False)
    roles = Checkboxes(label=_("For people with one of these roles"))
    collections = Checkboxes(
        label=_("Only these collections"),
        help_text=_("With none ticked, all that the person may read. It never adds to that."),
    )
    budget = forms.ChoiceField(label=_("Budget profile"), required=False)
    tokens_per_day = forms.IntegerField(label=_("Tokens a day"), required=False, min_value=1)

    def fit(self, actor: Actor) -> None:
        templates = {each.name for each in template_list(actor=actor)} | {self.initial.get("template")}
        self.offer(
            "template", [(name, name) for name in sorted(filter(None, templates))], _("By the question")
        )
        self.offer("roles", role_names(actor))
        self.offer("collections", by_name(collection_list(actor=actor)))
        self.offer(
            "budget", [(each.name, each.name) for each in profile_list(actor=actor)], _("As the caller asks")
        )
        names = [(llm.name, llm.name) for llm in llm_list(actor=actor)]
        for place, label in enumerate(_LLM_LABELS):
            self.fields[f"llm_{place}"] = forms.ChoiceField(label=label, required=False)
            self.offer(f"llm_{place}", names, "–" if place else _("The default models"))
        self.fields["llm_0"].help_text = _(
            "An answer goes to the first model that is cleared for its sources, and to the next when one is down."
        )

    def clean_roles(self) -> list[str]:
        if not self.cleaned_data["roles"]:
            raise forms.ValidationError(_("Choose at least one role."))
        return self.cleaned_data["roles"]

    def fields_for(self, typed: dict[str, Any], further_llms: list[str]) -> dict[str, Any]:
        fields = {name: value or None for name, value in typed.items() if not name.startswith("llm_")}
        if len(fields) < len(typed):
            chosen = [self.cleaned_data[f"llm_{place}"] for place in range(len(_LLM_LABELS))]
            fields["llms"] = [*filter(None, chosen), *further_llms] or None
        return fields


def _initial(view: AssistantView) -> dict[str, Any]:
    llms = {f"llm_{place}": name for place, name in enumerate(view.llms or ())}
    # Shares and caps that were set through the API stay until a profile is chosen.
    return view.model_dump() | llms | {"budget": view.budget if isinstance(view.budget, str) else ""}


def index(request: Request) -> HttpResponse:
    rows = assistant_views(request.actor, assistants.assistant_list(actor=request.actor))
    return show(request, "assistants", assistants=rows)


def create(request: Request) -> HttpResponse:
    form = AssistantForm(request, {"roles": [Role.EVERYONE]})
    if form.is_valid():
        with form.showing_refusals():
            data = assistants.NewAssistant(**form.fields_for(form.cleaned_data, []))
            assistants.assistant_create(actor=request.actor, data=data)
            return done(request, _("Saved."), "assistants")
    return show(request, "form", form=form, title=_("New assistant"), cancel="assistants")


def edit(request: Request, assistant_id: UUID) -> HttpResponse:
    actor = request.actor
    [view] = assistant_views(actor, [assistants.assistant_get(actor=actor, assistant_id=assistant_id)])
    offered = {id_ for id_, _name in by_name(collection_list(actor=actor))}
    # One that was deleted has no box, and must not make the limit look lifted.
    form = AssistantForm(
        request, _initial(view) | {"collections": sorted(offered & set(view.collections or ()))}
    )
    if form.is_valid():
        with form.showing_refusals():
            fields = form.fields_for(form.changes, (view.llms or [])[len(_LLM_LABELS) :])
            changes = assistants.AssistantChanges(**fields)
            assistants.assistant_update(actor=actor, assistant_id=assistant_id, changes=changes)
            return done(request, _("Saved."), "assistants")
    removal = reverse("assistant_delete", args=[assistant_id])
    return show(request, "form", form=form, title=view.name, cancel="assistants", removal=removal)


@require_POST
def delete(request: Request, assistant_id: UUID) -> HttpResponse:
    assistants.assistant_delete(actor=request.actor, assistant_id=assistant_id)
    return done(request, _("Deleted."), "assistants")
