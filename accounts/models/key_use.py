from django.db import models


class KeyUse(models.Model):
    """Kept with the log of reads, so that noting it never waits for a writer."""

    key_id = models.UUIDField(primary_key=True)
    tenant_id = models.UUIDField()
    at = models.DateTimeField()
