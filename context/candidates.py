"""What stages offer to the packer."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from context.packing.shortening import shortened
from context.sections import Section
from inference.chat_forms import CALL_FIELDS, plain_call, with_reasoning_lifted
from inference.tokens import DEFAULT_ENCODING, count_json, count_message, count_tokens, truncate
from knowledge.retrieval.gate import ServedPassage
from memory.derived.sources import Source
from memory.fence import defuse, fenced
from memory.summaries.summarising import extract, lines_of
from memory.threads.messages import Turn

# Less than this of a passage or a message tells nothing.
_LEAST_USEFUL = 24
_NO_RESULT = "[no result was recorded]"
_NO_ARGUMENTS = '{"shortened": true}'


def heading_below_title(title: str, heading: str) -> str:
    """Most documents repeat their title as their first heading."""
    return "" if heading == title else heading.removeprefix(f"{title} › ")


@dataclass(frozen=True)
class Dropped:
    section: str
    reason: str
    detail: str = ""
    tokens: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(ABC):
    section: Section
    encoding: str = DEFAULT_ENCODING
    # Within a layer, lower goes in first.
    priority: float = 50
    # Its place within its section.
    order: tuple[float, ...] = ()
    # Names it in `dropped`. Without one, it is left out in silence.
    label: str = ""
    sources: frozenset[Source] = frozenset()
    required: bool = False
    may_shorten: bool = False
    # Goes in only if the conversation does not fit whole.
    stands_in: bool = False
    # Takes no tokens from another layer.
    spare: bool = False
    # It is here whatever the question, so it is no ground for an answer.
    standing: bool = False
    # Of candidates with the same key, only one goes in.
    key: Hashable = None
    # The key of a candidate without which this one makes no sense.
    needs: Hashable = None
    # The keys of candidates that this one makes needless.
    replaces: frozenset[Hashable] = frozenset()

    @property
    @abstractmethod
    def tokens(self) -> int: ...

    def within(self, limit: int) -> Self | None:
        """A shorter form of at most `limit` tokens, if there is a useful one."""
        return None

    def compact(self) -> Self:
        """The form to start from when the conversation does not fit whole."""
        return self


@dataclass(frozen=True, eq=False, kw_only=True)
class Block(Candidate):
    """Text for a message that the renderer writes. Unless `trusted`, it is fenced as data."""

    text: str
    trusted: bool = False
    # A line shared with neighbouring blocks, and written once above them.
    heading: str = ""
    cites: ServedPassage | None = None
    # None for a passage that is here only because it is pinned, or stands next to a hit.
    relevance: float | None = None
    number: int = 999
    # Its place among the search results, from 0.
    hit_rank: int = 0

    @property
    def is_for_others(self) -> bool:
        return self.cites is not None and self.cites.document.applies_to_you is False

    @cached_property
    def rendered(self) -> str:
        """It ends its line, so the counts of blocks add up."""
        if self.trusted:
            return f"{self.text}\n"
        if self.section.fence:
            return f"{defuse(self.text)}\n"
        if not self.cites:
            return fenced(self.text, self.section.name)
        attributes = {
            "cite": f"[{self.number}]",
            "title": self.cites.document.title[:120],
            "part": heading_below_title(self.cites.document.title, self.cites.passage.heading)[-120:],
            "not_for_this_user_but": ", ".join(self.cites.document.applies_to) * self.is_for_others,
        }
        return fenced(self.text, self.cites.document.type, attributes)

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.rendered, self.encoding)

    def _cut(self, limit: int) -> str:
        return truncate(self.text, limit, self.encoding)

    def within(self, limit: int) -> Self | None:
        room = limit - replace(self, text="").tokens
        while room >= _LEAST_USEFUL and (text := self._cut(room)):
            shorter = replace(self, text=text)
            if shorter.tokens <= limit:
                return shorter
            room -= shorter.tokens - limit
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class SummaryBlock(Block):
    """Gets shorter by losing its least important sentences, not its last."""

    compact_tokens: int

    def _cut(self, limit: int) -> str:
        return extract(lines_of(self.text), limit, self.encoding)

    def compact(self) -> Self:
        return self if self.tokens <= self.compact_tokens else self.within(self.compact_tokens) or self


@dataclass(frozen=True, eq=False, kw_only=True)
class Tools(Candidate):
    definitions: list[dict[str, Any]]

    @cached_property
    def tokens(self) -> int:
        return count_json(self.definitions, self.encoding)


@dataclass(frozen=True, eq=False, kw_only=True)
class Exchange(Candidate):
    """One message, or a tool call with its results. It goes in whole or not at all."""

    turns: tuple[Turn, ...]
    # The most that one message keeps in the compact form.
    compact_tokens: int | None = None
    keywords: frozenset[str] = frozenset()

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        answered = {turn.tool_call_id for turn in self.turns}
        unanswered = [call["id"] for call in self.turns[0].tool_calls if call["id"] not in answered]
        gaps = [{"role": "tool", "tool_call_id": call_id, "content": _NO_RESULT} for call_id in unanswered]
        return [*map(_message, self.turns), *gaps]

    @cached_property
    def tokens(self) -> int:
        return sum(count_message(message, self.encoding) for message in self.messages)

    def _each_within(self, limit: int) -> Self:
        turns = tuple(self._turn_within(turn, limit) for turn in self.turns)
        return self if turns == self.turns else replace(self, turns=turns)

    def _turn_within(self, turn: Turn, limit: int) -> Turn:
        def call_within(call: dict[str, Any]) -> dict[str, Any]:
            others = {name: value for name, value in call.items() if name not in CALL_FIELDS}
            if others and count_json(others, self.encoding) > limit:
                # DeepSeek takes a part of its reasoning. A signature is whole or void.
                reasoning = call.get("reasoning_content")
                call = plain_call(call)
                if isinstance(reasoning, str):
                    call["reasoning_content"] = truncate(reasoning, limit, self.encoding)
            arguments = call["function"]["arguments"]
            if truncate(arguments, limit, self.encoding) == arguments:
                return call
            return call | {"function": call["function"] | {"arguments": _NO_ARGUMENTS}}

        content = shortened(turn.content, limit, self.encoding, self.keywords)
        return replace(turn, content=content, tool_calls=list(map(call_within, turn.tool_calls)))

    def within(self, limit: int) -> Self | None:
        # One limit for every text, so the largest shrink first and the small ones stay whole.
        best, low, high = None, _LEAST_USEFUL // 2, limit
        each = max(low, limit - 50)
        while low <= high and (best is None or best.tokens < 0.9 * limit):
            shorter = self._each_within(each)
            if shorter.tokens <= limit:
                best, low = shorter, each + max(each // 8, 1)
            else:
                high = each - 1
            each = (low + high) // 2
        return best

    @cached_property
    def _compact(self) -> Self:
        return self if self.compact_tokens is None else self._each_within(self.compact_tokens)

    def compact(self) -> Self:
        return self._compact


def _message(turn: Turn) -> dict[str, Any]:
    if turn.role == "tool":
        return {"role": "tool", "tool_call_id": turn.tool_call_id, "content": turn.content}
    if turn.role == "assistant":
        calls = {"tool_calls": turn.tool_calls} if turn.tool_calls else {}
        return with_reasoning_lifted({"role": "assistant", "content": turn.content, **calls})
    if turn.role == "user":
        return {"role": "user", "content": spoken(turn) if turn.name else turn.content}
    return {"role": "user", "content": fenced(turn.content, "note")}


def spoken(turn: Turn) -> str:
    """The turn as a line of a transcript."""
    speaker = f"{turn.name or turn.role}:"
    return turn.text if turn.name and turn.text.startswith(speaker) else f"{speaker} {turn.text}"
