"""Roles: names for groups of users, each with a clearance and capabilities."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from guardian.models import GroupObjectPermissionBase

from accounts.actor import Actor
from accounts.administration import administering
from accounts.audit import audit_change, changed, facts_of
from accounts.errors import Conflict, Invalid, NotFound
from accounts.inputs import Input, Name
from accounts.levels import Capability, Label, Sensitivity
from accounts.models import Membership, Role

_AUDITED = ("name", "clearance", "capabilities")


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
        before = facts_of(role, _AUDITED)
        role.name = changes.name or role.name
        if changes.clearance:
            role.clearance = Sensitivity.of(changes.clearance)
        if changes.capabilities is not None:
            role.capabilities = sorted(changes.capabilities)
        _save(actor, role, "role.update", changes=changed(before, role))
    return role


def role_delete(*, actor: Actor, role_id: UUID) -> None:
    with administering(actor):
        role = role_get(actor=actor, role_id=role_id)
        if role.is_builtin:
            raise Conflict(f"The built-in role {role.name} cannot be deleted.", code="builtin_role")
        members = sorted(map(str, set(Membership.objects.filter(role=role).values_list("user", flat=True))))
        facts = facts_of(role, _AUDITED) | {"members": members, "grants": _grants_of(role)}
        audit_change(actor=actor, action="role.delete", target=role.id, **facts)
        role.delete()


def _grants_of(role: Role) -> dict[str, list[str]]:
    """The ids of what it holds a grant on, by permission, such as `read_collection`."""
    held = defaultdict(list)
    for relation in Role._meta.related_objects:
        model: Any = relation.related_model
        if issubclass(model, GroupObjectPermissionBase) and not hasattr(model, "object_pk"):
            public_id = "uuid" if hasattr(model.content_object.field.related_model, "uuid") else "id"
            rows = model.objects.filter(group=role)
            for permission, id_ in rows.values_list("permission__codename", f"content_object__{public_id}"):
                held[permission].append(str(id_))
    return held


def _save(actor: Actor, role: Role, action: str, **detail: Any) -> None:
    others = Role.objects.filter(tenant=actor.tenant_id).exclude(id=role.id).values_list("name", flat=True)
    if role.name.casefold() in {name.casefold() for name in others}:
        raise Conflict(f"A role called {role.name!r} exists already.", code="name_taken")
    role.save()
    audit_change(actor=actor, action=action, target=role.id, **facts_of(role, _AUDITED), **detail)
