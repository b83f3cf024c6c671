"""A user's formula gives what NumPy gives for it, with weights, gaps and sparse rows; a bad one says what to write."""

import math

import numpy as np
import pytest
from catalogue_cases import each_type, uneven_weights, with_gaps
from numpy.testing import assert_allclose
from scipy import sparse

import distal
from distal import ops

#: Each works on symbols and on arrays alike.
TERMS = {
    "bounded": lambda x, y: abs(x - y) / (1 + abs(x - y)),
    "lorentzian": lambda x, y: ops.log(1 + abs(x - y)),
    "kernel": lambda x, y: 2 - ops.exp(-((x - y) ** 2)),
    "huber": lambda x, y: ops.where(abs(x - y) < 1, (x - y) ** 2 / 2, abs(x - y) - 0.5),
    "spread": lambda x, y: ops.sqrt(ops.maximum(x, y) - ops.minimum(x, y)),
    "odd power": lambda x, y: abs(x - y) ** 1.3,
    "large even power": lambda x, y: 1 + ((x - y) / (1 + abs(x - y))) ** 200,
    "power of a value": lambda x, y: 2 ** abs(x - y) + (1 + abs(x)) ** -abs(y) + (1 + abs(y)) ** -abs(x),
    "conditions": lambda x, y: ((x > 0) & (y <= 0)) | ((y > 0) & ~(x > 0)),
    "numpy": lambda x, y: np.square(np.where(x > y, np.abs(x), np.abs(y))),
    "not zero at zero": lambda x, y: 1 / (1 + x * x + y * y),
}
each_term = pytest.mark.parametrize("name", TERMS)


def drawn(dtype=np.float64):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(37, 11)) * (rng.random((37, 11)) < 0.7)).astype(dtype)


def naive(term, first, second, weights=None):
    first, second = first[:, None].astype(float), second[None].astype(float)
    weights = np.ones(first.shape[2]) if weights is None else weights
    present = ~np.isnan(first + second)
    return np.where(present, term(first, second) * weights, 0).sum(axis=2) * weights.sum() / (present @ weights)


def assert_close(result, square):
    assert_allclose(result, square[np.triu_indices(len(square), 1)], 1e-4 if result.dtype == np.float32 else 1e-10)


@each_term
@each_type
def test_a_term_is_summed_over_the_columns(name, dtype):
    rows = drawn(dtype)
    assert_close(distal.pdist(rows, distal.Measure(name, term=TERMS[name])), naive(TERMS[name], rows, rows))


@each_term
def test_weights_and_gaps_come_free(name):
    rows, weights = with_gaps(drawn(), 0.15), uneven_weights(11)
    result = distal.pdist(rows, distal.Measure(name, term=TERMS[name]), w=weights, missing="pairwise")
    assert_close(result, naive(TERMS[name], rows, rows, weights))


@each_term
def test_sparse_rows_come_free(name):
    rows = drawn()
    result = distal.pdist(sparse.csr_array(rows), distal.Measure(name, term=TERMS[name]))
    assert_close(result, naive(TERMS[name], rows, rows))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_asymmetric_term_gets_the_first_row_as_x(form):
    def excess(x, y):
        return ops.maximum(x - y, 0)

    rows, measure = drawn(), distal.Measure("excess", term=excess)
    assert_close(distal.pdist(form(rows), measure), naive(excess, rows, rows))
    for first, second in ((rows[:2], rows), (rows, rows[:2]), (rows, rows)):
        assert_allclose(distal.cdist(form(first), form(second), measure), naive(excess, first, second), 1e-10)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("chebyshev", {"term": lambda x, y: abs(x - y), "combine": "max"}),
        ("braycurtis", {"term": lambda x, y: (abs(x - y), x + y), "finish": ops.ratio, "domain": "non-negative"}),
        (
            "hellinger",
            {"term": lambda x, y: (x - y) ** 2, "finish": ops.sqrt, "transform": lambda x: ops.sqrt(x / ops.total(x))},
        ),
    ],
)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_built_in_can_be_written_again(name, parts, gaps):
    rows, options = with_gaps(np.abs(drawn()) + 0.1, gaps), {"w": uneven_weights(11), "missing": "pairwise"}
    if name == "hellinger":
        rows = np.abs(drawn()) + 0.1
    assert_allclose(distal.pdist(rows, distal.Measure("mine", **parts), **options), distal.pdist(rows, name, **options))


def test_two_formulas_with_one_name_are_not_confused():
    results = [distal.pdist([[0], [2]], distal.Measure("same", term=lambda x, y, p=p: abs(x - y) ** p)) for p in (1, 3)]
    assert np.ravel(results).tolist() == [2, 8]


def test_a_pair_that_the_formula_cannot_measure_is_undefined():
    measure, rows = distal.Measure("share", term=lambda x, y: abs(x - y) / (x + y)), [[0, 1], [1, 1], [0, 3]]
    with pytest.raises(distal.DistalError, match=r"share.*rows 0 and 2"):
        distal.pdist(rows, measure)
    assert distal.pdist(rows, measure, undefined=9).tolist() == [1, 9, 1.5]


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        (lambda x, y: x - y if x > y else y - x, "ops.where"),
        (lambda x, y: max(x, y), "ops.maximum"),
        (lambda x, y: math.sqrt(abs(x - y)), "ops.sqrt"),
        (lambda x, y: np.tanh(x - y), "distal.ops"),
        (lambda x, y: sum(abs(x - y)), "one column"),
        (lambda x, y: (x - y).sum(), "one column"),
        (lambda x, y: np.linalg.norm(x - y), "distal.ops"),
        (lambda x, y: (x, y), "finish"),
        (lambda x, y: None, "NoneType"),
    ],
)
def test_a_formula_that_cannot_be_traced_says_what_to_write(term, advice):
    with pytest.raises(distal.DistalError, match=advice):
        distal.pdist(drawn(), distal.Measure("mine", term=term))


@pytest.mark.parametrize("method", ["average", "single", "kmedoids"])
def test_a_measure_that_is_negative_does_not_cluster(method):
    space = distal.fit(np.random.default_rng(0).random((40, 5)), distal.Measure("dot", term=lambda x, y: -x * y))
    with pytest.raises(distal.DistalError, match=r"dot gives -[\d.]+ for rows \d+ and \d+"):
        space.cluster(method, k=2)


def test_a_one_sided_formula_grows_no_tree():
    excess = distal.Measure("excess", term=lambda x, y: distal.ops.maximum(x - y, 0))
    with pytest.raises(distal.DistalError, match="another distance each way round"):
        distal.linkage(np.random.default_rng(0).random((40, 5)), "average", excess)


def test_a_function_may_pick_its_columns_by_position(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20, 2)) * [1, 100]
    space = distal.fit(rows, lambda u, v: abs(u[0] - v[0]) + abs(u[1] - v[1]))
    assert space.condensed() == pytest.approx(distal.pdist(rows, "manhattan"))
    assert "20 rows by 2 columns" in repr(space.inspect())
    space.cluster(k=2).report(tmp_path / "r.html")
