import dask.array as da
import numpy as np
import pytest
from cloud_tables import blobs

import distal


@pytest.mark.parametrize(
    ("shares", "k", "verdict"), [((1, 1, 1), 3, "clear"), ([1] * 45, 45, "clear"), (None, 3, "none")]
)
def test_rows_that_stay_on_the_workers_are_judged(client, shares, k, verdict):
    rng = np.random.default_rng(0)
    table = blobs(rng, 420, 6, shares) if shares else rng.normal(size=(420, 6))
    space = distal.fit(da.from_array(table, chunks=(150, -1)), "euclidean", client=client)
    result = space.cluster("ward", k=k)
    assert result.verdict == verdict
    assert "distances alone" not in result.verdict_reason
