import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from rich.text import Text

from knowgate.management.base import KnowgateCommand, all_tenants, chosen_tenant
from knowgate.operations.verify import Outcome, verify

SHOWN_DOCUMENTS = 5


class Command(KnowgateCommand):
    help = "Check that records, files, indexes, access and the audit trail are sound."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", metavar="SLUG", help="default: every tenant")
        parser.add_argument(
            "--repair", action="store_true", help="mend what can be made again from the database"
        )
        parser.add_argument(
            "--quick", action="store_true", help="skip the role probes, and reading every file"
        )
        parser.add_argument(
            "--anchor", metavar="DIGEST", action="append", default=[], help="must still be in an audit chain"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, **options: Any) -> None:
        tenants = [chosen_tenant(options["tenant"])] if options["tenant"] else all_tenants()
        anchors = [anchor.strip().lower() for anchor in options["anchor"]]
        outcomes: list[Outcome] = []
        for outcome in verify(tenants, repair=options["repair"], quick=options["quick"], anchors=anchors):
            if not options["json"]:
                self._print(outcome, outcomes[-1].tenant if outcomes else None)
            outcomes.append(outcome)
        problems = [problem for outcome in outcomes for problem in outcome.result.problems]
        if options["json"]:
            self.stdout.write(
                json.dumps({"ok": not problems, "checks": list(map(_as_json, outcomes))}, default=str)
            )
        if problems:
            mendable = sum(1 for problem in problems if problem.repair and not options["repair"])
            hint = f" `knowgate verify --repair` mends {mendable} of them." if mendable else ""
            raise CommandError(f"Problems: {len(problems)}.{hint}")

    def _print(self, outcome: Outcome, previous_tenant: str | None) -> None:
        if outcome.tenant != previous_tenant:
            self.console.print(Text(f"\n{outcome.tenant or 'Installation'}", "bold"))
        mark = Text("FAIL", "bold red") if outcome.result.problems else Text("ok  ", "green")
        summary, *lines = outcome.result.summary.split("\n")
        self.console.print(mark, f"{outcome.check:<14}{summary}", soft_wrap=True)
        lines += [f"Mended: {detail}" for detail in outcome.mended]
        for problem in outcome.result.problems:
            lines += [problem.detail, *(f"  {id_}" for id_ in problem.documents[:SHOWN_DOCUMENTS])]
        for line in lines:
            self.console.print(f"       {line}", soft_wrap=True)


def _as_json(outcome: Outcome) -> dict[str, Any]:
    problems = [
        {"detail": problem.detail, "documents": problem.documents, "repairable": problem.repair is not None}
        for problem in outcome.result.problems
    ]
    facts = {"tenant": outcome.tenant, "check": outcome.check, "summary": outcome.result.summary}
    return facts | {"problems": problems, "mended": outcome.mended}
