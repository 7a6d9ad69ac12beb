"""Whom a chat front end is asking for."""

from django.conf import settings
from django.http import HttpRequest

from accounts.actor import Actor
from accounts.errors import Forbidden
from knowgate.http.authentication import caller_of, person_named

OPEN_WEBUI_EMAIL = "X-OpenWebUI-User-Email"
OPEN_WEBUI_JWT = "X-OpenWebUI-User-Jwt"
CLOCK_SKEW_SECONDS = 30


def _signed_email(token: str) -> str:
    import jwt

    if not settings.OPEN_WEBUI_JWT_SECRET:
        raise Forbidden(f"{OPEN_WEBUI_JWT} needs KNOWGATE_OPEN_WEBUI_JWT_SECRET.", code="cannot_delegate")
    try:
        claims = jwt.decode(
            token,
            settings.OPEN_WEBUI_JWT_SECRET,
            algorithms=["HS256"],
            issuer="open-webui",
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "email"]},
        )
    except jwt.PyJWTError as error:
        raise Forbidden(f"{OPEN_WEBUI_JWT} is not valid. {error}.", code="cannot_delegate") from None
    return str(claims["email"])


def _forwarded(request: HttpRequest) -> str | None:
    if token := request.headers.get(OPEN_WEBUI_JWT):
        return _signed_email(token)
    return None if settings.OPEN_WEBUI_JWT_SECRET else person_named(request, OPEN_WEBUI_EMAIL)


def chat_actor(request: HttpRequest) -> Actor:
    """Open WebUI sends its headers with every key, so with one that cannot delegate they are passed over.

    The body's `user` never counts: front ends let their users set it.
    """
    caller, person = caller_of(request), None
    try:
        person = person_named(request) or (_forwarded(request) if caller.delegates else None)
    finally:
        caller.spend(person)
    return caller.acting_for(person)
