import secrets
from typing import Any
from urllib.parse import unquote_plus
from uuid import UUID, uuid4

from django.conf import settings
from django.db import models

from accounts.levels import Sensitivity
from accounts.models import Role, Tenant, User
from accounts.prepared import prepared
from knowledge.models.visibility import CollectionQuerySet, DocumentQuerySet, Need
from knowledge.sensitivity.masking import mask, mask_json

# Raised by each release that puts other things into terms or vectors. Tenants then get those in the background.
INDEX_RECIPE = 2


def grantable(kind: str) -> list[tuple[str, Any]]:
    return [(need.codename(kind), f"Can {need} the {kind}") for need in Need]


class KnowledgeBase(models.Model):
    """A tenant's search state. Every change to its documents or grants holds this row's lock."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, primary_key=True, related_name="knowledge_base")
    # Raised by each change that can alter a scope, in that change's transaction.
    access_revision = models.BigIntegerField(default=0)
    # Replaced by a change after which nothing that was worked out about a set holds.
    access_epoch = models.BigIntegerField(default=0)
    # Raised each time that documents have reached the indexes.
    index_revision = models.BigIntegerField(default=0)
    # The legs whose index was lost, and the last document that has been handed to the indexing job since.
    rebuilding = models.JSONField(default=list)
    rebuilt_up_to = models.BigIntegerField(default=0)
    # The embedding model whose vectors are searched.
    vector_space = models.CharField(max_length=500)
    # The model that the operator named. Without one, the tenant follows each release's default.
    chosen_model = models.CharField(max_length=500, blank=True, default="")
    # All its terms and vectors were made by this recipe or a later one.
    recipe = models.PositiveSmallIntegerField(default=INDEX_RECIPE)
    private_statistics = models.BooleanField(default=True)
    rerank = models.BooleanField(default=False)
    synonyms = models.JSONField(default=list)
    default_encoding = models.CharField(max_length=40, blank=True, default="")

    @classmethod
    def of(cls, tenant_id: UUID) -> "KnowledgeBase":
        for base in _knowledge_bases().rows([tenant_id]):
            return base
        return cls.objects.get_or_create(tenant_id=tenant_id, defaults=_first_model())[0]

    @classmethod
    def lock(cls, tenant_id: UUID) -> "KnowledgeBase":
        rows = cls.objects.select_for_update()
        return rows.get_or_create(tenant_id=tenant_id, defaults=_first_model())[0]

    @property
    def wanted_model(self) -> str:
        return self.chosen_model or settings.DEFAULT_EMBEDDING_MODEL

    @property
    def is_behind(self) -> bool:
        return self.vector_space != self.wanted_model or self.recipe < INDEX_RECIPE

    @classmethod
    def access_changed(cls, tenant_id: UUID) -> None:
        """Every scope is worked out anew."""
        cls.objects.filter(tenant=tenant_id).update(
            access_revision=models.F("access_revision") + 1, access_epoch=secrets.randbits(62)
        )

    @classmethod
    def scopes_changed(cls, tenant_id: UUID) -> None:
        """For what a scope catches up with: new sets, moved documents, collections' grants and sources' leases."""
        cls.objects.filter(tenant=tenant_id).update(access_revision=models.F("access_revision") + 1)


def _first_model() -> dict[str, str]:
    return {"vector_space": settings.EMBEDDING_MODEL, "chosen_model": settings.NAMED_EMBEDDING_MODEL}


@prepared("tenant")
def _knowledge_bases() -> models.QuerySet[KnowledgeBase]:
    return KnowledgeBase.objects.all()


class Collection(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    # Not unique: a clash would reveal a hidden collection's name.
    name = models.CharField(max_length=254)
    description = models.TextField(blank=True)
    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices, default=Sensitivity.INTERNAL)
    mask_contacts = models.BooleanField(default=False)
    # For its documents that do not say whom they are for.
    applies_to = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)

    objects = CollectionQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        permissions = grantable("collection")

    def __str__(self) -> str:
        return self.name


class AccessSet(models.Model):
    """Documents that everybody may search either all of or none of. The indexes hold its id."""

    tenant = models.ForeignKey(Tenant, models.CASCADE)
    key = models.CharField(max_length=64, unique=True)
    # With a rule: the set that its documents would be in without one.
    base = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    rule = models.ForeignKey("Rule", models.RESTRICT, null=True, related_name="+", db_index=False)
    # The access revision at which it last came into use, or took another rule.
    revision = models.BigIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "revision"], name="access_set_by_revision"),
            models.Index(
                fields=["tenant", "revision"], condition=models.Q(base=None), name="access_set_bases"
            ),
        ]


class Readership(models.Model):
    """The users and roles that had a grant on some document at some moment, and where it was then."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="+")
    # A digest of the collection and the members. Null once a member has been replaced.
    key = models.CharField(max_length=64, unique=True, null=True)


class ReadershipMember(models.Model):
    readership = models.ForeignKey(Readership, models.CASCADE, related_name="members", db_index=False)
    # A user's or a role's id.
    grantee = models.UUIDField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["readership", "grantee"], name="readership_member_unique")
        ]


class Document(models.Model):
    """`id` is for the engines and stays inside: its sequence would reveal hidden documents. Users see `uuid`."""

    class Type(models.TextChoices):
        DOCUMENT = "document"
        POLICY = "policy"
        FAQ = "faq"

    uuid = models.UUIDField(unique=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="documents", db_index=False)
    external_id = models.CharField(max_length=1024, null=True)
    source_url = models.TextField(blank=True, default="")
    title = models.TextField(blank=True)
    # The title came from the file's name, and gives way to one that is found inside.
    title_is_guess = models.BooleanField(default=False)
    type = models.CharField(max_length=8, choices=Type.choices, default=Type.DOCUMENT)
    metadata = models.JSONField(default=dict)
    masked_title = models.TextField(blank=True)
    # `external_id`, `metadata` and `source_url`, where masking changes them.
    masked_fields = models.JSONField(default=dict)
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    review_date = models.DateField(null=True)
    # The ids of the roles that it is meant for. Empty for everybody, null for its collection's. It gives no access.
    applies_to = models.JSONField(null=True)

    sensitivity = models.SmallIntegerField(choices=Sensitivity.choices)
    inherit_access = models.BooleanField(default=True)
    # While newer text waits: the readership of the text that serves. A reader must be in it too.
    readership = models.ForeignKey(Readership, models.RESTRICT, null=True, related_name="+", db_index=False)
    # Its source's permissions. A reader must pass `rule`, which adds those that the serving text had.
    source_rule = models.ForeignKey("Rule", models.RESTRICT, null=True, related_name="+", db_index=False)
    rule = models.ForeignKey("Rule", models.RESTRICT, null=True, related_name="+", db_index=False)
    # Why its sync has closed it to everybody.
    closed = models.CharField(max_length=32, blank=True, default="")
    draft = models.BooleanField(default=False)
    valid_from = models.DateTimeField(null=True)
    valid_until = models.DateTimeField(null=True)
    supersedes = models.ForeignKey("self", models.SET_NULL, null=True, related_name="successors")
    # A curator has confirmed that it may supersede this one, although it has fewer readers.
    narrower_than = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    superseded_at = models.DateTimeField(null=True)
    archived_at = models.DateTimeField(null=True)
    # A deleted document stays as an empty row, from which every index learns that it is gone.
    deleted_at = models.DateTimeField(null=True)

    serving_version = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    latest_version = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")

    access_set = models.ForeignKey(AccessSet, models.DO_NOTHING, related_name="documents")
    # The indexes may still hold an earlier access set, so scopes name this document by its id.
    access_pending = models.BooleanField(default=False)
    # How many changes the indexes have yet to take in.
    unindexed_changes = models.IntegerField(default=0)
    index_revision = models.BigIntegerField(default=0)

    created_at = models.DateTimeField(auto_now_add=True)

    objects = DocumentQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        permissions = grantable("document")
        constraints = [
            models.UniqueConstraint(fields=["collection", "external_id"], name="external_id_unique")
        ]
        # Without statistics SQLite takes any index that starts with the tenant for a selective one.
        # So only one does, and it continues with the id.
        indexes = [
            models.Index(fields=["tenant", "id"], name="document_by_tenant"),
            models.Index(fields=["collection", "id"], name="document_by_collection"),
            models.Index(fields=["index_revision"], name="document_by_revision"),
            models.Index(
                fields=["id"], condition=models.Q(access_pending=True), name="document_access_pending"
            ),
            models.Index(
                fields=["id"], condition=models.Q(unindexed_changes__gt=0), name="document_unindexed"
            ),
        ]

    def __str__(self) -> str:
        return str(self.uuid)

    def refresh_masks(self) -> None:
        contacts = self.collection.mask_contacts
        self.masked_title = mask(self.title, contacts)
        masked = {name: mask_json(getattr(self, name), contacts) for name in ("external_id", "metadata")}
        self.masked_fields = {name: value for name, value in masked.items() if value != getattr(self, name)}
        # With a part masked it would lead nowhere.
        if (address := unquote_plus(self.source_url)) and mask(address, contacts) != address:
            self.masked_fields["source_url"] = ""

    def shown(self, field: str, *, unmask: bool) -> Any:
        """The title, external id, metadata or source URL, as a reader with or without `unmask` sees it."""
        if unmask:
            return getattr(self, field)
        return self.masked_title if field == "title" else self.masked_fields.get(field, getattr(self, field))


class Pin(models.Model):
    """A version of a policy that goes into every context of a role's members, while it serves."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="pins")
    version = models.ForeignKey("Version", models.CASCADE, related_name="pins")
    role = models.ForeignKey(Role, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["document", "role"], name="pin_unique")]


class Relation(models.Model):
    """A curated edge of the graph. It belongs to its source."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    source = models.ForeignKey(Document, models.CASCADE, related_name="relations")
    target = models.ForeignKey(Document, models.CASCADE, related_name="+")
    label = models.CharField(max_length=254)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "target", "label"], name="relation_unique")]
