"""Correcting or cancelling a version that has not served yet."""

from uuid import UUID

from django.utils import timezone
from pydantic import Field

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Conflict
from accounts.inputs import EndTime, Input, StartTime
from jobs.queue import enqueue
from knowledge.access.checks import access_document, changing_knowledge, require
from knowledge.access.readerships import grantees_in_effect
from knowledge.access.sets import document_save
from knowledge.documents.editing import check_dates
from knowledge.documents.inputs import DocumentFields, DocumentType, Title
from knowledge.documents.publishing import version_close, version_reopen, version_retire
from knowledge.documents.reading import version_of
from knowledge.documents.superseding import successor_check
from knowledge.documents.versions import START_JOB, request_build
from knowledge.models import Document, Need, Version


class VersionChanges(Input):
    """A field that is left out keeps its value, and null clears a date."""

    title: Title | None = None
    type: DocumentType | None = None
    valid_from: StartTime | None = Field(
        None, description="With none, or one that has come, it takes over at once."
    )
    valid_until: EndTime | None = None
    draft: bool | None = None


class Cancellation(Input):
    allow_wider: bool = Field(
        False, description="Open the text that stays to those who were given access for the cancelled one."
    )


def _waiting(actor: Actor, document_id: UUID, number: int) -> tuple[Document, Version]:
    document = access_document(actor, document_id, Need.WRITE)
    version = version_of(actor, document, number)
    if version.published_at or version.retired_at or not document.serving_version_id:
        raise Conflict(
            "Only a version that waits behind the one in use can be changed or cancelled.", code="not_waiting"
        )
    return document, version


def version_update(*, actor: Actor, document_id: UUID, number: int, changes: VersionChanges) -> Version:
    with changing_knowledge(actor):
        document, version = _waiting(actor, document_id, number)
        if changes.draft is False and version.draft and version.id != document.latest_version_id:
            raise Conflict("Only the newest draft can be published.", code="not_waiting")
        values = changes.model_dump(exclude_unset=True)
        values = {
            name: value for name, value in values.items() if value is not None or name.startswith("valid_")
        }
        if "title" in values:
            values["title_is_guess"] = False
            request_build([version.id])
        for name, value in values.items():
            setattr(version, name, value)
        check_dates(version)
        waits = (
            version.valid_from
            and version.valid_from > timezone.now()
            and not (document.draft and version.draft)
        )
        version.starts_at = version.valid_from if waits else None
        version.save(update_fields=[*values, "starts_at"])
        if version.starts_at:
            enqueue(START_JOB, {"document": document.id}, run_at=version.starts_at)
        document_save(document)
        successor_check(document, DocumentFields(draft=changes.draft))
        audit_change(
            actor=actor,
            action="document.schedule",
            target=document.uuid,
            version=number,
            starts_at=version.starts_at and version.starts_at.isoformat(),
        )
    return version


def version_cancel(*, actor: Actor, document_id: UUID, number: int, allow_wider: bool = False) -> None:
    """It stays in the history, and can be restored from there."""
    with changing_knowledge(actor):
        document, version = _waiting(actor, document_id, number)
        if version.id == document.latest_version_id:
            document.latest_version = version
            version_close(document)
            newest = document.versions.filter(retired_at=None).exclude(id=version.id).latest("number")
            if _has_readers_it_was_closed_to(document, newest):
                require(actor, Need.MANAGE, document)
                if not allow_wider:
                    raise Conflict(
                        "Access was widened for this version, and would now open the earlier text. "
                        "Take that access back, or confirm with `allow_wider`.",
                        code="would_open",
                    )
            version_reopen(document, newest)
        version.cancelled = True
        version_retire(document, version)
        document_save(document)
        audit_change(actor=actor, action="document.cancel", target=document.uuid, version=number)


def _has_readers_it_was_closed_to(document: Document, version: Version) -> bool:
    if version.draft or not version.readership:
        return False
    return bool(
        grantees_in_effect(document) - set(version.readership.members.values_list("grantee", flat=True))
    )
