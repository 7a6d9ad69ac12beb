"""A tenant's identity provider: its settings, its groups' roles, and whom its claims stand for."""

import time
from collections.abc import Iterable
from copy import copy
from typing import Annotated, Any
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field, StringConstraints, ValidationError

from accounts.actor import Actor, users_called
from accounts.administration import admin_roles, administering, keeping_an_admin
from accounts.audit import audit_change, audit_system_change
from accounts.claims import Claims, claimed_groups, has_groups_elsewhere, subject_of, verified_email
from accounts.domains import Domain, is_personal, is_shared, is_within
from accounts.encryption import encrypt
from accounts.errors import Conflict, Invalid, NotFound, Unauthenticated
from accounts.inputs import MAX_LIST_ITEMS, Input, Name
from accounts.levels import Capability
from accounts.models import GroupMapping, IdentityProvider, Membership, ProviderIdentity, Role, User
from accounts.outbound import check_host
from accounts.provisioned_roles import follow_mappings
from accounts.roles import roles_named
from accounts.users import NewUser, memberships_set, sessions_end, user_apply

_Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500, pattern=r"^[^\x00-\x1f]*$")]
_Entry = Annotated[_Line, StringConstraints(min_length=1)]
_KEPT = "Left out, it keeps its value."
# Those fields, as they are for a new issuer.
_TOKEN_DEFAULTS = {"other_audiences": [], "other_issuers": [], "token_scopes": "", "subject_claim": "sub"}


class ProviderInput(Input):
    name: Name
    issuer: _Line
    client_id: Name
    client_secret: str | None = Field(None, max_length=1024, description="Left out, it keeps its value.")
    audience: _Line = ""
    other_audiences: list[_Entry] = Field([], max_length=20, description=f"Beside `audience`. {_KEPT}")
    other_issuers: list[_Entry] = Field(
        [], max_length=5, description=f"Their access tokens count too, for the same people. {_KEPT}"
    )
    token_scopes: str = Field(
        "", max_length=500, pattern=r"^[ !#-\[\]-~]*$", description=f"What MCP clients ask for. {_KEPT}"
    )
    subject_claim: Name = Field("sub", description=f"`oid` for Entra ID, and `uid` for Okta. {_KEPT}")
    scopes: _Line = "openid profile email"
    groups_claim: Name = "groups"
    enabled: bool = True
    create_users: bool = True
    allowed_domains: list[Domain] | None = Field(
        None,
        min_length=1,
        max_length=MAX_LIST_ITEMS,
        description="Only verified addresses in these domains get in. Left out, it keeps its value; null is no limit.",
    )
    trust_email: bool = False
    allow_passwords: bool = True


class NewMapping(Input):
    group: Name
    role: Name


def provider_get(*, actor: Actor) -> IdentityProvider | None:
    actor.require(Capability.ADMIN)
    return IdentityProvider.objects.filter(tenant=actor.tenant_id).first()


def provider_save(*, actor: Actor, data: ProviderInput) -> IdentityProvider:
    with administering(actor):
        _check_issuer(data.issuer)
        if "openid" not in data.scopes.split():
            raise Invalid("The scopes must include openid.")
        provider = provider_get(actor=actor) or IdentityProvider(tenant_id=actor.tenant_id)
        before = copy(provider)
        if provider.issuer.rstrip("/") != data.issuer.rstrip("/"):
            check_host(urlsplit(data.issuer).hostname or "")
            provider.issuer_is_guarded = True
        if provider.issuer and provider.issuer.rstrip("/") != data.issuer.rstrip("/"):
            # Another issuer has other subjects, and must not be sent this one's secret.
            _forget_identities(actor, provider)
            provider.client_secret = ""
            vars(provider).update(_TOKEN_DEFAULTS)
        kept = {"client_secret", "allowed_domains", *(_TOKEN_DEFAULTS.keys() - data.model_fields_set)}
        for field, value in data.model_dump(exclude=kept).items():
            setattr(provider, field, value)
        _check_other_issuers(provider, before)
        if before.subject_claim not in ("sub", provider.subject_claim):
            # No token has the old subjects under the new claim. People are found by their address again.
            provider.identities.all().delete()
        if data.client_secret is not None:
            provider.client_secret = encrypt(data.client_secret)
        if data.given("allowed_domains"):
            provider.allowed_domains = data.allowed_domains
        _check_shared(provider)
        provider.save()
        _end_withdrawn_sessions(actor, before, provider)
        audit_change(actor=actor, action="provider.update", target=None, enabled=provider.enabled)
    return provider


def provider_delete(*, actor: Actor) -> None:
    with administering(actor):
        provider = provider_get(actor=actor)
        if provider is None:
            raise NotFound("identity provider")
        _forget_identities(actor, provider)
        provider.delete()
        audit_change(actor=actor, action="provider.delete", target=None)


def _check_other_issuers(provider: IdentityProvider, before: IdentityProvider) -> None:
    for issuer in set(provider.other_issuers) - set(before.other_issuers):
        _check_issuer(issuer)
        check_host(urlsplit(issuer).hostname or "")
        if is_shared(issuer):
            raise Invalid(f"Anyone can get an account at {issuer}, so it cannot be a further issuer.")


def _check_shared(provider: IdentityProvider) -> None:
    if not provider.enabled or not is_shared(provider.issuer):
        return
    if provider.create_users and not provider.allowed_domains:
        raise Invalid(
            "Anyone can get an account at this issuer. Give allowed_domains, or turn create_users off.",
            code="domains_required",
        )
    if provider.trust_email:
        raise Invalid(
            "Anyone can choose their address at this issuer, so trust_email must be off.",
            code="shared_issuer",
        )


def _colleagues(actor: Actor) -> QuerySet[User]:
    """The admin who is changing the provider stays signed in, to undo a mistake."""
    return User.objects.filter(tenant=actor.tenant_id).exclude(id=actor.user_id)


def _end_withdrawn_sessions(actor: Actor, before: IdentityProvider, now: IdentityProvider) -> None:
    """Whoever may have signed in by a way that is now closed signs in again."""
    narrowed = now.allowed_domains and not (
        before.allowed_domains and set(before.allowed_domains) <= set(now.allowed_domains)
    )
    if narrowed or (before.enabled and not now.enabled):
        sessions_end(_colleagues(actor).filter(identity__provider=now))
    if now.enabled and not now.allow_passwords and (before.allow_passwords or not before.enabled):
        with_password = _colleagues(actor).exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
        sessions_end(with_password.exclude(groups__in=admin_roles(actor.tenant_id)))


def _forget_identities(actor: Actor, provider: IdentityProvider) -> None:
    sessions_end(_colleagues(actor).filter(identity__provider=provider))
    provider.identities.all().delete()
    Membership.objects.filter(user__tenant=provider.tenant_id, origin=Membership.Origin.OIDC).delete()


def _check_issuer(issuer: str) -> None:
    schemes = ("https", "http") if settings.OIDC_ALLOW_HTTP else ("https",)
    try:
        parts = urlsplit(issuer)
    except ValueError:
        raise Invalid("The issuer is not an address.") from None
    if parts.scheme not in schemes or not parts.hostname or parts.username or set(issuer) & set("?# "):
        raise Invalid("The issuer must be an https:// address without a query.")
    if "/.well-known/" in issuer:
        raise Invalid("Give the issuer itself, without /.well-known/openid-configuration.")


def mapping_list(*, actor: Actor) -> QuerySet[GroupMapping]:
    actor.require(Capability.ADMIN)
    return GroupMapping.objects.filter(tenant=actor.tenant_id).select_related("role").order_by("group", "id")


def mapping_create(*, actor: Actor, data: NewMapping) -> GroupMapping:
    with administering(actor):
        role = roles_named(actor.tenant_id, [data.role])[0]
        if role.name == Role.EVERYONE:
            raise Invalid("Every person has the role everyone already.")
        mapping, _ = GroupMapping.objects.get_or_create(
            tenant_id=actor.tenant_id, group=data.group, role=role
        )
        audit_change(actor=actor, action="mapping.create", target=role.id, group=data.group)
        follow_mappings(role)
    return mapping


def mapping_delete(*, actor: Actor, data: NewMapping) -> None:
    with administering(actor):
        role = roles_named(actor.tenant_id, [data.role])[0]
        if not mapping_list(actor=actor).filter(group=data.group, role=role).delete()[0]:
            raise NotFound("mapping")
        # Who came through which group is not stored. Members of another mapped group regain it at sign-in.
        role.memberships.filter(origin=Membership.Origin.OIDC).delete()
        audit_change(actor=actor, action="mapping.delete", target=role.id, group=data.group)
        follow_mappings(role)


def roles_for_groups(tenant_id: UUID, groups: Iterable[str]) -> list[Role]:
    """Names match exactly: a provider may let anyone create a group that differs only in case."""
    wanted = set(groups)
    mappings = GroupMapping.objects.filter(tenant=tenant_id).select_related("role")
    return list({mapping.role for mapping in mappings if mapping.group in wanted})


def user_for_claims(provider: IdentityProvider, claims: Claims, *, sign_in: bool) -> User:
    """The active person whom verified claims stand for, with their mapped roles brought up to date.

    Only a sign-in creates a user, and only there does an absent groups claim mean no groups: access
    tokens often leave it out. Nothing is written when nothing changed.
    """
    subject = subject_of(provider, claims, sign_in=sign_in)
    user = User.objects.filter(identity__provider=provider, identity__subject=subject).first()
    provisioned = None if user else _provisioned_as(provider, subject)
    _check_domain(provider, claims, None if sign_in else user or provisioned)
    if not user and sign_in:
        user = _carry_over(provider, claims.get("sub"), subject)
    open_to_anyone = is_shared(provider.issuer) and not provider.allowed_domains
    may_create = sign_in and provider.create_users and not open_to_anyone
    if not user:
        with transaction.atomic():
            user = _link(provider, subject, provisioned or _account(provider, subject, claims, may_create))
    if not user.is_active or user.kind != User.Kind.PERSON:
        raise Unauthenticated("This account is deactivated.")
    groups = claimed_groups(provider, claims)
    if has_groups_elsewhere(provider, claims):
        if sign_in:
            audit_system_change(tenant_id=user.tenant_id, action="user.groups_unknown", target=user.id)
    elif groups is not None or sign_in:
        _follow_groups(user, groups or [], None if sign_in else claims.get("iat", 0))
    return user


def _provisioned_as(provider: IdentityProvider, subject: str) -> User | None:
    """By SCIM's `externalId`. Never for `sub`, which at some providers is a name that people choose."""
    if provider.subject_claim == "sub":
        return None
    people = User.objects.filter(tenant=provider.tenant_id, provisioned__external_id=subject, identity=None)
    found = list(people[:2])
    return found[0] if len(found) == 1 else None


def _carry_over(provider: IdentityProvider, sub: Any, subject: str) -> User | None:
    """Someone who was linked by `sub` before another claim was chosen."""
    if (
        isinstance(sub, str)
        and sub != subject
        and provider.identities.filter(subject=sub).update(subject=subject)
    ):
        return provider.identities.get(subject=subject).user
    return None


def _check_domain(provider: IdentityProvider, claims: Claims, token_holder: User | None) -> None:
    """Access tokens often carry no address, so the one on record counts for a holder who is known."""
    if provider.allowed_domains is None:
        return
    email = verified_email(provider, claims) or (token_holder and token_holder.email)
    if not is_within(email, provider.allowed_domains) or is_personal(provider.issuer, claims):
        raise Unauthenticated(
            "Your account is not a verified one of this organisation's domains.", code="domain_not_allowed"
        )


def _account(provider: IdentityProvider, subject: str, claims: Claims, may_create: bool) -> User:
    """The person with the verified address, or else a new one."""
    email = verified_email(provider, claims)
    try:
        profile = NewUser(
            username=claims.get("preferred_username") or email or f"user-{subject}"[:254],
            email=email,
            display_name=claims.get("name"),
        )
    except ValidationError:
        raise Unauthenticated("The identity provider sent a name or address that cannot be used.") from None
    # Never by username: people choose their own at many providers.
    user = users_called(provider.tenant_id, profile.email).first() if profile.email else None
    if user is None and may_create:
        user = User(tenant_id=provider.tenant_id, password=make_password(None))
        try:
            detail = user_apply(user, profile, Membership.Origin.OIDC)
        except (Conflict, Invalid):
            raise Unauthenticated("Your username is not available here. Ask an admin to add you.") from None
        audit_system_change(tenant_id=user.tenant_id, action="user.create", target=user.id, **detail)
    if user is None or user.kind != User.Kind.PERSON:
        raise Unauthenticated("You have no account here. Ask an admin to add you.")
    return user


def _link(provider: IdentityProvider, subject: str, user: User) -> User:
    identity, _ = ProviderIdentity.objects.get_or_create(
        user=user, defaults={"provider": provider, "subject": subject}
    )
    if identity.subject != subject:
        raise Unauthenticated("Your address belongs to another account at the identity provider.")
    audit_system_change(tenant_id=user.tenant_id, action="user.link", target=user.id)
    return user


def _follow_groups(user: User, groups: list[str], issued_at: float | None) -> None:
    """A token that predates the last change would undo it. A sign-in, with no `issued_at`, is always news."""
    roles = roles_for_groups(user.tenant_id, groups)
    held = user.memberships.filter(origin=Membership.Origin.OIDC).values_list("role", flat=True)
    if {role.id for role in roles} == set(held):
        return
    try:
        with keeping_an_admin(user.tenant_id):
            identity = ProviderIdentity.objects.filter(user=user)
            if issued_at is not None and identity.filter(groups_changed_at__gt=issued_at).exists():
                return
            identity.update(groups_changed_at=int(time.time()) if issued_at is None else issued_at)
            memberships_set(user, roles, Membership.Origin.OIDC)
            audit_system_change(
                tenant_id=user.tenant_id,
                action="user.update",
                target=user.id,
                roles=[str(role.id) for role in roles],
                origin=str(Membership.Origin.OIDC),
            )
    except Conflict:
        raise Unauthenticated(
            "Your groups would leave nobody as admin. Run `knowgate recover` on the server."
        ) from None
