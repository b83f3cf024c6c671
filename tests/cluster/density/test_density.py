"""DBSCAN and HDBSCAN against scikit-learn, and against their definitions on the whole matrix."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from shapes import table
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score

import distal
from distal import DistalError, DistalWarning, tuning
from distal.cluster.partition import by_first_appearance
from distal.sklearn import Clusterer

pytestmark = pytest.mark.filterwarnings("ignore:There are no clusters", "ignore:Heavy ties")

#: For each way to the spanning tree, the thresholds that lead small tables there.
ROUTES = {
    "packets": {"PACKET_ROWS": 2, "PACKET_GROWTH": 1, "PACKETS_PER_CALL": 3},
    "searches": {"SPANNING_NEIGHBOURS": 3, "PRIM_COMPONENTS": 0},
    "prim": {"SPANNING_NEIGHBOURS": 3, "PRIM_COMPONENT_ROWS": 0.01, "BORUVKA_SWEEPS": np.inf},
    "short lists": {"SPANNING_NEIGHBOURS": 2, "LISTED_NEIGHBOURS": 400},
}
SHAPES = ["specks", "duplicates", "lattice", "constant"]


@pytest.fixture(params=ROUTES)
def route(request, monkeypatch):
    for name, value in ROUTES[request.param].items():
        monkeypatch.setattr(tuning, name, value)


def noisy_blobs(n=240, seed=0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n, 1)) < 0.2, rng.uniform(-25, 25, (n, 3)), table("blobs", n, seed=seed))


def spaces():
    for seed, shape in enumerate(SHAPES):
        yield distal.fit(table(shape, 100, seed=seed), "euclidean")
    yield distal.fit(noisy_blobs(), "euclidean")
    yield distal.fit(noisy_blobs(), "cosine")
    yield distal.fit(noisy_blobs()[:, :2] * [3, 7], "haversine")


def assert_is_scikit_learns_dbscan(space, cutoff, min_samples):
    theirs = DBSCAN(cutoff, min_samples=min_samples, metric="precomputed").fit(space.matrix().to_numpy(copy=True))
    result = space.cluster("dbscan", cutoff=cutoff, min_samples=min_samples)
    assert result.labels.tolist() == by_first_appearance(theirs.labels_)[0].tolist()
    assert np.flatnonzero(result.core_distances <= cutoff).tolist() == theirs.core_sample_indices_.tolist()


def test_dbscan_gives_scikit_learns_labels_on_every_route(route):
    for space in spaces():
        distances = np.sort(space.condensed())
        for share, min_samples in ((0.01, 1), (0.04, 7), (0.2, 4)):
            assert_is_scikit_learns_dbscan(space, max(distances[int(share * len(distances))], 1e-9), min_samples)


def test_a_cutoff_of_nothing_or_of_everything(route):
    space = distal.fit(table("blobs", 90).repeat(2, axis=0), "euclidean")
    assert [space.cluster("dbscan", cutoff=cutoff, min_samples=2).k for cutoff in (0, 1e200, np.inf)] == [90, 1, 1]


def test_the_tree_of_hdbscan_is_single_linkage_on_mutual_reachability(route):
    for space in spaces():
        square = space.matrix().to_numpy()
        for min_samples in (1, 7):
            cores = np.sort(square)[:, min_samples - 1]
            expected = linkage(squareform(np.maximum(square, np.maximum.outer(cores, cores)), checks=False), "single")
            found = space.cluster("hdbscan", min_samples=min_samples).tree.linkage
            np.testing.assert_allclose(cophenet(found), cophenet(expected), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("seed", range(3))
def test_hdbscan_gives_scikit_learns_labels(seed):
    rows = noisy_blobs(seed=seed)
    space = distal.fit(rows, "euclidean")
    for min_size in (2, 5, 20):  # Up to 2 samples, no core distance makes a tie.
        theirs = HDBSCAN(min_size, min_samples=2, copy=True).fit_predict(rows)
        ours = space.cluster("hdbscan", min_size=min_size, min_samples=2).labels
        assert ours.tolist() == by_first_appearance(theirs.astype(int))[0].tolist()
    assert adjusted_rand_score(space.cluster("hdbscan").labels, HDBSCAN(copy=True).fit_predict(rows)) > 0.97


def test_hdbscan_does_not_depend_on_the_route_or_on_the_order_of_the_rows(route):
    rows, order = noisy_blobs(), np.random.default_rng(0).permutation(240)
    for values in (rows, rows.round(), table("normal", 240, 2)):
        space = distal.fit(values, "euclidean")
        result = space.cluster("hdbscan")
        assert np.array_equal(result.labels, distal.precomputed(space.condensed()).cluster("hdbscan").labels)
        assert np.array_equal(result.labels, result.assign(values)["cluster"])
    shuffled = distal.fit(values[order], "euclidean").cluster("hdbscan")
    assert np.array_equal(shuffled.labels, by_first_appearance(result.labels[order])[0])


def test_threads_change_no_bit(monkeypatch):
    for name, value in (ROUTES["packets"] | {"KERNEL_THREAD_NS": 1, "CACHED_VALUES": 300}).items():
        monkeypatch.setattr(tuning, name, value)
    one, three = (distal.fit(noisy_blobs(900).round(), "euclidean", threads=n).cluster("hdbscan") for n in (1, 3))
    assert np.array_equal(one.tree.linkage, three.tree.linkage)


def test_hdbscan_keeps_equal_rows_together(route):
    rows = table("duplicates", 300)
    labels = distal.fit(rows, "euclidean", scale="zscore").cluster("hdbscan").labels
    assert labels.tolist() == by_first_appearance(np.unique(rows, axis=0, return_inverse=True)[1])[0].tolist()


def test_other_kinds_of_rows_and_a_precomputed_matrix():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abc"), rng.integers(3, 8))) for _ in range(90)]
    gapped = np.where(rng.random((240, 3)) < [0, 0, 0.2], np.nan, noisy_blobs())
    for space, cutoff in ((distal.fit(words, "levenshtein"), 1), (distal.fit(gapped, "manhattan"), 3)):
        given = distal.precomputed(space.condensed())
        assert_is_scikit_learns_dbscan(space, cutoff, 4)
        assert_is_scikit_learns_dbscan(given, cutoff, 4)
        assert np.array_equal(space.cluster("hdbscan").labels, given.cluster("hdbscan").labels)


def test_dbscan_never_lists_the_pairs_within_its_cutoff(monkeypatch):
    monkeypatch.setattr("distal.engine.local.Rows.within", None)
    assert distal.fit(table("normal", 900), "euclidean").cluster("dbscan", cutoff=50).sizes.tolist() == [900]


@pytest.mark.parametrize("options", [{"method": "dbscan", "cutoff": 1.1}, {"method": "hdbscan", "min_size": 8}])
def test_new_rows_a_saved_model_and_the_estimator(options, tmp_path):
    rows = noisy_blobs(400)
    result = distal.fit(rows, "euclidean").cluster(**options)
    assert result.k > 3
    assert result.profile()["size"].sum() == np.count_nonzero(result.labels >= 0) < len(rows)
    assert np.array_equal(result.space.cluster(**result.choices).labels, result.labels)
    result.save(tmp_path / "model")
    new = np.vstack([rows, rows[result.medoids] + 0.01, [[500, 0, 0]]])
    expected = [*result.labels, *range(result.k), -1]
    for model in (result, distal.load(tmp_path / "model")):
        placed = model.assign(new)
        assert placed["cluster"].tolist() == expected
        assert placed["far"].tolist() == [label < 0 for label in expected]
    assert Clusterer(metric="euclidean", **options).fit(rows).predict(new).tolist() == expected
    assert result.verdict == "clear"
    assert result.stability.median() > 0.75


@pytest.mark.parametrize("options", [{"method": "dbscan", "cutoff": 1e-3}, {"method": "hdbscan", "min_size": 30}])
def test_finding_no_cluster_is_a_result_with_a_warning(options, tmp_path):
    rows = table("normal", 50)
    with pytest.warns(DistalWarning, match="There are no clusters"):
        result = distal.fit(rows, "euclidean").cluster(**options)
    result.save(tmp_path / "model")
    assert (result.k, result.verdict, set(result.labels)) == (0, "none", {-1})
    assert len(result.profile()) == len(result.stability) == len(result.medoids) == len(result.sizes) == 0
    assert set(distal.load(tmp_path / "model").assign(rows)["cluster"]) == {-1}
    assert "0 clusters" in repr(result)


def test_several_cutoffs_and_a_least_size():
    space = distal.fit(noisy_blobs(), "euclidean")
    each = space.cluster("dbscan", cutoff=[1, 3], min_samples=2, min_size=30).cuts
    for cutoff, result in each.items():
        plain = space.cluster("dbscan", cutoff=cutoff, min_samples=2)
        assert result.sizes.tolist() == [size for size in plain.sizes if size >= 30] != plain.sizes.tolist()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("dbscan", {}, "Give cutoff"),
        ("dbscan", {"cutoff": 1, "k": 2}, "Give one of them"),
        ("dbscan", {"cutoff": 1, "min_samples": 0}, "min_samples=0 is not a count"),
        ("dbscan", {"cutoff": 1, "strays": 2}, "takes no strays"),
        ("dbscan", {"cutoff": 1, "recall": 0.9}, "dbscan takes no recall.*method='hdbscan'"),
        ("hdbscan", {"k": 3}, "takes no k.*min_size"),
        ("hdbscan", {"cutoff": 3}, "takes no cutoff"),
        ("hdbscan", {"min_size": 1}, "Give 2 or more"),
        ("hdbscan", {"min_samples": 21}, "more than the 20 rows"),
        ("hdbscan", {"recall": 95}, "not a share"),
        ("leiden", {"resolution": 0}, "not a resolution"),
        ("average", {"neighbours": 5}, "average takes no neighbours.*method='leiden'"),
        (None, {"min_samples": 5}, "method='dbscan' or method='hdbscan'"),
    ],
)
def test_an_option_that_does_not_suit_the_method_is_refused(method, options, message):
    with pytest.raises(DistalError, match=message):
        distal.fit(table("normal", 20), "euclidean").cluster(method, **options)
