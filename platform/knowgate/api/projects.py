from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Literal
from uuid import UUID

from django.db.models import Prefetch, prefetch_related_objects
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.levels import Label, label_of
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowledge import projects
from knowledge.access.checks import access_project
from knowledge.models import Collection, Project, ProjectEntry
from memory.derived.sources import audit_notes
from memory.longterm import entries
from memory.models import SourceKind


class ProjectOut(BaseModel):
    id: UUID
    name: str
    phase: str | None = Field(description="Null, like the objective, where an admin sees only the name.")
    objective: str | None
    sensitivity: Label
    collections: list[UUID]
    created_at: datetime


class EntryOut(BaseModel):
    id: UUID
    kind: str
    text: str
    sensitivity: Label
    author: str | None
    created_at: datetime


class EntryFilters(Paging):
    kind: Literal["progress", "decision"] | None = None


def _projects_out(actor: Actor, rows: Sequence[Project]) -> list[ProjectOut]:
    ids = [project.id for project in rows]
    readable = set(Project.objects.readable_by(actor).filter(id__in=ids).values_list("id", flat=True))
    listable = Collection.objects.listable_by(actor).only("id").order_by("created_at")
    prefetch_related_objects(rows, Prefetch("collections", listable))
    return [
        ProjectOut(
            id=project.id,
            name=projects.shown_text(actor, project.name),
            phase=projects.shown_text(actor, project.phase) if project.id in readable else None,
            objective=projects.shown_text(actor, project.objective) if project.id in readable else None,
            sensitivity=label_of(project.sensitivity),
            collections=[collection.id for collection in project.collections.all()],
            created_at=project.created_at,
        )
        for project in rows
    ]


def _project_out(actor: Actor, project: Project) -> ProjectOut:
    return _projects_out(actor, [project])[0]


def _entry_out(actor: Actor, entry: ProjectEntry) -> EntryOut:
    return EntryOut(
        id=entry.id,
        kind=entry.kind,
        text=entries.entry_text(actor, entry),
        sensitivity=label_of(entry.sensitivity),
        author=entry.author.username if entry.author else None,
        created_at=entry.created_at,
    )


class Projects(Resource):
    tag = "Projects"
    lookup_url_kwarg = "project_id"

    @operation("list_projects", "ask")
    def list(self, request: Request, query: Paging) -> Page[ProjectOut]:
        rows = self.paginate_queryset(projects.project_list(actor=request.actor))
        return self.page(_projects_out(request.actor, rows))

    @operation("read_project", "ask")
    def retrieve(self, request: Request, project_id: UUID) -> ProjectOut:
        return _project_out(request.actor, access_project(request.actor, project_id, need=None))

    @operation("create_project", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: projects.NewProject) -> ProjectOut:
        return _project_out(request.actor, projects.project_create(actor=request.actor, data=body))

    @operation("update_project", "write")
    def partial_update(self, request: Request, project_id: UUID, body: projects.ProjectChanges) -> ProjectOut:
        changed = projects.project_update(actor=request.actor, project_id=project_id, changes=body)
        return _project_out(request.actor, changed)

    @operation("delete_project", "manage", status=204)
    def destroy(self, request: Request, project_id: UUID) -> None:
        projects.project_delete(actor=request.actor, project_id=project_id)


class Entries(Resource):
    tag = "Projects"
    lookup_url_kwarg = "entry_id"

    @operation("list_entries", "ask")
    def list(self, request: Request, project_id: UUID, query: EntryFilters) -> Page[EntryOut]:
        rows = entries.entry_list(actor=request.actor, project_id=project_id)
        rows = rows.filter(kind=query.kind) if query.kind else rows
        page = self.paginate(rows, partial(_entry_out, request.actor))
        audit_notes(actor=request.actor, kind=SourceKind.ENTRY, ids=[entry.id for entry in page.results])
        return page

    @operation("read_entry", "ask")
    def retrieve(self, request: Request, project_id: UUID, entry_id: UUID) -> EntryOut:
        entry = entries.entry_get(actor=request.actor, project_id=project_id, entry_id=entry_id)
        audit_notes(actor=request.actor, kind=SourceKind.ENTRY, ids=[entry.id])
        return _entry_out(request.actor, entry)

    @operation("create_entry", "write", status=201, replay=retrieve, slow=True)
    def create(self, request: Request, project_id: UUID, body: entries.NewEntry) -> EntryOut:
        entry = entries.entry_create(actor=request.actor, project_id=project_id, data=body)
        return _entry_out(request.actor, entry)

    @operation("delete_entry", "write", status=204)
    def destroy(self, request: Request, project_id: UUID, entry_id: UUID) -> None:
        entries.entry_delete(actor=request.actor, project_id=project_id, entry_id=entry_id)
