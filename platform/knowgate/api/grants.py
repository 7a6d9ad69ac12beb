"""The same four routes on collections, documents and projects."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.utils.http import parse_etags, quote_etag
from pydantic import BaseModel
from rest_framework.decorators import action

from accounts.actor import Actor
from accounts.inputs import Input
from accounts.models import Role
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowledge.access import grants
from knowledge.access.checks import Guarded, access_collection, access_document, access_project
from knowledge.models import Need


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


def expected_tags(request: Request) -> list[str] | None:
    """From If-Match. A proxy that compresses marks tags as weak, and they mean the same here."""
    header = request.headers.get("If-Match", "*")
    if header.strip() == "*":
        return None
    return [tag.removeprefix("W/").strip('"') for tag in parse_etags(header) or [header]]


def _grants_out(target: Guarded, held: grants.Grants) -> GrantsOut:
    listed = [
        RoleGrantOut(role=who.name, permission=need)
        if isinstance(who, Role)
        else UserGrantOut(user=who.username, permission=need)
        for who, need in held.items()
    ]
    return GrantsOut(grants=listed, warnings=grants.grant_warnings(target, held))


def _view_set(kind: str, access: Callable[[Actor, UUID, None], Guarded]) -> type[Resource]:
    class Grants(Resource):
        tag = "Grants"

        def _run(self, service: Callable[..., grants.Grants], target_id: UUID, **arguments: Any) -> GrantsOut:
            actor = self.request.actor
            target = access(actor, target_id, None)
            expected = expected_tags(self.request) if self.operation.conditional else None
            with grants.if_grants_are(actor, target, expected):
                held = service(actor=actor, target=target, **arguments)
            self.headers["ETag"] = quote_etag(grants.grants_tag(held))
            return _grants_out(target, held)

        @action(detail=False, url_path="grants")
        @operation(f"read_{kind}_grants", "manage")
        def read(self, request: Request, target_id: UUID) -> GrantsOut:
            return self._run(grants.grants_get, target_id)

        @read.mapping.put
        @operation(f"replace_{kind}_grants", "manage", conditional=True)
        def replace(self, request: Request, target_id: UUID, body: AllGrants) -> GrantsOut:
            """Replaces all grants, except the caller's own `manage`."""
            return self._run(grants.grants_replace, target_id, grants=body.grants)

        @read.mapping.post
        @operation(f"add_{kind}_grant", "manage", conditional=True)
        def add(self, request: Request, target_id: UUID, body: grants.Grant) -> GrantsOut:
            return self._run(grants.grant_add, target_id, grant=body)

        @read.mapping.delete
        @operation(f"remove_{kind}_grant", "manage", conditional=True)
        def remove(self, request: Request, target_id: UUID, query: grants.Grantee) -> GrantsOut:
            return self._run(grants.grant_remove, target_id, grantee=query)

    return Grants


CollectionGrants = _view_set("collection", access_collection)
DocumentGrants = _view_set("document", access_document)
ProjectGrants = _view_set("project", access_project)
