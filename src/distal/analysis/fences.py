"""Wild values in new rows, where the distance cannot show them.

A bounded measure gives a fill value of 1e9 little more than any other difference, and scaling turns a column that was
constant into 0 whatever it holds. Such rows look ordinary, so their values are compared with the fitted ones instead.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial, reduce
from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distal.analysis.row_values import some_rows
from distal.engine.source import Source
from distal.formulas.measure import Measure
from distal.tables.bits import Bits
from distal.tables.ragged import numbers_of
from distal.tables.recipe import Recipe
from distal.tables.summaries import Moments, TableBlocks, Vector
from distal.tables.table import Table, is_sparse, row_blocks, some_columns

Flags = NDArray[np.bool_]

#: A value is wild once it lies this many ranges outside the fitted values. Under Gower one is enough: the value is then
#: as different as it can be from every fitted row.
_WILD_RANGES = 10
#: Where a measure ignores the size of a row, a wild value must also be this many times the row's median.
_WILD_RATIO_TO_MEDIAN = 1e4


@dataclass(frozen=True)
class _Fence:
    """For each column, the lowest and highest value that is not wild."""

    lower: Vector
    upper: Vector
    #: Whether a row that is large throughout is ordinary, as it is under cosine.
    relative: bool = False

    @classmethod
    def around(cls, moments: Moments, margin: Vector, types: list[str] | None) -> Self:
        """Return limits that lie `margin` outside the fitted values. Columns of categories have none."""
        margin = margin if types is None else np.where(np.equal(types, "numeric"), margin, inf)
        return cls(moments.low - margin, moments.high + margin)

    def crossed(self, values: Any) -> Flags:
        """Tell which rows have a value outside the fence."""
        wild, values = np.zeros(values.shape[0], bool), numbers_of(values)
        if values.shape[1] > len(self.lower):  # Under `absent`, new rows may bring columns of their own.
            values = some_columns(values, np.arange(len(self.lower)))
        if is_sparse(values):
            cells = values.tocoo()
            wild[cells.row[(cells.data < self.lower[cells.col]) | (cells.data > self.upper[cells.col])]] = True
        elif not isinstance(values, Bits):
            for rows in row_blocks(values.shape, 8):
                wild[rows] = ((values[rows] < self.lower) | (values[rows] > self.upper)).any(axis=1)
        for row in np.flatnonzero(wild) if self.relative else ():
            held = some_rows(values, np.array([row]))
            sizes = np.abs(held.data if is_sparse(held) else held[0])
            sizes = np.sort(sizes[sizes > 0])
            wild[row] = len(sizes) > 0 and sizes[-1] / _WILD_RATIO_TO_MEDIAN > sizes[(len(sizes) - 1) // 2]
        return wild


class Fences:
    """The limits past which a new value is wild, from the fitted rows as measured and as given.

    `given` is None where those rows are no longer held. `by_variance` says that constant columns were given weight 0.
    """

    def __init__(self, source: Source, recipe: Recipe, given: TableBlocks | None, by_variance: bool) -> None:
        self._source, self._types, self._by_variance = source, recipe.types, by_variance
        self._unscaled = replace(recipe, steps=(), used=None if by_variance else recipe.used)
        self._flattened: _Fence | None = None
        clips = any(step.hides_extremes for step in recipe.steps)
        flattens = any(step.flattens for step in recipe.steps)
        if given is not None and (clips or flattens or by_variance or source.measure.standardizes):
            with np.errstate(over="ignore"):
                rows = given.map(partial(self._unscaled.apply, notes=[]))
                moments = rows.summary(_moments)
                margin = _WILD_RANGES * (moments.high - moments.low) if clips else inf
                self._flattened = _Fence.around(moments, _unless_constant(moments, margin), self._unscaled.types)

    def state(self) -> dict[str, Any]:
        """Return the limits, for a model that is saved without the rows that they come from."""
        fences = {"flattened": self._flattened, "bounded": self._bounded}
        return {"by_variance": self._by_variance} | {name: fence and asdict(fence) for name, fence in fences.items()}

    @classmethod
    def restored(cls, source: Source, recipe: Recipe, state: dict[str, Any]) -> Self:
        """Return the limits whose `state` this is."""
        fences = cls(source, recipe, None, state["by_variance"])
        vars(fences).update({f"_{name}": state[name] and _Fence(**state[name]) for name in ("flattened", "bounded")})
        return fences

    @cached_property
    def _bounded(self) -> _Fence | None:
        measure = self._source.measure
        # A binary measure, Hamming included, takes values as categories, which have no size.
        if measure.highest == inf or measure.counts_matches:
            return None
        with np.errstate(over="ignore"):
            moments = reduce(Moments.merge, self._source.each(lambda rows: _moments(Table(rows.values))))
            return _for_bounded(measure, moments, self._types)

    def wild(self, source: Source, matched: Any) -> Flags:
        """Tell which new rows hold a wild value, given them as measured and as `matched`: a table, or partitions."""
        wild = np.zeros(len(source), bool)
        if fence := self._bounded:
            wild |= np.concatenate(source.each(lambda rows: fence.crossed(rows.values)))
        if matched is not None and (self._flattened or "ordinal" in (self._types or ())):
            test = partial(_wild_as_given, self._unscaled, self._flattened)
            wild |= test(matched) if isinstance(matched, Table) else np.concatenate(matched.each(test))
        return wild


def _moments(table: Table) -> Moments:
    return Moments.of(Table(numbers_of(table.cells)))


def _wild_as_given(unscaled: Recipe, fence: _Fence | None, table: Table) -> Flags:
    """Test the values that scaling flattens, and the numbers that an ordinal column clips to its end levels."""
    recipe = unscaled if table.is_frame else replace(unscaled, schema=None)
    wild = fence.crossed(recipe.apply(table, []).cells) if fence else np.zeros(len(table), bool)
    for column in recipe.schema.columns if recipe.schema else ():
        if column.type == "ordinal" and column.reading == "level" and column.name in recipe.names:
            import pandas as pd

            low, high = pd.to_numeric(pd.Series(column.levels), "coerce").agg(["min", "max"])
            values = pd.to_numeric(table.column(column.name), "coerce").to_numpy(float, na_value=np.nan)
            if low < high:
                wild |= (values < low - (high - low)) | (values > high + (high - low))
    return wild


def _unless_constant(moments: Moments, margin: Vector | float) -> Vector:
    """Return the margins. A constant column has no range, so its absolute value (or 1, if that is 0) stands in."""
    return np.where(moments.constant, _WILD_RANGES * np.where(moments.high == 0, 1, np.abs(moments.high)), margin)


def _for_bounded(measure: Measure, moments: Moments, types: list[str] | None) -> _Fence:
    if measure.divides_by_range:
        # Ranges that the user gave may be wider than the fitted values.
        ranges = np.asarray(measure.params[measure.learned_option], float)
        moments = replace(moments, low=np.fmin(moments.low, ranges[:, 0]), high=np.fmax(moments.high, ranges[:, 1]))
        return _Fence.around(moments, _unless_constant(moments, moments.high - moments.low), types)
    # These measures assume one unit for all columns. By its own range, an ordinary count of a rare species is wild.
    span = np.fmax.reduce(moments.high) - np.fmin.reduce(moments.low)
    fence = _Fence.around(moments, np.full(len(moments.low), _WILD_RANGES * span), types)
    return replace(fence, relative=measure.normalises)
