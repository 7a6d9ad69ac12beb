"""Reading what an identity provider says about a person. Providers differ in where they say it."""

from collections.abc import Mapping
from typing import Any

from accounts.domains import is_shared
from accounts.errors import Unauthenticated
from accounts.models import IdentityProvider

Claims = Mapping[str, Any]

# In the order in which they count. Entra ID sends only the second: the directory owns the address's domain.
EMAIL_PROOFS = ("email_verified", "xms_edov")


def subject_of(provider: IdentityProvider, claims: Claims, *, sign_in: bool) -> str:
    """An ID token may lack the chosen claim: Okta's has as `sub` what its access tokens have as `uid`."""
    subject = claims.get(provider.subject_claim, claims.get("sub") if sign_in else None)
    if not isinstance(subject, str) or not 0 < len(subject) <= 255 or not subject.isprintable():
        raise Unauthenticated(f"The identity provider named no subject in `{provider.subject_claim}`.")
    return subject


def verified_email(provider: IdentityProvider, claims: Claims) -> Any:
    trusted = provider.trust_email and not is_shared(provider.issuer)
    proof = next((claims[name] for name in EMAIL_PROOFS if name in claims), None)
    return claims.get("email") if trusted or proof in (True, "true", "1") else None


def claimed_groups(provider: IdentityProvider, claims: Claims) -> list[str] | None:
    """None if the claim is absent. A dotted name reaches into objects, as in `realm_access.roles`."""
    value: Any = claims.get(provider.groups_claim)
    if value is None:
        value = claims
        for name in provider.groups_claim.split("."):
            value = value.get(name) if isinstance(value, Mapping) else None
    if value is None:
        return None
    return [group for group in (value if isinstance(value, list) else [value]) if isinstance(group, str)]


def has_groups_elsewhere(provider: IdentityProvider, claims: Claims) -> bool:
    """For someone in more groups than a token holds, Entra ID sends a pointer or a flag in their place."""
    pointers = claims.get("_claim_names")
    return claimed_groups(provider, claims) is None and (
        (isinstance(pointers, Mapping) and provider.groups_claim in pointers)
        or (provider.groups_claim == "groups" and claims.get("hasgroups") in (True, "true"))
    )
