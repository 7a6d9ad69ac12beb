"""Access tokens from a tenant's OpenID Connect provider, in JWT form."""

import logging
import math
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jwt
import requests
from django.conf import settings
from django.db.models import Q

from accounts.errors import Unauthenticated, Unavailable
from accounts.inputs import check_storable
from accounts.models import IdentityProvider, User
from accounts.outbound import HostNotAllowed
from accounts.outbound_http import guard
from accounts.providers import user_for_claims

logger = logging.getLogger(__name__)

# Never a symmetric one: anyone could sign with the published key.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
CLOCK_SKEW_SECONDS = 60
REFRESH_SECONDS = 300
RETRY_SECONDS = 10
STALE_SECONDS = 3600
FETCH_TIMEOUT_SECONDS = 3
WAIT_SECONDS = 1.5


def _fetch(url: str, is_guarded: bool) -> Any:
    if not url.startswith(("https://", "http://") if settings.OIDC_ALLOW_HTTP else "https://"):
        raise ValueError("not an https:// address")
    with guard(requests.Session()) if is_guarded else requests.Session() as session:
        response = session.get(url, timeout=FETCH_TIMEOUT_SECONDS, allow_redirects=False)
    response.raise_for_status()
    return response.json()


@dataclass
class _SigningKeys:
    """An issuer's published keys. Whatever tokens arrive, it is asked at most once in `RETRY_SECONDS`.

    Not `jwt.PyJWKClient`: while an issuer is down, that drops its keys and makes each request wait for a fetch.
    """

    issuer: str
    is_guarded: bool
    keys: list[jwt.PyJWK] = field(default_factory=list)
    fetched_at: float = -math.inf
    tried_at: float = -math.inf
    fetching: threading.Lock = field(default_factory=threading.Lock)

    def named(self, key_id: str | None) -> jwt.PyJWK:
        usable = self._find(key_id) is not None and self._age() < STALE_SECONDS
        # Only a caller that needs the answer waits for another's fetch, and briefly: threads are few.
        patience = 0 if usable else WAIT_SECONDS
        if (not usable or self._age() > REFRESH_SECONDS) and self.fetching.acquire(timeout=patience):
            try:
                self._refresh()
            finally:
                self.fetching.release()
        if self._age() >= STALE_SECONDS:
            raise Unavailable(
                "The identity provider's signing keys cannot be fetched.", retry_after=RETRY_SECONDS
            )
        if key := self._find(key_id):
            return key
        raise Unauthenticated("The access token is not signed with one of the provider's keys.")

    def _age(self) -> float:
        return time.monotonic() - self.fetched_at

    def _find(self, key_id: str | None) -> jwt.PyJWK | None:
        found = [key for key in self.keys if key_id in (None, key.key_id)]
        return found[0] if len(found) == 1 else None

    def _refresh(self) -> None:
        if time.monotonic() - self.tried_at < RETRY_SECONDS:
            return
        try:
            discovery = _fetch(f"{self.issuer}/.well-known/openid-configuration", self.is_guarded)
            if discovery["issuer"].rstrip("/") != self.issuer:
                raise ValueError("the discovery document names another issuer")
            published = jwt.PyJWKSet.from_dict(_fetch(discovery["jwks_uri"], self.is_guarded)).keys
            self.keys = [key for key in published if key.public_key_use in (None, "sig")]
            self.fetched_at = time.monotonic()
        except (
            OSError,
            HostNotAllowed,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            jwt.PyJWTError,
        ) as error:
            logger.warning("No signing keys from %s: %s", self.issuer, error)
        self.tried_at = time.monotonic()


_signing_keys = lru_cache(maxsize=1024)(_SigningKeys)


def _audiences(claims: dict[str, Any]) -> list[Any]:
    return claims["aud"] if isinstance(claims.get("aud"), list) else [claims.get("aud")]


def _provider(issuer: str, audiences: list[Any]) -> IdentityProvider:
    """The claims are not verified yet. They only choose among the providers that admins have set up."""
    may_have_it = Q(issuer__in=[issuer, f"{issuer}/"]) | Q(other_issuers__icontains=issuer)
    found = [
        provider
        for provider in IdentityProvider.objects.filter(may_have_it, enabled=True)
        if issuer in provider.token_issuers and any(name in audiences for name in provider.token_audiences)
    ]
    if not found:
        raise Unauthenticated("No tenant accepts access tokens with this issuer and audience.")
    if len(found) > 1:
        raise Unauthenticated("Several tenants accept this access token. Each needs its own audience.")
    return found[0]


def _is_for_signing_in(provider: IdentityProvider, header: dict[str, Any], claims: dict[str, Any]) -> bool:
    """ID and logout tokens pass every other check where an audience is the id of a client, ours or another.

    Entra ID marks them in no way, so a token that grants no scope passes only if it is for an API's URI.
    """
    is_typed = str(header.get("typ")).lower().removeprefix("application/") == "at+jwt"
    grants_access = is_typed or "scope" in claims or "scp" in claims
    accepted = [name for name in provider.token_audiences if name in _audiences(claims)]
    is_for_a_client = provider.client_id in _audiences(claims) or not any(":" in name for name in accepted)
    return (
        (not grants_access and (is_for_a_client or "nonce" in claims))
        or "at_hash" in claims
        or "events" in claims
        or claims.get("typ") == "ID"
        or claims.get("token_use") == "id"
    )


def user_for_token(token: str) -> User:
    try:
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        check_storable(unverified["payload"])
        issuer = str(unverified["payload"].get("iss")).rstrip("/")
        provider = _provider(issuer, _audiences(unverified["payload"]))
        is_guarded = provider.issuer_is_guarded or issuer != provider.issuer.rstrip("/")
        claims = jwt.decode(
            token,
            _signing_keys(issuer, is_guarded).named(unverified["header"].get("kid")).key,
            algorithms=ALGORITHMS,
            audience=provider.token_audiences,
            issuer=[issuer, f"{issuer}/"],
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
    except (jwt.PyJWTError, ValueError, TypeError, RecursionError) as error:
        reason = str(error) if isinstance(error, jwt.InvalidTokenError) else "It cannot be verified"
        raise Unauthenticated(f"The access token is not valid. {reason[:200]}.") from None
    # The allowance for clocks is for tokens that were just issued, not for those that have run out.
    if float(claims["exp"]) <= time.time():
        raise Unauthenticated("The access token is not valid. Signature has expired.")
    if _is_for_signing_in(provider, unverified["header"], claims):
        raise Unauthenticated("This is an ID token. Send the access token.")
    return user_for_claims(provider, claims, sign_in=False)
