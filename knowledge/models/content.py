"""What a document says: its versions, and what is derived from them for search."""

from uuid import uuid4

import numpy as np
from django.db import models
from numpy.typing import NDArray

from accounts.levels import Sensitivity
from accounts.models import User
from knowledge.models.documents import INDEX_RECIPE, Document, Readership
from knowledge.models.visibility import VersionQuerySet


class Version(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        PROCESSING = "processing"
        READY = "ready"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    document = models.ForeignKey(Document, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.QUEUED)
    error_code = models.CharField(max_length=32, blank=True)
    error_detail = models.TextField(blank=True)
    warnings = models.JSONField(default=list)
    # The original's name in storage. Empty when the text itself was posted.
    file = models.CharField(max_length=255, blank=True)
    filename = models.CharField(max_length=255, blank=True)
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    # As stated for this file, and for all files of its folder or archive that are not Unicode.
    encoding = models.CharField(max_length=40, blank=True, default="")
    default_encoding = models.CharField(max_length=40, blank=True, default="")
    # The kinds of sensitive value in the parts of the original that are not served. Null until examined.
    hidden_kinds = models.JSONField(null=True)
    # Its passages and vectors exist.
    built = models.BooleanField(default=False)
    # Of the reader that last read its original.
    reader_revision = models.PositiveSmallIntegerField(default=1)
    # Its passages have had anchors below this one, once it has been read again.
    next_anchor = models.PositiveIntegerField(default=0)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    # What the document becomes when this version starts to serve. See `knowledge.documents.publishing`.
    title = models.TextField(blank=True)
    title_is_guess = models.BooleanField(default=False)
    # The title inside the file. It counts while nobody has given one.
    found_title = models.TextField(blank=True)
    type = models.CharField(max_length=8, choices=Document.Type.choices, default=Document.Type.DOCUMENT)
    metadata = models.JSONField(default=dict)
    valid_from = models.DateTimeField(null=True)
    valid_until = models.DateTimeField(null=True)
    supersedes = models.ForeignKey(Document, models.SET_NULL, null=True, related_name="+")
    draft = models.BooleanField(default=False)
    # Null: the document keeps its label.
    label = models.SmallIntegerField(choices=Sensitivity.choices, null=True)

    # It waits for this moment while an earlier version serves.
    starts_at = models.DateTimeField(null=True)
    published_at = models.DateTimeField(null=True)
    # When a later version took over, whether or not this one ever served.
    retired_at = models.DateTimeField(null=True)
    # Withdrawn before it served. It is retired, whatever its number.
    cancelled = models.BooleanField(default=False)
    # Uploaded over an archived document, which leaves the archive once this text serves.
    unarchives = models.BooleanField(default=False)

    # The least label that this text needs: by a labelling rule, or because it had it when later text came.
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices, default=Sensitivity.PUBLIC)
    # Its readers when later text came, and when that took over. A reader must be in both.
    readership = models.ForeignKey(Readership, models.RESTRICT, null=True, related_name="+", db_index=False)
    last_readership = models.ForeignKey(
        Readership, models.RESTRICT, null=True, related_name="+", db_index=False
    )

    # The source's rule while this was its text, once other text has been seen there. A reader must pass it too.
    rule = models.ForeignKey("Rule", models.RESTRICT, null=True, related_name="+", db_index=False)

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["document", "number"], name="version_number_unique")]


class VersionText(models.Model):
    """The extracted Markdown, apart from the version so that lists and the gate never page through it."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="content")
    text = models.TextField()
    # [start, end, kind] of each sensitive value, contacts included. Null until the text has been examined.
    findings = models.JSONField(null=True)
    # [offset, kind, label] of each page, slide or sheet.
    places = models.JSONField(default=list)


class Passage(models.Model):
    document = models.ForeignKey(Document, models.CASCADE, related_name="passages")
    version = models.ForeignKey(Version, models.CASCADE, related_name="passages", db_index=False)
    ordinal = models.PositiveIntegerField()
    # The number that citations know it by, where that is not its ordinal. A version never gives one to other text.
    anchor = models.PositiveIntegerField(null=True)
    # Masked questions that curators have pointed here. They are indexed with it, and never served.
    questions = models.JSONField(null=True)
    # On a first passage: masked words from the front matter that the text lacks. Likewise never served.
    keywords = models.JSONField(null=True)
    heading = models.TextField(blank=True)
    heading_findings = models.JSONField(default=list)
    place_kind = models.CharField(max_length=16, blank=True)
    place_label = models.TextField(blank=True)
    findings = models.JSONField(default=list)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "ordinal"], name="passage_ordinal_unique")]


class PassageVector(models.Model):
    """The vectors of record for one passage, one int8 row per window, made from masked text.

    It has no windows if the passage is above the ceiling of the server that embeds.
    """

    passage = models.ForeignKey(Passage, models.CASCADE, related_name="vectors", db_index=False)
    space = models.CharField(max_length=500)
    # Of the text that was embedded, so that an unchanged passage is not embedded again.
    fingerprint = models.CharField(max_length=32)
    recipe = models.PositiveSmallIntegerField(default=INDEX_RECIPE)
    windows = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["passage", "space"], name="vector_space_unique")]
        indexes = [
            models.Index(fields=["space", "passage"], condition=models.Q(windows=0), name="vector_kept_back")
        ]


class Pointer(models.Model):
    """A curator's word that a document answers a question. Both texts are masked."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    document = models.ForeignKey(Document, models.CASCADE, related_name="pointers")
    question = models.TextField()
    # Words of the passage that answers, by which each version's is found.
    quote = models.TextField()


class Edge(models.Model):
    """The embedded graph engine's storage. Names are hashed with their tenant, so tenants never meet."""

    pk = models.CompositePrimaryKey("document", "name")
    document = models.ForeignKey(
        Document, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    name = models.BigIntegerField()
    kind = models.SmallIntegerField()
    access_set = models.BigIntegerField()

    class Meta:
        # With every column, so that a lookup by name never reads the table.
        indexes = [models.Index(fields=["name", "kind", "document", "access_set"], name="edge_by_name")]


def unpack_vectors(data: bytes | memoryview, windows: int) -> NDArray[np.int8]:
    return np.frombuffer(data, np.int8).reshape(windows, -1 if windows else 0)
