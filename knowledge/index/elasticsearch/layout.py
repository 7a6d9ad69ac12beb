"""What an entry looks like, and the clauses that select entries.

A passage's windows are nested in its entry, with a vector field for each embedding model, so the
passage scores as its best window.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from knowledge.index.protocols import IndexedDocument, IndexedPassage, Scope, Vectors

Json = dict[str, Any]

MAX_IDS_PER_CLAUSE = 65_536
# The whitespace analyzer splits terms longer than 255 UTF-16 units.
MAX_TERM_LENGTH = 127

NUMBER = {"type": "long", "index": False}
MAPPINGS = {
    "dynamic": "strict",
    # SQL can refill the index, so it needs no second copy of what it was sent.
    "_source": {"enabled": False},
    "properties": {
        "passage": NUMBER,
        "document": {"type": "long"},
        "access_set": {"type": "keyword"},
        "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
        "windows": {"type": "nested"},
    },
}


def by_space(document: IndexedDocument, passage: IndexedPassage) -> dict[str, Vectors]:
    ahead = {} if passage.next_vectors is None else {document.next_space: passage.next_vectors}
    spaces = {document.vector_space: passage.vectors, **ahead}
    return {space: vectors for space, vectors in spaces.items() if len(vectors)}


def entries(documents: Sequence[IndexedDocument]) -> Iterator[Json]:
    for document in documents:
        for passage in document.passages:
            yield {
                "_id": passage.id,
                "passage": passage.id,
                "document": document.id,
                "access_set": document.access_set,
                "terms": " ".join(map(stored_term, passage.terms)),
                "windows": [
                    {vector_field(space): vector.tobytes().hex()}
                    for space, vectors in by_space(document, passage).items()
                    for vector in vectors
                ],
            }


def vector_mappings(widths: Mapping[str, int]) -> Json:
    # The index type is stated because the default differs between versions, and bytes need no quantising.
    vector = {"type": "dense_vector", "element_type": "byte", "similarity": "cosine", "index": True}
    fields = {
        vector_field(space): {**vector, "dims": width, "index_options": {"type": "hnsw"}}
        for space, width in widths.items()
    }
    return {"windows": {"type": "nested", "properties": fields}}


@cache
def vector_field(vector_space: str) -> str:
    return f"space_{_digest(vector_space)}"


def stored_term(term: str) -> str:
    return term if len(term) <= MAX_TERM_LENGTH else _digest(term)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def any_of(field: str, ids: Collection[int]) -> Json:
    values = sorted(ids)
    starts = range(0, len(values) or 1, MAX_IDS_PER_CLAUSE)
    clauses = [{"terms": {field: values[start : start + MAX_IDS_PER_CLAUSE]}} for start in starts]
    return clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses}}


def in_scope(scope: Scope) -> Json:
    allowed = any_of("access_set", scope.access_sets)
    if scope.excluded:
        allowed = {"bool": {"filter": allowed, "must_not": any_of("document", scope.excluded)}}
    if scope.included:
        allowed = {"bool": {"should": [allowed, any_of("document", scope.included)]}}
    return allowed
