"""Short ways to say what an engine should hold."""

import numpy as np

from knowledge.index.protocols import IndexedDocument, IndexedPassage, Scope

SPACE = "model-a"
WIDTH = 16
OPEN, HIDDEN = 1, 2  # access sets
# A name is hashed with its tenant, so two tenants never share one.
BUDGET_NAME, OTHER_BUDGET_NAME = 77, 78


def direction(*leading):
    return np.array([*leading, *[0] * (WIDTH - len(leading))], dtype=np.int8)


def passage(id, text="filler", windows=None):
    return IndexedPassage(id, text.split(), np.stack(windows or [direction(0, 0, 0, 100)]))


def without_vectors(id, text="filler"):
    return IndexedPassage(id, text.split(), np.empty((0, 0), np.int8))


def document(id, *passages, access_set=OPEN, edges=None, space=SPACE):
    return IndexedDocument(id, access_set, passages, edges or {}, space)


def scope_of(tenant, *access_sets, included=(), excluded=(), private=False):
    return Scope(tenant, frozenset(access_sets), frozenset(included), frozenset(excluded), private)


def passages_of(hits):
    return [hit.passage for hit in hits]


def documents_of(hits):
    return {hit.document for hit in hits}
