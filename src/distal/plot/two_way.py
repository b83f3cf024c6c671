"""The two-way heat map: the values, with strips and a tree on their left and above them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgb

from distal.analysis.wording import printable
from distal.engine.source import Floats, Positions
from distal.errors import option, unknown
from distal.plot.abbreviation import abbreviated
from distal.plot.arrangement import Arrangement, runs
from distal.plot.canvas import caption, drawing
from distal.plot.colours import INK, MUTED, Groups
from distal.plot.data_map import DataMap
from distal.plot.heatmaps import beyond, borders, draw_values, paint
from distal.plot.lettering import HANGING, PITCH, SIZE, check_names, inches_for, name_ticks, tag
from distal.plot.margin import Margin, colour_map
from distal.plot.strips import Strip
from distal.plot.trees import branches, line_width
from distal.tables.table import listed

#: In inches: the depth of the rows' tree, of the columns' tree, and of a strip with the space after it.
_ROW_TREE, _COLUMN_TREE, _STRIP = 1.15, 0.85, 0.18
#: The share of its depth that a strip fills.
_FILLED = 0.82
#: Cells of at least this many inches each way have a thin white line between them.
_RULED_CELL = 0.12
#: A run of columns in one group has its name written on the strip, if that fits and the run is this many inches long.
_NAMED_RUN = 0.35
#: The most clusters of a partition that each have their tree drawn.
_MAX_SUBTREES = 30


def two_way(
    content: DataMap,
    ax: Axes | None,
    *,
    cmap: Any = None,
    names: bool | None = None,
    mark: Any = None,
    stability: Floats | None = None,
) -> Axes:
    """Draw the heat map. x counts its columns and y its rows, so the trees and strips stand at negative x and y."""
    arrangement, (n, width) = content.arrangement, content.values.shape
    marked = listed(mark)
    row_names = False if marked else names
    wide = inches_for(width, float(np.clip(0.3 * width, 2.2, 5.4)), 6.4, names)
    tall = inches_for(n, 2.5, 6.4, row_names)
    left = _ROW_TREE * bool(_row_trees(arrangement)) + _STRIP * len(content.row_strips)
    top = _COLUMN_TREE * (content.column_linkage is not None) + _STRIP * len(content.column_strips)
    with drawing(ax, left + wide, top + tall) as ax:
        scale = content.scale
        image = draw_values(ax, content.values, cmap or colour_map(scale.ramp), Normalize(scale.low, scale.high))
        _beside_rows(ax, content, width / wide, tall)
        _above_columns(ax, content, n / tall, wide)
        if min(wide / width, tall / n) >= _RULED_CELL:
            ax.hlines(np.arange(1, n), 0, width, colors="white", linewidth=0.4)
            ax.vlines(np.arange(1, width), 0, n, colors="white", linewidth=0.4)
        if (clusters := arrangement.clusters) is not None:
            between = borders(clusters, content.rows)
            # The lines leave at least half of the smallest cluster in sight.
            weight = min(1.8, 36 * tall / n * np.diff([0, *between, n]).min())
            start = -_STRIP * len(content.row_strips) * width / wide
            ax.hlines(between, start, width, colors="white", linewidth=weight)
        ax.set(xlim=(-left * width / wide, width), ylim=(n, -top * n / tall))
        ax.spines[:].set_visible(False)
        ax.yaxis.tick_right()
        name_ticks(ax, "x", content.names, wide / (left + wide), names)
        name_ticks(ax, "y", arrangement.space.labels[content.rows], tall / (top + tall), row_names)
        caption(ax, "The data, as measured", f"{content.extent}\n{_methods(content)}")
        # On the user's axes, an inch of this layout is more or less than a real one.
        inch = ax.bbox.height / ax.figure.dpi / (top + tall)
        margin = Margin(ax, top * inch + 0.1 * bool(top), _mark_rows(ax, content, marked, tall * inch) if marked else 0)
        margin.scale(content.quantity, image, beyond(scale.below, scale.above))
        if np.isnan(content.values).any():
            margin.gaps()
        if clusters is not None:
            remarks = [] if stability is None else [f"stability {share:.2f}" for share in stability[clusters.shown]]
            margin.groups("cluster", clusters, remarks=remarks)
        for strip in (*content.column_strips, *content.row_strips[clusters is not None :]):
            margin.strip(strip)
    return ax


def _methods(content: DataMap) -> str:
    arrangement = content.arrangement
    rows = f"{arrangement.ordering}, {arrangement.space.measure.name}"
    if arrangement.linkage is None and _row_trees(arrangement):
        rows += ", average linkage within clusters"
    if content.column_method == rows:
        return f"rows and columns: {rows}"
    return f"rows: {rows}" + (f"; columns: {content.column_method}" if content.column_method else "")


def _beside_rows(ax: Axes, content: DataMap, per_inch: float, tall: float) -> None:
    """Draw the rows' strips and tree. An inch is `per_inch` columns."""
    arrangement, n, step = content.arrangement, len(content.rows), _STRIP * per_inch
    edge = -step * len(content.row_strips)
    titles = abbreviated(strip.name for strip in content.row_strips)
    for place, (strip, title) in enumerate(zip(content.row_strips, titles, strict=True)):
        start = edge + place * step
        paint(ax, strip.colours()[content.rows, None], (start, start + _FILLED * step, n, 0))
        foot = (start + _FILLED * step / 2, n)
        tag(ax, title, foot, (0, -3), fontweight="bold", **HANGING)
    # Clusters are numbered on their strip, so that it reads in grey too.
    for name, middle, length, ink in _run_names(content.row_strips[0], content.rows) if arrangement.clusters else ():
        if length * tall / n >= 0.12 and len(name) < 3:
            style = {"fontsize": SIZE - 0.5 - 1.5 * len(name), "fontweight": "bold", "color": ink}
            tag(ax, name, (edge + _FILLED * step / 2, middle), (0, 0), ha="center", va="center_baseline", **style)
    trees, leaves, base = _row_trees(arrangement), len(arrangement.rows), edge - (1 - _FILLED) * step
    reach = 0.95 * _ROW_TREE * per_inch / (max((linkage[:, 2].max() for linkage in trees.values()), default=0) or 1)

    def to_axes(first: int, heights: Floats, places: Floats) -> tuple[Floats, Floats]:
        return base - reach * heights, (first + places) * (n / leaves)

    for first, linkage in trees.items():
        rows = arrangement.rows[first : first + len(linkage) + 1]
        branches(ax, linkage, partial(to_axes, first), arrangement.clusters, rows, line_width(leaves, tall))


def _row_trees(arrangement: Arrangement) -> dict[int, Floats]:
    """Return the trees to draw, by their first row: that of all rows or, for a partition, one for each cluster."""
    if arrangement.linkage is not None:
        return {0: arrangement.linkage}
    assert arrangement.clusters
    codes = arrangement.clusters.codes[arrangement.rows]
    trees = {first: linkage for first, linkage in arrangement.subtrees.items() if codes[first] >= 0}
    return trees if len(trees) <= _MAX_SUBTREES else {}


def _above_columns(ax: Axes, content: DataMap, per_inch: float, wide: float) -> None:
    """Draw the columns' strips and tree. An inch is `per_inch` rows."""
    width, step = len(content.names), _STRIP * per_inch
    edge = -step * len(content.column_strips)
    titles = abbreviated(strip.name for strip in content.column_strips)
    for place, (strip, title) in enumerate(zip(content.column_strips, titles, strict=True)):
        start = edge + place * step
        paint(ax, strip.colours()[None, content.columns], (0, width, start + _FILLED * step, start))
        level, style = start + _FILLED * step / 2, {"ha": "center", "va": "center_baseline", "fontsize": SIZE - 2}
        tag(ax, title, (width, level), (3, 0), va="center", fontweight="bold")
        for name, middle, length, ink in _run_names(strip, np.asarray(content.columns)):
            if (inches := length * wide / width) >= _NAMED_RUN:
                text = tag(ax, name, (middle, level), (0, 0), color=ink, **style)
                if text.get_window_extent().width / ax.figure.dpi > 0.94 * inches:
                    text.remove()
    if (linkage := content.column_linkage) is not None:
        foot, reach = edge - (1 - _FILLED) * step, 0.94 * _COLUMN_TREE * per_inch / (linkage[:, 2].max() or 1)
        branches(ax, linkage, lambda heights, places: (places, foot - reach * heights), width=line_width(width, wide))


def _run_names(strip: Strip, items: Positions) -> Iterator[tuple[str, float, int, str]]:
    """Yield the name, middle and length of each run of one group along a strip, and an ink that reads on it."""
    if isinstance(groups := strip.key, Groups):
        codes, colours = groups.codes[items], groups.colours()
        for start, stop in runs(codes):
            if (code := codes[start]) >= 0:
                ink = INK if np.dot(to_rgb(colours[code]), [0.3, 0.59, 0.11]) > 0.56 else "white"
                yield printable(groups.names[code]), (start + stop) / 2, stop - start, ink


def _mark_rows(ax: Axes, content: DataMap, wanted: list[str], tall: float) -> float:
    """Name some of the rows, each joined to its place by a line. Return the inches that the names take."""
    from scipy.optimize import isotonic_regression

    arrangement, n = content.arrangement, len(content.rows)
    labels = arrangement.space.labels[arrangement.rows].to_flat_index().map(str)
    if lacking := [name for name in wanted if name not in labels]:
        raise unknown(f"row for {option('mark')}, among {arrangement.extent(len(labels))}:", lacking[0], labels)
    rows, pitch = np.flatnonzero(labels.isin(wanted)), 0.9 * PITCH * n / tall
    check_names(len(rows), int(n / pitch), option("mark"))
    # The places nearest to the rows that are a line apart, which is a monotone regression once the lines are taken off.
    own, offsets = (rows + 0.5) * n / len(labels), pitch * np.arange(len(rows))
    places = np.clip(isotonic_regression(own - offsets).x, pitch / 2, n - pitch * (len(rows) - 0.5)) + offsets
    leader = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "relpos": (0, 0.5), "shrinkA": 1, "shrinkB": 0}
    widest, edge = 0.0, len(content.names)
    for start, place, name in zip(own, places, abbreviated(labels[rows]), strict=True):
        text = tag(ax, name, (edge, start), (16, 0), va="center", arrowprops=leader)
        text.anncoords, text.xyann = ("offset points", "data"), (16, place)
        widest = max(widest, text.get_window_extent().width / ax.figure.dpi)
    return widest
