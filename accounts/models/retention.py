from django.db import models

from accounts.models.identity import Tenant


class Retention(models.Model):
    """For how many days a tenant keeps each kind of record. Null is for ever."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, primary_key=True, related_name="+")
    thread_days = models.PositiveIntegerField(null=True)
    query_days = models.PositiveIntegerField(null=True)
    audit_days = models.PositiveIntegerField(null=True)
