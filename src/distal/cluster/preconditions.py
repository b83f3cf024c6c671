"""What every method asks of its rows before it starts."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from distal.compiler.cpu import host
from distal.engine.formula_tiles import FormulaTiles
from distal.engine.local import Rows
from distal.engine.rows.routes import tiles_for
from distal.engine.source import Floats, Source
from distal.errors import DistalError, named, option


class TooFewRowsError(DistalError):
    """More clusters or picks were asked for than there are distinct rows."""


def defined(source: Source) -> Source:
    """Return the source set to raise for undefined pairs if it gives them NaN or infinity, which no method can use."""
    if source.options.undefined == "raise" or math.isfinite(float(source.options.undefined)):
        return source
    return source.with_undefined("raise")


def check_own_measure(source: Source, for_a_tree: bool) -> None:
    """Refuse a user's measure that a few rows show to be negative or, for a tree, a formula that is not symmetric."""
    if (measure := source.measure).builtin or len(source) < 2:
        return
    if for_a_tree and not source.symmetric and not measure.function:
        raise DistalError(
            f"{measure.name} gives a pair another distance each way round, and a tree needs one. Make the formula "
            f"symmetric, or use {option('method', 'kmedoids')}."
        )
    rows = np.arange(len(source))[:: -(-len(source) // 16)]
    square = source.take(rows).with_undefined(0).matrix()
    if square.min() < -1e-6 * np.abs(square).max():
        pair = named("row", rows[list(divmod(int(square.argmin()), len(rows)))], source.labels)
        raise DistalError(
            f"{measure.name} gives {square.min():g} for {pair}, and clusters need distances from 0 up. "
            "If it is a similarity S, return 1 - S."
        )


def pair_cost(source: Source) -> float:
    """Return about how many nanoseconds a distance takes; infinity where it is not worked out from rows at hand."""
    return source.tiles(source).cost if isinstance(source, Rows) else math.inf


def nominal_pair_cost(source: Source) -> float:
    """Like `pair_cost`, but as with 32-byte vectors on any processor, for a choice that the input alone must make."""
    if not isinstance(source, Rows):
        return math.inf
    tiles = tiles_for(source, source)
    return tiles.pair_cost * (host().vector_bytes / 32 if isinstance(tiles, FormulaTiles) else 1)


def is_boxed(source: Source) -> bool:
    """Tell whether a search has used a box tree, which costs far less than a sweep of all pairs."""
    return isinstance(source, Rows) and source.remembers("boxes")


def unit_of(values: Floats) -> float:
    """Return a power of two near the largest magnitude. Dividing by it is exact, and keeps squares in range."""
    largest = max(float(values.max()), -float(values.min()))
    if not math.isfinite(largest):
        raise too_large()
    return math.ldexp(0.5, math.frexp(largest)[1])


def too_large() -> DistalError:
    """Return the error for distances that overflow."""
    return DistalError(f"some distances are too large for their type. Scale the columns: {option('scale', 'zscore')}.")


def too_few(name: str, count: int, distinct: int) -> DistalError:
    """Return the error for more clusters or picks than there are distinct rows."""
    return TooFewRowsError(
        f"{option(name, count)} is more than the {distinct:,} distinct row{'s' * (distinct != 1)} to choose from. Rows "
        f"at distance 0 count as one, and a row with many gaps cannot be a centre. Ask for at most {distinct:,}."
    )


def checked_count(name: str, count: Any, rows: float) -> int:
    """Return a number of clusters or picks, which lies between 1 and the number of rows."""
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise DistalError(f"{option(name, count)} is not a count. Give a whole number from 1 up.")
    if int(count) > rows:
        raise DistalError(f"{option(name, int(count))} is more than the {rows:,} rows. Ask for at most that many.")
    return int(count)
