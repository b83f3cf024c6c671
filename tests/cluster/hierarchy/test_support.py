"""The support of merges, against pvclust and against tables with their columns repeated."""

import io

import numpy as np
import pandas as pd
import pytest
from Bio import Phylo
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from r_answers import ANSWERS, COUNTS
from scipy import sparse
from shapes import table

import distal
from distal.cluster.hierarchy.column_draws import drawable, redrawn
from distal.cluster.hierarchy.support import unbiased
from distal.errors import DistalError, DistalWarning

VALUES = np.random.default_rng(0).integers(0, 5, (7, 30)).astype(float)


def test_pvclusts_counts_give_its_probabilities():
    shares = np.reshape(ANSWERS["counts"], (10, -1)) / 5000
    found = unbiased(np.array(ANSWERS["scales"]), np.full((10, 1), 5000), shares)
    assert_allclose(found, [ANSWERS[name] for name in ("bp", "au", "au_error")], atol=1e-11)


def test_the_support_is_pvclusts_within_the_error_of_sampling():
    found = distal.fit(COUNTS, "pearson").tree("average").support(200)
    assert_allclose(found["height"], ANSWERS["heights"], rtol=1e-11)
    assert_allclose(found["bp"], ANSWERS["bp"], atol=0.04)
    assert (abs(found["au"] - ANSWERS["au"]) <= 4 * found["au_error"] + 0.02).all()


@pytest.mark.parametrize(
    ("metric", "form", "options"),
    [
        ("spearman", np.array, {}),
        ("manhattan", np.array, {"weights": np.arange(30) % 3}),
        ("braycurtis", sparse.csr_array, {}),
        ("jaccard", lambda values: values > 2, {}),
        ("gower", lambda values: np.where(values == 4, np.nan, values), {}),
        ("seuclidean", np.array, {}),
    ],
)
def test_a_resample_is_the_table_with_columns_repeated(metric, form, options):
    rng, rows = np.random.default_rng(1), drawable(distal.fit(form(VALUES), metric, **options).source)
    order, drawn = rng.permutation(7), np.sort(rng.integers(0, rows.fitted.n_columns, 25))
    columns = np.flatnonzero(options.get("weights", np.ones(30)))[drawn]
    own = {name: values[columns] for name, values in options.items()}
    expected = distal.fit(form(VALUES[np.ix_(order, columns)]), metric, **own).condensed()
    assert_allclose(
        redrawn(rows, np.bincount(drawn, minlength=rows.fitted.n_columns)).take(order).condensed(), expected, rtol=1e-10
    )


@pytest.mark.parametrize(
    ("metric", "method"),
    [("pearson", "average"), ("euclidean", "ward"), ("braycurtis", "average")],
)
def test_resamples_in_batches_and_one_by_one_agree(metric, method, monkeypatch):
    tree = distal.fit(np.exp(table("normal", 11, 9)), metric, weights=1 + np.arange(9) % 2).tree(method)
    together = tree.support(6)
    monkeypatch.setattr("distal.cluster.hierarchy.support._FEW_ROWS", 0)
    assert_frame_equal(together, tree.support(6))


def test_a_site_that_alone_makes_a_branch_is_drawn_as_often_as_chance_has_it():
    sequences = ["ACGT" * 10, "ACGT" * 10, "TCGT" + "ACGT" * 9, "TCGT" + "ACGT" * 9]
    drawn = 1 - (39 / 40) ** 40
    # Without that site all four are equal, and the three trees are equally likely.
    assert_allclose(
        distal.fit(sequences, "mismatches").nj().support(600)["bp"], [drawn + (1 - drawn) / 3, np.nan], atol=0.06
    )


def test_with_too_few_scales_to_fit_the_share_at_scale_one_stands():
    found = unbiased(np.array([0.5, 1.0]), np.full((2, 1), 100), np.array([[0.2, 0.6], [0.3, 0.9]]))
    assert_allclose(found, [[0.3, 0.9], [0.3, 0.9], [0, 0]])


def test_the_tree_of_hdbscan_is_refused():
    with pytest.raises(DistalError, match="not that of hdbscan"):
        distal.fit(table("blobs", 40), "euclidean").cluster("hdbscan").tree.support()


def test_ties_are_not_support():
    found = distal.fit(VALUES[[0, 0, 0, 1]], "euclidean").tree("average").support(40)
    assert_allclose(found["bp"], [1 / 3, 1, 1], atol=0.08)


def test_the_seed_decides_and_the_threads_do_not():
    def support(threads, seed):
        return distal.fit(VALUES, "euclidean", threads=threads).tree("ward").support(30, seed)

    assert_frame_equal(support(1, 0), support(3, 0), check_exact=True)
    assert not support(1, 0).equals(support(1, 1))


def test_newick_labels_each_merge_with_its_own_value():
    tree = distal.fit(COUNTS[:8], "braycurtis").tree("average", optimal_ordering=True)
    found = tree.support(10)
    for given, column in ((found.sort_values("au"), "au"), (found["bp"], "bp")):
        parsed = Phylo.read(io.StringIO(tree.to_newick(given)), "newick")
        for merge in found[:-1].itertuples():
            clade = parsed.common_ancestor(merge.first, merge.last)
            assert clade.count_terminals() == merge.size
            assert float(clade.confidence) == round(getattr(merge, column), 3)
    with pytest.raises(DistalError, match="each of the tree's 7 merges"):
        tree.to_newick(1000)


def test_resamples_without_a_distance_are_left_out_and_counted():
    rows = VALUES.copy()
    rows[0, 4:] = 0
    with pytest.warns(DistalWarning, match=r"in \d+\.\d% of the resamples, cosine is undefined"):
        assert distal.fit(rows, "cosine").tree("average").support(10)["bp"].iloc[-1] == 1
    with pytest.raises(DistalError, match="too many to leave out"):
        distal.fit(np.eye(9), "cosine").tree("average").support(10)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (lambda: distal.precomputed([1, 2, 3]), "precomputed matrix has none"),
        (lambda: distal.fit(table("normal", 9), "mahalanobis"), "mahalanobis does not measure one by one"),
        (lambda: distal.fit(pd.DataFrame({"x": [0, 1, 5]}), "euclidean"), "only one is measured"),
    ],
)
def test_distances_that_have_no_columns_to_draw_are_refused(space, message):
    with pytest.raises(DistalError, match=message):
        space().tree("average").support()
