"""API keys. Only a hash is stored, so a key is shown once."""

import hashlib
import secrets
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from accounts.actor import Actor, actor_for_key, users_called
from accounts.audit import audit_change
from accounts.errors import Forbidden, Invalid, NotFound, Unauthenticated
from accounts.inputs import MAX_LIST_ITEMS, EndTime, Input, Name, Reference, as_uuid
from accounts.levels import Capability, Label, Sensitivity
from accounts.models import ApiKey, User
from accounts.roles import roles_named
from accounts.users import user_named

KEY_PREFIX = "kg_"


class NewKey(Input):
    user: Reference | None = Field(None, description="Whom the key acts as. The caller, if left out.")
    name: str = Field("", max_length=254)
    delegate: bool = False
    delegate_roles: list[Name] | None = Field(None, max_length=MAX_LIST_ITEMS)
    max_sensitivity: Label | None = None
    collections: list[Reference] | None = Field(None, max_length=MAX_LIST_ITEMS)
    read_only: bool = False
    requests_per_minute: int | None = Field(None, ge=1, le=1_000_000)
    expires_at: EndTime | None = None


def _digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would buy nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def key_find(secret: str) -> ApiKey:
    key = ApiKey.objects.select_related("user").filter(digest=_digest(secret)).first()
    if key is None or not key.is_usable:
        raise Unauthenticated("The API key is unknown, revoked or expired.")
    return key


def key_authenticate(secret: str, on_behalf_of: str | None = None) -> Actor:
    return actor_for_key(key_find(secret), on_behalf_of)


def key_list(*, actor: Actor) -> QuerySet[ApiKey]:
    keys = ApiKey.objects.filter(user__tenant=actor.tenant_id, revoked_at=None).select_related("user")
    if actor.can(Capability.ADMIN):
        return keys
    return keys.filter(user=actor.user_id) if actor.may_make_keys else keys.none()


def key_get(*, actor: Actor, key_id: UUID) -> ApiKey:
    key = key_list(actor=actor).filter(id=key_id).first()
    if key is None:
        raise NotFound("key")
    return key


@transaction.atomic
def key_create(*, actor: Actor, data: NewKey) -> tuple[ApiKey, str]:
    owner = _owner(actor, data)
    if data.delegate_roles and not data.delegate:
        raise Invalid("delegate_roles needs delegate: true.")
    if not all(map(as_uuid, data.collections or [])):
        raise Invalid("collections: give the collections' ids.")
    roles = roles_named(actor.tenant_id, data.delegate_roles or [])
    secret = KEY_PREFIX + secrets.token_urlsafe(32)
    key = ApiKey.objects.create(
        user=owner,
        name=data.name,
        prefix=secret[:9],
        digest=_digest(secret),
        delegate=data.delegate,
        delegate_role_ids=[str(role.id) for role in roles] or None,
        collection_ids=data.collections,
        max_sensitivity=Sensitivity.of(data.max_sensitivity) if data.max_sensitivity else None,
        read_only=data.read_only,
        requests_per_minute=data.requests_per_minute,
        # A key cannot outlive the key that made it.
        expires_at=min(filter(None, (data.expires_at, actor.key_expires_at)), default=None),
    )
    audit_change(actor=actor, action="key.create", target=key.id, user=str(owner.id), delegate=key.delegate)
    return key, secret


def _owner(actor: Actor, data: NewKey) -> User:
    if not actor.may_make_keys:
        raise Forbidden("A narrowed or delegating key cannot make keys.")
    name = data.user or str(actor.user_id)
    for_self = users_called(actor.tenant_id, name).filter(id=actor.user_id).exists()
    if data.delegate or data.requests_per_minute or not for_self:
        actor.require(Capability.ADMIN)
    return user_named(actor.tenant_id, name)


@transaction.atomic
def key_revoke(*, actor: Actor, key_id: UUID) -> None:
    key = key_get(actor=actor, key_id=key_id)
    key.revoked_at = timezone.now()
    key.save(update_fields=["revoked_at"])
    audit_change(actor=actor, action="key.revoke", target=key.id)
