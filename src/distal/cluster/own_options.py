"""The options of `cluster` that only some methods take."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from distal.cluster.methods import METHODS, OWN_OPTIONS, method_name, methods_that_take
from distal.cluster.preconditions import checked_count
from distal.engine.search.graph import checked_recall
from distal.errors import DistalError, option, unknown


def own_options(name: str | None, rows: int, asked: Mapping[str, Any]) -> dict[str, Any]:
    """Check the options that were given to a method, and add its defaults. Those that are None are left out."""
    takes = {} if name is None else METHODS[name := method_name(name)].takes
    given = {key: value for key, value in asked.items() if value is not None}
    for key in given.keys() - takes.keys():
        if key not in OWN_OPTIONS:
            raise unknown("option", key, OWN_OPTIONS)
        fix = " or ".join(option("method", other) for other in methods_that_take(key))
        raise DistalError(f"{name or 'the default method'} takes no {option(key)}. Leave that out, or give {fix}.")
    checks = {
        "min_samples": lambda value: checked_count("min_samples", value, rows),
        "neighbours": lambda value: checked_count("neighbours", value, math.inf),
        "max_steps": lambda value: checked_count("max_steps", value, math.inf),
        "resolution": _checked_resolution,
        "recall": checked_recall,
    }
    found = {key: checks[key](value) for key, value in {**takes, **given}.items() if value is not None}
    return {key: value for key, value in found.items() if value is not None}


def _checked_resolution(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise DistalError(
            f"{option('resolution', value)} is not a resolution. Give a number above 0: the higher, the more clusters."
        )
    return float(value)
