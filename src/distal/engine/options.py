"""The options that every call shares, checked once."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from distal.errors import DistalError, option, unknown


@dataclass(frozen=True)
class Options:
    """How to treat gaps and undefined pairs, in which type to work, and on how many threads. None is the default."""

    missing: str = "raise"
    min_overlap: int | None = None
    undefined: float | str = "raise"
    dtype: Any = None
    threads: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.missing not in ("raise", "pairwise", "drop"):
            raise unknown(f"{option('missing')} rule", self.missing, ("raise", "pairwise", "drop"))
        for name in ("min_overlap", "threads"):
            count = getattr(self, name)
            if count is not None and not (isinstance(count, Integral) and int(count) >= 1):
                raise DistalError(f"{option(name, count)} is not a count. Give a whole number from 1 up.")
        if self.undefined != "raise" and (not isinstance(self.undefined, Real) or float(self.undefined) < 0):
            raise DistalError(
                f"{option('undefined', self.undefined)} is not a distance. Give a number from 0 up, NaN or 'raise'."
            )
        if self.dtype is not None:
            object.__setattr__(self, "dtype", _float_type(self.dtype))


def _float_type(dtype: Any) -> np.dtype[Any]:
    for choice in (np.dtype(np.float32), np.dtype(np.float64)):
        try:
            if choice == dtype:
                return choice
        except TypeError:
            break
    raise DistalError(f"{option('dtype', dtype)} is not a type that distal works in. Give 'float32' or 'float64'.")


NAMES = tuple(field.name for field in fields(Options))


def split_options(keywords: dict[str, Any], missing: str) -> tuple[Options, dict[str, Any]]:
    """Part a call's keywords into the shared options and the measure's own; `missing` is that option's default."""
    shared = {name: value for name, value in keywords.items() if name in NAMES}
    own = {name: value for name, value in keywords.items() if name not in NAMES}
    return Options(**{"missing": missing, **shared}), own
