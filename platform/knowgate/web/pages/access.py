"""The access explorer: by document, by person, and by role and collection."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from accounts.actor import actor_for_user
from accounts.levels import Capability
from accounts.users import user_get, user_named
from knowgate.web.consequences import confirmed
from knowgate.web.forms import EditForm, Filters, Form, LabelField, UserField
from knowgate.web.pages import grants
from knowgate.web.pages.document import frame, saved
from knowgate.web.paging import page_of
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.access import explaining, reach
from knowledge.access.checks import access_document
from knowledge.collections import collection_list
from knowledge.documents.inputs import DocumentChanges, DocumentFilters
from knowledge.documents.outputs import document_views
from knowledge.documents.reading import document_list
from knowledge.documents.revising import document_update

MATCHES = 10


class PersonForm(Filters):
    user = UserField(label=_("Username or email"), required=False)


class ProtectionForm(EditForm):
    sensitivity = LabelField()
    inherit_access = forms.BooleanField(label=_("Inherit the collection's grants"), required=False)


class HandOverForm(Form):
    to = UserField(label=_("Successor"))


def explorer(request: Request) -> HttpResponse:
    actor, form = request.actor, PersonForm(request)
    if form.is_valid() and form.filled:
        with form.showing_refusals():
            return redirect("user_access", user_named(actor.tenant_id, form.filled["user"]).id)
    title = request.GET.get("title", "").strip()
    matches = (
        document_list(actor=actor, filters=DocumentFilters(title=title)).order_by("-id")[:MATCHES]
        if title
        else []
    )
    page = page_of(request, collection_list(actor=actor).order_by(Lower("name"), "id"))
    matrix = explaining.access_matrix(actor=actor, collections=page.rows)
    rows = [(collection, list(zip(matrix.roles, held, strict=True))) for collection, held in matrix.rows]
    return show(
        request, "access", form=form, title=title, matches=matches, page=page, roles=matrix.roles, rows=rows
    )


def of_document(request: Request, document_id: UUID) -> HttpResponse:
    actor = request.actor
    context = frame(actor, document_id)
    view = context["document"]
    panel = grants.panel(request, access_document(actor, document_id, need=None))
    form = ProtectionForm(request, {"sensitivity": view.sensitivity, "inherit_access": view.inherit_access})
    if form.is_valid():
        with form.showing_refusals():
            with confirmed(request, document_list(actor=actor).filter(uuid=document_id)):
                document_update(actor=actor, document_id=document_id, changes=DocumentChanges(**form.changes))
            return saved(request, document_id, "document_access")
    if actor.can(Capability.ADMIN):
        context |= _readers(request, document_id)
    return show(request, "document_access", **context, form=form, panel=panel)


def _readers(request: Request, document_id: UUID) -> dict[str, Any]:
    actor, person, verdict = request.actor, PersonForm(request), None
    if person.is_valid() and person.filled:
        with person.showing_refusals():
            user = user_named(actor.tenant_id, person.filled["user"])
            verdict = explaining.access_explain(actor=actor, document_id=document_id, user=str(user.id))
    # The page has another field for a user, in the panel of grants.
    person.auto_id = "check_%s"
    page = page_of(
        request, explaining.document_grantees(actor=actor, document_id=document_id).order_by("username")
    )
    readers = explaining.access_explain_each(actor=actor, document_id=document_id, users=page.rows)
    return {"person": person, "verdict": verdict, "page": page, "readers": readers}


def of_user(request: Request, user_id: UUID) -> HttpResponse:
    actor = request.actor
    user = user_get(actor=actor, user_id=user_id)
    form = HandOverForm(request, bind="revoke" not in request.POST)
    if "revoke" in request.POST:
        with confirmed(request, document_list(actor=actor), named=[user_id]) as further:
            reach.user_hand_over(actor=actor, user_id=user_id, data=reach.HandOver())
            further.append(_("Every grant that names this user is removed."))
        return done(request, _("Their personal grants are removed."), "user_access", user_id)
    if form.is_valid():
        with form.showing_refusals():
            successor = user_named(actor.tenant_id, form.filled["to"])
            with confirmed(request, document_list(actor=actor), named=[user_id, successor.id]):
                handed = reach.user_hand_over(
                    actor=actor, user_id=user_id, data=reach.HandOver(**form.filled)
                )
            if handed.warnings:
                messages.warning(request, _("Their clearance is below the label of some of these documents."))
            return done(request, _("Handed over."), "user_access", user_id)
    page = page_of(request, reach.documents_readable_by(actor=actor, user_id=user_id).order_by("-id"))
    return show(
        request,
        "user_access",
        person=user,
        rights=actor_for_user(user),
        reach=reach.user_reach(actor=actor, user_id=user_id),
        form=form,
        page=page,
        documents=document_views(actor, page.rows),
    )
