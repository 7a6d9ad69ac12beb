"""Questions and answers, from a table. Each pair becomes a document of type `faq`."""

from contextlib import nullcontext
from typing import IO, Any, cast
from uuid import UUID

from django.db import transaction
from django.db.models import Max

from accounts.actor import Actor
from accounts.levels import Sensitivity
from jobs.short_writes import short_runs
from knowledge.access.checks import access_collection, changing_knowledge
from knowledge.documents.inputs import DocumentChanges, NewText
from knowledge.documents.revising import document_update
from knowledge.documents.upload import Intake
from knowledge.documents.versions import Content, request_build
from knowledge.imports.faq_rows import Entry, Key, entries_of, layout, noting, question_key
from knowledge.imports.records import (
    ImportResult,
    RowProblem,
    read_table,
    refuse_rows,
    saying_how_far,
)
from knowledge.ingest.options import parse_options
from knowledge.models import Collection, Document, Need
from knowledge.plain_text import FORMAT, is_plain
from knowledge.pointers import wordings_set

WORDINGS = "wordings"


def faqs_import(
    *,
    actor: Actor,
    collection: UUID | str,
    file: IO[bytes],
    filename: str,
    dry_run: bool = False,
    encoding: str = "",
    question_column: str = "",
    answer_column: str = "",
) -> ImportResult:
    """One bad row and none is imported. A known external id, or else a known question, makes a new version."""
    target = access_collection(actor, collection, Need.WRITE)
    options = parse_options(actor.tenant_id, encoding)
    table = read_table(file, filename, options, layout(question_column, answer_column))
    problems: list[RowProblem] = list(table.problems)
    entries = entries_of(table.records, problems)
    # A rehearsal finds every bad row before any is kept.
    outcomes: list[str] = []
    _save_all(actor, target, entries, outcomes, problems)
    refuse_rows(problems)
    if not dry_run:
        with saying_how_far(outcomes := []):
            _save_all(actor, target, entries, outcomes)
    return ImportResult.of(outcomes, table, dry_run)


def _save_all(
    actor: Actor,
    target: Collection,
    entries: list[Entry],
    outcomes: list[str],
    problems: list[RowProblem] | None = None,
) -> None:
    """With `problems` it is a rehearsal, which notes them and keeps nothing."""
    faqs = Document.objects.readable_by(actor).filter(collection=target, type=Document.Type.FAQ)
    known: dict[Key, Document] = {}

    def learn(after: int) -> int:
        for document in faqs.filter(id__gt=after).select_related("latest_version").order_by("id"):
            for category in (None, str(document.metadata.get("category", ""))):
                known[question_key(document.title, category)] = document
            known["external_id", document.external_id] = document
            after = document.id
        return after

    last_id = learn(0)
    for run in short_runs(entries):
        with changing_knowledge(actor, is_urgent=False):
            # The same file may be imported twice at once.
            last_id, intake, saved = learn(last_id), Intake(actor), []
            for entry in run:
                with nullcontext() if problems is None else noting(problems, entry.record):
                    saved.append(_save(intake, target.id, _known(known, entry), entry))
            request_build(intake.to_build)
            if problems is None:
                last_id = target.documents.aggregate(last=Max("id", default=last_id))["last"]
            else:
                transaction.set_rollback(True)
        outcomes += saved


def _known(known: dict[Key, Document], entry: Entry) -> Document | None:
    """Of those with its question, the one in its category comes first."""
    in_category = question_key(entry.fields["title"], entry.category)
    return (known.get(in_category) if entry.key[0] == "question" else None) or known.get(entry.key)


def _save(intake: Intake, collection_id: UUID, document: Document | None, entry: Entry) -> str:
    fields = entry.fields
    earlier = {
        name: value for name, value in (document.metadata if document else {}).items() if name != FORMAT
    }
    metadata = earlier | fields["metadata"] | ({} if entry.wordings is None else {WORDINGS: entry.wordings})
    if metadata.get(WORDINGS) == []:
        del metadata[WORDINGS]
    if document is None:
        item = NewText(collection=str(collection_id), type="faq", **fields | {"metadata": metadata})
        document = intake.add(item, Content.of_text(item.text))
        if entry.wordings:
            wordings_set(document, entry.wordings)
        return "created"
    assert document.latest_version
    changes: dict[str, Any] = {}
    is_read_otherwise = is_plain(metadata) != is_plain(document.metadata)
    if is_read_otherwise or Content.of_text(fields["text"]).sha256 != document.latest_version.sha256:
        changes |= {"title": fields["title"], "text": fields["text"]}
    if metadata != document.metadata:
        changes["metadata"] = metadata
    # Only upwards: an old file must not undo what a person or a labelling rule has raised since.
    if "sensitivity" in fields and Sensitivity.of(fields["sensitivity"]) > document.sensitivity:
        changes["sensitivity"] = fields["sensitivity"]
    if not changes:
        return "unchanged"
    saved = document_update(actor=intake.actor, document_id=document.uuid, changes=DocumentChanges(**changes))
    if "text" in changes and saved.archived_at:  # As with an upload, a new answer is meant to be found.
        saved.versions.filter(id=cast(UUID, saved.latest_version_id)).update(unarchives=True)
    if entry.wordings is not None and entry.wordings != document.metadata.get(WORDINGS, []):
        wordings_set(document, entry.wordings)
    return "updated"
