"""Whole passes over a triangle of gaps, in place and in the order of memory: listing the nearest, and contracting."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distal.cluster.clusters import RULES, WARD, Clusters
from distal.cluster.merging import Lists
from distal.cluster.rows import unit_of
from distal.engine import nearest
from distal.engine.options import Options
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run, spans
from distal.engine.tiles import Arguments, Sink, Tiles
from distal.kernels.blocks import triangle_kernel
from distal.kernels.contraction import folding_kernel, gathering_kernel
from distal.kernels.cpu import PANEL_LIMIT, host
from distal.kernels.jit import addresses
from distal.kernels.sinks import Near

#: Slots in a task.
_TASK = 256
#: Cells in a task of plain arithmetic, which fit the second-level cache.
_SPAN = 1 << 17


def _over_slots(task: Callable[[range], None], n: int, options: Options) -> None:
    run([partial(task, slots) for slots in spans(n, _TASK)], options, label="merging")


def room(n: int, dtype: np.dtype[Any]) -> Floats:
    """Return an array for the cells of so many clusters, past whose end a kernel may read."""
    return np.empty(n * (n - 1) // 2 + PANEL_LIMIT, dtype)[:-PANEL_LIMIT]


class _Keys(Tiles):
    """The keys between clusters, for a sink with limits."""

    cost = 0.6

    def __init__(self, c: Clusters, options: Options) -> None:
        super().__init__(len(c.size), len(c.size), np.dtype(float), options)
        self.held, self._c = np.append(c.lightness, np.ones(PANEL_LIMIT)), c
        self._arguments = addresses(cells=c.cells, starts=c.starts, x_stats=self.held, y_stats=self.held)
        self._arguments |= {"x_stats_stride": 0, "y_stats_stride": 0}

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        assert isinstance(sink, Near)
        self._call(triangle_kernel(host(), self._c.cells.itemsize, sink), arguments | self._arguments)

    def paired(self, first: Positions, second: Positions) -> Floats:
        cells = self._c.cells[self._c.starts[np.minimum(first, second)] + np.maximum(first, second)]
        return cells / (self._c.lightness[first] + self._c.lightness[second])


def nearest_lists(c: Clusters, length: int, options: Options) -> Lists:
    """List each cluster's nearest."""
    near, keys = nearest.among(_Keys(c, options), length + 1, None)
    keys[near < 0] = np.inf
    return Lists(near[:, :-1].copy(), keys[:, :-1].copy(), c.size[near[:, :-1]], keys[:, -1].copy())


def contract(c: Clusters, options: Options) -> Clusters:
    """Write all pending merges to the cells, and return the clusters that remain.

    Each row shrinks where it lies, so no task waits for another. First the columns of every row are folded into
    clusters; then the row of each cluster gathers those of its parts.
    """
    n, kept, tops = len(c.size), c.survivors(), c.parent
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    parts, first = np.flatnonzero(tops != np.arange(n)), np.searchsorted(kept, np.arange(n), side="right")
    into, padded, count = np.searchsorted(kept, tops[parts]), np.append(kept, [n - 1] * 3), len(kept)
    rule, shared = (host(), c.cells.itemsize, RULES[c.method].combine), {"count": count, "n_parts": len(parts)}

    def fold(rows: range) -> None:
        totals = np.zeros(count + PANEL_LIMIT)
        arguments = addresses(cells=c.cells, starts=c.starts, share=c.share, first=first, totals=totals)
        arguments |= addresses(kept=padded, parts=parts, into=into)
        folding_kernel(*rule)({**arguments, **shared, "start": rows.start, "stop": rows.stop})

    _over_slots(fold, n, options)
    c.starts[:] += np.arange(1, n + 1) - first
    order = np.argsort(into, kind="stable")
    arrays: dict[str, Any] = {"into": into[order], "starts": c.starts[parts[order]], "first": first[parts[order]]}
    arrays |= {"cells": c.cells, "own": c.starts[kept], "spread": c.spread[kept]}

    def gather(rows: range) -> None:
        place = {"start": rows.start, "stop": rows.stop, "least": int(np.searchsorted(arrays["into"], rows.start))}
        gathering_kernel(*rule, c.method == WARD)({**addresses(**arrays), **shared, **place})

    _over_slots(gather, count, options)
    return c.renumbered(kept)


def square(cells: Floats, options: Options) -> float:
    """Square the distances in place, in a unit that keeps the squares in range, and return that unit."""
    runs = np.array_split(cells, 1 + len(cells) // _SPAN)
    unit = unit_of(np.array(run([span.max for span in runs], options)))
    run([partial(_square, span, unit) for span in runs], options)
    return unit


def _square(span: Floats, unit: float) -> None:
    np.square(np.divide(span, unit, out=span), out=span)
