"""Showing what a change will do, and making it only once that has been agreed to.

The page that asks carries the post that led to it, encrypted. Agreeing sends that post again.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.translation import gettext as _

from accounts.encryption import UnreadableSecret, decrypt, encrypt
from accounts.errors import Invalid
from knowgate.web.responses import Text

# A larger file has to be chosen again.
MAX_CARRIED_BYTES = 8_000_000


class Unconfirmed(Exception):
    def __init__(self, consequences: list[str]) -> None:
        self.consequences = consequences


class WentBack(Exception):
    """They did not agree, and get their form again as they had filled it in."""


def _digest(consequences: list[str]) -> str:
    return sha256(repr(consequences).encode()).hexdigest()


def confirm(request: HttpRequest, consequences: Sequence[Text]) -> None:
    """Returns if there are none, or if exactly these were agreed to. Raised in a transaction, it undoes the change."""
    if "go_back" in request.POST:
        raise WentBack
    said = list(map(str, consequences))
    if said and getattr(request, "agreed_to", None) != _digest(said):
        raise Unconfirmed(said)


def asking_page(request: Any, consequences: list[str]) -> HttpResponse:
    files, too_large = {}, []
    for name, file in request.FILES.items():
        if file.size > MAX_CARRIED_BYTES:
            too_large.append((name, file.name))
        else:
            file.seek(0)
            files[name] = (file.name, b64encode(file.read()).decode())
    pending = {
        "for": [str(request.user.id), request.path],
        "from": request.headers.get("Referer", ""),
        "fields": dict(request.POST.lists()),
        "files": files,
        "agreed_to": _digest(consequences),
    }
    context = {
        "consequences": consequences,
        "pending": encrypt(json.dumps(pending, ensure_ascii=False)),
        "too_large": too_large,
        "has_changed": hasattr(request, "agreed_to"),
    }
    return render(request, "web/confirm.html", context)


def resume(request: Any) -> None:
    """Turns the answer to that page back into the post that it asked about."""
    if "pending" not in request.POST:
        return
    try:
        pending = json.loads(decrypt(request.POST["pending"]))
    except (UnreadableSecret, ValueError):
        pending = None
    if not isinstance(pending, dict) or pending.get("for") != [str(request.user.id), request.path]:
        raise Invalid(_("The form has expired. Reload the page and try again."), code="form")
    fields = QueryDict(mutable=True)
    for name, values in (
        pending["fields"] | ({"go_back": ["1"]} if "go_back" in request.POST else {})
    ).items():
        fields.setlist(name, values)
    for name, (filename, content) in pending["files"].items():
        request.FILES[name] = SimpleUploadedFile(filename, b64decode(content))
    request.POST, request.agreed_to = fields, pending["agreed_to"]
    request.META["HTTP_REFERER"] = pending["from"]
    vars(request).pop("headers", None)
