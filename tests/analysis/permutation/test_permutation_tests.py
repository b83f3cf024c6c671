"""Properties of the tests, against plain arithmetic on the whole matrix; and their messages."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import kstest, rankdata

import distal
from distal import DistalError, DistalWarning, tuning
from distal.analysis.permutation import cross_products
from distal.analysis.permutation.shuffles import Shuffles

RNG = np.random.default_rng(0)
ROWS = RNG.integers(0, 4, (230, 3)).astype(float)
GROUPS, X = RNG.choice(list("abc"), 230), RNG.normal(size=230)
SPACE = distal.fit(ROWS, "manhattan")
SMALL, HALVES = distal.fit(RNG.normal(size=(24, 3)), "manhattan"), ["a"] * 12 + ["b"] * 12


def orders(n, count, seed=0):
    return np.concatenate(list(Shuffles(np.arange(n), None, count, seed).batches()))


def share_as_extreme(statistics):
    return np.mean(statistics >= statistics[0] - 1e-10, axis=0)


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
def test_several_terms_across_blocks_and_batches_equal_the_projections(metric, monkeypatch):
    monkeypatch.setattr(tuning, "PERMUTED_ROWS_HELD", 230 * 8)
    centring = np.eye(230) - 1 / 230
    gower = -centring @ squareform(pdist(ROWS, metric.replace("manhattan", "cityblock"))) ** 2 @ centring / 2
    model = np.column_stack([np.ones(230), X, GROUPS == "a", GROUPS == "b", X**2])
    basis = np.linalg.qr(model)[0]
    parts = np.array([(basis[order] * (gower @ basis[order])).sum(axis=0) for order in orders(230, 19)])
    terms = np.add.reduceat(parts, [1, 2, 4], axis=1) / [1, 2, 1]
    f = terms / ((np.trace(gower) - parts.sum(axis=1, keepdims=True)) / 225)
    found = distal.fit(ROWS, metric).permanova([X, GROUPS, X**2], permutations=19)
    np.testing.assert_allclose(found["f"][:3], f[0], rtol=1e-10)
    assert found["p"][:3].tolist() == share_as_extreme(f).tolist()


def test_anosim_mantel_and_dispersion_across_blocks_equal_their_definitions():
    distances, other = pdist(ROWS, "cityblock"), pdist(X[:, None])
    ranks, square = rankdata(distances), squareform(other)
    inside = [pdist(np.unique(GROUPS, return_inverse=True)[1][order, None]) == 0 for order in orders(230, 19)]
    r = np.array([(ranks[~mask].mean() - ranks[mask].mean()) / (len(ranks) / 2) for mask in inside])
    found = SPACE.anosim(GROUPS, permutations=19)
    assert (found.r, found.p) == pytest.approx((r[0], share_as_extreme(r)))
    r = np.array([np.corrcoef(distances, squareform(square[order][:, order]))[0, 1] for order in orders(230, 19)])
    found = SPACE.mantel(distal.precomputed(other), permutations=19)
    assert (found.r, found.p) == pytest.approx((r[0], share_as_extreme(r)))
    centroids = pd.DataFrame(ROWS).groupby(GROUPS).transform("mean")
    found = distal.fit(ROWS, "euclidean").dispersion(GROUPS)
    np.testing.assert_allclose(found.distances, np.linalg.norm(ROWS - centroids, axis=1))


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_sums_in_float32_change_no_result_even_among_ties(scale, monkeypatch):
    space = distal.fit((ROWS[:60, :1] > 1) * scale / 3, "manhattan")
    exact = space.permanova(GROUPS[:60])
    monkeypatch.setattr(tuning, "SCREENED_GROUP_TERMS", 0)
    monkeypatch.setattr(tuning, "PERMUTED_ROWS_HELD", 60 * 300)
    pd.testing.assert_frame_equal(space.permanova(GROUPS[:60]), exact, check_exact=True)


@pytest.mark.parametrize("values", [ROWS > 1, np.column_stack([X, X[::-1]])], ids=["ties", "no ties"])
def test_mantel_by_panels_changes_no_result(values, monkeypatch):
    spaces = [distal.fit(values[:, at : at + 1] / 3, "manhattan") for at in (0, 1)]
    exact = spaces[0].mantel(spaces[1], permutations=199)
    monkeypatch.setattr(tuning, "SCREENED_MANTEL_TERMS", 0)
    monkeypatch.setattr(cross_products, "_ORDERS", 70)
    assert spaces[0].mantel(spaces[1], permutations=199) == exact


def test_threads_change_no_bit_and_the_seed_does():
    found = []
    for threads, seed in ((1, 0), (3, 0), (1, 1)):
        space, options = distal.fit(ROWS, "manhattan", threads=threads), {"permutations": 99, "seed": seed}
        tests = space.anosim(GROUPS, **options), space.mantel(distal.fit(X[:, None], "manhattan"), **options)
        found.append((space.permanova([X, GROUPS], **options).to_numpy().tobytes(), tests))
    assert found[0] == found[1]
    assert found[0][0] != found[2][0]


def test_mantel_matches_a_reordered_frame_by_its_index():
    frame = pd.DataFrame(ROWS[:20] + X[:20, None])
    space = distal.fit(frame, "manhattan")
    assert space.mantel(distal.fit(frame.iloc[::-1], "manhattan"), permutations=0).r == pytest.approx(1)


def test_shuffles_are_uniform_and_stay_within_strata():
    strata = np.array([0, 1, 0, 1, 0, *[2] * 8])
    drawn = np.concatenate(list(Shuffles(np.arange(13), strata, 12000, 0).batches()))
    assert (strata[drawn] == strata).all()
    assert (np.sort(drawn) == np.arange(13)).all()
    counts = Counter(map(tuple, drawn[:, :5].tolist()))
    assert len(counts) == 12
    assert 880 < min(counts.values()) <= max(counts.values()) < 1120


NULLS = {
    "groups": lambda space, rng, seed: space.permanova(HALVES, permutations=199, seed=seed)["p"].iloc[0],
    "covariate": lambda space, rng, seed: space.permanova(X[:24], permutations=199, seed=seed)["p"].iloc[0],
    "dispersion": lambda space, rng, seed: space.dispersion(HALVES, permutations=199, seed=seed).p,
    "anosim": lambda space, rng, seed: space.anosim(HALVES, permutations=199, seed=seed).p,
    "mantel": lambda space, rng, seed: space.mantel(SMALL, permutations=199, seed=seed).p,
}


@pytest.mark.parametrize("test", NULLS)
def test_p_is_uniform_under_a_true_null(test):
    rng = np.random.default_rng(1)
    spaces = (distal.precomputed(pdist(rng.normal(size=(24, 3)), "cityblock")) for _ in range(60))
    assert kstest([NULLS[test](space, rng, seed) for seed, space in enumerate(spaces)], "uniform").pvalue > 0.01


def test_strata_keep_p_uniform_where_blocks_differ_and_are_unevenly_treated():
    rng, blocks, treated = np.random.default_rng(2), np.repeat([0, 1], 12), np.arange(24) % 12 < np.repeat([3, 9], 12)
    spaces = [distal.precomputed(pdist(rng.normal(size=(24, 3)) + 4 * blocks[:, None])) for _ in range(50)]
    p = [
        space.permanova(treated, strata=blocks, permutations=199, seed=at)["p"].iloc[0]
        for at, space in enumerate(spaces)
    ]
    assert kstest(p, "uniform").pvalue > 0.01
    assert spaces[0].permanova(treated)["p"].iloc[0] < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SMALL.permanova([None, *HALVES[1:]]), "has a gap in row 0"),
        (lambda: SMALL.permanova(np.r_[X[:23], np.nan]), "has a gap in row 23"),
        (lambda: SMALL.permanova(HALVES, strata=["", *HALVES[1:]]), "strata has a gap in row 0"),
        (lambda: SMALL.permanova(np.r_[X[:23], np.inf]), "is infinite for row 23"),
        (lambda: SMALL.permanova(["a"] * 24), "is constant"),
        (lambda: SMALL.permanova([HALVES, np.full(24, 0.1)]), "is constant"),
        (lambda: SMALL.anosim(np.arange(24)), "each row in a group of one"),
        (lambda: SMALL.permanova({"x": X[:24], "y": 3 * X[:24] + 1e6}), "'y' is aliased: it follows from the term 'x'"),
        (lambda: SMALL.permanova([HALVES, HALVES[::-1]]), "is aliased"),
        (lambda: SMALL.permanova([(np.arange(24) % 23).astype(str), X[:24]]), "leave no residual"),
        (lambda: SMALL.permanova(np.arange(24) % 3), "could be groups or a covariate"),
        (lambda: SMALL.permanova(HALVES, strata=HALVES), "does not vary within any stratum"),
        (lambda: SMALL.permanova(X[:24], pairwise=True), "every term is a covariate"),
        (lambda: SMALL.permanova(HALVES, permutations=-1), "out of range"),
        (lambda: SMALL.permanova(HALVES[1:]), "23 values"),
        (lambda: SMALL.dispersion(X[:24]), "is a covariate"),
        (lambda: SMALL.dispersion(np.arange(24) // 2), "equally far from the centroid"),
        (lambda: SMALL.mantel(SPACE), "24 and 230 rows"),
        (lambda: SMALL.mantel(SMALL, "kendal"), "unknown method"),
        (lambda: distal.fit(np.ones((24, 2)), "manhattan").permanova(HALVES), "every distance is 0"),
        (
            lambda: distal.fit(np.eye(24, 23), "cosine", undefined=np.nan).permanova(HALVES),
            "rows 0 and 23 is undefined",
        ),
    ],
)
def test_what_cannot_be_tested_is_refused(call, message):
    with warnings.catch_warnings(action="ignore"), pytest.raises(DistalError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SMALL.permanova(["c", *HALVES[1:]]), "only one row in group 'c'"),
        (lambda: SMALL.permanova([HALVES, ["a"] * 12 + ["b", "c"] * 6]), "adds only 1 of its 2"),
        (lambda: SMALL.permanova([HALVES, X[:24]], strata=HALVES), "One p value is left out"),
        (lambda: distal.fit(ROWS[:6], "manhattan").permanova(list("aaabbb")), "only 20 possible.*below 0.1"),
        (lambda: SMALL.permanova(list("aaabbb") + ["c"] * 18, pairwise=True), "'a with b' p cannot be below 0.1"),
        (lambda: distal.fit({"x": X, "y": X[::-1]}).permanova("x", permutations=0), "measured columns.*circular"),
    ],
)
def test_a_weak_design_gets_a_warning(call, message):
    with pytest.warns(DistalWarning, match=message):
        call()


def test_clusters_that_were_found_on_the_same_distances_are_circular():
    space = distal.fit(X[:40, None], "manhattan")
    result = space.cluster("average", k=2)
    for by in (result, result.labels, np.array(["y", "x"])[result.labels], result.table["cluster"]):
        with pytest.warns(DistalWarning, match="is the clusters that were found.*circular"):
            assert space.permanova(by, permutations=9)["df"].iloc[0] == 1
    with pytest.warns(DistalWarning, match="circular"):
        space.anosim(space.tree("complete").cut(k=3), permutations=9)


def test_types_say_whether_whole_numbers_are_groups():
    about = {"dose": np.arange(24) % 4}
    for type, df in (("nominal", 3), ("numeric", 1), ([3, 2, 1, 0], 3)):
        fitted = distal.precomputed(SMALL.condensed(), metadata=about, types={"dose": type})
        kept = distal.fit({"x": X[:24], **about}, keep="dose", types={"dose": type})
        tables = fitted.permanova("dose"), kept.permanova("dose"), SMALL.permanova(about, types={"dose": type})
        assert [table.loc["dose", "df"] for table in tables] == [df] * 3
