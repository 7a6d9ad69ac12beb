"""Ranking one person's turns or memories: a scan of hashed terms and vectors, with no index to keep.

Statistics come from the rows that the reader may see, so a withheld row moves no score.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Self
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from accounts.levels import Sensitivity
from inference.calibration import calibration_of
from inference.embedder import Embedder, Vectors, cosines, embed_quickly, quantize
from inference.runtime import ModelUnavailable
from knowledge.embedding import ceiling_of, is_remote, sendable
from knowledge.index.analyzer import analyze
from knowledge.retrieval.search import tenant_embedder
from knowledge.retrieval.terms import query_terms
from knowledge.retrieval.wording import Wording
from knowledge.sensitivity.masking import mask

Scores = NDArray[np.float64]
Flags = NDArray[np.bool_]

_K1, _B = 1.2, 0.75
_DENSE_WEIGHT = 0.35
_INDEXED_CHARACTERS = 20_000
_EMBEDDED_CHARACTERS = 2000
_TERM = np.dtype("<u4")


def _hashed(terms: Iterable[str]) -> NDArray[np.uint32]:
    return np.array([zlib.crc32(term.encode()) for term in terms], _TERM)


def hashed_terms(text: str) -> bytes:
    return _hashed(analyze(text[:_INDEXED_CHARACTERS])).tobytes()


def may_embed(embedder: Embedder, label: Callable[[], int]) -> bool:
    """The label is worked out only where it matters."""
    ceiling = ceiling_of(embedder.name)
    return ceiling == Sensitivity.RESTRICTED or label() <= ceiling


def embedded(embedder: Embedder, texts: Sequence[str | None], *, quickly: bool = False) -> list[bytes]:
    """One vector for each text: the mean of its first windows. None, for a text that may not be sent, gets none."""
    windows = [embedder.windows(text[:_EMBEDDED_CHARACTERS]) for text in texts if text is not None]
    if not windows:
        return [b""] * len(texts)
    every = [window for group in windows for window in group]
    rows = (embed_quickly(embedder, every) if quickly else embedder.embed(every)).astype(np.float32)
    groups = iter(np.split(rows, np.cumsum([len(group) for group in windows])[:-1]))
    return [b"" if text is None else quantize(next(groups).mean(axis=0)).tobytes() for text in texts]


@lru_cache(maxsize=4096)
def _vector_of(embedder: Embedder, text: str) -> bytes:
    return embedded(embedder, [text])[0]


@dataclass(frozen=True)
class Query:
    text: str
    # Without one, words alone rank.
    embedder: Embedder | None
    known_vector: Vectors | None = None

    @classmethod
    def of(cls, tenant_id: UUID, text: str) -> Self:
        try:
            calibration_of(embedder := tenant_embedder(tenant_id))
            return cls(text, embedder)
        except ModelUnavailable:
            return cls(text, None)

    @property
    def space(self) -> str:
        return self.embedder.name if self.embedder else ""

    @cached_property
    def terms(self) -> NDArray[np.uint32]:
        return np.unique(_hashed(query_terms([Wording(self.text)]).boosts))

    @cached_property
    def vector(self) -> Vectors | None:
        if self.embedder and self.known_vector is None:
            with suppress(ModelUnavailable):
                return self.embedder.embed_query(sendable(self.space, self.text))
        return self.known_vector

    def closeness(self, cosine: Any) -> Any:
        """Of one cosine or an array of them: 0 for unrelated texts and 1 for equal ones, with any model."""
        return calibration_of(self.embedder).likeness(cosine) if self.embedder else cosine

    def vectors_of(self, texts: Sequence[str], label: Callable[[int], int] | None = None) -> list[bytes]:
        """For texts that have no stored vectors. `label` gives a text's by its place; without, it is the highest.

        A text has an empty vector if the embedder may not get it, or does not answer.
        """
        if (embedder := self.embedder) and not is_remote(self.space):
            return [_vector_of(embedder, text) for text in texts]
        if embedder and self.vector is not None:
            label = label or (lambda place: Sensitivity.RESTRICTED)
            # They may have been served to a reader who sees masked values.
            sent = [
                mask(text, True) if may_embed(embedder, partial(label, place)) else None
                for place, text in enumerate(texts)
            ]
            with suppress(ModelUnavailable):
                return embedded(embedder, sent, quickly=True)
        return [b""] * len(texts)


@dataclass(frozen=True)
class Matches:
    score: Scores
    coverage: Scores  # the IDF-weighted share of the query's terms
    closeness: Scores


@dataclass(frozen=True)
class Corpus:
    terms: NDArray[np.uint32]  # of all rows, one after another
    lengths: NDArray[np.int64]
    vectors: Vectors | None = None  # of the first rows; all zero where a row has none

    @classmethod
    def of(cls, terms: Sequence[bytes], vectors: Sequence[bytes] = ()) -> Self:
        lengths = np.array([len(row) // _TERM.itemsize for row in terms], np.int64)
        return cls(np.frombuffer(b"".join(terms), _TERM), lengths, matrix(vectors))

    def followed_by(self, other: "Corpus", vectors: Vectors | None = None) -> "Corpus":
        """More rows, and vectors for the first rows that have none yet."""
        if vectors is not None and self.vectors is not None:
            vectors = np.concatenate([self.vectors, vectors])
        return Corpus(
            np.concatenate([self.terms, other.terms]),
            np.concatenate([self.lengths, other.lengths]),
            self.vectors if vectors is None else vectors,
        )

    def match(self, query: Query, allowed: Flags) -> Matches:
        keyword, coverage = self._keyword(query.terms, allowed)
        close = dense = np.zeros(len(allowed))
        if self.vectors is not None and query.vector is not None:
            cosine = np.zeros(len(allowed))
            cosine[: len(self.vectors)] = cosines(query.vector, self.vectors)
            if (known := allowed & (cosine != 0)).any():
                close = np.maximum(query.closeness(cosine), 0) * known
                # Measured from the typical row, since one person's rows are all somewhat alike.
                usual = min(float(np.median(close[known])), 0.5 * close.max())
                dense = _scaled(np.maximum(close - usual, 0))
        # Keywords vote by how much of the query they found. Across languages, that is next to nothing.
        trust = min(1.0, 3 * coverage.max(initial=0))
        return Matches(
            (1 - _DENSE_WEIGHT) * trust * _scaled(keyword) + _DENSE_WEIGHT * dense, coverage, close
        )

    def _keyword(self, wanted: NDArray[np.uint32], allowed: Flags) -> tuple[Scores, Scores]:
        size = len(self.lengths)
        found = np.flatnonzero(np.isin(self.terms, wanted))
        rows = np.searchsorted(np.cumsum(self.lengths), found, side="right")
        found, rows = found[allowed[rows]], rows[allowed[rows]]
        if not len(rows):
            return np.zeros(size), np.zeros(size)
        pairs, counts = np.unique(
            rows * len(wanted) + np.searchsorted(wanted, self.terms[found]), return_counts=True
        )
        rows, terms = np.divmod(pairs, len(wanted))
        # A term that no row has counts as a rare one, not as a rarer one still.
        holders = np.maximum(np.bincount(terms, minlength=len(wanted)), 1)
        idf = np.log1p((allowed.sum() - holders + 0.5) / (holders + 0.5))
        norm = _K1 * (1 - _B + _B * self.lengths[rows] / self.lengths[allowed].mean())
        bm25 = np.bincount(rows, idf[terms] * counts / (counts + norm), size)
        return bm25.astype(np.float64), np.bincount(rows, idf[terms], size) / idf.sum()


def matrix(vectors: Sequence[bytes]) -> Vectors | None:
    width = max(map(len, vectors), default=0)
    if not width:
        return None
    return np.frombuffer(b"".join(row or bytes(width) for row in vectors), np.int8).reshape(-1, width)


def _scaled(scores: Scores) -> Scores:
    best = scores.max(initial=0)
    return scores / best if best > 0 else scores


def with_neighbours(scores: Scores, episodes: NDArray[np.int64], shares: Sequence[float]) -> Scores:
    """A reply rarely repeats its question's words, so rows borrow from those beside them in their episode."""
    result = scores.copy()
    for distance, share in enumerate(shares, 1):
        together = episodes[distance:] == episodes[:-distance]
        beside = np.zeros(len(scores))
        beside[distance:] = scores[:-distance] * together
        beside[:-distance] = np.maximum(beside[:-distance], scores[distance:] * together)
        result += share * beside
    return result


def best_first(scores: Scores, eligible: Flags, limit: int) -> list[int]:
    """Later rows win ties."""
    rows = np.flatnonzero(eligible)[::-1]
    return [int(row) for row in rows[np.argsort(-scores[rows], kind="stable")[:limit]]]


def relevance(matches: Matches) -> Scores:
    """From 0 to 1: the share of the query's terms that a row has, or else how alike the model finds them."""
    return np.clip(np.maximum(matches.coverage, matches.closeness), 0, 1)
