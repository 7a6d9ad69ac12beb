"""OpenID Connect. Allauth speaks the protocol, and `accounts.providers` says whom the claims stand for."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jwt
import requests
from allauth.core import context
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.openid_connect import views as allauth_views
from django.conf import settings
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET

from accounts.actor import actor_for_user
from accounts.claims import EMAIL_PROOFS, has_groups_elsewhere
from accounts.encryption import UnreadableSecret, decrypt
from accounts.errors import NotFound, Unauthenticated
from accounts.levels import Capability
from accounts.models import IdentityProvider, User
from accounts.outbound import HostNotAllowed
from accounts.outbound_http import guard
from accounts.providers import user_for_claims
from knowgate.web.problems import in_words
from knowgate.web.responses import own_address
from knowgate.web.signin.graph_groups import groups_from_graph
from knowgate.web.signin.sessions import session_start
from knowgate.web.stack import Request

logger = logging.getLogger(__name__)

# Marks a test sign-in in allauth's state, and holds its claims in the session.
TRIAL = "sign_in_trial"


def enabled_provider(slug: str) -> QuerySet[IdentityProvider]:
    return IdentityProvider.objects.filter(tenant__slug=slug, tenant__listed=True, enabled=True)


def _is_admin(request: HttpRequest, slug: str) -> bool:
    user = request.user
    return (
        isinstance(user, User)
        and user.tenant.slug == slug
        and Capability.ADMIN in actor_for_user(user).capabilities
    )


def _usable(request: HttpRequest, slug: str) -> QuerySet[IdentityProvider]:
    """An admin may test one that is not switched on."""
    if _is_admin(request, slug):
        return IdentityProvider.objects.filter(tenant__slug=slug)
    return enabled_provider(slug)


class TenantProviders(DefaultSocialAccountAdapter):
    """Allauth's id for a provider is its tenant's slug."""

    def list_apps(
        self, request: HttpRequest, provider: str = "", client_id: str | None = None
    ) -> list[SocialApp]:
        return [
            SocialApp(
                provider="openid_connect",
                provider_id=provider,
                name=found.name,
                client_id=found.client_id,
                secret=decrypt(found.client_secret),
                settings={
                    "server_url": found.issuer.rstrip("/"),
                    "scope": found.scopes.split(),
                    "oauth_pkce_enabled": True,
                },
            )
            for found in _usable(request or context.request, provider)
        ]

    def get_requests_session(self) -> requests.Session:
        session: requests.Session = super().get_requests_session()
        if not settings.OIDC_ALLOW_HTTP:
            # The ID token is trusted because it comes over TLS, so no endpoint may do without.
            del session.adapters["http://"]
        # Allauth makes its own adapters, and keeps the request in a context variable.
        named = IdentityProvider.objects.filter(tenant__slug=context.request.provider_slug)
        return guard(session) if named.filter(issuer_is_guarded=True) else session

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> Any:
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Ends allauth's part, before it would look for a user by its own rules."""
        slug = sociallogin.account.provider
        is_trial = sociallogin.state.get("data") == TRIAL
        provider = (_usable(request, slug) if is_trial else enabled_provider(slug)).first()
        if provider is None or (is_trial and not _is_admin(request, slug)):
            raise NotFound("identity provider")
        claims, access_token = _claims(provider, sociallogin.account.extra_data), sociallogin.token.token
        if has_groups_elsewhere(provider, claims):
            user_info_url = sociallogin.provider.get_oauth2_adapter(request).profile_url
            with self.get_requests_session() as session:
                claims[provider.groups_claim] = groups_from_graph(
                    provider, session, user_info_url, access_token
                )
        if is_trial:
            request.session[TRIAL] = {"claims": claims, "token_claims": _token_claims(access_token)}
            raise ImmediateHttpResponse(redirect("provider_trial"))
        user = user_for_claims(provider, claims, sign_in=True)
        if has_groups_elsewhere(provider, claims):
            message = _("Your groups could not be read, so your roles stay as they were. Tell an admin.")
            messages.warning(request, message)
        raise ImmediateHttpResponse(
            session_start(request, user, method="oidc", then=sociallogin.state.get("next"))
        )

    def on_authentication_error(self, request: HttpRequest, provider: Any, **failure: Any) -> None:
        logger.warning("Single sign-on failed", exc_info=failure.get("exception"))
        message = _("Single sign-on did not complete. Try again.")
        if (failure.get("extra_context") or {}).get("state", {}).get("data") == TRIAL:
            # Only in a test that this admin began, or a link could put any words on the page.
            cause = (
                failure.get("exception") or request.GET.get("error_description") or request.GET.get("error")
            )
            message = f"{message} {str(cause)[:500]}"
        raise Unauthenticated(message, code="oidc")


def _claims(provider: IdentityProvider, answer: dict[str, Any]) -> dict[str, Any]:
    """Providers put groups in the ID token or in the user info, so both count."""
    token, info = answer.get("id_token") or {}, answer["userinfo"]
    if str(token.get("iss")).rstrip("/") != provider.issuer.rstrip("/") or token.get("sub") != info.get(
        "sub"
    ):
        raise Unauthenticated("The identity provider's answer is from another issuer, or about someone else.")
    if info.get("email", token.get("email")) != token.get("email"):
        # The token vouches only for its own address.
        token = token | dict.fromkeys(EMAIL_PROOFS, False)
    return {**token, **info}


def _token_claims(access_token: str) -> dict[str, Any]:
    """Only to be shown. An opaque token has none."""
    with suppress(jwt.PyJWTError):
        return jwt.decode(access_token, options={"verify_signature": False})
    return {}


def _through_provider(request: HttpRequest, slug: str, step: Callable[[], HttpResponse]) -> HttpResponse:
    if not _usable(request, slug).exists():
        raise NotFound("identity provider")
    vars(request)["provider_slug"] = slug
    try:
        return step()
    except Unauthenticated as error:
        messages.error(request, in_words(error.code, error.detail))
    except UnreadableSecret:
        logger.error("No listed secret key opens the client secret of %s", slug)
        messages.error(request, _("The client secret cannot be read. An admin has to enter it again."))
    except (requests.RequestException, HostNotAllowed, LookupError, ValueError, TypeError, AttributeError):
        # Allauth reads the provider's documents without checking their shape.
        logger.warning("The identity provider of %s gave no usable answer", slug, exc_info=True)
        messages.error(request, _("The identity provider gave no usable answer. Tell an admin."))
    return redirect("provider") if _is_admin(request, slug) else redirect("sign_in", slug)


@require_GET
def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    """A link, because `form-action 'self'` would stop a form's redirect to the provider."""

    def step() -> HttpResponse:
        provider = TenantProviders().get_provider(request, provider_id)
        return provider.redirect(request, "login", next_url=own_address(request, request.GET.get("next")))

    return _through_provider(request, provider_id, step)


@require_GET
def start_trial(request: Request) -> HttpResponse:
    slug = request.user.tenant.slug

    def step() -> HttpResponse:
        return TenantProviders().get_provider(request, slug).redirect(request, "login", data=TRIAL)

    return _through_provider(request, slug, step)


@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _through_provider(request, provider_id, lambda: allauth_views.callback(request, provider_id))
