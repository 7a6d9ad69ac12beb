from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import JsonResponse
from django.utils.http import quote_etag
from pydantic import BaseModel, Field
from rest_framework.decorators import action

from accounts import roles, users
from accounts.actor import users_called
from accounts.inputs import Input, Name
from accounts.levels import Capability, Label, ScopeName, label_of, scope_names
from accounts.models import Role, User
from accounts.password_links import IssuedLink, MailLanguage, link_create
from knowgate.api.base import Resource, operation
from knowgate.api.grants import expected_tags
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowgate.operations.erasure import user_erase
from knowgate.operations.export import person_data_for_admin
from knowledge.sync.grantees import role_update_closing_nothing


class RoleOut(BaseModel):
    id: UUID
    name: str
    clearance: Label
    capabilities: list[Capability]
    builtin: bool


class UserOut(BaseModel):
    id: UUID
    username: str
    email: str | None
    display_name: str
    kind: str
    is_active: bool
    roles: list[str]
    created_at: datetime


class Me(BaseModel):
    id: UUID
    username: str
    roles: list[str]
    clearance: Label
    capabilities: list[Capability]
    read_only: bool
    scopes: list[ScopeName]
    assistant: str | None
    collections: list[UUID] | None


class UserFilters(Paging):
    username: Name | None = None
    role: Name | None = None
    is_active: bool | None = None


def _role_out(role: Role) -> RoleOut:
    return RoleOut(
        id=role.id,
        name=role.name,
        clearance=label_of(role.clearance),
        capabilities=role.capabilities,
        builtin=role.is_builtin,
    )


def _user_out(user: User) -> UserOut:
    return UserOut(
        id=user.id,
        username=user.username,
        email=user.email or None,
        display_name=user.display_name,
        kind=user.kind,
        is_active=user.is_active,
        roles=sorted({membership.role.name for membership in user.memberships.all()}),
        created_at=user.created_at,
    )


class Self(Resource):
    tag = "Users and roles"

    @action(detail=False)
    @operation("read_me", "ask")
    def me(self, request: Request) -> Me:
        """Whom this key acts as, with its limits applied."""
        actor = request.actor
        return Me(
            id=actor.user_id,
            username=actor.username,
            roles=list(actor.role_names),
            clearance=label_of(actor.clearance),
            capabilities=sorted(actor.capabilities),
            read_only=actor.read_only,
            scopes=scope_names(actor.scope),
            assistant=actor.assistant and actor.assistant.name,
            collections=None if actor.collection_ids is None else sorted(actor.collection_ids),
        )


class RoleUpdate(roles.RoleChanges):
    allow_closing: bool = Field(
        False, description="Rename it although access files of synced folders name it."
    )


class Roles(Resource):
    tag = "Users and roles"
    lookup_url_kwarg = "role_id"

    @operation("list_roles", "ask")
    def list(self, request: Request, query: Paging) -> Page[RoleOut]:
        return self.paginate(roles.role_list(actor=request.actor), _role_out)

    @operation("read_role", "ask")
    def retrieve(self, request: Request, role_id: UUID) -> RoleOut:
        return _role_out(roles.role_get(actor=request.actor, role_id=role_id))

    @operation("create_role", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: roles.NewRole) -> RoleOut:
        return _role_out(roles.role_create(actor=request.actor, data=body))

    @operation("update_role", "manage")
    def partial_update(self, request: Request, role_id: UUID, body: RoleUpdate) -> RoleOut:
        update = roles.role_update if body.allow_closing else role_update_closing_nothing
        return _role_out(update(actor=request.actor, role_id=role_id, changes=body))

    @operation("delete_role", "manage", status=204)
    def destroy(self, request: Request, role_id: UUID) -> None:
        roles.role_delete(actor=request.actor, role_id=role_id)


class LinkRequest(Input):
    mail: bool = Field(True, description="By mail, if a server is set and the person has an address.")
    language: MailLanguage = "en"


class Users(Resource):
    tag = "Users and roles"
    lookup_url_kwarg = "user_id"

    def _tagged(self, user: User) -> UserOut:
        self.headers["ETag"] = quote_etag(users.roles_tag(user))
        return _user_out(user)

    @operation("list_users", "manage")
    def list(self, request: Request, query: UserFilters) -> Page[UserOut]:
        rows = users.user_list(actor=request.actor, role=query.role)
        if query.username:
            rows = rows.filter(id__in=users_called(request.actor.tenant_id, query.username))
        if query.is_active is not None:
            rows = rows.filter(is_active=query.is_active)
        return self.paginate(rows, _user_out)

    @operation("read_user", "manage")
    def retrieve(self, request: Request, user_id: UUID) -> UserOut:
        return self._tagged(users.user_get(actor=request.actor, user_id=user_id))

    @operation("create_user", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: users.NewUser) -> UserOut:
        return _user_out(users.user_create(actor=request.actor, data=body))

    @operation("update_user", "manage", conditional=True)
    def partial_update(self, request: Request, user_id: UUID, body: users.UserChanges) -> UserOut:
        """`roles` replaces the user's roles. Every person also has `everyone`."""
        with users.if_roles_are(request.actor, user_id, expected_tags(request)):
            return self._tagged(users.user_update(actor=request.actor, user_id=user_id, changes=body))

    @action(["post"], detail=True, url_path="password-link")
    @operation("create_password_link", "manage")
    def password_link(self, request: Request, user_id: UUID, body: LinkRequest) -> IssuedLink:
        """An invitation, or a password reset. `url` is null where the link goes by mail."""
        return link_create(actor=request.actor, user_id=user_id, may_mail=body.mail, language=body.language)

    @action(["post"], detail=True)
    @operation("export_user", "manage", returns=dict[str, Any])
    def export(self, request: Request, user_id: UUID) -> JsonResponse:
        """What is held about them, in their own words, and nothing that was made from a document."""
        data = person_data_for_admin(actor=request.actor, user_id=user_id)
        return JsonResponse(data, json_dumps_params={"ensure_ascii": False})

    @operation("erase_user", "manage", status=204)
    def destroy(self, request: Request, user_id: UUID) -> None:
        """Erases the user with their keys, threads, memories and queries. To lock someone out, deactivate them."""
        user_erase(actor=request.actor, user_id=user_id)
