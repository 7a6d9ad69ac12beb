"""Access files name roles and users, so a folder closes when one of them is renamed or removed."""

import posixpath
from uuid import UUID

from accounts.actor import Actor, users_called
from accounts.administration import administering
from accounts.errors import Conflict
from accounts.models import Role
from accounts.roles import RoleChanges, role_update
from knowledge.models import Source
from knowledge.sensitivity.masking import mask

_NAMED_IN_ERROR = 5


def folders_naming_nobody(tenant_id: UUID) -> set[str]:
    """Those whose access file, as last read, names a role or a user that does not exist."""
    roles = {name.casefold() for name in Role.objects.filter(tenant=tenant_id).values_list("name", flat=True)}
    sources = Source.objects.filter(tenant=tenant_id).values_list("location", "access_files")
    grants = [
        (posixpath.join(location, folder).rstrip("/"), grant)
        for location, files in sources
        for folder, fields in (files or {}).items()
        for grant in (fields or {}).get("grants") or ()
    ]
    named = {grant["user"] for _, grant in grants if grant.get("user")}
    users = {name for name in named if users_called(tenant_id, name).exists()}
    return {
        mask(folder)
        for folder, grant in grants
        if (grant["role"].casefold() not in roles if grant.get("role") else grant["user"] not in users)
    }


def role_update_closing_nothing(*, actor: Actor, role_id: UUID, changes: RoleChanges) -> Role:
    with administering(actor):
        broken = folders_naming_nobody(actor.tenant_id)
        role = role_update(actor=actor, role_id=role_id, changes=changes)
        if closed := sorted(folders_naming_nobody(actor.tenant_id) - broken):
            raise Conflict(
                f"Access files name this role, so the next sync would close {', '.join(closed[:_NAMED_IN_ERROR])}. "
                "Confirm with `allow_closing`, and then put the new name in them.",
                code="named_in_access_files",
                folders=closed,
            )
    return role
