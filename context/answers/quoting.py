"""An answer without a language model: the best passages, each led by the part that answers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from accounts.levels import Sensitivity
from context.answers.excerpts import GAP, Part, excerpt, parts_as_typed, parts_of
from context.candidates import Block, Candidate
from context.sections import MEMORIES, PROJECT
from context.stages.project import decisions_asked_for
from inference.calibration import calibration_of, unit
from knowledge.index.analyzer import analyze, simplified
from knowledge.index.prose import prose
from knowledge.plain_text import is_plain
from knowledge.retrieval.evidence import asks_exactly
from knowledge.retrieval.fusion import OWN_WORDS
from knowledge.retrieval.relevance import HIGH
from knowledge.retrieval.shortlist import STANDING
from knowledge.retrieval.terms import query_terms
from knowledge.retrieval.wording import Wording
from knowledge.sensitivity.passages import passage_header
from memory.derived.sources import highest_label
from memory.ranking import Corpus, Query, best_first, hashed_terms, relevance

# The model reads this much of the best passages again, part by part. That is most of an answer's time.
_BYTES_READ = 5000
_PASSAGES_READ = 5
# With high confidence, and with low.
_MOST_PASSAGES = {True: 2, False: 3}
# A further passage is quoted if it has this share of the first one's score.
_RIVAL = 0.6
# What a passage's best part adds to its relevance, for each unit of closeness.
_BY_PART = 0.2
_LEAST_NOTE_RELEVANCE = 0.4
_MOST_NOTES = 3
# For a citation's mark, and the line breaks around a quote.
_FRAME = 12


@dataclass(frozen=True)
class Quote:
    text: str
    block: Block

    @property
    def number(self) -> int | None:
        """Of its citation. The project brief and memories have none."""
        return self.block.number if self.block.cites else None


@dataclass(frozen=True)
class _Reading:
    block: Block
    parts: list[Part]
    # How well each part answers.
    scores: list[float]

    @property
    def score(self) -> float:
        is_own = self.block.cites is not None and self.block.cites.document.applies_to_you
        return ((self.block.relevance or 0) + _BY_PART * max(self.scores)) * (STANDING[True] if is_own else 1)

    def text(self, chosen: Sequence[int]) -> str:
        """The first of them, what follows it, and then what came before."""
        order = sorted(chosen, key=lambda index: (index < chosen[0], index))
        return excerpt(self.parts, order)


def _parts(block: Block) -> list[Part]:
    if block.cites and is_plain(block.cites.document.metadata):
        return parts_as_typed(block.text)
    return parts_of(block.text) or [Part(block.text, 0)]


def _read(blocks: Sequence[Block], query: Query) -> Iterator[_Reading]:
    terms = query_terms([Wording(query.text)])
    cut = [_parts(block) for block in blocks]
    words = [[set(analyze(prose(part.alone))) for part in parts] for parts in cut]
    everywhere = [found for each in words for found in each]
    terms.weigh(len(everywhere), {term: sum(term in found for found in everywhere) for term in terms.boosts})
    chosen: list[tuple[Block, list[Part], list[float], list[str]]] = []
    room = _BYTES_READ
    for block, parts, found in zip(blocks, cut, words, strict=True):
        if room > 0 or len(chosen) < _MOST_PASSAGES[False]:
            header = (
                passage_header(block.cites.document.title, block.cites.passage.heading) if block.cites else ""
            )
            texts = [simplified(prose(f"{header}\n{part.alone}")) for part in parts]
            chosen.append((block, parts, [OWN_WORDS * terms.share(each) for each in found], texts))
            room -= sum(len(text.encode()) for text in texts)
    labels = [_label(block) for block, *_, texts in chosen for _ in texts]
    closeness = iter(_closeness([text for *_, texts in chosen for text in texts], labels, query))
    for block, parts, by_words, _ in chosen:
        yield _Reading(block, parts, [share + next(closeness) for share in by_words])


def _label(block: Block) -> int:
    if block.cites:
        return block.cites.sensitivity
    return highest_label(block.sources) if block.sources else Sensitivity.RESTRICTED


def _closeness(texts: list[str], labels: list[int], query: Query) -> list[float]:
    if query.embedder is None or query.vector is None:
        return [0.0] * len(texts)
    calibration = calibration_of(query.embedder)
    aim = calibration.aim(unit(query.vector))
    vectors = (np.frombuffer(vector, np.int8) for vector in query.vectors_of(texts, labels.__getitem__))
    return [calibration.closeness(float(unit(vector) @ aim)) if len(vector) else 0 for vector in vectors]


def _clipped(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1].rstrip()}{GAP}"


def _best(readings: Iterable[_Reading], most: int) -> list[_Reading]:
    """What is meant for others comes last, and keeps a place: the question may have been about them."""
    first, *rest = sorted(readings, key=lambda r: (r.block.is_for_others, -r.score))
    rivals = [reading for reading in rest if reading.score >= _RIVAL * first.score]
    alike = [reading for reading in rivals if reading.block.is_for_others == first.block.is_for_others]
    return [first, *alike[: most - 1], *rivals[len(alike) :][:1]]


def _passages(hits: Sequence[Block], query: Query, room: int) -> list[Quote]:
    """Each gets its best part first. What room is left goes to the other parts, the better ones first."""
    first = hits[0]
    if first.cites and asks_exactly(query.text, first.cites):
        parts = _parts(first)
        readings = [_Reading(first, parts, [-float(index) for index in range(len(parts))])]
    else:
        readings = _best(_read(hits[:_PASSAGES_READ], query), _MOST_PASSAGES[(first.relevance or 0) >= HIGH])
    chosen: list[list[int]] = [[] for _ in readings]
    offers = [
        (score < max(reading.scores), -(reading.block.relevance or 0) - _BY_PART * score, place, index)
        for place, reading in enumerate(readings)
        for index, score in enumerate(reading.scores)
    ]
    for *_, place, index in sorted(offers, key=lambda offer: (offer[0], offer[0] or offer[2], offer[1:])):
        chosen[place].append(index)
        size = sum(len(r.text(some)) + _FRAME for r, some in zip(readings, chosen, strict=True) if some)
        if size > room and sum(map(len, chosen)) > 1:
            chosen[place].pop()
    return [
        Quote(_clipped(reading.text(some), room - _FRAME), reading.block)
        for reading, some in zip(readings, chosen, strict=True)
        if some
    ]


def _notes(blocks: Sequence[Block], query: Query) -> list[Quote]:
    """The lines of the project brief and the memories that bear on the question, best first."""
    lines = [Quote(line.removeprefix("- "), block) for block in blocks for line in block.text.splitlines()]
    texts = [line.text for line in lines]
    vectors = query.vectors_of(texts[:40], lambda place: _label(lines[place].block))
    corpus = Corpus.of([hashed_terms(text) for text in texts], vectors)
    matches = corpus.match(query, np.ones(len(lines), bool))
    return [
        lines[row]
        for row in best_first(matches.score, relevance(matches) >= _LEAST_NOTE_RELEVANCE, _MOST_NOTES)
    ]


def _fitting(quotes: Sequence[Quote], room: int) -> list[Quote]:
    kept: list[Quote] = []
    for quote in quotes:
        if len(quote.text) + _FRAME <= room or not kept:
            kept.append(Quote(_clipped(quote.text, room - _FRAME), quote.block))
            room -= len(kept[-1].text) + _FRAME
    return kept


def quotes(parts: Sequence[Candidate], query: Query, room: int) -> list[Quote]:
    """At most `room` characters, with their citations' marks. A memory never comes before a document."""
    blocks = sorted((part for part in parts if isinstance(part, Block)), key=lambda block: block.hit_rank)
    if decisions := decisions_asked_for(query.text, blocks):
        return _fitting([Quote(block.text, block) for block in decisions], room)
    hits = [block for block in blocks if block.relevance is not None]
    noted = [block for block in blocks if block.section in (PROJECT, MEMORIES) and not block.standing]
    notes = _notes(noted, query) if noted else []
    if not hits:
        return _fitting(notes, room)
    notes = _fitting(notes[:1], room // 4)
    return [*_passages(hits, query, room - sum(len(note.text) + _FRAME for note in notes)), *notes]
