"""Writing and reading the audit trail."""

import heapq
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID, uuid4, uuid5

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model, Q, QuerySet

from accounts.actor import Actor, users_called
from accounts.group_commit import GroupCommit
from accounts.inputs import EndTime, Input, Name, Reference, StartTime, as_uuid
from accounts.levels import Capability
from accounts.models import AuditEvent, ChangeEvent, QueryText, ReadEvent, User

_reads = GroupCommit()

# An answer's row is written before a model gets any text, and never changes. So what it cited is a row of its own.
CITED = "answer.cited"


def cited_row_id(answer_row: UUID) -> UUID:
    return uuid5(answer_row, CITED)


class AuditFilters(Input):
    user: Reference | None = None
    document: UUID | None = None
    key: UUID | None = None
    action: Name | None = None
    since: StartTime | None = None
    until: EndTime | None = None


@dataclass(frozen=True)
class AuditEntry:
    event: AuditEvent
    user: str | None
    via: str | None
    query: str | None
    # For an answer: the documents that it cited.
    cited: Collection[str] = ()


def who_is(actor: Actor) -> dict[str, UUID | None]:
    via = actor.preview_by.user_id if actor.preview_by else actor.agent_id
    return {"tenant_id": actor.tenant_id, "user_id": actor.user_id, "key_id": actor.key_id, "via_id": via}


def facts_of(row: Model, columns: Iterable[str]) -> dict[str, Any]:
    """As JSON, with levels by their names. Only for columns that hold nobody's text."""
    shown = {column: getattr(row, f"get_{column}_display", None) for column in columns}
    facts = {column: display() if display else getattr(row, column) for column, display in shown.items()}
    return json.loads(json.dumps(facts, cls=DjangoJSONEncoder))


def changed(before: Mapping[str, Any], row: Model) -> dict[str, dict[str, Any]]:
    """How the row differs from what `facts_of` gave earlier."""
    after = facts_of(row, before)
    return {name: {"from": old, "to": after[name]} for name, old in before.items() if old != after[name]}


def audit_change(*, actor: Actor, action: str, target: UUID | None, **detail: Any) -> None:
    """Call inside the change's transaction. Actions are named `thing.verb`."""
    if actor.is_sync:
        _record_change(
            {"tenant_id": actor.tenant_id}, action, target, detail | {"source": str(actor.user_id)}
        )
    else:
        _record_change(who_is(actor), action, target, detail)


def audit_system_change(*, tenant_id: UUID, action: str, target: UUID | None, **detail: Any) -> None:
    """A change that no user made: a command on the server, a job or an identity provider."""
    _record_change({"tenant_id": tenant_id}, action, target, detail)


def _record_change(who: dict[str, Any], action: str, target: UUID | None, detail: dict[str, Any]) -> None:
    documents = [str(target)] if action.startswith("document.") else []
    ChangeEvent.objects.create(**who, action=action, target_id=target, documents=documents, detail=detail)


def audit_read(
    *,
    actor: Actor,
    action: str,
    documents: Iterable[UUID],
    query: str = "",
    event_id: UUID | None = None,
    **detail: Any,
) -> UUID:
    """Call before the text leaves: what cannot be logged is not served. `query` must be masked already."""
    if actor.assistant:
        detail["assistant"] = actor.assistant.name
    if actor.is_test_run:
        # A test question is shown only to those who may read its document, and an auditor need not be one.
        detail["test_run"], query = True, ""
    served = list(dict.fromkeys(map(str, documents)))
    event = ReadEvent(id=event_id or uuid4(), **who_is(actor), action=action, documents=served, detail=detail)
    text = QueryText(event_id=event.id, tenant_id=actor.tenant_id, user_id=actor.user_id, text=query)
    _reads.save([event, text] if query else [event])
    return event.id


def audit_list(
    *, actor: Actor, filters: AuditFilters, limit: int, before: tuple[datetime, UUID] | None = None
) -> list[AuditEntry]:
    """Changes and reads together, newest first. `before` is the time and id of the last entry seen."""
    actor.require(Capability.AUDIT)
    wanted = Q(tenant_id=actor.tenant_id) & ~Q(action=CITED) & _conditions(actor, filters)
    if before:
        wanted &= Q(at__lt=before[0]) | Q(at=before[0], id__lt=before[1])
    logs: list[QuerySet[Any]] = [
        model.objects.filter(wanted).order_by("-at", "-id")[:limit] for model in (ChangeEvent, ReadEvent)
    ]
    events = list(islice(heapq.merge(*logs, key=lambda event: (event.at, event.id), reverse=True), limit))
    people = {person for event in events for person in (event.user_id, event.via_id)}
    names = dict(User.objects.filter(id__in=people - {None}).values_list("id", "username"))
    queries = dict(
        QueryText.objects.filter(event_id__in=[e.id for e in events]).values_list("event_id", "text")
    )
    rows = ReadEvent.objects.filter(
        id__in=[cited_row_id(e.id) for e in events if e.action.startswith("answer")]
    )
    cited = {UUID(detail["answer"]): ids for detail, ids in rows.values_list("detail", "documents")}
    return [
        AuditEntry(e, names.get(e.user_id), names.get(e.via_id), queries.get(e.id), cited.get(e.id, ()))
        for e in events
    ]


def _conditions(actor: Actor, filters: AuditFilters) -> Q:
    lookups = {
        "key_id": filters.key,
        "action__startswith": filters.action,
        "at__gte": filters.since,
        "at__lte": filters.until,
    }
    wanted = Q(**{lookup: value for lookup, value in lookups.items() if value})
    if filters.document:
        wanted &= Q(documents__icontains=str(filters.document)) | Q(target_id=filters.document)
    if filters.user:
        # An id is taken as it is, because the trail outlives an erased user.
        user_id = as_uuid(filters.user)
        ids = [user_id] if user_id else [user.id for user in users_called(actor.tenant_id, filters.user)]
        wanted &= Q(user_id__in=ids) | Q(via_id__in=ids)
    return wanted
