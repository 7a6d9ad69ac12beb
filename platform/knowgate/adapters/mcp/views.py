"""The MCP endpoint, and the OAuth metadata (RFC 9728) that tells a client where to sign in."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from accounts.errors import NotFound, ServiceError, Unauthenticated
from accounts.models import IdentityProvider
from knowgate.adapters.endpoints import json_response
from knowgate.http.authentication import NoCredentials, identify, person_named

METADATA_PATH = ".well-known/oauth-protected-resource"


def refusal(error: ServiceError) -> HttpResponse:
    code = "invalid_token" if isinstance(error, Unauthenticated) else error.code
    return json_response({"error": code, "error_description": error.detail}, error.status)


def _endpoint(tenant: str | None) -> str:
    return f"mcp/{tenant}" if tenant else "mcp"


def _provider(tenant: str | None) -> IdentityProvider | None:
    providers = IdentityProvider.objects.filter(enabled=True, tenant__listed=True).exclude(audience="")
    found = list((providers.filter(tenant__slug=tenant) if tenant else providers)[:2])
    return found[0] if len(found) == 1 else None


def serve(request: HttpRequest, tenant: str | None = None) -> HttpResponse:
    """`tenant` only chooses where a client is sent to sign in. The credentials decide everything else."""
    try:
        caller = identify(request)
    except Unauthenticated as error:
        response = refusal(error)
        invalid = "" if isinstance(error, NoCredentials) else 'error="invalid_token", '
        metadata = f"{settings.PUBLIC_URL}/{METADATA_PATH}/{_endpoint(tenant)}"
        provider = _provider(tenant)
        scope = f', scope="{provider.token_scopes}"' if provider and provider.token_scopes else ""
        response["WWW-Authenticate"] = f'Bearer {invalid}resource_metadata="{metadata}"{scope}'
        return response
    # The SDK is slow to import and large, so only a process that is asked for MCP loads it.
    from knowgate.adapters.mcp.protocol import respond

    # Agents list tools when they start, before there is a person to act for.
    return respond(request, lambda: caller.acting_for(person_named(request)))


def describe_resource(request: HttpRequest, tenant: str | None = None) -> HttpResponse:
    if not (provider := _provider(tenant)):
        raise NotFound("identity provider. Use an API key or, with several tenants, connect to /mcp/TENANT")
    return json_response(
        {
            "resource": f"{settings.PUBLIC_URL}/{_endpoint(tenant)}",
            "resource_name": "Knowgate",
            "authorization_servers": [provider.issuer],
            "scopes_supported": (provider.token_scopes or provider.scopes).split(),
            "bearer_methods_supported": ["header"],
        }
    )
