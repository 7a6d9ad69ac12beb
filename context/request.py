"""What a caller asks of `/context` and `/answer`."""

import json
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from accounts.inputs import Input, Name, Reference
from accounts.levels import Label
from context.packing.budget import Split, Tokens, Window
from inference.tokens import DEFAULT_ENCODING, EncodingUnavailable, count_tokens
from knowledge.access.scope import SearchFilters
from memory.threads.messages import MAX_CONTENT, ChatMessages

RESERVED_VARIABLES = ("user", "roles", "date", "project", "intent")
_MAX_JSON = 1_000_000

Text = Annotated[str, Field(max_length=MAX_CONTENT)]


class Skill(Input):
    name: Name
    description: Annotated[str, Field(max_length=50_000)] = ""
    instructions: Annotated[str, Field(max_length=50_000)] = ""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"name": "skill", "description": data} if isinstance(data, str) else data


class ToolFunction(Input):
    name: Name
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Tool(Input):
    type: Literal["function"] = "function"
    function: ToolFunction

    @model_validator(mode="before")
    @classmethod
    def _from_bare_function(cls, data: Any) -> Any:
        if isinstance(data, dict) and "function" not in data and "name" in data:
            return {
                "type": data.get("type", "function"),
                "function": {k: v for k, v in data.items() if k != "type"},
            }
        return data

    @property
    def definition(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "function": {key: value for key, value in self.function if value is not None},
        }


class Counted(Input):
    encoding: Name = DEFAULT_ENCODING
    alternate: bool = Field(
        False, description="Join messages so that user and assistant take turns, as Gemma and Mistral demand."
    )

    @field_validator("encoding")
    @classmethod
    def _available(cls, encoding: str) -> str:
        try:
            count_tokens("", encoding)
        except EncodingUnavailable as error:
            raise ValueError(f"{error} KNOWGATE_TOKENIZERS adds others") from None
        return encoding


BudgetChoice = Annotated[
    Annotated[Name, Tag("profile")] | Annotated[Split, Tag("split")],
    Discriminator(lambda value: "profile" if isinstance(value, str) else "split"),
]


class ContextRequest(Counted):
    query: Text | None = Field(
        None, description="A new user message. Without it, the last one is the question."
    )
    thread: UUID | None = None
    messages: ChatMessages = Field([], description="Turns that the caller holds. They follow the thread's.")
    assistant: Reference | None = Field(None, description="Without it, the key's or the thread's.")
    project: Reference | None = None
    filters: SearchFilters | None = None
    max_tokens: Window | None = None
    output_reserve: Tokens | None = None
    budget: BudgetChoice | None = Field(None, description="A profile's name, or shares and caps.")
    system: Text | None = Field(None, description="Instructions, taken as they are.")
    template: Name | None = Field(None, description="`name`, or `name@version`.")
    variables: dict[str, Any] = {}
    skills: list[Skill] = Field([], max_length=200)
    tools: list[Tool] = Field([], max_length=512)
    without_material: Literal["ask", "tools_only", "decline"] = Field(
        "ask",
        description="For an answer with tools, when nothing is found: whether the model is asked, may only "
        "call a tool, or is not asked.",
    )
    intent: Name | None = Field(None, description="Without it, the intent is found from the question.")
    top_k: int | None = Field(None, ge=0, le=100, description="Without it, the intent's number of passages.")
    min_relevance: float | None = Field(
        None, ge=0, le=1, description="A hard floor. Without it, the intent's."
    )
    rerank: bool | None = Field(None, description="Without it, the tenant's setting.")
    max_sensitivity: Label | None = Field(
        None, description="The ceiling of the model that will get the context."
    )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.query is not None and not self.query.strip():
            raise ValueError("query must not be blank")
        if reserved := [name for name in RESERVED_VARIABLES if name in self.variables]:
            raise ValueError(f"variables: the server sets {', '.join(reserved)}")
        if len(json.dumps([self.variables, [tool.definition for tool in self.tools]])) > _MAX_JSON:
            raise ValueError(f"variables and tools may hold at most {_MAX_JSON:,} characters")
        return self


class AnswerRequest(ContextRequest):
    stream: bool = Field(False, description="Answer with server-sent events.")
