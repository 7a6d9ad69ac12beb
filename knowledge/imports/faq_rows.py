"""From the rows of an FAQ sheet, as people keep them, to its entries."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from accounts.errors import Invalid, ServiceError
from accounts.inputs import invalid_from
from accounts.levels import Sensitivity
from knowledge.imports.records import Layout, Record, RowProblem, folded
from knowledge.plain_text import FORMAT, PLAIN, looks_like_markdown

MAX_WORDINGS, MAX_WORDING_CHARACTERS = 50, 300

_OTHER = "similar|other|alternative|alternate|alt|related|also|相似|相近|类似|扩展|其他|其它"
_COLUMNS = {
    "question": ("questions", "q", "faq", "question 1", "问题", "问", "标准问", "标准问题", "問題", "提问"),
    "answer": ("answers", "a", "response", "reply", "答案", "答", "回答", "回复", "解答", "答复"),
    "wordings": (
        "wording",
        "variants",
        "variations",
        "aliases",
        "paraphrases",
        "also asked as",
        "问法",
        "同义问",
    ),
    "external_id": (),
    "category": ("topic", "section", "categories", "分类", "类别", "分類", "主题", "类目"),
    "sensitivity": ("classification", "密级"),
}
# Matched against a heading without its spaces, for a field that no column has by its usual names.
_LOOSELY = {
    "wordings": rf"(?:{_OTHER})(?:questions?|wordings?|phrasings?|问题|问法|问)\d*"
    r"|(?:question|variant|wording|问题|问法)\d+",
    "question": r".{0,20}(?:questions?(?:text)?|问题|问题描述)|query|issue|problem",
    "answer": r".{0,20}(?:answers?(?:text)?|response|reply|答案|回答|回复|答复)"
    r"|solution|resolution|解决方[法案]|解决办法",
    "category": r".{0,20}(?:category|分类|类别)|department|area|部门|模块",
}
_CHINESE_LABELS = {"公开": "public", "内部": "internal", "机密": "confidential", "绝密": "restricted"}
_BETWEEN_WORDINGS = re.compile(r"[\n;；|]+|(?<=\?) +(?=[A-Z])|(?<=？)")
_UNNAMED_SHEET = re.compile(r"(?:sheet|table|工作表|faqs?|q&a|常见问题) ?\d*", re.IGNORECASE)

Key = tuple[str, str | None]


def layout(question_column: str, answer_column: str) -> Layout:
    named = {
        field: heading
        for field, heading in (("question", question_column), ("answer", answer_column))
        if heading
    }
    return Layout(
        _COLUMNS,
        required=[("question",), ("answer",)],
        protective=["sensitivity"],
        loosely=_LOOSELY,
        repeatable=["wordings"],
        named=named,
        takes_every_sheet=True,
    )


@dataclass
class Entry:
    record: Record
    fields: dict[str, Any]
    # None where the sheet says nothing of them, so that a known entry keeps its own.
    wordings: list[str] | None
    key: Key = ("", None)

    @property
    def category(self) -> str:
        return str(self.fields["metadata"].get("category", ""))


def question_key(question: str, category: str | None = None) -> Key:
    return ("question", folded(question) if category is None else f"{folded(category)}\n{folded(question)}")


@contextmanager
def noting(problems: list[RowProblem], record: Record) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problems.append(RowProblem(record.row, f"{invalid_from(error).detail}.", record.sheet))
    except ServiceError as error:
        problems.append(RowProblem(record.row, error.detail, record.sheet))


def entries_of(records: list[Record], problems: list[RowProblem]) -> list[Entry]:
    entries: list[Entry] = []
    by_id: dict[str, Entry] = {}
    headings: dict[str, str] = {}
    for record in records:
        if [name for name, value in record.values.items() if value] == ["category"]:
            headings[record.sheet] = record.values["category"]
            continue
        with noting(problems, record):
            named_sheet = "" if _UNNAMED_SHEET.fullmatch(record.sheet) else record.sheet
            entry = _entry(record, headings.get(record.sheet, named_sheet))
            above = entries[-1] if entries and "answer" in record.merged_up else None
            first = (
                by_id.setdefault(entry.fields["external_id"], entry)
                if "external_id" in entry.fields
                else above
            )
            if first and first is not entry and _says_the_same(first, entry):
                first.wordings = _checked(
                    [*(first.wordings or ()), entry.fields["title"], *(entry.wordings or ())]
                )
            else:
                entries.append(entry)
    return _told_apart(entries, problems)


def _says_the_same(first: Entry, other: Entry) -> bool:
    """In other words. A row that is simply there twice is a mistake."""
    alike = all(
        first.record.values.get(name) == other.record.values.get(name) for name in ("answer", "sensitivity")
    )
    return alike and folded(first.fields["title"]) != folded(other.fields["title"])


def _told_apart(entries: list[Entry], problems: list[RowProblem]) -> list[Entry]:
    """One question may have an answer in each category."""
    times = Counter(question_key(entry.fields["title"]) for entry in entries)
    distinct: dict[Key, Entry] = {}
    for entry in entries:
        title, external_id = entry.fields["title"], entry.fields.get("external_id")
        category = entry.category if times[question_key(title)] > 1 else None
        entry.key = ("external_id", external_id) if external_id else question_key(title, category)
        with noting(problems, entry.record):
            if (first := distinct.setdefault(entry.key, entry).record) is not entry.record:
                if first.sheet != entry.record.sheet:
                    raise Invalid(
                        f"Row {first.row} of the sheet {first.sheet!r} has the same {entry.key[0]}."
                    )
                raise Invalid(f"Row {first.row} has the same {entry.key[0]}.")
    return list(distinct.values())


def _checked(wordings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(" ".join(wording.split()) for wording in wordings if wording.strip()))
    if len(distinct) > MAX_WORDINGS or any(len(wording) > MAX_WORDING_CHARACTERS for wording in distinct):
        raise Invalid(
            f"A question may have {MAX_WORDINGS} other wordings, of {MAX_WORDING_CHARACTERS} characters each."
        )
    return distinct


def _entry(record: Record, category: str) -> Entry:
    values = record.values
    if missing := [name for name in ("question", "answer") if not values[name]]:
        raise Invalid(f"It has no {' and no '.join(missing)}.")
    lines = [line.strip() for line in values["question"].splitlines() if line.strip()]
    # Otherwise the lines are one question that was wrapped.
    question, *others = lines if all(line.endswith(("?", "？")) for line in lines) else [" ".join(lines)]
    question = " ".join(question.split())
    text = f"{question}\n\n{values['answer']}"
    metadata = {
        "category": values.get("category") or category,
        FORMAT: PLAIN if looks_like_markdown(text) else "",
    }
    fields: dict[str, Any] = {
        "title": question,
        "text": text,
        "metadata": {k: v for k, v in metadata.items() if v},
    }
    if external_id := values.get("external_id"):
        fields["external_id"] = external_id
    if typed := values.get("sensitivity"):
        fields["sensitivity"] = _CHINESE_LABELS.get(typed, folded(typed))
        if fields["sensitivity"] not in Sensitivity.labels:
            raise Invalid(
                f"{typed!r} is no sensitivity. Write one of {', '.join(map(str, Sensitivity.labels))}."
            )
    wordings = _checked([*others, *_BETWEEN_WORDINGS.split(values.get("wordings", ""))])
    return Entry(record, fields, wordings if wordings or "wordings" in values else None)
