"""The tables of `pdist` and `cdist` under a measure that only asks whether two values are equal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from distal.formulas.measure import Measure
from distal.tables.aligned_sequences import AlignedSequences, likely_alphabet, strings_in
from distal.tables.table import EXACT_INTEGERS, listed


def spells_gaps(table: Any) -> bool:
    """Tell whether a table holds text, in which a letter or a code can stand for a gap."""
    if strings_in(table):
        return True
    if isinstance(table, list | tuple):
        return any(isinstance(cell, str) for row in table[:1000] if np.iterable(row) for cell in row)
    dtypes = getattr(table, "dtypes", [getattr(table, "dtype", None)])
    return np.iterable(dtypes) and any(getattr(dtype, "kind", "O") in "OSU" for dtype in dtypes)


def as_alignments(given: Mapping[str, Any]) -> list[Any]:
    """Return the tables, with those that are lists of strings as aligned sequences in one alphabet."""
    tables = [
        table if (texts := strings_in(table)) is None else AlignedSequences.of(texts, getattr(table, "axes", [None])[0])
        for table in given.values()
    ]
    kinds = {(table.alphabet, table.shape[1]) for table in tables if isinstance(table, AlignedSequences)}
    if len(kinds) < 2 or len({sites for _, sites in kinds}) > 1:
        return tables
    alphabet = likely_alphabet(np.vstack([table.packed for table in tables]))
    return [replace(table, alphabet=alphabet) for table in tables]


def as_codes(tables: list[Any], given: list[Any], measure: Measure) -> list[Any]:
    """Replace text, objects and long integers by small numbers, which are equal where those are.

    `tables` are the `given` ones as arrays. Any that need no codes are returned as they are.
    """
    if not all(isinstance(table, np.ndarray) and table.dtype.kind in "biufOSU" for table in tables):
        return tables
    na, kinds = listed(measure.params.get("na")), {table.dtype.kind for table in tables}
    if kinds <= set("SU") and not measure.takes_genotypes:
        levels = np.unique(np.vstack(tables))
        return [levels.searchsorted(table) for table in tables]
    # An array of floats is exact as it is, but one made from a list or a frame may have rounded its integers.
    doubtful = (t for t, own in zip(tables, given, strict=True) if t.dtype.kind != "f" or t is not own)
    if not na and kinds <= set("biuf") and not any(has_large_numbers(table) for table in doubtful):
        return tables
    from distal.tables.alleles import coded

    if len({table.dtype for table in tables}) > 1 or "f" in kinds:
        tables = [_exactly(own, table) for own, table in zip(given, tables, strict=True)]
    return np.split(coded(np.vstack(tables), na, measure.takes_genotypes), np.cumsum(list(map(len, tables)))[:-1])


def _exactly(own: Any, table: Any) -> Any:
    """Return a table as objects, from its own cells if it is a list or a pandas frame."""
    if isinstance(own, list | tuple):
        return np.array(own, object)
    return own.astype(object).to_numpy() if hasattr(own, "iloc") else table.astype(object)


def has_large_numbers(values: Any) -> bool:
    """Tell whether an array has a number so large that float64 cannot tell it from the next integer."""
    if not values.size or values.dtype.kind == "b":
        return False
    return bool(max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None))) >= EXACT_INTEGERS)
