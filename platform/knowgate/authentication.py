"""From a request's credentials to an Actor, for every door that takes a bearer token."""

from accounts.actor import Actor
from accounts.errors import Unauthenticated
from accounts.keys import key_authenticate


def authenticate(authorization: str | None, on_behalf_of: str | None = None) -> Actor:
    """Takes the values of the Authorization and X-On-Behalf-Of headers."""
    scheme, _, token = (authorization or "").strip().partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send an API key as `Authorization: Bearer KEY`.")
    # Servers hand over header bytes as Latin-1, and names such as 林薇 arrive in UTF-8.
    person = (
        (on_behalf_of or "").encode("latin-1", "replace").decode(errors="replace").replace("\x00", "\ufffd")
    )
    return key_authenticate(token.strip(), person.strip() or None)
