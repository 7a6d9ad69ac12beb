"""Roles: names for groups of users, each with a clearance and capabilities."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from accounts.actor import Actor
from accounts.administration import administering
from accounts.audit import audit_change
from accounts.errors import Conflict, Invalid, NotFound
from accounts.inputs import Input, Name
from accounts.levels import Capability, Label, Sensitivity, label_of
from accounts.models import Role


class NewRole(Input):
    name: Name
    clearance: Label = "internal"
    capabilities: set[Capability] = set()


class RoleChanges(Input):
    name: Name | None = None
    clearance: Label | None = None
    capabilities: set[Capability] | None = None


def role_list(*, actor: Actor) -> QuerySet[Role]:
    """Admins and curators see every role, because they give grants. Others see their own."""
    roles = Role.objects.filter(tenant=actor.tenant_id)
    if actor.can(Capability.ADMIN) or actor.can(Capability.CURATE):
        return roles
    return roles.filter(id__in=actor.role_ids)


def role_get(*, actor: Actor, role_id: UUID) -> Role:
    role = role_list(actor=actor).filter(id=role_id).first()
    if role is None:
        raise NotFound("role")
    return role


def roles_named(tenant_id: UUID, names: Iterable[str]) -> list[Role]:
    """The roles with these names in any letter case, in the same order."""
    known = {role.name.casefold(): role for role in Role.objects.filter(tenant=tenant_id)}
    names = list(names)
    if unknown := [name for name in names if name.casefold() not in known]:
        raise Invalid(f"No role is called {', '.join(map(repr, unknown))}.", code="unknown_role")
    return [known[name.casefold()] for name in names]


def role_create(*, actor: Actor, data: NewRole) -> Role:
    with administering(actor):
        role = Role(
            tenant_id=actor.tenant_id,
            name=data.name,
            clearance=Sensitivity.of(data.clearance),
            capabilities=sorted(data.capabilities),
        )
        _save(actor, role, "role.create")
    return role


def role_update(*, actor: Actor, role_id: UUID, changes: RoleChanges) -> Role:
    with administering(actor):
        role = role_get(actor=actor, role_id=role_id)
        if role.name == Role.ADMIN or (role.is_builtin and changes.name not in (None, role.name)):
            raise Conflict(
                f"The built-in role {role.name} cannot be changed in this way.", code="builtin_role"
            )
        role.name = changes.name or role.name
        if changes.clearance:
            role.clearance = Sensitivity.of(changes.clearance)
        if changes.capabilities is not None:
            role.capabilities = sorted(changes.capabilities)
        _save(actor, role, "role.update")
    return role


def role_delete(*, actor: Actor, role_id: UUID) -> None:
    with administering(actor):
        role = role_get(actor=actor, role_id=role_id)
        if role.is_builtin:
            raise Conflict(f"The built-in role {role.name} cannot be deleted.", code="builtin_role")
        audit_change(actor=actor, action="role.delete", target=role.id)
        role.delete()


def _save(actor: Actor, role: Role, action: str) -> None:
    others = Role.objects.filter(tenant=actor.tenant_id).exclude(id=role.id).values_list("name", flat=True)
    if role.name.casefold() in {name.casefold() for name in others}:
        raise Conflict(f"A role called {role.name!r} exists already.", code="name_taken")
    role.save()
    audit_change(
        actor=actor,
        action=action,
        target=role.id,
        clearance=label_of(role.clearance),
        capabilities=role.capabilities,
    )
