"""Heat maps of the distances and of the data, with similar rows together."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from distal.analysis.row_values import some_rows
from distal.analysis.sampling import lenient
from distal.analysis.wording import counted
from distal.engine.source import Floats, Positions
from distal.errors import DistalError
from distal.formulas.sequences import Sequences
from distal.plot.abbreviation import shortened
from distal.plot.arrangement import Arrangement, thinned
from distal.plot.canvas import Margin, caption, drawing
from distal.plot.colours import GAP, KEPT, Groups
from distal.plot.lettering import name_ticks, tag
from distal.plot.summary import scaling
from distal.plot.trees import branches, height_for
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.series import at_steps, is_series

#: The most columns in a heat map of the data, and the most strips beside it, apart from that of the clusters.
_MAX_COLUMNS, _MAX_STRIPS = 400, 5

#: What a strip beside the rows shows: groups, or numbers on a scale.
_Key = Groups | ScalarMappable


def distances(arrangement: Arrangement, ax: Axes | None = None, *, cmap: Any = "YlGnBu_r") -> Axes:
    """Draw the ordered matrix of distances. Clusters show as dark squares on the diagonal."""
    space, rows, clusters = arrangement.space, thinned(arrangement.rows), arrangement.clusters
    n, square = len(rows), lenient(space.source).take(rows).matrix()
    side = height_for(n, 3.5)
    with drawing(ax, side, side) as ax:
        known = square[np.isfinite(square)]
        # A few far rows would otherwise take the whole scale, and leave all other pairs one colour.
        top = min(float(known.max(initial=0)), 1.5 * float(np.quantile(known, 0.99)) or np.inf) if known.size else 1
        image = _draw_values(ax, square, cmap, Normalize(0, top or 1), (0, n, n, 0))
        edge = 0.0 if clusters is None else 0.028 * n
        if clusters is not None:
            colours = to_rgba_array(clusters.colours()[clusters.codes[rows]].tolist())
            _paint(ax, colours[:, None], (-edge, -edge / 4, n, 0))
            _paint(ax, colours[None], (0, n, -edge / 4, -edge))
            if len(borders := _borders(clusters, rows)):
                ax.hlines(borders, -edge, n, colors="white", linewidth=1.2)
                ax.vlines(borders, -edge, n, colors="white", linewidth=1.2)
        ax.set(xlim=(-edge, n), ylim=(n, -edge))
        ax.spines[:].set_visible(False)
        name_ticks(ax, "x", space.labels[rows])
        name_ticks(ax, "y", space.labels[rows])
        caption(ax, "Distances between rows", f"{space.measure.name}, {arrangement.extent(n)}")
        margin = Margin(ax)
        margin.scale("distance", image, "max" if known.max(initial=0) > top else "neither")
        if clusters is not None:
            margin.groups("cluster", clusters)
        if known.size < square.size:
            margin.legend("", [Patch(facecolor=GAP)], ["undefined"])
    return ax


def data(arrangement: Arrangement, ax: Axes | None = None, *, cmap: Any = None) -> Axes:
    """Draw the measured values beside their tree, with a strip of colour for the clusters and for each kept column."""
    space, rows, n = arrangement.space, thinned(arrangement.rows), len(arrangement.rows)
    strips = _strips(arrangement, rows)
    values, columns = _values(arrangement, rows, [name for name, _, _ in strips[arrangement.clusters is not None :]])
    width = len(columns)
    # These widths are in inches, but x counts columns, so the tree and the strips stand at negative x.
    body, tree = float(np.clip(0.3 * width, 2.2, 7.2)), 0.0 if arrangement.linkage is None else 1.3
    step, whole = 0.17 * width / body, body + tree + 0.17 * len(strips)
    with drawing(ax, whole, height_for(n, 2.5)) as ax:
        norm, palette, extend = _colour_scale(values)
        image = _draw_values(ax, values, cmap or palette, norm, (0, width, n, 0))
        left = -step * len(strips)
        for place, (name, colours, _) in enumerate(strips):
            start = left + place * step
            _paint(ax, colours[:, None], (start, start + 0.8 * step, n, 0))
            foot = (start + 0.4 * step, n)
            tag(ax, shortened(name), foot, (0, -3), rotation=90, ha="center", va="top", style="italic")
        if arrangement.linkage is not None:
            scale = -0.96 * tree * width / body / (arrangement.linkage[:, 2].max() or 1)
            branches(ax, arrangement, arrangement.linkage, left - 0.15 * step, scale)
        if arrangement.clusters is not None:
            borders = _borders(arrangement.clusters, arrangement.rows)
            ax.hlines(borders, left, width, colors="white", linewidth=1.2)
        ax.set(xlim=(width - whole * width / body, width), ylim=(n, 0))
        ax.spines[:].set_visible(False)
        ax.yaxis.tick_right()
        name_ticks(ax, "x", columns, body / whole)
        name_ticks(ax, "y", space.labels[arrangement.rows])
        across = counted(len(space.columns), "column") if width < _MAX_COLUMNS else f"the {width} most varied columns"
        if is_series(space.values):
            across = f"up to {counted(int(space.values.numbers.max()), 'step')}"
        caption(ax, "The data, as measured", f"{arrangement.extent(len(rows))}, {across}")
        margin = Margin(ax)
        margin.scale("place in range" if space.measure.divides_by_range else scaling(space) or "value", image, extend)
        if np.isnan(values).any():
            margin.legend("", [Patch(facecolor=GAP)], ["gap"])
        for name, _, key in strips:
            margin.groups(name, key) if isinstance(key, Groups) else margin.scale(name, key)
    return ax


def _draw_values(
    ax: Axes, values: Floats, cmap: Any, norm: Normalize, box: tuple[float, float, float, float]
) -> AxesImage:
    colours = colormaps.get_cmap(cmap).with_extremes(bad=GAP)
    # Smoothing is right only where several cells share a pixel; elsewhere it would blur few columns into each other.
    smoothing = "auto" if min(values.shape) > 300 else "nearest"
    return ax.imshow(values, colours, norm, aspect="auto", extent=box, origin="upper", interpolation=smoothing)


def _paint(ax: Axes, colours: Floats, box: tuple[float, float, float, float]) -> None:
    ax.imshow(colours, aspect="auto", extent=box, origin="upper", interpolation="nearest")
    ax.grid(False)


def _borders(clusters: Groups, rows: Positions) -> Positions:
    """Return the places where one cluster ends and the next begins, unless lines there would hide the picture."""
    borders = np.flatnonzero(np.diff(clusters.codes[rows])) + 1
    # Two lines would cover a row that lies among those of another cluster.
    in_one_piece = len(borders) < len(np.unique(clusters.codes[rows]))
    return borders if in_one_piece and len(borders) < 20 else borders[:0]


def _values(arrangement: Arrangement, rows: Positions, apart: list[Any]) -> tuple[Floats, list[Any]]:
    """Return the rows' values and the names of their columns: all but those shown apart, or those that vary most."""
    space = arrangement.space
    if space.values is None:
        raise DistalError("a precomputed matrix has no data to draw. Plot 'heatmap', which shows the distances.")
    if is_series(space.values):
        return _steps(space.values.sequences[0][rows])
    if isinstance(space.values, AlignedSequences):
        sites = (planes := space.values[rows].planes()).varying()
        sites = sites[:: -(-len(sites) // _MAX_COLUMNS)]
        return planes.columns_at(sites).unpacked().astype(np.float64), [space.columns[site] for site in sites]
    values = some_rows(space.values, rows)
    chosen = np.flatnonzero([name not in apart and space.types[name] != "text" for name in space.columns])
    if not len(chosen):
        raise DistalError("text has no values to draw. Plot 'heatmap', which shows the distances.")
    if len(chosen) > _MAX_COLUMNS:
        chosen = np.sort(chosen[np.argsort(-_variation(values)[chosen], kind="stable")[:_MAX_COLUMNS]])
    values = values[:, chosen]
    values = (values if isinstance(values, np.ndarray) else values.toarray()).astype(np.float64)
    if space.measure.divides_by_range:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        values = (values - low) / np.where(high > low, high - low, 1)
    return values, [space.columns[column] for column in chosen]


def _steps(series: Sequences) -> tuple[Floats, list[Any]]:
    """Return evenly spaced steps of some series, one channel after the other, and their names."""
    longest, channels = int(series.lengths.max()), series.items.shape[1]
    steps = np.arange(0, longest, -(-longest // max(1, (_MAX_COLUMNS - 1) // channels)))
    names = [f"{step}" if channels == 1 else f"{step}, channel {at}" for at in range(channels) for step in steps]
    return at_steps(series, steps).reshape(len(series), -1).astype(np.float64), names


def _variation(values: Any) -> Floats:
    """Return each column's mean step between rows that are far apart in the order, for dense and sparse rows alike."""
    half = values.shape[0] // 2
    steps = abs(values[:half].astype(np.float32) - values[half : 2 * half].astype(np.float32))
    return np.asarray(np.nansum(steps, axis=0) if isinstance(steps, np.ndarray) else steps.sum(axis=0)).ravel()


def _colour_scale(values: Floats) -> tuple[Normalize, str, str]:
    """Return the range of the colours, their map, and which of its ends stand for all values beyond."""
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = np.quantile(known, [0.01, 0.99]) if known.size > 1000 else (known.min(), known.max())
    if low == high:
        low, high = known.min(), known.max()
    signed = low < 0 < high
    low, high = (min(low, -high), max(high, -low)) if signed else (low, high)
    ends = ("neither", "min", "max", "both")[int(known.min() < low) + 2 * int(known.max() > high)]
    return Normalize(low, high if high > low else low + 1), "RdBu_r" if signed else "YlGnBu", ends


def _strips(arrangement: Arrangement, rows: Positions) -> list[tuple[Any, Floats, _Key]]:
    """Return the name, the rows' colours and the key of each strip: the clusters, then kept and nominal columns."""
    space, used = arrangement.space, 0
    keys: list[tuple[Any, Floats, _Key]] = []

    def grouped(name: Any, groups: Groups) -> tuple[Any, Floats, _Key]:
        return name, to_rgba_array(groups.colours()[groups.codes[rows]].tolist()), groups

    nominal = [name for name in space.columns if space.types.get(name) == "nominal"]
    # A scale of colours would give categories an order that they lack, so they have strips too if other columns remain.
    for name in [*space.kept, *nominal * (not {*space.types.values()} <= {"nominal", "text"})]:
        column = space.interpreted_table[name]
        column = column.astype(str).where(column.notna()) if column.dtype == object else column
        if (levels := column.nunique()) > len(KEPT) and name not in nominal and pd.api.types.is_numeric_dtype(column):
            numbers = np.ma.masked_invalid(column.to_numpy(float, na_value=np.nan))
            colours = colormaps["RdPu"].with_extremes(bad=GAP)
            scale = ScalarMappable(Normalize(numbers.min(), numbers.max()), colours)
            keys.append((name, np.asarray(scale.to_rgba(numbers[rows])), scale))
        elif 0 < levels <= max(len(KEPT), min(50, len(column) // 2)):
            # Strips take colours that the earlier ones have not, while there are enough.
            used = used if used + levels < len(KEPT) else 0
            keys.append(grouped(name, Groups.of(column, KEPT[used:])))
            used += levels
        if len(keys) == _MAX_STRIPS:
            break
    return keys if arrangement.clusters is None else [grouped("cluster", arrangement.clusters), *keys]
