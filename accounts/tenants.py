"""What an operator does on the server: add a tenant, or let a locked-out admin back in."""

import secrets
from dataclasses import dataclass

from django.db import transaction
from pydantic import Field

from accounts.actor import actor_for_user, users_called
from accounts.audit import audit_system_change
from accounts.errors import Conflict
from accounts.inputs import Input, Name
from accounts.keys import NewKey, key_create
from accounts.levels import Capability, Sensitivity
from accounts.models import Membership, Role, Tenant, User
from accounts.users import NewUser, user_apply


class NewTenant(Input):
    slug: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=50)
    admin: Name
    name: Name | None = None


@dataclass(frozen=True)
class AdminCredentials:
    user: User
    password: str
    api_key: str


@transaction.atomic
def tenant_create(data: NewTenant) -> AdminCredentials:
    if Tenant.objects.filter(slug=data.slug).exists():
        raise Conflict(
            f"The tenant {data.slug!r} exists already. For a new admin password and key, run `knowgate recover`.",
            code="name_taken",
        )
    tenant = Tenant.objects.create(slug=data.slug, name=data.name or data.slug)
    Role.objects.create(tenant=tenant, name=Role.EVERYONE, clearance=Sensitivity.INTERNAL)
    Role.objects.create(
        tenant=tenant, name=Role.ADMIN, clearance=Sensitivity.RESTRICTED, capabilities=sorted(Capability)
    )
    audit_system_change(tenant_id=tenant.id, action="tenant.create", target=tenant.id)
    return admin_appoint(tenant=tenant, username=data.admin)


@transaction.atomic
def admin_appoint(*, tenant: Tenant, username: str) -> AdminCredentials:
    """Make this person, new or not, an active admin with a new password and key."""
    user = users_called(tenant.id, username).first() or User(tenant=tenant, username=username)
    password = secrets.token_urlsafe(15)
    profile = NewUser(username=user.username, kind="person", is_active=True, password=password)
    user_apply(user, profile, Membership.Origin.MANUAL)
    role = Role.objects.get(tenant=tenant, name=Role.ADMIN)
    Membership.objects.get_or_create(user=user, role=role, origin=Membership.Origin.MANUAL)
    audit_system_change(tenant_id=tenant.id, action="user.appoint_admin", target=user.id)
    _, secret = key_create(actor=actor_for_user(user), data=NewKey(name="Made on the server"))
    return AdminCredentials(user, password, secret)
