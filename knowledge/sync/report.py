"""What a sync did, or would do."""

from typing import Literal, get_args

from pydantic import BaseModel, Field

from accounts.inputs import Input
from knowledge.documents.views import Failure

Action = Literal[
    "new",
    "changed",
    "moved",
    "removed",
    "restored",
    "access",
    "retried",
    "unchanged",
    "skipped",
    "denied",
    "failed",
    "warning",
]


class SyncOptions(Input):
    allow_empty: bool = Field(False, description="Archive everything if the source has become empty.")
    retry_failed: bool = Field(False, description="Read again the files that could not be parsed.")


class Step(BaseModel):
    action: Action
    path: str
    code: str = ""
    detail: str = ""


class SyncReport(BaseModel):
    counts: dict[str, int] = Field(default_factory=lambda: dict.fromkeys(get_args(Action), 0))
    steps: list[Step] = Field(default_factory=list, description="For every file that is not unchanged.")
    error: Failure | None = Field(None, description="Why the source as a whole was left alone.")

    def add(self, step: Step) -> None:
        self.counts[step.action] += 1
        self.steps.append(step)
