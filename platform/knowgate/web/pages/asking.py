"""Asking a question, and streaming its answer."""

import json
from collections.abc import Iterator
from time import monotonic
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import translation
from django.views.decorators.http import require_POST

from accounts.errors import ServiceError
from context.answers.answering import answer_create, answer_stream
from context.answers.result import Answer
from context.request import ContextRequest
from knowgate.web.markup import answer_as_html
from knowgate.web.pages.search import SearchForm, home
from knowgate.web.pages.threads import Said, readable_project
from knowgate.web.problems import in_words
from knowgate.web.responses import show
from knowgate.web.stack import Request
from memory.threads.transcripts import ThreadInput, thread_create

# Each event holds the whole text so far, because half of a Markdown table cannot be rendered alone.
_SECONDS_BETWEEN_EVENTS = 0.08


class QuestionForm(SearchForm):
    thread = forms.UUIDField(required=False)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.fields["q"].required = True


def ask(request: Request) -> HttpResponse:
    """A new conversation. A posted question is asked at once; one in the address only fills the box."""
    form = SearchForm(request)
    if not form.is_valid():
        return home(request, form)
    asked, at_once = form.filled, request.method == "POST"
    project = readable_project(request.actor, asked.get("project"))
    return show(
        request,
        "thread",
        asked=asked,
        narrowing=form.narrowing,
        project=project,
        assistant=form.assistants.get(asked.get("assistant", "")),
        at_once=at_once,
    )


@require_POST
def answer(request: Request) -> HttpResponseBase:
    actor, form = request.actor, QuestionForm(request)
    data = form.filled
    thread = (
        data.get("thread")
        or thread_create(
            actor=actor, data=ThreadInput(project=data.get("project"), assistant=data.get("assistant"))
        ).id
    )
    asked = ContextRequest(query=data["q"], thread=thread, filters=form.filters)
    if not request.htmx:
        answer_create(actor=actor, request=asked)
        return redirect("thread", thread)
    events = _events(request, thread, answer_stream(actor=actor, request=asked))
    lines = (json.dumps(event) + "\n" for event in events)
    return StreamingHttpResponse(
        lines, content_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"}
    )


def _events(request: Request, thread: UUID, pieces: Iterator[str | Answer]) -> Iterator[dict[str, Any]]:
    # This runs after the view has returned, when its language is no longer active.
    language = translation.get_language_from_request(request)
    yield {"thread": str(thread), "url": reverse("thread", args=[thread])}
    text, last_event = "", 0.0
    try:
        for piece in pieces:
            if isinstance(piece, Answer):
                with translation.override(language):
                    html = render_to_string("web/parts/said.html", {"said": Said.of(piece)}, request)
                yield {"answer": html}
                continue
            text += piece
            if monotonic() - last_event > _SECONDS_BETWEEN_EVENTS:
                last_event = monotonic()
                yield {"partial": answer_as_html(text, None)[0]}
    except ServiceError as error:
        with translation.override(language):
            words = in_words(error.code, error.detail)
        yield {"error": words}
