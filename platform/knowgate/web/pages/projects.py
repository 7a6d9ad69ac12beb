"""Projects: the brief, and its log of progress and decisions."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.levels import Capability, label_of
from knowgate.web.forms import Checkboxes, EditForm, Form, LabelField, TextField, by_name
from knowgate.web.pages import grants
from knowgate.web.paging import page_of
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import choices
from knowledge import projects
from knowledge.access.checks import access_project, may, require
from knowledge.collections import collection_list
from knowledge.models import Need, Project
from memory.derived.sources import audit_notes
from memory.longterm import entries
from memory.models import SourceKind


class ProjectForm(EditForm):
    name = forms.CharField(label=_("Name"), max_length=254)
    phase = forms.CharField(label=_("Phase"), required=False, max_length=254)
    objective = TextField(label=_("Objective"), required=False, max_length=projects.MAX_ENTRY_CHARACTERS)
    sensitivity = LabelField()
    collections = Checkboxes(
        label=_("Collections"), help_text=_("They narrow its searches, and give no access.")
    )

    def fit(self, actor: Actor) -> None:
        self.offer("collections", by_name(collection_list(actor=actor)))


class EntryForm(Form):
    text = TextField(label=_("New entry"), max_length=projects.MAX_ENTRY_CHARACTERS)
    kind = forms.ChoiceField(label=_("Type"), choices=choices(("progress", "decision")))
    sensitivity = LabelField(_("As the project"))


def _brief(actor: Actor, project: Project, *, readable: bool) -> dict[str, Any]:
    """An admin without a grant sees only the name and the label."""
    texts = {name: projects.shown_text(actor, getattr(project, name)) for name in ("phase", "objective")}
    named = {
        "id": project.id,
        "name": projects.shown_text(actor, project.name),
        "sensitivity": label_of(project.sensitivity),
    }
    return named | {"readable": readable} | (texts if readable else {})


def index(request: Request) -> HttpResponse:
    actor = request.actor
    page = page_of(request, projects.project_list(actor=actor).order_by(Lower("name"), "id"))
    readable = set(Project.objects.readable_by(actor).values_list("id", flat=True))
    rows = [_brief(actor, project, readable=project.id in readable) for project in page.rows]
    return show(request, "projects", page=page, rows=rows)


def create(request: Request) -> HttpResponse:
    request.actor.require(Capability.CURATE)
    form = ProjectForm(request, {"sensitivity": "internal"})
    if form.is_valid():
        with form.showing_refusals():
            made = projects.project_create(actor=request.actor, data=projects.NewProject(**form.filled))
            return done(
                request, _("Created. Only you can read it until you give access."), "project", made.id
            )
    return show(request, "form", form=form, title=_("New project"), submit=_("Create"), cancel="projects")


def brief(request: Request, project_id: UUID) -> HttpResponse:
    actor, form = request.actor, EntryForm(request)
    project = access_project(actor, project_id, need=None)
    if form.is_valid():
        with form.showing_refusals():
            entries.entry_create(actor=actor, project_id=project_id, data=entries.NewEntry(**form.filled))
            return done(request, _("Saved."), "project", project_id)
    readable = may(actor, Need.READ, project)
    context: dict[str, Any] = {"project": _brief(actor, project, readable=readable)}
    if readable:
        page = page_of(
            request, entries.entry_list(actor=actor, project_id=project_id).order_by("-created_at", "id")
        )
        audit_notes(actor=actor, kind=SourceKind.ENTRY, ids=[entry.id for entry in page.rows])
        context |= {
            "page": page,
            "entries": [(entry, entries.entry_text(actor, entry)) for entry in page.rows],
            "collections": collection_list(actor=actor)
            .filter(id__in=project.collections.all())
            .order_by("name"),
        }
    panel = grants.panel(request, project) if grants.may_manage(actor, project) else None
    return show(
        request, "project", **context, form=form, panel=panel, may_write=may(actor, Need.WRITE, project)
    )


def edit(request: Request, project_id: UUID) -> HttpResponse:
    actor = request.actor
    project = access_project(actor, project_id, need=None)
    require(actor, Need.WRITE, project, or_admin=True)
    writes = may(actor, Need.WRITE, project)
    chosen = (
        collection_list(actor=actor).filter(id__in=project.collections.all()).values_list("id", flat=True)
    )
    form = ProjectForm(
        request, _brief(actor, project, readable=writes) | {"collections": sorted(map(str, chosen))}
    )
    if not writes:
        form.drop("name", "phase", "objective", "collections")
    if form.is_valid():
        with form.showing_refusals():
            changes = projects.ProjectChanges(**form.changes)
            with grants.keeping_own_access(request, project):
                projects.project_update(actor=actor, project_id=project_id, changes=changes)
            is_listed = projects.project_list(actor=actor).filter(id=project_id).exists()
            return done(request, _("Saved."), *(["project", project_id] if is_listed else ["projects"]))
    removal = reverse("project_delete", args=[project_id]) if may(actor, Need.MANAGE, project) else None
    return show(
        request,
        "form",
        form=form,
        title=projects.shown_text(actor, project.name),
        cancel="projects",
        removal=removal,
    )


@require_POST
def delete(request: Request, project_id: UUID) -> HttpResponse:
    projects.project_delete(actor=request.actor, project_id=project_id)
    return done(request, _("Deleted."), "projects")


@require_POST
def delete_entry(request: Request, project_id: UUID, entry_id: UUID) -> HttpResponse:
    entries.entry_delete(actor=request.actor, project_id=project_id, entry_id=entry_id)
    return done(request, _("Deleted."), "project", project_id)
