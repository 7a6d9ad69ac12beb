import re
from argparse import ArgumentParser
from typing import Any

from rich import box
from rich.padding import Padding
from rich.table import Table

from context.pipeline import context_build
from context.request import ContextRequest
from context.result import Context
from knowgate.management.base import KnowgateCommand, add_actor_arguments, chosen_actor

_FIELDS = (
    "query",
    "project",
    "thread",
    "max_tokens",
    "output_reserve",
    "budget",
    "system",
    "template",
    "encoding",
)
_REASONS = {
    "budget": "no room in the budget",
    "cap": "over its cap",
    "shortened": "shortened to fit",
    "below_floor": "not relevant enough",
    "duplicate": "repeats another passage",
    "above_ceiling": "above the model's ceiling",
}
_BAR_WIDTH = 24


def _printable(text: str) -> str:
    """A document's escape sequences must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


class Command(KnowgateCommand):
    help = "Build the context that a user's question gets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("query")
        add_actor_arguments(parser, required=True)
        parser.add_argument("--project", metavar="NAME", help="add this project's brief")
        parser.add_argument("--thread", metavar="ID", help="continue this thread of the user's")
        parser.add_argument("--budget", metavar="PROFILE", help="such as 4k or 128k")
        parser.add_argument("--max-tokens", type=int, metavar="N", help="the window")
        parser.add_argument(
            "--output-reserve", type=int, metavar="N", help="the part of it kept for the reply"
        )
        parser.add_argument("--system", metavar="TEXT", help="instructions, in place of the template")
        parser.add_argument("--template", metavar="NAME[@VERSION]")
        parser.add_argument("--encoding", metavar="NAME", help="how to count tokens (default: cl100k_base)")
        parser.add_argument(
            "--explain", action="store_true", help="show tokens by layer, and what was dropped"
        )
        parser.add_argument("--json", action="store_true", help="print what POST /context returns")

    def handle(self, **options: Any) -> None:
        request = ContextRequest(**{name: options[name] for name in _FIELDS if options[name] is not None})
        context = context_build(actor=chosen_actor(options), request=request)
        if options["json"]:
            self.stdout.write(context.model_dump_json())
            return
        self._show_messages(context)
        if options["explain"]:
            self._show_layers(context)
            self._show_dropped(context)
        available = context.max_tokens - context.output_reserve
        facts = [f"{context.tokens:,} of {available:,} tokens", f"intent {context.intent}"]
        self.console.print(
            " · ".join(facts + [f"template {context.template}"] * bool(context.template)), style="dim"
        )
        for warning in context.warnings + [f"Searched without {leg}." for leg in context.degraded]:
            self.console.print(f"Warning: {warning}", style="yellow")

    def _show_messages(self, context: Context) -> None:
        for message in context.messages:
            calls = [
                f"{c['function']['name']}({c['function']['arguments']})"
                for c in message.get("tool_calls", ())
            ]
            self.console.print(message["role"], style="bold cyan")
            text = _printable("\n".join(filter(None, [message["content"], *calls])))
            self.console.print(Padding(text, (0, 2, 1), expand=False))
        for citation in context.citations:
            document, passage = citation.document, citation.passage
            facts = (
                document.title or str(document.id),
                passage.heading,
                passage.location,
                document.sensitivity,
            )
            self.console.print(_printable(f"[{citation.n}] {' · '.join(dict.fromkeys(filter(None, facts)))}"))
        if not context.citations:
            self.console.print("No document that this user may search is relevant enough.")

    def _show_layers(self, context: Context) -> None:
        table = Table("Layer", "Section", box=box.SIMPLE_HEAD)
        table.add_column("Tokens", justify="right")
        table.add_column("Share", justify="right")
        table.add_column()
        for layer in context.layers:
            bar = "█" * round(_BAR_WIDTH * layer.tokens / (context.max_tokens - context.output_reserve))
            table.add_row(layer.name, "", f"{layer.tokens:,}", f"{layer.share:,}", bar, style="bold")
            for section in (section for section in context.sections if section.layer == layer.name):
                table.add_row("", section.name, f"{section.tokens:,}")
        self.console.print(table)

    def _show_dropped(self, context: Context) -> None:
        table = Table("Dropped from", "Why", "What", box=box.SIMPLE_HEAD)
        for item in context.dropped:
            table.add_row(item.section, _REASONS.get(item.reason, item.reason), _printable(item.detail))
        self.console.print(table if context.dropped else "Nothing was dropped.")
