"""The graph around a document, and its curated relations."""

from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from knowgate.web import charts
from knowgate.web.forms import Form
from knowgate.web.pages.document import frame
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.access.checks import access_document
from knowledge.documents.inputs import DocumentFilters
from knowledge.documents.reading import document_list
from knowledge.graph import relations
from knowledge.models import Need

CANDIDATES = 8


class RelationForm(Form):
    target = forms.UUIDField(error_messages={"required": _("Find a document by its title, and choose it.")})
    label = forms.CharField(label=_("Relation"), max_length=254)


def picture(request: Request, document_id: UUID) -> HttpResponse:
    actor, form = request.actor, RelationForm(request)
    if form.is_bound:
        relations.relation_create(
            actor=actor, document_id=document_id, data=relations.NewRelation(**form.filled)
        )
        return done(
            request,
            _("Saved. The picture follows once the document is indexed."),
            "document_graph",
            document_id,
        )
    context = frame(actor, document_id)
    neighbours = relations.document_neighbours(actor=actor, document_id=document_id)
    return show(
        request,
        "document_graph",
        **context,
        graph=charts.graph(context["document"].title, neighbours),
        relations=relations.relation_list(actor=actor, document_id=document_id).order_by("created_at"),
    )


def candidates(request: Request, document_id: UUID) -> HttpResponse:
    actor = request.actor
    access_document(actor, document_id, Need.WRITE)
    matching = document_list(
        actor=actor, filters=DocumentFilters(title=request.GET.get("title"), archived=False)
    )
    found = matching.readable_by(actor).exclude(uuid=document_id).order_by("-id")  # type: ignore[attr-defined]
    return show(request, "parts/candidates", documents=found[:CANDIDATES])


@require_POST
def unrelate(request: Request, document_id: UUID, relation_id: UUID) -> HttpResponse:
    relations.relation_delete(actor=request.actor, document_id=document_id, relation_id=relation_id)
    return done(request, _("Deleted."), "document_graph", document_id)
