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
