"""Strings on Dask workers give the answers that they give in one process."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from string_oracle import strings

import distal

TABLE = pd.DataFrame({"name": [*strings(317, 20), "NA", "007", "a" * 300], "age": np.arange(320.0)})


@pytest.mark.parametrize(
    ("options", "partitioned"), [({"metric": "levenshtein"}, False), ({"types": {"name": "text"}}, True)]
)
def test_searches_clusters_and_new_rows(client, options, partitioned):
    with dask.config.set({"dataframe.convert-string": False}):
        data = dd.from_pandas(TABLE, npartitions=3) if partitioned else TABLE
    here, there = distal.fit(TABLE, **options), distal.fit(data, client=client, **options)
    assert_array_equal(there.condensed(), here.condensed())
    assert_array_equal(there.nearest(k=2).indices, here.nearest(k=2).indices)
    assert there.nearest(TABLE[-3:], k=1).table["distance"].tolist() == [0, 0, 0]
    assert_array_equal(there.nearest(data, k=2).distances, here.nearest(TABLE, k=2).distances)
    assert_array_equal(there.cluster("kcenter", k=3).labels, here.cluster("kcenter", k=3).labels)
