"""A project's log of progress and decisions. An entry is derived text: it is readable only with its sources."""

from typing import Annotated, Literal
from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field, StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import NotFound
from accounts.idempotency import record_created
from accounts.inputs import MAX_LIST_ITEMS, Input
from accounts.levels import Capability, Label, Sensitivity
from knowledge.access.checks import access_project, changing_knowledge, require
from knowledge.models import Need, ProjectEntry
from knowledge.projects import MAX_ENTRY_CHARACTERS, request_entry_indexing
from knowledge.sensitivity.masking import mask
from memory.derived.drawing import origin_of
from memory.models import EntrySource
from memory.provenance import readable_entries
from memory.threads.transcripts import thread_get


class NewEntry(Input):
    kind: Literal["progress", "decision"]
    text: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ENTRY_CHARACTERS)
    ]
    sensitivity: Label | None = Field(
        None, description="The project's label, if left out. It is at least that of its sources."
    )
    sources: list[UUID] = Field([], max_length=MAX_LIST_ITEMS, description="Documents, entries or memories.")
    thread: UUID | None = Field(None, description="The entry takes this thread's sources.")


def entry_list(*, actor: Actor, project_id: UUID) -> QuerySet[ProjectEntry]:
    return readable_entries(actor, access_project(actor, project_id).id).select_related("author")


def entry_get(*, actor: Actor, project_id: UUID, entry_id: UUID) -> ProjectEntry:
    entry = entry_list(actor=actor, project_id=project_id).filter(id=entry_id).first()
    if entry is None:
        raise NotFound("entry")
    return entry


def entry_text(actor: Actor, entry: ProjectEntry) -> str:
    return entry.text if actor.can(Capability.UNMASK) else entry.masked_text


def entry_create(*, actor: Actor, project_id: UUID, data: NewEntry) -> ProjectEntry:
    actor.require_writable()
    access_project(actor, project_id, Need.WRITE)
    thread = thread_get(actor=actor, thread_id=data.thread) if data.thread else None
    origin = origin_of(actor, data.text, named=data.sources, thread=thread, shared_with=project_id)
    with changing_knowledge(actor, is_urgent=False):
        project = access_project(actor, project_id, Need.WRITE)
        label = Sensitivity.of(data.sensitivity) if data.sensitivity else project.sensitivity
        entry = project.entries.create(
            kind=data.kind,
            text=data.text,
            masked_text=mask(data.text, origin.masks_contacts),
            sensitivity=max(label, origin.label),
            author_id=actor.user_id,
        )
        EntrySource.objects.bulk_create(
            EntrySource(entry=entry, kind=kind, source_id=id_, version=n) for kind, id_, n in origin.sources
        )
        audit_change(actor=actor, action="entry.create", target=entry.id, project=str(project.id))
        request_entry_indexing(project.id)
        record_created([entry.id])
    return entry


def entry_delete(*, actor: Actor, project_id: UUID, entry_id: UUID) -> None:
    with changing_knowledge(actor):
        entry = entry_get(actor=actor, project_id=project_id, entry_id=entry_id)
        require(actor, Need.WRITE if entry.author_id == actor.user_id else Need.MANAGE, entry.project)
        audit_change(actor=actor, action="entry.delete", target=entry.id, project=str(project_id))
        entry.delete()
