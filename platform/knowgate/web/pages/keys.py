"""API keys: a person's own, and for admins everyone's."""

from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import keys
from accounts.actor import Actor, is_admin
from accounts.key_use import last_uses
from accounts.levels import Capability, label_of, scope_names
from accounts.models import ApiKey
from accounts.roles import role_list
from context.assistants import assistant_list
from knowgate.web.confirming import confirm
from knowgate.web.forms import Checkboxes, DateField, Form, LabelField, UserField, by_name, role_names
from knowgate.web.pages.secrets import shown_once
from knowgate.web.paging import page_of
from knowgate.web.responses import back, done, show
from knowgate.web.stack import Request
from knowledge.collections import collection_list

_SCOPES = {
    "ask": _("Ask: search, answers, conversations and memories"),
    "write": _("Write: also add and change documents"),
    "manage": _("Manage: all that its user may do"),
}
_OVERLAPS = {0: _("At once"), 60: _("In an hour"), 24 * 60: _("In a day"), 7 * 24 * 60: _("In a week")}


class KeyForm(Form):
    name = forms.CharField(label=_("Name"), max_length=254, help_text=_("What will use it."))
    scopes = forms.ChoiceField(label=_("What it may do"), choices=_SCOPES, required=False)
    assistant = forms.ChoiceField(label=_("Only through this assistant"), required=False)
    tokens_per_day = forms.IntegerField(label=_("Tokens a day"), required=False, min_value=1)
    expires_at = DateField(label=_("Valid until"))
    max_sensitivity = LabelField(_("No limit"), label=_("Highest sensitivity"))
    collections = Checkboxes(label=_("Only these collections"))
    read_only = forms.BooleanField(label=_("Read-only"), required=False)

    def fit(self, actor: Actor) -> None:
        self.offer("collections", by_name(collection_list(actor=actor)))
        self.offer("assistant", [(each.id, each.name) for each in assistant_list(actor=actor)], _("No limit"))

    def clean_scopes(self) -> list[str]:
        return [self.cleaned_data["scopes"]] if self.cleaned_data["scopes"] else []


class AnyKeyForm(KeyForm):
    field_order = ["user"]
    user = UserField(label=_("User"), help_text=_("The person or agent whom the key acts as."))
    requests_per_minute = forms.IntegerField(label=_("Requests a minute"), required=False, min_value=1)
    person_requests_per_minute = forms.IntegerField(
        label=_("Requests a minute for each employee"),
        required=False,
        min_value=1,
        help_text=_("Left empty, half of the key's."),
    )
    delegate = forms.BooleanField(
        label=_("Acts for employees"),
        required=False,
        help_text=_("Each call names a person in X-On-Behalf-Of, and gets what that person may read."),
    )
    delegate_roles = Checkboxes(label=_("Only for people with one of these roles"))

    def fit(self, actor: Actor) -> None:
        super().fit(actor)
        self.offer("delegate_roles", role_names(actor, everyone=False))


class RotationForm(Form):
    overlap_minutes = forms.TypedChoiceField(
        label=_("The old secret stops working"), choices=_OVERLAPS, coerce=int, initial=24 * 60
    )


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
    names = {each.id: each.name for each in assistant_list(actor=request.actor)}
    for key in page.rows:
        key.assistant_name = names.get(key.assistant_id)
    used = last_uses(page.rows)
    rows_shown = [(key, used.get(key.id)) for key in page.rows]
    return show(request, "keys", page=page, rows=rows_shown, stopped=stopped, everyones=everyones)


def create(request: Request) -> HttpResponse:
    return _create(request, KeyForm(request), "keys")


def create_for_other(request: Request) -> HttpResponse:
    return _create(request, AnyKeyForm(request), "all_keys")


def _create(request: Request, form: KeyForm, listed_at: str) -> HttpResponse:
    if form.is_valid():
        with form.showing_refusals():
            key, secret = keys.key_create(actor=request.actor, data=keys.NewKey(**form.filled))
            return _made(request, key, secret, listed_at)
    return show(request, "form", form=form, title=_("New API key"), submit=_("Create"), cancel=listed_at)


def _made(request: Request, key: ApiKey, secret: str, listed_at: str) -> HttpResponse:
    made = {"key": key, "secret": secret, "address": settings.PUBLIC_URL, "listed_at": listed_at}
    return shown_once(request, show(request, "key_made", **made))


def _list_of(actor: Actor, key: ApiKey) -> str:
    return "all_keys" if actor.can(Capability.ADMIN) and key.user_id != actor.user_id else "keys"


def _limits_of(actor: Actor, key: ApiKey) -> dict[str, Any]:
    plain = ("name", "read_only", "tokens_per_day", "requests_per_minute", "person_requests_per_minute")
    collections = collection_list(actor=actor).filter(id__in=key.collection_ids or ())
    roles = role_list(actor=actor).filter(id__in=key.delegate_role_ids or ())
    return forms.model_to_dict(key, plain) | {
        "scopes": scope_names(key.scope)[-1],
        "assistant": key.assistant_id,
        "expires_at": key.expires_at and timezone.localdate(key.expires_at),
        "max_sensitivity": None if key.max_sensitivity is None else label_of(key.max_sensitivity),
        "collections": list(collections.values_list("id", flat=True)),
        "delegate_roles": list(roles.values_list("name", flat=True)),
    }


def edit(request: Request, key_id: UUID) -> HttpResponse:
    actor = request.actor
    key = keys.key_get(actor=actor, key_id=key_id)
    form = (AnyKeyForm if actor.can(Capability.ADMIN) else KeyForm)(request, _limits_of(actor, key))
    fixed = {"user", "delegate", *(() if key.delegate else ("delegate_roles", "person_requests_per_minute"))}
    form.drop(*fixed & form.fields.keys())
    if form.is_valid():
        with form.showing_refusals():
            typed = {name: None if value in ("", []) else value for name, value in form.changes.items()}
            if made := key.children.filter(revoked_at=None).count() * bool(typed.keys() - {"name"}):
                confirm(
                    request, [gettext("The keys that it made are narrowed too: %(count)d.") % {"count": made}]
                )
            keys.key_update(actor=actor, key_id=key_id, changes=keys.KeyChanges(**typed))
            return done(request, _("Saved."), _list_of(actor, key))
    lead = _("A key can only be narrowed. For more, make a new one.")
    return show(
        request, "form", form=form, title=key.name or key.prefix, lead=lead, cancel=_list_of(actor, key)
    )


def rotate(request: Request, key_id: UUID) -> HttpResponse:
    key, form = keys.key_get(actor=request.actor, key_id=key_id), RotationForm(request)
    listed_at = _list_of(request.actor, key)
    if form.is_valid():
        with form.showing_refusals():
            data = keys.Rotation(**form.cleaned_data)
            return _made(request, *keys.key_rotate(actor=request.actor, key_id=key_id, data=data), listed_at)
    lead = _("It gets a new secret, and keeps its limits and usage.")
    page = {"title": key.name or key.prefix, "lead": lead, "submit": _("Rotate"), "cancel": listed_at}
    return show(request, "form", form=form, **page)


@require_POST
def take_over(request: Request, key_id: UUID) -> HttpResponse:
    keys.key_take_over(actor=request.actor, key_id=key_id)
    return back(request, _("You now answer for this key."), "all_keys")


@require_POST
def revoke(request: Request, key_id: UUID) -> HttpResponse:
    keys.key_revoke(actor=request.actor, key_id=key_id)
    return back(request, _("The key is revoked."), "keys")
