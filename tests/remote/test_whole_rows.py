"""The measures that read a whole row, or learn from the table, give the local answers on rows that stay on workers."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import distal

RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(RNG.gamma(1, np.linspace(1, 9, 320)[:, None], (320, 5)), columns=list("abcde"))
PLACES = pd.DataFrame(RNG.uniform([-180, -90], [180, 90], (320, 2)), columns=["lon", "lat"])
TREE = {"tree": "((e:1,b:2):3,(c:1,(d:1,a:5):1):4);"}


@pytest.mark.parametrize(
    ("name", "table", "options"),
    [
        ("haversine", PLACES, {}),
        ("weighted_unifrac", COUNTS, TREE),
        *((name, COUNTS, {}) for name in ("chisq", "wasserstein", "bicor")),
    ],
)
def test_a_collection_gives_the_local_neighbours(client, name, table, options):
    remote = distal.fit(dd.from_pandas(table, npartitions=3), name, client=client, **options)
    local = distal.fit(table, name, **options)
    assert not remote.source.local
    for queries in (None, table[:7] / 2):
        assert_allclose(remote.nearest(queries, k=3).distances, local.nearest(queries, k=3).distances, 1e-10, 1e-14)
    if local.measure.geometry:
        found, expected = (space.cluster("kmeans", k=1).cost for space in (remote, local))
        assert found == pytest.approx(expected)
