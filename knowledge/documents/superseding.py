"""One document taking another's place, which must not leave that one's readers with nothing."""

from collections import defaultdict
from uuid import UUID

from django.utils import timezone

from accounts.errors import Conflict
from accounts.models import Membership, Role, User
from knowledge.access.readerships import grantees_in_effect
from knowledge.access.sets import document_save
from knowledge.documents.inputs import DocumentFields
from knowledge.models import Document

NOT_SUPERSEDING = (
    "It has not superseded the earlier document, some of whose readers could not read this one. "
    "Give them access and set `supersedes` again, or confirm with `allow_narrower`."
)


def _audiences(tenant_id: UUID) -> list[tuple[set[UUID], int]]:
    """The grantees that stand for each active user, and for a newcomer to each role, with their clearance."""
    roles = list(Role.objects.filter(tenant=tenant_id))
    clearances = {role.id: role.clearance for role in roles}
    everyone = {role.id for role in roles if role.name == Role.EVERYONE}
    users = User.objects.filter(tenant=tenant_id, is_active=True)
    held = defaultdict(set)
    for user_id, role_id in Membership.objects.filter(user__in=users).values_list("user", "role"):
        held[user_id].add(role_id)
    audiences = [{user_id, *held[user_id]} for user_id in users.values_list("id", flat=True)]
    audiences += [{role.id, *everyone} for role in roles]
    return [(ids, max((clearances.get(id_, 0) for id_ in ids), default=0)) for ids in audiences]


def _strands_readers(predecessor: Document, successor: Document, label: int) -> bool:
    is_out = predecessor.superseded_at and predecessor.superseded_at <= timezone.now()
    if is_out or predecessor.draft or predecessor.archived_at or successor.narrower_than_id == predecessor.id:
        return False
    before, after = grantees_in_effect(predecessor), grantees_in_effect(successor)
    if before <= after and label <= predecessor.sensitivity:
        return False
    return any(
        ids & before and clearance >= predecessor.sensitivity and not (ids & after and clearance >= label)
        for ids, clearance in _audiences(predecessor.tenant_id)
    )


def strands_readers(predecessor: Document, successor: Document) -> bool:
    """Whether some who read the one could not read the other."""
    return _strands_readers(predecessor, successor, successor.sensitivity)


def successor_check(document: Document, data: DocumentFields) -> None:
    """Call once the fields and grants are stored. Closing a successor later is never refused."""
    if not (data.supersedes or data.allow_narrower or data.draft is False):
        return
    newest = document.versions.filter(cancelled=False).latest("number")
    described = document if newest.id == document.serving_version_id else newest
    if (predecessor := described.supersedes) is None:
        return
    label = document.sensitivity if newest.label is None else newest.label
    if data.allow_narrower:
        document.narrower_than = predecessor
        document.save(update_fields=["narrower_than"])
    elif not described.draft and _strands_readers(predecessor, document, label):
        raise Conflict(
            "Some who read the document that it supersedes could not read this one, and would be left with "
            "neither. Give them access, or confirm with `allow_narrower`.",
            code="successor_narrower",
        )


def supersession_refresh(*document_ids: int | None) -> None:
    """A document is superseded from the moment that a published successor serves and is valid.

    A successor may have been closed since it was checked, as by a labelling rule. It then waits to be confirmed.
    """
    for document in Document.objects.filter(id__in=[id_ for id_ in document_ids if id_]):
        starts = [
            successor.valid_from or document.created_at
            for successor in document.successors.filter(draft=False, serving_version__isnull=False)
            if not strands_readers(document, successor)
        ]
        if (moment := min(starts, default=None)) != document.superseded_at:
            document.superseded_at = moment
            document_save(document, reindex=False)


def awaits_confirmation(document: Document) -> bool:
    predecessor = document.supersedes
    return bool(
        predecessor and not predecessor.superseded_at and document.serving_version_id and not document.draft
    )
