"""An answer without a language model: the served sentences that fit the question best."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from context.candidates import Block, Candidate
from context.sections import MEMORIES, PROJECT
from inference.sentences import split_sentences, unwrapped
from memory.facts import facts_in
from memory.ranking import Corpus, Query, best_first, hashed_terms, relevance

_MOST_SENTENCES = 3
_PASSAGES_READ = 4
_SENTENCES_EMBEDDED = 40
_LEAST_OF_BEST = 0.6
_LEAST_UNCITED_RELEVANCE = 0.4
_WITHOUT_THE_NUMBER = 0.7
_LEAD_IN = 0.7
_ASKS_FOR_A_NUMBER = re.compile(
    r"\b(?:how (?:many|much|long|often|old)|when|limit|budget|price|cost|amount)\b"
    r"|多少|几|多久|多长|何时|时候|预算",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(r"^(?:[-*]|\d{1,2}\.) ")
_TABLE_RULE = re.compile(r"[\s|:-]+")


@dataclass(frozen=True)
class _Sentence:
    text: str
    block: Block
    weight: float

    @property
    def in_its_place(self) -> str:
        """Under its title and heading, so that a sentence gains nothing by repeating them."""
        cites = self.block.cites
        return f"{cites.document.title} {cites.passage.heading} {self.text}" if cites else self.text

    def promise(self, *, wants_number: bool) -> float:
        lacks_number = wants_number and not facts_in(self.text)
        only_leads_in = self.text.endswith((":", "："))
        return self.weight * (_WITHOUT_THE_NUMBER if lacks_number else 1) * (_LEAD_IN if only_leads_in else 1)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip().strip("|").split("|")]


def _statements(text: str) -> Iterator[str]:
    """Sentences, and table rows with their column names. Headings state nothing."""
    columns: list[str] = []
    for line in unwrapped(text).splitlines():
        if not line.lstrip().startswith("|"):
            columns = []
            if not line.startswith(("#", "```")):
                yield from split_sentences(_LIST_MARK.sub("", " ".join(line.split())))
        elif not columns:
            columns = _cells(line)
        elif not _TABLE_RULE.fullmatch(line):
            pairs = zip(columns, _cells(line), strict=False)
            yield "; ".join(f"{name}: {value}" if name else value for name, value in pairs if value)


def _best(sentences: Sequence[_Sentence], query: Query, floor: float) -> list[_Sentence]:
    vectors = query.vectors_of([sentence.text for sentence in sentences[:_SENTENCES_EMBEDDED]])
    corpus = Corpus.of([hashed_terms(sentence.in_its_place) for sentence in sentences], vectors)
    matches = corpus.match(query, np.ones(len(sentences), bool))
    wants_number = bool(_ASKS_FOR_A_NUMBER.search(query.text))
    promises = [sentence.promise(wants_number=wants_number) for sentence in sentences]
    # With nothing to tell them apart, the first sentences of the best passage win.
    scores = (matches.score + 1e-3 / (1 + np.arange(len(sentences)))) * promises
    good = (scores >= _LEAST_OF_BEST * scores.max(initial=0)) & (relevance(matches) >= floor)
    return [sentences[row] for row in best_first(scores, good, _MOST_SENTENCES)]


def quotes(parts: Sequence[Candidate], query: Query) -> list[tuple[str, int | None]]:
    """Sentences, best first, with their citations' numbers. The project brief and memories have none."""
    blocks = [part for part in parts if isinstance(part, Block)]
    hits = sorted((b for b in blocks if b.relevance is not None), key=lambda b: b.hit_rank)
    cited = [
        _Sentence(text, block, 0.85**rank)
        for rank, block in enumerate(hits[:_PASSAGES_READ])
        for text in list(_statements(block.text)) or [" ".join(block.text.split())]
    ]
    noted = [
        _Sentence(t, b, 1) for b in blocks if b.section in (PROJECT, MEMORIES) for t in _statements(b.text)
    ]
    best = _best(noted, query, _LEAST_UNCITED_RELEVANCE)[: 1 if cited else None] if noted else []
    best = [*(_best(cited, query, 0) if cited else []), *best]
    numbers = {s.text: s.block.number if s.block.cites else None for s in reversed(best)}
    return [(text, numbers[text]) for text in dict.fromkeys(s.text for s in best)]
