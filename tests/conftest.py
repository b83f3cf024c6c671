import pytest

from distal.engine import admission


@pytest.fixture(autouse=True, scope="session")
def small_tables_take_the_cheaper_forms():
    """Otherwise only tables too large for a test would reach those kernels and their repairs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(admission, "_REPAYING", dict.fromkeys(admission._REPAYING, 1e7))
        yield
