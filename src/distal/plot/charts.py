"""Silhouettes, scores by k, the PCoA scatter and column shares."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from distal.analysis.pcoa import pcoa
from distal.analysis.sampling import sample_rows
from distal.analysis.shares import explain
from distal.clustered import ClusteredTable
from distal.engine.source import Floats
from distal.errors import DistalError, option
from distal.measured import MeasuredTable
from distal.plot import summary
from distal.plot.abbreviation import shortened
from distal.plot.arrangement import extent
from distal.plot.canvas import Margin, caption, drawing, rule
from distal.plot.colours import CLUSTERS, FAINT, GAP, INK, MUTED, Groups
from distal.plot.lettering import SIZE, name_ticks, tag
from distal.plot.trees import height_for

#: The size of a chart, in inches.
_WIDTH, _HEIGHT = 4.6, 3.0
#: The most rows in a scatter: where coordinates come straight from the columns, and where they need every distance.
_MAX_ROWS_FROM_POINTS, _MAX_ROWS_FROM_DISTANCES = 20_000, 2500
#: The most rows that a scatter or a silhouette names, and the most columns with a bar of their own.
_MAX_LABELS, _MAX_BARS = 64, 20
#: Each cluster has a marker as well as a colour, so that the figure still reads when printed in grey.
_MARKERS = "os^DvP<X>h"


def silhouettes(
    clustering: ClusteredTable, widths: summary.Widths | None, ax: Axes | None = None, *, names: bool = True
) -> Axes:
    """Draw each row's silhouette width, by cluster and from the best placed to the worst."""
    if widths is None:
        raise DistalError(
            f"silhouettes need at least two clusters, and fewer clusters than rows. Give another {option('k')}."
        )
    clusters, values = Groups.of_clusters(clustering.labels), widths.values
    place = np.minimum(clusters.places()[widths.rows], len(clusters.shown))
    order, mean = np.lexsort((-values, place)), float(values.mean())
    order = order[place[order] < len(clusters.shown)] if clusters.scattered else order
    n = len(order)
    names = names and 0 < n <= _MAX_LABELS
    with drawing(ax, _WIDTH - 0.8, height_for(n, _HEIGHT) if names else _HEIGHT) as ax:
        starts = np.searchsorted(place[order], np.arange(len(clusters.key()) + 1))
        for (colour, _, _), start, stop in zip(clusters.key(), starts, starts[1:], strict=False):
            if stop > start:
                # Bars thinner than a pixel are drawn as one outline, through evenly spaced rows.
                edges = np.linspace(start, stop, min(stop - start, 600) + 1).astype(np.intp)
                ax.stairs(values[order][edges[1:] - 1], edges, orientation="horizontal", fill=True, color=colour, lw=0)
        ax.axvline(0, color=MUTED, linewidth=0.7)
        ax.axvline(mean, color=INK, linewidth=0.9, dashes=(5, 4))
        ax.set(xlim=(min(0, values.min()) - 0.03, 1), ylim=(n or 1, 0), yticks=[])
        ax.spines["left"].set_visible(False)
        if names:
            name_ticks(ax, "y", clustering.space.labels[widths.rows[order]])
        rule(ax, "x")
        detail = f"mean {mean:.2f} (dashed); {extent(n, len(clustering.space), clusters)}"
        caption(ax, "Silhouettes", detail, x="silhouette width")
        Margin(ax).groups("cluster", clusters)
    return ax


def scores(clustering: ClusteredTable, ax: Axes | None = None) -> Axes:
    """Draw the mean silhouette of each k that was tried."""
    found = summary.scores(clustering)
    if not len(found):
        raise DistalError(
            f"no number of clusters has a silhouette. Cluster with a range, as in {option('k', range(2, 9))}."
        )
    with drawing(ax, _WIDTH, _HEIGHT) as ax:
        ax.plot(found.index, found, "o-", color=CLUSTERS[0], markersize=5, markerfacecolor="white")
        if clustering.k in found.index:
            best = float(found[clustering.k])
            ax.plot(clustering.k, best, "o", color=CLUSTERS[5], markersize=9)
            tag(ax, f"k = {clustering.k}: {best:.2f}", (clustering.k, best), (0, 9), ha="center", fontsize=SIZE)
        low, high = found.index.min(), found.index.max()
        pad = max(0.8, 0.1 * (high - low))
        ax.set(xlim=(low - pad, high + pad), ylim=(min(0, 1.1 * found.min()), max(0.1, 1.2 * found.max())))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        rule(ax, "y")
        detail = f"{clustering.method}, {'higher is better' if len(found) > 1 else 'one k was tried'}"
        caption(ax, "Scores by number of clusters", detail, x="k", y="mean silhouette")
    return ax


def scatter(space: MeasuredTable, clustering: ClusteredTable | None = None, ax: Axes | None = None) -> Axes:
    """Draw the rows on their first two principal coordinates, with equal units on both."""
    quick = space.measure.geometry == "E" and 0 < len(space.columns) <= 500 and not space.source.lacking().any()
    rows = sample_rows(len(space), _MAX_ROWS_FROM_POINTS if quick else _MAX_ROWS_FROM_DISTANCES)
    ordination, n = pcoa(space.source.take(rows), 2), len(rows)
    points, named = ordination.coordinates.to_numpy(), n <= _MAX_LABELS
    style: dict[str, Any] = {
        "s": float(np.clip(600 / n**0.6, 2, 34)),
        "linewidths": 0,
        "alpha": 0.9 if n < 1000 else 0.6,
    }
    with drawing(ax, *((7.2, 5.2) if named else (_WIDTH, 3.6))) as ax:
        marks = []
        if clustering is None:
            ax.scatter(*points.T, color=CLUSTERS[0], **style)
        else:
            clusters = Groups.of_clusters(clustering.labels)
            codes = clusters.codes[rows]
            ax.scatter(*points[~np.isin(codes, [*clusters.shown, -1])].T, color=FAINT, **style)
            if (codes < 0).any():
                ax.scatter(*points[codes < 0].T, color=GAP, **style)
            style |= {"s": 22} if clusters.scattered else {}
            for group, colour, marker in zip(clusters.shown, clusters.palette, _MARKERS, strict=False):
                ax.scatter(*points[codes == group].T, color=colour, marker=marker, **style)
            key = zip(clusters.key(), _MARKERS[: len(clusters.shown)] + "oo", strict=False)
            marks = [Line2D([], [], color=colour, marker=marker, linestyle="", mew=0) for (colour, _, _), marker in key]
        ax.margins(0.1 if named else 0.04)
        ax.set_aspect("equal", adjustable="datalim")
        detail = f"{space.measure.name}, {extent(n, len(space))}"
        if ordination.most_negative < -0.01 * ordination.eigenvalues[0]:
            detail += f"; lowest eigenvalue {ordination.most_negative / ordination.eigenvalues[0]:.0%} of the first"
        x, y = (f"PCo{axis + 1} ({share:.1%})" for axis, share in enumerate(ordination.explained))
        caption(ax, "Principal coordinates", detail, x, y)
        if named:
            _name_points(ax, points, [shortened(label, 24) for label in space.labels[rows]])
        if marks:
            Margin(ax).groups("cluster", clusters, marks)
    return ax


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


def shares(space: MeasuredTable, ax: Axes | None = None) -> Axes:
    """Draw the columns with the largest shares of the distance."""
    every = explain(space.source, space.columns)
    top = every.round(12).nlargest(_MAX_BARS)
    with drawing(ax, _WIDTH - 0.4, max(0.19 * len(top), min(_HEIGHT, 0.6 * len(top)))) as ax:
        ax.axvline(1 / len(every), color=INK, linewidth=0.9, dashes=(5, 4))
        ax.barh(np.arange(len(top)) + 0.5, top, 0.7, color=CLUSTERS[0])
        for place, share in enumerate(top):
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
            tag(ax, f"{share:.1%}", (share, place + 0.5), (4, 0), va="center", bbox=box)
        ax.set(xlim=(0, 1.17 * top.max()), ylim=(len(top), 0))
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        name_ticks(ax, "y", top.index)
        which = f"the top {len(top)} of {len(every):,} columns" if len(top) < len(every) else space.measure.name
        caption(ax, "What drives the distance", f"{which}; dashed: equal shares", x=str(every.name))
    return ax
