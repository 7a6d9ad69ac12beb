"""The project brief: phase, objective, recent progress, and the decisions that bear on the question."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from django.db.models import QuerySet
from django.utils import timezone

from accounts.actor import Actor
from context.candidates import Block
from context.draft import Draft
from context.sections import PROJECT
from knowledge.models import Project, ProjectEntry
from knowledge.prepared import Parameter, prepared
from knowledge.sensitivity.masking import mask
from memory.models import SourceKind
from memory.provenance import Source
from memory.ranking import Corpus, best_first, hashed_terms, relevance

_LATEST_PROGRESS = 3
_MOST_RELEVANT = 6
_LEAST_RELEVANCE = 0.25
_ENTRIES_READ = 500
# Entries have no stored vectors. The newest are embedded once per process; older ones match by words.
_ENTRIES_EMBEDDED = 40
_ASKS_FOR_DECISIONS = ("decide", "decision", "agreed", "决定", "决策")

_terms = lru_cache(maxsize=4096)(hashed_terms)


def _header(project: Project) -> Block:
    fields = {"Project": project.name, "Phase": project.phase, "Objective": project.objective}
    return Block(
        section=PROJECT,
        text="\n".join(f"{name}: {mask(value)}" for name, value in fields.items() if value),
        label="brief",
        priority=10,
        order=(0,),
        may_shorten=True,
    )


def _bearing_on_question(draft: Draft, newest_first: Sequence[ProjectEntry]) -> list[ProjectEntry]:
    texts = [entry.masked_text for entry in newest_first]
    vectors = draft.query.vectors_of(texts[:_ENTRIES_EMBEDDED])
    matches = Corpus.of(list(map(_terms, texts)), vectors).match(draft.query, np.ones(len(texts), bool))
    best = best_first(matches.score, relevance(matches) >= _LEAST_RELEVANCE, _MOST_RELEVANT)
    return [newest_first[row] for row in best]


@prepared()
def _newest_entries(actor: Actor) -> QuerySet[ProjectEntry]:
    entries = ProjectEntry.objects.readable_by(actor).filter(project=Parameter("project"))
    return entries.only("kind", "masked_text", "created_at").order_by("-created_at")[:_ENTRIES_READ]


def _entries(draft: Draft, project: Project) -> Iterator[Block]:
    entries = _newest_entries(draft.reader).rows(project=project.id)
    progress = [entry for entry in entries if entry.kind == ProjectEntry.Kind.PROGRESS][:_LATEST_PROGRESS]
    chosen = [*progress[:1], *_bearing_on_question(draft, entries), *progress[1:]]
    if any(word in draft.query.text.lower() for word in _ASKS_FOR_DECISIONS):
        chosen += [entry for entry in entries if entry.kind == ProjectEntry.Kind.DECISION][:_MOST_RELEVANT]
    for rank, entry in enumerate(dict.fromkeys(chosen)):
        day = timezone.localdate(entry.created_at)
        yield Block(
            section=PROJECT,
            text=f"{entry.kind.capitalize()} ({day}): {entry.masked_text}",
            label=f"{entry.kind} of {day}",
            sources=frozenset({Source(SourceKind.ENTRY, entry.id)}),
            priority=(15 if rank < 3 else 35) + rank / 1e3,
            order=(1 + (entry.kind == ProjectEntry.Kind.DECISION), entry.created_at.timestamp()),
            may_shorten=True,
        )


def project(draft: Draft) -> Draft:
    return draft.adding([_header(draft.project), *_entries(draft, draft.project)]) if draft.project else draft
