"""Which language models may answer a question, in which order, and with what context."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any
from uuid import UUID

from accounts.actor import Actor, actor_refreshed
from accounts.levels import Sensitivity, label_of
from accounts.models import Llm
from accounts.usage import Meter
from context.draft import Draft
from context.packing.budget import Budget
from context.pipeline import Rewrite, budget_for, draft_gather
from context.questions.rewriting import rewritten
from context.request import ContextRequest
from context.stages.memories import memories
from context.stages.project import project
from inference.chat import ChatModel
from inference.chat_forms import reasoning_of
from memory.derived.kept_lines import keep_from_models, kept_levels
from memory.derived.sources import Source, highest_label, unreadable
from memory.llm import OWN_ID, llms_for, lowest_ceiling, model_of, side_model
from memory.threads.messages import WITHHELD, ChatMessage, FunctionCall, ToolCall

# From a ceiling to the places of the caller's messages that must not go to such a model.
Screen = Callable[[int], Collection[int]]

_DEFAULT_OUTPUT = 1024
# A model that took this long to fail is asked last for a while. One that fails at once costs nothing to try.
_SLOW_SECONDS, _PAUSE_SECONDS = 5, 60
_last_until: dict[UUID, float] = {}


@dataclass(frozen=True)
class Route:
    llm: Llm
    model: ChatModel
    draft: Draft


def _budget(actor: Actor, request: ContextRequest, llm: Llm, usable: int) -> Budget:
    budget = budget_for(actor, request)
    # The installation's own window may be only the default, so there a caller's number wins.
    is_chosen = (
        llm.id == OWN_ID and usable == llm.window and (request.max_tokens or isinstance(request.budget, str))
    )
    window = budget.max_tokens if is_chosen else min(budget.max_tokens, usable)
    if window < budget.max_tokens and request.output_reserve is None:
        budget = replace(budget, output_reserve=min(budget.output_reserve, window // 4))
    reserve = budget.output_reserve
    if not reserve or reserve >= window:
        reserve = max(min(_DEFAULT_OUTPUT, window // 4), 1)
    return replace(budget, max_tokens=window, output_reserve=reserve)


def wording_of(text: str, tool_calls: Sequence[Mapping[str, Any]]) -> str:
    arguments = (call["function"].get("arguments", "") for call in tool_calls)
    thoughts = (each for call in tool_calls for each in reasoning_of(call).values() if isinstance(each, str))
    return "\n".join([text, *arguments, *thoughts])


def _withheld(message: ChatMessage) -> ChatMessage:
    calls = [
        ToolCall(id=call.id, function=FunctionCall(name=call.function.name)) for call in message.tool_calls
    ]
    return ChatMessage(role=message.role, content=WITHHELD, tool_calls=calls)


@dataclass
class Router:
    actor: Actor
    request: ContextRequest
    meter: Meter
    screen: Screen | None = None
    # A repeated request is answered from its thread, so no model is asked anything.
    is_repeat: bool = False
    _drafts: dict[tuple[int, int], Draft] = field(default_factory=dict)

    @cached_property
    def llms(self) -> list[Llm]:
        now = time.monotonic()
        return sorted(llms_for(self.actor), key=lambda llm: _last_until.get(llm.id, 0) > now)

    @cached_property
    def _rewrite(self) -> Rewrite | None:
        model = None if self.is_repeat else side_model(self.meter, self.llms)
        return cache(partial(rewritten, model)) if model else None

    @cached_property
    def _kept(self) -> Mapping[int, int]:
        messages = enumerate(self.request.messages)
        said = {place: wording_of(m.content, m.calls) for place, m in messages if m.role == "assistant"}
        levels = kept_levels(self.actor, list(said.values()))
        return {place: levels[text] for place, text in said.items() if text in levels}

    def _closed(self, ceiling: int) -> set[int]:
        """Earlier answers that the caller holds, and that were made from text above the ceiling."""
        if ceiling >= self.actor.clearance:
            return set()
        known = {place for place, level in self._kept.items() if level > ceiling}
        return known.union(self.screen(ceiling) if self.screen else ())

    def _ceiling(self, llm: Llm) -> int:
        asked = Sensitivity.of(self.request.max_sensitivity or "restricted")
        return min(llm.max_sensitivity, asked, self.actor.clearance)

    def _budget(self, llm: Llm) -> Budget:
        return _budget(self.actor, self.request, llm, model_of(llm, self.meter).usable_window)

    def _draft(self, llm: Llm) -> Draft:
        ceiling, budget = self._ceiling(llm), self._budget(llm)
        if (ceiling, budget.max_tokens) not in self._drafts:
            closed = self._closed(ceiling)
            messages = [
                _withheld(message) if place in closed else message
                for place, message in enumerate(self.request.messages)
            ]
            request = self.request.model_copy(
                update={"max_sensitivity": label_of(ceiling), "messages": messages}
            )
            self._drafts[ceiling, budget.max_tokens] = draft_gather(
                self.actor, request, budget, self._rewrite
            )
        return self._drafts[ceiling, budget.max_tokens]

    def _is_lacking(self, draft: Draft) -> bool:
        """Whether the ceiling keeps out a passage, a note or a part of the conversation."""
        if any(dropped.reason == "above_ceiling" for dropped in draft.dropped) or self._closed(
            draft.reader.clearance
        ):
            return True
        notes = project(memories(replace(draft, reader=draft.searcher, candidates=()))).candidates
        needed = draft.conversation.provenance.hidden.union(
            *(note.sources for note in notes if not note.standing)
        )
        return bool(needed and unreadable(draft.reader, needed) - unreadable(self.actor, needed))

    def _candidates(self) -> Iterator[Llm]:
        """Those that are cleared for all that is needed, in their order. Then the rest, the most cleared first."""
        highest, too_low, rest = max(map(self._ceiling, self.llms), default=0), -1, []
        for llm in self.llms:
            ceiling = self._ceiling(llm)
            if ceiling < highest and (ceiling <= too_low or self._is_lacking(self._draft(llm))):
                too_low = max(too_low, ceiling)
                rest.append(llm)
            else:
                yield llm
        yield from sorted(rest, key=self._ceiling, reverse=True)

    def routes(self) -> Iterator[Route]:
        """Take the next one only when the one before has failed."""
        for llm in self._candidates():
            draft = self._draft(llm)
            # The model would answer from the second-best source, and sound just as sure.
            if draft.best_is_above_ceiling:
                return
            model, started = model_of(llm, self.meter), time.monotonic()
            has_spare = any(self._ceiling(other) >= self._ceiling(llm) for other in self._after(llm))
            yield Route(llm, replace(model, retries=0) if has_spare else model, draft)
            if time.monotonic() - started > _SLOW_SECONDS:
                _last_until[llm.id] = time.monotonic() + _PAUSE_SECONDS
            # Rights and labels may have changed during the wait.
            self.actor = actor_refreshed(self.actor)
            self._drafts.clear()

    def _after(self, llm: Llm) -> list[Llm]:
        return self.llms[self.llms.index(llm) + 1 :]

    def draft_to_quote(self) -> Draft:
        """All that the actor may read, for an answer that no model sees."""
        budget = self._budget(self.llms[0]) if self.llms else None
        return draft_gather(self.actor, self.request, budget, self._rewrite)

    def keep_from_lower_models(self, text: str, sources: Collection[Source], draft: Draft) -> None:
        """The caller may send this answer back as history, to whichever assistant."""
        lowest = lowest_ceiling(self.actor.tenant_id)
        if lowest < draft.reader.clearance and not self.actor.preview_by:
            level = draft.reader.clearance if self._closed(lowest) else highest_label(sources)
            if level > lowest:
                keep_from_models(self.actor, text, level)
