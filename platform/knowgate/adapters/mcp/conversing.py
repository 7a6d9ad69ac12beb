"""The tools that hold a conversation, and that list what there is to choose from."""

from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field

from accounts.actor import Actor, actor_with_assistant
from accounts.inputs import Input, Name, Reference
from context.answers.answering import answer_create
from context.answers.result import Mode, TokensUsed
from context.answers.support import Unsupported
from context.assistants import assistants_usable
from context.request import ContextRequest
from knowgate.adapters.mcp.registry import tool
from knowgate.adapters.mcp.tools import Question, Source, source_of
from knowledge.models import Collection, Project
from knowledge.retrieval.relevance import Confidence
from knowledge.sensitivity.masking import mask
from memory.threads.messages import ChatMessages
from memory.threads.transcripts import MessagesInput, ThreadInput, messages_append, thread_create

MAX_LISTED = 500


class Answered(BaseModel):
    answer: str
    confidence: Confidence
    mode: Mode
    citations: list[Source]
    llm: str | None = Field(description="The model that wrote it. Null for a quotation.")
    usage: TokensUsed
    unsupported: list[Unsupported] = Field(
        description="Cited sentences with a number or name that their sources lack."
    )


@tool(read_only=False)
def answer(actor: Actor, arguments: Question) -> Answered:
    """Have Knowgate answer a question itself, with citations, by a model that is cleared for the sources.
    With `thread`, the question and the answer are stored there."""
    plain = arguments.model_dump(include={"query", "thread", "assistant", "project"})
    request = ContextRequest(**plain, messages=arguments.messages, filters=arguments.filters())
    answered = answer_create(actor=actor, request=request)
    return Answered.model_validate(dict(answered) | {"citations": list(map(source_of, answered.citations))})


class ThreadArguments(Input):
    title: Name | None = None
    assistant: Reference | None = Field(None, description="From `list_assistants`. The thread keeps it.")
    project: Reference | None = Field(None, description="From `list_projects`.")


class Started(BaseModel):
    id: UUID = Field(description="Pass it as `thread` to the other tools.")


@tool(read_only=False)
def start_thread(actor: Actor, arguments: ThreadArguments) -> Started:
    """Start a conversation that Knowgate keeps for this user. Follow-up questions are then understood,
    citations keep their numbers, and a reply is hidden if the user loses access to its sources."""
    return Started(id=thread_create(actor=actor, data=ThreadInput(**dict(arguments))).id)


class MessagesArguments(Input):
    thread: UUID
    messages: Annotated[ChatMessages, Field(min_length=1)]


class Added(BaseModel):
    message_count: int


@tool(read_only=False)
def add_messages(actor: Actor, arguments: MessagesArguments) -> Added:
    """Store the user's question and your own reply in a thread, after you have answered from `search` or
    `build_context`. `answer` stores its own."""
    data = MessagesInput.model_construct(messages=arguments.messages)
    return Added(
        message_count=messages_append(actor=actor, thread_id=arguments.thread, data=data)[-1].position + 1
    )


class Choice(BaseModel):
    id: UUID
    name: str
    description: str


class Choices(BaseModel):
    results: list[Choice] = Field(description=f"By name, and at most {MAX_LISTED}.")


class NoArguments(Input):
    pass


class CollectionArguments(Input):
    assistant: Reference | None = Field(None, description="Only this assistant's.")


@tool(read_only=True)
def list_collections(actor: Actor, arguments: CollectionArguments) -> Choices:
    """List the collections of documents that the user may read, to narrow a search with."""
    rows = Collection.objects.readable_by(actor_with_assistant(actor, arguments.assistant)).order_by("name")
    return Choices(results=[Choice.model_validate(row, from_attributes=True) for row in rows[:MAX_LISTED]])


@tool(read_only=True)
def list_projects(actor: Actor, arguments: NoArguments) -> Choices:
    """List the projects that the user may read. Naming one adds its brief and decisions to a context."""
    rows = Project.objects.readable_by(actor).order_by("name")[:MAX_LISTED]
    return Choices(
        results=[Choice(id=row.id, name=mask(row.name), description=mask(row.objective)) for row in rows]
    )


@tool(read_only=True)
def list_assistants(actor: Actor, arguments: NoArguments) -> Choices:
    """List the assistants that the user may use. Each is set up for one kind of question."""
    return Choices(
        results=[Choice.model_validate(row, from_attributes=True) for row in assistants_usable(actor=actor)]
    )
