"""People and agents."""

from contextlib import nullcontext
from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import get_language_from_request
from django.utils.translation import gettext_lazy as _

from accounts import password_links, users
from accounts.actor import Actor, is_admin
from accounts.models import PasswordLink, Role, User
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Checkboxes, EditForm, Filters, role_names
from knowgate.web.pages.account import password_field
from knowgate.web.pages.invitations import handed_out
from knowgate.web.paging import page_of
from knowgate.web.responses import done, show
from knowgate.web.stack import Request
from knowgate.web.vocabulary import choices

SUGGESTIONS = 10


class UserFilterForm(Filters):
    name = forms.CharField(
        label=_("Name"),
        required=False,
        max_length=254,
        widget=forms.SearchInput({"placeholder": _("Name or email")}),
    )
    role = forms.ChoiceField(label=_("Role"), required=False)

    def fit(self, actor: Actor) -> None:
        self.offer("role", role_names(actor), _("Any role"))


class UserForm(EditForm):
    username = forms.CharField(
        label=_("Username"), max_length=254, widget=forms.TextInput({"autocomplete": "off"})
    )
    display_name = forms.CharField(label=_("Full name"), required=False, max_length=254)
    email = forms.CharField(label=_("Email address"), required=False, max_length=254, widget=forms.EmailInput)
    kind = forms.ChoiceField(label=_("Type"), choices=choices(User.Kind.values))
    roles = Checkboxes(label=_("Roles"), help_text=_("Every person also has the role everyone."))
    invite = forms.BooleanField(
        label=_("Invite them"),
        required=False,
        help_text=_("They get a link that works once, and choose a password that you never see."),
    )
    password = password_field(
        _("New password"),
        required=False,
        help_text=_("Only if a link will not do. Setting one ends a lock-out and their sessions."),
    )
    is_active = forms.BooleanField(
        label=_("Active"),
        required=False,
        help_text=_("An inactive user cannot sign in, and their keys stop."),
    )

    def fit(self, actor: Actor) -> None:
        self.offer("roles", role_names(actor, everyone=False))


def _called(actor: Actor, name: str, role: str | None = None) -> QuerySet[User]:
    like = Q(username__icontains=name) | Q(display_name__icontains=name) | Q(email__icontains=name)
    return users.user_list(actor=actor, role=role).filter(like).order_by(Lower("username"))


def role_names_of(user: User) -> list[str]:
    return sorted({membership.role.name for membership in user.memberships.all()} - {Role.EVERYONE})


def index(request: Request) -> HttpResponse:
    form = UserFilterForm(request)
    rows = _called(request.actor, form.filled.get("name", ""), form.filled.get("role"))
    page = page_of(request, rows)
    links = PasswordLink.objects.filter(
        user__in=page.rows, user__last_login=None, expires_at__gt=timezone.now()
    )
    return show(
        request,
        "users",
        form=form,
        page=page,
        invited=set(links.values_list("user", flat=True)),
        rows=[(user, role_names_of(user)) for user in page.rows],
    )


def suggest(request: Request) -> HttpResponse:
    typed = request.GET.get(request.GET.get("field", "user"), "").replace("\0", "")[:254]
    return show(
        request, "parts/suggestions", users=_called(request.actor, typed).prefetch_related(None)[:SUGGESTIONS]
    )


def edit(request: Request, user_id: UUID | None = None) -> HttpResponse:
    actor = request.actor
    user = users.user_get(actor=actor, user_id=user_id) if user_id else None
    initial: dict[str, Any] = {"is_active": True, "invite": True}
    if user:
        initial = forms.model_to_dict(user, UserForm.base_fields, ["password"]) | {
            "roles": role_names_of(user)
        }
    form = UserForm(request, initial)
    if user:
        form.drop("invite")
    if form.is_valid():
        with form.showing_refusals():
            return _update(request, user, form) if user else _create(request, form)
    link = PasswordLink.objects.filter(user=user_id).first() if user else None
    return show(
        request,
        "user",
        form=form,
        title=user.display_name or user.username if user else _("New user"),
        person=user,
        cancel="users",
        may_have_link=user and password_links.may_use_password(user),
        link=link if link and password_links.is_live(link) else None,
        has_mail=password_links.mail_is_configured(),
    )


def _create(request: Request, form: UserForm) -> HttpResponse:
    fields = form.filled
    is_invited = fields.pop("invite") and "password" not in fields
    user = users.user_create(actor=request.actor, data=users.NewUser(**fields))
    invited = [user.id] if is_invited else []
    links = password_links.invite_all(
        actor=request.actor, user_ids=invited, language=get_language_from_request(request)
    )
    return handed_out(request, links, str(_("Saved.")))


def _update(request: Request, user: User, form: UserForm) -> HttpResponse:
    actor, changes = request.actor, users.UserChanges(**form.changes)
    # What is ticked on the form needs no repeating, unless it reaches further than it shows.
    reaches_further = changes.username or changes.given("email") or user.id == actor.user_id
    with confirmed(request, people=True) if reaches_further else nullcontext():
        saved = users.user_update(actor=actor, user_id=user.id, changes=changes)
    update_session_auth_hash(request, saved)
    return done(request, _("Saved."), "users" if is_admin(actor.user_id) else "search")
