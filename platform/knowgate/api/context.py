import json
from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from rest_framework.decorators import action

from context.answers.answering import answer_create, answer_stream
from context.answers.result import Answer
from context.packing.compressing import Compressed, CompressRequest, compress
from context.pipeline import context_build
from context.request import AnswerRequest, ContextRequest
from context.result import Context
from knowgate.api.base import Resource, as_json, operation
from knowgate.api.hooks import Request
from knowgate.http.problems import explained


def _event(name: str, data: dict[str, Any]) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


def _events(pieces: Iterator[str | Answer]) -> Iterator[str]:
    try:
        for piece in pieces:
            if isinstance(piece, Answer):
                yield _event("done", piece.model_dump(mode="json"))
            else:
                yield _event("delta", {"text": piece})
    except Exception as error:
        # The status has been sent, so the problem travels as an event.
        known = explained(error)
        yield _event("error", {"code": known.code, "detail": known.detail})


class Contexts(Resource):
    tag = "Context"

    @action(["post"], detail=False)
    @operation("build_context", "ask", returns=Context)
    def context(self, request: Request, body: ContextRequest) -> HttpResponse:
        """The messages for the next model call: what the caller may read and most needs, within the budget."""
        return as_json(context_build(actor=request.actor, request=body))

    @action(["post"], detail=False)
    @operation("answer_question", "ask", returns=Answer)
    def answer(self, request: Request, body: AnswerRequest) -> HttpResponseBase:
        """With `stream`, server-sent events: `delta` with each piece of `text`, then `done` or `error`."""
        request_id = request.headers.get("Idempotency-Key")
        if not body.stream:
            return as_json(answer_create(actor=request.actor, request=body, request_id=request_id))
        events = _events(answer_stream(actor=request.actor, request=body, request_id=request_id))
        return StreamingHttpResponse(
            events, content_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
        )

    @action(["post"], detail=False)
    @operation("compress_messages", "ask", returns=Compressed)
    def compress(self, request: Request, body: CompressRequest) -> HttpResponse:
        """Fits a conversation that the caller holds into `max_tokens`. Nothing is stored."""
        return as_json(compress(actor=request.actor, request=body))
