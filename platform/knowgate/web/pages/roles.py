"""Roles, with their clearance and capabilities."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import roles
from accounts.levels import Capability, label_of
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Checkboxes, EditForm, LabelField
from knowgate.web.paging import page_of
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowledge.documents.reading import document_list

_CAPABILITIES = {
    Capability.ADMIN: _("Administer: users, roles, settings, and any grant or label"),
    Capability.CURATE: _("Curate: create collections and projects"),
    Capability.AUDIT: _("Audit: read the audit log, with the questions asked"),
    Capability.UNMASK: _("Unmask: see ID numbers, bank details and credentials"),
}


class RoleForm(EditForm):
    name = forms.CharField(label=_("Name"), max_length=254)
    clearance = LabelField(label=_("Clearance"), help_text=_("The highest label that its members may read."))
    capabilities = Checkboxes(label=_("Capabilities"), choices=list(_CAPABILITIES.items()))


def index(request: Request) -> HttpResponse:
    rows = roles.role_list(actor=request.actor).annotate(members=Count("memberships__user", distinct=True))
    return show(request, "roles", page=page_of(request, rows.order_by(Lower("name"))))


def edit(request: Request, role_id: UUID | None = None) -> HttpResponse:
    actor = request.actor
    role = roles.role_get(actor=actor, role_id=role_id) if role_id else None
    initial: dict[str, Any] = {"clearance": "internal"}
    if role:
        initial = {
            "name": role.name,
            "clearance": label_of(role.clearance),
            "capabilities": role.capabilities,
        }
    form = RoleForm(request, initial)
    if form.is_valid():
        with form.showing_refusals():
            if role:
                documents = document_list(actor=actor) if "clearance" in form.changes else None
                with confirmed(request, documents, people=True):
                    roles.role_update(actor=actor, role_id=role.id, changes=roles.RoleChanges(**form.changes))
            else:
                roles.role_create(actor=actor, data=roles.NewRole(**form.cleaned_data))
            return done(request, _("Saved."), "roles")
    removal = reverse("role_delete", args=[role.id]) if role and not role.is_builtin else None
    return show(
        request,
        "form",
        form=form,
        title=role.name if role else _("New role"),
        cancel="roles",
        removal=removal,
        removal_asks=True,
    )


@require_POST
def delete(request: Request, role_id: UUID) -> HttpResponse:
    with confirmed(request, document_list(actor=request.actor), people=True) as further:
        roles.role_delete(actor=request.actor, role_id=role_id)
        further.append(_("The role and its grants are deleted for good."))
    return done(request, _("Deleted."), "roles")
