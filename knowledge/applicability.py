"""Whom a document is meant for. It orders and marks results, and is no access control."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self
from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field

from accounts.actor import Actor
from accounts.inputs import MAX_LIST_ITEMS, Name
from accounts.models import Role
from accounts.prepared import prepared
from accounts.roles import roles_named

RoleNames = Annotated[list[Name], Field(max_length=MAX_LIST_ITEMS)]


def applies_to_from(actor: Actor, names: Sequence[str]) -> list[str]:
    """As it is stored: ids, so that a role can be renamed."""
    return sorted({str(role.id) for role in roles_named(actor.tenant_id, names)})


@prepared("id")
def _roles() -> QuerySet[Any, Any]:
    return Role.objects.values_list("id", "name")


@dataclass(frozen=True)
class Applicability:
    """The names behind some stored `applies_to` lists. It takes one query, and none if they are all empty."""

    _names: dict[str, str]

    @classmethod
    def of(cls, stored: Iterable[Sequence[str] | None]) -> Self:
        ids = {UUID(role) for roles in stored for role in roles or ()}
        return cls({str(role): name for role, name in _roles().rows(ids)})

    def names(self, stored: Sequence[str] | None) -> list[str]:
        """Without roles that have been deleted."""
        return sorted(self._names[role] for role in stored or () if role in self._names)

    def includes(self, actor: Actor, stored: Sequence[str] | None) -> bool | None:
        """None where the document is for everybody."""
        names = self.names(stored)
        if not names or Role.EVERYONE in names:
            return None
        return any(UUID(role) in actor.role_ids for role in stored or ())


def applies_to_names(stored: Sequence[str] | None) -> list[str]:
    return Applicability.of([stored]).names(stored)
