"""Silhouettes, scores by k and column shares."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from distal.analysis.shares import explain
from distal.clustered import ClusteredTable
from distal.errors import DistalError, option
from distal.measured import MeasuredTable
from distal.plot import summary
from distal.plot.arrangement import extent
from distal.plot.canvas import caption, drawing, rule
from distal.plot.colours import CLUSTERS, INK, MUTED, Groups
from distal.plot.lettering import SIZE, inches_for, name_ticks, tag
from distal.plot.margin import Margin

#: The size of a chart, in inches.
_WIDTH, _HEIGHT = 4.6, 3.0
#: The most rows that a silhouette plot names, and the most columns with a bar of their own.
_MAX_LABELS, _MAX_BARS = 64, 20


def silhouettes(
    clustering: ClusteredTable, widths: summary.Widths | None, ax: Axes | None = None, *, names: bool | None = None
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
    names = 0 < n <= _MAX_LABELS if names is None else names and n > 0
    with drawing(ax, _WIDTH - 0.8, inches_for(n, _HEIGHT, _HEIGHT, names) if names else _HEIGHT) as ax:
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
            name_ticks(ax, "y", clustering.space.labels[widths.rows[order]], names=True)
        rule(ax, "x")
        detail = f"mean {mean:.2f} (dashed); {extent(n, len(clustering.clustered), clusters)}"
        if left_out := len(clustering.space) - len(clustering.clustered):
            detail += f"; not the {left_out:,} in no cluster"
        caption(ax, "Silhouettes", detail, x="silhouette width")
        Margin(ax).groups("cluster", Groups.of_clusters(clustering.labels[clustering.clustered]))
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
