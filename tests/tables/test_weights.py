import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist

import distal
from distal import DistalError

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")

TABLE = pd.DataFrame(np.random.default_rng(0).gamma(2, [1, 5, 30], (15, 3)), columns=list("abc"))


@pytest.mark.parametrize("weights", [[1, 2, 1], {"b": 2}, pd.Series({"c": 1, "b": 2}), {"B": 2}])
@pytest.mark.parametrize("scale", ["zscore", "proportion"])
def test_weight_two_is_the_column_twice(weights, scale):
    twice = distal.fit(TABLE.assign(again=TABLE.b), "manhattan", scale=scale)
    assert_allclose(distal.fit(TABLE, "manhattan", scale=scale, weights=weights).condensed(), twice.condensed())


@pytest.mark.parametrize("junk", [np.inf, np.nan, "text", [*range(14), "stray"]])
def test_weight_zero_removes_a_column_whatever_it_holds(junk):
    for weights in ({"junk": 0}, [1, 1, 1, 0]):
        space = distal.fit(TABLE.assign(junk=junk), weights=weights, missing="drop")
        assert space.columns == ["a", "b", "c"]
        assert_allclose(space.matrix(TABLE), distal.fit(TABLE).matrix(), atol=1e-14)


def test_weight_zero_removes_a_column_of_an_array():
    values = np.c_[np.full(15, np.inf), TABLE]
    space = distal.fit(values, weights={0: 0})
    assert space.columns == ["1", "2", "3"]
    assert_allclose(space.matrix(values), distal.fit(TABLE).matrix(), atol=1e-14)


@pytest.mark.parametrize("data", [TABLE, TABLE.to_numpy()])
def test_given_variances_may_cover_the_columns_of_weight_zero(data):
    space = distal.fit(data, "seuclidean", weights=[1, 0, 1], V=[2, 3, 4])
    assert_allclose(space.condensed(), pdist(TABLE[["a", "c"]], "seuclidean", V=[2, 4]))


def test_variance_weights_on_zscores_equal_range_scaling_up_to_a_constant():
    space = distal.fit(TABLE, scale="zscore", weights="variance")
    variances = ((TABLE - TABLE.min()) / np.ptp(TABLE, axis=0)).var(ddof=0)
    assert_allclose(space.weights, variances / variances.mean())
    ranged = distal.fit(TABLE, "euclidean", scale="range").condensed()
    assert_allclose(space.condensed(), ranged / np.sqrt(variances.mean()))


@pytest.mark.parametrize("kind", [np.array, distal.Bits.from_dense, sparse.csr_array])
def test_the_variance_of_a_bit_is_p_times_one_less_p(kind):
    bits = np.random.default_rng(1).random((30, 20)) < np.linspace(0, 0.9, 20)
    space, variances = distal.fit(kind(bits), weights="variance"), bits.var(axis=0)
    assert_allclose(space.weights, (variances / variances.mean())[variances > 0])
    assert_allclose(space.condensed(), pdist(bits, "jaccard", w=variances))
    assert_allclose(space.matrix(kind(bits[:2])), space.matrix()[:2])


def test_the_variance_of_a_category_does_not_depend_on_its_names():
    spaces = [distal.fit({"x": [0, 0, 0, 1], "k": list(k)}, weights="variance") for k in ("aabc", "bbac")]
    for space in spaces:
        assert_allclose(space.weights, [0.75, 1.25])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "column 'b' is negative"),
        ([1, np.nan, 1], "column 'b' is not finite"),
        ([1, 1], "2 numbers for 3 measured columns"),
        ([0, 0, 0], "every weight is 0"),
        ({"d": 1}, "unknown column"),
        ({"a": "heavy"}, "weights are not numbers"),
        ("varience", "Did you mean 'variance'"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(DistalError, match=message):
        distal.fit(TABLE, weights=weights)
