"""Counting bits by tables of nibbles, against counts in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import distal
from distal import tuning
from distal.compiler.cpu import host
from distal.engine import formula_tiles

pytestmark = pytest.mark.skipif(host().name != "avx2", reason="the tile is for AVX2")


@pytest.fixture(autouse=True)
def shapes(monkeypatch):
    """Have small jobs take the tile, and check that they did."""
    taken = []

    def blocking(*job, uncached=formula_tiles.blocking.__wrapped__):
        taken.append(uncached(*job))
        return taken[-1]

    monkeypatch.setattr(tuning, "NIBBLE_TERMS", 0)
    monkeypatch.setattr(formula_tiles, "blocking", blocking)
    yield
    assert any(each.shape.by_nibbles for each in taken)


def flags(count, columns):
    """Return rows from nearly empty to full. Two full ones fill every running count."""
    rng = np.random.default_rng(columns)
    rows = rng.random((count, columns)) < np.linspace(0, 1.1, count)[:, None]
    rows[:, 0] = True
    return rows


def jaccard(x, y):
    both = x.astype(np.float32) @ y.T.astype(np.float32)
    either = x.sum(axis=1)[:, None] + y.sum(axis=1) - both
    return (either - both) / either


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [70, 193, 2048, 40_001])
def test_a_matrix_of_any_width(dtype, columns):
    x, y = flags(35, columns), flags(131, columns)
    assert_allclose(distal.cdist(x, y, "jaccard", dtype=dtype), jaccard(x, y), 1e-6 if dtype is np.float32 else 1e-14)
    assert_allclose(distal.pdist(y, "jaccard", dtype=dtype), jaccard(y, y)[np.triu_indices(131, 1)], 1e-6)


def test_neighbours():
    rows = flags(150, 300)
    distances = jaccard(rows, rows) + np.diag(np.full(150, np.inf))
    assert_array_equal(distal.fit(rows, "jaccard").nearest(k=3).indices, distances.argsort(kind="stable")[:, :3])


def test_differing_bits_give_kendall():
    rows = np.random.default_rng(0).random((70, 30))
    signs = np.sign(rows[:, :, None] - rows[:, None]).reshape(70, -1)
    assert_allclose(distal.cdist(rows, rows, "kendall"), 1 - signs @ signs.T / (30 * 29), atol=1e-14)
