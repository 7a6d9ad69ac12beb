"""A form that is sent twice, by a double click or a reload, is carried out once.

Each rendering of a page masks its CSRF token anew, so a repeat is a post with the same token and the same content.
"""

import time
from collections.abc import Callable
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

from django.db import IntegrityError
from django.http import HttpResponseBase, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from accounts.errors import Conflict
from accounts.models import IdempotencyRecord
from jobs.overtaking import urgent_transaction

PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.1
# These change nothing, and must not wait for the database's writers.
_QUESTIONS = {"search", "ask", "playground"}


def _digest(request: Any) -> str:
    files = [(name, file.name, file.size) for name, file in request.FILES.items()]
    sent = (request.user.id, request.get_full_path(), list(request.POST.lists()), files)
    return sha256(repr(sent).encode()).hexdigest()


def at_most_once(request: Any, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """A repeat goes where the first led. A post that led nowhere, such as a refused one, may be sent again."""
    is_form = "csrfmiddlewaretoken" in request.POST and not request.htmx
    if not is_form or request.resolver_match.url_name in _QUESTIONS:
        return view()
    digest, deadline = _digest(request), time.monotonic() + PATIENCE_SECONDS
    record = IdempotencyRecord.objects.filter(digest=digest)
    while not _claim(digest, request):
        for led_to in record.values_list("created_ids", flat=True):
            if led_to:
                return redirect(led_to[0])
        if time.monotonic() > deadline:
            raise Conflict(_("This was sent already, and is still being carried out."), code="form")
        time.sleep(_POLL_SECONDS)
    response = None
    try:
        return (response := view())
    finally:
        if isinstance(response, HttpResponseRedirect):
            # Without the query, which may hold what someone typed.
            record.update(created_ids=[urlsplit(response.url).path])
        else:
            record.delete()


def _claim(digest: str, request: Any) -> bool:
    try:
        # Any form may take access away, and this is its first write.
        with urgent_transaction():
            IdempotencyRecord.objects.create(digest=digest, tenant_id=request.actor.tenant_id)
    except IntegrityError:
        return False
    return True
