"""Audit rows hold ids without foreign keys, so that erasure and retention leave the trail whole."""

from uuid import uuid4

from django.db import models
from django.utils import timezone


class AuditEvent(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant_id = models.UUIDField()
    at = models.DateTimeField(default=timezone.now)
    action = models.CharField(max_length=64)
    user_id = models.UUIDField(null=True)
    key_id = models.UUIDField(null=True)
    # The agent that acted for the user, or the admin who previewed as them.
    via_id = models.UUIDField(null=True)
    target_id = models.UUIDField(null=True)
    documents = models.JSONField(default=list)
    # Ids, labels and counts only: auditors may have no right to any text.
    detail = models.JSONField(default=dict)
    # The number of the seal that covers this row. Nothing else in a row may ever change.
    seal = models.BigIntegerField(null=True)

    class Meta:
        abstract = True
        indexes = [
            models.Index(fields=["tenant_id", "at"], name="%(class)s_by_time"),
            models.Index(fields=["seal", "tenant_id"], name="%(class)s_by_seal"),
        ]


class ChangeEvent(AuditEvent):
    """Written in the transaction of the change."""


class ReadEvent(AuditEvent):
    """On SQLite these have a file of their own, so that a search never waits for a writer."""


class QueryText(models.Model):
    event_id = models.UUIDField(primary_key=True)
    tenant_id = models.UUIDField()
    user_id = models.UUIDField(null=True)
    at = models.DateTimeField(default=timezone.now)
    text = models.TextField()


class Seal(models.Model):
    """One link of a tenant's hash chain over a log. It lies in the same database as its rows."""

    tenant_id = models.UUIDField()
    number = models.BigIntegerField()
    at = models.DateTimeField()
    rows = models.IntegerField()
    rows_digest = models.CharField(max_length=64)
    previous = models.CharField(max_length=64, blank=True)
    digest = models.CharField(max_length=64)
    # Signed when retention has removed the rows up to and including this seal's.
    expiry = models.CharField(max_length=64, blank=True)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["tenant_id", "number"], name="%(class)s_unique")]


class ChangeSeal(Seal):
    pass


class ReadSeal(Seal):
    pass
