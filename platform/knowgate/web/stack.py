"""What runs around a page: session, CSRF, language, security headers, sign-in and error pages.

It is wrapped around each page's view, and not listed in MIDDLEWARE, so that the API pays for none of it.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from csp.middleware import CSPMiddleware
from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.contrib.sessions.middleware import SessionMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.clickjacking import XFrameOptionsMiddleware
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import translation
from django.utils.decorators import decorator_from_middleware
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django_htmx.middleware import HtmxDetails
from pydantic import ValidationError

from accounts.actor import Actor, actor_for_user
from accounts.errors import ServiceError
from accounts.holds import hold_on, require_served
from accounts.inputs import invalid_from
from accounts.levels import Capability
from accounts.models import RestoreHold, User
from inference.waiting import Busy
from knowgate.http.problems import explained
from knowgate.web.confirming import Unconfirmed, WentBack, asking_page, resume
from knowgate.web.problems import refusal
from knowgate.web.responses import own_address
from knowgate.web.submissions import at_most_once

View = Callable[..., HttpResponseBase]
_MAX_KEPT_QUESTION = 500


class Request(HttpRequest):
    user: User
    actor: Actor
    hold: RestoreHold | None
    htmx: HtmxDetails
    # The entry of the side bar that the page belongs to.
    section: str


with_policy = decorator_from_middleware(CSPMiddleware)

# Outermost first. Nothing is cached, or the back button would show text after a revocation.
_LAYERS = (
    never_cache,
    with_policy,
    decorator_from_middleware(XFrameOptionsMiddleware),
    decorator_from_middleware(SessionMiddleware),
    decorator_from_middleware(AuthenticationMiddleware),
    decorator_from_middleware(MessageMiddleware),
)


def open_to_all(view: View) -> View:
    protected = csrf_protect(_showing_refusals(view))

    @wraps(view)
    def page(request: Request, **arguments: Any) -> HttpResponseBase:
        request.htmx = HtmxDetails(request)
        # LocaleMiddleware would leave the language on the thread, for the next API call to answer in.
        with translation.override(translation.get_language_from_request(request)):
            return protected(request, **arguments)

    wrapped: View = page
    for layer in reversed(_LAYERS):
        wrapped = layer(wrapped)
    return wrapped


def signed_in(view: View, needs: Capability | None = None) -> View:
    @wraps(view)
    def page(request: Request, **arguments: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return _to_sign_in(request)
        require_served(actor := actor_for_user(request.user))
        request.actor, request.hold = actor, hold_on(actor.tenant_id)
        if needs:
            request.actor.require(needs)
        return at_most_once(request, lambda: _confirming(request, view, arguments))

    return open_to_all(page)


def _confirming(request: Request, view: View, arguments: dict[str, Any]) -> HttpResponseBase:
    resume(request)
    try:
        return view(request, **arguments)
    except Unconfirmed as unconfirmed:
        return asking_page(request, unconfirmed.consequences)
    except WentBack:
        return redirect(own_address(request, request.headers.get("Referer")) or "search")


def _to_sign_in(request: Request) -> HttpResponse:
    if request.htmx:
        return HttpResponse(status=401, headers={"HX-Refresh": "true"})
    then = request.get_full_path() if request.method == "GET" else "/"
    if question := request.POST.get("q"):
        # The session ended while they were typing. Their question waits in its box.
        page = "search" if request.path == "/" else "ask"
        then = reverse(page, query={"q": question[:_MAX_KEPT_QUESTION]})
    return redirect(reverse("welcome", query=None if then == "/" else {"next": then}))


def _showing_refusals(view: View) -> View:
    @wraps(view)
    def page(request: Request, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except ValidationError as error:
            return refusal(request, invalid_from(error))
        except (ServiceError, Busy) as error:
            return refusal(request, explained(error))

    return page
