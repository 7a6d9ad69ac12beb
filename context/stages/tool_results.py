"""The tool call that the model is waiting on belongs to this turn, not to history."""

from dataclasses import replace

from context.candidates import Exchange
from context.draft import Draft
from context.sections import TOOL_RESULTS


def tool_results(draft: Draft) -> Draft:
    exchanges = [c for c in draft.candidates if isinstance(c, Exchange) and not c.required]
    latest = max(exchanges, key=lambda exchange: exchange.order, default=None)
    if not latest or not latest.turns[0].tool_calls:
        return draft
    if latest.turns[0].position < draft.question.position:
        return draft
    # It starts with room left for the best passages, and grows into whatever stays free.
    current = replace(
        latest,
        section=TOOL_RESULTS,
        priority=10,
        label=", ".join(call["function"]["name"] for call in latest.turns[0].tool_calls),
        compact_tokens=max(draft.budget.available // 4 // len(latest.turns[0].tool_calls), 48),
    )
    return replace(draft, candidates=tuple(current if c is latest else c for c in draft.candidates))
