import secrets
from typing import Any, Self
from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.actor import Actor
from accounts.levels import Sensitivity
from accounts.models import Tenant, User
from knowledge.models import Project, ProjectEntry


def _has_private_access(actor: Actor) -> bool:
    return actor.is_active and actor.preview_by is None


def _own(actor: Actor) -> Q:
    """A person has all of theirs; an agent has only what was made through it."""
    own = Q(tenant=actor.tenant_id, owner=actor.user_id)
    return own & Q(agent_id=actor.agent_id) if actor.agent_id else own


def new_stamp() -> int:
    return secrets.randbits(63)


class SourceKind(models.TextChoices):
    DOCUMENT = "document"
    PROJECT = "project"
    ENTRY = "entry"
    MEMORY = "memory"


class NamesSource(models.Model):
    """The columns of a `memory.derived.sources.Source`."""

    kind = models.CharField(max_length=8, choices=SourceKind.choices)
    source_id = models.UUIDField(db_index=True)
    version = models.PositiveIntegerField(default=0)

    class Meta:
        abstract = True


class ThreadQuerySet(models.QuerySet["Thread"]):
    def readable_by(self, actor: Actor) -> Self:
        return self.filter(_own(actor)) if _has_private_access(actor) else self.none()


class Thread(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    owner = models.ForeignKey(User, models.CASCADE, related_name="threads")
    # No foreign key: removing an agent must neither delete a person's threads nor change whose they are.
    agent_id = models.UUIDField(null=True)
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="+")
    # The first that it was used with, and the key that made it. Its summaries count as their usage.
    assistant_id = models.UUIDField(null=True)
    key_id = models.UUIDField(null=True)
    # Made from the user's own words only, so it has no sources.
    title = models.CharField(max_length=254, blank=True)
    title_is_final = models.BooleanField(default=False)
    verbatim = models.BooleanField(default=False)
    remember = models.BooleanField(default=False)
    message_count = models.IntegerField(default=0)
    # Raised when stored messages change other than by appending, so that copies of them are dropped.
    epoch = models.IntegerField(default=0)
    # How far the background work has come, as numbers of messages.
    embedded_count = models.IntegerField(default=0)
    extracted_count = models.IntegerField(default=0)
    vector_space = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(default=timezone.now)

    objects = ThreadQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["owner", "-updated_at"], name="thread_by_owner")]


class Message(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="messages", db_index=False)
    position = models.IntegerField()
    client_id = models.CharField(max_length=254, blank=True)
    role = models.CharField(max_length=9)
    # Anything but the user's own words.
    derived = models.BooleanField()
    importance = models.FloatField()
    tokens = models.IntegerField()
    created_at = models.DateTimeField()
    tool_call_id = models.CharField(max_length=254, blank=True)
    name = models.CharField(max_length=254, blank=True)
    # How Knowgate came to an answer of its own. Empty for a message that a caller appended.
    mode = models.CharField(max_length=13, blank=True, default="")
    reason = models.CharField(max_length=32, blank=True, default="")
    confidence = models.CharField(max_length=4, blank=True, default="")
    llm = models.CharField(max_length=64, null=True)
    usage = models.JSONField(null=True)
    # [start, end] of each cited sentence that its passages do not support.
    unsupported = models.JSONField(null=True)
    # For Knowgate's own answer, the spans of just those sources that it was made from.
    span_ids = models.JSONField(null=True)
    terms = models.BinaryField()
    vector = models.BinaryField(default=b"")
    tool_calls = models.JSONField(default=list)
    # The content and tool calls with values masked, where that changes them.
    masked = models.JSONField(null=True)
    content = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "position"], name="message_position_unique")]
        indexes = [
            models.Index(fields=["thread", "role", "position"], name="message_by_role"),
            models.Index(fields=["thread", "client_id"], name="message_by_client_id"),
        ]


class KeptLine(models.Model):
    """The digest of a line of an answer to this person that some language model may not see."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    digest = models.BigIntegerField()
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices, default=Sensitivity.RESTRICTED)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["owner", "digest", "sensitivity"], name="kept_line_unique")
        ]


class SourceSpan(NamesSource):
    """Derived messages from `start` up to `end` may hold text from this source."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="spans")
    start = models.IntegerField()
    end = models.IntegerField(null=True)
    # Whether the reply to the call that served the source has been stored.
    answered = models.BooleanField(default=False)
    # The source was deleted, and the text in this span has been overwritten.
    erased = models.BooleanField(default=False)


class CitationNumber(models.Model):
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="citations", db_index=False)
    n = models.IntegerField()
    document_id = models.UUIDField()
    version = models.PositiveIntegerField(default=0)
    passage = models.UUIDField()
    passage_index = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["thread", "n"], name="citation_number_unique"),
            models.UniqueConstraint(fields=["thread", "passage"], name="citation_passage_unique"),
        ]


class Summary(models.Model):
    thread = models.OneToOneField(Thread, models.CASCADE, primary_key=True, related_name="summary")
    # It covers the messages before this position.
    end = models.IntegerField()
    text = models.TextField()
    method = models.CharField(max_length=10)
    sources = models.JSONField(default=list)


class MemoryQuerySet(models.QuerySet[Any]):
    def owned_by(self, actor: Actor) -> Self:
        return self.filter(_own(actor)) if _has_private_access(actor) else self.none()

    def visible_to(self, actor: Actor) -> Self:
        """Half of readable. `memory.provenance.readable_memories` adds the check of their sources."""
        if not _has_private_access(actor):
            return self.none()
        shared = Q(project__in=Project.objects.readable_by(actor).values("pk"))
        return self.filter(
            (_own(actor) & Q(project=None)) | shared, tenant=actor.tenant_id, sensitivity__lte=actor.clearance
        )


class Memory(models.Model):
    class Type(models.TextChoices):
        FACT = "fact"
        PREFERENCE = "preference"
        DECISION = "decision"

    id = models.UUIDField(primary_key=True, default=uuid4)
    # Without an index, so that no query plan reads a whole tenant's memories to find one person's.
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    owner = models.ForeignKey(User, models.CASCADE, related_name="memories", db_index=False)
    agent_id = models.UUIDField(null=True)
    # Set when it is shared.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    thread = models.ForeignKey(Thread, models.SET_NULL, null=True, related_name="memories")
    type = models.CharField(max_length=10, choices=Type.choices)
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices)
    extracted = models.BooleanField(default=False)
    mentions = models.IntegerField(default=1)
    occurred_at = models.DateTimeField()
    created_at = models.DateTimeField(auto_now_add=True)
    # Not a foreign key, so that erasing the newer statement does not revive the older.
    superseded_by = models.UUIDField(null=True)
    # Drawn anew at each change that bears on ranking, so that copies of the row are dropped.
    stamp = models.BigIntegerField(default=new_stamp)
    terms = models.BinaryField()
    vector = models.BinaryField()
    vector_space = models.CharField(max_length=254)
    text = models.TextField()

    objects = MemoryQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["owner", "project"], name="memory_by_owner")]


class ForgottenMemory(models.Model):
    """Who could read a memory that its owner has erased. The replies that were given with it stay theirs."""

    id = models.UUIDField(primary_key=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    agent_id = models.UUIDField(null=True)
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices)

    objects = MemoryQuerySet.as_manager()


class EntryIndex(models.Model):
    """What ranking needs of a project's entry, made from its masked text."""

    entry = models.OneToOneField(ProjectEntry, models.CASCADE, primary_key=True, related_name="index")
    stamp = models.BigIntegerField(default=new_stamp)
    terms = models.BinaryField()
    vector = models.BinaryField()
    vector_space = models.CharField(max_length=500)


class MemorySource(NamesSource):
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="sources", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "source_id", "version"], name="memory_source_once")
        ]


class EntrySource(NamesSource):
    entry = models.ForeignKey(ProjectEntry, models.CASCADE, related_name="sources", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["entry", "source_id", "version"], name="entry_source_once")
        ]
