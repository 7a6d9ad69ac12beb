"""Listing documents, and reading their text, history and originals."""

from uuid import UUID

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When
from django.utils import timezone

from accounts.actor import Actor
from accounts.audit import audit_read
from accounts.errors import Conflict, NotFound
from accounts.levels import Capability, Sensitivity
from accounts.prepared import Parameter, prepared
from knowledge.access.checks import access_document, may
from knowledge.access.scope import collection_ids_of
from knowledge.documents.inputs import DocumentFilters
from knowledge.ingest.parsing.web.markdown import with_comments_blanked
from knowledge.models import Document, Need, Pin, Version, VersionText
from knowledge.plain_text import is_plain
from knowledge.sensitivity.masking import apply_masks

# The newest version is a draft or waits for its date, and so is for writers only.
_WAITING = Q(latest_version__draft=True) | Q(latest_version__starts_at__isnull=False)


def outdated_pins(actor: Actor) -> QuerySet[Pin]:
    """Those that a newer version has overtaken: all of them for an admin, else those of the actor's roles."""
    pins = Pin.objects.filter(document__tenant=actor.tenant_id, version__retired_at__isnull=False)
    return pins if actor.can(Capability.ADMIN) else pins.filter(role__in=actor.role_ids)


def document_list(*, actor: Actor, filters: DocumentFilters | None = None) -> QuerySet[Document]:
    """Includes, for an admin, documents that they may not read. Show them only through `document_views`."""
    rows = Document.objects.listable_by(actor)
    if filters is None:
        return rows
    unmask = actor.can(Capability.UNMASK)
    lookups = {
        "collection__in": collection_ids_of(actor, [filters.collection]) if filters.collection else None,
        "type": filters.type,
        "sensitivity": filters.sensitivity and Sensitivity.of(filters.sensitivity),
        "external_id": filters.external_id,
        "title__icontains" if unmask else "masked_title__icontains": filters.title,
        "archived_at__isnull": None if filters.archived is None else not filters.archived,
        "draft": filters.draft,
    }
    rows = rows.filter(**{lookup: value for lookup, value in lookups.items() if value is not None})
    if filters.external_id and not unmask:
        rows = rows.exclude(masked_fields__has_key="external_id")
    if filters.review_due is not None:
        due = Q(review_date__lte=timezone.localdate())
        rows = rows.filter(due if filters.review_due else ~due)
    if filters.pin_outdated is not None:
        rows = rows.alias(outdated=Exists(outdated_pins(actor).filter(document=OuterRef("id"))))
        rows = rows.filter(outdated=filters.pin_outdated)
    if filters.status:
        writable = Exists(Document.objects.permitted_to(actor, Need.WRITE).filter(id=OuterRef("id")))
        status = Case(
            When(_WAITING & ~Q(writable), then=F("serving_version__status")),
            default=F("latest_version__status"),
        )
        rows = rows.alias(status=status).filter(status=filters.status)
    return rows


def version_list(*, actor: Actor, document_id: UUID) -> QuerySet[Version]:
    document = access_document(actor, document_id, Need.WRITE)
    return document.versions.readable_by(actor).select_related("created_by", "document")


@prepared()
def _readable_version(actor: Actor, field: str) -> QuerySet[Version]:
    return Version.objects.readable_by(actor).filter(
        document=Parameter("document"), **{field: Parameter("value")}
    )


def version_of(actor: Actor, document: Document, number: int | None = None) -> Version:
    """A version that the actor may open: the serving one by default. Others are for writers."""
    field, value = ("id", document.serving_version_id) if number is None else ("number", number)
    if value is None:
        raise Conflict("The document has no text yet. See its status.", code="not_ready")
    found = _readable_version(actor, field).rows(document=document.id, value=value)
    version: Version | None = next(iter(found), None)
    if version is None or (
        version.id != document.serving_version_id and not may(actor, Need.WRITE, document)
    ):
        raise NotFound("version")
    version.document = document
    return version


def examined_text(version: Version) -> VersionText:
    content = VersionText.objects.filter(version=version, findings__isnull=False).first()
    if content is None:
        raise Conflict("This version has no text yet. See its status.", code="not_ready")
    return content


def document_text(
    *, actor: Actor, document_id: UUID, number: int | None = None, to_edit: bool = False
) -> tuple[Version, str]:
    """Posted text keeps its comments only `to_edit`."""
    document = access_document(actor, document_id, Need.WRITE if to_edit else Need.READ)
    version = version_of(actor, document, number)
    content = examined_text(version)
    audit_read(actor=actor, action="read", documents=[document.uuid], version=version.number)
    text = (
        content.text
        if version.file or to_edit or is_plain(version.metadata)
        else with_comments_blanked(content.text).text
    )
    if actor.can(Capability.UNMASK):
        return version, text
    findings = [finding for finding in content.findings or () if text[finding[0] : finding[1]].strip()]
    return version, apply_masks(text, findings, contacts=document.collection.mask_contacts)
