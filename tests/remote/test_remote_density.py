import dask.array as da
import pytest
from numpy.testing import assert_array_equal
from shapes import table

import distal


@pytest.mark.parametrize("options", [{"method": "dbscan", "cutoff": 1}, {"method": "hdbscan"}, {"method": "leiden"}])
def test_rows_on_the_workers_get_the_clusters_of_local_ones(client, options):
    rows = table("blobs", 320)
    local = distal.fit(rows, "euclidean").cluster(**options)
    remote = distal.fit(da.from_array(rows, chunks=(160, -1)), "euclidean", client=client).cluster(**options)
    assert_array_equal(remote.labels, local.labels)
    assert_array_equal(remote.assign(rows[:40] + 0.2)["cluster"], local.assign(rows[:40] + 0.2)["cluster"])
