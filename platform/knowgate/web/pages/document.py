"""One document: its passages, masked values, versions and original."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.http import FileResponse, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.errors import NotFound
from accounts.levels import Capability
from context.answers.citing import cited_passages
from knowgate.web.highlighting import terms_to_highlight
from knowgate.web.markup import passage_as_html
from knowgate.web.paging import whole_number
from knowgate.web.responses import back, done, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import UNFINISHED
from knowledge.collections import collection_list
from knowledge.documents import reading, revising
from knowledge.documents.originals import document_original
from knowledge.documents.outputs import DocumentView, document_get, document_titles, document_views
from knowledge.documents.passages import document_passages, masked_values, passage_index
from knowledge.ingest.rereading import RereadRequest, reread_start, reread_status
from knowledge.models import Need
from knowledge.retrieval.gate import PassageRef, ServedPassage
from knowledge.sensitivity.passages import HEADING_SEPARATOR

PASSAGES_PER_PAGE = 200


@dataclass(frozen=True)
class Shown:
    passage: PassageRef
    html: str
    # Each only where it differs from the passage before.
    heading: str
    location: str


def frame(actor: Actor, document_id: UUID) -> dict[str, Any]:
    """What the title and tabs above each of a document's pages need."""
    view = document_get(actor=actor, document_id=document_id)
    return {
        "document": view,
        "collection": collection_list(actor=actor).filter(id=view.collection).first(),
        "may_write": view.permission in (Need.WRITE, Need.MANAGE),
        "may_manage": view.permission is Need.MANAGE or actor.can(Capability.ADMIN),
    }


def saved(request: Request, document_id: UUID, page: str = "document") -> HttpResponse:
    """Someone who has given up their own access has no page of the document to return to."""
    is_listed = reading.document_list(actor=request.actor).filter(uuid=document_id).exists()
    return done(request, _("Saved."), *([page, document_id] if is_listed else ["documents"]))


def heading_of(served: ServedPassage) -> str:
    """The path of headings, without the document's title."""
    parts = served.passage.heading.split(HEADING_SEPARATOR)
    return HEADING_SEPARATOR.join(part for part in parts if part != served.document.title)


def _shown(passages: list[ServedPassage], query: str) -> list[Shown]:
    terms = terms_to_highlight(query)
    shown, heading, location = [], "", ""
    for served in passages:
        passage, path = served.passage, heading_of(served)
        shown.append(
            Shown(
                passage,
                passage_as_html(served.text, served.document, terms),
                path if path != heading else "",
                passage.location if passage.location != location else "",
            )
        )
        heading, location = path, passage.location
    return shown


def _page(
    request: Request, document_id: UUID, number: int | None, first: int
) -> tuple[int, list[ServedPassage]]:
    if (anchor := whole_number(request, "anchor")) is not None:
        index = passage_index(actor=request.actor, document_id=document_id, anchor=anchor, number=number)
        first = (index or 0) // PASSAGES_PER_PAGE * PASSAGES_PER_PAGE
    indexes = range(first, first + PASSAGES_PER_PAGE + 1)
    return first, document_passages(
        actor=request.actor, document_id=document_id, indexes=indexes, number=number
    )


def _successors(actor: Actor, document_id: UUID) -> list[DocumentView]:
    rows = reading.document_list(actor=actor).filter(supersedes__uuid=document_id).order_by("id")
    return document_views(actor, list(rows))


def read(request: Request, document_id: UUID) -> HttpResponse:
    context = frame(request.actor, document_id)
    view, number = context["document"], whole_number(request, "version")
    if request.htmx and view.status in UNFINISHED:
        # The page is waiting for the new text. Sending the old one again would log a read each time.
        return HttpResponse(status=204)
    first = (whole_number(request, "passage") or 0) // PASSAGES_PER_PAGE * PASSAGES_PER_PAGE
    if view.permission and not view.serving_version and view.status == "ready":
        number = number or view.version
    passages: list[ServedPassage] = []
    is_closed = False
    if view.permission and (number or view.serving_version):
        try:
            first, passages = _page(request, document_id, number, first)
        except NotFound:
            # A link to an old version still shows what was cited from it, and leads to the newer one.
            is_closed, first = True, 0
            passages = cited_passages(actor=request.actor, document_id=document_id, number=number or 0)
    return show(
        request,
        "document",
        **context,
        passages=_shown(passages[:PASSAGES_PER_PAGE], request.GET.get("q", "")),
        applies_to=passages[0].document.applies_to if passages else view.applies_to,
        reread=context["may_write"]
        and reread_status(actor=request.actor, request=RereadRequest(document=document_id)),
        other_version=number if number != view.serving_version else None,
        is_closed=is_closed,
        predecessor_title=view.supersedes
        and document_titles(request.actor, [view.supersedes]).get(view.supersedes),
        successors=_successors(request.actor, document_id) if view.superseded else [],
        is_replaced=number and view.serving_version and number < view.serving_version,
        earlier=first - PASSAGES_PER_PAGE if first else None,
        later=first + PASSAGES_PER_PAGE if len(passages) > PASSAGES_PER_PAGE else None,
    )


def masked(request: Request, document_id: UUID) -> HttpResponse:
    context = frame(request.actor, document_id)
    values = (
        masked_values(actor=request.actor, document_id=document_id)
        if context["document"].serving_version
        else []
    )
    return show(request, "document_masked", **context, values=values)


def download(request: Request, document_id: UUID) -> FileResponse:
    number = whole_number(request, "version")
    name, content = document_original(actor=request.actor, document_id=document_id, number=number)
    return FileResponse(content, as_attachment=True, filename=name, content_type="application/octet-stream")


@require_POST
def retry(request: Request, document_id: UUID) -> HttpResponse:
    revising.document_retry(actor=request.actor, document_id=document_id)
    if request.htmx:
        return HttpResponse(status=204)
    return back(request, _("It will be tried again."), "document", document_id)


@require_POST
def reread(request: Request) -> HttpResponse:
    wanted = RereadRequest.model_validate({"document": request.POST.get("document")})
    reread_start(actor=request.actor, request=wanted)
    return back(request, _("Queued. Searches go on meanwhile."), "documents")


@require_POST
def delete(request: Request, document_id: UUID) -> HttpResponse:
    revising.document_delete(actor=request.actor, document_id=document_id)
    return done(request, _("Deleted."), "documents")
