"""Signing in and out."""

from django import forms
from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.errors import NotFound
from accounts.models import Tenant
from knowgate.web.forms import Form
from knowgate.web.responses import own_address, show
from knowgate.web.signin.oidc import enabled_provider
from knowgate.web.signin.passwords import LockedOut, password_check
from knowgate.web.signin.sessions import TENANT_COOKIE, session_start
from knowgate.web.stack import Request


class TenantForm(Form):
    tenant = forms.SlugField(
        label=_("Organisation"),
        help_text=_("Its short name, which your admin can tell you."),
        widget=forms.TextInput({"autofocus": True, "autocapitalize": "none"}),
    )


class SignInForm(Form):
    username = forms.CharField(
        label=_("Username or email"),
        max_length=254,
        widget=forms.TextInput({"autofocus": True, "autocomplete": "username", "autocapitalize": "none"}),
    )
    password = forms.CharField(
        label=_("Password"),
        max_length=1024,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )


def welcome(request: Request) -> HttpResponse:
    """Leads to a tenant's sign-in, and asks which one only if it has to. It never lists them."""
    slugs = Tenant.objects.filter(listed=True).values_list("slug", flat=True)
    form, slug = TenantForm(request), None
    if form.is_valid():
        slug = slugs.filter(slug=form.cleaned_data["tenant"].lower()).first()
        if slug is None:
            form.add_error("tenant", _("No organisation has that name."))
    elif not form.is_bound and "choose" not in request.GET:
        remembered = request.COOKIES.get(TENANT_COOKIE, "")
        slug = (
            slugs.first() if slugs.count() == 1 else slugs.filter(slug=remembered.replace("\0", "")).first()
        )
    if slug is None:
        return show(request, "welcome", form=form)
    then = own_address(request, request.GET.get("next"))
    return redirect(reverse("sign_in", args=[slug], query={"next": then} if then else None))


def sign_in(request: Request, slug: str) -> HttpResponse:
    tenants = Tenant.objects.filter(listed=True)
    tenant = tenants.filter(slug=slug).first()
    if tenant is None:
        raise NotFound("organisation")
    form = SignInForm(request)
    if form.is_valid():
        try:
            if user := password_check(request, tenant, *form.cleaned_data.values()):
                return session_start(request, user, method="password", then=request.GET.get("next"))
            form.add_error(None, _("The username or password is wrong."))
        except LockedOut:
            form.add_error(None, locked_out_message())
    provider = enabled_provider(slug).first()
    return show(request, "sign_in", form=form, tenant=tenant, provider=provider, others=tenants.count() > 1)


def locked_out_message() -> str:
    message = _("Too many wrong passwords. Wait %(minutes)d minutes, or ask an admin for a new password.")
    return message % {"minutes": settings.AXES_COOLOFF_TIME.total_seconds() // 60}


@require_POST
def sign_out(request: Request) -> HttpResponse:
    logout(request)
    return redirect("welcome")
