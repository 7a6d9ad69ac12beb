"""The tenant's identity provider, and the roles that its groups give."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import providers
from accounts.actor import Actor
from accounts.models import IdentityProvider
from accounts.provider_presets import preset_settings
from knowgate.http.addresses import mcp_address, sign_in_address
from knowgate.web.consequences import confirmed
from knowgate.web.forms import Filters, Form, LinesField, role_names
from knowgate.web.pages.account import password_field
from knowgate.web.responses import done, show
from knowgate.web.stack import Request


class ProviderForm(Form):
    name = forms.CharField(label=_("Name"), max_length=254, help_text=_("Shown on the sign-in button."))
    issuer = forms.CharField(
        label=_("Issuer"), max_length=500, widget=forms.URLInput({"placeholder": "https://"})
    )
    client_id = forms.CharField(label=_("Client ID"), max_length=254)
    client_secret = password_field(
        _("Client secret"), required=False, help_text=_("Empty keeps the stored one.")
    )
    scopes = forms.CharField(label=_("Scopes"), max_length=500)
    groups_claim = forms.CharField(label=_("Groups claim"), max_length=254)
    subject_claim = forms.CharField(
        label=_("Subject claim"),
        max_length=254,
        help_text=_("Names a person in every token: oid for Entra ID, uid for Okta, otherwise sub."),
    )
    audience = forms.CharField(
        label=_("API audience"),
        required=False,
        max_length=500,
        help_text=_("The API accepts the provider's access tokens for this audience. Empty accepts none."),
    )
    other_audiences = LinesField(label=_("Further API audiences"), rows=2)
    other_issuers = LinesField(
        label=_("Further issuers of access tokens"),
        rows=2,
        help_text=_("One on each line. They must know people by the same subjects."),
    )
    token_scopes = forms.CharField(
        label=_("Scopes for MCP clients"),
        required=False,
        max_length=500,
        help_text=_("What gets them a token for the API audience. Empty tells them the scopes above."),
    )
    enabled = forms.BooleanField(label=_("Enabled"), required=False)
    create_users = forms.BooleanField(label=_("Create users at their first sign-in"), required=False)
    allowed_domains = LinesField(
        label=_("Allowed domains"),
        rows=2,
        help_text=_(
            "One on each line. Only verified addresses in them get in. Needed for Google and the like."
        ),
    )
    trust_email = forms.BooleanField(
        label=_("Trust email addresses that are not marked as verified"),
        required=False,
        help_text=_("Only if people cannot choose their own address at the provider."),
    )
    allow_passwords = forms.BooleanField(
        label=_("Also allow passwords"), required=False, help_text=_("Admins keep theirs either way.")
    )


class PresetForm(Filters):
    preset = forms.ChoiceField(
        label=_("Provider"),
        choices=[
            ("entra", "Microsoft Entra ID"),
            ("okta", "Okta"),
            ("google", "Google"),
            ("keycloak", "Keycloak"),
        ],
    )
    where = forms.CharField(
        label=_("Your organisation there"),
        max_length=400,
        help_text=_(
            "Entra's directory ID, the address of Okta or of the Keycloak realm, or your domain at Google."
        ),
    )
    application = forms.CharField(label=_("Client ID"), max_length=254)

    def settings(self, slug: str, stored: IdentityProvider | None) -> dict[str, Any]:
        """A new issuer starts switched off, to be tested first."""
        if self.is_valid():
            with self.showing_refusals():
                kind, where, client_id = self.cleaned_data.values()
                chosen = preset_settings(kind, where=where, client_id=client_id, mcp_url=mcp_address(slug))
                is_same = stored is not None and stored.issuer.rstrip("/") == chosen["issuer"]
                return chosen if is_same else chosen | {"enabled": False}
        return {}


class MappingForm(Form):
    group = forms.CharField(label=_("Group at the provider"), max_length=254)
    role = forms.ChoiceField(label=_("Role"))

    def fit(self, actor: Actor) -> None:
        self.offer("role", role_names(actor, everyone=False), _("Choose…"))


def edit(request: Request) -> HttpResponse:
    actor, slug = request.actor, request.user.tenant.slug
    provider = providers.provider_get(actor=actor)
    preset_form = PresetForm(request, bind="preset" in request.GET)
    stored = forms.model_to_dict(provider or IdentityProvider(), exclude=["client_secret"])
    form = ProviderForm(request, stored | preset_form.settings(slug, provider))
    if form.is_valid():
        with form.showing_refusals():
            emptied: dict[str, Any] = {
                "allowed_domains": None,
                "other_audiences": [],
                "other_issuers": [],
                "token_scopes": "",
            }
            data = providers.ProviderInput(**emptied | form.filled)
            with confirmed(request, people=True) as further:
                saved = providers.provider_save(actor=actor, data=data)
                if provider and provider.issuer.rstrip("/") != saved.issuer.rstrip("/"):
                    further.append(
                        _(
                            "Each person is linked anew at their next sign-in, by their verified email address."
                        )
                    )
                if (
                    saved.enabled
                    and not saved.allow_passwords
                    and not (provider and provider.enabled and not provider.allow_passwords)
                ):
                    further.append(_("Everyone but admins loses their password sign-in, and is signed out."))
                if provider and provider.enabled and not saved.enabled:
                    further.append(
                        _("Everyone who came through this provider is signed out, and cannot come that way.")
                    )
            return done(request, _("Saved."), "provider")
    return show(
        request,
        "provider",
        form=form,
        preset_form=preset_form,
        is_set=provider is not None,
        mappings=providers.mapping_list(actor=actor),
        mapping_form=MappingForm(request, bind=False),
        sign_in_address=sign_in_address(slug),
        callback=settings.PUBLIC_URL + reverse("openid_connect_callback", args=[slug]),
    )


@require_POST
def delete(request: Request) -> HttpResponse:
    with confirmed(request, people=True) as further:
        providers.provider_delete(actor=request.actor)
        further.append(_("Nobody can sign in through this provider any more."))
    return done(request, _("Deleted."), "provider")


@require_POST
def add_mapping(request: Request) -> HttpResponse:
    with confirmed(request, people=True):
        providers.mapping_create(
            actor=request.actor, data=providers.NewMapping(**MappingForm(request).filled)
        )
    return done(request, _("Saved."), "provider")


@require_POST
def remove_mapping(request: Request) -> HttpResponse:
    mapping = providers.NewMapping(**MappingForm(request).filled)
    with confirmed(request, people=True) as further:
        providers.mapping_delete(actor=request.actor, data=mapping)
        further.append(_("The group %(group)s no longer gives the role %(role)s.") % mapping.model_dump())
        if providers.mapping_list(actor=request.actor).filter(role__name=mapping.role).exists():
            further.append(_("Members of another group that gives it get it back at their next sign-in."))
    return done(request, _("Deleted."), "provider")
