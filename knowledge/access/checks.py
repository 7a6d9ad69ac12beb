"""Fetching an object and authorising an action on it, in one step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast
from uuid import UUID

from django.db.models import Q, QuerySet

from accounts.actor import Actor
from accounts.errors import Conflict, Forbidden, NotFound
from accounts.inputs import as_uuid
from accounts.levels import Capability, KeyScope
from accounts.prepared import Parameter, prepared
from jobs.overtaking import urgent_transaction
from knowledge.models import Collection, Document, KnowledgeBase, Need, Project
from knowledge.sensitivity.masking import mask

Guarded = Collection | Document | Project
Named = TypeVar("Named", Collection, Project)


@contextmanager
def changing_knowledge(actor: Actor, *, is_urgent: bool = True) -> Iterator[KnowledgeBase]:
    """The transaction for a change. Rights are checked inside it, so a revocation cannot slip in between.

    What only adds is not urgent: a long write does not start again for it.
    """
    actor.require_writable()
    actor.require_scope(KeyScope.WRITE)
    with urgent_transaction(when=is_urgent):
        yield KnowledgeBase.lock(actor.tenant_id)


def public_id(target: Guarded) -> UUID:
    return target.uuid if isinstance(target, Document) else target.id


def kind_of(target: Guarded) -> str:
    return type(target).__name__.lower()


@prepared("id")
def _permitted(model: type[Guarded], actor: Actor, need: Need) -> QuerySet[Any, Any]:
    return model.objects.permitted_to(actor, need).values_list("id")


def may(actor: Actor, need: Need, target: Guarded) -> bool:
    return bool(_permitted(type(target), actor, need).rows([target.pk]))


def documents_permitted(actor: Actor, need: Need, ids: Iterable[int]) -> set[int]:
    return {id_ for (id_,) in _permitted(Document, actor, need).rows(list(ids))}


def require(actor: Actor, need: Need, target: Guarded, *, or_admin: bool = False) -> None:
    """For an object that the actor can already see. `or_admin` is for repairs of grants and labels."""
    if not (or_admin and actor.can(Capability.ADMIN)) and not may(actor, need, target):
        if need is not Need.READ:
            actor.require_scope(KeyScope.of(need))
        raise Forbidden(f"This needs a {need} grant on the {kind_of(target)}.")


@prepared()
def _document(actor: Actor, title_only: bool) -> QuerySet[Document]:
    rows = Document.objects.listable_by(actor) if title_only else Document.objects.known_to(actor)
    return rows.filter(uuid=Parameter("uuid"))


def access_document(actor: Actor, document_id: UUID, need: Need | None = Need.READ) -> Document:
    """With `need=None`, an admin also gets a document of which they may only see the title.

    It is no right to any text: `knowledge.documents.reading.version_of` decides that, version by version.
    """
    uuid = as_uuid(document_id)
    document = next(iter(_document(actor, need is None).rows(uuid=uuid)), None) if uuid else None
    if document is None:
        raise NotFound("document")
    if need not in (None, Need.READ):
        require(actor, cast(Need, need), document)
    return cast(Document, document)


def access_collection(actor: Actor, reference: UUID | str, need: Need | None = Need.READ) -> Collection:
    return _access_named(Collection, actor, reference, need)


def access_project(actor: Actor, reference: UUID | str, need: Need | None = Need.READ) -> Project:
    return _access_named(Project, actor, reference, need)


def _would_confirm_masked(actor: Actor, target: Collection | Project, reference: UUID | str) -> bool:
    """A project's name is shown masked, so a guess at the masked part must get no answer."""
    is_shown_masked = isinstance(target, Project) and not actor.can(Capability.UNMASK)
    return is_shown_masked and not as_uuid(reference) and mask(str(reference)) != reference


def _access_named(model: type[Named], actor: Actor, reference: UUID | str, need: Need | None) -> Named:
    kind = model.__name__.lower()
    rows = model.objects.listable_by(actor) if need is None else model.objects.readable_by(actor)
    found = list(
        rows.filter(Q(id=as_uuid(reference)) if as_uuid(reference) else Q(name__iexact=reference))[:2]
    )
    if not found or _would_confirm_masked(actor, found[0], reference):
        raise NotFound(kind)
    if len(found) > 1:
        raise Conflict(f"More than one {kind} is called {reference!r}. Use its id.", code="ambiguous_name")
    if need not in (None, Need.READ):
        require(actor, cast(Need, need), found[0])
    return cast(Named, found[0])


def check_name_is_free(actor: Actor, target: Collection | Project) -> None:
    """Only names that the actor can see count, or a clash would reveal a hidden one."""
    others = type(target).objects.listable_by(actor).exclude(id=target.id)
    if others.filter(name__iexact=target.name).exists() and not _would_confirm_masked(
        actor, target, target.name
    ):
        raise Conflict(f"A {kind_of(target)} called {target.name!r} exists already.", code="name_taken")
