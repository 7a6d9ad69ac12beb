"""Collections, with their settings and grants."""

from uuid import UUID

from django import forms
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.levels import Capability, label_of
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Checkboxes, EditForm, LabelField, TextField
from knowgate.web.pages import grants
from knowgate.web.pages.writing import roles_to_apply_to
from knowgate.web.paging import page_of
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge import collections
from knowledge.access.checks import access_collection, may
from knowledge.applicability import applies_to_names
from knowledge.documents.inputs import DocumentFilters
from knowledge.documents.reading import document_list
from knowledge.models import Collection, Need


class CollectionForm(EditForm):
    name = forms.CharField(label=_("Name"), max_length=254)
    description = TextField(label=_("Description"), required=False, max_length=2000)
    sensitivity = LabelField(
        help_text=_("The label of new documents. Raising it raises all that are here. Lowering lowers none.")
    )
    mask_contacts = forms.BooleanField(label=_("Also mask phone numbers and email addresses"), required=False)
    applies_to = Checkboxes(
        label=_("Applies to"),
        help_text=_("For documents that name no roles of their own. It gives and takes no access."),
    )

    def fit(self, actor: Actor) -> None:
        self.offer("applies_to", roles_to_apply_to(actor, self.initial.get("applies_to"), everyone=False))


def index(request: Request) -> HttpResponse:
    actor = request.actor
    page = page_of(request, collections.collection_list(actor=actor).order_by(Lower("name"), "id"))
    documents = document_list(actor=actor, filters=DocumentFilters(archived=False)).filter(
        collection__in=page.rows
    )
    counts = dict(documents.values_list("collection").annotate(Count("id")))
    managed = set(Collection.objects.permitted_to(actor, Need.MANAGE).values_list("id", flat=True))
    rows = [
        (row, counts.get(row.id, 0), row.id in managed or actor.can(Capability.ADMIN)) for row in page.rows
    ]
    return show(request, "collections", page=page, rows=rows)


def create(request: Request) -> HttpResponse:
    request.actor.require(Capability.CURATE)
    form = CollectionForm(request, {"sensitivity": "internal"})
    if form.is_valid():
        with form.showing_refusals():
            made = collections.collection_create(
                actor=request.actor, data=collections.NewCollection(**form.filled)
            )
            return done(
                request, _("Created. Only you can read it until you give access."), "collection", made.id
            )
    return show(
        request, "form", form=form, title=_("New collection"), submit=_("Create"), cancel="collections"
    )


def edit(request: Request, collection_id: UUID) -> HttpResponse:
    actor = request.actor
    collection = access_collection(actor, collection_id, need=None)
    panel = grants.panel(request, collection)
    initial = forms.model_to_dict(collection, CollectionForm.base_fields)
    initial["applies_to"] = applies_to_names(collection.applies_to)
    form = CollectionForm(request, initial | {"sensitivity": label_of(collection.sensitivity)})
    if form.is_valid():
        with form.showing_refusals():
            changes = collections.CollectionChanges(**form.changes)
            documents = document_list(actor=actor).filter(collection=collection_id)
            with confirmed(request, documents if changes.sensitivity else None):
                collections.collection_update(actor=actor, collection_id=collection_id, changes=changes)
            return done(request, _("Saved."), "collection", collection_id)
    may_write = may(actor, Need.WRITE, collection)
    return show(request, "collection", collection=collection, form=form, panel=panel, may_write=may_write)


@require_POST
def delete(request: Request, collection_id: UUID) -> HttpResponse:
    collections.collection_delete(actor=request.actor, collection_id=collection_id)
    return done(request, _("Deleted."), "collections")
