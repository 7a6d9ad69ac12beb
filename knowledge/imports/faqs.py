"""Questions and answers, from a table. Each pair becomes a document of type `faq`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Max
from pydantic import ValidationError

from accounts.actor import Actor
from accounts.errors import Invalid, ServiceError
from accounts.inputs import invalid_from
from accounts.levels import Sensitivity
from jobs.short_writes import short_runs
from knowledge.access.checks import access_collection, changing_knowledge
from knowledge.documents.inputs import DocumentChanges, NewText
from knowledge.documents.revising import document_update
from knowledge.documents.upload import Intake
from knowledge.documents.versions import Content, request_build
from knowledge.imports.records import (
    ImportResult,
    Record,
    RowProblem,
    folded,
    read_table,
    refuse_rows,
    saying_how_far,
)
from knowledge.ingest.options import parse_options
from knowledge.models import Collection, Document, Need

COLUMNS = {
    "question": ("questions", "q", "问题", "问", "标准问", "标准问题"),
    "answer": ("answers", "a", "response", "答案", "答", "回答"),
    "external_id": (),
    "category": ("topic", "分类", "类别"),
    "sensitivity": ("classification", "密级"),
}
_CHINESE_LABELS = {"公开": "public", "内部": "internal", "机密": "confidential", "绝密": "restricted"}

_Key = tuple[str, str | None]


class _Entry(NamedTuple):
    row: int
    key: _Key
    fields: dict[str, Any]


def faqs_import(
    *,
    actor: Actor,
    collection: UUID | str,
    file: IO[bytes],
    filename: str,
    dry_run: bool = False,
    encoding: str = "",
) -> ImportResult:
    """One bad row and none is imported. A known external id, or else a known question, makes a new version."""
    target = access_collection(actor, collection, Need.WRITE)
    options = parse_options(actor.tenant_id, encoding)
    table = read_table(
        file, filename, options, COLUMNS, [("question",), ("answer",)], protective=["sensitivity"]
    )
    problems: list[RowProblem] = list(table.problems)
    entries = _entries(table.records, problems)
    # A rehearsal finds every bad row before any is kept.
    outcomes: list[str] = []
    _save_all(actor, target, entries, outcomes, problems)
    refuse_rows(problems)
    if not dry_run:
        with saying_how_far(outcomes := []):
            _save_all(actor, target, entries, outcomes)
    return ImportResult.of(outcomes, table, dry_run)


def _entries(records: list[Record], problems: list[RowProblem]) -> list[_Entry]:
    entries: dict[_Key, _Entry] = {}
    for record in records:
        with _noting(problems, record.row):
            fields = _fields(record)
            external_id = fields.get("external_id")
            key = ("external_id", external_id) if external_id else ("question", folded(fields["title"]))
            if (first := entries.setdefault(key, _Entry(record.row, key, fields)).row) != record.row:
                raise Invalid(f"Row {first} has the same {key[0]}.")
    return list(entries.values())


@contextmanager
def _noting(problems: list[RowProblem], row: int) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems.append(RowProblem(row, f"{invalid_from(error).detail}."))
    except ServiceError as error:
        problems.append(RowProblem(row, error.detail))


def _save_all(
    actor: Actor,
    target: Collection,
    entries: list[_Entry],
    outcomes: list[str],
    problems: list[RowProblem] | None = None,
) -> None:
    """With `problems` it is a rehearsal, which notes them and keeps nothing."""
    faqs = Document.objects.readable_by(actor).filter(collection=target, type=Document.Type.FAQ)
    known: dict[_Key, Document] = {}

    def learn(after: int) -> int:
        for document in faqs.filter(id__gt=after).select_related("latest_version").order_by("id"):
            known["question", folded(document.title)] = known["external_id", document.external_id] = document
            after = document.id
        return after

    last_id = learn(0)
    for run in short_runs(entries):
        with changing_knowledge(actor):
            # The same file may be imported twice at once.
            last_id, intake, saved = learn(last_id), Intake(actor), []
            for entry in run:
                with nullcontext() if problems is None else _noting(problems, entry.row):
                    saved.append(_save(intake, target.id, known.get(entry.key), entry.fields))
            request_build(intake.to_build)
            if problems is None:
                last_id = target.documents.aggregate(last=Max("id", default=last_id))["last"]
            else:
                transaction.set_rollback(True)
        outcomes += saved


def _fields(record: Record) -> dict[str, Any]:
    values = record.values
    if missing := [name for name in ("question", "answer") if not values[name]]:
        raise Invalid(f"It has no {' and no '.join(missing)}.")
    question = " ".join(values["question"].split())
    fields: dict[str, Any] = {"title": question, "text": f"{question}\n\n{values['answer']}"}
    if external_id := values.get("external_id"):
        fields["external_id"] = external_id
    if category := values.get("category"):
        fields["metadata"] = {"category": category}
    if typed := values.get("sensitivity"):
        fields["sensitivity"] = _CHINESE_LABELS.get(typed, folded(typed))
        if fields["sensitivity"] not in Sensitivity.labels:
            raise Invalid(
                f"{typed!r} is no sensitivity. Write one of {', '.join(map(str, Sensitivity.labels))}."
            )
    return fields


def _save(intake: Intake, collection_id: UUID, document: Document | None, fields: dict[str, Any]) -> str:
    if document is None:
        item = NewText(collection=str(collection_id), type="faq", **fields)
        intake.add(item, Content.of_text(item.text))
        return "created"
    assert document.latest_version
    changes: dict[str, Any] = {}
    if Content.of_text(fields["text"]).sha256 != document.latest_version.sha256:
        changes |= {"title": fields["title"], "text": fields["text"]}
    if (metadata := document.metadata | fields.get("metadata", {})) != document.metadata:
        changes["metadata"] = metadata
    # Only upwards: an old file must not undo what a person or a labelling rule has raised since.
    if "sensitivity" in fields and Sensitivity.of(fields["sensitivity"]) > document.sensitivity:
        changes["sensitivity"] = fields["sensitivity"]
    if not changes:
        return "unchanged"
    document_update(actor=intake.actor, document_id=document.uuid, changes=DocumentChanges(**changes))
    return "updated"
