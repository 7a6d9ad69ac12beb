"""A document's life: what is scheduled, what serves and what has ended, and the documents before and after it."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.errors import Forbidden
from knowgate.web.consequences import confirmed
from knowgate.web.forms import DateField, Form
from knowgate.web.pages.document import frame
from knowgate.web.paging import page_of
from knowgate.web.responses import Text, back, done, show
from knowgate.web.stack import Request
from knowgate.web.tags import day
from knowledge.access.checks import access_document
from knowledge.documents import scheduling
from knowledge.documents.inputs import DocumentChanges
from knowledge.documents.outputs import VersionView, document_views, version_view
from knowledge.documents.reading import document_list, version_list, version_of
from knowledge.documents.revising import document_restore, document_update
from knowledge.documents.superseding import strands_readers
from knowledge.models import Document, Need


class DatesForm(Form):
    valid_from = DateField(label=_("Valid from"))
    valid_until = DateField(label=_("Valid until"))


class PredecessorForm(Form):
    target = forms.UUIDField(error_messages={"required": _("Find a document by its title, and choose it.")})


def _dates_form(request: Request, version: VersionView) -> DatesForm:
    dates = {name: getattr(version, name) for name in DatesForm.base_fields}
    form = DatesForm(request, {name: timezone.localdate(at) for name, at in dates.items() if at}, bind=False)
    form.auto_id = f"version_{version.number}_%s"
    return form


def _overtaker(version: VersionView, waiting: list[VersionView]) -> int | None:
    """A later version that will keep this one from ever serving."""
    later = [other for other in waiting if other.number > version.number and not other.error]
    if version.state == "scheduled":
        later = [
            other for other in later if other.state == "scheduled" and other.starts_at == version.starts_at
        ]
    return max((other.number for other in later), default=None)


def timeline(request: Request, document_id: UUID) -> HttpResponse:
    actor = request.actor
    rows = version_list(actor=actor, document_id=document_id).order_by("-number")
    live = [version_view(actor, version) for version in rows.filter(retired_at=None)]
    waiting = [version for version in live if not version.serving]
    page = page_of(request, rows.exclude(retired_at=None))
    successors = document_list(actor=actor).filter(supersedes__uuid=document_id).order_by("id")
    context = frame(actor, document_id)
    predecessor = document_list(actor=actor).filter(uuid=context["document"].supersedes or UUID(int=0))
    return show(
        request,
        "document_timeline",
        **context,
        coming=[
            (version, _dates_form(request, version), _overtaker(version, waiting)) for version in waiting
        ],
        serving=[(version, _dates_form(request, version)) for version in live if version.serving],
        ended=[version_view(actor, version) for version in page.rows],
        page=page,
        successors=document_views(actor, list(successors)),
        predecessor=next(iter(document_views(actor, list(predecessor))), None),
    )


def _just(actor: Actor, document_id: UUID) -> Any:
    return document_list(actor=actor).filter(uuid=document_id)


def out_of_search(document: Document) -> list[Text]:
    """What a document's own dates do to it now."""
    now = timezone.now()
    if document.valid_until and document.valid_until < now:
        return [_("Its last day has passed, so search does not find it.")]
    if document.valid_from and document.valid_from > now:
        return [_("Search finds no version of it until %(day)s.") % {"day": day(document.valid_from)}]
    return []


def _starts(number: int, starts_at: datetime | None) -> Text:
    if starts_at:
        return _("Version %(number)d takes over on %(day)s.") % {"number": number, "day": day(starts_at)}
    return _("Version %(number)d takes over now, for everyone who may read the document.") % {
        "number": number
    }


@require_POST
def change(request: Request, document_id: UUID, number: int) -> HttpResponse:
    """New dates for a version, or the publishing of a draft."""
    actor = request.actor
    document = access_document(actor, document_id, Need.WRITE)
    version = version_of(actor, document, number)
    fields: dict[str, Any] = {"draft": False}
    if "publish" not in request.POST:
        form = DatesForm(request, dict(_dates_form(request, version_view(actor, version)).initial))
        form.required_data()
        fields = form.changes
    with confirmed(request, _just(actor, document_id)) as further:
        if document.serving_version_id in (None, version.id):
            changes = DocumentChanges(**fields)
            further += out_of_search(document_update(actor=actor, document_id=document_id, changes=changes))
        else:
            version = scheduling.version_update(
                actor=actor,
                document_id=document_id,
                number=number,
                changes=scheduling.VersionChanges(**fields),
            )
            if not version.draft and ("publish" in request.POST or not version.starts_at):
                further.append(_starts(number, version.starts_at))
    return done(request, _("Saved."), "document_versions", document_id)


@require_POST
def cancel(request: Request, document_id: UUID, number: int) -> HttpResponse:
    with confirmed(request, _just(request.actor, document_id)) as further:
        scheduling.version_cancel(
            actor=request.actor, document_id=document_id, number=number, allow_wider=True
        )
        further.append(
            _("Version %(number)d will not be used. It stays in the history.") % {"number": number}
        )
    return done(request, _("Cancelled."), "document_versions", document_id)


@require_POST
def restore(request: Request, document_id: UUID, number: int) -> HttpResponse:
    document_restore(actor=request.actor, document_id=document_id, number=number)
    return done(request, _("Its content is now the newest version."), "document_versions", document_id)


def replacing(successor: Document, predecessor: Document) -> list[Text]:
    """What it means that one supersedes the other."""
    names = {"old": predecessor.masked_title, "new": successor.masked_title, "day": day(successor.valid_from)}
    if successor.draft:
        said = [_("“%(old)s” leaves search once “%(new)s” is published.") % names]
    elif successor.valid_from and successor.valid_from > timezone.now():
        said = [_("“%(old)s” leaves search on %(day)s, and “%(new)s” takes its place.") % names]
    else:
        said = [_("“%(old)s” leaves search now, and “%(new)s” takes its place.") % names]
    if strands_readers(predecessor, successor):
        said.append(_("Some who read “%(old)s” may not read “%(new)s”, and will find neither.") % names)
    return list(said)


def staying_superseded(actor: Actor, withdrawn: list[Document]) -> list[Text]:
    earlier = document_list(actor=actor).filter(successors__in=withdrawn, superseded_at__isnull=False)
    sentence = _("“%(title)s” stays superseded, so search finds neither. Its timeline can bring it back.")
    return [
        sentence % {"title": title} for title in sorted(set(earlier.values_list("masked_title", flat=True)))
    ]


@require_POST
def supersede(request: Request, document_id: UUID) -> HttpResponse:
    actor = request.actor
    successor = access_document(actor, document_id, Need.WRITE)
    predecessor = access_document(actor, PredecessorForm(request).filled["target"], Need.WRITE)
    with confirmed(request) as further:
        further += replacing(successor, predecessor)
        changes = DocumentChanges(
            supersedes=str(predecessor.uuid), allow_narrower=strands_readers(predecessor, successor)
        )
        document_update(actor=actor, document_id=document_id, changes=changes)
    return done(request, _("Saved."), "document_versions", document_id)


@require_POST
def bring_back(request: Request, document_id: UUID) -> HttpResponse:
    actor = request.actor
    document = access_document(actor, document_id, Need.WRITE)
    with confirmed(request) as further:
        successors = list(
            Document.objects.permitted_to(actor, Need.WRITE).filter(supersedes=document).order_by("id")
        )
        for successor in successors:
            document_update(actor=actor, document_id=successor.uuid, changes=DocumentChanges(supersedes=None))
        document.refresh_from_db()
        if document.superseded_at:
            raise Forbidden(str(_("It is superseded by a document that you may not change. Ask an admin.")))
        further.append(_("“%(title)s” is no longer superseded.") % {"title": document.masked_title})
        further += (
            [_("It is archived, so search does not find it.")]
            if document.archived_at
            else out_of_search(document)
        )
        in_force = Document.objects.in_force().filter(id__in=[successor.id for successor in successors])
        further += [
            _("“%(title)s” stays in search beside it, unless you archive that.") % {"title": title}
            for title in in_force.order_by("id").values_list("masked_title", flat=True)
        ]
    return back(request, _("Saved."), "document_versions", document_id)
