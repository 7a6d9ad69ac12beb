"""What this server tells a provider about itself."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from accounts.errors import NotFound
from knowgate.adapters.scim.protocol import CORE, MAX_PAGE_SIZE, Resource, listing, location, respond
from knowgate.adapters.scim.views import provider


def _attribute(name: str, *parts: Resource, **traits: Any) -> Resource:
    usual = {
        "name": name,
        "type": "complex" if parts else "string",
        "multiValued": False,
        "required": False,
        "caseExact": False,
        "mutability": "readWrite",
        "returned": "default",
        "uniqueness": "none",
    }
    return usual | ({"subAttributes": parts} if parts else {}) | traits


_ATTRIBUTES = {
    "User": [
        _attribute("userName", required=True, uniqueness="server"),
        _attribute("name", *map(_attribute, ["formatted", "givenName", "familyName"])),
        _attribute("displayName"),
        _attribute("active", type="boolean"),
        _attribute(
            "emails",
            _attribute("value"),
            _attribute("type"),
            _attribute("primary", type="boolean"),
            multiValued=True,
        ),
    ],
    "Group": [
        _attribute("displayName", required=True, uniqueness="server"),
        _attribute(
            "members",
            _attribute("value", mutability="immutable"),
            _attribute("display", mutability="readOnly"),
            multiValued=True,
        ),
    ],
}


def _described(kind: str, resources: list[Resource], identifier: str | None) -> HttpResponse:
    for resource in resources:
        resource["schemas"] = [CORE + kind]
        resource["meta"] = {"resourceType": kind, "location": location(f"{kind}s", resource["id"])}
        if resource["id"] == identifier:
            return respond(resource)
    if identifier:
        raise NotFound(kind)
    return listing(resources, len(resources))


def schemas(request: HttpRequest, identifier: str | None = None) -> HttpResponse:
    provider(request)
    known = [{"id": CORE + name, "name": name, "attributes": listed} for name, listed in _ATTRIBUTES.items()]
    return _described("Schema", known, identifier)


def resource_types(request: HttpRequest, identifier: str | None = None) -> HttpResponse:
    provider(request)
    known = [
        {"id": name, "name": name, "endpoint": f"/{name}s", "schema": CORE + name} for name in _ATTRIBUTES
    ]
    return _described("ResourceType", known, identifier)


def configuration(request: HttpRequest) -> HttpResponse:
    provider(request)
    kind = "ServiceProviderConfig"
    return respond(
        {
            "schemas": [CORE + kind],
            "patch": {"supported": True},
            "filter": {"supported": True, "maxResults": MAX_PAGE_SIZE},
            "bulk": {"supported": False, "maxOperations": 0, "maxPayloadSize": 0},
            **{feature: {"supported": False} for feature in ("changePassword", "sort", "etag")},
            "authenticationSchemes": [
                {
                    "type": "oauthbearertoken",
                    "name": "API key",
                    "description": "A key with the admin capability.",
                }
            ],
            "meta": {"resourceType": kind, "location": f"{settings.PUBLIC_URL}/scim/v2/{kind}"},
        }
    )
