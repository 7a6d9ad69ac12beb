"""Invitations and password resets: a link that works once, for a while, with which a person sets their password."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.actor import Actor, actor_for_user, is_admin, users_called
from accounts.administration import administering
from accounts.audit import audit_change, audit_system_change
from accounts.errors import Conflict, NotFound
from accounts.keys import secret_digest
from accounts.levels import Capability
from accounts.models import IdentityProvider, PasswordLink, User
from accounts.users import password_set, user_get
from jobs.queue import enqueue
from jobs.short_writes import short_runs

MAIL_JOB = "accounts.mail_password_link"
INVITATION_LIFE, RESET_LIFE, OWN_RESET_LIFE = timedelta(days=7), timedelta(days=1), timedelta(hours=1)
# Anyone can ask for a reset in another's name, and must not be able to flood their mailbox.
_BETWEEN_REQUESTS = timedelta(minutes=5)

MailLanguage = Literal["en", "zh-hans"]


@dataclass(frozen=True)
class IssuedLink:
    user: str
    url: str | None
    """Shown once. None where it goes by mail."""
    expires_at: datetime


def mail_is_configured() -> bool:
    return bool(settings.SMTP_URL)


def may_use_password(user: User) -> bool:
    if not user.is_active or user.kind != User.Kind.PERSON:
        return False
    provider_only = IdentityProvider.objects.filter(
        tenant=user.tenant_id, enabled=True, allow_passwords=False
    )
    return not provider_only.exists() or actor_for_user(user).can(Capability.ADMIN)


def _state(user: User) -> str:
    return salted_hmac(
        "password-link", repr((user.password, user.email, user.session_epoch)), algorithm="sha256"
    ).hexdigest()


def link_address(link: PasswordLink) -> str:
    """Gives the link a new secret, of which only a hash is kept."""
    secret = secrets.token_urlsafe(32)
    PasswordLink.objects.filter(user=link.user_id, created_at=link.created_at).update(
        digest=secret_digest(secret)
    )
    return f"{settings.PUBLIC_URL}/password/{secret}"


def _issue(user: User, made_by: UUID | None, life: timedelta, *, by_mail: bool, language: str) -> IssuedLink:
    now = timezone.now()
    link = PasswordLink(
        user=user, made_by_id=made_by, state=_state(user), created_at=now, expires_at=now + life
    )
    link.save()
    if not by_mail:
        return IssuedLink(user.username, link_address(link), link.expires_at)
    enqueue(MAIL_JOB, {"user": str(user.id), "made": now.isoformat(), "language": language}, priority=1)
    return IssuedLink(user.username, None, link.expires_at)


def _issue_as(actor: Actor, user: User, *, may_mail: bool, language: str) -> IssuedLink:
    is_reset, by_mail = user.has_usable_password(), may_mail and mail_is_configured() and bool(user.email)
    action = "user.reset_link" if is_reset else "user.invite"
    audit_change(actor=actor, action=action, target=user.id, by_mail=by_mail)
    return _issue(
        user, actor.user_id, RESET_LIFE if is_reset else INVITATION_LIFE, by_mail=by_mail, language=language
    )


def link_create(*, actor: Actor, user_id: UUID, may_mail: bool = True, language: str = "en") -> IssuedLink:
    """It ends the person's earlier link. Their password goes on working until they use it."""
    with administering(actor):
        user = user_get(actor=actor, user_id=user_id)
        if not may_use_password(user):
            raise Conflict(
                "This user cannot sign in with a password: they are inactive, an agent, or must use single sign-on.",
                code="no_password",
            )
        return _issue_as(actor, user, may_mail=may_mail, language=language)


def newcomers(tenant_id: UUID) -> dict[UUID, User]:
    """The people who have no password, and have never come in by another way."""
    users = User.objects.filter(tenant=tenant_id, last_login=None, identity=None)
    return users.filter(password__startswith=UNUSABLE_PASSWORD_PREFIX).in_bulk()


def invite_all(*, actor: Actor, user_ids: Sequence[UUID], language: str = "en") -> list[IssuedLink]:
    """The newcomers among them."""
    waiting, issued = newcomers(actor.tenant_id), []
    for run in short_runs(waiting[id_] for id_ in user_ids if id_ in waiting):
        with administering(actor):
            issued += [
                _issue_as(actor, user, may_mail=True, language=language)
                for user in run
                if may_use_password(user)
            ]
    return issued


@transaction.atomic
def reset_request(tenant_id: UUID, name: str, language: str) -> None:
    """Says nothing of what it did. Someone who has only a provider's account must not get a password this way."""
    user = users_called(tenant_id, name).exclude(email="").first()
    if not (mail_is_configured() and user and user.has_usable_password() and may_use_password(user)):
        return
    if not PasswordLink.objects.filter(user=user, created_at__gt=timezone.now() - _BETWEEN_REQUESTS).exists():
        audit_system_change(tenant_id=tenant_id, action="user.reset_request", target=user.id)
        _issue(user, None, OWN_RESET_LIFE, by_mail=True, language=language)


def is_live(link: PasswordLink) -> bool:
    return (
        link.expires_at > timezone.now()
        and link.state == _state(link.user)
        and may_use_password(link.user)
        and (link.made_by_id is None or is_admin(link.made_by_id))
    )


def link_find(secret: str) -> PasswordLink:
    link = PasswordLink.objects.select_related("user__tenant").filter(digest=secret_digest(secret)).first()
    if link is None or not is_live(link):
        raise NotFound("link")
    return link


@transaction.atomic
def link_use(secret: str, password: str) -> User:
    """The person's other sessions end, and so does a lock-out."""
    link = link_find(secret)
    password_set(user := link.user, password)
    # Of two requests at once, only one deletes it.
    if not PasswordLink.objects.filter(user=user, digest=link.digest).delete()[0]:
        raise NotFound("link")
    user.save(update_fields=["password"])
    audit_change(actor=actor_for_user(user), action="user.password", target=user.id, by_link=True)
    return user
