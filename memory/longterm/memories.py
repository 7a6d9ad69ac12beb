"""Writing, listing, correcting and erasing long-term memories."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic import Field, StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Forbidden, NotFound
from accounts.idempotency import record_created
from accounts.inputs import Input, Reference, StartTime, as_uuid
from accounts.levels import Label, Sensitivity
from accounts.models import User
from inference.runtime import ModelUnavailable
from knowledge.access.checks import access_project
from knowledge.models import Need, Project
from knowledge.retrieval.search import tenant_embedder
from knowledge.sensitivity.masking import mask
from memory.derived.drawing import Origin, origin_of
from memory.derived.sources import Source, highest_label
from memory.erasure import request_erasure
from memory.longterm.extraction import classify
from memory.longterm.statements import Statement, conflicts, says_the_same
from memory.models import EntrySource, ForgottenMemory, Memory, MemorySource, SourceSpan, Thread, new_stamp
from memory.provenance import memory_sources, readable_memories
from memory.ranking import Corpus, Query, best_first, embedded, hashed_terms, may_embed
from memory.threads.transcripts import require_private_access, thread_get

MAX_TEXT = 4000
_COMPARED = 30  # the nearest memories that a new one is checked against
_PARAPHRASE = 0.9

MemoryType = Literal["fact", "preference", "decision"]
MemoryText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]


class MemoryInput(Input):
    text: MemoryText
    type: MemoryType | None = None
    thread: UUID | None = Field(None, description="The memory takes this thread's sources.")
    project: Reference | None = Field(None, description="Share it with everyone who may read this project.")
    sources: list[UUID] = Field([], max_length=500, description="Documents, project entries or memories.")
    occurred_at: StartTime | None = None
    sensitivity: Label | None = Field(None, description="It is at least that of its sources.")
    supersedes: UUID | None = None


class MemoryChanges(Input):
    text: MemoryText | None = None
    type: MemoryType | None = None


class Forgetting(Input):
    replies: bool = Field(False, description="Also erase the replies and memories that were made with it.")


class MemoryFilters(Input):
    type: MemoryType | None = None
    project: Reference | None = None
    thread: UUID | None = None
    superseded: bool = Field(False, description="Include memories that a newer one replaced.")


def _index(memory: Memory, text: str, *, contacts: bool = False, sources: Collection[Source] = ()) -> None:
    """A masked value is never stored: memories only ever leave for prompts."""
    memory.text = mask(text, contacts)
    memory.terms = hashed_terms(memory.text)
    # Without a space, it is embedded in the background once it has been looked for.
    memory.vector, memory.vector_space = b"", ""
    with suppress(ModelUnavailable):
        embedder = tenant_embedder(memory.tenant_id)
        is_sent = may_embed(embedder, lambda: max(memory.sensitivity, highest_label(sources)))
        [memory.vector] = embedded(embedder, [memory.text if is_sent else None], quickly=True)
        memory.vector_space = embedder.name


def memory_create(*, actor: Actor, data: MemoryInput) -> Memory:
    """The new memory, or the one that it repeats."""
    require_private_access(actor)
    sensitivity = (
        Sensitivity.of(data.sensitivity) if data.sensitivity else min(Sensitivity.INTERNAL, actor.clearance)
    )
    if sensitivity > actor.clearance:
        raise Forbidden("A memory cannot be labelled above your clearance.")
    thread = thread_get(actor=actor, thread_id=data.thread) if data.thread else None
    project = access_project(actor, data.project) if data.project else None
    origin = origin_of(
        actor, data.text, named=data.sources, thread=thread, shared_with=project.id if project else None
    )
    memory = Memory(
        tenant_id=actor.tenant_id,
        owner_id=actor.user_id,
        agent_id=actor.agent_id,
        project=project,
        thread=thread,
        type=data.type or classify(data.text),
        sensitivity=max(sensitivity, origin.label),
        occurred_at=data.occurred_at or timezone.now(),
    )
    _index(memory, data.text, contacts=origin.masks_contacts)
    with transaction.atomic():
        replaced = _for_change(actor, data.supersedes) if data.supersedes else None
        stored = _reconcile(actor, memory, set(origin.sources))
        if replaced and replaced.id != stored.id:
            Memory.objects.filter(id=replaced.id).update(superseded_by=stored.id)
        audit_change(actor=actor, action="memory.create", target=stored.id)
        record_created([stored.id])
    return stored


def memory_extracted(
    *, owner: Actor, thread: Thread, text: str, kind: Memory.Type, said_at: datetime
) -> None:
    """From the user's own words, so it has no sources. It is never shared, even in a project's thread."""
    memory = Memory(
        tenant_id=thread.tenant_id,
        owner_id=thread.owner_id,
        agent_id=thread.agent_id,
        thread=thread,
        type=kind,
        sensitivity=min(Sensitivity.INTERNAL, owner.clearance),
        extracted=True,
        occurred_at=said_at,
    )
    _index(memory, text)
    _reconcile(replace(owner, agent_id=thread.agent_id), memory, set())


def _edits_project(actor: Actor, project_id: UUID) -> bool:
    return Project.objects.permitted_to(actor, Need.WRITE).filter(id=project_id).exists()


def _nearest(actor: Actor, memory: Memory) -> list[tuple[Memory, float]]:
    """Current memories that this one may merge with or replace, and how close each is."""
    peers = readable_memories(actor).filter(superseded_by=None, project=memory.project_id)
    if not (memory.project_id and _edits_project(actor, memory.project_id)):
        peers = peers.filter(owner=memory.owner_id, agent_id=memory.agent_id)
    rows = list(peers.values_list("id", "terms", "vector", "vector_space"))
    vectors = [bytes(vector) if space == memory.vector_space else b"" for _, _, vector, space in rows]
    query = Query(memory.text, None)
    if memory.vector:
        query = replace(
            Query.of(memory.tenant_id, memory.text), known_vector=np.frombuffer(memory.vector, np.int8)
        )
    everything = np.ones(len(rows), bool)
    matches = Corpus.of([bytes(row[1]) for row in rows], vectors).match(query, everything)
    closeness_by_id = {
        rows[row][0]: float(matches.closeness[row])
        for row in best_first(matches.score, everything, _COMPARED)
    }
    return [
        (peer, closeness_by_id[peer.id])
        for peer in Memory.objects.filter(id__in=closeness_by_id).order_by("created_at")
    ]


def _is_narrower(memory: Memory, sources: set[Source], peer: Memory) -> bool:
    """Letting such a memory stand in for a shared one would take that from the other members."""
    if memory.sensitivity > peer.sensitivity:
        return True
    return bool(sources) and not sources <= memory_sources([peer.id])[peer.id]


def _reconcile(actor: Actor, memory: Memory, sources: set[Source]) -> Memory:
    # One writer for each person at a time, so that two copies of a statement meet.
    User.objects.select_for_update(no_key=True).filter(id=memory.owner_id).exists()
    statement = Statement(memory.text)
    rivals = []
    for peer, closeness in _nearest(actor, memory):
        other = Statement(peer.text)
        if memory.project_id and _is_narrower(memory, sources, peer):
            continue
        if says_the_same(statement, other, paraphrases=closeness >= _PARAPHRASE):
            peer.mentions, peer.stamp = peer.mentions + 1, new_stamp()
            peer.occurred_at = max(peer.occurred_at, memory.occurred_at)
            peer.sensitivity = max(peer.sensitivity, memory.sensitivity)
            memory = peer
            break
        if conflicts(statement, other):
            rivals.append(peer)
    if rivals:
        newest = max([memory, *rivals], key=lambda candidate: candidate.occurred_at)
        memory.superseded_by = None if newest is memory else newest.id
        older = [rival.id for rival in rivals if rival.occurred_at <= memory.occurred_at]
        Memory.objects.filter(id__in=older).update(superseded_by=memory.id)
    memory.save()
    _add_sources(memory, sources)
    return memory


def _add_sources(memory: Memory, sources: Collection[Source]) -> None:
    rows = (MemorySource(memory=memory, kind=kind, source_id=id_, version=n) for kind, id_, n in sources)
    MemorySource.objects.bulk_create(
        [row for row in rows if row.source_id != memory.id], ignore_conflicts=True
    )


def memory_list(*, actor: Actor, filters: MemoryFilters | None = None) -> QuerySet[Memory]:
    filters = filters or MemoryFilters()
    memories = readable_memories(actor)
    if not filters.superseded:
        memories = memories.filter(superseded_by=None)
    if filters.type:
        memories = memories.filter(type=filters.type)
    if filters.thread:
        memories = memories.filter(thread=thread_get(actor=actor, thread_id=filters.thread))
    if filters.project:
        memories = memories.filter(project=access_project(actor, filters.project))
    return memories.order_by("-occurred_at", "id")


def memory_get(*, actor: Actor, memory_id: UUID | str) -> Memory:
    if memory := readable_memories(actor).filter(id__in=[as_uuid(memory_id)]).first():
        return memory
    raise NotFound("memory")


def _for_change(actor: Actor, memory_id: UUID | str) -> Memory:
    memory = memory_get(actor=actor, memory_id=memory_id)
    actor.require_writable()
    own = Memory.objects.owned_by(actor).filter(id=memory.id).exists()
    if not own and not (memory.project_id and _edits_project(actor, memory.project_id)):
        raise Forbidden(
            "Only its author, or someone who may write to the project, can change a shared memory."
        )
    return memory


def memory_update(*, actor: Actor, memory_id: UUID | str, data: MemoryChanges) -> Memory:
    """A corrected memory keeps its sources, and gains those that its new text draws on."""
    memory, origin = _for_change(actor, memory_id), Origin()
    if data.text:
        origin = origin_of(actor, data.text, named=[memory.id], shared_with=memory.project_id)
        sources = {*origin.sources, *memory_sources([memory.id])[memory.id]}
        _index(memory, data.text, contacts=origin.masks_contacts, sources=sources)
    memory.type, memory.stamp = data.type or memory.type, new_stamp()
    memory.sensitivity = max(memory.sensitivity, origin.label)
    changed = ("type", "stamp", "text", "terms", "vector", "vector_space", "sensitivity")
    with transaction.atomic():
        if Memory.objects.filter(id=memory.id).update(**{name: getattr(memory, name) for name in changed}):
            _add_sources(memory, origin.sources)
        audit_change(actor=actor, action="memory.update", target=memory.id)
    return memory


def memories_forget(memories: QuerySet[Memory]) -> None:
    """Deletes them, and keeps what was made with them. The caller has checked the right."""
    naming = (
        model.objects.filter(source_id=OuterRef("id")) for model in (SourceSpan, MemorySource, EntrySource)
    )
    in_use = memories.filter(Q(*map(Exists, naming), _connector=Q.OR))
    rows = in_use.values("id", "tenant_id", "owner_id", "agent_id", "project_id", "sensitivity")
    ForgottenMemory.objects.bulk_create([ForgottenMemory(**row) for row in rows], ignore_conflicts=True)
    memories.delete()


def _erase(actor: Actor, memories: QuerySet[Memory], *, replies: bool) -> None:
    if replies:
        request_erasure(actor.tenant_id)
        memories.delete()
    else:
        memories_forget(memories)


@transaction.atomic
def memory_delete(*, actor: Actor, memory_id: UUID | str, replies: bool = False) -> None:
    """What was made with it goes too if `replies` says so, or if the memory is someone else's."""
    memory = _for_change(actor, memory_id)
    audit_change(actor=actor, action="memory.delete", target=memory.id)
    _erase(actor, Memory.objects.filter(id=memory.id), replies=replies or memory.owner_id != actor.user_id)


@transaction.atomic
def memory_delete_all(*, actor: Actor, replies: bool = False) -> None:
    """All of the caller's own, including those that a revocation hides from them now."""
    require_private_access(actor)
    audit_change(actor=actor, action="memory.delete_all", target=actor.user_id)
    own = Memory.objects.owned_by(actor)
    # A key with a ceiling reaches nothing above it. The person also reaches what their clearance has lost.
    _erase(
        actor, own if actor.may_make_keys else own.filter(sensitivity__lte=actor.clearance), replies=replies
    )
