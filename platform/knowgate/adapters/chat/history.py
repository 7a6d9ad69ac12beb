"""Which of the old answers that a front end sends back must not reach the model."""

from collections.abc import Mapping

from accounts.actor import Actor
from knowgate.adapters.chat.sources import listed_sources, without_citations
from memory.derived.drawing import LatelyServed, versions_drawn_on
from memory.derived.kept_lines import kept_levels
from memory.derived.likeness import Claims
from memory.derived.sources import Source, unreadable
from memory.llm import capped

_COMPARED_CHARACTERS = 4000
_COMPARED_ANSWERS = 20


def closed_answers(actor: Actor, answers: Mapping[int, str], ceiling: int) -> set[int]:
    """The answers are by their places in the chat.

    The model wrote each with the earlier ones before it, and lists only what it cited. So after a closed
    answer, one that lists nothing is closed too, as is one that repeats something of a closed one.
    """
    reader = capped(actor, ceiling)
    listed = {place: listed_sources(text) for place, text in answers.items()}
    lately = LatelyServed.to(actor).versions if answers else frozenset[Source]()
    hidden = unreadable(reader, lately.union(*listed.values()))
    kept = {text for text, level in kept_levels(actor, list(answers.values())).items() if level > ceiling}
    closed: dict[int, str] = {}
    compared = sorted(answers)[-_COMPARED_ANSWERS:]
    for place, answer in answers.items():
        wording = without_citations(answer)[:_COMPARED_CHARACTERS]
        if listed[place] & hidden or answer in kept or (closed and not (listed[place] and place in compared)):
            closed[place] = wording
        elif place in compared and (closed or hidden):
            claims = Claims(wording)
            if any(map(claims.draw_on, list(closed.values())[-_COMPARED_ANSWERS:])) or (
                not listed[place] and any(versions_drawn_on(claims, hidden & lately))
            ):
                closed[place] = wording
    return set(closed)
