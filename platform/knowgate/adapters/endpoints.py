"""What every adapter's views share: reading a body, and refusing in the protocol's own form."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel, ConfigDict, ValidationError

from accounts.errors import ServiceError
from accounts.inputs import Input, invalid_from
from accounts.levels import KeyScope, ScopeName
from knowgate.http import problems
from knowgate.http.bodies import json_bytes
from knowgate.http.refusals import note_refusal

Body = TypeVar("Body", bound=BaseModel)
View = Callable[..., HttpResponseBase]
Refusal = Callable[[ServiceError], HttpResponse]


class LenientInput(Input):
    """A body whose form another product decides. It may add fields at any time."""

    model_config = ConfigDict(extra="ignore")


class UnknownRoute(ServiceError):
    status = 404
    code = "not_found"


class MethodNotAllowed(ServiceError):
    status = 405
    code = "method_not_allowed"


def read_body(request: HttpRequest, model: type[Body]) -> Body:
    return model.model_validate_json(json_bytes(request))


def json_response(body: Mapping[str, Any], status: int = 200, media_type: str | None = None) -> HttpResponse:
    return JsonResponse(dict(body), status=status, content_type=media_type or "application/json")


def explained(error: Exception) -> ServiceError:
    """Adapters build their services' inputs from the request, so an invalid one is the caller's fault."""
    return invalid_from(error) if isinstance(error, ValidationError) else problems.explained(error)


def endpoint(refusal: Refusal, scope: ScopeName, **views: View) -> View:
    """One path's views, by method. No cookie counts here, so there is no request to forge."""
    allowed = ", ".join(views).upper()

    @csrf_exempt
    @wraps(next(iter(views.values())))
    def dispatch(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        vars(request)["key_scope"] = KeyScope.of(scope)
        try:
            view = views.get(str(request.method).lower())
            if view is None:
                raise MethodNotAllowed(f"This route takes {allowed}.")
            response = view(request, **arguments)
        except Exception as error:
            note_refusal(request, error)
            response = problems.refused(explained(error), refusal)
            if response.status_code == 405:
                response["Allow"] = allowed
        # A cache in between would go on serving text after a revocation.
        response["Cache-Control"] = "no-store"
        return response

    return dispatch


def unknown_route(refusal: Refusal, detail: str) -> View:
    """For the other paths under a protocol's prefix, whose clients cannot read a web page."""

    @csrf_exempt
    def not_found(request: HttpRequest, rest: str) -> HttpResponse:
        return refusal(UnknownRoute(f"No such route. {detail}"))

    return not_found
