"""Changing a document that exists: its fields, its text, its place, or erasing it."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q
from django.dispatch import Signal
from django.utils import timezone

from accounts.actor import Actor
from accounts.audit import audit_change, changed, facts_of
from accounts.errors import Conflict, Forbidden, Invalid
from accounts.idempotency import record_created
from accounts.levels import Capability, Sensitivity, label_of
from accounts.roles import roles_named
from jobs.models import Job
from jobs.queue import enqueue
from knowledge.access.checks import access_collection, access_document, changing_knowledge, may, require
from knowledge.access.grants import creator_grant, grants_write, stored_grants
from knowledge.access.readerships import has_new_readers
from knowledge.access.sets import document_save, mark_unindexed
from knowledge.documents.editing import (
    Edit,
    check_external_id,
    edit_from,
    is_masked_for,
)
from knowledge.documents.inputs import DocumentChanges, DocumentFields
from knowledge.documents.publishing import edit_divide, version_close
from knowledge.documents.reading import version_of
from knowledge.documents.superseding import successor_check, supersession_refresh
from knowledge.documents.versions import (
    Content,
    contacts_masked,
    request_build,
    request_rebuild,
    stored_file,
    version_new,
    version_save,
)
from knowledge.labelling import label_for_names
from knowledge.models import Document, Need, Passage, Pin, Relation, SourceFile, Version

ERASE_FILES_JOB = "knowledge.erase_files"
COMPACT_JOB = "knowledge.compact"
_PASSAGES_PER_SECOND_OF_WAIT = 100
_MAX_COMPACTION_WAIT_SECONDS = 3600

# Sent inside the transaction, so that the apps above can erase what they derived from the document.
document_erased = Signal()

# What an admin may change without a grant. Pins have a check of their own.
_REPAIRS = {"sensitivity", "grants", "inherit_access", "pinned_for"}
# None of these is text, to which an auditor may have no right.
_AUDITED = (
    "collection_id",
    "type",
    "sensitivity",
    "inherit_access",
    "draft",
    "valid_from",
    "valid_until",
    "archived_at",
    "review_date",
    "owner_id",
    "applies_to",
)
# What no engine holds.
_UNINDEXED = {*_REPAIRS, "archived", "type", "valid_until", "review_date", "owner", "applies_to"}


def document_update(*, actor: Actor, document_id: UUID, changes: DocumentChanges) -> Document:
    with changing_knowledge(actor):
        document = access_document(actor, document_id, need=None)
        require(actor, Need.WRITE, document, or_admin=changes.model_fields_set <= _REPAIRS)
        _change(actor, document, changes, None if changes.text is None else Content.of_text(changes.text))
    return document


def _change(actor: Actor, document: Document, changes: DocumentChanges, content: Content | None) -> None:
    before = facts_of(document, _AUDITED)
    if content:
        version_close(document)
    if changes.archived is not None and changes.archived != bool(document.archived_at):
        document.archived_at = timezone.now() if changes.archived else None
    if changes.archived:
        document.versions.update(unarchives=False)
    collection_id = document.collection_id
    _relocate(actor, document, changes)
    if document.collection_id != collection_id:
        changes = _labelled_for_its_place(document, changes)
    revise(actor, document, changes, content, before)
    if changes.pinned_for is not None:
        version_id = document.latest_version_id if content else document.serving_version_id
        _pin(actor, document, version_id or document.latest_version_id, changes.pinned_for)


def revise(
    actor: Actor,
    document: Document,
    data: DocumentFields,
    content: Content | None,
    before: dict[str, Any] | None = None,
) -> None:
    """Apply the fields, and add a version if there is content. The caller has checked `write`.

    With content, the caller has closed the newest version before changing anything.
    """
    before, edit = before or facts_of(document, _AUDITED), edit_from(actor, document, data)
    if edit.needs_manage(document):
        require(actor, Need.MANAGE, document, or_admin=True)
    if edit.values.get("inherit_access") is False:
        _keep_manager(actor, document, edit, data)
    predecessor_id = document.supersedes_id
    # Whoever uploads over an archived document wants it found. An edit of its text, or a sync, leaves it be.
    is_upload = content and not actor.is_sync and (content.file or not isinstance(data, DocumentChanges))
    edit.unarchives = bool(is_upload and document.archived_at and not data.given("archived"))
    if content:
        version = version_new(actor, document, content, edit)
        version_save(document, version, content)
        document.latest_version = version
        request_build([version.id])
    edit_divide(document, edit, with_text=content is not None)
    edit.apply(document)
    if edit.values.keys() & {"title", "metadata"}:
        label_for_names(document, edit.values.get("title", ""), edit.values.get("metadata", {}))
    grants_write(actor, document, edit.held_grants, edit.grants)
    document_save(document, reindex=bool(content) or not data.model_fields_set <= _UNINDEXED)
    successor_check(document, data)
    supersession_refresh(predecessor_id, document.supersedes_id)
    if "title" in edit.values:
        request_rebuild(Document.objects.filter(id=document.id))
    audit_change(
        actor=actor,
        action="document.version" if content else "document.update",
        target=document.uuid,
        fields=sorted(data.model_fields_set),
        collection=str(document.collection_id),
        sensitivity=label_of(document.sensitivity),
        archived=bool(document.archived_at),
        changes=changed(before, document),
        **({"version": version.number} if content else {}),
    )


def _keep_manager(actor: Actor, document: Document, edit: Edit, data: DocumentFields) -> None:
    """Someone who manages through the collection would lock themselves out by ending inheritance."""
    if Document.objects.permitted_to(actor, Need.MANAGE).filter(id=document.id).exists():
        if data.grants is None:
            edit.held_grants = stored_grants(document)
            edit.grants = dict(edit.held_grants)
        edit.grants |= creator_grant(actor)


def _labelled_for_its_place(document: Document, changes: DocumentChanges) -> DocumentChanges:
    """A document that is moved in takes at least its collection's label."""
    least = document.collection.sensitivity
    document.versions.filter(label__lt=least).update(label=least)
    if (Sensitivity.of(changes.sensitivity) if changes.sensitivity else document.sensitivity) >= least:
        return changes
    return changes.model_copy(update={"sensitivity": label_of(least)})


def _relocate(actor: Actor, document: Document, changes: DocumentChanges) -> None:
    place = (document.collection_id, document.external_id)
    id_was_masked = is_masked_for(actor, document.collection, document.external_id)
    if changes.collection and changes.collection != str(document.collection_id):
        destination = access_collection(actor, changes.collection)
        if destination.id != document.collection_id:
            require(actor, Need.MANAGE, document)
            require(actor, Need.WRITE, destination)
            if destination.mask_contacts != document.collection.mask_contacts:
                if not destination.mask_contacts and not actor.can(Capability.UNMASK):
                    raise Forbidden(
                        "The move would unmask contact details, which needs the unmask capability."
                    )
                request_rebuild(Document.objects.filter(id=document.id))
                if destination.mask_contacts:
                    contacts_masked.send(Document, documents=Document.objects.filter(id=document.id))
            document.collection = destination
    if changes.given("external_id"):
        document.external_id = changes.external_id
    if changes.given("external_id") or not id_was_masked:
        check_external_id(actor, document.collection, document.external_id)
    moved = document.external_id and place != (document.collection_id, document.external_id)
    if moved and document.collection.documents.filter(external_id=document.external_id).exists():
        raise Conflict("Another document in the collection has that external_id.", code="external_id_taken")


def _pin(actor: Actor, document: Document, version_id: UUID | None, role_names: list[str]) -> None:
    actor.require(Capability.ADMIN)
    roles = set(roles_named(actor.tenant_id, role_names))
    if roles and document.type != Document.Type.POLICY:
        raise Invalid("Only a document of type policy can be pinned.", code="not_a_policy")
    document.pins.all().delete()
    Pin.objects.bulk_create(Pin(document=document, version_id=version_id, role=role) for role in roles)
    audit_change(
        actor=actor, action="document.pin", target=document.uuid, roles=[str(role.id) for role in roles]
    )


def document_restore(*, actor: Actor, document_id: UUID, number: int) -> Document:
    """An earlier version's content becomes the next version."""
    document = access_document(actor, document_id, Need.WRITE)
    old = version_of(actor, document, number)
    if has_new_readers(document, old) and not may(actor, Need.MANAGE, document):
        raise Forbidden("Restoring this version would open it to new readers, which needs a manage grant.")
    if old.rule_id not in (None, document.source_rule_id):
        raise Forbidden("This version had other permissions at its source. Restore it there.")
    with ExitStack() as stack:
        if old.file:
            original = File(stack.enter_context(default_storage.open(old.file)), old.filename)
            content = stack.enter_context(
                stored_file(actor.tenant_id, original, old.encoding, old.default_encoding)
            )
        else:
            content = Content.of_text(old.content.text)
        return _add_version(
            actor, document_id, replace(content, sensitivity=old.sensitivity), DocumentChanges(archived=None)
        )


def document_add_version(
    *,
    actor: Actor,
    document_id: UUID,
    upload: "File[Any]",
    changes: DocumentChanges | None = None,
    encoding: str = "",
) -> Document:
    """A file becomes the next version, also of a document without an external id."""
    access_document(actor, document_id, Need.WRITE)
    with stored_file(actor.tenant_id, upload, encoding) as content:
        return _add_version(actor, document_id, content, changes or DocumentChanges())


def _add_version(actor: Actor, document_id: UUID, content: Content, changes: DocumentChanges) -> Document:
    with changing_knowledge(actor):
        document = access_document(actor, document_id, Need.WRITE)
        _change(actor, document, changes, content)
        record_created([document.uuid])
    return document


def document_retry(*, actor: Actor, document_id: UUID) -> Document:
    with changing_knowledge(actor):
        document = access_document(actor, document_id, Need.WRITE)
        assert document.latest_version_id
        failed = document.versions.filter(id=document.latest_version_id, status=Version.Status.FAILED)
        if not failed.update(status=Version.Status.QUEUED, error_code="", error_detail=""):
            raise Conflict("Only a failed document can be tried again.", code="not_failed")
        request_build([document.latest_version_id])
        audit_change(actor=actor, action="document.retry", target=document.uuid)
    return document


def document_delete(*, actor: Actor, document_id: UUID) -> None:
    with changing_knowledge(actor):
        document = access_document(actor, document_id, need=None)
        # Nobody need hold a grant on what a sync made.
        is_synced = bool(document.rule_id or document.closed or hasattr(document, "source_file"))
        require(actor, Need.MANAGE, document, or_admin=is_synced)
        grants_write(actor, document, stored_grants(document), {})
        facts = facts_of(document, ("collection_id", "type", "sensitivity"))
        document_erase(document)
        audit_change(actor=actor, action="document.delete", target=document.uuid, **facts)


def document_erase(document: Document) -> None:
    """The text leaves SQL now, and storage and the indexes by jobs. The caller has checked the right."""
    files = list(document.versions.exclude(file="").values_list("file", flat=True))
    enqueue(ERASE_FILES_JOB, {"files": files})
    request_compaction(document.tenant_id)
    predecessor_id = document.supersedes_id
    document.title, document.external_id, document.metadata = "", None, {}
    document.source_url = ""
    document.serving_version = document.latest_version = document.supersedes = document.owner = None
    document.deleted_at = timezone.now()
    document_save(document)
    document.versions.all().delete()
    relations = Relation.objects.filter(Q(source=document) | Q(target=document))
    mark_unindexed(document.tenant_id, relations.values_list("source", flat=True))
    relations.delete()
    SourceFile.objects.filter(document=document, is_gone=True).delete()
    supersession_refresh(predecessor_id)
    document_erased.send(Document, document=document)


def request_compaction(tenant_id: UUID) -> None:
    """It rewrites the tenant's keyword index, so a larger tenant gathers deletions for longer."""
    lane = f"compact:{tenant_id}"
    # The update locks a waiting job, so that it cannot start before this deletion is visible.
    if not Job.objects.filter(lane=lane, state=Job.State.QUEUED).update(priority=0):
        passages = Passage.objects.filter(document__tenant=tenant_id).count()
        wait = timedelta(seconds=min(passages // _PASSAGES_PER_SECOND_OF_WAIT, _MAX_COMPACTION_WAIT_SECONDS))
        enqueue(COMPACT_JOB, {"tenant": str(tenant_id)}, lane=lane, run_at=timezone.now() + wait)
