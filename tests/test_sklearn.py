import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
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
