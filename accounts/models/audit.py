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

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["tenant_id", "at"], name="%(class)s_by_time")]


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
