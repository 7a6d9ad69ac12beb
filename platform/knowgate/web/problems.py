"""Refusals and failures, as pages in the reader's language."""

import sys

from django.contrib import messages
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.errors import Forbidden, Invalid, NotFound, ServiceError
from knowgate.http.refusals import note_refusal
from knowgate.web.responses import own_address
from knowgate.web.service_words import translated

# Where a service's own words name fields of the API, which the pages call something else.
_ON_PAGES = {
    "busy": gettext_lazy("The server is busy. Try again shortly."),
    "successor_narrower": gettext_lazy(
        "Some who read the document that it replaces could not read this one."
    ),
    "domains_required": gettext_lazy(
        "Anyone can get an account at this issuer, so name the allowed domains."
    ),
    "shared_issuer": gettext_lazy("Anyone can choose their address at this issuer, so it cannot be trusted."),
    "external_id_taken": gettext_lazy("That path belongs to another document."),
    "source_empty": gettext_lazy("A folder is empty or not mounted, so nothing in it was archived."),
    "access_file_missing": gettext_lazy("An access file has disappeared, and its protection stays."),
}


def in_words(code: str, detail: str) -> str:
    """An admin without a grant is told that a file failed, and no detail."""
    if code in _ON_PAGES:
        return str(_ON_PAGES[code])
    return translated(detail) if detail else _("The file cannot be read.")


def refusal(request: HttpRequest, error: ServiceError) -> HttpResponse:
    """A button that was refused leads back to its page, with the reason on top."""
    note_refusal(request, error)
    words = in_words(error.code, error.detail)
    if "HX-Request" in request.headers:
        return HttpResponse(words, status=error.status, content_type="text/plain; charset=utf-8")
    back = own_address(request, request.headers.get("Referer"))
    is_download = request.resolver_match and request.resolver_match.url_name == "document_file"
    if (request.method == "POST" or is_download) and back and not isinstance(error, NotFound):
        messages.error(request, words)
        return redirect(back)
    titles = {403: _("No access"), 404: _("Not found")}
    context = {
        "title": titles.get(error.status, _("That did not work")),
        "detail": _("It does not exist, or you may not see it.") if isinstance(error, NotFound) else words,
    }
    return render(request, "web/problem.html", context, status=error.status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(request, Forbidden(_("The form has expired. Reload the page and try again."), code="csrf"))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    with translation.override(translation.get_language_from_request(request)):
        return refusal(request, NotFound("page"))


def server_error(request: HttpRequest) -> HttpResponse:
    """Without the request, and so without the side bar: the database may be what failed."""
    with translation.override(translation.get_language_from_request(request)):
        status, detail = 500, _("The server's log has the cause.")
        # Django calls this while it handles the error, which may be the session's as well as the page's.
        if isinstance(sys.exception(), OperationalError | OSError):
            status = 503
            detail = _(
                "The server's disk is full, or its database cannot be used. Tell an admin, and try again later."
            )
        page = render_to_string("web/problem.html", {"title": _("That did not work"), "detail": detail})
        if "HX-Request" in request.headers:
            return HttpResponse(detail, status=status, content_type="text/plain; charset=utf-8")
        return HttpResponse(page, status=status)


def bad_form(errors: dict[str, list[str]]) -> Invalid:
    """For a form that has no page of its own to show its errors on."""
    return Invalid(" ".join(message for listed in errors.values() for message in listed), code="form")
