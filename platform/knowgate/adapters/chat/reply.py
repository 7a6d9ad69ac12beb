"""An answer in the forms of a chat completion: whole, or as a stream of chunks."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

from accounts.errors import ServiceError
from context.answers.result import Answer
from context.result import Citation
from inference.chat_forms import reasoning_of
from knowgate.adapters.chat.sources import Renumbering, source_line, source_list, warning
from knowgate.adapters.endpoints import explained

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_body(error: ServiceError) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(error.status, "server_error" if error.status >= 500 else "invalid_request_error")
    return {"error": {"message": error.detail, "type": kind, "param": None, "code": error.code}}


def _annotation(citation: Citation, content: str) -> dict[str, Any]:
    line = source_line(citation)
    start = content.rindex(line)
    return {
        "type": "url_citation",
        "url_citation": {
            "url": citation.passage.url,
            "title": citation.document.title,
            "start_index": start,
            "end_index": start + len(line),
        },
    }


def _usage(answer: Answer) -> dict[str, int]:
    counts = answer.usage.model_dump(include={"prompt_tokens", "completion_tokens"})
    return counts | {"total_tokens": sum(counts.values())}


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


class Reply:
    def __init__(self, model: str) -> None:
        self._heading = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": model}
        self._numbering = Renumbering()
        self._content = ""

    def _written(self, text: str) -> str:
        self._content += text
        return text

    def _ending(self, answer: Answer) -> dict[str, Any]:
        """What follows the last piece of text."""
        rest = self._numbering.finish()
        citations = self._numbering.applied_to(answer.citations)
        ending: dict[str, Any] = {
            "content": self._written(rest + source_list(citations) + warning(answer.unsupported))
        }
        if citations:
            ending["annotations"] = [_annotation(citation, self._content) for citation in citations]
        if answer.tool_calls:
            ending["tool_calls"] = [call | {"index": index} for index, call in enumerate(answer.tool_calls)]
            # In both places, because clients differ in which they send back.
            ending |= reasoning_of(answer.tool_calls[0])
        return ending

    def whole(self, answer: Answer) -> dict[str, Any]:
        self._written(self._numbering.feed(answer.answer))
        message = {"role": "assistant"} | self._ending(answer) | {"content": self._content or None}
        return self._heading | {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": answer.finish_reason}],
            "usage": _usage(answer),
        }

    def _chunk(self, **fields: Any) -> str:
        return _event(self._heading | {"object": "chat.completion.chunk"} | fields)

    def _delta(self, delta: dict[str, Any], finish_reason: str | None = None) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def streamed(self, pieces: Iterable[str | Answer], *, with_usage: bool) -> Iterator[str]:
        yield self._delta({"role": "assistant", "content": ""})
        try:
            for piece in pieces:
                if isinstance(piece, Answer):
                    yield self._delta(self._ending(piece))
                    yield self._delta({}, piece.finish_reason)
                    if with_usage:
                        yield self._chunk(choices=[], usage=_usage(piece))
                elif text := self._numbering.feed(piece):
                    yield self._delta({"content": self._written(text)})
        except Exception as error:
            # The status has been sent. Open WebUI shows an error only from a chunk without choices.
            yield _event(error_body(explained(error)))
        yield "data: [DONE]\n\n"
