"""The dendrogram, with its root on the left, and the branches that a heat map has too."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, NullFormatter

from distal.engine.source import Floats, Positions
from distal.errors import DistalError, option
from distal.plot.arrangement import Arrangement
from distal.plot.canvas import caption, drawing, rgba
from distal.plot.colours import GAP, INK, MUTED, Groups
from distal.plot.lettering import MAX_TICKS, inches_for, name_ticks
from distal.plot.margin import Margin
from distal.plot.scatter import draw_points
from distal.plot.strips import Strip, is_cluster, row_colours
from distal.plot.support_labels import label_support, support_shares

#: Only this many of the last merges are drawn. Each subtree below them, usually under a pixel high, is one line.
_MAX_MERGES = 5000
#: The group of a merge that has rows of several.
_MIXED = -2
_SUPPORT = ("au", "bp")


def node_places(linkage: Floats) -> Floats:
    """Return where each leaf, and then each merge, stands along the leaves. Leaf i is at i + 0.5."""
    places = (np.arange(len(linkage) + 1) + 0.5).tolist()
    for first, second in linkage[:, :2].astype(np.intp).tolist():
        places.append((places[first] + places[second]) / 2)
    return np.array(places)


def branches(
    ax: Axes,
    linkage: Floats,
    to_axes: Callable[[Floats, Floats], tuple[Floats, Floats]],
    clusters: Groups | None = None,
    rows: Positions | None = None,
    width: float = 1.2,
) -> None:
    """Draw a tree whose leaves are in order, at `to_axes(height, place)`, in the colours of these rows' clusters."""
    n, children = len(linkage) + 1, linkage[:, :2].astype(np.intp)
    groups = [_MIXED] * n if clusters is None else clusters.codes[rows].tolist()
    for first, second in children.tolist():
        # Rows in no cluster are not one group, even where they merge with each other.
        groups.append(groups[first] if groups[first] == groups[second] >= 0 else _MIXED)
    start = max(0, n - 1 - _MAX_MERGES)
    heights, places = np.concatenate([np.zeros(n + start), linkage[start:, 2]]), node_places(linkage)
    # Each child has its own elbow, in its own colour, so that a cluster of one row shows too.
    child, parent = children[start:].ravel(), np.repeat(np.arange(n + start, 2 * n - 1), 2)
    corners = [to_axes(heights[up], places[along]) for up, along in ((child, child), (parent, child), (parent, parent))]
    elbows, own = np.transpose(corners, (2, 0, 1)), np.array(groups)
    palette = rgba(np.array([*([] if clusters is None else clusters.colours()[:-1]), INK, GAP]))
    for part, group in ((elbows[:, :2], own[child]), (elbows[:, 1:], own[parent])):
        lines, colours = (list(part), group) if n <= MAX_TICKS else _one_line_each(part, group)
        ax.add_collection(LineCollection(lines, colors=palette[colours], linewidths=width, capstyle="projecting"))


def _one_line_each(segments: Floats, groups: Positions) -> tuple[list[Floats], Positions]:
    """Join each group's segments into one line that NaNs break, which is far quicker to write than so many."""
    broken, order = (
        np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan),
        np.argsort(groups, kind="stable"),
    )
    distinct, starts = np.unique(groups[order], return_index=True)
    return np.split(broken[order].reshape(-1, 2), 3 * starts[1:]), distinct


def colour_leaves(margin: Margin, leaves: Floats, rows: Positions, strip: Strip) -> None:
    """Put a point of the strip's colour on each leaf, and add their key."""
    ax = margin.ax
    size = float(np.clip((0.8 * ax.bbox.height * 72 / ax.figure.dpi / len(rows)) ** 2, 4, 30))
    margin.strip(strip, draw_points(ax, leaves, rows, strip, size))


def line_width(leaves: int, inches: float) -> float:
    """Return the points of a branch's width that leave white between so many leaves."""
    return float(np.clip(0.2 * 72 * inches / leaves, 0.5, 1.1))


def _merges_kept(linkage: Floats, labels: Positions) -> int:
    """Return how many merges lie under the highest cut that gives the leaves these labels; 0 if no cut does."""
    groups = labels.tolist()
    for first, second in linkage[:, :2].astype(np.intp).tolist():
        if groups[first] != groups[second]:
            break
        groups.append(groups[first])
    kept = len(groups) - len(labels)
    pieces = np.delete(groups, linkage[:kept, :2].astype(np.intp).ravel())
    return kept if np.count_nonzero(pieces >= 0) == labels.max() + 1 else 0


def dendrogram(
    arrangement: Arrangement,
    ax: Axes | None = None,
    *,
    colour: Any = None,
    log: bool = False,
    support: Any = None,
    seed: int = 0,
    names: bool | None = None,
) -> Axes:
    """Draw the tree, coloured by cluster, with a dashed line if the clusters are a cut of it."""
    linkage, n, clusters = arrangement.linkage, len(arrangement.rows), arrangement.clusters
    if linkage is None:
        raise DistalError(
            f"{arrangement.method} gives a partition, which has no tree to draw. Plot 'heatmap', or cluster with a "
            f"tree, such as {option('method', 'average')}."
        )
    heights, tall = linkage[:, 2], inches_for(n, 2.5, 5, names)
    supported = support_shares(arrangement.tree, n - 1, _SUPPORT, support, seed)
    strip = None if is_cluster(arrangement.space, colour) and clusters else row_colours(arrangement.space, None, colour)
    # A log axis has no 0, so the leaves, and any merges of equal rows, stand a little below the lowest other merge.
    floor = 0.7 * float(heights[heights > 0].min(initial=heights.max() or 1)) if log else 0.0
    with drawing(ax, 3.6 if supported is None else 6, tall) as ax:
        width = line_width(n, ax.bbox.height / ax.figure.dpi)
        branches(ax, linkage, lambda up, along: (np.maximum(up, floor), along), clusters, arrangement.rows, width)
        top = heights.max() or 1
        if log:
            _log_axis(ax, top / floor)
        ax.set(xlim=(top * (top / floor) ** 0.03 if log else 1.03 * top, floor), ylim=(n, 0))
        ax.spines["left"].set_visible(False)
        ax.yaxis.tick_right()
        name_ticks(ax, "y", arrangement.space.labels[arrangement.rows], names=names)
        ax.tick_params(axis="y", pad=3 if strip is None else 7)
        detail = f"{arrangement.ordering}, {arrangement.extent(n)}"
        quantity = "height" if arrangement.is_linkage else "mutual reachability"
        caption(ax, "Tree", detail, x=f"{quantity} ({arrangement.space.measure.name}{', log scale' * log})")
        margin = Margin(ax)
        if clusters is not None:
            # Refined clusters, and those that strays have joined, are no cut, so no line stands for them.
            inner = _merges_kept(linkage, clusters.codes[arrangement.rows])
            if 0 < inner < n - 1 and (kept := heights[:inner].max()) < (undone := heights[inner:].min()):
                cut = (max(kept, floor) * undone) ** 0.5 if log else (kept + undone) / 2
                ax.axvline(cut, color=MUTED, linewidth=0.7, dashes=(5, 4))
            margin.groups("cluster", clusters)
        if strip is not None:
            leaves = np.column_stack([np.full(n, floor), np.arange(n) + 0.5])
            colour_leaves(margin, leaves, arrangement.rows, strip)
        if supported is not None:  # From the top down, but for the root, which every resample has.
            nodes = np.column_stack([np.maximum(heights, floor), node_places(linkage)[n:]])
            label_support(margin, nodes[-2::-1], supported[-2::-1], _SUPPORT)
    return ax


def _log_axis(ax: Axes, ratio: float) -> None:
    """Give the heights a log axis, with plain numbers, for a range of this ratio."""
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 3, 5, 7) if ratio < 15 else (1, 2, 5) if ratio < 300 else (1,), numticks=8)
    )
    ax.xaxis.set_major_formatter(lambda height, _: f"{height:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.tick_params(which="minor", color=GAP, length=1.5)
