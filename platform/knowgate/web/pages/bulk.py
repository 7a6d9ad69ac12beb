"""One change to many documents: to all of them, or to none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor
from accounts.errors import Invalid, NotFound, ServiceError
from accounts.inputs import MAX_LIST_ITEMS, as_uuid
from accounts.users import user_named
from jobs.overtaking import all_or_none
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Form
from knowgate.web.pages.documents import DocumentFilterForm, writable_collections
from knowgate.web.pages.grants import GranteeForm, GrantForm
from knowgate.web.pages.timeline import staying_superseded
from knowgate.web.problems import in_words
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import LABELS, choices
from knowledge.access.grants import Grant, Grantee, grant_add, grant_remove, grant_warnings, resolve_grants
from knowledge.documents.inputs import DocumentChanges
from knowledge.documents.reading import document_list
from knowledge.documents.revising import document_delete, document_retry, document_update
from knowledge.models import Document

_TITLES_SHOWN = 10


class LabelForm(Form):
    sensitivity = forms.ChoiceField(label=_("Sensitivity"), choices=choices(LABELS, _("Choose…")))


class MoveForm(Form):
    collection = forms.ChoiceField(label=_("Collection"))

    def fit(self, actor: Actor) -> None:
        self.ask_for_one("collection", writable_collections(actor))


@dataclass(frozen=True)
class Action:
    title: Any
    form: type[Form]
    apply: Callable[[Actor, Document, dict[str, Any]], object]
    note: Any = ""


def _update(**fixed: Any) -> Callable[[Actor, Document, dict[str, Any]], object]:
    return lambda actor, document, data: document_update(
        actor=actor, document_id=document.uuid, changes=DocumentChanges(**data, **fixed)
    )


ACTIONS = {
    "label": Action(_("Change the label"), LabelForm, _update()),
    "grant": Action(
        _("Give access"),
        GrantForm,
        lambda actor, doc, data: grant_add(actor=actor, target=doc, grant=Grant(**data)),
    ),
    "revoke": Action(
        _("Revoke access"),
        GranteeForm,
        lambda actor, doc, data: grant_remove(actor=actor, target=doc, grantee=Grantee(**data)),
        _("This removes grants on the documents themselves. A grant on their collection goes on counting."),
    ),
    "move": Action(_("Move"), MoveForm, _update()),
    "retry": Action(
        _("Try again"), Form, lambda actor, doc, data: document_retry(actor=actor, document_id=doc.uuid)
    ),
    "archive": Action(
        _("Archive"), Form, _update(archived=True), _("Search stops finding them. Nothing is lost.")
    ),
    "unarchive": Action(_("Take out of the archive"), Form, _update(archived=False)),
    "delete": Action(
        _("Delete"),
        Form,
        lambda actor, doc, data: document_delete(actor=actor, document_id=doc.uuid),
        _("This erases every version, and the answers made from them. It cannot be undone."),
    ),
}


def _chosen(request: Request) -> list[Document]:
    """Those that were ticked, or all that match the filters in the address."""
    ids = {as_uuid(given) for given in request.POST.getlist("documents")}
    if "everything" in request.POST:
        rows = DocumentFilterForm(request).documents(request.actor)
    else:
        rows = document_list(actor=request.actor).filter(uuid__in=[given for given in ids if given])
    documents = list(rows.order_by("-id")[: MAX_LIST_ITEMS + 1])
    if len(documents) > MAX_LIST_ITEMS:
        message = _(
            "At most %(most)d documents can change at once. Narrow the filters, or change their collection."
        )
        raise Invalid(message % {"most": MAX_LIST_ITEMS}, code="too_many")
    if len(documents) < len(ids):
        raise NotFound("document")
    if not documents:
        raise Invalid(str(_("Choose some documents first.")), code="none_chosen")
    return documents


def _apply(
    request: Request,
    action: Action,
    documents: list[Document],
    data: dict[str, Any],
    turns: Iterable[Document],
) -> None:
    named = [user_named(request.actor.tenant_id, data["user"]).id] if "user" in data else []
    chosen = Document.objects.filter(id__in=[document.id for document in documents])
    with confirmed(request, chosen if data else None, named=named) as further:
        if action is ACTIONS["archive"]:
            further += staying_superseded(request.actor, documents)
        for document in turns:
            try:
                action.apply(request.actor, document, data)
            except ServiceError as error:
                reason = f"“{document.masked_title}”: {in_words(error.code, error.detail)}"
                raise Invalid(
                    _("Nothing was changed. %(reason)s") % {"reason": reason}, code="bulk"
                ) from error
    if action.form is GrantForm:
        strictest = max(documents, key=lambda document: document.sensitivity)
        if grant_warnings(strictest, resolve_grants(request.actor, [Grant(**data)])):
            messages.warning(request, _("Their clearance is below the label of some of these documents."))


def change(request: Request) -> HttpResponse:
    listed_at = reverse("documents", query=request.GET)
    action = ACTIONS.get(request.POST.get("action", ""))
    if action is None:
        return redirect(listed_at)
    documents = _chosen(request)
    form = action.form(request, bind="confirmed" in request.POST)
    if form.is_valid():
        with form.showing_refusals():
            all_or_none(documents, partial(_apply, request, action, documents, form.filled), is_urgent=True)
            return done(request, _("Documents changed: %(count)d.") % {"count": len(documents)}, listed_at)
    return show(
        request,
        "bulk",
        form=form,
        action=action,
        documents=documents,
        titles=[document.masked_title for document in documents[:_TITLES_SHOWN]],
        listed_at=listed_at,
    )
