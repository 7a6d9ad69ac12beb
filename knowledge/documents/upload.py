"""Taking in text and files, as new documents or as new versions."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any
from uuid import UUID

from django.core.files import File

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Conflict, ServiceError
from accounts.idempotency import record_created
from accounts.levels import label_of
from jobs.overtaking import all_or_none
from knowledge.access.checks import access_collection, changing_knowledge, may, require
from knowledge.access.grants import creator_grant, grants_write
from knowledge.access.sets import access_key, access_set_for
from knowledge.documents.editing import check_external_id, edit_from
from knowledge.documents.inputs import NewDocument, NewFile, NewText
from knowledge.documents.publishing import version_close
from knowledge.documents.revising import revise
from knowledge.documents.superseding import successor_check
from knowledge.documents.versions import Content, request_build, stored_file, version_new, version_save
from knowledge.models import Collection, Document, Need


def documents_add_text(*, actor: Actor, items: Sequence[NewText]) -> list[Document]:
    """All of them or none. The result is in the order given."""
    return all_or_none(items, partial(_add_texts, actor, are_several=len(items) > 1))


def _add_texts(actor: Actor, items: Iterable[NewText], *, are_several: bool) -> list[Document]:
    with changing_knowledge(actor, is_urgent=False):
        intake = Intake(actor)
        documents = []
        for index, item in enumerate(items):
            try:
                documents.append(intake.add(item, Content.of_text(item.text)))
            except ServiceError as error:
                if are_several:
                    error.detail = f"documents.{index}: {error.detail}"
                    error.extra["index"] = index
                raise
        request_build(intake.to_build)
        record_created(document.uuid for document in documents)
    return documents


def document_add_file(
    *, actor: Actor, data: NewFile, upload: "File[Any]", default_encoding: str = ""
) -> Document:
    """`default_encoding` was stated for many files at once, so it does not count for those in Unicode."""
    actor.require_writable()
    stored = stored_file(actor.tenant_id, upload, data.encoding, default_encoding)
    with stored as content, changing_knowledge(actor, is_urgent=False):
        intake = Intake(actor)
        document = intake.add(data, content)
        request_build(intake.to_build)
        record_created([document.uuid])
    return document


class Intake:
    """Adds documents inside one transaction, and looks up what they have in common only once.

    The caller ends with `request_build(intake.to_build)`.
    """

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.to_build: list[UUID] = []
        self._collections: dict[str, Collection] = {}
        self._allowed: set[tuple[UUID, Need]] = set()
        self._access_sets: dict[str, int] = {}

    def add(self, data: NewDocument, content: Content) -> Document:
        if data.collection not in self._collections:
            self._collections[data.collection] = access_collection(self.actor, data.collection)
        collection = self._collections[data.collection]
        check_external_id(self.actor, collection, data.external_id)
        known = collection.documents.filter(external_id=data.external_id)
        for document in known if data.external_id else known.none():
            if not may(self.actor, Need.WRITE, document):
                # Only a writer learns that the id is taken.
                self._require(Need.WRITE, collection)
                raise Conflict(
                    "That external_id belongs to a document that you may not change.",
                    code="external_id_taken",
                )
            version_close(document)
            revise(self.actor, document, data, content)
            return document
        return self._create(collection, data, content)

    def _require(self, need: Need, collection: Collection) -> None:
        if (collection.id, need) not in self._allowed:
            require(self.actor, need, collection)
            self._allowed.add((collection.id, need))

    def _create(self, collection: Collection, data: NewDocument, content: Content) -> Document:
        actor = self.actor
        self._require(Need.WRITE, collection)
        document = Document(
            tenant_id=actor.tenant_id,
            collection=collection,
            external_id=data.external_id,
            title=PurePath(content.filename).stem,
            title_is_guess=not data.title,
            sensitivity=collection.sensitivity,
            owner_id=actor.author_id,
        )
        edit = edit_from(actor, document, data)
        # Whoever creates a document that inherits nothing manages it, so it is theirs to label and share.
        if data.inherit_access is False:
            edit.grants |= creator_grant(actor)
        elif edit.needs_manage(document):
            self._require(Need.MANAGE, collection)
        edit.apply(document)
        version = version_new(actor, document, content, edit)
        key = access_key(document, (who.id for who in edit.grants))
        if key not in self._access_sets:
            self._access_sets[key] = access_set_for(actor.tenant_id, key)
        document.access_set_id, document.latest_version = self._access_sets[key], version
        document.refresh_masks()
        document.save()
        version_save(document, version, content)
        self.to_build.append(version.id)
        audit_change(
            actor=actor,
            action="document.create",
            target=document.uuid,
            collection=str(collection.id),
            sensitivity=label_of(document.sensitivity),
        )
        grants_write(actor, document, {}, edit.grants)
        successor_check(document, data)
        return document
