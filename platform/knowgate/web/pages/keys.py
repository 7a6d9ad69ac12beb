"""API keys: a person's own, and for admins everyone's."""

from uuid import UUID

from django import forms
from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import keys
from accounts.actor import Actor, is_admin
from accounts.models import ApiKey
from knowgate.web.forms import Checkboxes, DateField, Form, LabelField, UserField, by_name, role_names
from knowgate.web.pages.secrets import shown_once
from knowgate.web.paging import page_of
from knowgate.web.responses import back, show
from knowgate.web.stack import Request
from knowledge.collections import collection_list


class KeyForm(Form):
    name = forms.CharField(label=_("Name"), max_length=254, help_text=_("What will use it."))
    expires_at = DateField(label=_("Valid until"))
    max_sensitivity = LabelField(_("No limit"), label=_("Highest sensitivity"))
    collections = Checkboxes(label=_("Only these collections"))
    read_only = forms.BooleanField(label=_("Read-only"), required=False)

    def fit(self, actor: Actor) -> None:
        self.offer("collections", by_name(collection_list(actor=actor)))


class AnyKeyForm(KeyForm):
    field_order = ["user"]
    user = UserField(label=_("User"), help_text=_("The person or agent whom the key acts as."))
    requests_per_minute = forms.IntegerField(label=_("Requests a minute"), required=False, min_value=1)
    delegate = forms.BooleanField(
        label=_("Acts for employees"),
        required=False,
        help_text=_("Each call names a person in X-On-Behalf-Of, and gets what that person may read."),
    )
    delegate_roles = Checkboxes(label=_("Only for people with one of these roles"))

    def fit(self, actor: Actor) -> None:
        super().fit(actor)
        self.offer("delegate_roles", role_names(actor, everyone=False))


def own(request: Request) -> HttpResponse:
    rows = keys.key_list(actor=request.actor).filter(user=request.actor.user_id)
    return _listed(request, rows, everyones=False)


def everyones(request: Request) -> HttpResponse:
    return _listed(request, keys.key_list(actor=request.actor), everyones=True)


def _listed(request: Request, rows: QuerySet[ApiKey], *, everyones: bool) -> HttpResponse:
    page = page_of(request, rows.order_by("-created_at", "id"))
    admins = set(filter(is_admin, {key.sponsor_id for key in page.rows if key.sponsor_id}))
    stopped = {
        key.id for key in page.rows if not key.is_usable or (key.delegate and key.sponsor_id not in admins)
    }
    return show(request, "keys", page=page, stopped=stopped, everyones=everyones)


def create(request: Request) -> HttpResponse:
    return _create(request, KeyForm(request), "keys")


def create_for_other(request: Request) -> HttpResponse:
    return _create(request, AnyKeyForm(request), "all_keys")


def _create(request: Request, form: KeyForm, listed_at: str) -> HttpResponse:
    if form.is_valid():
        with form.showing_refusals():
            key, secret = keys.key_create(actor=request.actor, data=keys.NewKey(**form.filled))
            made = {"key": key, "secret": secret, "address": settings.PUBLIC_URL, "listed_at": listed_at}
            return shown_once(request, show(request, "key_made", **made))
    return show(request, "form", form=form, title=_("New API key"), submit=_("Create"), cancel=listed_at)


@require_POST
def take_over(request: Request, key_id: UUID) -> HttpResponse:
    keys.key_take_over(actor=request.actor, key_id=key_id)
    return back(request, _("You now answer for this key."), "all_keys")


@require_POST
def revoke(request: Request, key_id: UUID) -> HttpResponse:
    keys.key_revoke(actor=request.actor, key_id=key_id)
    return back(request, _("The key is revoked."), "keys")
