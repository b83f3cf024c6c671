"""A neighbour-joining tree, hung from the middle of its longest path, with branches as long as they are."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from distal.analysis.wording import counted
from distal.cluster.hierarchy.neighbour_joining import UnrootedTree
from distal.engine.source import Floats, Positions
from distal.measured import MeasuredTable
from distal.plot.arrangement import extent
from distal.plot.canvas import caption, drawing
from distal.plot.colours import FAINT, INK
from distal.plot.lettering import inches_for, name_ticks
from distal.plot.margin import Margin
from distal.plot.strips import Strip
from distal.plot.support_labels import label_support, support_shares
from distal.plot.trees import colour_leaves, line_width

#: For each node: its neighbours, and the branch to each, which is known by the node at its lower end.
_Links = list[dict[int, int]]


class _Hung(NamedTuple):
    """A tree as it hangs from one node."""

    #: The nodes from the top down, each before those under it.
    order: list[int]
    #: For each node: the one above it, or itself at the top; the branch to that; and its distance from the top.
    above: Positions
    branch: Positions
    depth: Floats


def phylogram(
    space: MeasuredTable,
    rows: Positions,
    tree: UnrootedTree,
    ax: Axes | None,
    strip: Strip | None,
    *,
    support: Any = None,
    seed: int = 0,
    names: bool | None = None,
) -> Axes:
    """Draw the tree of these rows, with a point of the strip's colour on each leaf."""
    n, hung = len(rows), _from_midpoint(tree)
    tall, shares = inches_for(n, 2.5, 7, names), support_shares(tree, n - 2, ("bp",), support, seed)
    leaves, x, y = np.array([node for node in hung.order if node < n]), hung.depth, _places(hung, n)
    corners = [(x[hung.above], y[hung.above]), (x[hung.above], y), (x, y)]
    with drawing(ax, 5, tall) as ax:
        width, right = line_width(n, ax.bbox.height / ax.figure.dpi), 1.03 * x.max() or 1
        ax.add_collection(LineCollection(list(np.transpose(corners, (2, 0, 1))), colors=INK, linewidths=width))
        ax.set(xlim=(-0.02 * right, right), ylim=(n, 0))
        ax.spines["left"].set_visible(False)
        ax.yaxis.tick_right()
        name_ticks(ax, "y", space.labels[rows[leaves]], names=names)
        if len(ax.get_yticks()):
            ax.hlines(y[:n], x[:n], right, colors=FAINT, linewidth=0.6, linestyles="dotted", zorder=0)
        detail = f"{extent(n, len(space))}, rooted at the midpoint"
        if negative := np.count_nonzero(tree.lengths < 0):
            detail += f"; {counted(int(negative), 'negative length')} drawn as 0"
        caption(ax, "Neighbour-joining tree", detail, x=f"path length ({space.measure.name})")
        margin = Margin(ax)
        if strip is not None:
            colour_leaves(margin, np.column_stack([x, y])[:n], rows, strip)
        if shares is not None:
            joins = np.array([node for node in hung.order[1:] if min(node, hung.branch[node]) >= n], np.intp)
            label_support(margin, np.column_stack([x, y])[joins], shares[hung.branch[joins] - n], ("bp",))
    return ax


def _from_midpoint(tree: UnrootedTree) -> _Hung:
    """Hang the tree from a new last node, halfway between the two leaves that are farthest apart."""
    n, root = len(tree), len(tree.parents)
    lengths = np.append(np.maximum(tree.lengths, 0), 0)
    links: _Links = [{} for _ in range(root)]
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        links[node][parent] = links[parent][node] = node
    first = int(_hang(links, lengths, 0).depth[:n].argmax())
    path = _hang(links, lengths, first)
    far = int(np.where(np.arange(n) == first, -1, path.depth[:n]).argmax())
    half = path.depth[far] / 2
    while path.depth[near := int(path.above[far])] > half:
        far = near
    # The new node cuts the branch from `near` to `far`. The near part's length is kept in the root's place.
    cut = links[near].pop(far)
    del links[far][near]
    lengths[root], lengths[cut] = half - path.depth[near], path.depth[far] - half
    links[near][root], links[far][root] = root, cut
    hung = _hang([*links, {near: root, far: cut}], lengths, root)
    hung.branch[near] = cut
    return hung


def _hang(links: _Links, lengths: Floats, top: int) -> _Hung:
    count, waiting = len(links), [top]
    hung = _Hung([], np.full(count, top), np.zeros(count, np.intp), np.zeros(count))
    while waiting:
        hung.order.append(node := waiting.pop())
        for other, branch in links[node].items():
            if other != hung.above[node]:
                hung.above[other], hung.branch[other] = node, branch
                hung.depth[other] = hung.depth[node] + lengths[branch]
                waiting.append(other)
    return hung


def _places(hung: _Hung, n: int) -> Floats:
    """Return where each node stands along the leaves: a leaf at its rank plus 0.5, and a join between its two parts."""
    places = np.zeros(len(hung.order))
    places[[node for node in hung.order if node < n]] = np.arange(n) + 0.5
    for node in reversed(hung.order[1:]):
        places[hung.above[node]] += places[node] / 2
    return places
