"""Applying a caller's fields to a document, with the permission that each one needs."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q

from accounts.actor import Actor
from accounts.errors import Forbidden, Invalid, NotFound
from accounts.inputs import as_uuid
from accounts.levels import Capability, Sensitivity
from accounts.users import user_named
from knowledge.access.checks import require
from knowledge.access.grants import Grants, keeping_own_manage, resolve_grants, stored_grants
from knowledge.applicability import applies_to_from
from knowledge.documents.inputs import DocumentFields
from knowledge.models import Collection, Document, Need, Version
from knowledge.sensitivity.masking import mask_json

_CLEARABLE = ("valid_from", "valid_until", "review_date")
_PLAIN = ("title", "type", "inherit_access", "draft", "metadata", *_CLEARABLE)


@dataclass
class Edit:
    """What differs between a document and the caller's fields."""

    values: dict[str, Any] = field(default_factory=dict)
    # All that the caller gave, whether or not it differs.
    stated: dict[str, Any] = field(default_factory=dict)
    held_grants: Grants = field(default_factory=dict)
    grants: Grants = field(default_factory=dict)
    unarchives: bool = False

    def lowers_label_of(self, document: Document) -> bool:
        return bool(self.values.get("sensitivity", document.sensitivity) < document.sensitivity)

    def needs_manage(self, document: Document) -> bool:
        return (
            self.lowers_label_of(document)
            or "inherit_access" in self.values
            or self.grants != self.held_grants
        )

    def apply(self, document: Document) -> None:
        for name, value in self.values.items():
            setattr(document, name, value)
        check_dates(document)


def check_dates(dated: Document | Version) -> None:
    if dated.valid_from and dated.valid_until and dated.valid_until < dated.valid_from:
        raise Invalid("valid_until is before valid_from.")


def edit_from(actor: Actor, document: Document, data: DocumentFields) -> Edit:
    values = {
        name: getattr(data, name)
        for name in _PLAIN
        if getattr(data, name) is not None or (name in _CLEARABLE and data.given(name))
    }
    if data.sensitivity:
        values["sensitivity"] = Sensitivity.of(data.sensitivity)
    if data.given("owner"):
        values["owner_id"] = user_named(actor.tenant_id, data.owner).id if data.owner else None
    if data.given("applies_to"):
        values["applies_to"] = None if data.applies_to is None else applies_to_from(actor, data.applies_to)
    if data.given("supersedes"):
        values["supersedes_id"] = (
            _predecessor(actor, document, data.supersedes).id if data.supersedes else None
        )
    if values.get("title", document.title) != document.title:
        values["title_is_guess"] = False
    edit = Edit({name: value for name, value in values.items() if value != getattr(document, name)}, values)
    if data.grants is not None:
        edit.held_grants = stored_grants(document) if document.pk else {}
        edit.grants = keeping_own_manage(actor, edit.held_grants, resolve_grants(actor, data.grants))
    return edit


def is_masked_for(actor: Actor, collection: Collection, external_id: str | None) -> bool:
    return (
        not actor.can(Capability.UNMASK) and mask_json(external_id, collection.mask_contacts) != external_id
    )


def check_external_id(actor: Actor, collection: Collection, external_id: str | None) -> None:
    """Whether it is taken or not: a different answer would confirm a guess at the masked value."""
    if is_masked_for(actor, collection, external_id):
        raise Forbidden(
            "The external id holds a value that is masked in this collection. "
            "Use another id, or a key with the unmask capability.",
            code="masked",
        )


def _predecessor(actor: Actor, document: Document, reference: str) -> Document:
    if not as_uuid(reference):
        check_external_id(actor, document.collection, reference)
    named = Q(uuid=as_uuid(reference)) | Q(collection=document.collection_id, external_id=reference)
    predecessor: Document | None = Document.objects.readable_by(actor).filter(named).first()
    if predecessor is None:
        raise NotFound("document to supersede")
    require(actor, Need.WRITE, predecessor)
    ancestor: Document | None = predecessor
    while ancestor:
        if ancestor.pk == document.pk:
            raise Invalid("A document cannot supersede itself, or one that supersedes it.")
        ancestor = ancestor.supersedes
    return predecessor
