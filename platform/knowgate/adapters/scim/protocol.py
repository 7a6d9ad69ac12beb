"""SCIM's vocabulary, and the forms that its resources share."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse

from accounts.errors import Invalid, ServiceError
from knowgate.adapters.endpoints import json_response

Resource = dict[str, Any]

CORE = "urn:ietf:params:scim:schemas:core:2.0:"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
MESSAGES = "urn:ietf:params:scim:api:messages:2.0:"
MAX_PAGE_SIZE = 500

_SCIM_TYPES = {
    "name_taken": "uniqueness",
    "invalid": "invalidValue",
    "invalid_filter": "invalidFilter",
    "invalid_path": "invalidPath",
    "no_target": "noTarget",
}
# Attribute names ignore case. These are the ones that we read.
_NAMES = (
    "id meta schemas externalId userName displayName active password groups members emails name "
    "givenName familyName formatted value type primary manager Operations op path"
)
_SPELLINGS = {name.lower(): name for name in [*_NAMES.split(), ENTERPRISE]}


def spelled(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name)


def respelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {spelled(name): respelled(item) for name, item in value.items()}
    return [respelled(item) for item in value] if isinstance(value, list) else value


def boolean(value: Any) -> bool:
    """Entra sends "False", which is true to most programs."""
    if str(value).lower() not in ("true", "false"):
        raise Invalid("A boolean must be true or false.")
    return str(value).lower() == "true"


def location(endpoint: str, identifier: UUID | str) -> str:
    return f"{settings.PUBLIC_URL}/scim/v2/{endpoint}/{identifier}"


def common(kind: str, identifier: UUID, external_id: str, created: datetime, modified: datetime) -> Resource:
    meta = {
        "resourceType": kind,
        "created": created,
        "lastModified": modified,
        "location": location(f"{kind}s", identifier),
    }
    external = {"externalId": external_id} if external_id else {}
    return {"schemas": [CORE + kind], "id": str(identifier), **external, "meta": meta}


def respond(body: Resource, status: int = 200) -> HttpResponse:
    return json_response(body, status, "application/scim+json")


def listing(resources: list[Resource], total: int, start: int = 1) -> HttpResponse:
    return respond(
        {
            "schemas": [MESSAGES + "ListResponse"],
            "totalResults": total,
            "startIndex": start,
            "itemsPerPage": len(resources),
            "Resources": resources,
        }
    )


def refusal(error: ServiceError) -> HttpResponse:
    body = {"schemas": [MESSAGES + "Error"], "status": str(error.status), "detail": error.detail}
    kind = _SCIM_TYPES.get(error.code)
    return respond(body | ({"scimType": kind} if kind else {}), error.status)
