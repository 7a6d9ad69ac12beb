"""What the calls for keys, assistants, models, usage, test runs and readers take and return."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, TypedDict
from uuid import UUID

from knowgate_client.types import Confidence, Id, Label, Model

Scope = Literal["ask", "write", "manage"]
UsageBy = Literal["day", "assistant", "key", "role", "llm"]


class KeyLimits(TypedDict, total=False):
    name: str
    scopes: Sequence[Scope]
    assistant: Id
    delegate_roles: Sequence[str]
    max_sensitivity: Label
    collections: Sequence[Id]
    read_only: bool
    requests_per_minute: int | None
    person_requests_per_minute: int | None
    tokens_per_day: int | None
    expires_at: date | str


class AssistantOptions(TypedDict, total=False):
    description: str | None
    template: str | None
    instructions: str | None
    collections: Sequence[Id] | None
    budget: str | Mapping[str, Any] | None
    llms: Sequence[Id] | None
    roles: Sequence[str] | None
    tokens_per_day: int | None


class AssistantChanges(AssistantOptions, total=False):
    name: str


class LlmOptions(TypedDict, total=False):
    key: str
    headers: Mapping[str, str]
    max_sensitivity: Label
    window: int
    prices: Mapping[Literal["prompt", "completion"], float]
    options: Mapping[str, Any]
    default: bool


class LlmChanges(LlmOptions, total=False):
    name: str
    url: str
    model: str


class Period(TypedDict, total=False):
    since: date | str
    until: date | str


class Askers(TypedDict, total=False):
    users: Sequence[Id]
    assistant: Id | None


class RunOptions(Askers, total=False):
    rerank: bool


class PlanChanges(Askers, total=False):
    nightly: bool


class Key(Model):
    id: UUID
    key: str | None = None
    name: str
    user: str
    scopes: list[Scope]
    assistant: str | None
    tokens_per_day: int | None
    overlap_until: datetime | None


class Assistant(Model):
    id: UUID
    name: str
    description: str
    collections: list[UUID] | None
    llms: list[str] | None
    roles: list[str] | None
    tokens_per_day: int | None


class Llm(Model):
    id: UUID
    name: str
    model: str
    max_sensitivity: Label
    window: int


class Usage(Model):
    name: str
    requests: int
    prompt_tokens: int
    completion_tokens: int
    estimated_tokens: int
    cost: float
    helpful: int
    unhelpful: int


class QuestionResult(Model):
    id: UUID
    question: str
    user: str
    confidence: Confidence
    marks: dict[str, bool]
    worse: list[str]


class Run(Model):
    id: UUID
    status: Literal["queued", "done", "failed"]
    error: str | None
    settings: dict[str, Any]
    figures: dict[str, float]
    got_worse: int
    results: list[QuestionResult] = []


class Plan(Model):
    nightly: bool
    users: list[str]
    assistant: str | None


class Reader(Model):
    user: str | None
    first: datetime
    last: datetime
    pinned: int
    offered: int
    cited: int
    opened: int
    versions: list[int]
    assistants: list[str]
    llms: list[str]
