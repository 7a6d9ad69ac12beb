"""Which web pages may call MCP from a browser: the server's own, and those that the operator lists."""

from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import patch_vary_headers

from accounts.errors import Forbidden
from knowgate.adapters.endpoints import View
from knowgate.adapters.mcp.views import refusal

_PREFLIGHT_SECONDS = 600


def _is_listed(origin: str) -> bool:
    public = urlsplit(settings.PUBLIC_URL)
    allowed = [f"{public.scheme}://{public.netloc}", *settings.MCP_ALLOWED_ORIGINS]
    return origin.lower() in [entry.strip().rstrip("/").lower() for entry in allowed]


def _preflight(request: HttpRequest) -> HttpResponse:
    """Any header may come: a client names some after a tool's parameters, and no cookie is allowed."""
    return HttpResponse(
        status=204,
        headers={
            # Older clients try GET and DELETE, and have to be able to read the 405.
            "Access-Control-Allow-Methods": "POST, GET, DELETE",
            "Access-Control-Allow-Headers": request.headers.get("Access-Control-Request-Headers", ""),
            "Access-Control-Max-Age": _PREFLIGHT_SECONDS,
        },
    )


def for_listed_origins(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not (origin := request.headers.get("Origin")):
            return view(request, **arguments)
        if not _is_listed(origin):
            return refusal(
                Forbidden("This Origin is not in KNOWGATE_MCP_ALLOWED_ORIGINS.", code="bad_origin")
            )
        response = _preflight(request) if request.method == "OPTIONS" else view(request, **arguments)
        response["Access-Control-Allow-Origin"] = origin
        response["Access-Control-Expose-Headers"] = "WWW-Authenticate, Retry-After, MCP-Protocol-Version"
        patch_vary_headers(response, ["Origin"])
        return response

    return checked
