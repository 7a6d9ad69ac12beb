from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import BaseModel, Field

from accounts.audit import AuditEntry, AuditFilters, audit_list
from knowgate.api.paging import Page, Paging, next_url
from knowgate.api.routing import Request, Router

router = Router(tags=["Audit"])


class AuditQuery(AuditFilters, Paging):
    pass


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
        query=entry.query,
        detail=event.detail,
    )


@router.get("/audit", response=Page[AuditOut])
def list_audit(request: Request, query: Query[AuditQuery]) -> Any:
    """Who changed what, and who was served which documents through which key. Newest first."""
    position = query.position(request)
    before = (datetime.fromisoformat(position[0]), UUID(position[1])) if position else None
    entries = audit_list(actor=request.auth, filters=query, limit=query.limit + 1, before=before)
    page = [_audit_out(entry) for entry in entries[: query.limit]]
    more = len(entries) > query.limit
    return {
        "results": page,
        "next": next_url(request, [page[-1].at.isoformat(), str(page[-1].id)]) if more else None,
    }
