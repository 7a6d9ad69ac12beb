"""Where a tenant's people sign in, and what happens once they have."""

from django.conf import settings
from django.contrib.auth import login
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language_from_request

from accounts.actor import actor_for_user
from accounts.audit import audit_change
from accounts.models import AttentionMail, User
from knowgate.web.mail import gets_attention_mail
from knowgate.web.responses import own_address
from knowgate.web.signin.passwords import BACKEND

TENANT_COOKIE = "knowgate_tenant"
_YEAR = 365 * 24 * 3600


def session_start(request: HttpRequest, user: User, *, method: str, then: str | None) -> HttpResponse:
    with transaction.atomic():
        request.session.clear_expired()
        login(request, user, BACKEND)
        actor = actor_for_user(user)
        audit_change(actor=actor, action="user.sign_in", target=user.id, method=method)
        if gets_attention_mail(actor):
            AttentionMail.objects.update_or_create(
                user=user, defaults={"language": get_language_from_request(request)}
            )
    response = redirect(own_address(request, then) or "search")
    # So that a link to a document leads to the right tenant's sign-in next time.
    response.set_cookie(
        TENANT_COOKIE,
        user.tenant.slug,
        _YEAR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response
