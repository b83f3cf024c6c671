"""Sequences and allele calls on Dask workers give the answers that they give in one process."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import distal

RNG = np.random.default_rng(0)
LETTERS = RNG.choice(list("ACGTN"), (330, 70), p=[0.7, 0.1, 0.1, 0.05, 0.05])
CALLS = RNG.choice(["1", "2", "INF-2", "7", "LNF"], (330, 8), p=[0.4, 0.3, 0.1, 0.18, 0.02])
HASHES = pd.DataFrame(CALLS).replace({"1": "c0ffee01", "2": "deadbeef", "INF-2": "deadbeef", "7": "0badf00d"})
TABLES = {
    "sequences": pd.DataFrame({"sequence": ["".join(row) for row in LETTERS]}),
    "numbers": pd.DataFrame(CALLS).add_prefix("locus"),
    "hashes": HASHES.add_prefix("locus"),
}


@pytest.mark.parametrize("partitioned", [False, True], ids=["sent", "partitioned"])
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_mismatches_on_workers(client, table, partitioned):
    local = distal.fit(table, "mismatches")
    remote = distal.fit(dd.from_pandas(table, npartitions=3) if partitioned else table, "mismatches", client=client)
    assert_array_equal(remote.condensed(), local.condensed())
    assert_array_equal(remote.nearest(table[:5], k=3).distances, local.nearest(table[:5], k=3).distances)
    assert remote.spanning_tree()["distance"].sum() == local.spanning_tree()["distance"].sum()
