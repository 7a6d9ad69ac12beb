from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field
from rest_framework.decorators import action

from accounts.actor import Actor
from accounts.inputs import Input
from context.answers.citing import ThreadCitation, thread_citations
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import OldestFirst, Page, Paging
from memory.models import Thread
from memory.threads import transcripts


class ThreadOut(BaseModel):
    id: UUID
    title: str
    project: UUID | None
    assistant: UUID | None
    agent: UUID | None = Field(description="The agent through which it was made.")
    verbatim: bool
    remember: bool
    message_count: int
    created_at: datetime
    updated_at: datetime


class ThreadDetail(ThreadOut):
    summary: str | None = Field(description="Null until one is made, and while it rests on a hidden source.")
    summary_covers: int = Field(description="The number of messages that it covers.")
    summary_method: str | None


class StoredMessage(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: UUID
    position: int
    role: str
    created_at: datetime


class MessageOut(StoredMessage):
    withheld: bool
    content: str | None
    name: str | None
    tool_calls: list[dict[str, Any]] | None
    tool_call_id: str | None
    mode: str | None = Field(None, description="Of an answer that Knowgate gave, as /answer returned it.")
    reason: str | None = None
    confidence: str | None = None
    llm: str | None = None
    unsupported: list[tuple[int, int]] = Field(
        [], description="Where the sentences of that name start and end."
    )


class Cut(Input):
    message: UUID = Field(description="The last message to keep.")


def _thread_out(thread: Thread) -> ThreadOut:
    plain = {
        name: getattr(thread, name)
        for name in ThreadOut.model_fields.keys() - {"project", "agent", "assistant"}
    }
    return ThreadOut(project=thread.project_id, agent=thread.agent_id, assistant=thread.assistant_id, **plain)


def _detail(actor: Actor, thread: Thread) -> ThreadDetail:
    summary = transcripts.thread_summary(actor=actor, thread_id=thread.id)
    return ThreadDetail(
        **dict(_thread_out(thread)),
        summary=summary.text if summary else None,
        summary_covers=summary.end if summary else 0,
        summary_method=summary.method if summary else None,
    )


class Threads(Resource):
    tag = "Threads"
    lookup_url_kwarg = "thread_id"

    @operation("list_threads", "ask")
    def list(self, request: Request, query: Paging) -> Page[ThreadOut]:
        return self.paginate(transcripts.thread_list(actor=request.actor), _thread_out)

    @operation("read_thread", "ask")
    def retrieve(self, request: Request, thread_id: UUID) -> ThreadDetail:
        return _detail(request.actor, transcripts.thread_get(actor=request.actor, thread_id=thread_id))

    @operation("create_thread", "ask", status=201, replay=retrieve)
    def create(self, request: Request, body: transcripts.ThreadInput) -> ThreadDetail:
        return _detail(request.actor, transcripts.thread_create(actor=request.actor, data=body))

    @operation("update_thread", "ask")
    def partial_update(
        self, request: Request, thread_id: UUID, body: transcripts.ThreadChanges
    ) -> ThreadDetail:
        thread = transcripts.thread_update(actor=request.actor, thread_id=thread_id, data=body)
        return _detail(request.actor, thread)

    @operation("delete_thread", "ask", status=204)
    def destroy(self, request: Request, thread_id: UUID) -> None:
        transcripts.thread_delete(actor=request.actor, thread_id=thread_id)

    @action(["post"], detail=True)
    @operation("cut_thread", "ask")
    def cut(self, request: Request, thread_id: UUID, body: Cut) -> ThreadDetail:
        """Removes every message after one, to regenerate from there."""
        thread = transcripts.thread_cut(actor=request.actor, thread_id=thread_id, message_id=body.message)
        return _detail(request.actor, thread)

    @action(detail=True)
    @operation("list_citations", "ask")
    def citations(self, request: Request, thread_id: UUID) -> Page[ThreadCitation]:
        """What the numbers in the thread's answers stand for."""
        return self.page(thread_citations(actor=request.actor, thread_id=thread_id).values())


class ByPosition(OldestFirst):
    def fetch(self, rows: Any, position: Any, count: int) -> list[transcripts.MessageView]:
        return rows(start=position or 0, limit=count)

    def position_after(self, row: transcripts.MessageView) -> int:
        return row.position + 1


class Messages(Resource):
    tag = "Threads"
    pagination_class = ByPosition

    def _stored(self, request: Request, thread_id: UUID, message_id: UUID) -> transcripts.MessageView:
        return transcripts.message_position(actor=request.actor, thread_id=thread_id, message_id=message_id)

    @operation("list_messages", "ask")
    def list(self, request: Request, thread_id: UUID, query: Paging) -> Page[MessageOut]:
        rows = partial(transcripts.message_list, actor=request.actor, thread_id=thread_id)
        return self.paginate(rows, lambda message: vars(message) | {"tool_calls": message.tool_calls or None})

    @operation("append_messages", "ask", status=201, replay=_stored, slow=True)
    def create(
        self, request: Request, thread_id: UUID, body: transcripts.MessagesInput
    ) -> Page[StoredMessage]:
        return self.page(transcripts.messages_append(actor=request.actor, thread_id=thread_id, data=body))
