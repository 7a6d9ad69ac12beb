"""The OpenAI-compatible routes, for chat front ends and any program that can call a model."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase

from accounts.errors import ServiceError
from context.answers.answering import answer_create, answer_stream
from context.answers.result import Answer
from context.assistants import PLAIN_NAME, assistants_of_key, assistants_usable
from knowgate.adapters.chat.identity import chat_actor
from knowgate.adapters.chat.reply import Reply, error_body
from knowgate.adapters.chat.request import (
    ChatRequest,
    UnknownModel,
    actor_for_model,
    context_request,
    screen_for,
)
from knowgate.adapters.endpoints import json_response, read_body
from knowgate.http.authentication import identify, person_named

TASK_HEADER = "X-Knowgate-Task"
# Open WebUI reads a title, tags or follow-ups from a JSON object, and has a default for each.
_NO_SUGGESTIONS = Answer(answer="{}", citations=[], confidence="none", mode="nothing_found", tokens=0)


def refusal(error: ServiceError) -> HttpResponse:
    return json_response(error_body(error), error.status)


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "knowgate"}


def _names(request: HttpRequest) -> list[str]:
    caller, person = identify(request), person_named(request)
    # Front ends fetch the list for nobody, and share it among their users.
    if caller.key and caller.delegates and not person:
        assistants = assistants_of_key(caller.key)
    else:
        assistants = assistants_usable(actor=caller.acting_for(person if caller.delegates else None))
    is_tied = caller.key and caller.key.assistant_id
    return [*([] if is_tied else [PLAIN_NAME]), *(assistant.name for assistant in assistants)]


def list_models(request: HttpRequest) -> HttpResponse:
    return json_response({"object": "list", "data": [_model(name) for name in _names(request)]})


def read_model(request: HttpRequest, name: str) -> HttpResponse:
    if name.partition(":")[0].casefold() not in {PLAIN_NAME, *map(str.casefold, _names(request))}:
        raise UnknownModel
    return json_response(_model(name))


def _is_housekeeping(request: HttpRequest) -> bool:
    """Such a call quotes the whole chat, which is no question and may be above the model's ceiling."""
    task = request.headers.get(TASK_HEADER, "").strip()
    return bool(task) and not task.startswith("{{")  # a template that the front end did not fill in


def complete(request: HttpRequest) -> HttpResponseBase:
    person = chat_actor(request)
    chat = read_body(request, ChatRequest)
    actor, reply = actor_for_model(person, chat.model), Reply(chat.model)
    screen = screen_for(actor, chat)
    asked = None if _is_housekeeping(request) else context_request(request, actor, chat, screen)
    if not chat.stream:
        return json_response(
            reply.whole(
                answer_create(actor=actor, request=asked, screen=screen) if asked else _NO_SUGGESTIONS
            )
        )
    pieces: Iterable[str | Answer] = (
        answer_stream(actor=actor, request=asked, screen=screen)
        if asked
        else [_NO_SUGGESTIONS.answer, _NO_SUGGESTIONS]
    )
    events = reply.streamed(
        pieces, with_usage=bool(chat.stream_options and chat.stream_options.include_usage)
    )
    return StreamingHttpResponse(
        events, content_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )
