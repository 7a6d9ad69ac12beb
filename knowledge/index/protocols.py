"""What Knowgate asks of a search engine. Engines hold ids, terms and vectors, and return ids.

Writes for one tenant never overlap: they all come from its one indexing job. An engine that
cannot be reached raises `EngineUnavailable`, from any method.
"""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol, runtime_checkable
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from knowledge.index.id_sets import Ids, IdSet

Vectors = NDArray[np.int8]


class EngineUnavailable(Exception):
    pass


class IndexDamaged(EngineUnavailable):
    """Waiting will not mend it: the index has to be filled again."""


@dataclass(frozen=True, eq=False)
class Scope:
    """The documents that one query may touch. It is hashed by identity, so engines can cache by it."""

    tenant: UUID
    access_sets: Set[int] = frozenset()
    # In scope whatever access set the index holds for them.
    included: Set[int] = frozenset()
    # Out of scope whatever access set the index holds for them.
    excluded: frozenset[int] = frozenset()
    # Take term and name statistics from this scope alone, where the engine can.
    private_statistics: bool = False
    # What a filter on single documents has narrowed. Terms are counted there, where the counts are known already.
    cut_from: "Scope | None" = None

    @property
    def is_empty(self) -> bool:
        return not self.access_sets and not self.included

    @property
    def named(self) -> Set[int]:
        return self.included | self.excluded if self.excluded else self.included

    def allows(self, document: int, access_set: int) -> bool:
        return document in self.included or (access_set in self.access_sets and document not in self.excluded)

    def allows_each(self, documents: Ids, access_sets: Ids) -> NDArray[np.bool_]:
        allowed = IdSet.of(self.access_sets).holds(access_sets)
        if self.excluded:
            allowed &= ~IdSet.of(self.excluded).holds(documents)
        if self.included:
            allowed |= IdSet.of(self.included).holds(documents)
        return allowed


class EdgeKind(IntEnum):
    NAME = 0  # the document goes by this name
    MENTION = 1
    LINK = 2
    CURATED = 3


@dataclass(frozen=True)
class IndexedPassage:
    id: int
    terms: Sequence[str]  # from our analyzer: lower case, no white space
    vectors: Vectors  # one row per window, never all zero; no rows if the embedder may not get it
    next_vectors: Vectors | None = None  # from the model that the tenant is moving to


@dataclass(frozen=True)
class IndexedDocument:
    """All that the engines should hold for a document. With no passages and no edges, it is removed."""

    id: int
    access_set: int
    passages: Sequence[IndexedPassage]
    edges: Mapping[int, EdgeKind]  # by name, a signed 64-bit hash
    vector_space: str  # the embedding model that made the vectors
    # An engine that stores vectors holds these beside the others, so that it is whole at the switch.
    next_space: str = ""


class Hit(NamedTuple):
    passage: int
    document: int
    score: float


class Link(NamedTuple):
    """`source` refers to `name`, and `target` goes by it."""

    source: int
    target: int
    name: int
    kind: EdgeKind


class Holding(NamedTuple):
    """One entry of an engine. `item` is a passage's id, or in the graph a name."""

    document: int
    access_set: int
    item: int


class Engine(Protocol):
    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        """Hold exactly this for each document. Searches see it once the call returns."""

    def is_empty(self, tenant: UUID) -> bool:
        """Whether it holds nothing of the tenant. It is quick, however much it holds."""

    def document_ids(self, tenant: UUID) -> set[int]:
        """Every document that the engine holds anything for."""

    def holdings(self, tenant: UUID) -> set[Holding]:
        """Every entry, for `knowgate verify` to compare with SQL."""

    def drop(self, tenant: UUID) -> None:
        """Forget the tenant."""


class KeywordIndex(Engine, Protocol):
    def match(self, scope: Scope, terms: Mapping[str, float], limit: int) -> list[Hit]:
        """The best passages in scope by BM25 (k1 1.2, b 0.75), with each term's weight in place of its IDF."""

    def term_counts(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        """How many passages there are, and how many hold each term: in the scope if its statistics are private."""


class VectorIndex(Engine, Protocol):
    def follow(self, tenant: UUID, revision: int) -> None:
        """Searches must now see this revision of the tenant's index. Until the next, it may keep what it knows."""

    def nearest(self, scope: Scope, vector: Vectors, vector_space: str, limit: int) -> list[Hit]:
        """The best passages in scope, each scored by the cosine of its closest window in that space."""


class Walkable(Protocol):
    def named(self, scope: Scope, names: Collection[int]) -> dict[int, list[int]]:
        """For each name, the documents in scope that go by it, in id order. Unknown names are left out."""

    def links_from(self, scope: Scope, documents: Collection[int]) -> list[Link]:
        """Links that leave these documents for others, with both ends in scope."""

    def mention_counts(self, scope: Scope, names: Collection[int], cap: int) -> dict[int, int]:
        """How many of the tenant's documents refer to each name, counting no further than `cap`."""


class GraphStore(Engine, Walkable, Protocol):
    def links_to(self, scope: Scope, documents: Collection[int], limit: int) -> list[Link]:
        """Up to `limit` links that reach these documents from others, with both ends in scope."""


@runtime_checkable
class FetchesAhead(Protocol):
    """A graph on a server, where each question is a round trip."""

    def fetched_ahead(
        self, scope: Scope, names: Collection[int], documents: Collection[int], cap: int
    ) -> Walkable:
        """For one walk in this scope, which starts from these names and documents."""


@runtime_checkable
class SearchesBoth(Protocol):
    """A keyword and vector index on a server."""

    def match_and_nearest(
        self, scope: Scope, terms: Mapping[str, float], vector: Vectors, vector_space: str, limit: int
    ) -> tuple[list[Hit], list[Hit]]:
        """What `match` and `nearest` give, in one round trip."""
