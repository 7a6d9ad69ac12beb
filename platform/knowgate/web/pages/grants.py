"""The panel of grants that collections, documents and projects share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from accounts.errors import NotFound
from accounts.levels import Capability
from accounts.models import Role
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Form, UserField, role_names
from knowgate.web.responses import Text, back, done
from knowgate.web.stack import Request
from knowgate.web.vocabulary import TERMS, choices
from knowledge.access import checks, grants
from knowledge.access.checks import Guarded, kind_of, may, public_id
from knowledge.models import Need

_FINDERS: dict[str, Callable[[Actor, UUID, None], Guarded]] = {
    "collection": checks.access_collection,
    "document": checks.access_document,
    "project": checks.access_project,
}


class GranteeForm(Form):
    role = forms.ChoiceField(label=_("Role"), required=False)
    user = UserField(label=_("Or one user"), required=False)

    def fit(self, actor: Actor) -> None:
        self.offer("role", role_names(actor), "–")

    def clean(self) -> dict[str, Any]:
        if not self.errors and bool(self.cleaned_data["role"]) == bool(self.cleaned_data["user"]):
            raise forms.ValidationError(_("Choose either a role or a user."))
        return self.cleaned_data


class GrantForm(GranteeForm):
    permission = forms.ChoiceField(label=_("Permission"), choices=choices(Need))


@dataclass(frozen=True)
class Row:
    field: str
    name: str
    permission: Need
    lacks_clearance: bool


@dataclass(frozen=True)
class Panel:
    kind: str
    id: UUID
    rows: list[Row]
    form: GrantForm
    tag: str


def may_manage(actor: Actor, target: Guarded) -> bool:
    return actor.can(Capability.ADMIN) or may(actor, Need.MANAGE, target)


def panel(request: Request, target: Guarded) -> Panel:
    held = grants.grants_get(actor=request.actor, target=target)
    useless = grants.lacking_clearance(target, held)
    rows = [
        Row("role", who.name, need, who in useless)
        if isinstance(who, Role)
        else Row("user", who.username, need, who in useless)
        for who, need in held.items()
    ]
    return Panel(
        kind_of(target), public_id(target), rows, GrantForm(request, bind=False), grants.grants_tag(held)
    )


def _target(actor: Actor, kind: str, target_id: UUID) -> Guarded:
    if kind not in _FINDERS:
        raise NotFound("page")
    return _FINDERS[kind](actor, target_id, None)


@contextmanager
def keeping_own_access(request: Request, target: Guarded) -> Iterator[None]:
    """Asks first if the change inside takes something from the one who makes it."""
    actor = request.actor
    with confirmed(request) as further:
        held = [need for need in Need if may(actor, need, target)]
        yield
        if lost := [TERMS[need] for need in held if not may(actor, need, target)]:
            further.append(
                _("You yourself lose these permissions on it: %(lost)s.")
                % {"lost": _(", ").join(map(str, lost))}
            )
        if lost and not actor.can(Capability.ADMIN):
            further.append(_("You cannot undo that. Ask another manager or an admin if you need to."))


def _after(request: Request, target: Guarded, message: Text) -> HttpResponse:
    """Someone who gave up their own grant has no page to go back to."""
    listed_at = f"{kind_of(target)}s"
    return (
        back(request, message, listed_at)
        if may_manage(request.actor, target)
        else done(request, message, listed_at)
    )


@require_POST
def add(request: Request, kind: str, target_id: UUID) -> HttpResponse:
    target = _target(request.actor, kind, target_id)
    grant = grants.Grant(**GrantForm(request).filled)
    tags = request.POST.getlist("tag") or None
    with keeping_own_access(request, target), grants.if_grants_are(request.actor, target, tags):
        grants.grant_add(actor=request.actor, target=target, grant=grant)
    return _after(request, target, _("Access is given."))


@require_POST
def remove(request: Request, kind: str, target_id: UUID) -> HttpResponse:
    """Whatever has changed since the page was shown: a revocation undoes nothing."""
    target = _target(request.actor, kind, target_id)
    grantee = grants.Grantee(role=request.POST.get("role"), user=request.POST.get("user"))
    with keeping_own_access(request, target):
        grants.grant_remove(actor=request.actor, target=target, grantee=grantee)
    return _after(request, target, _("The grant is removed."))
