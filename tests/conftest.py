import gc

import pytest

from distal import tuning


@pytest.fixture(autouse=True)
def small_tables_take_the_cheaper_forms(request, monkeypatch):
    """In the tests of the engine and the measures, small tables reach the expanded sums and their repairs too.

    All other tests run with the shipped thresholds, and test_tuning.py crosses the main ones at their real size.
    """
    if request.path.parent.name in ("engine", "measures", "pairwise"):
        monkeypatch.setattr(tuning, "EXPANSION_TERMS", 1e7)


def pytest_collection_finish():
    """Keep the collector from searching ten thousand tests and their modules again and again."""
    gc.freeze()
    gc.set_threshold(20_000)
