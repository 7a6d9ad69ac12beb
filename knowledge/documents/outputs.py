"""Documents and versions as one reader may see them. Every way in shows these, never the rows."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any, Literal
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.levels import Capability, Label, label_of
from knowledge.access.checks import access_document, documents_permitted
from knowledge.access.readerships import has_new_readers
from knowledge.applicability import Applicability
from knowledge.documents.publishing import version_title
from knowledge.documents.superseding import NOT_SUPERSEDING, awaits_confirmation
from knowledge.models import Document, Need, Version
from knowledge.sensitivity.masking import mask


class Failure(BaseModel):
    code: str
    detail: str


VersionState = Literal["scheduled", "waiting", "serving", "ended", "cancelled"]


class VersionView(BaseModel):
    number: int
    status: str
    error: Failure | None
    warnings: list[str]
    serving: bool
    draft: bool
    state: VersionState
    starts_at: datetime | None = Field(description="When a scheduled one takes over.")
    valid_from: datetime | None
    valid_until: datetime | None
    since: datetime | None = Field(description="When it came into force, if it ever served.")
    ended_at: datetime | None
    filename: str
    size: int
    reader_revision: int | None = Field(description="Of the reader that read its original, if it has one.")
    created_by: str | None
    created_at: datetime


class DocumentView(BaseModel):
    id: UUID
    url: str
    source_url: str | None = Field(description="Where a synced document is at its source.")
    closed: str | None = Field(description="Why its sync has closed it to everybody.")
    collection: UUID
    external_id: str | None
    title: str
    type: str
    sensitivity: Label
    inherit_access: bool
    permission: Need | None = Field(description="The caller's. Null where an admin sees only the title.")
    status: str = Field(description="Of the newest version: queued, processing, ready or failed.")
    error: Failure | None
    warnings: list[str]
    version: int
    serving_version: int | None
    draft: bool
    archived: bool
    superseded: bool
    superseded_at: datetime | None = Field(description="For writers. It may lie ahead.")
    scheduled_for: datetime | None = Field(description="For writers: when the newest version takes over.")
    supersedes: UUID | None
    valid_from: datetime | None
    valid_until: datetime | None
    pinned_for: list[str]
    pin_outdated: bool = Field(description="A newer version serves, and goes in as data until it is pinned.")
    metadata: dict[str, Any]
    owner: str | None
    review_date: date | None
    applies_to: list[str] | None = Field(description="Empty for everybody, null for its collection's.")
    created_at: datetime
    updated_at: datetime


def document_url(document_id: UUID) -> str:
    return f"{settings.PUBLIC_URL}/documents/{document_id}"


def passage_url(document_id: UUID, version: int | None, anchor: int) -> str:
    return f"{document_url(document_id)}{f'?version={version}' if version else ''}#passage-{anchor}"


def _failure(version: Version) -> Failure | None:
    return Failure(code=version.error_code, detail=version.error_detail) if version.error_code else None


def _state(version: Version) -> VersionState:
    if version.retired_at:
        return "cancelled" if version.cancelled else "ended"
    if version.id == version.document.serving_version_id:
        return "serving"
    return "scheduled" if version.starts_at and not version.draft else "waiting"


def version_view(actor: Actor, version: Version) -> VersionView:
    serving = version.id == version.document.serving_version_id
    dated = version.document if serving else version
    return VersionView(
        number=version.number,
        status=version.status,
        error=_failure(version),
        warnings=version.warnings,
        serving=serving,
        draft=version.document.draft if serving else version.draft,
        state=_state(version),
        starts_at=version.starts_at,
        valid_from=dated.valid_from,
        valid_until=dated.valid_until,
        since=version.published_at and max(filter(None, (version.published_at, dated.valid_from))),
        ended_at=version.retired_at,
        filename=version.filename if actor.can(Capability.UNMASK) else mask(version.filename, True),
        size=version.size,
        reader_revision=version.reader_revision if version.file and version.built else None,
        created_by=version.created_by.username if version.created_by else None,
        created_at=version.created_at,
    )


def document_get(*, actor: Actor, document_id: UUID) -> DocumentView:
    return document_views(actor, [access_document(actor, document_id, need=None)])[0]


def document_views(actor: Actor, documents: Sequence[Document]) -> list[DocumentView]:
    """For documents that a service just listed or changed for this actor, in a fixed number of queries."""
    rows = Document.objects.select_related("serving_version", "latest_version", "owner", "supersedes")
    fresh = rows.prefetch_related("pins__role", "pins__version").in_bulk(
        [document.id for document in documents]
    )
    ids = {*fresh, *(document.supersedes_id for document in fresh.values() if document.supersedes_id)}
    permitted = {need: documents_permitted(actor, need, ids) for need in Need}
    permissions = {document_id: need for need in Need for document_id in permitted[need]}
    applicability = Applicability.of(document.applies_to for document in fresh.values())
    return [
        _view(actor, fresh[document.id], permissions, permitted[Need.READ], applicability)
        for document in documents
        if fresh[document.id].latest_version
    ]


def _holds_back_access(document: Document, newest: Version, serving: Version) -> bool:
    if newest == serving:
        return False
    is_lower = newest.label is not None and newest.label < document.sensitivity
    return is_lower or has_new_readers(document, serving)


def _view(
    actor: Actor,
    document: Document,
    permissions: dict[int, Need],
    readable: set[int],
    applicability: Applicability,
) -> DocumentView:
    permission = permissions.get(document.id)
    unmask = permission is not None and actor.can(Capability.UNMASK)
    version, serving = document.latest_version, document.serving_version
    assert version is not None
    if serving and (version.draft or version.starts_at) and permission in (None, Need.READ):
        version = serving
    pins = [
        pin for pin in document.pins.all() if pin.role_id in actor.role_ids or actor.can(Capability.ADMIN)
    ]
    warnings = list(version.warnings) if permission else []
    if permission is Need.MANAGE and serving and _holds_back_access(document, version, serving):
        warnings.append(f"The wider access begins when version {version.number} serves.")
    if permission in (Need.WRITE, Need.MANAGE) and awaits_confirmation(document):
        warnings.append(NOT_SUPERSEDING)
    if permission and document.id not in readable:
        # A writer who came after the text that serves sees the newest version's description.
        document.title, document.metadata = version_title(document, version), version.metadata
        document.refresh_masks()
    return DocumentView(
        id=document.uuid,
        url=document_url(document.uuid),
        source_url=(permission and document.shown("source_url", unmask=unmask)) or None,
        closed=document.closed or None,
        collection=document.collection_id,
        external_id=document.shown("external_id", unmask=unmask),
        title=document.shown("title", unmask=unmask),
        type=document.type,
        sensitivity=label_of(document.sensitivity),
        inherit_access=document.inherit_access,
        permission=permission,
        status=version.status,
        error=_failure(version)
        if permission or not version.error_code
        else Failure(code=version.error_code, detail=""),
        warnings=warnings,
        version=version.number,
        serving_version=serving.number if serving else None,
        draft=document.draft if version == serving else version.draft,
        archived=document.archived_at is not None,
        superseded=document.superseded_at is not None and document.superseded_at <= timezone.now(),
        superseded_at=document.superseded_at if permission in (Need.WRITE, Need.MANAGE) else None,
        scheduled_for=None if version.draft else version.starts_at,
        supersedes=document.supersedes.uuid
        if document.supersedes and document.supersedes.id in permissions
        else None,
        valid_from=document.valid_from,
        valid_until=document.valid_until,
        pinned_for=sorted(pin.role.name for pin in pins),
        pin_outdated=any(pin.version.retired_at for pin in pins),
        metadata=document.shown("metadata", unmask=unmask) if permission else {},
        owner=document.owner.username if document.owner else None,
        review_date=document.review_date,
        applies_to=None if document.applies_to is None else applicability.names(document.applies_to),
        created_at=document.created_at,
        updated_at=max(document.created_at, version.created_at),
    )


def document_titles(actor: Actor, document_ids: Iterable[UUID]) -> dict[UUID, str]:
    """The masked titles of those among the documents that the actor may list."""
    rows = Document.objects.listable_by(actor).filter(uuid__in=list(document_ids))
    return dict(rows.values_list("uuid", "masked_title"))
