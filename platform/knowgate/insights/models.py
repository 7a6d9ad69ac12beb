from uuid import uuid4

from django.db import models

from accounts.models import Tenant, User


class Feedback(models.Model):
    """A reader's report that an answer or a search was wrong. It holds their own words, and no answer."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="feedback")
    question = models.TextField()
    comment = models.TextField(blank=True)
    # The ids of the documents that it is about.
    documents = models.JSONField(default=list)
    # [kind, id] of everything that the reader had been shown, and so may have quoted.
    sources = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="feedback_by_time")]
