"""What every vector index does."""

import numpy as np
import pytest

from tests.engines.building import (
    HIDDEN,
    OPEN,
    SPACE,
    WIDTH,
    direction,
    document,
    passage,
    passages_of,
    scope_of,
    without_vectors,
)

EAST = direction(100)


def test_a_passage_scores_as_the_cosine_of_its_closest_window(vectors, tenant):
    vectors.replace(
        tenant,
        [
            document(1, passage(11, windows=[direction(0, 100), direction(80, 60), direction(-100)])),
            document(2, passage(21, windows=[direction(30, 40)]), passage(22, windows=[direction(7)])),
        ],
    )

    hits = vectors.nearest(scope_of(tenant, OPEN), EAST, SPACE, 10)

    assert [(hit.passage, hit.document) for hit in hits] == [(22, 2), (11, 1), (21, 2)]
    assert [hit.score for hit in hits] == pytest.approx([1.0, 0.8, 0.6], abs=0.01)


def test_a_passage_without_vectors_is_passed_over(vectors, tenant):
    vectors.replace(tenant, [document(1, without_vectors(11))])
    assert vectors.nearest(scope_of(tenant, OPEN), EAST, SPACE, 10) == []

    vectors.replace(tenant, [document(2, without_vectors(21), passage(22))])

    assert passages_of(vectors.nearest(scope_of(tenant, OPEN), EAST, SPACE, 10)) == [22]


def test_the_windows_of_one_passage_take_one_place(vectors, tenant):
    many = passage(1, windows=[direction(100, n) for n in range(30)])
    others = [passage(n, windows=[direction(50, 20 * n)]) for n in (2, 3, 4)]
    vectors.replace(tenant, [document(1, many, *others)])

    assert passages_of(vectors.nearest(scope_of(tenant, OPEN), EAST, SPACE, 3)) == [1, 2, 3]


def test_vectors_of_different_models_never_meet(vectors, tenant):
    wide = np.concatenate([EAST, EAST])
    scope = scope_of(tenant, OPEN)

    # An engine need only keep the space that was written last.
    for number, (space, vector) in enumerate([(SPACE, EAST), ("org/model.b", EAST), ("wide", wide)], 1):
        vectors.replace(tenant, [document(number, passage(number, windows=[vector]), space=space)])
        assert passages_of(vectors.nearest(scope, vector, space, 10)) == [number]

    assert passages_of(vectors.nearest(scope, EAST, SPACE, 10)) in ([], [1])
    assert vectors.nearest(scope, EAST, "never used", 10) == []


@pytest.mark.parametrize("one_in", [1, 4, 100])
def test_a_reader_gets_the_best_of_their_share(vectors, tenant, one_in):
    random = np.random.default_rng(7)
    rows = random.integers(-127, 128, (2000, WIDTH), dtype=np.int8)
    vectors.replace(
        tenant,
        [
            document(n + 1, passage(n + 1, windows=[row]), access_set=HIDDEN if n % one_in else OPEN)
            for n, row in enumerate(rows)
        ],
    )
    query = random.integers(-127, 128, WIDTH, dtype=np.int8)
    cosines = rows.astype(float) @ query / np.linalg.norm(rows.astype(float), axis=1)
    best = [n + 1 for n in np.argsort(-cosines) if n % one_in == 0][:10]

    assert set(passages_of(vectors.nearest(scope_of(tenant, OPEN), query, SPACE, 10))) == set(best)
