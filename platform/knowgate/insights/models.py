from uuid import uuid4

from django.db import models

from accounts.models import Assistant, Tenant, User
from knowledge.models import Document, Pointer


class Feedback(models.Model):
    """A reader's word on whether an answer or a search helped. It holds their own words, and no answer."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="feedback")
    question = models.TextField()
    comment = models.TextField(blank=True)
    helpful = models.BooleanField(default=False)
    assistant = models.ForeignKey(Assistant, models.SET_NULL, null=True, related_name="+")
    # The ids of the documents that it is about.
    documents = models.JSONField(default=list)
    # [kind, id] of everything that the reader had been shown, and so may have quoted.
    sources = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="feedback_by_time")]


class CuratedQuestion(models.Model):
    """A question of the tenant's own test set, with the words that answer it. Both are masked."""

    class Remedy(models.TextChoices):
        POINTER = "pointer"
        FAQ = "faq"
        SYNONYMS = "synonyms"

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    question = models.TextField()
    # Set while the words are an asker's own. No foreign key: erasing the asker must take the pointer out too.
    asker_id = models.UUIDField(null=True)
    asked_at = models.DateTimeField(null=True)
    feedback = models.ForeignKey(Feedback, models.SET_NULL, null=True, related_name="+")
    remedy = models.CharField(max_length=8, choices=Remedy.choices)
    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    quote = models.TextField()
    pointer = models.OneToOneField(Pointer, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class RunPlan(models.Model):
    """How a tenant's test set is run. Without a row, these defaults hold."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, primary_key=True, related_name="+")
    nightly = models.BooleanField(default=True)
    # Empty: each question is asked as whoever first asked it.
    user_ids = models.JSONField(default=list)
    assistant = models.ForeignKey(Assistant, models.SET_NULL, null=True, related_name="+")
    # The admin in whose name the nightly runs are made.
    set_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")


class QuestionRun(models.Model):
    """One run of the test set. It holds marks and settings, and no text."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        DONE = "done"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    run_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    # The key that asked for it, whose limits hold when it runs.
    key_id = models.UUIDField(null=True)
    nightly = models.BooleanField(default=False)
    user_ids = models.JSONField(default=list)
    assistant_id = models.UUIDField(null=True)
    rerank = models.BooleanField(null=True)
    status = models.CharField(max_length=6, choices=Status.choices, default=Status.QUEUED)
    error = models.TextField(blank=True)
    settings = models.JSONField(default=dict)
    figures = models.JSONField(default=dict)
    left_out = models.IntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="question_run_by_time")]


class QuestionResult(models.Model):
    run = models.ForeignKey(QuestionRun, models.CASCADE, related_name="results")
    question = models.ForeignKey(CuratedQuestion, models.CASCADE, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    confidence = models.CharField(max_length=4)
    llm = models.CharField(max_length=64, blank=True)
    marks = models.JSONField()
    # The marks that were good in the run before.
    worse = models.JSONField(default=list)
