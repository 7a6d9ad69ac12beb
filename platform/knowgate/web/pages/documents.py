"""The list of documents."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor
from accounts.levels import Capability
from knowgate.web.forms import Filters, LabelField, by_name
from knowgate.web.paging import page_of
from knowgate.web.responses import show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import TYPES, UNFINISHED, choices
from knowledge.collections import collection_list
from knowledge.documents.inputs import DocumentFilters
from knowledge.documents.outputs import document_views
from knowledge.documents.reading import document_list
from knowledge.ingest.rereading import RereadRequest, reread_status
from knowledge.models import Collection, Document, Need

_STATES: dict[str, dict[str, Any]] = {
    **{status: {"status": status} for status in ("queued", "processing", "ready", "failed")},
    "draft": {"draft": True},
    "review_due": {"review_due": True},
    "pin_outdated": {"pin_outdated": True},
    "archived": {"archived": True},
}


class DocumentFilterForm(Filters):
    title = forms.CharField(
        label=_("Title"),
        required=False,
        max_length=1000,
        widget=forms.SearchInput({"placeholder": _("Part of the title")}),
    )
    collection = forms.ChoiceField(label=_("Collection"), required=False)
    type = forms.ChoiceField(label=_("Type"), required=False, choices=choices(TYPES, _("Any type")))
    sensitivity = LabelField(_("Any sensitivity"))
    state = forms.ChoiceField(label=_("Status"), required=False, choices=choices(_STATES, _("Not archived")))

    def fit(self, actor: Actor) -> None:
        self.collections = dict(by_name(collection_list(actor=actor)))
        self.offer("collection", self.collections.items(), _("All collections"))

    def documents(self, actor: Actor) -> QuerySet[Document]:
        chosen = self.filled
        state = _STATES.get(chosen.pop("state", ""), {})
        return document_list(actor=actor, filters=DocumentFilters(**{"archived": False, **chosen, **state}))


def writable_collections(actor: Actor) -> list[tuple[Any, str]]:
    return by_name(Collection.objects.permitted_to(actor, Need.WRITE))


def index(request: Request) -> HttpResponse:
    actor, form = request.actor, DocumentFilterForm(request)
    page = page_of(request, form.documents(actor).order_by("-id"))
    views = document_views(actor, page.rows)
    return show(
        request,
        "documents",
        form=form,
        page=page,
        rows=[(view, form.collections.get(view.collection, "")) for view in views],
        pending=[view.id for view in views if view.status in UNFINISHED],
        reread=reread_status(actor=actor, request=RereadRequest()) if actor.can(Capability.ADMIN) else None,
        may_add=bool(writable_collections(actor)),
        may_change=actor.can(Capability.ADMIN) or any(view.permission != Need.READ for view in views),
    )
