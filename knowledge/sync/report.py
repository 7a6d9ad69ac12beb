"""What a sync did, or would do."""

from typing import Literal, get_args

from pydantic import BaseModel, Field, PrivateAttr

from accounts.inputs import Input
from knowledge.documents.outputs import Failure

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
    "held",
    "denied",
    "failed",
    "warning",
]

# By code, what waits for an admin's word.
HELD = {
    "access_file_missing": (
        "The access file has disappeared, and its protection stays. Put it back, "
        "or sync with allow_missing_access to end that."
    ),
    "source_empty": (
        "The folder is empty or not mounted, so nothing in it was archived. "
        "If that is meant, sync with allow_empty."
    ),
}


class SyncOptions(Input):
    allow_empty: bool = Field(False, description="Archive what was in a source or folder that is now empty.")
    allow_missing_access: bool = Field(
        False, description="End the protection by access files that have disappeared."
    )
    retry_failed: bool = Field(False, description="Read again the files that could not be parsed.")


class Step(BaseModel):
    action: Action
    path: str
    code: str = ""
    detail: str = ""


class SyncReport(BaseModel):
    counts: dict[str, int] = Field(default_factory=lambda: dict.fromkeys(get_args(Action), 0))
    steps: list[Step] = Field(default_factory=list, description="For every file that is not unchanged.")
    error: Failure | None = Field(None, description="Why the source, or a part of it, was left alone.")

    _taken: int = PrivateAttr(0)

    def take_new_steps(self) -> list[Step]:
        new, self._taken = self.steps[self._taken :], len(self.steps)
        return new

    def add(self, step: Step) -> None:
        self.counts[step.action] += 1
        self.steps.append(step)
