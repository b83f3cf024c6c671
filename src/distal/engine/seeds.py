"""The check of a seed."""

from numbers import Integral
from typing import Any

from distal.errors import DistalError, option


def checked_seed(seed: Any) -> int:
    """Return a seed that NumPy's generators take."""
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise DistalError(f"{option('seed', seed)} is not a seed. Give a whole number from 0 up.")
    return int(seed)
