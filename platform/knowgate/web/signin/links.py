"""Setting a password through a link, and asking for such a link."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from accounts import password_links
from accounts.errors import NotFound
from accounts.models import Tenant
from knowgate.web.forms import Form
from knowgate.web.pages.account import NewPasswordForm
from knowgate.web.responses import done, show
from knowgate.web.signin.sessions import session_start
from knowgate.web.stack import Request


class ForgottenForm(Form):
    username = forms.CharField(
        label=_("Username or email"),
        max_length=254,
        widget=forms.TextInput({"autofocus": True, "autocomplete": "username", "autocapitalize": "none"}),
    )


def forgotten(request: Request, slug: str) -> HttpResponse:
    tenant, form = get_object_or_404(Tenant, listed=True, slug=slug), ForgottenForm(request)
    if form.is_valid():
        password_links.reset_request(
            tenant.id, form.cleaned_data["username"], translation.get_language_from_request(request)
        )
        message = _(
            "If that account has a password and an email address, a link is on its way. It works for an hour."
        )
        return done(request, message, "sign_in", slug)
    return show(request, "forgotten", form=form, tenant=tenant, has_mail=password_links.mail_is_configured())


def choose_password(request: Request, secret: str) -> HttpResponse:
    """Opening the link does not use it up, because mail scanners open links too."""
    try:
        person = password_links.link_find(secret).user
    except NotFound:
        return render(request, "web/link_ended.html", status=410)
    form = NewPasswordForm(request)
    if form.is_valid():
        with form.showing_refusals():
            person = password_links.link_use(secret, form.cleaned_data["password"])
            return session_start(request, person, method="link", then=None)
    return show(request, "choose_password", form=form, person=person)
