from typing import Literal
from uuid import UUID, uuid4

from django.db import models
from django.db.models.expressions import RawSQL
from django.utils import timezone

from accounts.levels import KeyScope, Sensitivity
from accounts.models.identity import Tenant, User
from accounts.prepared import Parameter, prepared


class ApiKey(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.CASCADE, related_name="keys")
    # The key that made this one, which ends with it.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    # The admin who answers for a delegating key. It delegates only while they are one.
    sponsor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="sponsored_keys")
    name = models.CharField(max_length=254, blank=True)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    # After a rotation, the secret before it works until then.
    previous_digest = models.CharField(max_length=64, null=True, unique=True)
    previous_until = models.DateTimeField(null=True)
    scope = models.SmallIntegerField(choices=KeyScope.choices, default=KeyScope.MANAGE)
    delegate = models.BooleanField(default=False)
    # These hold ids, not foreign keys: deleting the last role or collection must not lift the limit.
    delegate_role_ids = models.JSONField(null=True)
    collection_ids = models.JSONField(null=True)
    assistant_id = models.UUIDField(null=True)
    max_sensitivity = models.SmallIntegerField(choices=Sensitivity.choices, null=True)
    read_only = models.BooleanField(default=False)
    requests_per_minute = models.PositiveIntegerField(null=True)
    person_requests_per_minute = models.PositiveIntegerField(null=True)
    tokens_per_day = models.BigIntegerField(null=True)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @classmethod
    def with_lineage(
        cls, column: Literal["id", "digest", "previous_digest"], value: UUID | str
    ) -> "ApiKey | None":
        """A key with those before it and their users."""
        keys = {key.id: key for key in _lineage(column).rows(value=value)}
        users = {user.id: user for user in _users().rows({key.user_id for key in keys.values()})}
        if any(key.user_id not in users for key in keys.values()):  # Erased between the two queries.
            return None
        for key in keys.values():
            key.user, key.parent = users[key.user_id], keys[key.parent_id] if key.parent_id else None
        return next((key for key in keys.values() if getattr(key, column) == value), None)

    @property
    def lineage(self) -> list["ApiKey"]:
        """This key, the one that made it, and so on."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def is_usable(self) -> bool:
        now = timezone.now()
        return all(
            key.user.is_active and not key.revoked_at and (key.expires_at is None or key.expires_at > now)
            for key in self.lineage
        )

    @property
    def is_narrowed(self) -> bool:
        limits = (self.max_sensitivity, self.collection_ids, self.assistant_id, self.tokens_per_day)
        return self.read_only or self.scope < KeyScope.MANAGE or any(limit is not None for limit in limits)


@prepared()
def _lineage(column: str) -> models.QuerySet[ApiKey]:
    table = ApiKey._meta.db_table
    line = (
        f"WITH RECURSIVE line (id, parent_id) AS (SELECT id, parent_id FROM {table} WHERE {column} = %s "
        f"UNION SELECT k.id, k.parent_id FROM {table} k JOIN line ON k.id = line.parent_id) SELECT id FROM line"
    )
    return ApiKey.objects.filter(id__in=RawSQL(line, [Parameter("value")]))


@prepared("id")
def _users() -> models.QuerySet[User]:
    return User.objects.all()


class IdempotencyRecord(models.Model):
    """What a POST made. Only ids are kept, so that a replay passes the access checks again."""

    digest = models.CharField(max_length=64, primary_key=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    request_digest = models.CharField(max_length=64)
    created_ids = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
