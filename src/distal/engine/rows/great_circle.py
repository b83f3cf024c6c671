"""Places, measured by the register tile on their unit vectors.

Rounding those vectors shows where two places are very close, or nearly antipodes. So each row carries its degrees as
stats, and the tile redoes such a pair from them.
"""

from functools import lru_cache

import numpy as np

from distal.compiler.kernel import Doubles
from distal.engine.formula_tiles import FormulaTiles, Operand, Side
from distal.engine.rows.held import ALL, HeldRows, Index
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Tiles
from distal.formulas import sphere
from distal.formulas.expression import node
from distal.formulas.measure import Measure
from distal.pairwise.plan import Kind, Plan, dense_plan
from distal.pairwise.tile import PANEL_LIMIT

#: By the bytes in a value: how near a squared chord may come to 0, as a share of the squared lengths of its two
#: vectors, or to 4, before their rounding nears the promised error.
_ROUNDING_SHOWS = {4: 1e-5, 8: 1e-10}


def _degrees(rows: HeldRows, index: Index) -> tuple[Doubles, Doubles]:
    """Return the latitudes and the wrapped longitudes of some rows, in float64."""
    columns, latitude = rows.dense(index).astype(float).T, sphere.latitude_column(rows.fitted.columns)
    return columns[latitude], sphere.wrapped(columns[1 - latitude])


def sphere_points(rows: HeldRows) -> Floats:
    """Return places as points in space, so that the distance between two is their chord."""
    return sphere.radius_of(rows.measure) * sphere.unit_vectors(*_degrees(rows, ALL))


@lru_cache(16)
def _plan(measure: Measure, size: int) -> Plan:
    """A row's stats are its latitude, its longitude, and its part of the least squared chord that is accurate."""
    plan = dense_plan(measure, Kind(size))
    (*x, x_least), (*y, y_least) = ([node(side, tag=at) for at in range(3)] for side in ("x_stats", "y_stats"))
    (chord,) = plan.sums()
    suspect = (chord < x_least + y_least) | (chord > 4 - 4 * _ROUNDING_SHOWS[size])
    return plan._replace(suspect=suspect, careful=sphere.central_angle(x, y) * sphere.radius_of(measure))


def _operand(rows: HeldRows) -> Operand:
    degrees, stats = _degrees(rows, ALL), np.zeros((3, len(rows) + PANEL_LIMIT), rows.dtype)
    vectors, least = sphere.unit_vectors(*degrees), _ROUNDING_SHOWS[8]
    if rows.dtype == np.float32 and rows.fitted.origin.shape[0]:
        # From the Earth's centre, float32 would leave every pair within a city to be redone.
        vectors -= sphere.unit_vectors(*_degrees(rows.like(rows.fitted.origin, rows.fitted), ALL))
        least += _ROUNDING_SHOWS[4] * np.square(vectors).sum(axis=1)
    stats[:2, : len(rows)], stats[2, : len(rows)] = degrees, least
    return Operand(vectors.astype(rows.dtype, copy=False), stats)


def arc_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for distances along a sphere."""
    if y.measure.geometry != "arc":
        return None

    def side(rows: HeldRows) -> Side:
        return Side(len(rows), rows.remembered("unit vectors", lambda: _operand(rows)))

    return FormulaTiles(_plan(y.measure, y.dtype.itemsize), side(x), side(y), 3, y.fitted.constants(), y.options)


def arc_parts(rows: HeldRows, first: Positions, second: Positions) -> Floats:
    """Return, for listed pairs, the terms that their latitudes and longitudes add to the haversine."""
    parts = np.square(sphere.half_chords(_degrees(rows, first), _degrees(rows, second))[:2]).T
    return parts[:, ::-1] if sphere.latitude_column(rows.fitted.columns) else parts
