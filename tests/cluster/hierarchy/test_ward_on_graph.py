"""Ward's tree from approximate graphs is whole, and its heights are those of the clusters that it merged."""

import numpy as np
import pytest
from approximate import curved, never_exact
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage, linkage
from sklearn.metrics import silhouette_samples

import distal
from distal import tuning
from distal.cluster.partitioner import seeded_sample

ROWS = curved(800)


def replayed_heights(rows, tree):
    """Return Ward's distance between the two sides of each merge."""
    means, sizes, heights = list(rows - rows[0]), [1] * len(rows), []
    for a, b in tree[:, :2].astype(int):
        sizes.append(sizes[a] + sizes[b])
        means.append((sizes[a] * means[a] + sizes[b] * means[b]) / sizes[-1])
        heights.append(np.sqrt(2 * sizes[a] * sizes[b] / sizes[-1]) * np.linalg.norm(means[a] - means[b]))
    return heights


def within_squares(rows, labels):
    return sum(np.square(rows[labels == one] - rows[labels == one].mean(axis=0)).sum() for one in np.unique(labels))


@pytest.mark.parametrize(
    "rows",
    [ROWS, ROWS + 1e4 * (np.arange(800) % 20)[:, None], np.vstack([ROWS[:700], ROWS[:50], ROWS[:50]])],
    ids=["cloud", "pieces", "repeats"],
)
def test_heights_are_exact_and_the_clusters_about_as_tight(monkeypatch, rows):
    never_exact(monkeypatch)
    monkeypatch.setattr(tuning, "SQUARE_ROWS", 600)
    result = distal.fit(rows, "euclidean", scale=None).cluster("ward", k=100, recall=0.6)
    tree = result.tree.linkage
    assert any("approximate" in note for note in result.notes)
    assert is_valid_linkage(tree)
    assert is_monotonic(tree)
    np.testing.assert_allclose(tree[:, 2], replayed_heights(rows, tree), rtol=1e-7, atol=1e-9)
    assert result.cost == pytest.approx(within_squares(rows, result.labels))
    assert result.cost < 1.05 * within_squares(rows, fcluster(linkage(rows, "ward"), 100, "maxclust"))


def test_the_tree_is_exact_where_that_is_as_fast(monkeypatch):
    monkeypatch.setattr(tuning, "SQUARE_ROWS", 600)
    space = distal.fit(ROWS, "euclidean")
    result = space.cluster("ward", k=3, recall=0.5)
    assert np.array_equal(result.tree.linkage, space.tree("ward").linkage)
    assert not any("approximate" in note for note in result.notes)


def test_many_rows_without_centres_get_a_warning(monkeypatch):
    monkeypatch.setattr(tuning, "SQUARE_ROWS", 50)
    monkeypatch.setattr(tuning, "CENTRED_MATRIX_ROWS", 50)
    rows = np.where(ROWS[:60] > 0.9, np.nan, ROWS[:60])
    with pytest.warns(distal.DistalWarning, match="rows with gaps have no centres"):
        assert distal.fit(rows, "euclidean").cluster("ward", k=3, recall=0.5).k == 3


def test_the_silhouette_of_many_rows_is_that_of_a_sample(monkeypatch):
    monkeypatch.setattr("distal.clustered.SCORED_ROWS", 200)
    rows = np.vstack([ROWS[:297], 50 + ROWS[:3]])
    result = distal.fit(rows, "euclidean").cluster("ward", k=4, recall=0.9, min_size=5)
    kept = result.clustered
    widths = silhouette_samples(ROWS[kept], result.labels[kept])
    assert len(kept) < 300
    assert result.silhouette == pytest.approx(widths[seeded_sample(len(kept), 20, 0)].mean())
