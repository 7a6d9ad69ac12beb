import json
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from accounts.actor import Actor
from accounts.errors import Invalid
from knowgate.management.base import KnowgateCommand, add_actor_arguments, add_encoding_argument, chosen_actor
from knowgate.operations.indexing_progress import wait_until_indexed
from knowledge.access.checks import access_collection
from knowledge.imports.faqs import faqs_import
from knowledge.imports.records import ImportResult, RowProblem
from knowledge.imports.users import UserImportResult, users_import
from knowledge.models import Document, Version


class Command(KnowgateCommand):
    help = "Import users with their roles, or FAQ pairs, from a CSV or XLSX file. With a bad row, none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("what", choices=["users", "faqs"])
        parser.add_argument("file", type=Path)
        parser.add_argument("--collection", metavar="NAME", help="where FAQs go")
        parser.add_argument("--dry-run", action="store_true", help="check every row, and change nothing")
        parser.add_argument(
            "--invite", action="store_true", help="give a link to each who has never signed in"
        )
        parser.add_argument("--reactivate", action="store_true", help="let the file reactivate users")
        for what in ("question", "answer"):
            parser.add_argument(
                f"--{what}-column", metavar="HEADING", default="", help="if it is an unusual one"
            )
        add_encoding_argument(parser, "of a CSV file, such as gbk")
        parser.add_argument("--json", action="store_true")
        add_actor_arguments(parser, required=False)

    def handle(self, **options: Any) -> None:
        if (options["what"] == "faqs") != bool(options["collection"]):
            raise CommandError("FAQs need --collection, and users take none.")
        actor = chosen_actor(options)
        try:
            result = _import(actor, options)
        except OSError as error:
            raise CommandError(f"{options['file']} cannot be read: {error.strerror}.") from error
        except Invalid as error:
            if error.code != "invalid_rows":
                raise
            rows = "".join(f"\n  {RowProblem(**problem)}" for problem in error.extra["errors"])
            raise CommandError(f"Nothing was imported.{rows}") from error
        if options["collection"] and not result.dry_run:
            pending = access_collection(actor, options["collection"]).documents.filter(
                type=Document.Type.FAQ,
                latest_version__status__in=[Version.Status.QUEUED, Version.Status.PROCESSING],
            )
            with self.progress() as progress:
                wait_until_indexed(list(pending), progress)
        if options["json"]:
            self.stdout.write(json.dumps(asdict(result), default=str))
            return
        if result.ignored_columns:
            self.console.print(f"Ignored columns: {', '.join(result.ignored_columns)}", style="yellow")
        if result.ignored_sheets:
            self.console.print(f"Ignored sheets: {', '.join(result.ignored_sheets)}", style="yellow")
        if isinstance(result, UserImportResult):
            if result.left_inactive:
                self.console.print(f"Left inactive: {', '.join(result.left_inactive)}", style="yellow")
            for link in result.invitations:
                self.stdout.write(f"{link.user}\t{link.url or 'invited by mail'}")
        if result.hidden:
            self.console.print(f"Hidden, and so left out: {', '.join(result.hidden)}", style="yellow")
        counts = f"{result.created} created, {result.updated} updated, {result.unchanged} unchanged."
        self.console.print(f"Dry run: {counts} Nothing was changed." if result.dry_run else counts)


def _import(actor: Actor, options: dict[str, Any]) -> ImportResult:
    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in ("dry_run", "encoding", *names)} | {
            "filename": options["file"].name
        }

    with options["file"].open("rb") as file:
        if options["collection"]:
            return faqs_import(
                actor=actor, file=file, **given("collection", "question_column", "answer_column")
            )
        return users_import(actor=actor, file=file, **given("invite", "reactivate"))
