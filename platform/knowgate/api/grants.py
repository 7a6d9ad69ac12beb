"""The same four routes on collections, documents and projects."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import BaseModel

from accounts.actor import Actor
from accounts.inputs import Input
from accounts.models import Role
from knowgate.api.routing import Request, Router
from knowledge.access import grants
from knowledge.access.checks import Guarded, access_collection, access_document, access_project
from knowledge.models import Need

router = Router(tags=["Grants"])


class AllGrants(Input):
    grants: grants.GrantList


class RoleGrantOut(BaseModel):
    role: str
    permission: Need


class UserGrantOut(BaseModel):
    user: str
    permission: Need


class GrantsOut(BaseModel):
    grants: list[RoleGrantOut | UserGrantOut]
    warnings: list[str]


def _grants_out(target: Guarded, held: grants.Grants) -> GrantsOut:
    listed = [
        RoleGrantOut(role=who.name, permission=need)
        if isinstance(who, Role)
        else UserGrantOut(user=who.username, permission=need)
        for who, need in held.items()
    ]
    return GrantsOut(grants=listed, warnings=grants.grant_warnings(target, held))


def _add_routes(kind: str, access: Callable[[Actor, UUID, None], Guarded]) -> None:
    path = f"/{kind}s/{{target_id}}/grants"

    def run(
        request: Request, target_id: UUID, service: Callable[..., grants.Grants], **arguments: Any
    ) -> GrantsOut:
        target = access(request.auth, target_id, None)
        return _grants_out(target, service(actor=request.auth, target=target, **arguments))

    @router.get(path, response=GrantsOut, operation_id=f"read_{kind}_grants")
    def read_grants(request: Request, target_id: UUID) -> GrantsOut:
        return run(request, target_id, grants.grants_get)

    @router.put(path, response=GrantsOut, operation_id=f"replace_{kind}_grants")
    def replace_grants(request: Request, target_id: UUID, data: AllGrants) -> GrantsOut:
        """Replaces all grants, except the caller's own `manage`."""
        return run(request, target_id, grants.grants_replace, grants=data.grants)

    @router.post(path, response=GrantsOut, operation_id=f"add_{kind}_grant")
    def add_grant(request: Request, target_id: UUID, grant: grants.Grant) -> GrantsOut:
        return run(request, target_id, grants.grant_add, grant=grant)

    @router.delete(path, response=GrantsOut, operation_id=f"remove_{kind}_grant")
    def remove_grant(request: Request, target_id: UUID, grantee: Query[grants.Grantee]) -> GrantsOut:
        return run(request, target_id, grants.grant_remove, grantee=grantee)


_add_routes("collection", access_collection)
_add_routes("document", access_document)
_add_routes("project", access_project)
