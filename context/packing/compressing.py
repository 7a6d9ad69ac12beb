"""Fitting a conversation that the caller holds into a number of tokens. Nothing is stored."""

from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Any

from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.levels import Label, Sensitivity
from accounts.usage import Meter
from context.candidates import Block, Candidate, Dropped, Exchange, SummaryBlock
from context.draft import Draft
from context.packing.budget import Budget, Window
from context.packing.packer import Packing, pack
from context.packing.rendering import render
from context.pipeline import draft_start, left_out
from context.request import ContextRequest, Counted, Text
from context.sections import INSTRUCTIONS
from context.stages.history import history
from context.stages.tool_results import tool_results
from inference.chat import ChatModel
from inference.tokens import count_chat
from memory.llm import llms_for, side_model
from memory.summaries.summarising import Digest, lines_of, summarise
from memory.threads.messages import ChatMessages

_SUMMARY_SHARE = 0.3


class CompressRequest(Counted):
    messages: Annotated[ChatMessages, Field(min_length=1)]
    max_tokens: Window = 2000
    query: Text | None = Field(
        None, description="Keep old turns about this. Without it, the last user message."
    )
    verbatim: bool = Field(False, description="Never summarise: old turns are only retrieved.")
    sensitivity: Label | None = Field(
        None,
        description="Of the messages. Without it, your clearance. No model sees more than its ceiling.",
    )


class Compressed(BaseModel):
    messages: list[dict[str, Any]]
    summary: str | None
    method: str | None = Field(description="How the summary was made: extractive or model.")
    tokens: int
    tokens_before: int
    dropped: list[Dropped]


def _draft(actor: Actor, request: CompressRequest) -> Draft:
    # The caller's own instructions go back to the caller as they came.
    instructions = list(takewhile(lambda message: message.role in ("system", "developer"), request.messages))
    turns = request.messages[len(instructions) :]
    has_question = any(message.role == "user" for message in turns)
    asked = ContextRequest.model_construct(
        messages=turns, encoding=request.encoding, query=None if has_question else ""
    )
    budget = Budget(request.max_tokens, 0, {"system": 0, "session": 0.75, "turn": 0.25}, {})
    draft = draft_start(actor, asked, budget, rewrite=None)
    if not has_question:
        draft = replace(draft, candidates=(), request=asked.model_copy(update={"query": None}))
    if request.query:
        draft = replace(draft, query=replace(draft.query, text=request.query[:1000]))
    text = "\n".join(message.content for message in instructions)
    return draft.adding([Block(section=INSTRUCTIONS, text=text, trusted=True, required=True)] if text else [])


def _model_for(actor: Actor, request: CompressRequest) -> ChatModel | None:
    meter = Meter(actor)
    model = side_model(meter, llms_for(actor))
    level = Sensitivity.of(request.sensitivity) if request.sensitivity else actor.clearance
    if model is None or level > model.max_sensitivity:
        return None
    meter.check_quotas()
    return model


def _summarise_the_rest(
    draft: Draft, packing: Packing, slot: SummaryBlock, model: ChatModel | None
) -> Digest:
    """Fills the room that the packer gave to the summary, from the turns that did not stay."""
    kept = {turn.position for part in packing.placed if isinstance(part, Exchange) for turn in part.turns}
    rest = [turn for turn in draft.conversation.held if turn.position not in kept]
    lines = [line for turn in rest for line in lines_of(turn.content, turn.role, turn.name)]
    digest = summarise(lines, packing.placed[slot].tokens - 1, model, slot.encoding)
    if digest.text:
        packing.placed[slot] = replace(slot, text=digest.text)
    return digest


def compress(*, actor: Actor, request: CompressRequest) -> Compressed:
    draft = tool_results(history(_draft(actor, request)))
    candidates: list[Candidate] = [c for c in draft.candidates if not isinstance(c, SummaryBlock)]
    slot = next((c for c in draft.candidates if isinstance(c, SummaryBlock) and not request.verbatim), None)
    if slot:
        slot = replace(slot, compact_tokens=int(request.max_tokens * _SUMMARY_SHARE))
        candidates.append(slot)
    packing = pack(candidates, draft.budget, whole_conversation=draft.whole_conversation)
    digest = None
    if slot and slot in packing.placed:
        digest = _summarise_the_rest(draft, packing, slot, _model_for(actor, request))
    rendered, evicted = render(packing.placed, draft.budget, {}, alternate=request.alternate)
    summary = next((part.text for part in rendered.parts if isinstance(part, SummaryBlock)), None)
    before = ({"role": m.role, "content": m.content, "tool_calls": m.calls} for m in request.messages)
    return Compressed(
        messages=rendered.messages,
        summary=summary,
        method=digest.method if digest and summary else None,
        tokens=rendered.tokens,
        tokens_before=count_chat(before, encoding=request.encoding),
        dropped=[item for item in left_out(draft, packing, rendered, evicted) if item.section != "summary"],
    )
