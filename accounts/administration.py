"""The guard around every change to users and roles."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from accounts.actor import Actor
from accounts.errors import Conflict
from accounts.levels import Capability
from accounts.models import Role, Tenant, User
from jobs.overtaking import urgent_transaction


def admin_roles(tenant_id: UUID) -> list[UUID]:
    roles = Role.objects.filter(tenant=tenant_id).values_list("id", "capabilities")
    return [role_id for role_id, capabilities in roles if Capability.ADMIN in capabilities]


def last_admin() -> Conflict:
    return Conflict("This would remove the last admin. Make someone else an admin first.", code="last_admin")


@contextmanager
def keeping_an_admin(tenant_id: UUID) -> Iterator[None]:
    """A transaction that is undone if it leaves the tenant with no active admin."""
    with urgent_transaction():
        # Locked, or two admins could each remove the other.
        Tenant.objects.select_for_update(no_key=True).get(id=tenant_id)
        yield
        admins = User.objects.filter(is_active=True, kind=User.Kind.PERSON, groups__in=admin_roles(tenant_id))
        if not admins.exists():
            raise last_admin()


@contextmanager
def administering(actor: Actor) -> Iterator[None]:
    actor.require(Capability.ADMIN)
    with keeping_an_admin(actor.tenant_id):
        yield
