"""A person's own roles and password."""

from typing import Any

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from accounts.password_links import may_use_password
from knowgate.web.forms import Form
from knowgate.web.responses import done, show
from knowgate.web.signin.passwords import LockedOut, password_change, password_check
from knowgate.web.signin.views import locked_out_message
from knowgate.web.stack import Request


def password_field(label: Any, autocomplete: str = "new-password", **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, max_length=1024, strip=False, widget=widget, **options)


class NewPasswordForm(Form):
    password = password_field(_("New password"), help_text=_("At least 10 characters."))
    again = password_field(_("New password again"))

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.cleaned_data.get("password"):
            raise forms.ValidationError(_("The two passwords differ."))
        return str(self.cleaned_data["again"])


class PasswordForm(NewPasswordForm):
    field_order = ["current"]
    current = password_field(_("Current password"), "current-password")


def profile(request: Request) -> HttpResponse:
    user = request.user
    form = PasswordForm(request) if user.has_usable_password() and may_use_password(user) else None
    if form and form.is_valid() and _knows_password(request, form):
        with form.showing_refusals():
            password_change(actor=request.actor, user=user, password=form.cleaned_data["password"])
            update_session_auth_hash(request, user)
            return done(
                request, _("Your password is changed, and your other sessions have ended."), "account"
            )
    return show(request, "account", form=form)


def _knows_password(request: Request, form: PasswordForm) -> bool:
    try:
        if password_check(request, request.user.tenant, str(request.user.id), form.cleaned_data["current"]):
            return True
        form.add_error("current", _("That is not your current password."))
    except LockedOut:
        form.add_error(None, locked_out_message())
    return False
