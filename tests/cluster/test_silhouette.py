import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from shapes import table
from sklearn.metrics import silhouette_samples

import distal
from distal.cluster.silhouette import widths


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "sqeuclidean"])
@pytest.mark.parametrize(("shape", "n", "k"), [("normal", 9, 7), ("duplicates", 90, 30), ("blobs", 1100, 5)])
def test_widths_are_scikit_learns(metric, shape, n, k):
    rows, labels = table(shape, n), np.random.default_rng(0).integers(0, k, n) * 7 - 9
    square = squareform(pdist(rows, metric))
    expected = silhouette_samples(np.where(square < 1e-14, 0, square), labels, metric="precomputed")
    assert_allclose(distal.fit(rows, metric).silhouette(labels), expected, atol=1e-10)


def test_labels_may_be_text_and_equal_rows_have_width_zero():
    assert_array_equal(distal.fit(np.ones((4, 1)), "euclidean").silhouette(list("abab")), 0)


def test_unrelated_partitions_share_sweeps_without_changing_a_width():
    rows, rng = table("normal", 700), np.random.default_rng(0)
    partitions = [rng.integers(0, k, 700) for k in range(2, 9)]
    found = widths(distal.fit(rows, "euclidean").source, partitions)
    assert_allclose(found.T, [silhouette_samples(rows, labels) for labels in partitions], atol=1e-9)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "one label a row"),
        ([0, 0, 0, 0], "at least 2 clusters"),
        ([0, 1, 2, 3], "fewer than the 4 rows"),
        (["a", None, "b", "b"], "missing for row 1"),
        ([0, 0, np.nan, 1], "missing for row 2"),
    ],
)
def test_labels_that_have_no_silhouette_are_refused(labels, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.fit(table("normal", 4), "euclidean").silhouette(labels)
