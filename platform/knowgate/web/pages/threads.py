"""A person's conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urlsplit
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor, assistant_for
from context.answers.citing import thread_citations
from context.answers.result import Answer
from knowgate.web.forms import Form
from knowgate.web.markup import answer_as_html, with_quotes_as_typed
from knowgate.web.paging import page_of, whole_number
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.models import Project
from knowledge.plain_text import is_plain
from knowledge.projects import shown_text
from memory.threads import transcripts
from memory.threads.transcripts import CUT_OFF

MESSAGES_PER_PAGE = 100


@dataclass(frozen=True)
class Cited:
    n: int
    title: str
    url: str
    sensitivity: str | int
    newer_version: int | None = None
    source_url: str | None = None
    is_plain: bool = False

    @property
    def path(self) -> str:
        """Without the host, so that the link stays at the address where the reader is signed in."""
        return urlsplit(self.url)._replace(scheme="", netloc="").geturl()


@dataclass(frozen=True)
class Said:
    role: str
    id: UUID | None = None
    content: str = ""
    withheld: bool = False
    sources: list[Cited] = field(default_factory=list)
    is_cut_off: bool = False
    is_doubtful: bool = False

    @classmethod
    def by_assistant(
        cls,
        message_id: UUID | None,
        text: str,
        cited: Mapping[int, Cited],
        mode: str | None,
        reason: str | None,
        unsupported: Sequence[tuple[int, int]],
    ) -> Self:
        if mode == "extractive":
            text = with_quotes_as_typed(text, [n for n, source in cited.items() if source.is_plain])
        html, met = answer_as_html(text, {n: source.path for n, source in cited.items()}, unsupported)
        sources = [replace(cited[n], n=number) for number, n in enumerate(met, start=1)]
        return cls(
            "assistant",
            message_id,
            html,
            sources=sources,
            is_cut_off=reason == CUT_OFF,
            is_doubtful=bool(unsupported),
        )

    @classmethod
    def of(cls, answer: Answer) -> Self:
        cited = {
            c.n: Cited(
                c.n,
                c.document.title,
                c.passage.url,
                c.document.sensitivity,
                None,
                c.document.source_url,
                is_plain(c.document.metadata),
            )
            for c in answer.citations
        }
        unsupported = [(each.start, each.end) for each in answer.unsupported]
        return cls.by_assistant(answer.message, answer.answer, cited, answer.mode, answer.reason, unsupported)


class ThreadForm(Form):
    title = forms.CharField(label=_("Title"), max_length=254)
    remember = forms.BooleanField(label=_("Make memories from what I say here"), required=False)
    verbatim = forms.BooleanField(label=_("Never summarise this conversation"), required=False)


def index(request: Request) -> HttpResponse:
    rows = transcripts.thread_list(actor=request.actor).filter(message_count__gt=0)
    return show(request, "threads", page=page_of(request, rows))


def _citations(actor: Actor, thread_id: UUID) -> dict[int, Cited]:
    citations = thread_citations(actor=actor, thread_id=thread_id).values()
    return {
        c.n: Cited(c.n, c.title, c.url, c.sensitivity, c.newer_version, c.source_url, c.is_plain)
        for c in citations
    }


def readable_project(actor: Actor, project_id: UUID | None) -> dict[str, object] | None:
    project = Project.objects.readable_by(actor).filter(id=project_id).first() if project_id else None
    return {"id": project.id, "name": shown_text(actor, project.name)} if project else None


def transcript(request: Request, thread_id: UUID) -> HttpResponse:
    actor = request.actor
    thread = transcripts.thread_get(actor=actor, thread_id=thread_id)
    end = min(whole_number(request, "before") or thread.message_count, thread.message_count)
    start = max(end - MESSAGES_PER_PAGE, 0)
    cited = _citations(actor, thread_id)
    said = [
        Said.by_assistant(
            message.id, message.content, cited, message.mode, message.reason, message.unsupported
        )
        if message.role == "assistant" and message.content
        else Said(message.role, message.id, message.content or "", message.withheld)
        for message in transcripts.message_list(
            actor=actor, thread_id=thread_id, start=start, limit=end - start
        )
        if message.content or message.withheld
    ]
    return show(
        request,
        "thread",
        thread=thread,
        project=readable_project(actor, thread.project_id),
        assistant=thread.assistant_id and assistant_for(actor, thread.assistant_id),
        transcript=said,
        asked={"q": request.GET.get("q", "")},
        earlier=start,
        later=end < thread.message_count,
    )


def edit(request: Request, thread_id: UUID) -> HttpResponse:
    thread = transcripts.thread_get(actor=request.actor, thread_id=thread_id)
    form = ThreadForm(request, forms.model_to_dict(thread, ThreadForm.base_fields))
    if form.is_valid():
        with form.showing_refusals():
            changes = transcripts.ThreadChanges(**form.changes)
            transcripts.thread_update(actor=request.actor, thread_id=thread_id, data=changes)
            return done(request, _("Saved."), "thread", thread_id)
    removal = reverse("thread_delete", args=[thread_id])
    return show(request, "form", form=form, title=_("Edit a conversation"), cancel="threads", removal=removal)


@require_POST
def delete(request: Request, thread_id: UUID) -> HttpResponse:
    transcripts.thread_delete(actor=request.actor, thread_id=thread_id)
    return done(request, _("Deleted."), "threads")
