"""Pruned searches, and those that leave equal rows out, give what the matrix does, bit for bit."""

import numpy as np
import pytest
from scipy import sparse
from search_oracle import assert_nearest, assert_within, without

import distal
from distal import tuning
from distal.engine.local import measure_rows
from distal.engine.options import Options
from distal.engine.search.ball_cover import UnboundedError
from distal.engine.search.pruning import PrunedTiles
from distal.engine.search.pruning_trial import pruning
from distal.engine.search.surplus_rows import nearest_without_surplus
from distal.formulas.catalogue import resolve

N = 600
METRIC = ["identity", "symmetry", "triangle"]


@pytest.fixture(autouse=True)
def small_tables_are_pruned(monkeypatch):
    settings = {"PRUNING_TRIAL_NS": 0, "PRUNED_SHARE": np.inf, "INDEXED_QUERIES": 1, "BOX_ROWS": 10**9}
    for name, value in (settings | {"EQUALS_SAMPLED_ROWS": 100}).items():
        monkeypatch.setattr(tuning, name, value)


def blobs(rng, columns=4):
    return rng.uniform(1, 30, (9, columns))[rng.integers(9, size=N)] + rng.random((N, columns))


def source(values, metric, **params):
    return measure_rows(values, resolve(metric, params), Options(missing="pairwise", undefined=1, threads=3))


def fitted(values, metric, **options):
    return distal.fit(values, metric, threads=3, **options).source


def words(rng):
    return ["".join(rng.choice(list("abc"), length)) for length in rng.integers(0, 14, N)]


TABLES = {
    "gower": lambda rng: source(blobs(rng).round() // [1, 1, 8, 8], "gower", types=["numeric"] * 2 + ["nominal"] * 2),
    "a square": lambda rng: source(blobs(rng).astype(np.float32), "cosine"),
    "recoded": lambda rng: source(blobs(rng) + 1e6, "mahalanobis"),
    "bits": lambda rng: source(rng.random((N, 70)) < rng.random((N, 1)) ** 3, "jaccard"),
    "sparse sets": lambda rng: source(sparse.csr_array(rng.random((N, 3000)) < rng.random((N, 1)) / 300), "jaccard"),
    "words": lambda rng: fitted(words(rng), "levenshtein"),
    "no metric, but lengths": lambda rng: fitted(words(rng), "levenshtein", normalize=True),
    "last bits depend on the order": lambda rng: source(
        blobs(rng), distal.Measure("ratios", lambda x, y: abs(distal.ops.log(x / y)), axioms=METRIC)
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_pruning_changes_no_answer(name):
    rng = np.random.default_rng(0)
    rows = TABLES[name](rng)
    square, asking = rows.matrix(), rng.integers(N, size=203)
    queries = rows.take(asking)
    assert_nearest(pruning(None, rows, k=5).tiles().nearest(5, None), without(square, np.eye(N, dtype=bool)), 5)
    assert_nearest(pruning(queries, rows, k=5).tiles().nearest(5, None), rows.matrix(queries), 5)
    if name in ("gower", "sparse sets", "words", "no metric, but lengths"):  # Each other would compile one more kernel.
        radius = float(np.quantile(square, 0.03, method="lower"))
        assert_within(pruning(None, rows, radius=radius).tiles().within(radius), without(square, np.tri(N)), radius)
        assert_within(pruning(queries, rows, radius=radius).tiles().within(radius), square[asking], radius)


def test_a_pruned_search_skips_the_rows_own_group():
    k = tuning.SORTED_LIST_LENGTH + 2
    rows = source(np.vstack([blobs(np.random.default_rng(seed)) for seed in (1, 2)]), "gower")
    groups = (rows.values[:, 0] > 5) + 2 * (rows.values[:, 1] > 27).astype(int)
    found = pruning(None, rows, k=k, groups=(groups, groups)).tiles().nearest(k, (groups, groups))
    assert_nearest(found, without(rows.matrix(), groups[:, None] == groups), k)


def test_most_pairs_of_clustered_rows_are_never_measured(monkeypatch):
    rows, pairs, measure = TABLES["gower"](np.random.default_rng(0)), [], PrunedTiles._measure

    def counted(tiles, sink, arguments, queries, leaf):
        pairs.append(len(queries) * np.diff(tiles._cover.edges)[leaf])
        measure(tiles, sink, arguments, queries, leaf)

    monkeypatch.setattr(PrunedTiles, "_measure", counted)
    pruning(None, rows, k=5).tiles().nearest(5, None)
    assert 0 < sum(pairs) < N * N / 3


def test_the_trial_turns_down_rows_that_fill_their_space(monkeypatch):
    monkeypatch.setattr(tuning, "PRUNED_SHARE", 0.8)
    rng = np.random.default_rng(0)
    assert pruning(None, source(rng.random((20_000, 3)), "gower"), k=5)
    assert not pruning(None, source(rng.random((20_000, 30)), "gower"), k=5)


def test_what_breaks_the_triangle_inequality_is_not_pruned():
    values = blobs(np.random.default_rng(0))
    assert not pruning(None, source(values, "braycurtis"), k=5)
    assert not pruning(None, source(values, distal.Measure("false", lambda x, y: (x - y) ** 2, axioms=METRIC)), k=5)
    assert not pruning(None, source(np.where(values > 29, np.nan, values), "gower"), k=5)


def test_an_undefined_row_goes_to_the_full_sweep():
    values = blobs(np.random.default_rng(0)).astype(np.float32)
    values[77] = 0
    rows = source(values, "cosine")
    with pytest.raises(UnboundedError):
        pruning(None, rows, k=3).tiles()
    assert_nearest(rows.nearest(3), without(rows.matrix(), np.eye(N, dtype=bool)), 3)
    with pytest.raises(distal.DistalError, match="undefined for row 77"):
        rows.with_undefined("raise").nearest(3)


@pytest.mark.parametrize("seed", range(6))
def test_surplus_copies_change_no_answer(seed, monkeypatch):
    monkeypatch.setattr(tuning, "PRUNING_TRIAL_NS", np.inf)
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 3, (40, 3))[rng.geometric(0.15, N) % 40].astype(np.float32)
    rows, k = source(values, "manhattan"), int(rng.integers(1, 9))
    square, asking = rows.matrix(), rng.integers(N, size=50)
    groups = rng.integers(0, [2, 5, 400][seed % 3], N)
    assert_nearest(nearest_without_surplus(None, rows, k, None), without(square, np.eye(N, dtype=bool)), k)
    assert_nearest(nearest_without_surplus(rows.take(asking), rows, k, None), square[asking], k)
    apart = without(square, groups[:, None] == groups)
    assert_nearest(nearest_without_surplus(None, rows, k, (groups, groups)), apart, k)
    assert_nearest(nearest_without_surplus(rows.take(asking), rows, k, (groups[asking], groups)), apart[asking], k)
