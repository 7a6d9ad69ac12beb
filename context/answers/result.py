"""A finished answer, as every way in shows it."""

from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from context.answers.support import Unsupported
from context.candidates import Dropped
from context.result import Citation
from knowledge.retrieval.relevance import Confidence

Mode = Literal["generated", "extractive", "nothing_found"]


class TokensUsed(BaseModel):
    """As the providers reported them, over every call that the answer took."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated_tokens: int = Field(0, description="Those of them that none reported, and Knowgate counted.")


class Answer(BaseModel):
    answer: str
    citations: list[Citation] = Field(description="Those that the answer cites.")
    uncited: list[Citation] = Field([], description="The hits that were served, and that it does not cite.")
    confidence: Confidence = Field(
        description="With `low`, the sources are only the closest that were found."
    )
    mode: Mode
    reason: str | None = Field(
        None,
        description="Why it is extractive: no_model, model_failed or above_ceiling. Unfinished: cut_off.",
    )
    assistant: str | None = None
    llm: str | None = Field(None, description="The name of the model that wrote it.")
    usage: TokensUsed = TokensUsed()
    tool_calls: list[dict[str, Any]] = []
    finish_reason: str = "stop"
    removed_citations: list[int] = Field([], description="Numbers that the model cited and was not served.")
    unsupported: list[Unsupported] = Field(
        [], description="Cited sentences with a number or a name that their passages lack."
    )
    message: UUID | None = Field(None, description="The id of the answer on the thread.")
    tokens: int = Field(description="Of the context.")
    dropped: list[Dropped] = []
    degraded: list[str] = []
