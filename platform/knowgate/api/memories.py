from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field
from rest_framework.decorators import action

from accounts.levels import Label, label_of
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from memory.derived.sources import audit_notes
from memory.longterm import memories
from memory.longterm.recall import RecallRequest, memory_search
from memory.models import Memory, SourceKind


class MemoryOut(BaseModel):
    id: UUID
    text: str
    type: str
    project: UUID | None = Field(description="The project that it is shared with.")
    sensitivity: Label
    extracted: bool = Field(description="Made from what the user said in a thread.")
    mentions: int = Field(description="How often it has been stated.")
    superseded: bool
    occurred_at: datetime
    created_at: datetime


class RecalledOut(MemoryOut):
    score: float
    relevance: float


class Recollections(BaseModel):
    results: list[RecalledOut]


class MemoryQuery(Paging, memories.MemoryFilters):
    pass


def _memory_out(memory: Memory) -> MemoryOut:
    return MemoryOut(
        id=memory.id,
        text=memory.text,
        type=memory.type,
        project=memory.project_id,
        sensitivity=label_of(memory.sensitivity),
        extracted=memory.extracted,
        mentions=memory.mentions,
        superseded=memory.superseded_by is not None,
        occurred_at=memory.occurred_at,
        created_at=memory.created_at,
    )


class Memories(Resource):
    tag = "Memories"
    lookup_url_kwarg = "memory_id"

    @action(["post"], detail=False)
    @operation("search_memories", "ask")
    def search(self, request: Request, body: RecallRequest) -> Recollections:
        found = memory_search(actor=request.actor, request=body)
        results = [
            RecalledOut(**dict(_memory_out(r.memory)), score=r.score, relevance=r.relevance) for r in found
        ]
        return Recollections(results=results)

    @operation("list_memories", "ask")
    def list(self, request: Request, query: MemoryQuery) -> Page[MemoryOut]:
        page = self.paginate(memories.memory_list(actor=request.actor, filters=query), _memory_out)
        audit_notes(actor=request.actor, kind=SourceKind.MEMORY, ids=[memory.id for memory in page.results])
        return page

    @operation("read_memory", "ask")
    def retrieve(self, request: Request, memory_id: UUID) -> MemoryOut:
        memory = memories.memory_get(actor=request.actor, memory_id=memory_id)
        audit_notes(actor=request.actor, kind=SourceKind.MEMORY, ids=[memory.id])
        return _memory_out(memory)

    @operation("create_memory", "ask", status=201, replay=retrieve, slow=True)
    def create(self, request: Request, body: memories.MemoryInput) -> MemoryOut:
        """Returns the new memory, or the one that it repeats."""
        return _memory_out(memories.memory_create(actor=request.actor, data=body))

    @operation("update_memory", "ask")
    def partial_update(self, request: Request, memory_id: UUID, body: memories.MemoryChanges) -> MemoryOut:
        return _memory_out(memories.memory_update(actor=request.actor, memory_id=memory_id, data=body))

    @operation("delete_memory", "ask", status=204)
    def destroy(self, request: Request, memory_id: UUID, query: memories.Forgetting) -> None:
        memories.memory_delete(actor=request.actor, memory_id=memory_id, replies=query.replies)

    @operation("delete_own_memories", "ask", status=204)
    def destroy_all(self, request: Request, query: memories.Forgetting) -> None:
        """Erases all of the caller's own."""
        memories.memory_delete_all(actor=request.actor, replies=query.replies)
