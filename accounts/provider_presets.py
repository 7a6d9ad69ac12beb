"""Settings that suit the common identity providers. They are a start for the form, and nothing stores them."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from accounts.errors import Invalid
from accounts.inputs import as_uuid

Settings = dict[str, Any]

_PLAIN: Settings = {
    "scopes": "openid profile email",
    "groups_claim": "groups",
    "subject_claim": "sub",
    "audience": "",
    "other_audiences": [],
    "other_issuers": [],
    "token_scopes": "",
    "trust_email": False,
}


def _address(where: str) -> tuple[str, str]:
    """The origin and the path of an address that was pasted, with or without its scheme."""
    try:
        parts = urlsplit(where if "://" in where else f"https://{where}")
    except ValueError:
        raise Invalid("That is not an address.") from None
    return f"{parts.scheme}://{parts.netloc}", parts.path


def _entra(where: str, client_id: str, mcp_url: str) -> Settings:
    if not (directory := next(filter(None, map(as_uuid, where.split("/"))), None)):
        raise Invalid("Give the directory (tenant) ID from the app registration's overview.")
    return {
        "name": "Microsoft",
        "issuer": f"https://login.microsoftonline.com/{directory}/v2.0",
        "scopes": "openid profile email User.Read",
        # `sub` differs from one application to the next.
        "subject_claim": "oid",
        "audience": client_id,
        # Access tokens of version 1, which is the default, have these.
        "other_audiences": [f"api://{client_id}", mcp_url],
        "other_issuers": [f"https://sts.windows.net/{directory}/"],
        # An MCP client names this address as its resource, and Entra wants the scope to match.
        "token_scopes": f"{mcp_url}/access_as_user",
    }


def _okta(where: str, client_id: str, mcp_url: str) -> Settings:
    origin, path = _address(where)
    settings = {"name": "Okta", "issuer": origin.replace("-admin.okta", ".okta"), "subject_claim": "uid"}
    # Only a custom authorization server issues access tokens that others may verify.
    if server := re.match(r"/oauth2/(?!v1\b)[^/]+", path):
        return settings | {"issuer": settings["issuer"] + server[0], "audience": mcp_url}
    return settings | {"scopes": "openid profile email groups"}


def _google(where: str, client_id: str, mcp_url: str) -> Settings:
    domain = where.rpartition("@")[2]
    return {"name": "Google", "issuer": "https://accounts.google.com", "allowed_domains": [domain]}


def _keycloak(where: str, client_id: str, mcp_url: str) -> Settings:
    origin, path = _address(where)
    if not (realm := re.match(r".*?/realms/[^/]+", path)):
        raise Invalid("Give the realm's address, which ends in /realms/NAME.")
    return {"name": "Keycloak", "issuer": origin + realm[0], "audience": client_id}


PRESETS: dict[str, Callable[[str, str, str], Settings]] = {
    "entra": _entra,
    "okta": _okta,
    "google": _google,
    "keycloak": _keycloak,
}


def preset_settings(kind: str, *, where: str, client_id: str, mcp_url: str) -> Settings:
    """`where` is Entra's directory ID, Okta's or Keycloak's address, or the Google Workspace's domain."""
    return _PLAIN | {"client_id": client_id} | PRESETS[kind](where, client_id, mcp_url)
