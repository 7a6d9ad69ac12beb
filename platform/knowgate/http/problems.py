"""From an exception to a response, which is an RFC 9457 problem document unless a protocol has its own form."""

import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import pydantic
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.http.multipartparser import MultiPartParserError

from accounts.errors import Invalid, ServiceError, TooLarge, Unavailable
from inference.waiting import Busy

logger = logging.getLogger(__name__)

API_PREFIX = "/api/"
MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 2
WRONG_METHOD = ("method_not_allowed", "This route does not take that method.")


class InternalError(ServiceError):
    status = 500
    code = "internal_error"


class Problem(pydantic.BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = pydantic.Field(description="Stable, for programs.")
    detail: str


def problem(status: int, code: str, detail: str, **extra: Any) -> HttpResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return JsonResponse(body.model_dump() | extra, status=status, content_type=MEDIA_TYPE)


def explained(error: BaseException) -> ServiceError:
    """What the caller may be told. What is the server's own fault goes to the log."""
    match error:
        case ServiceError():
            return error
        case Busy():
            return Unavailable(f"{error} Try again shortly.", code="busy", retry_after=RETRY_SECONDS)
        case RequestDataTooBig():
            return TooLarge(
                f"A request's body may be at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."
            )
        case SuspiciousOperation() | MultiPartParserError() | UnreadablePostError():
            return Invalid(f"The request cannot be read: {error}")
        case OperationalError() | OSError():
            logger.error("Storage is unavailable", exc_info=error)
            return Unavailable("The database or the disk cannot be used just now. Nothing was changed.")
    logger.error("Unhandled error", exc_info=error)
    return InternalError("Something went wrong. The server's log has the cause.")


def refused(error: BaseException, in_form: Callable[[ServiceError], HttpResponse]) -> HttpResponse:
    """An error as a response in a protocol's own form, with the headers that HTTP asks of them all."""
    known = explained(error)
    response = in_form(known)
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        response.setdefault("WWW-Authenticate", "Bearer")
    if "retry_after" in known.extra:
        response["Retry-After"] = str(known.extra["retry_after"])
    return response


def problem_for(error: BaseException) -> HttpResponse:
    return refused(error, lambda known: problem(known.status, known.code, known.detail, **known.extra))


def problem_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Django answers some requests before a route does. Under /api these become problem documents too."""
    details = {
        400: (
            "invalid",
            "The request cannot be read. If its Host is right, add it to KNOWGATE_ALLOWED_HOSTS.",
        ),
        404: ("not_found", "No such route. Paths have no trailing slash, and ids are UUIDs."),
    }

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if not request.path.startswith(API_PREFIX):
            return response
        if response.status_code in details and "json" not in response.get("Content-Type", ""):
            response = problem(response.status_code, *details[response.status_code])
        # A cache in between would go on serving text after a revocation.
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware
