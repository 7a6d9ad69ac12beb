"""Users, who are people or agents, and their memberships."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Literal
from uuid import UUID

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import F, QuerySet
from pydantic import Field, StringConstraints

from accounts.actor import Actor, users_called
from accounts.administration import administering
from accounts.audit import audit_change, changed, facts_of
from accounts.errors import Conflict, Invalid, NotFound, ServiceError
from accounts.inputs import MAX_LIST_ITEMS, Input, Name, as_uuid
from accounts.levels import Capability
from accounts.models import Membership, Role, User
from accounts.roles import roles_named

Email = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=254, pattern=r"^([^@\s]+@[^@\s]+)?$")
]


class RolesChanged(ServiceError):
    status = 412
    code = "roles_changed"


class _Profile(Input):
    email: Email | None = None
    display_name: str | None = Field(None, max_length=254)
    kind: Literal["person", "agent"] | None = None
    roles: list[Name] | None = Field(None, max_length=MAX_LIST_ITEMS)
    is_active: bool | None = None
    password: str | None = Field(None, max_length=1024)


class NewUser(_Profile):
    username: Name


class UserChanges(_Profile):
    username: Name | None = None


def user_list(*, actor: Actor, role: str | None = None) -> QuerySet[User]:
    """Admins see every user of their tenant. Others see themselves."""
    users = User.objects.filter(tenant=actor.tenant_id).prefetch_related("memberships__role")
    if role:
        users = users.filter(id__in=Membership.objects.filter(role__name__iexact=role).values("user"))
    return users if actor.can(Capability.ADMIN) else users.filter(id=actor.user_id)


def user_get(*, actor: Actor, user_id: UUID) -> User:
    user = user_list(actor=actor).filter(id=user_id).first()
    if user is None:
        raise NotFound("user")
    return user


def user_named(tenant_id: UUID, name: str) -> User:
    user = users_called(tenant_id, name).first()
    if user is None:
        raise Invalid(f"No user is called {name!r}.", code="unknown_user")
    return user


def user_create(*, actor: Actor, data: NewUser, origin: str = Membership.Origin.MANUAL) -> User:
    with administering(actor):
        user = User(tenant_id=actor.tenant_id, password=make_password(None))
        audit_change(actor=actor, action="user.create", target=user.id, **user_apply(user, data, origin))
    return user


def user_update(
    *, actor: Actor, user_id: UUID, changes: UserChanges, origin: str = Membership.Origin.MANUAL
) -> User:
    with administering(actor):
        user = user_get(actor=actor, user_id=user_id)
        audit_change(actor=actor, action="user.update", target=user.id, **user_apply(user, changes, origin))
    return user_get(actor=actor, user_id=user_id)


def roles_tag(user: User) -> str:
    """Differs whenever the user's roles do."""
    held = sorted({str(membership.role_id) for membership in user.memberships.all()})
    return hashlib.sha256(repr(held).encode()).hexdigest()[:32]


@contextmanager
def if_roles_are(actor: Actor, user_id: UUID, tags: Collection[str] | None) -> Iterator[None]:
    """For a change that was decided on the roles with one of these tags. None sets no condition."""
    with nullcontext() if tags is None else administering(actor):
        if tags is not None and roles_tag(user_get(actor=actor, user_id=user_id)) not in tags:
            raise RolesChanged("Someone changed this user's roles since you read them. Read them again.")
        yield


def user_apply(user: User, data: NewUser | UserChanges, origin: str) -> dict[str, object]:
    """Save the given fields, and return what to audit. The caller has checked the right to do so."""
    # Not the names: a sealed row cannot be erased with its person.
    before, held = facts_of(user, ("is_active", "kind")), role_ids_of(user)
    fields = data.model_dump(exclude_none=True, exclude={"roles", "password"})
    if data.given("email"):
        fields["email"] = data.email or ""
    for field, value in fields.items():
        setattr(user, field, value)
    check_names(
        user.username,
        user.email,
        lambda name: users_called(user.tenant_id, name).exclude(id=user.id).exists(),
    )
    if data.password is not None:
        password_set(user, data.password)
    if not user.is_active or user.kind != User.Kind.PERSON:
        user.session_epoch += 1
    user.save()
    everyone = Role.objects.filter(tenant=user.tenant_id, name=Role.EVERYONE)
    memberships_set(user, everyone if user.kind == User.Kind.PERSON else [], Membership.Origin.BUILTIN)
    detail: dict[str, object] = {"fields": sorted(data.model_fields_set), "is_active": user.is_active}
    if data.roles is not None:
        roles = [role for role in roles_named(user.tenant_id, data.roles) if role.name != Role.EVERYONE]
        memberships_set(user, roles, origin)
        if origin == Membership.Origin.MANUAL:
            # An admin's list is the whole list: a role that is left out goes, whoever gave it.
            user.memberships.exclude(role__in=roles).exclude(origin=Membership.Origin.BUILTIN).delete()
        detail |= {"roles": [str(role.id) for role in roles], "origin": str(origin)}
    detail["changes"] = {} if isinstance(data, NewUser) else changed(before, user)
    now = role_ids_of(user)
    return detail | {"roles_added": sorted(now - held), "roles_removed": sorted(held - now)}


def role_ids_of(user: User) -> set[str]:
    return set(map(str, Membership.objects.filter(user=user.id).values_list("role", flat=True)))


def memberships_set(user: User, roles: Iterable[Role], origin: str) -> None:
    """Make these the roles that the user holds from this origin. Other origins are left alone."""
    wanted = {role.id for role in roles}
    Membership.objects.filter(user=user, origin=origin).exclude(role__in=wanted).delete()
    held = Membership.objects.filter(user=user)
    if origin != Membership.Origin.MANUAL:
        held = held.filter(origin=origin)
    # Saving a user by hand does not take over a provider's role, which the provider could then never remove.
    missing = wanted - set(held.values_list("role", flat=True))
    Membership.objects.bulk_create(Membership(user=user, role_id=role, origin=origin) for role in missing)


def sessions_end(users: QuerySet[User]) -> None:
    users.update(session_epoch=F("session_epoch") + 1)


def password_set(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), code="weak_password") from None
    user.set_password(password)


def check_names(username: str, email: str, is_taken: Callable[[str], bool]) -> None:
    # An id, a username and an email can each name a user in a header, so no two may look alike.
    if as_uuid(username):
        raise Invalid("A username must not look like an id.")
    for name in filter(None, (username, email)):
        if is_taken(name):
            raise Conflict(f"Another user goes by {name!r}.", code="name_taken")
