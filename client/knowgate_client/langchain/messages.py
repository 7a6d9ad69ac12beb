"""Between LangChain's messages and the OpenAI chat form that Knowgate takes."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage, convert_to_messages

# Knowgate reads only text, and a user's message needs some.
_NO_TEXT = "[attachment]"


def _tool_call(call_id: str | None, name: str | None, arguments: Any) -> dict[str, Any]:
    function = {"name": name or "unnamed", "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"id": call_id, "type": "function", "function": function}


def chat_form(message: BaseMessage) -> dict[str, Any]:
    text = str(message.text)
    if isinstance(message, AIMessage):
        calls = [_tool_call(call["id"], call["name"], call["args"]) for call in message.tool_calls]
        # A call with broken arguments may be answered too, and a result needs its call.
        calls += [
            _tool_call(call["id"], call["name"], {}) for call in message.invalid_tool_calls if call["id"]
        ]
        return {"role": "assistant", "content": text, "tool_calls": calls}
    if isinstance(message, ToolMessage):
        return {"role": "tool", "content": text, "tool_call_id": message.tool_call_id}
    if isinstance(message, SystemMessage):
        return {"role": "system", "content": text}
    return {"role": "user", "content": text if text.strip() else _NO_TEXT}


def _gist(form: dict[str, Any]) -> tuple[object, ...]:
    calls = tuple((call["id"], call["function"]["arguments"]) for call in form.get("tool_calls") or ())
    return form["role"], form.get("content") or "", form.get("tool_call_id"), calls


def restored(forms: Sequence[dict[str, Any]], originals: Sequence[BaseMessage]) -> list[Any]:
    """A message that came back unchanged is the agent's own again, with its images and signed reasoning.

    One that was masked, shortened or withheld matches no original, so nothing of the original goes with it.
    """
    unchanged: dict[tuple[object, ...], list[BaseMessage]] = {}
    for message in originals:
        unchanged.setdefault(_gist(chat_form(message)), []).append(message)
    # Of two replies with the same text one may be withheld, and its reasoning must not pass as the other's.
    unchanged = {gist: alike for gist, alike in unchanged.items() if gist[0] == "user" or len(alike) == 1}
    # From the newest, because the context keeps the end of a conversation.
    messages = [
        alike.pop() if (alike := unchanged.get(_gist(form))) else convert_to_messages([form])[0]
        for form in reversed(forms)
    ]
    return messages[::-1]
