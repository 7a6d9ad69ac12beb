"""API keys. Only a hash is stored, so a key is shown once."""

import hashlib
import secrets
from datetime import timedelta
from itertools import chain, takewhile
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from accounts.actor import Actor, is_admin, users_called
from accounts.administration import administering
from accounts.audit import audit_change, changed, facts_of
from accounts.errors import Conflict, Forbidden, NotFound, Unauthenticated
from accounts.inputs import Input, Reference
from accounts.key_limits import STRICTER, KeyLimits, limit_columns, stricter
from accounts.levels import Capability, KeyScope
from accounts.models import ApiKey, Tenant, User
from accounts.refusals import audit_refusal
from accounts.users import user_named
from jobs.overtaking import urgent_transaction

KEY_PREFIX = "kg_"
# Every request checks the keys that made its key, so their number is bounded.
MAX_GENERATIONS = 10
MAX_OVERLAP_MINUTES = 30 * 24 * 60
_ALLOWANCES = ("requests_per_minute", "person_requests_per_minute", "tokens_per_day")
_AUDITED = ("name", *STRICTER, *_ALLOWANCES)


class NewKey(KeyLimits):
    user: Reference | None = Field(None, description="Whom the key acts as. The caller, if left out.")
    name: str = Field("", max_length=254)
    delegate: bool = False


class KeyChanges(KeyLimits):
    """What is left out stays. Only rates and the quota may rise, and only by an admin."""

    name: str | None = Field(None, max_length=254)


class Rotation(Input):
    overlap_minutes: int = Field(
        24 * 60, ge=0, le=MAX_OVERLAP_MINUTES, description="How long the old secret goes on working."
    )


def secret_digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would buy nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _new_secret(key: ApiKey) -> str:
    secret = KEY_PREFIX + secrets.token_urlsafe(32)
    key.prefix, key.digest = secret[:9], secret_digest(secret)
    return secret


def key_find(secret: str) -> ApiKey:
    digest = secret_digest(secret)
    key = ApiKey.with_lineage("digest", digest) or ApiKey.with_lineage("previous_digest", digest)
    if key:
        is_replaced = key.digest != digest and not (
            key.previous_until and key.previous_until > timezone.now()
        )
        if key.is_usable and not is_replaced:
            return key
        reason = "revoked" if key.revoked_at else "rotated" if is_replaced else "ended"
        audit_refusal("key", holder_of(key), reason=reason)
    raise Unauthenticated("The API key is unknown, revoked or expired.")


def holder_of(key: ApiKey) -> dict[str, UUID]:
    """For the audit trail, where there is no actor."""
    return {"tenant_id": key.user.tenant_id, "user_id": key.user_id, "key_id": key.id}


def key_allowances(key: ApiKey, default: int) -> dict[UUID, int]:
    """The keys whose requests a minute this one uses up, so that making keys gains nobody more."""
    allowances = {each.id: each.requests_per_minute for each in key.lineage if each.requests_per_minute}
    own = list(takewhile(lambda each: each.user_id == key.user_id, key.lineage))
    if allowances.keys().isdisjoint(each.id for each in own):
        return {own[-1].id: default} | allowances
    return allowances


def key_list(*, actor: Actor) -> QuerySet[ApiKey]:
    keys = ApiKey.objects.filter(user__tenant=actor.tenant_id, revoked_at=None)
    keys = keys.select_related("user", "parent__user", "sponsor")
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
    _lock_keys(actor)
    key = ApiKey(
        user=owner,
        parent=_parent(actor, generations=1),
        sponsor_id=_sponsor_id(actor, owner) if data.delegate else None,
        name=data.name,
        delegate=data.delegate,
        scope=KeyScope.ASK if data.delegate else KeyScope.MANAGE,
    )
    for column, value in limit_columns(actor, key, data).items():
        setattr(key, column, value)
    # A key cannot outlive the key that made it.
    key.expires_at = stricter("expires_at", key.expires_at, actor.key_expires_at)
    secret = _new_secret(key)
    key.save()
    limits = facts_of(key, _AUDITED)
    audit_change(
        actor=actor, action="key.create", target=key.id, user=str(owner.id), delegate=key.delegate, **limits
    )
    return key, secret


def _locked(actor: Actor, key_id: UUID) -> ApiKey:
    """One change to a tenant's keys at a time, so that a narrowing misses no key that is made meanwhile."""
    _lock_keys(actor)
    return key_get(actor=actor, key_id=key_id)


def _lock_keys(actor: Actor) -> None:
    Tenant.objects.select_for_update(no_key=True).get(id=actor.tenant_id)


@urgent_transaction()
def key_update(*, actor: Actor, key_id: UUID, changes: KeyChanges) -> ApiKey:
    """The keys that it made are narrowed with it."""
    key = _locked(actor, key_id)
    columns = limit_columns(actor, key, changes)
    for column, value in columns.items():
        held = getattr(key, column)
        is_narrower = value == held or (column in STRICTER and stricter(column, held, value) == value)
        if not is_narrower and column in _ALLOWANCES:
            actor.require(Capability.ADMIN)
        elif not is_narrower:
            raise Conflict("A key can only be narrowed. For more, make a new one.", code="cannot_widen")
    _save_changed(actor, key, columns | ({} if changes.name is None else {"name": changes.name}))
    inherited = columns.keys() & STRICTER.keys() - {"delegate_role_ids"}
    for child in ApiKey.objects.filter(id__in=chain(*_generations(key)[1:])):
        if (
            "assistant_id" in inherited
            and key.assistant_id
            and child.assistant_id not in (None, key.assistant_id)
        ):
            raise Conflict("A key that this one made is tied to another assistant.", code="other_assistant")
        _save_changed(actor, child, {c: stricter(c, getattr(child, c), columns[c]) for c in inherited})
    return key


def _save_changed(actor: Actor, key: ApiKey, columns: dict[str, Any]) -> None:
    before = facts_of(key, _AUDITED)
    for column, value in columns.items():
        setattr(key, column, value)
    key.save(update_fields=columns)
    if changes := changed(before, key):
        audit_change(actor=actor, action="key.update", target=key.id, changes=changes)


@urgent_transaction()
def key_rotate(*, actor: Actor, key_id: UUID, data: Rotation) -> tuple[ApiKey, str]:
    """A new secret for the same key. The caller learns it, so the key then depends on them as on its maker."""
    _require_key_maker(actor)
    key = _locked(actor, key_id)
    if key.delegate or key.requests_per_minute:
        actor.require(Capability.ADMIN)
    if not key.is_usable:
        raise Conflict("This key has ended. Make a new one.", code="key_ended")
    if key.id != actor.key_id:
        _adopt(actor, key)
    key.previous_digest = key.digest
    key.previous_until = timezone.now() + timedelta(minutes=data.overlap_minutes)
    secret = _new_secret(key)
    key.save(update_fields=["prefix", "digest", "previous_digest", "previous_until"])
    audit_change(actor=actor, action="key.rotate", target=key.id, overlap_minutes=data.overlap_minutes)
    return key, secret


def _require_key_maker(actor: Actor) -> None:
    if not actor.may_make_keys:
        raise Forbidden("A narrowed or delegating key, or an access token, cannot make keys.")


def _owner(actor: Actor, data: NewKey) -> User:
    _require_key_maker(actor)
    name = data.user or str(actor.user_id)
    for_self = users_called(actor.tenant_id, name).filter(id=actor.user_id).exists()
    if data.delegate or data.requests_per_minute or not for_self:
        actor.require(Capability.ADMIN)
    return user_named(actor.tenant_id, name)


def _sponsor_id(actor: Actor, owner: User) -> UUID:
    """An admin answers for their own delegating key, whoever made it for them."""
    return owner.id if owner.kind == User.Kind.PERSON and is_admin(owner.id) else actor.user_id


def _parent(actor: Actor, *, generations: int) -> ApiKey | None:
    parent = ApiKey.objects.get(id=actor.key_id) if actor.key_id else None
    if parent and len(parent.lineage) + generations > MAX_GENERATIONS:
        raise Conflict(
            f"At most {MAX_GENERATIONS} keys may each be made by the one before. Use the console, or an earlier key.",
            code="too_many_generations",
        )
    return parent


def _generations(key: ApiKey) -> list[list[UUID]]:
    """This key, those that it made, those that they made, and so on."""
    generations = [[key.id]]
    live = ApiKey.objects.filter(revoked_at=None).values_list("id", flat=True)
    while children := list(live.filter(parent__in=generations[-1])):
        generations.append(children)
    return generations


def _adopt(actor: Actor, key: ApiKey) -> None:
    generations = _generations(key)
    if any(actor.key_id in generation for generation in generations):
        raise Conflict("A key cannot take over itself, or one that made it.", code="own_key")
    key.parent = _parent(actor, generations=len(generations))
    key.sponsor_id = actor.user_id if key.delegate else None
    key.expires_at = min(filter(None, (key.expires_at, actor.key_expires_at)), default=None)
    key.save(update_fields=["parent", "sponsor", "expires_at"])


def key_take_over(*, actor: Actor, key_id: UUID) -> ApiKey:
    """From now on the key depends on this admin, as if they had made it."""
    with administering(actor):
        _require_key_maker(actor)
        key = key_get(actor=actor, key_id=key_id)
        _adopt(actor, key)
        audit_change(actor=actor, action="key.take_over", target=key.id)
    return key


@urgent_transaction()
def key_revoke(*, actor: Actor, key_id: UUID) -> None:
    """The keys that it made go with it."""
    for generation in _generations(key_get(actor=actor, key_id=key_id)):
        ApiKey.objects.filter(id__in=generation).update(revoked_at=timezone.now())
        for revoked in generation:
            audit_change(actor=actor, action="key.revoke", target=revoked)
