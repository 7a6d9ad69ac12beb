"""Passwords within a tenant, with lock-out by django-axes."""

import ipaddress
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import Sum
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.actor import Actor, users_called
from accounts.audit import audit_change, audit_system_change
from accounts.identity.passwords import directory_accepts, directory_user
from accounts.models import Tenant, User
from accounts.password_links import may_use_password
from accounts.users import password_set

BACKEND = f"{__name__}.TenantBackend"


class LockedOut(Exception):
    pass


class TenantBackend(BaseBackend):
    def authenticate(  # type: ignore[override]
        self, request: HttpRequest, *, account: User | None, password: str, **_others: Any
    ) -> User | None:
        if account is None:
            make_password(password)  # so that an unknown name takes as long as a known one
            return None
        is_right = account.check_password(password)
        return (
            account
            if may_use_password(account) and (is_right or directory_accepts(account, password))
            else None
        )

    def get_user(self, user_id: Any) -> User | None:
        people = User.objects.filter(is_active=True, kind=User.Kind.PERSON)
        return people.select_related("tenant").filter(id=user_id).first()


def source_of(request: HttpRequest) -> str | None:
    """The sender's address. With IPv6 it is their network, all of whose addresses they can use."""
    try:
        address = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False)[0])
    return str(address)


def failure_limit(request: HttpRequest, credentials: dict[str, Any]) -> int:
    """How many wrong passwords one source may try: none, once all sources together have had their share."""
    recent = AccessAttempt.objects.filter(
        username=credentials["username"], attempt_time__gte=timezone.now() - settings.AXES_COOLOFF_TIME
    )
    failures = recent.aggregate(total=Sum("failures_since_start", default=0))["total"]
    return settings.SIGN_IN_ATTEMPTS if failures < settings.SIGN_IN_ATTEMPTS_OVERALL else 0


def password_check(request: HttpRequest, tenant: Tenant, name: str, password: str) -> User | None:
    account = users_called(tenant.id, name).first() or directory_user(tenant.id, name)
    # Failures count against the account however it is named, and a new password starts a new count.
    subject = (account.id, account.password) if account else (tenant.id, name.casefold())
    counter = salted_hmac("lock-out", repr(subject), algorithm="sha256").hexdigest()
    if authenticate(request, username=counter, account=account, password=password):
        # Only here: the owner's sign-in must not give someone elsewhere new guesses.
        AccessAttempt.objects.filter(username=counter, ip_address=source_of(request)).delete()
        return account
    locked = getattr(request, "axes_locked_out", False)
    # Guesses during a lock-out are not counted, and do not get to fill the audit trail either.
    if account and getattr(request, "axes_failures_since_start", None):
        audit_system_change(
            tenant_id=tenant.id, action="user.sign_in_failed", target=account.id, locked=locked
        )
    if locked:
        raise LockedOut
    return None


@transaction.atomic
def password_change(*, actor: Actor, user: User, password: str) -> None:
    """For the signed-in user, who has just given the old one. Their other sessions end."""
    password_set(user, password)
    user.save(update_fields=["password"])
    audit_change(actor=actor, action="user.password", target=user.id)
