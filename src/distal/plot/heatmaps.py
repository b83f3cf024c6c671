"""The heat map of the distances, with similar rows together, and what it shares with that of the data."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from distal.analysis.sampling import lenient
from distal.engine.source import Floats, Positions
from distal.errors import unknown
from distal.plot.arrangement import Arrangement, thinned
from distal.plot.canvas import caption, drawing, rgba
from distal.plot.colours import GAP, SEQUENTIAL, Groups
from distal.plot.data_map import checked_limits
from distal.plot.lettering import inches_for, name_ticks
from distal.plot.margin import Margin, colour_map

#: Past this many cells along a side, one may be under a dot wide in print.
_FINE_CELLS = 300
#: The most white lines between clusters.
_MAX_BORDERS = 30


def distances(
    arrangement: Arrangement,
    ax: Axes | None = None,
    *,
    cmap: Any = None,
    limits: Any = None,
    names: bool | None = None,
) -> Axes:
    """Draw the ordered matrix of distances. Clusters show as dark squares on the diagonal."""
    space, rows, clusters = arrangement.space, thinned(arrangement.rows), arrangement.clusters
    n, square = len(rows), lenient(space.source).take(rows).matrix()
    side, known = inches_for(n, 3.5, 7, names), square[np.isfinite(square)]
    # A few far rows would otherwise take the whole scale, and leave all other pairs one colour.
    top = min(float(known.max(initial=0)), 1.5 * float(np.quantile(known, 0.99)) or np.inf) if known.size else 1
    low, high = (0, top or 1) if limits is None else checked_limits(limits)
    with drawing(ax, side, side) as ax:
        image = draw_values(ax, square, cmap or colour_map(SEQUENTIAL[::-1]), Normalize(low, high))
        edge = 0.0 if clusters is None else 0.028 * n
        if clusters is not None:
            colours = clusters.colours()[clusters.codes[rows]]
            paint(ax, colours[:, None], (-edge, -edge / 4, n, 0))
            paint(ax, colours[None], (0, n, -edge / 4, -edge))
            if len(between := borders(clusters, rows)):
                ax.hlines(between, -edge, n, colors="white", linewidth=1.2)
                ax.vlines(between, -edge, n, colors="white", linewidth=1.2)
        ax.set(xlim=(-edge, n), ylim=(n, -edge))
        ax.spines[:].set_visible(False)
        name_ticks(ax, "x", space.labels[rows], names=names)
        name_ticks(ax, "y", space.labels[rows], names=names)
        caption(ax, "Distances between rows", f"{space.measure.name}, {arrangement.extent(n)}")
        margin = Margin(ax)
        margin.scale("distance", image, beyond(known.min(initial=low) < low, known.max(initial=high) > high))
        if clusters is not None:
            margin.groups("cluster", clusters)
        if known.size < square.size:
            margin.gaps("undefined")
    return ax


def beyond(below: Any, above: Any) -> str:
    """Name the ends of a colour bar that stand for all values past them."""
    return ("neither", "min", "max", "both")[bool(below) + 2 * bool(above)]


def draw_values(ax: Axes, values: Floats, cmap: Any, norm: Normalize) -> AxesImage:
    """Draw a cell for each value, with that of row i and column j centred on (j + 0.5, i + 0.5)."""
    if isinstance(cmap, str) and cmap not in colormaps:
        raise unknown("colour map", cmap, colormaps)
    colours, (n, width) = colormaps.get_cmap(cmap).with_extremes(bad=GAP), values.shape
    # Smoothing is right only where several cells share a pixel; elsewhere it would blur few columns into each other.
    smoothing = "auto" if min(n, width) > _FINE_CELLS else "nearest"
    return ax.imshow(
        values, colours, norm, aspect="auto", extent=(0, width, n, 0), origin="upper", interpolation=smoothing
    )


def paint(ax: Axes, colours: NDArray[np.str_], box: tuple[float, float, float, float]) -> None:
    """Fill a box, given as left, right, bottom and top, with a grid of colours."""
    ax.imshow(rgba(colours), aspect="auto", extent=box, origin="upper", interpolation="nearest")
    ax.grid(False)


def borders(clusters: Groups, rows: Positions) -> Positions:
    """Return the places where a cluster begins or ends, unless lines there would hide the picture."""
    codes = clusters.codes[rows]
    places = np.flatnonzero(np.diff(codes)) + 1
    # Two lines would cover a row that lies among those of another cluster.
    runs = codes[np.append(0, places)]
    in_one_piece = np.count_nonzero(runs >= 0) == len(np.unique(codes[codes >= 0]))
    return places if in_one_piece and len(places) < _MAX_BORDERS else places[:0]
