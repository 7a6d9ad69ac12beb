"""Writing the chosen candidates as chat messages, and holding the result to the budget by an exact count."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any
from uuid import UUID

from context.candidates import Block, Candidate, Exchange, Tools
from context.packing.budget import Budget
from context.packing.packer import too_small
from context.sections import BUILT_IN, HISTORY, QUESTION, Section
from inference.chat_forms import alternating
from inference.tokens import REPLY_OVERHEAD, count_chat, count_message
from memory.fence import CLOSING, opening


@dataclass(frozen=True)
class Rendered:
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    # They add up to `tokens`. The three that prime the reply count towards the question.
    section_tokens: dict[Section, int]
    parts: list[Candidate]

    @property
    def tokens(self) -> int:
        return sum(self.section_tokens.values())


def _rank(section: Section) -> tuple[int, str]:
    return (BUILT_IN.index(section) if section in BUILT_IN else len(BUILT_IN)), section.name


def in_reading_order(parts: Iterable[Candidate]) -> list[Candidate]:
    return sorted(parts, key=lambda part: (_rank(part.section), part.order))


def _section_text(section: Section, blocks: Iterable[Block]) -> str:
    pieces = []
    for heading, group in groupby(blocks, key=lambda block: block.heading):
        pieces += [f"{heading}\n" if heading else "", *(block.rendered for block in group)]
    return "".join([opening(section.fence), *pieces, CLOSING] if section.fence else pieces)


def _message(role: str, blocks: Sequence[Block], tokens: Counter[Section]) -> list[dict[str, Any]]:
    """Each section is charged with what it adds to the message's count."""
    content, counted = "", 0
    for section, group in groupby(blocks, key=lambda block: block.section):
        content += _section_text(section, group)
        count = count_message({"role": role, "content": content.rstrip()}, blocks[0].encoding)
        tokens[section] += count - counted
        counted = count
    return [{"role": role, "content": content.rstrip()}] if blocks else []


def _alternated(
    messages: list[dict[str, Any]], tokens: Counter[Section], encoding: str
) -> list[dict[str, Any]]:
    """What is put between turns counts as history. What joining saves goes to the largest section."""
    joined = alternating(messages)
    change = count_chat(joined, (), encoding) - count_chat(messages, (), encoding)
    tokens[HISTORY if change > 0 and HISTORY in tokens else max(tokens, key=tokens.__getitem__)] += change
    return joined


def _write(parts: Iterable[Candidate], *, alternate: bool) -> Rendered:
    ordered = in_reading_order(parts)
    tokens: Counter[Section] = Counter()
    system: list[Block] = []
    stable: list[Block] = []
    changing: list[Block] = []
    for part in ordered:
        if not isinstance(part, Block):
            tokens[part.section] += part.tokens
        elif part.section.layer == "system":
            system.append(part)
        else:
            (changing if part.section.layer == "turn" or part.section.changes_each_turn else stable).append(
                part
            )
    messages = _message("system", system, tokens) + _message("user", stable, tokens)
    beside_question = _message("user", changing, tokens)
    if QUESTION not in tokens:
        messages, beside_question = messages + beside_question, []
    for exchange in sorted(
        (part for part in ordered if isinstance(part, Exchange)), key=lambda part: part.order
    ):
        if exchange.section == QUESTION:
            messages, beside_question = messages + beside_question, []
        messages += exchange.messages
    tokens[QUESTION] += REPLY_OVERHEAD
    if alternate and ordered:
        messages = _alternated(messages, tokens, ordered[0].encoding)
    tools = [tool for part in ordered if isinstance(part, Tools) for tool in part.definitions]
    by_section = {section: tokens[section] for section in sorted(tokens, key=_rank)}
    return Rendered(messages, tools, by_section, ordered)


def _over_their_caps(rendered: Rendered, budget: Budget) -> set[str]:
    used: Counter[str] = Counter()
    for section, tokens in rendered.section_tokens.items():
        used.update(dict.fromkeys(section.cap_names, tokens))
    return {name for name, cap in budget.caps.items() if used[name] > cap}


def render(
    placed: Mapping[Candidate, Candidate],
    budget: Budget,
    numbers: Mapping[UUID, int],
    *,
    alternate: bool = False,
) -> tuple[Rendered, list[Candidate]]:
    """The messages, and the candidates that had to go because text joined counts as more than its parts."""
    forms = {
        candidate: replace(form, number=numbers[form.cites.passage.id])
        if isinstance(form, Block) and form.cites
        else form
        for candidate, form in placed.items()
    }
    evicted: list[Candidate] = []
    while True:
        rendered = _write(forms.values(), alternate=alternate)
        over_budget, over_cap = rendered.tokens > budget.available, _over_their_caps(rendered, budget)
        culprits = [
            c for c in forms if not c.required and (over_budget or over_cap & set(c.section.cap_names))
        ]
        if not culprits:
            if over_budget:
                raise too_small(rendered.tokens, budget)
            return rendered, evicted
        evicted.append(max(culprits, key=lambda candidate: candidate.priority))
        del forms[evicted[-1]]
