"""What a change does to people: who is new, who comes or goes, and who gains or loses a role."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Self
from uuid import UUID

from accounts.models import Membership, Role, User


@dataclass(frozen=True)
class Standing:
    name: str
    is_active: bool
    roles: Mapping[Hashable, str]
    """Their names, by something that a renaming leaves alone."""
    is_linked: bool = False
    """To an account at the identity provider."""


def standings(tenant_id: UUID) -> dict[UUID, Standing]:
    roles: dict[UUID, dict[Hashable, str]] = defaultdict(dict)
    memberships = Membership.objects.filter(user__tenant=tenant_id).exclude(role__name=Role.EVERYONE)
    for user_id, role_id, role in memberships.values_list("user", "role", "role__name"):
        roles[user_id][role_id] = role
    users = User.objects.filter(tenant=tenant_id).values_list(
        "id", "display_name", "username", "is_active", "identity__subject"
    )
    return {
        id_: Standing(name or username, is_active, roles[id_], subject is not None)
        for id_, name, username, is_active, subject in users
    }


@dataclass
class PeopleChanges:
    new: list[str] = field(default_factory=list)
    reactivated: list[str] = field(default_factory=list)
    deactivated: list[str] = field(default_factory=list)
    unlinked: list[str] = field(default_factory=list)
    roles_given: dict[str, list[str]] = field(default_factory=dict)
    roles_taken: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def between(cls, before: Mapping[UUID, Standing], after: Mapping[UUID, Standing]) -> Self:
        changes = cls()
        for user_id, now in after.items():
            if (then := before.get(user_id)) is None:
                changes.new.append(now.name)
                then = Standing(now.name, now.is_active, {})
            if now.is_active != then.is_active:
                (changes.reactivated if now.is_active else changes.deactivated).append(now.name)
            if then.is_linked and not now.is_linked:
                changes.unlinked.append(now.name)
            for role in now.roles.keys() - then.roles.keys():
                changes.roles_given.setdefault(now.roles[role], []).append(now.name)
            for role in then.roles.keys() - now.roles.keys():
                changes.roles_taken.setdefault(then.roles[role], []).append(now.name)
        return changes
