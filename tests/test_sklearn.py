import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import distal
from distal.sklearn import Clusterer, NeighborsTransformer, Standardizer

X, Y = make_blobs(90, 4, centers=3, random_state=1)


@parametrize_with_checks([Clusterer(), NeighborsTransformer(), Standardizer()])
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


def test_standardizer_agrees_with_standard_scaler_and_keeps_names():
    frame = pd.DataFrame(X, columns=list("abcd"))
    scaled = Standardizer().set_output(transform="pandas").fit(frame[:50]).transform(frame[50:])
    assert list(scaled.columns) == list("abcd")
    assert_allclose(scaled, StandardScaler().fit(X[:50]).transform(X[50:]))


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_graph_is_that_of_scikit_learns_transformer(mode):
    ours = NeighborsTransformer(4, mode=mode, metric="manhattan").fit(X[:60])
    theirs = KNeighborsTransformer(n_neighbors=4, mode=mode, metric="manhattan").fit(X[:60])
    assert_allclose(ours.transform(X).toarray(), theirs.transform(X).toarray())


def test_a_grid_search_tunes_the_measure_of_a_pipeline():
    pipeline = make_pipeline(Standardizer(), NeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
    search = GridSearchCV(pipeline, {"neighborstransformer__metric": ["manhattan", "cosine"]}, cv=2).fit(X, Y)
    assert search.best_score_ == 1


def test_a_grid_search_finds_the_number_of_clusters_without_a_target():
    search = GridSearchCV(Clusterer(method="kmedoids", metric="euclidean"), {"n_clusters": [3, 5, 8]}, cv=2).fit(X)
    assert search.best_params_ == {"n_clusters": 3}
    assert adjusted_rand_score(search.predict(X), Y) == 1


def test_a_frame_may_hold_categories_and_the_model_can_be_pickled():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(list("pqr"))[Y])
    model = pickle.loads(pickle.dumps(Clusterer(3).fit(frame)))
    assert_array_equal(model.labels_, distal.fit(frame).cluster(k=3).labels)
    assert_array_equal(model.predict(frame[:7]), model.labels_[:7])


def test_a_precomputed_matrix_can_be_clustered():
    labels = Clusterer(3, method="average", metric="precomputed").fit_predict(squareform(pdist(X)))
    assert adjusted_rand_score(labels, Y) == 1


@pytest.mark.parametrize("options", [{"missing": "pairwise"}, {"scale": "range"}])
def test_an_option_given_twice_is_refused(options):
    with pytest.raises(distal.DistalError, match="not in options"):
        Clusterer(2, missing="raise", options=options).fit([[0], [1], [5]])


def test_kmeans_has_scikit_learns_centres_inertia_and_transform():
    ours, theirs = Clusterer(3, method="kmeans", metric="euclidean").fit(X), KMeans(3, random_state=0).fit(X)
    order = theirs.predict(ours.cluster_centers_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_[order])
    assert_allclose(ours.inertia_, theirs.inertia_)
    assert_allclose(ours.transform(X[:9] + 1), theirs.transform(X[:9] + 1)[:, order])


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_a_whole_weight_is_as_many_copies_of_the_row(wrap):
    weights = np.random.default_rng(0).integers(0, 5, len(X))
    ours = Clusterer(3, metric="euclidean").fit(wrap(X), sample_weight=weights)
    theirs = KMeans(3, random_state=0).fit(X.repeat(weights, axis=0))
    order = theirs.predict(ours.cluster_centers_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_[order])
    assert_allclose(ours.inertia_, theirs.inertia_)
    assert_array_equal(order[ours.labels_], theirs.predict(X))
    assert_array_equal(ours.clustering_.space.cluster(**ours.clustering_.choices).labels, ours.labels_)


def test_heavy_rows_move_the_border():
    rows, model = np.array([[0.0], [1], [10], [30]]), Clusterer(2, method="kmeans", metric="euclidean")
    assert model.fit_predict(rows).tolist() == [0, 0, 0, 1]
    assert model.fit_predict(rows, sample_weight=[500, 500, 500, 1]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("method", "weights", "message"),
    [("ward", [1, 1, 1], "ward takes no"), (None, [1, -1, 1], "is -1 for row 1"), (None, [0, 0, 0], "0 for every row")],
)
def test_bad_sample_weights_are_refused(method, weights, message):
    with pytest.raises(distal.DistalError, match=message):
        Clusterer(2, method=method).fit([[0], [1], [5]], sample_weight=weights)


def test_the_default_centres_are_in_the_units_of_the_frame():
    frame = pd.DataFrame(X * 100, columns=list("abcd")).assign(kind=np.array(list("pqr"))[Y])
    frame.loc[0, "a"] = np.nan
    model = Clusterer(3).fit(frame)
    assert_allclose(model.cluster_centers_[list("abcd")], frame.groupby(model.labels_)[list("abcd")].mean())
    assert model.cluster_centers_["kind"].tolist() == frame["kind"].unique().tolist()
    assert_array_equal(model.transform(frame).argmin(axis=1), model.labels_)


def test_medoids_stand_for_centres_and_a_tree_has_no_inertia():
    model = Clusterer(3, method="average", metric="manhattan").fit(X)
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert_allclose(model.transform(X), cdist(X, model.cluster_centers_, "cityblock"))
    assert not hasattr(model, "inertia_")
    given = Clusterer(3, metric="precomputed").fit(squareform(pdist(X)))
    assert not hasattr(given, "cluster_centers_")
    with pytest.raises(distal.DistalError, match="no measure for new rows"):
        given.transform(squareform(pdist(X)))


@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        ("levenshtein", ["apple", "appel", "apples", "orange", "oranges"]),
        ("dtw", [[0, 1, 0], [0, 0, 1, 0], [0, 1], [9, 9, 8], [9, 8]]),
        ("mismatches", ["AAAAAA", "AAAAAC", "AAAACA", "GGGGGG", "GGGGGT"]),
    ],
)
def test_strings_series_and_sequences_go_to_distal_as_they_are(metric, rows):
    model = Clusterer(2, metric=metric).fit(rows)
    assert model.labels_.tolist() == model.predict(rows).tolist() == [0, 0, 0, 1, 1]
    assert_array_equal(model.transform(rows).argmin(axis=1), model.labels_)
    centres = [list(each) for each in model.cluster_centers_] if metric == "dtw" else list(model.cluster_centers_["0"])
    assert centres == [rows[at] for at in model.medoid_indices_]


def test_the_centre_of_places_across_the_date_line_is_near_them():
    places = pd.DataFrame({"latitude": [-17, -17, 50, 51], "longitude": [179, -179, 0, 1]})
    assert_allclose(abs(Clusterer(2, method="kmeans").fit(places).cluster_centers_[0]), [17, 180], atol=0.01)


def test_standardizer_scales_by_column_and_takes_a_pseudocount():
    frame = pd.DataFrame(abs(X[:, :2]), columns=["a", "b"])
    scaled = Standardizer({"a": "log1p"}).fit_transform(frame)
    assert_allclose(scaled, np.c_[np.log1p(frame["a"]), StandardScaler().fit_transform(frame[["b"]])])
    logs = np.log(frame.to_numpy() + 2)
    assert_allclose(Standardizer("clr", pseudocount=2).fit_transform(frame), logs - logs.mean(axis=1, keepdims=True))
