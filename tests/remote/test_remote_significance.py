import dask.dataframe as dd
import pandas as pd
from spreadsheets import EXAMPLES

import distal


def test_rows_that_stay_on_the_workers_get_metadata_and_are_tested(client):
    counts, sites = pd.read_csv(EXAMPLES / "soil_counts.csv", index_col=0), EXAMPLES / "soil_sites.csv"
    tables = (
        distal.fit(data, "braycurtis", metadata=sites, client=where).permanova(["moisture", "habitat"])
        for data, where in ((dd.from_pandas(counts, npartitions=2), client), (counts, None))
    )
    pd.testing.assert_frame_equal(*tables)
