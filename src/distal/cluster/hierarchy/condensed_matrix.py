"""Passes over a condensed matrix of distances between clusters, in place and in the order of memory."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.candidates import Candidates
from distal.cluster.hierarchy.lance_williams import Clusters
from distal.compiler.cpu import host
from distal.compiler.jit import addresses
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.compiler.vectors import greater, lanes_below, load, prefetch, register_lanes, store
from distal.engine.options import Options
from distal.engine.search import nearest
from distal.engine.sweep import run, spans
from distal.engine.tiles import Arguments, Sink, Tiles
from distal.pairwise.blocks import triangle_kernel
from distal.pairwise.sinks import LimitedSink
from distal.pairwise.tile import PANEL_LIMIT


def padded_cells(n: int, dtype: np.dtype[Any]) -> Floats:
    """Return an array for the cells of so many clusters, past whose end a tile may read."""
    return np.empty(n * (n - 1) // 2 + PANEL_LIMIT, dtype)[:-PANEL_LIMIT]


class _CostTiles(Tiles):
    """The costs between clusters, for a sink with limits."""

    cost = 0.6

    def __init__(self, clusters: Clusters, options: Options) -> None:
        super().__init__(len(clusters.size), len(clusters.size), np.dtype(float), options)
        self.held, self._clusters = np.append(clusters.ward_weight, np.ones(PANEL_LIMIT)), clusters
        self._arguments = addresses(cells=clusters.cells, starts=clusters.starts, x_stats=self.held, y_stats=self.held)
        self._arguments |= {"x_stats_stride": 0, "y_stats_stride": 0}

    def _feed(self, sink: Sink, arguments: Arguments, rows: range, columns: range) -> None:
        assert isinstance(sink, LimitedSink)
        self._call(triangle_kernel(host(), self._clusters.cells.itemsize, sink), arguments | self._arguments)

    def paired(self, first: Ints, second: Ints) -> Floats:
        cells = self._clusters.cells[self._clusters.starts[np.minimum(first, second)] + np.maximum(first, second)]
        return cells / (self._clusters.ward_weight[first] + self._clusters.ward_weight[second])


def from_cells(clusters: Clusters, length: int, options: Options) -> Candidates:
    """List each cluster's nearest."""
    near, found = nearest.among(_CostTiles(clusters, options), length + 1, None)
    costs: Doubles = np.where(near < 0, np.inf, found)
    return Candidates(near[:, :-1].copy(), costs[:, :-1].copy(), clusters.size[near[:, :-1]], costs[:, -1].copy())


class Contraction(NamedTuple):
    """How the slots map onto the clusters that remain, which are numbered from 0."""

    n_clusters: int
    #: Each cluster's highest slot, where it is kept. The last slot is repeated three more times, as padding.
    kept: Ints
    #: All other slots, and the cluster that each is part of.
    parts: Ints
    into: Ints
    #: For each slot, the first cluster that is kept past it.
    first_later: Ints


@kernel
def fold_columns(clusters: Clusters, plan: Contraction, totals: Doubles, slots: range) -> None:
    """Turn these slots' distances to later slots into distances to later clusters, closed up to the row's start.

    The parts are in the order of their slots. `totals` has room for each cluster, and a vector more.
    """
    cells, share, lanes = clusters.cells, clusters.share, register_lanes(8)
    for slot in slots:
        start, first = clusters.starts[slot], plan.first_later[slot]
        next_start = clusters.starts[min(slot + 1, slots.stop - 1)]
        for top in range(first, plan.n_clusters, 4):
            prefetch(cells, next_start + plan.kept[top])
            for cluster in (top, top + 1, top + 2, top + 3):
                totals[cluster] = cells[start + plan.kept[cluster]] * share[plan.kept[cluster]]
        for at in range(slot + 1 - first, len(plan.parts)):
            part, cluster = plan.parts[at], plan.into[at]
            totals[cluster] = clusters.rule.combined(cells[start + part] * share[part], totals[cluster])
        for cluster in range(first, plan.n_clusters, lanes):
            folded = load(totals, cluster, lanes) * share[slot]
            store(cells, start + slot + 1 - first + cluster, folded, lanes_below(plan.n_clusters - cluster, lanes))


@kernel
def gather_rows(clusters: Clusters, plan: Contraction, own: Ints, spread: Doubles, at_least: int, rows: range) -> None:
    """Take the folded rows of the parts into those of these clusters, which start at `own`.

    The parts are in the order of their clusters, and none before `at_least` is needed. Under a centred rule, the
    `spread` of both clusters is then taken off each distance.
    """
    cells, rule, count, lanes = clusters.cells, clusters.rule, plan.n_clusters, register_lanes(8)
    for top in range(rows.start, rows.stop, tuning.GATHERED_ROWS):
        bottom = min(top + tuning.GATHERED_ROWS, rows.stop)
        for at in range(at_least, len(plan.parts)):
            cluster, start = plan.into[at], clusters.starts[plan.parts[at]]
            coming = clusters.starts[plan.parts[min(at + 6, len(plan.parts) - 1)]] + top
            for offset in list(range(0, tuning.GATHERED_ROWS + 1, 64 // cells.dtype.itemsize)):
                prefetch(cells, coming + offset)
            for row in range(max(top, plan.first_later[plan.parts[at]]), min(bottom, cluster)):
                cells[own[row] + cluster] = rule.combined(cells[start + row], cells[own[row] + cluster])
            if cluster < bottom:
                at_least = at + 1
                for column in range(cluster + 1, count, lanes):
                    place, mask = own[cluster] + column, lanes_below(count - column, lanes)
                    merged = rule.combined(load(cells, start + column, lanes, mask), load(cells, place, lanes, mask))
                    store(cells, place, merged, mask)
        if rule.centred:
            for row in range(top, bottom):
                for column in range(row + 1, count, lanes):
                    place, mask = own[row] + column, lanes_below(count - column, lanes)
                    both = load(spread, column, lanes, mask) + spread[row]
                    store(cells, place, greater(np.astype(load(cells, place, lanes, mask), np.float64) - both, 0), mask)


def _over_slots(task: Callable[[range], None], n: int, options: Options) -> None:
    run([partial(task, slots) for slots in spans(n, tuning.SLOTS_PER_TASK)], options, label="merging")


def contract(clusters: Clusters, options: Options) -> Clusters:
    """Write all pending merges to the cells, and return the clusters that remain.

    Each row shrinks where it lies, so no task waits for another.
    """
    n, kept, holders = len(clusters.size), clusters.survivors(), clusters.holders()
    parts, first_later = np.flatnonzero(holders != np.arange(n)), np.searchsorted(kept, np.arange(n), side="right")
    into = np.searchsorted(kept, holders[parts])
    plan = Contraction(len(kept), np.append(kept, [n - 1] * 3), parts, into, first_later)
    _over_slots(lambda slots: fold_columns(clusters, plan, np.zeros(len(kept) + PANEL_LIMIT), slots), n, options)
    clusters.starts[:] += np.arange(1, n + 1) - first_later
    order = np.argsort(into, kind="stable")
    plan, own, spread = (
        plan._replace(parts=parts[order], into=into[order]),
        clusters.starts[kept],
        clusters.spread[kept],
    )

    def gather(rows: range) -> None:
        gather_rows(clusters, plan, own, spread, int(np.searchsorted(plan.into, rows.start)), rows)

    _over_slots(gather, len(kept), options)
    return clusters.renumbered(kept)
