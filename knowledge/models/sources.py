"""The places that documents are kept in step with, and the rules that label what comes in."""

from uuid import uuid4

from django.db import models

from accounts.levels import Sensitivity
from accounts.models import Connection, Tenant
from knowledge.models.documents import Collection, Document


class Source(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="sources")
    location = models.CharField(max_length=600)
    # Chosen by a command on the server, so it need not lie under an allowed root.
    set_by_operator = models.BooleanField(default=False)
    connection = models.ForeignKey(Connection, models.RESTRICT, null=True, related_name="+")
    include = models.JSONField(default=list)
    exclude = models.JSONField(default=list)
    mirrors_permissions = models.BooleanField(default=False)
    permissions_minutes = models.PositiveIntegerField(default=15)
    next_permissions_at = models.DateTimeField(null=True)
    interval_minutes = models.PositiveIntegerField(null=True)
    # Of its text files that are not Unicode.
    encoding = models.CharField(max_length=40, blank=True, default="")
    next_run_at = models.DateTimeField(null=True)
    # While a run is under way: when it goes on, and how far it has come.
    resume_at = models.DateTimeField(null=True)
    progress = models.JSONField(null=True)
    # The lease of the job or command that is working on it.
    running_until = models.DateTimeField(null=True)
    last_run_at = models.DateTimeField(null=True)
    last_counts = models.JSONField(default=dict)
    # After this its rules pass nobody.
    confirmed_until = models.DateTimeField(null=True)
    error_code = models.CharField(max_length=32, blank=True)
    error_detail = models.TextField(blank=True)
    # By folder, each access file as it was last read. One that disappears goes on counting from here.
    # Null until a run has recorded them.
    access_files = models.JSONField(null=True)
    # The folders that have been seen on a volume of their own.
    mount_points = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["collection", "location"], name="source_unique")]


class SyncCheckpoint(models.Model):
    """Apart from the source's row, because both fields grow with the source."""

    source = models.OneToOneField(Source, models.CASCADE, primary_key=True, related_name="+")
    # The state of the run under way, as JSON.
    run = models.TextField(blank=True)
    # What its connector keeps from one listing to the next.
    kept = models.JSONField(default=dict)


class SourceFile(models.Model):
    """What the last run saw of a file, and what it made of it."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="files", db_index=False)
    # Its id at the source, or else its path.
    key = models.CharField(max_length=600)
    path = models.CharField(max_length=600)
    document = models.OneToOneField(Document, models.SET_NULL, null=True, related_name="source_file")
    # These two describe the content that was last taken in.
    stamp = models.CharField(max_length=128, blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    # What access files last set on the document. Changes by hand last until these change.
    grants_key = models.CharField(max_length=64, blank=True)
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices, null=True)
    is_gone = models.BooleanField(default=False)
    # A document that a person archived stays so when its file comes back.
    archived_by_sync = models.BooleanField(default=False)
    problem_code = models.CharField(max_length=32, blank=True)
    problem_detail = models.TextField(blank=True)
    # The last thing that a run did to it.
    change = models.CharField(max_length=16, blank=True, default="")
    changed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "key"], name="source_key_unique")]


class IngestedFile(models.Model):
    """Where `knowgate ingest` found a document's file, so that another of its name does not replace it."""

    document = models.OneToOneField(Document, models.CASCADE, primary_key=True, related_name="ingested")
    path_digest = models.CharField(max_length=64)


class LabelRule(models.Model):
    """Has either a marking, or the kind of value that masking detects."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    marking = models.CharField(max_length=254, blank=True)
    own_line = models.BooleanField(default=False)
    detected = models.CharField(max_length=16, blank=True)
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices)
    created_at = models.DateTimeField(auto_now_add=True)
