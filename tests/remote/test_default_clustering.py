"""The default clustering on Dask workers is that of one machine."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import distal
from distal.cluster import refined_ward


@pytest.mark.filterwarnings("ignore::distal.DistalWarning")
def test_the_clusters_of_a_sample_and_of_new_rows_equal_the_local_ones(client, monkeypatch):
    for name in ("_TREE_ROWS", "_SAMPLE_ROWS"):
        monkeypatch.setattr(refined_ward, name, 150)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(240, 3)) + 4 * rng.integers(0, 3, (240, 1)), columns=list("xyz"))
    table = table.assign(z=table["z"].mask(rng.random(240) < 0.1), colour=rng.choice(["red", "blue"], 240))
    table.loc[5, "x"] = 500
    there, here = (distal.fit(table, scale="none", client=c).cluster() for c in (client, None))
    assert_array_equal(there.labels, here.labels)
    assert (there.notes, there.choices, there.cost) == (here.notes, here.choices, here.cost)
    assert_array_equal(there.assign(table)["cluster"], here.labels)
