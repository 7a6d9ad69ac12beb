"""The first pass of the embedded scan, on vectors that share a direction and cluster, as a model's do."""

from uuid import uuid4

import numpy as np
import pytest

from inference.embedder import quantize
from knowledge.index import vector_memory
from knowledge.index.binary_codes import about_the_least
from knowledge.index.vector_memory import VectorMemory
from tests.engines.building import HIDDEN, OPEN, SPACE, document, passage, passages_of, scope_of

WIDTH, ROWS = 100, 4000


@pytest.fixture
def draw():
    random = np.random.default_rng(0)
    shared, topics = 3 * random.standard_normal(WIDTH), random.standard_normal((60, WIDTH))
    return lambda n: quantize(
        shared + topics[random.integers(60, size=n)] + random.standard_normal((n, WIDTH))
    )


def add(memory, tenant, rows, first, access_set=OPEN):
    documents = [
        document(n, passage(n, windows=[row]), access_set=access_set) for n, row in enumerate(rows, first)
    ]
    memory.replace(tenant, documents)


def nearest(memory, tenant, query, monkeypatch, exact_rows):
    monkeypatch.setattr(vector_memory, "EXACT_ROWS", exact_rows)
    return memory.nearest(scope_of(tenant, OPEN), query, SPACE, 10)


@pytest.mark.parametrize("hidden_copies", [0, 100, 500])
def test_it_finds_what_the_exact_scan_finds_however_close_hidden_rows_are(draw, monkeypatch, hidden_copies):
    memory, tenant, queries = VectorMemory(), uuid4(), draw(20)
    add(memory, tenant, draw(ROWS), 1)
    add(memory, tenant, queries.repeat(hidden_copies, axis=0), ROWS + 1, HIDDEN)
    monkeypatch.setattr(vector_memory, "CANDIDATES_PER_ROOT", 6)

    exact, quick = ([nearest(memory, tenant, q, monkeypatch, rows) for q in queries] for rows in (ROWS, 0))

    assert memory._tenants[tenant].codes.count == ROWS + 20 * hidden_copies
    assert sum(len(set(one) & set(other)) for one, other in zip(exact, quick, strict=True)) >= 198


def test_codes_follow_rows_that_are_added_replaced_and_moved_up(draw, monkeypatch):
    memory, tenant = VectorMemory(), uuid4()
    add(memory, tenant, draw(1000), 1)
    for first in (1, 900, 1500, 300, 2100, 2700):
        rows = draw(600)
        add(memory, tenant, rows, first)
        found = [passages_of(nearest(memory, tenant, row, monkeypatch, 0))[0] for row in rows[::100]]
        assert found == list(range(first, first + 600, 100))


def test_a_narrow_reader_needs_no_codes(draw, monkeypatch):
    memory, tenant = VectorMemory(), uuid4()
    add(memory, tenant, draw(50), 1)
    add(memory, tenant, draw(500), 51, HIDDEN)

    assert len(nearest(memory, tenant, draw(1)[0], monkeypatch, 50)) == 10
    assert memory._tenants[tenant].codes is None


def test_a_sample_that_misleads_is_not_trusted():
    distances = np.arange(1300, dtype=np.uint16) + 200
    distances[::13] = np.arange(100)

    assert len(about_the_least(distances, 260)) >= 260
