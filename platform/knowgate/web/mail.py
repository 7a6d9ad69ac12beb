"""The mails that Knowgate sends, in their reader's language."""

import logging
from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils import timezone, translation

from accounts.actor import Actor, actor_for_user
from accounts.holds import is_served
from accounts.levels import Capability
from accounts.models import AttentionMail, PasswordLink, Role, User
from accounts.password_links import is_live, link_address, mail_is_configured
from jobs.registry import Payload
from knowgate.http.addresses import sign_in_address
from knowgate.insights.attention import needing_attention

logger = logging.getLogger(__name__)

# Less than a day, or each mail would come an hour later than the last.
BETWEEN_MAILS = timedelta(hours=23, minutes=30)
REMINDER_AFTER = timedelta(days=7)
# A mail cannot be taken back, so documents with other labels are only counted.
_NAMED_IN_MAIL = (None, "public", "internal")


def _send(user: User, template: str, language: str, **context: Any) -> None:
    """The template's first line is the subject."""
    with translation.override(language):
        text = render_to_string(
            f"web/mail/{template}.txt", {"person": user, "tenant": user.tenant.name, **context}
        )
    subject, _, body = text.strip().partition("\n")
    send_mail(subject, body.strip() + "\n", None, [user.email])


def _link_of(payload: Payload) -> QuerySet[PasswordLink]:
    """Empty once a newer link has taken its place."""
    return PasswordLink.objects.filter(
        user=payload["user"], created_at=datetime.fromisoformat(payload["made"])
    )


def password_link_send(payload: Payload) -> None:
    for link in filter(is_live, _link_of(payload).select_related("user__tenant")):
        context = {
            "link": link,
            "address": link_address(link),
            "sign_in": sign_in_address(link.user.tenant.slug),
        }
        _send(
            link.user,
            "reset" if link.user.has_usable_password() else "invitation",
            payload["language"],
            **context,
        )


def password_link_not_sent(payload: Payload) -> None:
    _link_of(payload).update(mail_failed=True)


def gets_attention_mail(actor: Actor) -> bool:
    return actor.can(Capability.ADMIN) or actor.can(Capability.CURATE)


def _recipients() -> Iterable[User]:
    roles = Role.objects.filter(tenant__listed=True).values_list("id", "capabilities")
    caring = [role for role, held in roles if {Capability.ADMIN, Capability.CURATE} & set(held)]
    people = User.objects.filter(is_active=True, kind=User.Kind.PERSON, groups__in=caring).exclude(email="")
    return people.select_related("tenant").distinct()


def attention_send() -> None:
    """Once a day if the list has changed, and otherwise once a week."""
    for user in _recipients() if mail_is_configured() else ():
        mail, actor = AttentionMail.objects.get_or_create(user=user)[0], actor_for_user(user)
        since = timezone.now() - mail.sent_at if mail.sent_at else REMINDER_AFTER
        if not (mail.enabled and since >= BETWEEN_MAILS and gets_attention_mail(actor) and is_served(actor)):
            continue
        groups = needing_attention(actor=actor)
        digest = sha256(
            repr([(g.kind, g.total, [item.id for item in g.items]) for g in groups]).encode()
        ).hexdigest()
        if not groups or (digest == mail.digest and since < REMINDER_AFTER):
            continue
        for group in groups:
            group.items = [item for item in group.items if item.sensitivity in _NAMED_IN_MAIL]
        try:
            _send(user, "attention", mail.language, groups=groups, site=settings.PUBLIC_URL)
        except (OSError, ValueError) as error:  # One refused address must not keep the mail from the others.
            logger.warning("A mail was not sent: %s", type(error).__name__)
            continue
        AttentionMail.objects.filter(user=user).update(sent_at=timezone.now(), digest=digest)
