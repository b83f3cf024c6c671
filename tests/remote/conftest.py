import pytest

pytest.importorskip("distributed")

from distal import tuning
from distal.remote import connection


@pytest.fixture(scope="package")
def client():
    """A real scheduler and two worker processes of one thread each, on loopback."""
    with connection.connected(None, 2, threads=2) as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make small tables take the ways of large ones."""
    monkeypatch.setattr(tuning, "REMOTE_FEWEST_ROWS", 150)
    monkeypatch.setattr(tuning, "SENT_BLOCK_ROWS", 170)
    monkeypatch.setattr(tuning, "LOCAL_ROWS", 100)
    monkeypatch.setattr(tuning, "FETCHED_BYTES", 0)
