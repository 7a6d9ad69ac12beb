"""A context or an answer, for a person at a terminal."""

import re
from collections.abc import Sequence
from textwrap import indent

from rich import box
from rich.console import Console
from rich.table import Table

from context.answers.result import Answer
from context.candidates import heading_below_title
from context.result import Citation, Context

_REASONS = {
    "budget": "no room in the budget",
    "cap": "over its cap",
    "shortened": "shortened to fit",
    "below_floor": "not relevant enough",
    "duplicate": "repeats another passage",
    "above_ceiling": "above the model's ceiling",
}
_BAR_WIDTH = 24


def printable(text: str) -> str:
    """A document's escape sequences must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def print_context(console: Console, context: Context, explain: bool = False) -> None:
    """`console` must have markup off: the messages are users' text."""
    _show_messages(console, context)
    if explain:
        _show_layers(console, context)
        _show_dropped(console, context)
    available = context.max_tokens - context.output_reserve
    facts = [
        f"{context.tokens:,} of {available:,} tokens",
        f"confidence {context.confidence}",
        f"intent {context.intent}",
    ]
    if context.template:
        facts.append(f"template {context.template}")
    console.print(" · ".join(facts), style="dim")
    for warning in context.warnings + [f"Searched without {leg}." for leg in context.degraded]:
        console.print(f"Warning: {warning}", style="yellow")


def print_answer(console: Console, answer: Answer) -> None:
    console.print(printable(answer.answer), end="\n\n", soft_wrap=True)
    _show_citations(console, answer.citations)
    for sentence in answer.unsupported:
        console.print(
            printable(f"Warning: Not in the cited source: {', '.join(sentence.missing)}"), style="yellow"
        )
    console.print(f"confidence {answer.confidence}", style="dim")
    for part in answer.degraded:
        console.print(f"Warning: Answered without {part}.", style="yellow")


def _show_messages(console: Console, context: Context) -> None:
    for message in context.messages:
        calls = [
            f"{c['function']['name']}({c['function']['arguments']})" for c in message.get("tool_calls", ())
        ]
        console.print(message["role"], style="bold cyan")
        text = printable("\n".join(filter(None, [message["content"], *calls])))
        console.print(indent(text, "  "), end="\n\n", soft_wrap=True)
    _show_citations(console, context.citations)
    if not any(citation.relevance is not None for citation in context.citations):
        console.print("No document that this user may search is relevant enough.")


def _show_citations(console: Console, citations: Sequence[Citation]) -> None:
    for citation in citations:
        document, passage = citation.document, citation.passage
        facts = (
            document.title or str(document.id),
            heading_below_title(document.title, passage.heading),
            passage.location,
            document.sensitivity,
        )
        console.print(printable(f"[{citation.n}] {' · '.join(dict.fromkeys(filter(None, facts)))}"))


def _show_layers(console: Console, context: Context) -> None:
    table = Table("Layer", "Section", box=box.SIMPLE_HEAD)
    table.add_column("Tokens", justify="right")
    table.add_column("Share", justify="right")
    table.add_column()
    for layer in context.layers:
        bar = "█" * round(_BAR_WIDTH * layer.tokens / (context.max_tokens - context.output_reserve))
        table.add_row(layer.name, "", f"{layer.tokens:,}", f"{layer.share:,}", bar, style="bold")
        for section in (section for section in context.sections if section.layer == layer.name):
            table.add_row("", section.name, f"{section.tokens:,}")
    console.print(table)


def _show_dropped(console: Console, context: Context) -> None:
    table = Table("Dropped from", "Why", "What", box=box.SIMPLE_HEAD)
    for item in context.dropped:
        table.add_row(item.section, _REASONS.get(item.reason, item.reason), printable(item.detail))
    console.print(table if context.dropped else "Nothing was dropped.")
