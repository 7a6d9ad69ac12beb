"""A finished context, as every way in shows it."""

from typing import Any

from pydantic import BaseModel, Field

from context.candidates import Dropped
from context.sections import Layer
from knowledge.retrieval.gate import DocumentRef, PassageRef
from knowledge.retrieval.relevance import Confidence


class Citation(BaseModel):
    n: int = Field(
        description="Its number in the prompt and in answers. It stays the same for a whole thread."
    )
    document: DocumentRef
    passage: PassageRef
    text: str = Field(description="As much of the passage as was served.")
    section: str
    relevance: float | None = Field(description="Null for a passage that is only pinned, or next to a hit.")


class SectionSize(BaseModel):
    name: str
    layer: Layer
    tokens: int


class LayerSize(BaseModel):
    name: Layer
    tokens: int
    share: int = Field(description="The tokens that it may take before it has to borrow.")


class Context(BaseModel):
    confidence: Confidence = Field(
        description="That it holds the answer. With `low`, it holds what came closest."
    )
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    citations: list[Citation]
    sections: list[SectionSize]
    layers: list[LayerSize]
    dropped: list[Dropped]
    tokens: int
    max_tokens: int
    output_reserve: int
    encoding: str
    intent: str
    template: str | None
    assistant: str | None
    warnings: list[str]
    degraded: list[str]
