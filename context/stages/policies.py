"""The policies that an admin has pinned for the reader's roles."""

from context.candidates import Dropped
from context.draft import Draft
from context.passages import label, passage_block
from context.sections import PINNED
from knowledge.retrieval.gate import gate_pinned


def policies(draft: Draft) -> Draft:
    pinned = gate_pinned(draft.reader)
    readable = pinned if draft.searcher == draft.reader else gate_pinned(draft.searcher)
    sendable = {served.key for served in pinned}
    above = [served for served in readable if served.key not in sendable]
    blocks = [
        # Every policy's first passage before any policy's second.
        passage_block(
            served,
            PINNED,
            priority=10 + served.passage.index / 1e4,
            order=(place,),
            may_shorten=True,
            standing=True,
        )
        for place, served in enumerate(pinned)
    ]
    return draft.adding(blocks, (Dropped(PINNED.name, "above_ceiling", label(served)) for served in above))
