"""A function that Numba compiled gives what the plain one gives, without being called from Python."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from catalogue_cases import with_gaps
from numpy.testing import assert_array_equal

import distal
from distal.engine.rows import own_code

numba = pytest.importorskip("numba", reason="Numba is not installed")

ROWS = np.random.default_rng(0).normal(size=(80, 5))


def uphill(u, v, gain=1.0, w=None, floor=0.0):
    """Not symmetric, and not a sum over columns."""
    total = floor
    for at in range(len(u)):
        step = np.float64(u[at]) - np.float64(v[at])
        total = total / 2 + (gain * step if step > 0 else -step) * (1.0 if w is None else w[at])
    return total


def picky(u, v):
    if u[0] > 1:
        raise ValueError("too high")
    u[1] = 0
    return np.nan if v[0] > 1 else 1.0


UPHILL = numba.njit(uphill)


@pytest.fixture
def compiled_only(monkeypatch):
    plain = own_code._by_function

    def by_function(x, y, *pairs):
        assert getattr(y.measure.function, "func", y.measure.function) in (uphill, picky)
        return plain(x, y, *pairs)

    monkeypatch.setattr(own_code, "_by_function", by_function)


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (ROWS, {"gain": 3.0}),
        (ROWS.astype(np.float32), {"w": np.arange(5.0), "floor": 2.0}),
        (with_gaps(ROWS), {"missing": "pairwise", "min_overlap": 3, "undefined": 9}),
        (with_gaps(ROWS), {"missing": "pairwise", "w": np.arange(5.0), "undefined": np.nan}),
    ],
    ids=["plain", "weights", "gaps", "both"],
)
def test_the_matrices_are_those_of_the_plain_function(rows, options):
    assert_array_equal(distal.pdist(rows, UPHILL, threads=3, **options), distal.pdist(rows, uphill, **options))
    assert_array_equal(distal.cdist(rows[:7], rows, UPHILL, **options), distal.cdist(rows[:7], rows, uphill, **options))


@pytest.mark.usefixtures("compiled_only")
def test_searches_clusters_and_models_are_those_of_the_plain_function(tmp_path):
    fast, plain = (distal.fit(ROWS, partial(function, gain=2.0)) for function in (UPHILL, uphill))
    assert_array_equal(fast.matrix(), plain.matrix())
    assert_array_equal(fast.nearest(k=3).indices, plain.nearest(k=3).indices)
    assert fast.within(1).table.equals(plain.within(1).table)
    assert_array_equal(fast.tree("average").linkage, plain.tree("average").linkage)
    result, expected = (space.cluster("kmedoids", k=3) for space in (fast, plain))
    assert_array_equal(result.labels, expected.labels)
    result.save(tmp_path / "m.distal")
    loaded = distal.load(tmp_path / "m.distal", partial(UPHILL, gain=2.0))
    assert loaded.assign(ROWS + 0.1).equals(expected.assign(ROWS + 0.1))


@pytest.mark.usefixtures("compiled_only")
def test_errors_are_those_of_the_plain_function_and_the_rows_are_not_changed():
    rows = np.array([[0.0, 5, 6], [0.5, 5, 6], [2, 5, 6], [3, 5, 6]])
    for function in (picky, numba.cfunc("f8(f8[:], f8[:])")(picky)):
        with pytest.raises(ValueError, match="too high"):
            distal.pdist(rows, function)
        with pytest.raises(distal.DistalError, match=r"picky is undefined for row 0 of XA and .* row 2 of XB"):
            distal.cdist(rows[:2], rows, function)
        assert_array_equal(rows[:, 1], 5)


def test_what_the_loop_cannot_take_is_called_from_python():
    with pytest.raises(distal.DistalError, match="Return one number"):
        distal.pdist(ROWS, numba.njit(lambda u, v: u))
    with pytest.raises(distal.DistalError, match="returned None"):
        distal.pdist(ROWS, numba.njit(lambda u, v: u[0] if u[0] > 0 else None))
    with pytest.raises(TypeError):
        distal.pdist(ROWS, UPHILL, slope=2)


def test_another_function_does_not_import_numba():
    script = "import sys, distal; distal.pdist([[0], [1]], lambda u, v: 1.0); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
