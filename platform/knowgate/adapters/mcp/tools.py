"""The tools that find, read and remember. Their descriptions are read by models."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, model_validator

from accounts.actor import Actor
from accounts.inputs import MAX_LIST_ITEMS, EndTime, Input, Reference, StartTime
from accounts.levels import Label
from context.packing.budget import Window
from context.pipeline import context_build
from context.questions.followups import Asked
from context.questions.searching import wording_in_conversation
from context.request import ContextRequest
from context.result import Citation
from knowgate.adapters.mcp.registry import tool
from knowledge.access.scope import SearchFilters
from knowledge.documents.outputs import document_get
from knowledge.documents.reading import document_text
from knowledge.retrieval import search as retrieval
from knowledge.retrieval.relevance import Confidence, confidence_of
from memory.longterm.memories import MemoryInput, MemoryText, MemoryType, memory_create
from memory.longterm.recall import DEFAULT_MEMORY_FLOOR, RecallRequest, memory_search
from memory.models import Memory
from memory.threads.messages import MAX_CONTENT, ChatMessage, ChatMessages
from memory.threads.transcripts import actor_for_call, thread_record_versions

FETCH_CHARACTERS = 40_000
_MESSAGES: TypeAdapter[list[ChatMessage]] = TypeAdapter(ChatMessages)
_ASSISTANT = "An assistant's name, from `list_assistants`. It has its own collections and instructions."
_FILTERS = {"collections", "documents", "updated_after", "updated_before"}
_CONFIDENCE = "With `low`, these are only the closest passages: say so. With `none`, nothing answers."


class _OnThread(Input):
    thread: UUID | None = Field(
        None, description="A thread's id, from `start_thread`. Leave it out unless you have one."
    )


class _Asked(_OnThread):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CONTENT)] = (
        Field(
            description="A question or keywords, in any language. Text that the user pasted may stay in it."
        )
    )
    messages: ChatMessages = Field(
        [], description="The turns before the question, oldest first, so that a follow-up is understood."
    )

    @model_validator(mode="before")
    @classmethod
    def _last_message_asks(cls, data: Any) -> Any:
        """As over REST, where a conversation that ends with the user's message needs no query."""
        if isinstance(data, dict) and data.get("query") is None and isinstance(data.get("messages"), list):
            messages = _MESSAGES.validate_python(data["messages"])
            if messages and messages[-1].role == "user":
                return data | {"query": messages[-1].content, "messages": data["messages"][:-1]}
        return data

    def wording(self, actor: Actor) -> Asked:
        return wording_in_conversation(
            actor=actor, question=self.query, messages=self.messages, thread_id=self.thread
        )


class Question(_Asked):
    assistant: Reference | None = Field(None, description=_ASSISTANT)
    collections: list[Reference] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="Only these collections, by name or id."
    )
    project: Reference | None = Field(None, description="A project's name or id, if the user named one.")
    documents: list[UUID] | None = Field(None, max_length=MAX_LIST_ITEMS, description="Only these, by id.")
    updated_after: StartTime | None = Field(None, description="Only text that was added from this date on.")
    updated_before: EndTime | None = Field(None, description="Only text that was added up to this date.")

    def filters(self, **more: Any) -> SearchFilters:
        return SearchFilters(**{name: getattr(self, name) for name in _FILTERS}, **more)


class SearchArguments(Question):
    top_k: int = Field(8, ge=1, le=100, description="The number of passages.")


class Found(BaseModel):
    id: UUID
    title: str
    url: str
    source_url: str | None = Field(description="Where a synced document is at its source.")
    updated_at: datetime
    text: str = Field(description="The passages that match, best first.")
    relevance: float = Field(description="From 0 to 1.")
    applies_to: list[str] = Field(description="The roles that it is meant for. Empty for everybody.")
    applies_to_you: bool | None = Field(description="False: it is meant for other people than the user.")


class SearchResults(BaseModel):
    results: list[Found]
    confidence: Confidence = Field(description=_CONFIDENCE)
    corrections: dict[str, str] = Field(
        description="From each word taken for a typo to what was searched for."
    )
    degraded: list[str] = Field(description="Search engines that did not answer.")


@tool(read_only=True)
def search(actor: Actor, arguments: SearchArguments) -> SearchResults:
    """Search the company's documents that the user may read. Returns the best documents, each with its
    matching passages and a URL to cite. Pass an id to `fetch` for the whole text."""
    actor = actor_for_call(actor, arguments.assistant, arguments.thread)
    filters = arguments.filters(project=arguments.project)
    asked = arguments.wording(actor)
    request = retrieval.SearchRequest(query=asked.own, top_k=arguments.top_k, filters=filters)
    response = retrieval.search(actor=actor, request=request, wordings=asked.wordings)
    found: dict[UUID, Found] = {}
    for result in response.results:
        document, text, relevance = result.served.document, result.served.text, round(result.relevance, 4)
        if known := found.get(document.id):
            text, relevance = f"{known.text}\n\n…\n\n{text}", max(known.relevance, relevance)
        found[document.id] = Found(
            id=document.id,
            title=document.title,
            url=document.url,
            source_url=document.source_url,
            updated_at=document.updated_at,
            text=text,
            relevance=relevance,
            applies_to=document.applies_to,
            applies_to_you=document.applies_to_you,
        )
    if arguments.thread:
        served = [(result.served.document.id, result.served.document.version) for result in response.results]
        thread_record_versions(actor=actor, thread_id=arguments.thread, versions=served)
    return SearchResults(
        results=list(found.values()),
        confidence=confidence_of(response.relevance),
        corrections=response.corrections,
        degraded=response.degraded,
    )


class FetchArguments(_OnThread):
    id: UUID = Field(description="A document's id, from `search` or `build_context`.")
    offset: int = Field(0, ge=0, description="The `next_offset` of the previous part.")


class Fetched(BaseModel):
    id: UUID
    title: str
    text: str
    url: str
    source_url: str | None = Field(description="Where a synced document is at its source.")
    metadata: dict[str, Any]
    next_offset: int | None = Field(description="Where the next part starts. Null at the end.")


@tool(read_only=True)
def fetch(actor: Actor, arguments: FetchArguments) -> Fetched:
    """Read a document as Markdown. A long one comes in parts: call again with `next_offset` to go on."""
    version, text = document_text(actor=actor, document_id=arguments.id)
    document = document_get(actor=actor, document_id=arguments.id)
    if arguments.thread:
        thread_record_versions(
            actor=actor, thread_id=arguments.thread, versions=[(document.id, version.number)]
        )
    end = arguments.offset + FETCH_CHARACTERS
    standing = {"type", "sensitivity", "archived", "superseded", "valid_from", "valid_until"}
    return Fetched(
        id=document.id,
        title=document.title,
        text=text[arguments.offset : end],
        url=document.url,
        source_url=document.source_url,
        metadata=document.metadata | document.model_dump(include=standing) | {"version": version.number},
        next_offset=end if end < len(text) else None,
    )


class ContextArguments(Question):
    max_tokens: Window = Field(4000, description="The context never takes more tokens than this.")
    max_sensitivity: Label | None = Field(None, description="Leave out text that is labelled higher.")


class Source(BaseModel):
    n: int
    id: UUID
    title: str
    updated_at: datetime
    url: str
    source_url: str | None = Field(description="Where a synced document is at its source.")


def source_of(cited: Citation) -> Source:
    shown = cited.document.model_dump(include={"id", "title", "updated_at", "source_url"})
    return Source(n=cited.n, url=cited.passage.url, **shown)


class BuiltContext(BaseModel):
    context: str
    confidence: Confidence = Field(description=_CONFIDENCE)
    citations: list[Source]
    tokens: int
    dropped: list[str] = Field(description="What was left out, and why.")
    degraded: list[str]


@tool(read_only=True)
def build_context(actor: Actor, arguments: ContextArguments) -> BuiltContext:
    """Gather what is needed to answer a question in one call, within a token budget: the policies that
    apply to the user, the project's brief, memories and the best passages, numbered for citing."""
    request = ContextRequest(
        **arguments.model_dump(exclude={*_FILTERS, "query", "messages"}),
        # The agent has the whole message, so a pasted log need not take the budget.
        query=arguments.wording(actor).own,
        messages=arguments.messages,
        filters=arguments.filters(),
        # The calling agent has instructions of its own.
        system="",
    )
    context = context_build(actor=actor, request=request)
    return BuiltContext(
        context="\n\n".join(message["content"] for message in context.messages if message["content"]),
        confidence=context.confidence,
        citations=list(map(source_of, context.citations)),
        tokens=context.tokens,
        dropped=sorted({f"{dropped.section}: {dropped.reason}" for dropped in context.dropped}),
        degraded=context.degraded,
    )


# No `project`: text that a model has read must not be able to talk it into sharing a memory.
class RememberArguments(_OnThread):
    text: MemoryText = Field(description="One statement that makes sense on its own.")
    type: MemoryType | None = None
    sources: list[UUID] = Field(
        [], max_length=MAX_LIST_ITEMS, description="The id of every document or memory that it draws on."
    )


class Remembered(BaseModel):
    id: UUID
    text: str
    type: str
    occurred_at: datetime


def _remembered(memory: Memory) -> Remembered:
    return Remembered.model_validate(memory, from_attributes=True)


@tool(read_only=False)
def remember(actor: Actor, arguments: RememberArguments) -> Remembered:
    """Keep a lasting fact, preference or decision of this user for later conversations. Always list the
    documents that it comes from in `sources`: it is then hidden if the user loses access to them."""
    return _remembered(memory_create(actor=actor, data=MemoryInput(**dict(arguments))))


class RecallArguments(_Asked):
    top_k: int = Field(5, ge=1, le=100)
    min_relevance: float = Field(
        DEFAULT_MEMORY_FLOOR, ge=0, le=1, description="Lower it to see loose matches."
    )


class Recollections(BaseModel):
    results: list[Remembered]


@tool(read_only=True)
def recall(actor: Actor, arguments: RecallArguments) -> Recollections:
    """Look up what was remembered for this user in earlier conversations."""
    options = arguments.model_dump(exclude={"query", "messages"})
    found = memory_search(actor=actor, request=RecallRequest(query=arguments.wording(actor).best, **options))
    return Recollections(results=[_remembered(result.memory) for result in found])
