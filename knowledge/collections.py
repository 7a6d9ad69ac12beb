"""Collections: folders of documents that share grants and a default label."""

from uuid import UUID

from django.db.models import F, Min, QuerySet
from django.utils import timezone
from pydantic import Field

from accounts.actor import Actor
from accounts.audit import audit_change, changed, facts_of
from accounts.errors import Conflict, Forbidden
from accounts.inputs import Input, Name
from accounts.levels import Capability, Label, Sensitivity
from knowledge.access.checks import access_collection, changing_knowledge, check_name_is_free, require
from knowledge.access.grants import GrantList, creator_grant, grants_write, resolve_grants, stored_grants
from knowledge.access.sets import access_key, access_set_for, grantees_of, request_indexing
from knowledge.applicability import RoleNames, applies_to_from
from knowledge.documents.versions import contacts_masked, request_rebuild
from knowledge.models import Collection, Document, KnowledgeBase, Need, Version

# Not its name, which an auditor may have no right to.
_AUDITED = ("sensitivity", "mask_contacts", "applies_to")


class NewCollection(Input):
    name: Name
    description: str = Field("", max_length=2000)
    sensitivity: Label = Field("internal", description="The label of new documents that are given none.")
    mask_contacts: bool = Field(False, description="Also mask phone numbers and email addresses.")
    applies_to: RoleNames = Field(
        [], description="The roles that its documents are meant for, unless they name their own."
    )
    grants: GrantList = []


class CollectionChanges(Input):
    name: Name | None = None
    description: str | None = Field(None, max_length=2000)
    sensitivity: Label | None = Field(
        None, description="Raising it raises its documents. Lowering lowers none."
    )
    mask_contacts: bool | None = None
    applies_to: RoleNames | None = None


def collection_list(*, actor: Actor) -> QuerySet[Collection]:
    return Collection.objects.listable_by(actor)


def collection_create(*, actor: Actor, data: NewCollection) -> Collection:
    with changing_knowledge(actor):
        actor.require(Capability.CURATE)
        if actor.collection_ids is not None:
            raise Forbidden("A key that is limited to some collections cannot create another.")
        collection = Collection(
            tenant_id=actor.tenant_id,
            name=data.name,
            description=data.description,
            sensitivity=Sensitivity.of(data.sensitivity),
            mask_contacts=data.mask_contacts,
            applies_to=applies_to_from(actor, data.applies_to),
        )
        check_name_is_free(actor, collection)
        collection.save()
        audit_change(
            actor=actor, action="collection.create", target=collection.id, sensitivity=data.sensitivity
        )
        grants_write(actor, collection, {}, resolve_grants(actor, data.grants) | creator_grant(actor))
    return collection


def collection_update(*, actor: Actor, collection_id: UUID, changes: CollectionChanges) -> Collection:
    fields = changes.model_dump(exclude_none=True)
    with changing_knowledge(actor):
        collection = access_collection(actor, collection_id, need=None)
        require(actor, Need.MANAGE, collection, or_admin=fields.keys() <= {"sensitivity"})
        before = facts_of(collection, _AUDITED)
        masked_contacts, label = collection.mask_contacts, collection.sensitivity
        if masked_contacts and changes.mask_contacts is False and not actor.can(Capability.UNMASK):
            raise Forbidden("Turning masking off needs the unmask capability.")
        if changes.applies_to is not None:
            fields["applies_to"] = applies_to_from(actor, changes.applies_to)
        for field, value in fields.items():
            setattr(collection, field, Sensitivity.of(value) if field == "sensitivity" else value)
        if changes.name:
            check_name_is_free(actor, collection)
        collection.save()
        if collection.sensitivity > label:
            _raise_documents(collection)
        if collection.mask_contacts != masked_contacts:
            collection_mask_again(collection)
        audit_change(
            actor=actor,
            action="collection.update",
            target=collection.id,
            fields=sorted(fields),
            sensitivity=changes.sensitivity,
            changes=changed(before, collection),
        )
    return collection


def _raise_documents(collection: Collection) -> None:
    """Hidden ones too. Whole access sets move, so the cost follows the number of sets."""
    level = collection.sensitivity
    Version.objects.filter(document__collection=collection, label__lt=level).update(label=level)
    below = collection.documents.filter(deleted_at=None, sensitivity__lt=level)
    for first in list(below.values("access_set").annotate(first=Min("id")).values_list("first", flat=True)):
        sample = Document.objects.get(id=first)
        sample.sensitivity = level
        below.filter(access_set=sample.access_set_id).update(
            sensitivity=level,
            access_set=access_set_for(
                collection.tenant_id, access_key(sample, grantees_of(sample)), sample.rule_id
            ),
            access_pending=True,
            unindexed_changes=F("unindexed_changes") + 1,
        )
    KnowledgeBase.scopes_changed(collection.tenant_id)
    request_indexing(collection.tenant_id)


def collection_mask_again(collection: Collection) -> None:
    """Text is masked as it is read, so it follows at once. Titles follow here, and the indexes in a job."""
    documents = list(collection.documents.filter(deleted_at=None))
    for document in documents:
        document.refresh_masks()
    Document.objects.bulk_update(documents, ["masked_title", "masked_fields"], batch_size=200)
    request_rebuild(collection.documents.all())
    if collection.mask_contacts:
        contacts_masked.send(Collection, documents=collection.documents.all())
    KnowledgeBase.access_changed(collection.tenant_id)


def collection_delete(*, actor: Actor, collection_id: UUID) -> None:
    """The row stays, without grants, for any documents in it that the actor cannot see."""
    with changing_knowledge(actor):
        collection = access_collection(actor, collection_id, Need.MANAGE)
        if Document.objects.listable_by(actor).filter(collection=collection).exists():
            raise Conflict(
                "The collection still holds documents. Move or delete them first.", code="not_empty"
            )
        grants_write(actor, collection, stored_grants(collection), {})
        collection.name, collection.description, collection.deleted_at = "", "", timezone.now()
        collection.save()
        audit_change(actor=actor, action="collection.delete", target=collection.id)
