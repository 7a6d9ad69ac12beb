"""What needs attention, and whether that also comes by mail."""

from django.http import HttpResponse
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from accounts.actor import Actor
from accounts.levels import Capability
from accounts.models import AttentionMail
from accounts.password_links import mail_is_configured
from knowgate.insights.attention import Item, Kind, needing_attention
from knowgate.web.mail import gets_attention_mail
from knowgate.web.responses import done, show
from knowgate.web.stack import Request

# The page on which each is put right.
_PAGES = {
    "failed_sync": "source",
    "failed_connection": "connection",
    "failed_upload": "document",
    "outdated_pin": "document_edit",
    "review_due": "document_edit",
    "failed_mail": "user",
}
_DOCUMENT_STATES = {"failed_upload": "failed", "review_due": "review_due", "outdated_pin": "pin_outdated"}
_LISTS = {"failed_sync": "sources", "failed_connection": "connections", "failed_mail": "users"}


def _list_of(actor: Actor, kind: Kind) -> str:
    if kind in _DOCUMENT_STATES:
        return reverse("documents", query={"state": _DOCUMENT_STATES[kind]})
    return reverse(_LISTS.get(kind, "all_keys" if actor.can(Capability.ADMIN) else "keys"))


def _page_of(actor: Actor, kind: Kind, item: Item) -> str:
    if kind not in _PAGES:
        return _list_of(actor, kind)
    return reverse(_PAGES[kind] if item.may_change else "document", args=[item.id])


def index(request: Request) -> HttpResponse:
    actor = request.actor
    if request.method == "POST":
        chosen = {"enabled": "enable" in request.POST, "language": translation.get_language()}
        AttentionMail.objects.update_or_create(user=request.user, defaults=chosen)
        return done(request, _("Saved."), "attention")
    groups = [
        (
            group,
            _list_of(actor, group.kind),
            [(item, _page_of(actor, group.kind, item)) for item in group.items],
        )
        for group in needing_attention(actor=actor)
    ]
    return show(
        request,
        "attention",
        groups=groups,
        has_mail=mail_is_configured(),
        is_recipient=gets_attention_mail(actor),
        is_mailed=not AttentionMail.objects.filter(user=request.user, enabled=False).exists(),
    )
