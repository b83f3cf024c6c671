"""Maps and support for rows on Dask workers are those of the same rows in this process."""

from numpy.testing import assert_allclose
from shapes import table

import distal


def test_support_and_the_start_of_tsne(client, monkeypatch):
    from distal.analysis.tsne import _start

    monkeypatch.setattr("distal.analysis.tsne._LANDMARKS", 8)
    there, here = (distal.fit(table("normal", 12, 9), "manhattan", client=each) for each in (client, None))
    assert_allclose(there.nj().support(5)["bp"], here.nj().support(5)["bp"])
    assert_allclose(_start(there.source, 2, 0), _start(here.source, 2, 0))
