"""The quick sorts of pairs give the order of NumPy's stable ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from distal.engine.options import Options
from distal.engine.search import ordering
from distal.engine.search.pair_sort import sorted_pairs


def pairs(count, n_rows, dtype, levels):
    rng = np.random.default_rng(count + n_rows)
    rows = 5 + (n_rows * rng.random(count) ** 4).astype(np.intp)
    return rows, rng.integers(50, size=count), (rng.integers(levels, size=count) / 7 - 1).astype(dtype)


def assert_reordered(found, given, order):
    for part, whole in zip(found, given, strict=True):
        assert_array_equal(part, whole[order], strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("levels", [1, 30, 10**12])
@pytest.mark.parametrize(("count", "n_rows"), [(0, 1), (1, 1), (300, 7), (70_000, 1), (70_000, 900), (70_000, 10**6)])
def test_pairs_are_sorted_stably(count, n_rows, levels, dtype):
    rows, others, distances = given = pairs(count, n_rows, dtype, levels)
    assert_reordered(ordering.grouped(*given), given, np.lexsort([rows]))
    assert_reordered(ordering.by_position(*given), given, np.lexsort([others, rows]))
    assert_reordered(ordering.by_distance(given, Options(threads=3)), given, np.lexsort([distances, rows]))


@pytest.mark.parametrize("n_others", [300, 512, 70_001, 2**18, 2**31 - 1])
def test_runs_of_any_length_are_sorted_by_their_second_rows(n_others):
    rng, lengths = np.random.default_rng(0), [0, 1, 96, 97, 300, 2]
    seconds = np.concatenate([rng.choice(n_others, length, replace=False) for length in lengths])
    found = rng.permutation(np.c_[np.arange(6).repeat(lengths), seconds])
    distances = rng.random(len(found))
    parts = [(found[part].astype(np.int32), distances[part]) for part in (slice(200), slice(200, None))]
    assert_reordered(sorted_pairs(parts, 6, n_others, Options()), (*found.T, distances), np.lexsort(found.T[::-1]))
