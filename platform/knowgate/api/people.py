from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import BaseModel

from accounts import roles, users
from accounts.actor import users_called
from accounts.inputs import Name
from accounts.levels import Capability, Label, label_of
from accounts.models import Role, User
from knowgate.api.idempotency import idempotent
from knowgate.api.paging import Page, Paging, paginate
from knowgate.api.routing import Request, Router
from knowgate.operations.erasure import user_erase

router = Router(tags=["Users and roles"])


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


@router.get("/me", response=Me)
def read_me(request: Request) -> Me:
    """Whom this key acts as, with its limits applied."""
    actor = request.auth
    return Me(
        id=actor.user_id,
        username=actor.username,
        roles=list(actor.role_names),
        clearance=label_of(actor.clearance),
        capabilities=sorted(actor.capabilities),
        read_only=actor.read_only,
        collections=None if actor.collection_ids is None else sorted(actor.collection_ids),
    )


@router.get("/roles", response=Page[RoleOut])
def list_roles(request: Request, paging: Query[Paging]) -> Any:
    return paginate(request, paging, roles.role_list(actor=request.auth), _role_out)


@router.get("/roles/{role_id}", response=RoleOut)
def read_role(request: Request, role_id: UUID) -> RoleOut:
    return _role_out(roles.role_get(actor=request.auth, role_id=role_id))


@router.post("/roles", response={201: RoleOut})
@idempotent(read_role)
def create_role(request: Request, data: roles.NewRole) -> RoleOut:
    return _role_out(roles.role_create(actor=request.auth, data=data))


@router.patch("/roles/{role_id}", response=RoleOut)
def update_role(request: Request, role_id: UUID, changes: roles.RoleChanges) -> RoleOut:
    return _role_out(roles.role_update(actor=request.auth, role_id=role_id, changes=changes))


@router.delete("/roles/{role_id}", response={204: None})
def delete_role(request: Request, role_id: UUID) -> None:
    roles.role_delete(actor=request.auth, role_id=role_id)


@router.get("/users", response=Page[UserOut])
def list_users(request: Request, filters: Query[UserFilters]) -> Any:
    rows = users.user_list(actor=request.auth)
    if filters.username:
        rows = rows.filter(id__in=users_called(request.auth.tenant_id, filters.username))
    if filters.role:
        rows = rows.filter(groups__name__iexact=filters.role).distinct()
    if filters.is_active is not None:
        rows = rows.filter(is_active=filters.is_active)
    return paginate(request, filters, rows, _user_out)


@router.get("/users/{user_id}", response=UserOut)
def read_user(request: Request, user_id: UUID) -> UserOut:
    return _user_out(users.user_get(actor=request.auth, user_id=user_id))


@router.post("/users", response={201: UserOut})
@idempotent(read_user)
def create_user(request: Request, data: users.NewUser) -> UserOut:
    return _user_out(users.user_create(actor=request.auth, data=data))


@router.patch("/users/{user_id}", response=UserOut)
def update_user(request: Request, user_id: UUID, changes: users.UserChanges) -> UserOut:
    """`roles` replaces the user's roles. Every person also has `everyone`."""
    return _user_out(users.user_update(actor=request.auth, user_id=user_id, changes=changes))


@router.delete("/users/{user_id}", response={204: None})
def erase_user(request: Request, user_id: UUID) -> None:
    """Erases the user with their keys, threads, memories and queries. To lock someone out, deactivate them."""
    user_erase(actor=request.auth, user_id=user_id)
