import pytest

pytest.importorskip("distributed")

from distal.remote import connection, partitions
from distal.remote import dask_source as source
from distal.remote import remote_rows as shelf


@pytest.fixture(scope="package")
def client():
    """A real scheduler and two worker processes of one thread each, on loopback."""
    with connection.connected(None, 2, threads=2) as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make small tables take the ways of large ones."""
    monkeypatch.setattr(shelf, "FEWEST_ROWS", 150)
    monkeypatch.setattr(source, "_SIDE", 170)
    monkeypatch.setattr(source, "_FEW_ROWS", 100)
    monkeypatch.setattr(partitions, "FETCHED_BYTES", 0)
