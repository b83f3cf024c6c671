"""Maps of the rows in a plane, coloured by cluster or by a column."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from distal.analysis.pcoa import pcoa
from distal.analysis.sampling import sample_rows
from distal.clustered import ClusteredTable
from distal.engine.source import Floats, Positions
from distal.measured import MeasuredTable
from distal.plot.abbreviation import abbreviated
from distal.plot.arrangement import extent
from distal.plot.canvas import caption, drawing, rgba
from distal.plot.colours import CLUSTERS, FAINT, GAP, INK, MUTED, Groups
from distal.plot.lettering import SIZE, check_names, tag
from distal.plot.margin import Margin
from distal.plot.strips import Strip, row_colours

#: The most rows in a map: where it needs only the columns or the neighbours, and where it needs every distance.
_MAX_ROWS, _MAX_ROWS_FROM_DISTANCES = 100_000, 2500
#: The most points that are named by default, and on request.
_MAX_LABELS, _MAX_LABELS_ASKED = 64, 300
#: Each group has a marker as well as a colour, so that the figure still reads when printed in grey.
_MARKERS = "os^DvP<X>h"


class _Plane(NamedTuple):
    """Some of a space's rows in a plane, with the words for it."""

    rows: Positions
    points: Floats
    title: str
    axes: tuple[str, str]
    #: How well the plane keeps the distances, if there is more to say than the axes do.
    fit: str = ""
    has_units: bool = True


def _pcoa(space: MeasuredTable) -> _Plane:
    quick = space.measure.geometry == "E" and 0 < len(space.columns) <= 500 and not space.source.lacking().any()
    rows = sample_rows(len(space), _MAX_ROWS if quick else _MAX_ROWS_FROM_DISTANCES)
    found = pcoa(space.source.take(rows), 2)
    x, y = (f"PCo{axis + 1} ({share:.1%})" for axis, share in enumerate(found.explained))
    fit = ""
    if found.most_negative < -0.01 * found.eigenvalues[0]:
        fit = f"lowest eigenvalue {found.most_negative / found.eigenvalues[0]:.0%} of the first"
    return _Plane(rows, found.points, "Principal coordinates", (x, y), fit)


def _nmds(space: MeasuredTable, **options: Any) -> _Plane:
    from distal.analysis.nmds.search import nmds

    rows = sample_rows(len(space), _MAX_ROWS_FROM_DISTANCES)
    found = nmds(space.source.take(rows), 2, **options)
    return _Plane(rows, found.points, "NMDS", ("NMDS1", "NMDS2"), f"stress {found.stress:.3f}")


def _tsne(space: MeasuredTable, **options: Any) -> _Plane:
    from distal.analysis.tsne import tsne

    rows = sample_rows(len(space), _MAX_ROWS)
    found = tsne(space.source.take(rows), 2, **options)
    return _Plane(rows, found.points, "t-SNE", ("tSNE1", "tSNE2"), has_units=False)


#: How each map is made, and the options that it takes.
PLANES: dict[str, tuple[Callable[..., _Plane], tuple[str, ...]]] = {
    "pcoa": (_pcoa, ()),
    "nmds": (_nmds, ("restarts", "seed")),
    "tsne": (_tsne, ("perplexity", "recall", "seed")),
}


def scatter(
    space: MeasuredTable,
    clustering: ClusteredTable | None,
    ax: Axes | None,
    kind: str,
    *,
    colour: Any = None,
    names: bool | None = None,
    **options: Any,
) -> Axes:
    """Draw the rows in a plane, with equal units on both axes."""
    strip = row_colours(space, clustering, colour)
    rows, points, title, axes, fit, has_units = PLANES[kind][0](space, **options)
    named = len(rows) <= _MAX_LABELS if names is None else names
    check_names(named and len(rows), _MAX_LABELS_ASKED)
    with drawing(ax, *((7.2, 5.2) if named else (4.8, 4))) as ax:
        marks = draw_points(ax, points, rows, strip, float(np.clip(900 / len(rows) ** 0.6, 1, 36)))
        if not has_units:
            ax.set(xticks=[], yticks=[])
        ax.margins(0.1 if named else 0.04)
        ax.set_aspect("equal", adjustable="datalim")
        caption(ax, title, f"{space.measure.name}, {extent(len(rows), len(space))}{'; ' * bool(fit)}{fit}", *axes)
        if named:
            _name_points(ax, points, abbreviated(space.labels[rows], 28))
        if strip is not None:
            Margin(ax).strip(strip, marks)
    return ax


def draw_points(ax: Axes, points: Floats, rows: Positions, strip: Strip | None, size: float) -> list[Line2D]:
    """Draw the points, those in no group beneath the others, and return a mark for each entry of their legend."""
    n = len(rows)
    # An outline keeps pale points in sight, but would darken a crowd. A crowd as one image keeps a PDF small.
    style: dict[str, Any] = {"s": size, "alpha": 0.9 if n < 1000 else 0.75}
    style |= {
        "linewidths": 0.3 if n < 1000 else 0,
        "edgecolors": INK,
        "rasterized": n > 5000,
        "zorder": 3,
        "clip_on": False,
    }
    if strip is None:
        ax.scatter(*points.T, color=CLUSTERS[0], **style)
        return []
    if not isinstance(groups := strip.key, Groups):
        order = np.argsort(~np.isnan(groups.numbers[rows]), kind="stable")
        ax.scatter(points[order, 0], points[order, 1], c=rgba(strip.colours()[rows[order]]), **style)
        return []
    codes = groups.codes[rows]
    layers = [
        (codes == group, groups.palette[at], _MARKERS[at % len(_MARKERS)]) for at, group in enumerate(groups.shown)
    ]
    if len(groups.shown) < len(groups.names):
        layers.append((~np.isin(codes, [*groups.shown, -1]), FAINT, "o"))
    if (groups.codes < 0).any():
        layers.append((codes < 0, GAP, "o"))
    for place, (chosen, colour, marker) in enumerate(layers):
        own = place < len(groups.shown)
        more = (
            {"s": max(22, style["s"])} if own and groups.scattered else {} if own else {"linewidths": 0, "zorder": 2.5}
        )
        ax.scatter(*points[chosen].T, facecolors=colour, marker=marker, **style | more)
    return [Line2D([], [], mfc=colour, marker=marker, linestyle="", mec=INK, mew=0.3) for _, colour, marker in layers]


def _name_points(ax: Axes, points: Floats, names: list[str]) -> None:
    """Label each point where the text overlaps least with others, with a leader line if that is far from it."""
    ax.autoscale_view()
    ax.apply_aspect()
    unit, spots = ax.figure.dpi / 72, ax.transData.transform(points)
    taken = [[*(spot - 3 * unit), *(spot + 3 * unit)] for spot in spots]
    turns = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 250, 290])
    ways = np.tile(np.column_stack([np.cos(turns), np.sin(turns)]), (4, 1))
    gaps = np.repeat([6, 12, 20, 30], len(turns))
    crowding = (np.linalg.norm(spots[:, None] - spots, axis=2) < 30 * unit).sum(axis=1)
    for row in np.argsort(-crowding, kind="stable"):
        text = tag(ax, names[row], points[row], (0, 0), ha="center", va="center", fontsize=SIZE - 1.5)
        # Hinting lengthens text at some resolutions.
        half = np.multiply(text.get_window_extent().size, [0.53, 0.5])
        edge = gaps[:, None] * unit * ways
        centres = spots[row] + edge + np.clip(2 * ways, -1, 1) * half
        low, high, others = centres - half - unit, centres + half + unit, np.array(taken)
        shared = np.minimum(high[:, None], others[:, 2:]) - np.maximum(low[:, None], others[:, :2])
        outside = np.maximum(0, ax.bbox.min - low).sum(axis=1) + np.maximum(0, high - ax.bbox.max).sum(axis=1)
        best = int((np.maximum(shared, 0).prod(axis=2).sum(axis=1) + 10 * outside + 0.2 * gaps).argmin())
        text.set_position((centres[best] - spots[row]) / unit)
        taken.append(list(Bbox([centres[best] - half, centres[best] + half]).extents))
        if gaps[best] > gaps[0]:
            ends = ax.transData.inverted().transform([spots[row], spots[row] + edge[best]])
            ax.add_artist(Line2D(*ends.T, color=MUTED, linewidth=0.4, zorder=0))
