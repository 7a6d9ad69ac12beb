"""Connections to other systems, and the accounts and groups in them."""

from typing import Any, get_origin
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.errors import NotFound
from accounts.identity import linking
from accounts.models import Connection
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Checkboxes, Form, LinesField, TextField, UserField, role_names
from knowgate.web.paging import page_of
from knowgate.web.problems import in_words
from knowgate.web.responses import back, done, show
from knowgate.web.service_words import translated
from knowgate.web.stack import Request
from knowledge.sync import connections
from knowledge.sync.connectors.kinds import KINDS

KIND_NAMES = {
    "ldap": "LDAP / Active Directory",
    "smb": "SMB",
    "git": "Git",
    "sharepoint": "SharePoint / OneDrive",
    "confluence": "Confluence",
}
_ADDRESSES = {
    "ldap": "ldaps://dc1.corp.example",
    "smb": "smb://files.corp.example/docs",
    "git": "https://git.example/team/docs",
    "sharepoint": "https://example.sharepoint.com",
    "confluence": "https://example.atlassian.net/wiki",
}
# In the order of the form: each setting's label and help.
_SETTINGS: dict[str, tuple[Any, Any]] = {
    "url": (_("Address"), ""),
    "tenant_id": (_("Directory (tenant) ID"), ""),
    "client_id": (_("Client ID"), ""),
    "username": (_("Service account"), _("For Confluence Cloud, its email address. For Data Center, none.")),
    "password": (_("Password or token"), ""),
    "certificate": (_("Certificate with its private key"), _("In PEM form.")),
    "client_secret": (_("Client secret"), _("In place of a certificate. Site groups then admit nobody.")),
    "ca_certificate": (
        _("Certificate authority"),
        _("In PEM form, if the server's certificate is from your own."),
    ),
    "directory": (_("Directory"), _("The LDAP connection of the share's domain, if there are several.")),
    "share_readers": (
        _("Whom the share admits"),
        _("As on its Share Permissions tab, one to a line. Often Everyone."),
    ),
    "share_denied": (_("Whom the share denies"), ""),
    "local_groups": (
        _("The server's own groups"),
        _("One to a line, such as S-1-5-32-545 = Domain Users; ann"),
    ),
    "user_groups": (_("Groups that may use Confluence"), ""),
    "base_dn": (_("Base DN"), _("Where the people are. Empty takes the whole directory.")),
    "user_filter": (_("Filter for people"), ""),
    "create_users": (_("Make a user for each account"), ""),
    "sign_in": (_("People sign in with their directory password"), ""),
    "trust_email": (
        _("Link accounts to users by email address"),
        _("Only if people cannot choose their own."),
    ),
    "start_tls": (_("Use StartTLS on ldap://"), ""),
    "encrypt": (_("Require encryption"), ""),
    "check_every_item": (_("Ask for each file's permissions, also where it inherits"), ""),
    "groups_minutes": (_("Minutes between readings of the groups"), ""),
    "max_age_hours": (_("Hours until unconfirmed permissions close"), ""),
    "file_url": (_("Address of a file"), "https://git.example/team/docs/blob/{branch}/{path}"),
    "api_url": (_("Address of the API"), _("Only for a token with scopes.")),
    "graph_url": (_("Address of Microsoft Graph"), ""),
    "login_url": (_("Address for signing in"), ""),
}


class _GroupsField(LinesField):
    def prepare_value(self, value: Any) -> Any:
        lines = (
            [f"{sid} = {'; '.join(names)}" for sid, names in value.items()]
            if isinstance(value, dict)
            else value
        )
        return super().prepare_value(lines)

    def clean(self, value: Any) -> Any:
        pairs = (line.partition("=")[::2] for line in super().clean(value))
        return {
            sid.strip(): [name.strip() for name in names.split(";") if name.strip()] for sid, names in pairs
        }


class ConnectionForm(Form):
    name = forms.CharField(label=_("Name"), max_length=254)

    def __init__(self, request: Request, kind: str, stored: Connection | None = None) -> None:
        self.model = KINDS[kind].settings
        defaults = {
            name: field.default for name, field in self.model.model_fields.items() if not field.is_required()
        }
        super().__init__(request, defaults | ({"name": stored.name, **stored.settings} if stored else {}))
        for name in (name for name in _SETTINGS if name in self.model.model_fields):
            self.fields[name] = field = self._field(name)
            field.label, field.help_text = _SETTINGS[name]
            field.required = self.model.model_fields[name].is_required()
            if stored and name in self.model.secret_fields:
                field.required, field.help_text = False, _("Empty keeps the one that is stored.")
        self.fields["url"].help_text = _("Such as %(example)s") % {"example": _ADDRESSES[kind]}
        if kind != "confluence" and "username" in self.fields:
            self.fields["username"].help_text = ""

    def _field(self, name: str) -> forms.Field:
        shape = self.model.model_fields[name].annotation
        if name in self.model.secret_fields:
            widget = (
                _Unrepeated({"rows": 3})
                if name == "certificate"
                else forms.PasswordInput({"autocomplete": "off"})
            )
            return forms.CharField(strip=False, widget=widget)
        by_shape: dict[Any, Any] = {
            bool: forms.BooleanField,
            int: forms.IntegerField,
            list: LinesField,
            dict: _GroupsField,
        }
        return by_shape.get(
            get_origin(shape) or shape, TextField if name == "ca_certificate" else forms.CharField
        )()

    @property
    def settings(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if name != "name"}
        return {
            name: None if value == "" else value
            for name, value in given.items()
            if value or name not in self.model.secret_fields
        }


class _Unrepeated(forms.Textarea):
    """A form that was refused must not send a private key back."""

    def format_value(self, value: Any) -> None:
        return None


class PrincipalForm(Form):
    user = UserField(label=_("User"), required=False, help_text=_("Empty unlinks the account."))
    roles = Checkboxes(label=_("Roles"))


def index(request: Request) -> HttpResponse:
    page = page_of(request, connections.connection_list(actor=request.actor).order_by("name"))
    rows = [(view, KIND_NAMES[view.kind]) for view in connections.connection_views(page.rows)]
    return show(request, "connections", page=page, connections=rows, kinds=KIND_NAMES)


def create(request: Request) -> HttpResponse:
    kind: Any = request.GET.get("kind", "ldap")
    if kind not in KINDS:
        raise NotFound("kind of connection")
    form = ConnectionForm(request, kind)
    if form.is_valid():
        with form.showing_refusals():
            data = connections.NewConnection(
                name=form.cleaned_data["name"], kind=kind, settings=form.settings
            )
            return _tested(request, connections.connection_create(actor=request.actor, data=data).id)
    title = _("New connection")
    return show(
        request,
        "form",
        form=form,
        title=title,
        lead=KIND_NAMES[kind],
        submit=_("Save and test"),
        cancel="connections",
    )


def detail(request: Request, connection_id: UUID) -> HttpResponse:
    connection = connections.connection_get(actor=request.actor, reference=connection_id)
    form = ConnectionForm(request, connection.kind, connection)
    if form.is_valid():
        with form.showing_refusals():
            changes = connections.ConnectionChanges(name=form.cleaned_data["name"], settings=form.settings)
            connections.connection_update(actor=request.actor, connection_id=connection_id, changes=changes)
            return _tested(request, connection_id)
    view = connections.connection_view(connection)
    return show(request, "connection", connection=view, kind=KIND_NAMES[view.kind], form=form)


@require_POST
def test(request: Request, connection_id: UUID) -> HttpResponse:
    return _tested(request, connection_id)


def _tested(request: Request, connection_id: UUID) -> HttpResponse:
    result = connections.connection_test(actor=request.actor, connection_id=connection_id)
    if result.ok:
        return done(
            request, f"{_('The connection works.')} {translated(result.detail)}", "connection", connection_id
        )
    messages.error(request, in_words(result.code or "", result.detail))
    return redirect("connection", connection_id)


@require_POST
def refresh(request: Request, connection_id: UUID) -> HttpResponse:
    connections.connection_refresh(actor=request.actor, connection_id=connection_id)
    return back(request, _("A sync is queued."), "connection", connection_id)


@require_POST
def delete(request: Request, connection_id: UUID) -> HttpResponse:
    with confirmed(request, people=True) as further:
        connections.connection_delete(actor=request.actor, connection_id=connection_id)
        further.append(_("The connection is deleted for good, with its links from accounts to users."))
    return done(request, _("Deleted."), "connections")


def principals(request: Request, connection_id: UUID) -> HttpResponse:
    connection = connections.connection_get(actor=request.actor, reference=connection_id)
    shown = request.GET.get("show", "account")
    filters = linking.PrincipalFilters(
        kind="group" if shown == "group" else "account",
        unlinked=shown == "unlinked",
        name="".join(filter(str.isprintable, request.GET.get("name", ""))).strip()[:254] or None,
    )
    rows = linking.principal_list(actor=request.actor, connection=connection, filters=filters)
    page = page_of(request, rows.order_by("name", "id"))
    views = linking.principal_views(page.rows)
    gives_roles = connection.realm.kind == Connection.Kind.LDAP
    return show(
        request,
        "principals",
        connection=connection,
        page=page,
        principals=views,
        shown=shown,
        gives_roles=gives_roles,
    )


def principal(request: Request, connection_id: UUID, principal_id: UUID) -> HttpResponse:
    actor = request.actor
    connection = connections.connection_get(actor=actor, reference=connection_id)
    view = linking.principal_view(
        linking.principal_get(actor=actor, connection=connection, principal_id=principal_id)
    )
    form = PrincipalForm(request, {"user": view.user or view.suggested_user, "roles": view.roles})
    form.offer("roles", role_names(actor, everyone=False))
    form.drop("roles" if view.kind == "account" else "user")
    if form.is_valid():
        with form.showing_refusals():
            changes = linking.PrincipalChanges(
                **{name: None if v == "" else v for name, v in form.cleaned_data.items()}
            )
            with confirmed(request, people=True):
                linking.principal_update(
                    actor=actor, connection=connection, principal_id=principal_id, changes=changes
                )
            return done(request, _("Saved."), "principals", connection_id)
    return show(
        request,
        "form",
        form=form,
        title=view.name,
        cancel_to=reverse("principals", args=[connection_id]),
        lead=" · ".join(filter(None, (view.login, view.email, view.key))),
    )
