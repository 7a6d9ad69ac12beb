from datetime import datetime
from functools import partial
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field, StringConstraints
from rest_framework.decorators import action

from accounts.audit import AuditEntry, AuditFilters, audit_list
from accounts.inputs import Input
from accounts.readers import How, Reader, ReadersQuery, document_readers, servings_of
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import OldestFirst, Page, Paging
from knowgate.operations import chain


class AuditQuery(AuditFilters, Paging):
    pass


class ServedOut(BaseModel):
    document: UUID
    version: int | None = Field(description="Null where the row does not say.")
    how: How


class AuditOut(BaseModel):
    id: UUID
    at: datetime
    action: str
    user: str | None = Field(description="Null for the server's own actions, and for an erased user.")
    user_id: UUID | None
    via: str | None = Field(
        description="The agent that acted for the user, or the admin who previewed as them."
    )
    key: UUID | None
    target: UUID | None
    documents: list[UUID] = Field(description="Those that were served or changed.")
    served: list[ServedOut] = Field(description="For a read: each version, and in what way.")
    assistant: str | None
    llm: str | None = Field(description="The model that was sent the text.")
    query: str | None
    detail: dict[str, Any]


def _audit_out(entry: AuditEntry) -> AuditOut:
    event = entry.event
    return AuditOut(
        id=event.id,
        at=event.at,
        action=event.action,
        user=entry.user,
        user_id=event.user_id,
        via=entry.via,
        key=event.key_id,
        target=event.target_id,
        documents=event.documents,
        served=[ServedOut(**serving._asdict()) for serving in servings_of(event, entry.cited)],
        assistant=event.detail.get("assistant"),
        llm=event.detail.get("llm"),
        query=entry.query,
        detail=event.detail,
    )


class ChainQuery(Input):
    anchor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")] | None = Field(
        None, description="A `head` that you noted down earlier. It must still be in a chain."
    )


class ChainsOut(BaseModel):
    intact: bool
    anchor_found: bool | None
    chains: list[chain.ChainState]


class NewestFirst(OldestFirst):
    def fetch(self, rows: Any, position: Any, count: int) -> list[AuditEntry]:
        return rows(limit=count, before=position and (datetime.fromisoformat(position[0]), UUID(position[1])))

    def position_after(self, row: AuditEntry) -> list[str]:
        return [row.event.at.isoformat(), str(row.event.id)]


class Audit(Resource):
    tag = "Audit"
    pagination_class = NewestFirst

    @operation("list_audit", "manage")
    def list(self, request: Request, query: AuditQuery) -> Page[AuditOut]:
        """Who changed what, and who was served which documents through which key. Newest first."""
        return self.paginate(partial(audit_list, actor=request.actor, filters=query), _audit_out)

    @action(detail=False)
    @operation("list_readers", "manage")
    def readers(self, request: Request, query: ReadersQuery) -> Page[Reader]:
        """Who was served a document in a period, one row for each person. It may have been deleted since."""
        return self.page(document_readers(actor=request.actor, query=query))

    @action(detail=False, url_path="chain")
    @operation("check_audit_chain", "manage")
    def check_chain(self, request: Request, query: ChainQuery) -> ChainsOut:
        """Hashes every sealed row of the audit trail again, and compares."""
        chains = chain.chains_check(actor=request.actor)
        found = not chain.anchors_missing([request.actor.tenant_id], [query.anchor]) if query.anchor else None
        intact = found is not False and not any(state.problems for state in chains)
        return ChainsOut(intact=intact, anchor_found=found, chains=chains)
