from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from knowledge.index.dot_products import LEAST_BYTES_PER_THREAD, dot_products, inverse_lengths


@pytest.mark.parametrize("count", [0, 1, 3 * LEAST_BYTES_PER_THREAD // 48 + 1])
def test_concurrent_scans_each_get_their_own_exact_products(settings, count):
    settings.INFERENCE_THREADS = 3
    random = np.random.default_rng(0)
    rows, queries = (random.integers(-127, 128, (n, 48), np.int8) for n in (count, 4))
    with ThreadPoolExecutor(4) as searches:
        products = list(searches.map(lambda query: dot_products(query, rows), queries))
    assert np.array_equal(products, queries.astype(int) @ rows.astype(int).T)
    chosen = random.permutation(count)
    assert np.array_equal(dot_products(queries[0], rows, chosen), products[0][chosen])


def test_a_vector_of_zeros_has_a_finite_scale():
    assert inverse_lengths(np.array([[120, -90], [0, 0]], np.int8)) == pytest.approx([1 / 150, 1])
