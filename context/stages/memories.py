"""Memories that bear on the question, and standing wishes about how to answer."""

import re

from django.db.models import Q
from django.utils import timezone

from context.candidates import Block
from context.draft import Draft
from context.sections import MEMORIES
from memory.models import Memory
from memory.provenance import memory_sources, readable_memories
from memory.recall import DEFAULT_MEMORY_FLOOR, rank_memories

_MOST_RELEVANT = 8
_MOST_STANDING = 3
_ABOUT_ANSWERS = re.compile(
    r"\b(?:answers?|repl(?:y|ies)|respon(?:d|ses?)|call me)\b|回答|回复|叫我", re.IGNORECASE
)


def memories(draft: Draft) -> Draft:
    # Another project's memories would be true of another project.
    in_scope = Q(project=draft.project) | Q(project=None) if draft.project else Q()
    current = readable_memories(draft.reader).filter(in_scope, superseded_by=None)
    ranked = rank_memories(
        draft.reader, current, draft.query, limit=_MOST_RELEVANT, floor=DEFAULT_MEMORY_FLOOR
    )
    preferences = current.filter(type=Memory.Type.PREFERENCE, project=None).defer("terms", "vector")
    standing = [
        memory for memory in preferences.order_by("-occurred_at")[:50] if _ABOUT_ANSWERS.search(memory.text)
    ]
    chosen = {
        memory.id: memory for memory in [*standing[:_MOST_STANDING], *(result.memory for result in ranked)]
    }
    sources = memory_sources(chosen.keys())
    return draft.adding(
        Block(
            section=MEMORIES,
            text=f"- {memory.text} ({'shared ' * bool(memory.project_id)}{memory.type}, "
            f"{timezone.localdate(memory.occurred_at)})",
            label=f"memory {memory.id}",
            sources=sources[memory.id],
            # Only the first few go ahead of the conversation's own old turns.
            priority=(30 if rank < 4 else 55) + rank / 1e3,
            order=(rank,),
        )
        for rank, memory in enumerate(chosen.values())
    )
