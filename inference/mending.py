"""Changes to a chat request that an endpoint asks for in its refusal. Behind a gateway, nothing else tells."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inference.chat_forms import REASONING_FIELDS, Message, alternating, plain_call

Request = dict[str, Any]

# Google's own stand-in, for a call that another model made or whose signature was withheld.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@dataclass(frozen=True)
class Mend:
    complaint: str
    apply: Callable[[Request], Request]

    def answers(self, refusal: str, request: Request) -> bool:
        return bool(re.search(self.complaint, refusal, re.IGNORECASE)) and self.apply(request) != request


def _renamed_cap(request: Request) -> Request:
    return {
        "max_completion_tokens" if name == "max_tokens" else name: value for name, value in request.items()
    }


def _without_stream_options(request: Request) -> Request:
    return {name: value for name, value in request.items() if name != "stream_options"}


def _each(role: str, change: Callable[[Message], Message]) -> Callable[[Request], Request]:
    def apply(request: Request) -> Request:
        changed = (change(message) if message["role"] == role else message for message in request["messages"])
        return request | {"messages": alternating(changed)}

    return apply


def _signed(message: Message) -> Message:
    if not (calls := message.get("tool_calls")):
        return message
    return message | {"tool_calls": [{"extra_content": _NO_SIGNATURE} | calls[0], *calls[1:]]}


def _plain(message: Message) -> Message:
    calls = {"tool_calls": list(map(plain_call, message["tool_calls"]))} if message.get("tool_calls") else {}
    return {name: value for name, value in message.items() if name not in REASONING_FIELDS} | calls


RENAMED_CAP = Mend(r"max_completion_tokens|max_tokens\W+ is not supported", _renamed_cap)
MENDS = (
    RENAMED_CAP,
    Mend(r"stream_options", _without_stream_options),
    Mend(
        r"system role not supported|roles must alternate|does not support \W?system|developer instruction",
        _each("system", lambda message: message | {"role": "user"}),
    ),
    Mend(
        r"reasoning_content.{0,60}(?:passed back|is missing)|missing.{0,20}reasoning_content",
        _each("assistant", lambda message: {"reasoning_content": ""} | message),
    ),
    Mend(r"missing a \W?thought_signature", _each("assistant", _signed)),
    # The calls were made by another model, whose fields this one does not know.
    Mend(
        r"extra_forbidden|not permitted|is unsupported|unknown (?:field|name|parameter)|additional properties",
        _each("assistant", _plain),
    ),
)
