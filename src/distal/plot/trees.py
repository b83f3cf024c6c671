"""The dendrogram, with its root on the left."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from distal.engine.source import Floats, Positions
from distal.errors import DistalError, option
from distal.plot.arrangement import Arrangement
from distal.plot.canvas import Margin, caption, drawing
from distal.plot.colours import MUTED
from distal.plot.lettering import MAX_TICKS, PITCH, name_ticks

#: Only this many of the last merges are drawn. Each subtree below them, usually under a pixel high, is one line.
_MAX_MERGES = 4000


def height_for(rows: int, least: float) -> float:
    """Return the inches in which every row's name is legible or, where they are too many to name, a page's worth."""
    return max(least, rows * PITCH * min(1, (60 / rows) ** 0.3)) if rows <= MAX_TICKS else 7.0


def branches(ax: Axes, arrangement: Arrangement, linkage: Floats, leaves: float = 0.0, scale: float = 1.0) -> None:
    """Draw the tree with leaf i at (`leaves`, i + 0.5), and a merge at x = `leaves` + `scale` * its height."""
    n, children, clusters = len(arrangement.rows), linkage[:, :2].astype(np.intp), arrangement.clusters
    places = (np.arange(n) + 0.5).tolist()
    groups = [-1] * n if clusters is None else clusters.codes[arrangement.rows].tolist()
    for first, second in children.tolist():
        places.append((places[first] + places[second]) / 2)
        groups.append(groups[first] if groups[first] == groups[second] else -1)
    start = max(0, n - 1 - _MAX_MERGES)
    x, y = leaves + scale * np.concatenate([np.zeros(n + start), linkage[start:, 2]]), np.array(places)
    # Each child has its own elbow, in its own colour, so that a cluster of one row shows too.
    child, parent = children[start:].ravel(), np.repeat(np.arange(n + start, 2 * n - 1), 2)
    corners = [(x[child], y[child]), (x[parent], y[child]), (x[parent], y[parent])]
    elbows, own = np.transpose(corners, (2, 0, 1)), np.array(groups)
    palette = np.array([MUTED] if clusters is None else [*clusters.colours()[:-1], MUTED])
    width = 1.2 if n <= MAX_TICKS else 0.5
    for part, group in ((elbows[:, :2], own[child]), (elbows[:, 1:], own[parent])):
        ax.add_collection(LineCollection(list(part), colors=palette[group], linewidths=width, capstyle="projecting"))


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


def dendrogram(arrangement: Arrangement, ax: Axes | None = None) -> Axes:
    """Draw the tree, coloured by cluster, with a dashed line if the clusters are a cut of it."""
    linkage, n, clusters = arrangement.linkage, len(arrangement.rows), arrangement.clusters
    if linkage is None:
        raise DistalError(
            f"{arrangement.method} gives a partition, which has no tree to draw. Plot 'heatmap', or cluster with a "
            f"tree, such as {option('method', 'average')}."
        )
    with drawing(ax, 3.6, height_for(n, 2.5) if n <= MAX_TICKS else 5) as ax:
        branches(ax, arrangement, linkage)
        heights = linkage[:, 2]
        ax.set(xlim=(1.03 * heights.max() or 1, 0), ylim=(n, 0))
        ax.spines["left"].set_visible(False)
        ax.yaxis.tick_right()
        name_ticks(ax, "y", arrangement.space.labels[arrangement.rows])
        detail = f"{arrangement.method} linkage, {arrangement.extent(n)}"
        caption(ax, "Tree", detail, x=f"height ({arrangement.space.measure.name})")
        if clusters is not None:
            # Refined clusters, and those that strays have joined, are no cut, so no line stands for them.
            inner = _merges_kept(linkage, clusters.codes[arrangement.rows])
            if 0 < inner < n - 1 and (kept := heights[:inner].max()) < (undone := heights[inner:].min()):
                ax.axvline((kept + undone) / 2, color=MUTED, linewidth=0.7, dashes=(5, 4))
            Margin(ax).groups("cluster", clusters)
    return ax
