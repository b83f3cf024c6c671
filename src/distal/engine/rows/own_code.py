"""Rows measured by code of the measure's own: a tile that it brings, or a user's function of two rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.engine.rows.held import HeldRows
from distal.engine.rows.own_tiles import OwnTiles
from distal.engine.source import Floats, Positions
from distal.engine.tiles import FilledTiles, Tiles
from distal.errors import DistalError

if TYPE_CHECKING:
    from distal.engine.rows.numba_functions import CompiledFunction


def own_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for a measure that has no formula."""
    measure, job = y.measure, ((len(x), len(y)), y.dtype, y.options)
    if compiled := _compiled(x, y):
        return OwnTiles(x, y, compiled.tile, replace(y.options, threads=1) if compiled.serial else y.options)
    if measure.function:
        return FilledTiles(*job, 20_000, partial(_by_function, x, y), serial=True)
    return OwnTiles(x, y, measure.tile, y.options) if measure.tile else None


def _compiled(x: HeldRows, y: HeldRows) -> "CompiledFunction | None":
    """Return the tile of a function that Numba compiled, if the measure is one and it takes these rows."""
    function = y.measure.function
    if not type(function.func if isinstance(function, partial) else function).__module__.startswith("numba."):
        return None
    from distal.engine.rows.numba_functions import compiled_function

    first, second, gaps = x.dense(slice(0, 0)), y.dense(slice(0, 0)), x.facts.gaps or y.facts.gaps
    return y.remembered(("numba", first.dtype, gaps), lambda: compiled_function(y.fitted, first, second, gaps))


def _by_function(x: HeldRows, y: HeldRows, first: Positions, second: Positions) -> Floats:
    fitted, measure, weights = y.fitted, y.measure, y.fitted.weights
    assert measure.function
    function = partial(measure.function, **(dict(measure.params) | ({} if weights is None else {"w": weights})))

    def on_shared(u: Floats, v: Floats) -> Any:
        if np.count_nonzero(shared := ~(np.isnan(u) | np.isnan(v))) < fitted.min_overlap:
            return nan
        return function(u[shared], v[shared], **({} if weights is None else {"w": weights[shared]}))

    def listed(rows: HeldRows, positions: Positions) -> Iterator[Floats]:
        distinct, places = np.unique(positions, return_inverse=True)
        # These are copies, so the function cannot change the caller's rows.
        return map(list(rows.dense(distinct)).__getitem__, places.tolist())

    found = map(on_shared if x.facts.gaps or y.facts.gaps else function, listed(x, first), listed(y, second))
    return np.array([each if isinstance(each, float) else _as_number(each, measure.name) for each in found], float)


def _as_number(distance: Any, name: str) -> Any:
    if np.size(distance) != 1 or np.asarray(distance).dtype.kind not in "biuf":
        raise DistalError(f"the function {name} returned {distance!r}. Return one number for two rows.")
    return np.asarray(distance).item()
