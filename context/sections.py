"""The parts of a context, in the order in which they appear."""

from dataclasses import dataclass
from typing import Literal

Layer = Literal["system", "session", "turn"]
LAYERS: tuple[Layer, ...] = ("system", "session", "turn")


@dataclass(frozen=True)
class Section:
    name: str
    layer: Layer
    # The kind of the one fence around all of its blocks. Without it, each block has its own or none.
    fence: str = ""
    # Another section whose cap it counts against as well.
    part_of: str = ""
    # Kept beside the question, away from the stable start of the prompt.
    changes_each_turn: bool = False

    @property
    def cap_names(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.name, self.part_of, self.layer)))


INSTRUCTIONS = Section("instructions", "system")
SKILLS = Section("skills", "system")
TOOLS = Section("tools", "system")
PINNED = Section("pinned_policies", "system")
PROJECT = Section("project", "session", fence="project brief")
SUMMARY = Section("summary", "session", fence="summary of the conversation", part_of="history")
HISTORY = Section("history", "session")
RECALLED = Section("recalled", "session", fence="earlier turns", part_of="history", changes_each_turn=True)
MEMORIES = Section("memories", "session", fence="memories", changes_each_turn=True)
POLICIES = Section("policies", "turn", part_of="knowledge")
KNOWLEDGE = Section("knowledge", "turn")
QUESTION = Section("question", "turn")
TOOL_RESULTS = Section("tool_results", "turn")

BUILT_IN = (
    *(INSTRUCTIONS, SKILLS, TOOLS, PINNED),
    *(PROJECT, SUMMARY, HISTORY, RECALLED, MEMORIES),
    *(POLICIES, KNOWLEDGE, QUESTION, TOOL_RESULTS),
)
