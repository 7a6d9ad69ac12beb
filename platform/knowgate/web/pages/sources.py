"""The places that a collection is kept in step with."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import F
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.inputs import as_uuid
from accounts.models import Connection
from knowgate.web.forms import EncodingField, Form, LinesField, by_name
from knowgate.web.paging import page_of
from knowgate.web.responses import Text, back, done, show
from knowgate.web.stack import Request
from knowledge.models import Collection, Need
from knowledge.sync import sources
from knowledge.sync.connections import connection_list
from knowledge.sync.locations import allowed_roots
from knowledge.sync.outputs import file_view, source_view
from knowledge.sync.report import SyncOptions
from knowledge.sync.running import sync_is_queued


class ScheduleForm(Form):
    interval_minutes = forms.IntegerField(
        label=_("Minutes between syncs"),
        required=False,
        min_value=1,
        help_text=_("Empty syncs only when asked."),
    )
    permissions_minutes = forms.IntegerField(
        label=_("Minutes between readings of the permissions"), min_value=1
    )
    include = LinesField(
        label=_("Only these files"), rows=2, help_text=_("One pattern to a line, such as *.pdf or policies/")
    )
    exclude = LinesField(label=_("Not these files"), rows=2)
    encoding = EncodingField()


class SourceForm(ScheduleForm):
    field_order = ["location", "collection", "connection"]
    location = forms.CharField(
        label=_("Location"),
        max_length=2000,
        help_text=_("A folder, s3://, git+https:// or smb://, or a SharePoint site or Confluence space."),
    )
    collection = forms.ChoiceField(
        label=_("Collection"),
        help_text=_("Its grants narrow mirrored permissions, so it usually lets everyone read."),
    )
    connection = forms.ChoiceField(label=_("Connection"), required=False)
    ignore_permissions = forms.BooleanField(
        label=_("Ignore the source's permissions, and use the collection's grants alone"), required=False
    )

    def fit(self, actor: Actor) -> None:
        self.drop("permissions_minutes")
        self.ask_for_one("collection", by_name(Collection.objects.permitted_to(actor, Need.MANAGE)))
        usable = connection_list(actor=actor).exclude(kind=Connection.Kind.LDAP)
        self.offer("connection", by_name(usable), _("The one that covers the location"))

    def new_source(self) -> sources.NewSource:
        fields = self.filled
        mirror_permissions = False if fields.pop("ignore_permissions") else None
        return sources.NewSource(**fields, mirror_permissions=mirror_permissions)


def index(request: Request) -> HttpResponse:
    page = page_of(request, sources.source_list(actor=request.actor).order_by("location", "id"))
    return show(request, "sources", page=page, sources=[source_view(source) for source in page.rows])


def create(request: Request) -> HttpResponse:
    actor, preview = request.actor, None
    initial: dict[str, Any] = {"interval_minutes": 60}
    connections, named = connection_list(actor=actor), as_uuid(request.GET.get("connection"))
    for chosen in connections.filter(id=named) if named else ():
        prefix = "git+" if chosen.kind == Connection.Kind.GIT else ""
        initial |= {"connection": chosen.id, "location": prefix + chosen.settings["url"]}
    form = SourceForm(request, initial)
    if form.is_valid():
        with form.showing_refusals():
            if "preview" in request.POST:
                preview = sources.source_preview(actor=actor, data=form.new_source())
            else:
                source = sources.source_create(actor=actor, data=form.new_source())
                return done(request, _("A sync is queued."), "source", source.id)
    lead: Text
    if roots := allowed_roots(actor.tenant_id):
        lead = _("A folder or bucket must lie under %(roots)s.") % {"roots": ", ".join(roots)}
    else:
        lead = _("For folders and buckets, whoever runs the server lists them in KNOWGATE_SYNC_ROOTS.")
    return show(request, "source_new", form=form, lead=lead, preview=preview)


def detail(request: Request, source_id: UUID) -> HttpResponse:
    actor = request.actor
    source = source_view(sources.source_get(actor=actor, source_id=source_id))
    form = ScheduleForm(request, source.model_dump())
    if not source.mirror_permissions:
        form.drop("permissions_minutes")
    if form.is_valid():
        with form.showing_refusals():
            sources.source_update(
                actor=actor, source_id=source_id, changes=sources.SourceChanges(**form.cleaned_data)
            )
            return done(request, _("Saved."), "source", source_id)
    is_busy = source.running or sync_is_queued(source_id)
    if request.htmx and not is_busy:
        # The page was following a run. Its files, its error and its buttons have all changed.
        return HttpResponse(headers={"HX-Refresh": "true"})
    files = sources.source_files(
        actor=actor,
        source_id=source_id,
        problems_only="problems" in request.GET,
        closed_only="closed" in request.GET,
    )
    shown = next((name for name in ("problems", "closed", "all") if name in request.GET), "changes")
    latest_first = files.order_by(F("changed_at").desc(nulls_last=True), "path")
    page = page_of(request, latest_first if shown == "changes" else files.order_by("path"))
    problems = sources.source_files(actor=actor, source_id=source_id, problems_only=True).count()
    return show(
        request,
        "source",
        source=source,
        form=form,
        page=page,
        shown=shown,
        is_busy=is_busy,
        problems=problems,
        files=[file_view(file) for file in page.rows],
    )


@require_POST
def sync(request: Request, source_id: UUID) -> HttpResponse:
    options = SyncOptions(**{name: name in request.POST for name in SyncOptions.model_fields})
    sources.source_sync(actor=request.actor, source_id=source_id, options=options)
    return back(request, _("A sync is queued."), "source", source_id)


@require_POST
def delete(request: Request, source_id: UUID) -> HttpResponse:
    sources.source_delete(actor=request.actor, source_id=source_id)
    return done(request, _("Deleted."), "sources")
