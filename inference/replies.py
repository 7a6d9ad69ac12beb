"""Putting a chat model's reply together from a completion or its chunks, however the server words them."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from inference.chat_forms import reasoning_of
from inference.thinking import ThinkingFilter


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    # Counted here, because the endpoint reported none: it never does, or the stream ended early.
    estimated: bool = False


def _joined(earlier: Any, later: Any) -> Any:
    """Of a field that comes in parts. The parts of a list's item have its `index` and `type`."""
    if isinstance(earlier, str) and isinstance(later, str):
        return earlier + later
    if not (isinstance(earlier, list) and isinstance(later, list)):
        return later
    items = list(earlier)
    for item in later:
        last = items[-1] if items else {}
        if "text" in last and "index" in item and all(last.get(k) == item.get(k) for k in ("index", "type")):
            given = {name: value for name, value in item.items() if value}
            items[-1] = last | given | {"text": (last["text"] or "") + (item.get("text") or "")}
        else:
            items.append(item)
    return items


@dataclass
class Gathering:
    thinking: ThinkingFilter
    has_begun: bool = False
    finish_reason: str | None = None
    usage: Usage | None = None
    # Of the prompt, with any that a gateway counts apart because they were cached.
    tokens_read: int = 0
    # All that the model wrote, for a count where the server gives none.
    written: str = ""
    _reasoning: dict[str, Any] = field(default_factory=dict)
    _thought_unseen: bool = False
    _calls: list[dict[str, Any]] = field(default_factory=list)
    _by_index: dict[int | None, dict[str, Any]] = field(default_factory=dict)

    def take(self, response: dict[str, Any]) -> str:
        """Returns the text that can be shown now."""
        self.has_begun = True
        self._note_usage(response.get("usage"))
        shown = ""
        for choice in (response.get("choices") or ())[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            message = choice.get("delta") or choice.get("message") or {}
            for name, value in reasoning_of(message).items():
                self._reasoning[name] = _joined(self._reasoning.get(name), value)
                self.written += value if isinstance(value, str) else ""
            for part in message.get("tool_calls") or ():
                self._take_call(part, is_whole="delta" not in choice)
            text = self._text(message.get("content") or "")
            self.written += text
            shown = self.thinking.feed(text)
        return shown

    @property
    def has_thought(self) -> bool:
        return self.thinking.has_thought or self._thought_unseen or any(self._reasoning.values())

    @property
    def calls(self) -> list[dict[str, Any]]:
        return [call | (self._reasoning if call is self._calls[0] else {}) for call in self._calls]

    def _text(self, content: Any) -> str:
        """Mistral's reasoning models send a list, with their thinking as parts of another type."""
        if isinstance(content, str):
            return content
        self._thought_unseen |= any(part["type"] == "thinking" for part in content)
        return "".join(part["text"] for part in content if part["type"] == "text")

    def _take_call(self, part: dict[str, Any], *, is_whole: bool) -> None:
        call, given_id = self._by_index.get(part.get("index")), part.get("id")
        # Gemini sends each call whole, and all of them under one index or none.
        if is_whole or call is None or (given_id and given_id != call["id"]):
            call = {
                "id": given_id or uuid4().hex[:9],
                "type": "function",
                "function": {"name": "", "arguments": ""},
            }
            self._calls.append(call)
            self._by_index[part.get("index")] = call
        function = part.get("function") or {}
        call["function"]["name"] = call["function"]["name"] or function.get("name") or ""
        call["function"]["arguments"] += function.get("arguments") or ""
        known = ("index", "id", "type", "function")
        call |= {name: value for name, value in part.items() if name not in known and value is not None}

    def _note_usage(self, usage: Any) -> None:
        if not isinstance(usage, dict):
            return
        counts: list[Any] = [usage.get(name) for name in ("prompt_tokens", "completion_tokens")]
        if all(type(count) is int and 0 <= count < 2**31 for count in counts):
            self.usage = Usage(*counts)
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self.tokens_read = counts[0] + (cached if cached > counts[0] else 0)
        self._thought_unseen |= bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
