"""Sample distances that are saved with a model, to check that it is loaded with the same measure.

A file holds no code, and code changes with the version of Python. So a measure is recognised by its values.
"""

from typing import Any

import numpy as np

from distal.analysis.sampling import lenient, sample_pairs
from distal.engine.source import Floats, Source
from distal.formulas.signature import formula_values, probe_pairs

#: The fewest and the most pairs of fitted rows that a model keeps. Between these it has one for each row.
_WITNESS_PAIRS = 1000, 20_000


def agree(first: Floats, second: Floats) -> bool:
    """Tell whether distances differ only by rounding, as they may from one processor or library to another.

    A distance near 0 can lose half its digits to cancellation, so the typical distance counts towards the tolerance.
    """
    tolerance = 1e-7 if first.dtype == np.float64 else 1e-3
    known = abs(first[np.isfinite(first)])
    slack = tolerance * float(np.median(known)) if known.size else 0
    return first.shape == second.shape and np.allclose(first, second, tolerance, slack, equal_nan=True)


def witness(source: Source) -> dict[str, Any]:
    """Return what a user's measure gives for pairs of the fitted rows and, if it is a formula, of made-up rows.

    A plain function is never called on made-up rows, for which it may fail or never end.
    """
    first, second = sample_pairs(len(source), int(np.clip(len(source), *_WITNESS_PAIRS)))
    record: dict[str, Any] = {"first": first, "second": second, "distances": lenient(source).paired(first, second)}
    if source.measure.has_formula:
        pairs = probe_pairs(source.measure)
        record |= {"probes": pairs, "values": formula_values(source.measure, pairs)}
    return record


def matches_witness(record: dict[str, Any], source: Source) -> bool:
    """Tell whether the source's measure computes what the one of this `witness` did."""
    if ("probes" in record) != source.measure.has_formula:
        return False
    if "probes" in record:
        values = formula_values(source.measure, record["probes"])
        # Each probe has its own magnitude, so no tolerance can be shared among them.
        if not np.allclose(record["values"], values, 1e-9, 1e-13, equal_nan=True):
            return False
    return agree(record["distances"], lenient(source).paired(record["first"], record["second"]))
