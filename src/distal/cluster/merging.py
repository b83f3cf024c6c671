"""One round of a tree: all the merges that short lists of each cluster's nearest can vouch for."""

from typing import Any, NamedTuple

import numpy as np

from distal.cluster.clusters import RULES, Clusters, Merges
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import progress
from distal.engine.tiles import as_panels
from distal.kernels.cpu import host
from distal.kernels.jit import addresses
from distal.kernels.merging import PANEL, Count, closest_kernel, reciprocal_kernel

#: Terms that a kernel may take before it lets Ctrl-C through.
_PAUSE = 10_000_000


class Lists(NamedTuple):
    """Each cluster's nearest others, nearest first."""

    near: Positions
    keys: Floats
    #: The size of each neighbour when its key was exact. Once it has merged, the key is a lower bound.
    seen: Floats
    #: No cluster is nearer than this, unless it holds a listed one.
    bound: Floats


def merge(c: Clusters, lists: Lists, search: bool, options: Options) -> Merges:
    """Merge clusters in place. A round that may `search` all of them, where a list has run out, ends the tree."""
    (n, length), columns, rule = lists.near.shape, c.anchors.shape[1], RULES[c.method]
    counts, slots, heights = np.zeros(len(Count), np.intp), np.zeros((n - 1, 2), np.intp), np.empty(n - 1)
    centres = as_panels(c.anchors[: n * search] + c.offsets[: n * search], PANEL)
    arrays: dict[str, Any] = {name: array for name, array in c._asdict().items() if name != "method"} | lists._asdict()
    arrays |= {"counts": counts, "slots": slots, "heights": heights, "centres": centres}
    arrays |= {"live": np.arange(n), "place": np.arange(n), "winners": np.tile(np.arange(n), 2 * rule.inverts)}
    arrays |= {name: np.zeros(max(n, 2 * length), np.intp) for name in ("chain", "stuck", "listed", "both")}
    arguments = addresses(**arrays) | {"n": n, "length": length, "columns": columns, "search": search}
    arguments["slack"] = 4 * np.finfo(float).eps * np.sqrt(columns + 1) * np.abs(centres).max(initial=0)
    arguments["steps"] = 1 + _PAUSE // (max(columns, 4) * (n if search else 8 * length))
    kernel = (closest_kernel if rule.inverts else reciprocal_kernel)(host(), rule, c.cells.itemsize * (columns == 0))
    with progress(options, "merging", n - 1) as advance:
        while not counts[Count.DONE]:
            before = counts[Count.MERGED]
            kernel(arguments)
            advance(counts[Count.MERGED] - before)
    return c.leaf[slots[: counts[Count.MERGED]]], heights[: counts[Count.MERGED]]
