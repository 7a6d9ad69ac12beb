"""Chat messages in OpenAI's form: what callers may send, and the masked turns that enter a context."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from accounts.errors import Invalid
from accounts.inputs import Input, Name, StartTime, check_storable
from inference.chat_forms import CALL_FIELDS, REASONING_FIELDS, plain_call, reasoning_of
from knowledge.sensitivity.masking import mask, mask_json
from memory.fence import has_fence
from memory.models import Message

MAX_CONTENT = 1_000_000
MAX_MESSAGES = 5000
MAX_BATCH_CHARACTERS = 4_000_000
WITHHELD = "[withheld]"

# Client libraries put these on the messages that they return. They are not part of the conversation.
_REPLY_FIELDS = {
    "annotations",
    "audio",
    "extra_content",
    "function_call",
    "parsed",
    "refusal",
    *REASONING_FIELDS,
}
# A model's signatures and encrypted thoughts look like credentials, and are void once changed.
_OPAQUE = re.compile(r"signature|^(?:data|id)$", re.IGNORECASE)


def _as_json_text(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value


class FunctionCall(Input):
    name: Name
    arguments: Annotated[str, BeforeValidator(_as_json_text), Field(max_length=MAX_CONTENT)] = "{}"


class ToolCall(Input):
    """Other fields, such as a thought signature, go back to the model as they came."""

    model_config = ConfigDict(extra="allow")

    id: Name
    type: Literal["function"] = "function"
    function: FunctionCall
    index: int | None = Field(None, exclude=True)


class ChatMessage(Input):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str = Field("", max_length=MAX_CONTENT, description="Text, or a list of text parts.")
    name: Name | None = None
    tool_calls: list[ToolCall] = Field([], max_length=128)
    tool_call_id: Name | None = None
    id: Name | None = Field(None, description="Yours. A thread stores a message with a known id only once.")
    created_at: StartTime | None = None
    important: bool = Field(False, description="Keep it in the context after it has left the window.")

    @model_validator(mode="before")
    @classmethod
    def _without_reply_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        calls = data.get("tool_calls")
        if isinstance(calls, list) and calls and isinstance(calls[0], dict):
            data = data | {"tool_calls": [calls[0] | reasoning_of(data), *calls[1:]]}
        return {key: value for key, value in data.items() if key not in _REPLY_FIELDS}

    @field_validator("tool_calls", mode="before")
    @classmethod
    def _null_is_no_calls(cls, value: Any) -> Any:
        return [] if value is None else value

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, value: Any) -> Any:
        if not isinstance(value, list):
            return "" if value is None else value
        texts = [part.get("text") if isinstance(part, dict) else part for part in value]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("only text parts are supported")
        return "\n".join(map(str, texts))

    @model_validator(mode="after")
    def _fits_role(self) -> Self:
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an assistant message can have tool_calls")
        if len({call.id for call in self.tool_calls}) < len(self.tool_calls):
            raise ValueError("the tool calls of one message need different ids")
        if (self.role == "tool") != (self.tool_call_id is not None):
            raise ValueError("a tool message needs a tool_call_id, and no other message has one")
        if self.role == "user" and not self.content.strip():
            raise ValueError("a user message needs content")
        return self

    @property
    def calls(self) -> list[dict[str, Any]]:
        return [call.model_dump(exclude_none=True) for call in self.tool_calls]

    @property
    def is_derived(self) -> bool:
        """A user message that carries one of our fences is a context sent back, not the user's words."""
        return self.role != "user" or has_fence(self.content)


def _within_size(messages: list[ChatMessage]) -> list[ChatMessage]:
    calls = [call for message in messages for call in message.tool_calls]
    arguments = sum(len(call.function.arguments) + len(str(call.model_extra or "")) for call in calls)
    if arguments + sum(len(message.content) for message in messages) > MAX_BATCH_CHARACTERS:
        raise ValueError(f"the messages of one call may hold at most {MAX_BATCH_CHARACTERS:,} characters")
    return messages


ChatMessages = Annotated[list[ChatMessage], Field(max_length=MAX_MESSAGES), AfterValidator(_within_size)]


@dataclass(frozen=True)
class Turn:
    """A message that is masked, or withheld, and so fit for a prompt."""

    position: int
    role: str
    content: str
    derived: bool
    name: str = ""
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    tool_call_id: str = ""
    created_at: datetime | None = None
    important: bool = False
    withheld: bool = False
    span_ids: list[int] | None = None

    @classmethod
    def held(cls, position: int, message: ChatMessage) -> Self:
        return cls(
            position,
            message.role,
            mask(message.content),
            message.is_derived,
            mask(message.name or ""),
            [_masked_call(call, contacts=False) for call in message.calls],
            message.tool_call_id or "",
            message.created_at,
            message.important,
        )

    @classmethod
    def stored(cls, message: Message) -> Self:
        shown = message.masked or {"content": message.content, "tool_calls": message.tool_calls}
        return cls(
            message.position,
            message.role,
            shown["content"],
            message.derived,
            message.name,
            shown["tool_calls"],
            message.tool_call_id,
            message.created_at,
            span_ids=message.span_ids,
        )

    def masked(self, *, contacts: bool) -> Self:
        calls = [_masked_call(call, contacts=contacts) for call in self.tool_calls]
        return replace(self, content=mask(self.content, contacts), tool_calls=calls)

    def blanked(self) -> Self:
        """Only its shape, so that the sequence stays valid."""
        calls = [_with_arguments(plain_call(call), "{}") for call in self.tool_calls]
        return replace(self, content=WITHHELD, name="", tool_calls=calls, withheld=True)

    @property
    def text(self) -> str:
        """The content, and the tool calls in words."""
        calls = (f"{call['function']['name']}({call['function']['arguments']})" for call in self.tool_calls)
        return "\n".join(filter(None, [self.content, *calls]))


def _with_arguments(call: dict[str, Any], arguments: str) -> dict[str, Any]:
    return call | {"function": call["function"] | {"arguments": arguments}}


def _masked_call(call: dict[str, Any], *, contacts: bool) -> dict[str, Any]:
    def masked(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(name, item) for item in value]
        return mask(value, contacts) if isinstance(value, str) and not _OPAQUE.search(name) else value

    others = {name: masked(name, value) for name, value in call.items() if name not in CALL_FIELDS}
    return _with_arguments(call | others, _masked(call["function"]["arguments"], contacts=contacts))


def _masked(arguments: str, *, contacts: bool = False) -> str:
    """Masked value by value, so that JSON stays JSON."""
    try:
        values = json.loads(arguments)
        check_storable(values)
    except (ValueError, RecursionError):
        return mask(arguments, contacts)
    masked = mask_json(values, contacts)
    return mask(arguments, contacts) if masked == values else json.dumps(masked, ensure_ascii=False)


def awaited_results(turns: Iterable[Turn]) -> set[str]:
    """The ids of the tool calls at the end of a conversation that have no result yet."""
    awaited: set[str] = set()
    for turn in turns:
        awaited = awaited - {turn.tool_call_id} if turn.role == "tool" else {c["id"] for c in turn.tool_calls}
    return awaited


def check_sequence(messages: Sequence[ChatMessage], awaited: set[str]) -> None:
    for index, message in enumerate(messages):
        if message.role != "tool":
            awaited = {call.id for call in message.tool_calls}
        elif message.tool_call_id in awaited:
            awaited = awaited - {message.tool_call_id}
        else:
            raise Invalid(
                f"messages.{index}: a tool result must follow its call, once, with only results in between.",
                code="orphan_tool_result",
            )
