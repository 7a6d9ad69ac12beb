"""Projects: a brief, and who may read it. `memory.longterm.entries` keeps their logs."""

from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field

from accounts.actor import Actor
from accounts.audit import audit_change, changed, facts_of
from accounts.inputs import MAX_LIST_ITEMS, Input, Name, Reference
from accounts.levels import Capability, Label, Sensitivity
from jobs.queue import enqueue
from knowledge.access.checks import (
    access_collection,
    access_project,
    changing_knowledge,
    check_name_is_free,
    require,
)
from knowledge.access.grants import GrantList, creator_grant, grants_write, resolve_grants, stored_grants
from knowledge.models import Collection, Need, Project
from knowledge.sensitivity.masking import mask

MAX_ENTRY_CHARACTERS = 20_000
# The memory app ranks entries, and handles this one.
INDEX_ENTRIES_JOB = "project.index_entries"


class _Brief(Input):
    phase: str | None = Field(None, max_length=254)
    objective: str | None = Field(None, max_length=MAX_ENTRY_CHARACTERS)
    sensitivity: Label | None = None
    collections: list[Reference] | None = Field(None, max_length=MAX_LIST_ITEMS)


class NewProject(_Brief):
    name: Name
    grants: GrantList = []


class ProjectChanges(_Brief):
    name: Name | None = None


def shown_text(actor: Actor, text: str) -> str:
    """A short text, such as a project's objective, masked unless the actor has `unmask`."""
    return text if actor.can(Capability.UNMASK) else mask(text)


def project_list(*, actor: Actor) -> QuerySet[Project]:
    """Admins also get projects of which they may see only the name."""
    return Project.objects.listable_by(actor)


def project_create(*, actor: Actor, data: NewProject) -> Project:
    with changing_knowledge(actor):
        actor.require(Capability.CURATE)
        project = Project(tenant_id=actor.tenant_id)
        _save(actor, project, data, "project.create")
        grants_write(actor, project, {}, resolve_grants(actor, data.grants) | creator_grant(actor))
    return project


def project_update(*, actor: Actor, project_id: UUID, changes: ProjectChanges) -> Project:
    with changing_knowledge(actor):
        project = access_project(actor, project_id, need=None)
        if changes.model_fields_set - {"sensitivity"}:
            require(actor, Need.WRITE, project)
        lowers = changes.sensitivity and Sensitivity.of(changes.sensitivity) < project.sensitivity
        require(actor, Need.MANAGE if lowers else Need.WRITE, project, or_admin=True)
        _save(actor, project, changes, "project.update")
    return project


def _save(actor: Actor, project: Project, data: NewProject | ProjectChanges, action: str) -> None:
    fields = data.model_dump(exclude_none=True, include={"name", "phase", "objective", "sensitivity"})
    before = facts_of(project, ["sensitivity"] if isinstance(data, ProjectChanges) else [])
    for field, value in fields.items():
        setattr(project, field, Sensitivity.of(value) if field == "sensitivity" else value)
    if data.name:
        check_name_is_free(actor, project)
    project.save()
    if data.collections is not None:
        # The actor's list says nothing about collections that they cannot see.
        hidden = project.collections.exclude(id__in=Collection.objects.listable_by(actor))
        project.collections.set(
            [*hidden, *(access_collection(actor, name, None) for name in data.collections)]
        )
    audit_change(
        actor=actor,
        action=action,
        target=project.id,
        fields=sorted(fields),
        sensitivity=data.sensitivity,
        changes=changed(before, project),
    )


def project_delete(*, actor: Actor, project_id: UUID) -> None:
    with changing_knowledge(actor):
        project = access_project(actor, project_id, Need.MANAGE)
        grants_write(actor, project, stored_grants(project), {})
        audit_change(actor=actor, action="project.delete", target=project.id)
        project.delete()


def request_entry_indexing(project_id: UUID) -> None:
    enqueue(INDEX_ENTRIES_JOB, {"project": str(project_id)}, lane=f"entries:{project_id}")
