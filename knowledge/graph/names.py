"""Finding the names that a document goes by and those that it mentions, without a language model.

Each document is read alone, and documents meet only through equal names, so the graph does not depend
on the order of ingestion.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from knowledge.index.analyzer import CJK, STOP_WORDS, WORD, fold
from knowledge.index.protocols import EdgeKind

MAX_NAME_WORDS = 16
MAX_MENTIONS = 2000

NAME_WORD = re.compile(rf"[{CJK}]|{WORD}")
_SPACED_WORD = re.compile(WORD)
_CODE = re.compile(r"(?<![A-Za-z0-9])[A-Z]{2,8}(?:-[A-Z]{1,8})?-\d{1,6}(?:-\d{1,6})*(?![A-Za-z0-9])")
_QUOTED = re.compile(r"《([^《》\n]{1,80})》|「([^「」\n]{1,80})」|“([^“”\n]{1,80})”|\"([^\"\n]{1,80})\"")
_CITED_IN_CHINESE = re.compile(rf"(?:参见|详见|依据|根据|按照|遵循|参照)([{CJK}]{{2,16}})")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(<?([^()\s<>]{1,500})")
_DOCUMENT_ID = re.compile(r"/documents/([0-9a-f-]{36})")
_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]\s*$")
_PLACEHOLDER = re.compile(r"\[[A-Z_]{4,12}\]")
# What may stand between two words of one name: "St. Ives", "Rolls-Royce", "O'Hara", "R&D".
_JOINT = re.compile(r"[ \t]*[-–&'’:,!]?[ \t]*")
_SOFT_JOINT = re.compile(r"[:,!]")
_AFTER_INITIAL = re.compile(r"\. ?")
_CONNECTORS = frozenset(
    """
    a al an and at by d da de del della der di do du el for from in la le of on s the to van von
    with y zu
    """.split()  # noqa: SIM905
)
_OPENING = re.compile(r"[\s#*\"]*([^\n()（）,，;\"]{2,100}?)[*\"]*\s*(?:[(（,]| (?:is|was|are|were) )")
_OPENING_IN_CHINESE = re.compile(rf"[\s#*]*《?([{CJK}\w·]{{2,20}}?)》?(?:[（(]|是)")


def name_words(text: str) -> list[str]:
    return NAME_WORD.findall(fold(text))


def name_key(tenant: UUID, words: Sequence[str]) -> int:
    digest = hashlib.blake2b(" ".join(words).encode(), digest_size=8, key=tenant.bytes).digest()
    return int.from_bytes(digest, signed=True)


def identity_key(tenant: UUID, document: UUID | str) -> int:
    """The name that only this document goes by, for links and curated relations."""
    return name_key(tenant, ["#", str(document)])


def document_edges(
    tenant: UUID, document: UUID, *, title: str, external_id: str, metadata: Mapping[str, Any], text: str
) -> dict[int, EdgeKind]:
    """All arguments are masked text."""
    text = _PLACEHOLDER.sub("\n", text)
    edges: dict[int, EdgeKind] = {}

    def add(names: Iterator[str] | list[str], kind: EdgeKind) -> None:
        for name in names:
            words = name_words(name)
            if len(words) <= MAX_NAME_WORDS and not all(
                word in STOP_WORDS or word.isdigit() for word in words
            ):
                edges[name_key(tenant, words)] = kind

    add([name for name, _ in Counter(_mentions(text)).most_common(MAX_MENTIONS)], EdgeKind.MENTION)
    add(list(_linked(text))[:MAX_MENTIONS], EdgeKind.LINK)
    edges |= {
        identity_key(tenant, found): EdgeKind.LINK for found in _DOCUMENT_ID.findall(text)[:MAX_MENTIONS]
    }
    add(_own_names(_PLACEHOLDER.sub(" ", title), external_id, metadata, text), EdgeKind.NAME)
    edges[identity_key(tenant, document)] = EdgeKind.NAME
    return edges


def _own_names(title: str, external_id: str, metadata: Mapping[str, Any], text: str) -> Iterator[str]:
    bare_title = _QUALIFIER.sub("", title)
    yield from (title, bare_title, _CODE.sub("", bare_title), *_CODE.findall(title))
    path = PurePosixPath(external_id)
    yield from _CODE.findall(path.name)
    if path.suffix:
        yield path.name
    for key in ("code", "aliases"):
        values = metadata.get(key)
        yield from (
            value for value in (values if isinstance(values, list) else [values]) if isinstance(value, str)
        )
    # A title such as "scan_0042" says nothing. Then the text's opening has to name its subject.
    opening = set(name_words(text[:400]))
    if not any(
        word in opening and not word.isdigit() and word not in STOP_WORDS for word in name_words(title)
    ):
        yield from _subjects(text)


def _subjects(text: str) -> Iterator[str]:
    if text.startswith("#"):
        yield text[:200].partition("\n")[0]
    elif match := _OPENING_IN_CHINESE.match(text) if re.match(rf"[\s《]*[{CJK}]", text) else None:
        yield match[1]
    elif match := _OPENING.match(text):
        words = _SPACED_WORD.findall(match[1])
        if words and all(_is_capital(word) or word.isdigit() or word in _CONNECTORS for word in words):
            yield match[1]
            # People are mentioned without their middle names.
            if 3 <= len(words) <= 4 and all(map(_is_capital, words)):
                yield f"{words[0]} {words[-1]}"


def _mentions(text: str) -> Iterator[str]:
    yield from _CODE.findall(text)
    yield from ("".join(groups) for groups in _QUOTED.findall(text))
    for run in _CITED_IN_CHINESE.findall(text):
        # Chinese marks no word ends, so any start of what follows "see" may be the name.
        yield from (run[:end] for end in range(3, len(run) + 1))
    for run in _capitalised_runs(text):
        yield from _names_within(run)


def _linked(text: str) -> Iterator[str]:
    for label, address in _LINK.findall(text):
        yield label
        path = PurePosixPath(unquote(address.partition("#")[0]))
        if path.suffix and "://" not in address:
            yield path.name


def _is_capital(word: str) -> bool:
    return word[:1].isupper()


def _capitalised_runs(text: str) -> Iterator[list[str]]:
    """Capitalised words with the small words between them. An empty word marks a comma or the like."""
    run: list[str] = []
    end = 0
    for match in _SPACED_WORD.finditer(text):
        word = match[0]
        if run:
            gap = text[end : match.start()]
            joined = (
                gap == " " or _JOINT.fullmatch(gap) or (len(run[-1]) <= 2 and _AFTER_INITIAL.fullmatch(gap))
            )
            if (
                not joined
                or len(run) >= MAX_NAME_WORDS
                or not (_is_capital(word) or word in _CONNECTORS or word.isdigit())
            ):
                yield run
                run = []
            elif _SOFT_JOINT.search(gap):
                run.append("")
        if run or _is_capital(word):
            run.append(word)
            end = match.end()
    if run:
        yield run


def _names_within(run: list[str]) -> Iterator[str]:
    """A run such as "Director Ada Park of Acme" may hold several names, or be one."""
    capital = [_is_capital(word) for word in run]
    for first, starts in enumerate(capital):
        if not starts:
            continue
        alone = (first == 0 or not capital[first - 1]) and (first + 1 == len(run) or not capital[first + 1])
        if alone and len(run[first]) > 1:
            yield run[first]
        breaks = 0
        for last in range(first + 1, len(run)):
            breaks += not run[last]
            if breaks > 1:
                break
            if capital[last] or run[last].isdigit():
                yield " ".join(run[first : last + 1])
