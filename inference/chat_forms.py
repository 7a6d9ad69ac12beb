"""The shapes of a conversation that strict endpoints insist on."""

from collections.abc import Iterable, Mapping
from typing import Any

Message = dict[str, Any]

# What a model wants back on a message with tool calls. In between, these travel on its first call, so that
# they are stored, withheld and erased with it, and reach us again from a caller that returns only the calls.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
CALL_FIELDS = ("id", "type", "function")

_LEFT_OUT = "[earlier messages are left out]"
_NO_REPLY = "[no reply]"


def reasoning_of(holder: Mapping[str, Any]) -> dict[str, Any]:
    return {name: holder[name] for name in REASONING_FIELDS if holder.get(name) is not None}


def plain_call(call: Mapping[str, Any]) -> dict[str, Any]:
    return {name: call[name] for name in CALL_FIELDS}


def with_reasoning_lifted(message: Mapping[str, Any]) -> Message:
    """From its first call to the message itself, where endpoints look for it."""
    if not (calls := message.get("tool_calls")):
        return dict(message)
    bare = [{name: value for name, value in call.items() if name not in REASONING_FIELDS} for call in calls]
    return {**message, "tool_calls": bare, **reasoning_of(calls[0])}


def alternating(messages: Iterable[Mapping[str, Any]]) -> list[Message]:
    """User and assistant in turn, the user first, as the chat templates of Gemma and Mistral demand."""
    result: list[Message] = []
    for message in map(dict, messages):
        role, before = message["role"], result[-1]["role"] if result else "system"
        if role == before != "tool" and result:
            texts = (result.pop().get("content"), message.get("content"))
            message["content"] = "\n\n".join(filter(None, texts))
        elif (before, role) == ("system", "assistant"):
            result.append({"role": "user", "content": _LEFT_OUT})
        elif (before, role) == ("tool", "user"):
            result.append({"role": "assistant", "content": _NO_REPLY})
        result.append(message)
    return result
