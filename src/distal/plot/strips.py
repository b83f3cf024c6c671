"""Columns of metadata as colours, for the strips beside a heat map and the points of a map. No matplotlib."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from distal.analysis.row_values import some_rows
from distal.clustered import ClusteredTable
from distal.engine.source import Floats
from distal.errors import option
from distal.measured import MeasuredTable
from distal.plot.colours import KEPT, KEPT_RAMPS, Groups, Ramp, along
from distal.tables.alignment import per_row
from distal.tables.roles import find_columns

#: Numbers with at most this many values are taken for the codes of groups.
_MAX_CODES = 10
#: Text with more levels than this is more likely to name the rows than to group them.
_MAX_LEVELS = 50


@dataclass(frozen=True, eq=False)
class Gradient:
    """Numbers, or dates as days since 1970, along a ramp of colours from `low` to `high`. NaN is a gap."""

    numbers: Floats
    low: float
    high: float
    ramp: Ramp
    dates: bool = False


@dataclass(frozen=True, eq=False)
class Strip:
    """A colour for each row of a table, or for each of its measured columns, in the table's own order."""

    name: Any
    key: Groups | Gradient

    def colours(self) -> NDArray[np.str_]:
        """Return each item's colour, as #rrggbb."""
        if isinstance(key := self.key, Groups):
            return key.colours()[key.codes]
        return along(key.ramp, (key.numbers - key.low) / (key.high - key.low))


class Palettes:
    """Hands out colours to the strips of one figure, so that no two share one while there are enough."""

    def __init__(self) -> None:
        self._colours = self._ramps = 0

    def strip(self, name: Any, column: "pd.Series[Any]", *, nominal: bool = False) -> Strip:
        """Colour a column: dates and numbers along a ramp, unless they are `nominal`, and others by level."""
        if not nominal and _is_quantity(column):
            self._ramps += 1
            return Strip(name, _gradient(column, KEPT_RAMPS[(self._ramps - 1) % len(KEPT_RAMPS)]))
        column = _as_levels(column)
        start = self._colours % len(KEPT)
        self._colours += min(column.nunique(), len(KEPT))
        return Strip(name, Groups.of(column, KEPT[start:] + KEPT[:start]))


def row_colours(space: MeasuredTable, clustering: ClusteredTable | None, colour: Any) -> Strip | None:
    """Return the colours of the rows: by a column, or by one value a row, or else by any clusters."""
    if clustering is not None and (colour is None or is_cluster(space, colour)):
        return Strip("cluster", Groups.of_clusters(clustering.labels))
    return None if colour is None else row_strip(space, colour, Palettes(), option("colour"))


def is_cluster(space: MeasuredTable, colour: Any) -> bool:
    """Tell whether `colour` asks for the clusters, and not for a column that is called so."""
    return isinstance(colour, str) and colour == "cluster" and colour not in (*space.kept, *space.columns)


def row_strip(space: MeasuredTable, given: Any, palettes: Palettes, what: str) -> Strip:
    """Return the strip of a kept or measured column, in its original units, or of one value a row."""
    name = find_columns([given], [*space.kept, *space.columns]).get(str(given)) if np.isscalar(given) else None
    if name is not None and name in space.interpreted_table:
        return palettes.strip(name, space.interpreted_table[name], nominal=space.types.get(name) == "nominal")
    if name is not None:  # The columns of an array, or of sparse rows or bits, may not be in the table.
        return palettes.strip(name, pd.Series(_measured_column(space, space.columns.index(name))))
    values = per_row(space.rows, given, what).infer_objects()
    return palettes.strip("" if values.name is None else values.name, values)


def _measured_column(space: MeasuredTable, position: int) -> Floats:
    blocks = np.array_split(np.arange(len(space)), 1 + len(space) * len(space.columns) // 10**7)
    parts = (some_rows(space.values, rows)[:, [position]] for rows in blocks)
    return np.concatenate([part if isinstance(part, np.ndarray) else part.toarray() for part in parts])[:, 0]


def describes(column: "pd.Series[Any]") -> bool:
    """Tell whether a column is worth a strip that nobody asked for. One of names, or with no values, is not."""
    levels = _as_levels(column).nunique()
    return _is_quantity(column) or 0 < levels <= max(_MAX_CODES, min(_MAX_LEVELS, len(column) // 2))


def _is_quantity(column: "pd.Series[Any]") -> bool:
    if column.dtype.kind not in "iufM":
        return False
    values = column.dropna().unique()
    fractions = column.dtype.kind == "f" and len(values) > 2 and bool((values.round() != values).any())
    return fractions or len(values) > _MAX_CODES


def _as_levels(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return values that sort, and read as they were typed: whole numbers beside gaps have no decimals."""
    if column.dtype == object or column.dtype.kind == "M":
        return column.astype(str).where(column.notna())
    return column.convert_dtypes() if column.dtype.kind == "f" and np.isfinite(column.dropna()).all() else column


def _gradient(column: "pd.Series[Any]", ramp: Ramp) -> Gradient:
    if dates := column.dtype.kind == "M":
        column = (column.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)
    numbers = column.to_numpy(float, na_value=np.nan)
    finite = numbers[np.isfinite(numbers)]
    return Gradient(numbers, float(finite.min()), float(finite.max()), ramp, dates)
