"""Maps of a space's rows, with the columns that describe them, and new rows placed on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from distal.analysis.pcoa import Ordination, Projection, pcoa
from distal.analysis.row_map import RowMap, axes_frame
from distal.cluster.profile import with_columns
from distal.engine.source import Floats
from distal.errors import DistalError, named
from distal.intake import new_rows
from distal.measured import MeasuredTable
from distal.tables.alignment import per_row
from distal.tables.table import Table

M = TypeVar("M", bound=RowMap)


def annotated(found: M, space: MeasuredTable) -> M:
    """Return a map of a space's rows with its index, id and kept columns."""
    return replace(found, coordinates=_beside(found.coordinates, space.rows, space.kept))


def _beside(axes: pd.DataFrame, rows: Table, kept: list[str]) -> pd.DataFrame:
    """Return the axes, then the id unless it is the index, and then the kept columns."""
    table, own = rows.frame(copy=False), set(rows.by_label().columns)
    table = table[[name for name in table.columns if name in kept or name not in own]]
    table = with_columns(table, {str(name): axis.to_numpy() for name, axis in axes.items()})
    return table[[*axes.columns, *table.columns[: -axes.shape[1]]]].set_axis(rows.result_index().copy())


@dataclass(frozen=True, eq=False, repr=False)
class PrincipalCoordinates(Ordination):
    """The result of `Space.pcoa`: axes on which new rows can be placed."""

    space: MeasuredTable = field(repr=False)

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self.space.source, self)

    def place(self, new: Any) -> pd.DataFrame:
        """Return the coordinates of new rows on these axes, which they do not move. A fitted row lands on itself.

        Parameters
        ----------
        new : table, array or path
            Rows, which are matched to the fitted columns and scaled as the fitted rows were. For a precomputed matrix,
            the distances from each new row to the fitted rows: a frame's columns are matched by label.

        Examples
        --------
        >>> import distal
        >>> distal.fit({"x": [0, 1, 5]}, "manhattan").pcoa(1).place({"x": [6]}).round(9)
           PCo1
        0   4.0
        """
        if self.space.recipe is None:
            points = self._projection.of_distances(_given_distances(self.space, new))
            return axes_frame(points, "PCo", new.index.copy() if isinstance(new, pd.DataFrame) else None)
        rows = new_rows(self.space, new)
        points = self._projection.of_rows(rows.source, rows.fitted)
        return _beside(axes_frame(points, "PCo"), rows.rows, rows.carried)


def _given_distances(space: MeasuredTable, new: Any) -> Floats:
    """Return new rows by fitted rows, from a matrix of the same kind as the precomputed one."""
    what = "a precomputed matrix has no measure for new rows, so place takes their distances to the fitted rows"
    if isinstance(new, pd.Series):
        new = new.to_frame().T
    if isinstance(new, pd.DataFrame):
        places = per_row(space.rows, pd.Series(np.arange(new.shape[1]), new.columns), "the new distances")
        new = new.iloc[:, places.to_numpy()]
    try:
        cells = np.atleast_2d(np.asarray(new, float))
    except (TypeError, ValueError):
        raise DistalError(f"{what}. Give a frame or an array of numbers.") from None
    if cells.shape[1:] != (len(space),):
        raise DistalError(f"{what}. Give a column for each of those {len(space):,}, not the shape {cells.shape}.")
    plain = 1 - cells if space.measure.complement else cells
    if len(bad := np.argwhere(~np.isfinite(plain) | (plain < -1e-9))):
        row, column = bad[0]
        raise DistalError(
            f"new {named('row', [row], getattr(new, 'index', None) if hasattr(new, 'iloc') else None)} has "
            f"{cells[row, column]} for {named('row', [column], space.labels)}. Give a number of the same kind as those "
            "in the fitted matrix."
        )
    return np.asarray(space.measure.finished_values(np.maximum(plain, 0)) if space.measure.complement else cells)


def principal_coordinates(space: MeasuredTable, k: int) -> PrincipalCoordinates:
    """Return the first k principal coordinates of a space's rows."""
    return PrincipalCoordinates(**vars(annotated(pcoa(space.source, k), space)), space=space)
