"""What a tenant's admin sets about prompts. A row with the name of a built-in takes its place."""

from django.db import models

from accounts.models import Tenant


class PromptTemplate(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    version = models.IntegerField()
    body = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name", "version"], name="template_version_unique")
        ]


class IntentRule(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    definition = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="intent_name_unique")]


class BudgetProfile(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    definition = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="profile_name_unique")]
