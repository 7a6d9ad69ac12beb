"""Who was served a document, from the log of reads."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.audit import CITED
from accounts.inputs import EndTime, Input, StartTime
from accounts.levels import Capability
from accounts.models import ApiKey, AuditEvent, ReadEvent, User

How = Literal["pinned", "offered", "cited", "opened"]

_HOW: dict[str, How] = {
    CITED: "cited",
    "read": "opened",
    "download": "opened",
    "thread.read": "opened",
}


class Serving(NamedTuple):
    document: UUID
    version: int | None
    how: How


def servings_of(event: AuditEvent, cited: Collection[str] = ()) -> list[Serving]:
    """Rows keep this in short: a document that `versions` leaves out was served in its first."""
    if not isinstance(event, ReadEvent):
        return []
    detail, how = event.detail, _HOW.get(event.action, "offered")
    hows: dict[str, How] = dict.fromkeys(detail.get("pinned", ()), "pinned")
    hows |= dict.fromkeys(cited, "cited")
    versions, otherwise = detail.get("versions", {}), 1 if "versions" in detail else detail.get("version")
    return [
        Serving(UUID(document), number or None, hows.get(document, how))
        for document in event.documents
        for number in versions.get(document, [otherwise])
    ]


class ReadersQuery(Input):
    document: UUID
    since: StartTime | None = None
    until: EndTime | None = None


class Reader(BaseModel):
    user: str | None = Field(None, description="Null for an erased user.")
    user_id: UUID
    first: datetime
    last: datetime
    pinned: int = Field(0, description="Times that it stood in a context as a pinned policy.")
    offered: int = Field(0, description="Times that it was among a search's or a context's passages.")
    cited: int = Field(0, description="Times that an answer cited it.")
    opened: int = Field(0, description="Times that its text, or a thread that drew on it, was opened.")
    versions: list[int] = []
    agents: list[str] = []
    assistants: list[str] = []
    llms: list[str] = Field([], description="The models that were sent it.")


def document_readers(*, actor: Actor, query: ReadersQuery) -> list[Reader]:
    """The latest first. An admin's trial as somebody counts for the admin, and a test run for nobody."""
    actor.require(Capability.AUDIT)
    period = {"at__gte": query.since, "at__lte": query.until}
    events = ReadEvent.objects.filter(tenant_id=actor.tenant_id, documents__icontains=str(query.document))
    events = events.filter(**{lookup: at for lookup, at in period.items() if at}).order_by("at")
    names = dict(User.objects.filter(tenant=actor.tenant_id).values_list("id", "username"))
    own_keys = set(
        ApiKey.objects.filter(user__tenant=actor.tenant_id, delegate=False).values_list("id", flat=True)
    )
    readers: dict[UUID, Reader] = {}
    for event in events.exclude(detail__has_key="test_run").iterator():
        is_trial = event.via_id and (event.key_id is None or event.key_id in own_keys)
        person, agent = (event.via_id, None) if is_trial else (event.user_id, event.via_id)
        assert person
        if person not in readers:
            readers[person] = Reader(user=names.get(person), user_id=person, first=event.at, last=event.at)
        served = [serving for serving in servings_of(event) if serving.document == query.document]
        _add(readers[person], event, served, names.get(agent, str(agent)) if agent else None)
    return sorted(readers.values(), key=lambda reader: reader.last, reverse=True)


def _add(reader: Reader, event: ReadEvent, served: list[Serving], agent: str | None) -> None:
    reader.last = event.at
    for how in {serving.how for serving in served}:
        setattr(reader, how, getattr(reader, how) + 1)
    seen: dict[str, list[Any]] = {
        "versions": [serving.version for serving in served],
        "agents": [agent],
        "assistants": [event.detail.get("assistant")],
        "llms": [event.detail.get("llm")],
    }
    for field, values in seen.items():
        setattr(reader, field, sorted({*getattr(reader, field), *filter(None, values)}))
