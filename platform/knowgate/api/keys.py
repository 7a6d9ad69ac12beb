from datetime import datetime
from functools import partial
from itertools import chain
from uuid import UUID

from pydantic import BaseModel, Field
from rest_framework.decorators import action

from accounts import keys
from accounts.key_limits import KeyLimits
from accounts.key_use import last_uses
from accounts.levels import Label, ScopeName, label_of, scope_names
from accounts.models import ApiKey, Assistant, Role
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowledge.access.scope import collection_ids_of


class KeyOut(BaseModel):
    id: UUID
    key: str | None = Field(None, description="Shown once, when the key is made.")
    prefix: str
    name: str
    user: str
    parent: UUID | None = Field(description="The key that made this one, which ends with it.")
    sponsor: str | None = Field(description="The admin who answers for a delegating key.")
    scopes: list[ScopeName]
    assistant: str | None
    delegate: bool
    delegate_roles: list[str] | None
    max_sensitivity: Label | None
    collections: list[UUID] | None
    read_only: bool
    requests_per_minute: int | None
    person_requests_per_minute: int | None
    tokens_per_day: int | None
    expires_at: datetime | None
    overlap_until: datetime | None = Field(
        description="Until when the secret before the last rotation works."
    )
    created_at: datetime
    last_used_at: datetime | None = Field(description="To within five minutes.")


def _names(tenant_id: UUID) -> dict[UUID, str]:
    rows = (model.objects.filter(tenant=tenant_id).values_list("id", "name") for model in (Role, Assistant))
    return dict(chain(*rows))


def _name_collections_by_id(request: Request, body: KeyLimits) -> None:
    if body.collections:
        body.collections = sorted(map(str, collection_ids_of(request.actor, body.collections)))


def _key_out(
    key: ApiKey,
    secret: str | None = None,
    *,
    names: dict[UUID, str] | None = None,
    uses: dict[UUID, datetime] | None = None,
) -> KeyOut:
    role_ids, names = key.delegate_role_ids, names or _names(key.user.tenant_id)
    return KeyOut(
        id=key.id,
        key=secret,
        prefix=key.prefix,
        name=key.name,
        user=key.user.username,
        parent=key.parent_id,
        sponsor=key.sponsor.username if key.sponsor else None,
        scopes=scope_names(key.scope),
        assistant=key.assistant_id and names.get(key.assistant_id),
        delegate=key.delegate,
        delegate_roles=role_ids and sorted(names[id_] for id_ in map(UUID, role_ids) if id_ in names),
        max_sensitivity=None if key.max_sensitivity is None else label_of(key.max_sensitivity),
        collections=key.collection_ids,
        read_only=key.read_only,
        requests_per_minute=key.requests_per_minute,
        person_requests_per_minute=key.person_requests_per_minute,
        tokens_per_day=key.tokens_per_day,
        expires_at=key.expires_at,
        overlap_until=key.previous_until,
        created_at=key.created_at,
        last_used_at=(last_uses([key]) if uses is None else uses).get(key.id),
    )


class Keys(Resource):
    tag = "Keys"
    lookup_url_kwarg = "key_id"

    @operation("list_keys", "manage")
    def list(self, request: Request, query: Paging) -> Page[KeyOut]:
        rows = self.paginate_queryset(keys.key_list(actor=request.actor))
        return self.page(
            map(partial(_key_out, names=_names(request.actor.tenant_id), uses=last_uses(rows)), rows)
        )

    @operation("read_key", "manage")
    def retrieve(self, request: Request, key_id: UUID) -> KeyOut:
        return _key_out(keys.key_get(actor=request.actor, key_id=key_id))

    @operation("create_key", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: keys.NewKey) -> KeyOut:
        _name_collections_by_id(request, body)
        return _key_out(*keys.key_create(actor=request.actor, data=body))

    @operation("narrow_key", "manage")
    def partial_update(self, request: Request, key_id: UUID, body: keys.KeyChanges) -> KeyOut:
        """It holds from the next request, also for the keys that this one made."""
        _name_collections_by_id(request, body)
        return _key_out(keys.key_update(actor=request.actor, key_id=key_id, changes=body))

    def _rotated(self, request: Request, key_id: UUID, _: UUID) -> KeyOut:
        return _key_out(keys.key_get(actor=request.actor, key_id=key_id))

    @action(["post"], detail=True)
    @operation("rotate_key", "manage", replay=_rotated)
    def rotate(self, request: Request, key_id: UUID, body: keys.Rotation) -> KeyOut:
        """A new secret for the same id, limits and usage. The key then depends on the caller, as on its maker."""
        return _key_out(*keys.key_rotate(actor=request.actor, key_id=key_id, data=body))

    @operation("revoke_key", "manage", status=204)
    def destroy(self, request: Request, key_id: UUID) -> None:
        """The keys that it made are revoked too."""
        keys.key_revoke(actor=request.actor, key_id=key_id)

    @action(["post"], detail=True, url_path="take-over")
    @operation("take_over_key", "manage")
    def take_over(self, request: Request, key_id: UUID) -> KeyOut:
        """The key then depends on the calling admin and their key, and no longer on whoever made it."""
        return _key_out(keys.key_take_over(actor=request.actor, key_id=key_id))
