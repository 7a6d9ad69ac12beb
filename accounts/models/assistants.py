"""Assistants, the language models that they use, and what those have cost."""

from typing import Any, Self
from uuid import uuid4

from django.db import models
from django.db.models.functions import Lower

from accounts.encryption import EncryptedField
from accounts.inputs import as_uuid
from accounts.levels import Sensitivity
from accounts.models.identity import Tenant


class NamedQuerySet(models.QuerySet[Any]):
    def called(self, reference: object) -> Self:
        """By id, or by name in any letter case."""
        return self.filter(id=id_) if (id_ := as_uuid(reference)) else self.filter(name__iexact=reference)


class Llm(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    url = models.TextField()
    model = models.CharField(max_length=254)
    key = EncryptedField(blank=True)
    # As JSON. A gateway may take its secret in one.
    headers = EncryptedField(blank=True)
    options = models.JSONField(default=dict)
    max_sensitivity = models.SmallIntegerField(choices=Sensitivity.choices)
    window = models.PositiveIntegerField()
    # For a million tokens.
    prompt_price = models.FloatField(default=0)
    completion_price = models.FloatField(default=0)
    # It also serves the calls for which no assistant names models.
    is_default = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = NamedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("tenant", Lower("name"), name="llm_name_unique")]

    def __str__(self) -> str:
        return self.name


class Assistant(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    description = models.TextField(blank=True)
    template = models.CharField(max_length=254, blank=True)
    instructions = models.TextField(blank=True)
    # A profile's name, or shares and caps.
    budget = models.JSONField(null=True)
    # These hold ids, not foreign keys: deleting the last role or collection must not lift the limit.
    collection_ids = models.JSONField(null=True)
    role_ids = models.JSONField(default=list)
    # In order. Null for the default models.
    llm_ids = models.JSONField(null=True)
    tokens_per_day = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = NamedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint("tenant", Lower("name"), name="assistant_name_unique")]

    def __str__(self) -> str:
        return self.name


class UsageDay(models.Model):
    """A day's sums for the tenant, or for one assistant, key, role or model. They lie with the log of reads."""

    tenant_id = models.UUIDField()
    kind = models.CharField(max_length=9)
    day = models.DateField()
    # The nil UUID for the tenant's own row, and for calls without an assistant or a key.
    subject = models.UUIDField()
    # As it was last called, so that it outlasts its subject.
    name = models.CharField(max_length=300)
    requests = models.BigIntegerField(default=0)
    prompt_tokens = models.BigIntegerField(default=0)
    completion_tokens = models.BigIntegerField(default=0)
    estimated_tokens = models.BigIntegerField(default=0)
    # In billionths, so that sums are exact.
    cost = models.BigIntegerField(default=0)
    helpful = models.BigIntegerField(default=0)
    unhelpful = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant_id", "kind", "day", "subject"], name="usage_day_unique")
        ]
