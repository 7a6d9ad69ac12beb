"""What calls take and return. Fields that a newer server adds are kept on the results."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, TypedDict
from uuid import UUID

from pydantic import BaseModel, ConfigDict

Id = UUID | str
Label = Literal["public", "internal", "confidential", "restricted"]
Confidence = Literal["high", "low", "none"]
MemoryType = Literal["fact", "preference", "decision"]
DocumentType = Literal["document", "policy", "faq"]
# In OpenAI's chat form.
Messages = Sequence[Mapping[str, Any]]


class Filters(TypedDict, total=False):
    collections: Sequence[Id]
    types: Sequence[DocumentType]
    project: Id
    metadata: Mapping[str, Any]
    documents: Sequence[Id]
    updated_after: date | str
    updated_before: date | str


class SearchOptions(TypedDict, total=False):
    assistant: Id | None
    top_k: int
    filters: Filters | None
    legs: Sequence[Literal["bm25", "dense", "graph"]]
    rerank: bool
    min_relevance: float
    thread: Id | None


class ContextSettings(TypedDict, total=False):
    assistant: Id | None
    project: Id | None
    filters: Filters | None
    max_tokens: int
    output_reserve: int
    budget: str | Mapping[str, Any]
    template: str
    variables: Mapping[str, Any]
    skills: Sequence[str | Mapping[str, str]]
    encoding: str
    intent: str
    top_k: int
    min_relevance: float
    rerank: bool
    max_sensitivity: Label
    alternate: bool


class ContextOptions(ContextSettings, total=False):
    thread: Id | None
    messages: Messages
    system: str | None
    tools: Sequence[Mapping[str, Any]]


class ThreadOptions(TypedDict, total=False):
    assistant: Id | None
    project: Id | None
    title: str
    verbatim: bool
    remember: bool


class MemoryOptions(TypedDict, total=False):
    type: MemoryType
    thread: Id | None
    project: Id | None
    sources: Sequence[Id]
    occurred_at: datetime
    sensitivity: Label
    supersedes: Id


class RecallOptions(TypedDict, total=False):
    top_k: int
    min_relevance: float
    type: MemoryType
    project: Id | None
    thread: Id | None


class DocumentOptions(TypedDict, total=False):
    title: str
    external_id: str
    type: DocumentType
    sensitivity: Label
    inherit_access: bool
    grants: Sequence[Mapping[str, str]]
    valid_from: date
    valid_until: date
    supersedes: Id
    allow_narrower: bool
    draft: bool
    metadata: Mapping[str, Any]
    applies_to: Sequence[str]


class FeedbackOptions(TypedDict, total=False):
    message: Id
    query: str
    documents: Sequence[Id]
    comment: str
    assistant: Id | None


class Model(BaseModel):
    model_config = ConfigDict(extra="allow")


class DocumentRef(Model):
    id: UUID
    external_id: str | None
    title: str
    version: int
    updated_at: datetime | None = None
    url: str
    source_url: str | None = None
    type: str
    sensitivity: Label
    collection: UUID
    metadata: dict[str, Any]
    applies_to: list[str] = []
    applies_to_you: bool | None = None


class Passage(Model):
    id: UUID
    index: int
    heading: str
    location: str
    url: str


class SearchResult(Model):
    document: DocumentRef
    passage: Passage
    text: str
    score: float
    relevance: float
    legs: dict[str, int]


class SearchResults(Model):
    results: list[SearchResult]
    degraded: list[str]
    corrections: dict[str, str] = {}


class Citation(Model):
    n: int
    document: DocumentRef
    passage: Passage
    text: str


class Section(Model):
    name: str
    layer: str
    tokens: int


class Dropped(Model):
    section: str
    reason: str


class Context(Model):
    confidence: Confidence
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    citations: list[Citation]
    sections: list[Section]
    dropped: list[Dropped]
    tokens: int
    warnings: list[str]
    degraded: list[str]
    assistant: str | None = None


class TokensUsed(Model):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated_tokens: int = 0


class Unsupported(Model):
    start: int
    end: int
    text: str
    citations: list[int]
    missing: list[str]


class Answer(Model):
    answer: str
    citations: list[Citation]
    confidence: Confidence
    mode: str
    reason: str | None = None
    assistant: str | None = None
    llm: str | None = None
    usage: TokensUsed = TokensUsed()
    unsupported: list[Unsupported] = []
    message: UUID | None = None
    tool_calls: list[dict[str, Any]]
    degraded: list[str]


class Thread(Model):
    id: UUID
    title: str
    project: UUID | None
    assistant: UUID | None = None
    message_count: int
    summary: str | None


class Message(Model):
    id: UUID
    position: int
    role: str
    created_at: datetime
    withheld: bool = False
    content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    mode: str | None = None
    reason: str | None = None
    confidence: str | None = None


class Memory(Model):
    id: UUID
    text: str
    type: str
    project: UUID | None
    occurred_at: datetime


class Recalled(Memory):
    score: float
    relevance: float


class Feedback(Model):
    id: UUID
    helpful: bool


class Named(Model):
    """A collection or a project."""

    id: UUID
    name: str


class Failure(Model):
    code: str
    detail: str


class Document(Model):
    id: UUID
    url: str
    source_url: str | None = None
    collection: UUID
    external_id: str | None
    title: str
    sensitivity: Label
    status: Literal["queued", "processing", "ready", "failed"]
    error: Failure | None
    warnings: list[str]
    version: int
    metadata: dict[str, Any]
    applies_to: list[str] | None = None
