"""The ways in which a page's view ends."""

from typing import Any

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import Promise
from django.utils.http import url_has_allowed_host_and_scheme

Text = str | Promise


def own_address(request: HttpRequest, address: str | None) -> str | None:
    """The address, if it leads to this site."""
    looks_like_one = address and address.startswith(("/", "http://", "https://")) and address.isprintable()
    return (
        address if looks_like_one and url_has_allowed_host_and_scheme(address, request.get_host()) else None
    )


def show(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    refused = any(isinstance(value, Form) and value.errors for value in context.values())
    return render(request, f"web/{template}.html", context, status=400 if refused else 200)


def done(request: HttpRequest, message: Text, to: str, *arguments: object) -> HttpResponse:
    """The message travels in a cookie, so it must hold no document's text or title."""
    messages.success(request, str(message))
    return redirect(to, *arguments)


def back(request: HttpRequest, message: Text, otherwise: str, *arguments: object) -> HttpResponse:
    """To the page that the button was on, with its filters."""
    if referer := own_address(request, request.headers.get("Referer")):
        return done(request, message, referer)
    return done(request, message, otherwise, *arguments)
