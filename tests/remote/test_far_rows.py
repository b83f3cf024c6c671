import numpy as np
import pytest

import distal

da = pytest.importorskip("dask.array")


@pytest.mark.parametrize("metric", ["gower", "canberra"])
def test_wild_values_and_the_range_are_known_on_the_workers(client, metric):
    rows = np.random.default_rng(0).normal(10, 1, (400, 5))
    result = distal.fit(da.from_array(rows, (100, 5)), metric, client=client).cluster("kmedoids", k=2)
    new = rows[:200].copy()
    new[7, 0] = 1e9
    for given in (new, da.from_array(new, (50, 5))):
        assert np.flatnonzero(result.assign(given)["far"]).tolist() == [7]
    with pytest.raises(distal.DistalError, match="past the range"):
        result.space.cluster("butina", cutoff=5.5)


@pytest.mark.parametrize("options", [{}, {"metric": "gower"}, {"metric": "euclidean", "weights": "variance"}])
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_wild_value_in_a_constant_column_is_far_when_either_side_is_a_collection(client, options, as_frame):
    rows = np.c_[np.random.default_rng(0).normal(10, 1, (120, 3)), np.full(120, 2.5)]
    new = rows[:60].copy()
    new[[7, 44], 3] = 1e9, -500

    def both_ways(values):
        lazy = da.from_array(values, (40, 4))
        lazy = lazy.to_dask_dataframe(columns=list("abcd")) if as_frame else lazy
        return lazy, lazy.compute()

    for fitted in both_ways(rows):
        result = distal.fit(fitted, client=client, **options).cluster("kmedoids", k=2)
        for given in both_ways(new):
            assert np.flatnonzero(result.assign(given)["far"]).tolist() == [7, 44]
