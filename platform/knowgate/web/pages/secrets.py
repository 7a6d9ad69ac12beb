"""Showing a secret once, on a page that can be reloaded without making another."""

from uuid import UUID, uuid4

from django.http import HttpResponse
from django.shortcuts import redirect

from accounts.encryption import decrypt, encrypt
from knowgate.web.responses import show
from knowgate.web.stack import Request


def shown_once(request: Request, page: HttpResponse) -> HttpResponse:
    """The page waits in the session, encrypted, for the one request that follows."""
    page_id = uuid4()
    request.session[f"once-{page_id}"] = encrypt(page.text)
    # Now, because a repeat of this post is sent to the same address as soon as the view returns.
    request.session.save()
    return redirect("secret", page_id)


def secret(request: Request, page_id: UUID) -> HttpResponse:
    page = request.session.pop(f"once-{page_id}", None)
    return HttpResponse(decrypt(page)) if page else show(request, "secret_gone")
