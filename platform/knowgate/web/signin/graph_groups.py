"""The groups of someone who has too many for a token, from Microsoft Graph."""

import logging
from urllib.parse import urljoin

import requests

from accounts.inputs import as_uuid
from accounts.models import GroupMapping, IdentityProvider
from accounts.outbound import HostNotAllowed

logger = logging.getLogger(__name__)

# The token's own pointer is not followed: it names Azure AD Graph, which is retired.
_FIRST_PAGE = "/v1.0/me/transitiveMemberOf?$select=id&$top=999"
_MOST_PAGES = 20
_TIMEOUT_SECONDS = 10


def groups_from_graph(
    provider: IdentityProvider, session: requests.Session, user_info_url: str, access_token: str
) -> list[str] | None:
    """Their ids, or None if they cannot be told. The token goes only to the host that serves the user info."""
    mapped = GroupMapping.objects.filter(tenant=provider.tenant_id).values_list("group", flat=True)
    if not all(map(as_uuid, mapped)):
        logger.warning("Graph names groups by their ids, and %s maps some by name", provider)
        return None
    groups: list[str] = []
    url = urljoin(user_info_url, _FIRST_PAGE)
    try:
        for _ in range(_MOST_PAGES):
            if not url.startswith(urljoin(user_info_url, "/")):
                raise ValueError("the next page is on another host")
            response = session.get(
                url,
                headers={"Authorization": f"Bearer {access_token}"},
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
            )
            response.raise_for_status()
            page = response.json()
            groups += [group["id"] for group in page["value"]]
            if not (url := page.get("@odata.nextLink")):
                return groups
        raise ValueError(f"more than {_MOST_PAGES} pages")
    except (OSError, HostNotAllowed, ValueError, LookupError, TypeError, AttributeError) as error:
        logger.warning("No groups from Graph for %s: %s", provider, error)
        return None
