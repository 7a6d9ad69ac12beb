import json
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from rich.progress import Progress
from rich.table import Table

from accounts.actor import Actor
from knowgate.beir import read_corpus, read_questions
from knowgate.management.base import KnowgateCommand, add_tenant_argument, chosen_actor, migrate_if_needed
from knowgate.throwaway import ingest_texts, throwaway_tenant
from knowledge.collections import NewCollection, collection_create
from knowledge.retrieval.evaluation import RUNS, Question, evaluate

COLLECTION = "corpus"


class Command(KnowgateCommand):
    help = "Score search on a folder in BEIR's layout, through the real ingest and search path."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "folder", type=Path, metavar="DIR", help="has corpus.jsonl, queries.jsonl and qrels.tsv"
        )
        parser.add_argument(
            "--as", dest="user", metavar="USER",
            help="search this user's own documents, by external id, instead of loading corpus.jsonl",
        )  # fmt: skip
        add_tenant_argument(parser)
        parser.add_argument(
            "--run", action="append", choices=list(RUNS), help="only this run; may be repeated"
        )
        parser.add_argument("--rerank", action="store_true", help="also score the cross-encoder")
        parser.add_argument(
            "--within", metavar="KEY", help="search only documents with the query's metadata.KEY"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, **options: Any) -> None:
        questions = read_questions(options["folder"], options["within"])
        report: dict[str, Any] = {"queries": len(questions)}
        if options["user"] or options["tenant"]:
            with self.progress() as progress:
                report["runs"] = _score(chosen_actor(options), questions, options, progress)
        else:
            corpus = read_corpus(options["folder"], COLLECTION, options["within"])
            migrate_if_needed()
            with throwaway_tenant() as actor, self.progress() as progress:
                collection_create(actor=actor, data=NewCollection(name=COLLECTION))
                started = time.perf_counter()
                ingest_texts(actor, corpus, progress)
                report |= {
                    "documents": len(corpus),
                    "ingest_seconds": round(time.perf_counter() - started, 1),
                }
                report["runs"] = _score(actor, questions, options, progress)
        if options["json"]:
            self.stdout.write(json.dumps(report))
        else:
            self.console.print(_table(options["folder"], report))


def _score(
    actor: Actor, questions: list[Question], options: dict[str, Any], progress: Progress
) -> dict[str, Any]:
    runs = options["run"] or list(RUNS)
    task = progress.add_task("Searching", total=len(questions) * (len(runs) + options["rerank"]))
    scores = evaluate(
        actor=actor,
        questions=questions,
        runs=runs,
        rerank=options["rerank"],
        on_search=lambda: progress.advance(task),
    )
    return {name: run.model_dump() for name, run in scores.items()}


def _table(folder: Path, report: dict[str, Any]) -> Table:
    loaded = (
        f"{report['documents']:,} documents took {report['ingest_seconds']} s to ingest"
        if "documents" in report
        else None
    )
    table = Table("", title=f"{folder.resolve().name}: {report['queries']:,} queries", caption=loaded)
    for heading in ("nDCG@10", "Recall@5", "Recall@10", "Median ms", "p99 ms"):
        table.add_column(heading, justify="right")
    for name, scores in report["runs"].items():
        table.add_row(name, *(f"{value:.1f}" for value in scores.values()))
    return table
