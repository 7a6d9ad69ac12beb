"""From a question that was not answered to its remedy, and the test set that these questions make."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.levels import Capability
from knowgate.insights import checking, feedback, figures, question_set, remedies
from knowgate.insights.evidence import MAX_QUOTE_CHARACTERS
from knowgate.web.forms import Form, TextField
from knowgate.web.pages.documents import writable_collections
from knowgate.web.pages.rules import phrases_of
from knowgate.web.pages.threads import Said
from knowgate.web.paging import PAGE_SIZE, page_of
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.documents.inputs import DocumentFilters
from knowledge.documents.reading import document_list
from knowledge.models import Document

DAYS = 30
CANDIDATES = 8
MAX_ANSWER_CHARACTERS = 20_000

# The fields that each button needs.
_NEEDED = {"pointer": ["target"], "synonyms": ["target", "synonyms"], "faq": ["collection", "answer"]}


class RemedyForm(Form):
    remedy = forms.ChoiceField(choices=[(name, name) for name in _NEEDED])
    question = forms.CharField(
        label=_("Question"),
        max_length=remedies.MAX_QUESTION_CHARACTERS,
        help_text=_(
            "The asker's own words follow retention, and go when the asker is erased. Reword it to keep it."
        ),
    )
    target = forms.UUIDField(required=False)
    quote = forms.CharField(
        label=_("Words that answer"),
        required=False,
        max_length=MAX_QUOTE_CHARACTERS,
        help_text=_("Copied from the document. Without them, the sentence that fits best is taken."),
    )
    synonyms = forms.CharField(
        label=_("Synonyms"), required=False, help_text=_("With commas between: PTO, annual leave, 年假")
    )
    collection = forms.ChoiceField(label=_("Collection"), required=False)
    answer = TextField(6, label=_("Answer"), required=False, max_length=MAX_ANSWER_CHARACTERS)

    def fit(self, actor: Actor) -> None:
        self.ask_for_one("collection", writable_collections(actor))

    def clean(self) -> dict[str, Any]:
        for name in _NEEDED.get(self.cleaned_data.get("remedy", ""), ()):
            if not self.cleaned_data.get(name) and name not in self.errors:
                missing = _("Find a document by its title, and choose it.") if name == "target" else None
                self.add_error(name, missing or self.fields[name].error_messages["required"])
        return self.cleaned_data

    def remedy_for(self, origin: remedies.Origin) -> remedies.Remedy:
        typed = self.cleaned_data
        fields = origin.model_dump() | {"question": typed["question"]}
        if typed["remedy"] == "faq":
            return remedies.Remedy(
                **fields, faq=remedies.Faq(collection=typed["collection"], answer=typed["answer"])
            )
        synonyms = phrases_of(typed["synonyms"]) if typed["remedy"] == "synonyms" else None
        return remedies.Remedy(
            **fields, document=typed["target"], quote=typed["quote"] or None, synonyms=synonyms
        )


def index(request: Request) -> HttpResponse:
    actor, missed, reports = request.actor, None, None
    if actor.can(Capability.AUDIT):
        missed = figures.missed_questions(actor=actor, days=DAYS, limit=PAGE_SIZE)
    if actor.can(Capability.ADMIN):
        rows = feedback.feedback_list(actor=actor, resolved=False).order_by("-created_at")
        reports = feedback.feedback_views(actor, list(rows[:PAGE_SIZE]))
    return show(request, "questions", missed=missed, reports=reports)


def _candidates(actor: Actor, title: str | None, chosen: UUID | None = None) -> list[Document]:
    listed = document_list(actor=actor, filters=DocumentFilters(title=title))
    matching = listed.searchable_by(actor).exclude(serving_version=None)  # type: ignore[attr-defined]
    return list((matching.filter(uuid=chosen) if chosen else matching).order_by("-id")[:CANDIDATES])


def fix(request: Request) -> HttpResponse:
    actor, given = request.actor, request.GET.dict()
    origin = remedies.Origin.model_validate({name: given.get(name) for name in ("asked", "feedback")})
    asked = remedies.asked_question(actor=actor, origin=origin)
    form = RemedyForm(request, {"question": asked.question if asked else given.get("question")})
    if form.is_valid():
        with form.showing_refusals():
            entry = remedies.remedy_apply(actor=actor, data=form.remedy_for(origin))
            return done(request, _("Saved, and added to the test set."), "test_question", entry.id)
    chosen = form.cleaned_data.get("target") if form.is_bound else None
    return show(request, "question_fix", form=form, documents=_candidates(actor, None, chosen), chosen=chosen)


def candidates(request: Request) -> HttpResponse:
    return show(
        request, "parts/answering_documents", documents=_candidates(request.actor, request.GET.get("title"))
    )


def detail(request: Request, question_id: UUID) -> HttpResponse:
    entry = question_set.question_get(actor=request.actor, question_id=question_id)
    return show(request, "test_question", entry=question_set.question_views(request.actor, [entry])[0])


@require_POST
def check(request: Request, question_id: UUID) -> HttpResponse:
    found = checking.question_check(actor=request.actor, question_id=question_id)
    if found.answer is None:
        return HttpResponse(status=204)  # The page asks again.
    entry = question_set.question_get(actor=request.actor, question_id=question_id)
    return show(
        request,
        "parts/check",
        check=found,
        said=Said.of(found.answer),
        entry=question_set.question_views(request.actor, [entry])[0],
    )


def whole_set(request: Request) -> HttpResponse:
    page = page_of(request, question_set.question_list(actor=request.actor).order_by("-created_at", "id"))
    rows = question_set.question_views(request.actor, page.rows)
    return show(request, "test_questions", page=page, rows=rows)


def export(request: Request) -> HttpResponse:
    return HttpResponse(
        question_set.questions_export(actor=request.actor),
        content_type="application/jsonl; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="questions.jsonl"'},
    )


@require_POST
def delete(request: Request, question_id: UUID) -> HttpResponse:
    question_set.question_delete(actor=request.actor, question_id=question_id)
    return done(request, _("Deleted."), "test_questions")
