from uuid import uuid4

from django.db import models

from accounts.models.identity import Tenant, User


class ProvisionedUser(models.Model):
    """What a provider has said about a user over SCIM, beyond the user's own fields."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="provisioned")
    external_id = models.CharField(max_length=254, blank=True, db_index=True)
    # Kept only to be sent back: a provider repeats an update until it sees the result.
    attributes = models.JSONField(default=dict)
    deleted = models.BooleanField(default=False)
    updated_at = models.DateTimeField(auto_now=True)


class ProvisionedGroup(models.Model):
    """A provider's group. It gives its members nothing without a `GroupMapping`."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="provisioned_groups")
    name = models.CharField(max_length=254)
    external_id = models.CharField(max_length=254, blank=True)
    members = models.ManyToManyField(User, related_name="provisioned_groups")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="provisioned_group_unique")]
