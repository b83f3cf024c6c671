"""What the two-way heat map shows, for the figure and the report alike. No matplotlib."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from distal.analysis.wording import counted
from distal.cluster.hierarchy.lance_williams import RULES
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.tree import Tree
from distal.engine.local import measure_rows
from distal.engine.source import Floats, Positions
from distal.errors import DistalError, option, unknown
from distal.files.read.metadata import join_metadata
from distal.formulas.correlation import pearson
from distal.formulas.norms import euclidean
from distal.measured import MeasuredTable
from distal.plot.arrangement import MAX_ROWS, Arrangement, in_best_order, in_leaf_order, thinned
from distal.plot.colours import DIVERGING, SEQUENTIAL, Ramp, along
from distal.plot.seen_values import seen_values
from distal.plot.strips import Palettes, Strip, describes, row_strip
from distal.tables.conversion import interpreted
from distal.tables.roles import find_columns
from distal.tables.series import is_series
from distal.tables.table import listed

#: By default, the most columns of values.
MAX_COLUMNS = 400
#: The most strips that are drawn unasked on each side, apart from that of the clusters.
_MAX_STRIPS = 5
#: Under fewer rows than this, a correlation between two columns says little.
_MIN_ROWS_TO_CORRELATE = 4


@dataclass(frozen=True)
class ColourScale:
    """Values from `low` to `high` take the colours of `ramp`; `below` and `above` tell whether any lie beyond."""

    low: float
    high: float
    ramp: Ramp
    below: bool
    above: bool


@dataclass(frozen=True, eq=False)
class DataMap:
    """A table's values in drawing order, with their trees, strips and colours."""

    #: The order, tree and clusters of the rows. The tree is over all of `arrangement.rows`.
    arrangement: Arrangement
    #: The positions of the rows in `values`: `arrangement.rows`, or an evenly spaced sample of them.
    rows: Positions
    #: Rows by columns, as the measure sees them, with NaN for gaps; and what they are, such as "row z-score".
    values: Floats
    quantity: str
    scale: ColourScale
    #: The columns of `values`: their names, and their positions among the space's. Steps of series have no positions.
    names: list[Any]
    columns: Positions | None
    #: SciPy's Z for a tree whose leaf i is column i of `values`, if one was asked for; and how it was grown.
    column_linkage: Floats | None
    column_method: str
    #: Over all of the space's rows and columns, so take them at `rows` and `columns`. That of the clusters is first.
    row_strips: list[Strip]
    column_strips: list[Strip]
    #: Which rows and columns are shown, in words.
    extent: str


def data_map(
    arrangement: Arrangement,
    *,
    column_tree: bool = False,
    optimal_ordering: bool = False,
    column_metadata: Any = None,
    strips: Any = None,
    limits: Any = None,
    most_rows: int = MAX_ROWS,
    most_columns: int = MAX_COLUMNS,
) -> DataMap:
    """Work out a heat map of the data.

    `column_metadata` is a path or a table, with a row for each column's name. `strips` names the columns that get a
    strip, of that table or of the space. By default, the first few of each that are metadata or nominal do.
    """
    space, rows = arrangement.space, thinned(arrangement.rows, most_rows)
    row_strips, column_strips, left_out = _strips(space, _about_columns(space, column_metadata), strips)
    apart = [strip.name for strip in row_strips if space.types.get(strip.name) == "nominal"] * _has_quantities(space)
    values, names, columns, quantity, selection = seen_values(space, rows, most_columns, apart)
    linkage, method = None, ""
    if column_tree and len(names) > 1:
        tree, method = _column_tree(values, arrangement)
        tree = in_best_order(tree) if optimal_ordering else tree
        order, linkage = tree.order, in_leaf_order(tree)
        values, names = values[:, order], [names[at] for at in order]
        columns = None if columns is None else columns[order]
    if arrangement.clusters is not None:
        row_strips.insert(0, Strip("cluster", arrangement.clusters))
    extent = f"{arrangement.extent(len(rows))}, {selection or counted(len(names) + len(apart), 'column')}"
    extent += f"; {counted(left_out, 'more strip')} not drawn" if left_out else ""
    scale = colour_scale(values, limits)
    return DataMap(
        arrangement, rows, values, quantity, scale, names, columns, linkage, method, row_strips, column_strips, extent
    )


def colour_scale(values: Floats, limits: Any = None) -> ColourScale:
    """Return a scale between the limits or, by default, over all but the wildest values, and centred on 0 if signed."""
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    least, most = float(known.min()), float(known.max())
    if limits is not None:
        low, high = checked_limits(limits)
    else:
        low, high = np.quantile(known, [0.01, 0.99]).tolist() if known.size > 1000 else (least, most)
        low, high = (low, high) if low < high else (least, most)
        low, high = (min(low, -high), max(high, -low)) if low < 0 < high else (low, high)
        high = high if high > low else low + max(1, abs(low))
    ramp = DIVERGING if low < 0 < high else SEQUENTIAL
    if low < 0 < high and low != -high:  # 0 stays white, and the shorter side ends on a paler colour.
        ramp = tuple(along(ramp, 0.5 + 0.5 * np.linspace(low, high, 65) / max(-low, high)).tolist())
    return ColourScale(low, high, ramp, least < low, most > high)


def checked_limits(limits: Any) -> tuple[float, float]:
    """Return the two ends of a colour scale. One number stands for as far below 0 as above it."""
    try:
        low, high = (-float(limits), float(limits)) if np.isscalar(limits) else map(float, limits)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise DistalError(
            f"{option('limits', limits)} is not a range of values. Give the two ends of the colour scale, the lower "
            f"first, as in {option('limits', (-3, 3))}."
        )
    return low, high


def _has_quantities(space: MeasuredTable) -> bool:
    return not {*space.types.values()} <= {"nominal", "text"}


def _about_columns(space: MeasuredTable, given: Any) -> pd.DataFrame:
    """Return the metadata of each measured column, in their order."""
    if given is None or space.values is None:
        return pd.DataFrame()
    if is_series(space.values):
        raise DistalError(f"the steps of series have no names to describe. Leave out {option('column_metadata')}.")
    about, _ = join_metadata(given, space.columns, noun="column", name="column_metadata")
    return about.apply(interpreted) if isinstance(given, str | PathLike) else about


def _strips(space: MeasuredTable, about: pd.DataFrame, asked: Any) -> tuple[list[Strip], list[Strip], int]:
    """Return the strips of the rows and of the columns, and how many more there was no room for."""
    if asked is None:
        # A scale of colours would give categories an order that they lack, so they have strips if other columns remain.
        nominal = [name for name in space.columns if space.types[name] == "nominal"] * _has_quantities(space)
        beside = [name for name in (*space.kept, *nominal) if describes(space.interpreted_table[name])]
        above = [name for name, column in about.items() if describes(column) or about.shape[1] == 1]
        left_out = len(beside[_MAX_STRIPS:]) + len(above[_MAX_STRIPS:])
        beside, above = beside[:_MAX_STRIPS], above[:_MAX_STRIPS]
    else:
        own, known = [*space.kept, *space.columns], [*about.columns, *space.kept, *space.columns]
        found = find_columns(asked := listed(asked), list(dict.fromkeys(known)))
        for name in (name for name in asked if str(name) not in found):
            raise unknown(f"column for {option('strips')}:", name, known)
        names, left_out = [found[str(name)] for name in asked], 0
        beside, above = [name for name in names if name in own], [name for name in names if name in about]
    palettes = Palettes()
    column_strips = [palettes.strip(name, about[name]) for name in above]
    return [row_strip(space, name, palettes, option("strips")) for name in beside], column_strips, left_out


def _column_tree(values: Floats, arrangement: Arrangement) -> tuple[Tree, str]:
    """Cluster the columns as they are drawn: by Pearson if the rows are by a correlation, and else by Euclid."""
    source = arrangement.space.source
    correlate = source.measure.is_correlation and len(values) >= _MIN_ROWS_TO_CORRELATE
    measure, rule = pearson if correlate else euclidean, RULES.get(arrangement.method)
    # The rows' linkage serves, unless they have none, or it needs Euclidean distances and these are not.
    method = "average" if rule is None or (rule.centred and correlate) else arrangement.method
    # A gap takes its row's mean, which draws no two columns together, and leaves every pair a distance.
    known = np.ma.masked_invalid(values)
    filled = np.where(np.isfinite(values), values, known.mean(axis=1, keepdims=True).filled(0))
    options = replace(source.options, undefined=1, min_overlap=None, dtype=None)
    columns = measure_rows(np.ascontiguousarray(filled.T), measure, options)
    return Tree(quiet_linkage(columns, method), method, columns), f"{method} linkage, {measure.name}"
