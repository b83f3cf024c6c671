"""A round of merges among clusters that have no cells and no centres.

The cost from a merged cluster is at first only a lower bound, which follows from its parts' lists. Where such a bound
heads a list, the pairs of rows behind it are measured. A kernel cannot call a measure, so the round goes in steps:
merge all that the lists prove, ask for the costs that are in the way, and measure those together.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.candidates import TIED, Candidates
from distal.cluster.hierarchy.cluster_distances import ClusterDistances, Members
from distal.cluster.hierarchy.lance_williams import Clusters, Merges
from distal.compiler.kernel import Doubles, Floats, Ints, kernel
from distal.engine.source import Positions
from distal.engine.sweep import progress, spans
from distal.tables.ragged import Ragged

#: The places in `LazyRound.counts`: the merges made, and the stamps used.
_MERGED, _STAMPED = range(2)


class LazyRound(NamedTuple):
    """The clusters, their candidates, and the log of their merges."""

    clusters: Clusters
    candidates: Candidates
    #: The rows of each slot, as it was when the round began; and how many its cluster has now.
    members: Members
    n_rows: Ints
    counts: Ints
    merged: Ints
    heights: Doubles
    #: For each slot: the stamp of the last list that named it, and its costs from the two parts of a merge.
    stamps: Ints
    from_parts: Doubles
    #: Room for two lists of candidates.
    both: Ints

    def new_stamp(self) -> int:
        """Return a number that no slot is stamped with."""
        self.counts[_STAMPED] += 1
        return int(self.counts[_STAMPED])


def _unite(state: LazyRound, low: int, high: int, cost: float) -> None:
    """Merge two clusters, and their lists into one of lower bounds."""
    clusters, candidates, bound, from_parts = state.clusters, state.candidates, state.candidates.bound, state.from_parts
    stamp, count = state.new_stamp(), 0
    for side, part in enumerate((low, high)):
        for place in range(candidates.near.shape[1]):
            if candidates.near[part, place] < 0 or candidates.costs[part, place] > bound[part]:
                break
            other = clusters.holder(candidates.near[part, place])
            if other != low and other != high:
                if state.stamps[other] != stamp:
                    state.stamps[other], state.both[count] = stamp, other
                    from_parts[other, 0], from_parts[other, 1] = bound[low], bound[high]
                    count += 1
                from_parts[other, side] = min(from_parts[other, side], candidates.costs[part, place])
    candidates.clear(high)
    bound[high] = clusters.least_cost(low, high, cost, bound[low], bound[high], 1.0)
    for at in range(count):
        other = state.both[at]
        least = clusters.least_cost(low, high, cost, from_parts[other, 0], from_parts[other, 1], clusters.size[other])
        if least <= bound[high]:
            candidates.insert(high, other, least, 0.0)
    # Rounding must not put a merge below those inside it.
    clusters.height[high] = max(cost, clusters.height[low], clusters.height[high])
    clusters.merge_unmeasured(low, high, cost)
    state.n_rows[high] += state.n_rows[low]
    done = state.counts[_MERGED]
    state.merged[done, 0], state.merged[done, 1], state.heights[done] = low, high, clusters.height[high]
    state.counts[_MERGED] = done + 1


@kernel
def merge_proven(state: LazyRound, owners: Ints) -> None:
    """Merge each of these clusters with the head of its list, if neither has any other nearer."""
    clusters, candidates = state.clusters, state.candidates
    for at in range(len(owners)):
        owner = owners[at]
        if clusters.parent[owner] == owner and candidates.has_nearest(owner):
            other, cost = candidates.near[owner, 0], candidates.costs[owner, 0]
            if not candidates.is_stale(clusters, owner) and cost <= candidates.floor(other) * (1 + TIED):
                _unite(state, min(owner, other), max(owner, other), cost)


def _rename(state: LazyRound, owner: int) -> None:
    """Let a list name clusters as they are now, each once. The cost to a part is a lower bound for the whole."""
    clusters, candidates, stamp, kept = state.clusters, state.candidates, state.new_stamp(), 0
    state.stamps[owner] = stamp
    for place in range(candidates.near.shape[1]):
        listed = candidates.near[owner, place]
        if listed < 0:
            break
        other = clusters.holder(listed)
        if state.stamps[other] != stamp:
            candidates.move(owner, place, kept)
            if other != listed:
                candidates.near[owner, kept], candidates.seen_size[owner, kept] = other, 0.0
            state.stamps[other] = stamp
            kept += 1
    candidates.clear(owner, kept)


@kernel
def ask_costs(state: LazyRound, owners: Ints, most_pairs: int, asked: Ints) -> int:
    """List, as owner and other, the lower bounds at the head of each owner's list. Return how many there are.

    `asked` has equal room for each owner. A cost that would take over `most_pairs` pairs of rows is left to the next
    sweep. An owner that can no longer tell its nearest is struck off with -1.
    """
    clusters, candidates, count = state.clusters, state.candidates, 0
    for at in range(len(owners)):
        owner = owners[at]
        if clusters.parent[owner] != owner or not candidates.has_nearest(owner):
            owners[at] = -1
        elif candidates.is_stale(clusters, owner):
            _rename(state, owner)
            for place in range(min(len(asked) // len(owners), candidates.near.shape[1])):
                other = candidates.near[owner, place]
                if other < 0 or candidates.seen_size[owner, place] == clusters.size[other]:
                    break
                if candidates.costs[owner, place] > candidates.bound[owner]:
                    break
                if state.n_rows[owner] * state.n_rows[other] > most_pairs:
                    if place == 0:
                        candidates.bound[owner] = candidates.costs[owner, 0]
                        candidates.clear(owner)
                    break
                asked[count, 0], asked[count, 1] = owner, other
                count += 1
    return count


def _list_rows(state: LazyRound, cluster: int, rows: Ints, weights: Doubles) -> None:
    part, count = cluster, 0
    while part >= 0:
        share = 1.0 if state.clusters.rule.by_size else state.clusters.share[part]
        for row in range(state.members.starts[part], state.members.starts[part + 1]):
            rows[count], weights[count] = row, state.members.weights[row] * share
            count += 1
        part = state.clusters.next_part[part]


@kernel
def list_pairs(state: LazyRound, asked: Ints, rows: Ints, shares: Doubles, pairs: Ints, weights: Doubles) -> None:
    """Write the pairs of rows of each two clusters, and their weights. `rows` and `shares` have room for any two."""
    count = 0
    for at in range(len(asked)):
        for side in (0, 1):
            _list_rows(state, asked[at, side], rows[side], shares[side])
        for first in range(state.n_rows[asked[at, 0]]):
            for second in range(state.n_rows[asked[at, 1]]):
                pairs[0, count], pairs[1, count] = rows[0, first], rows[1, second]
                weights[count] = shares[0, first] * shares[1, second]
                count += 1


@kernel
def take_costs(state: LazyRound, asked: Ints, distances: Floats, weights: Doubles, scale: float) -> None:
    """Put the cost of each two clusters in the place of its lower bound, given the distances of their pairs."""
    clusters, candidates, rule, stop = state.clusters, state.candidates, state.clusters.rule, 0
    for at in range(len(asked)):
        owner, other, cost = asked[at, 0], asked[at, 1], 0.0
        start, stop = stop, stop + state.n_rows[owner] * state.n_rows[other]
        for pair in range(start, stop):
            distance = (distances[pair] * scale) * (distances[pair] * scale) if rule.centred else distances[pair]
            cost = cost + distance * weights[pair] if rule.combine == "mean" else max(cost, distance)
        if rule.by_size:
            cost /= clusters.size[owner] * clusters.size[other]
        if rule.ward:
            cost = max(0.0, cost - (clusters.spread[owner] + clusters.spread[other]))
            cost /= clusters.ward_weight[owner] + clusters.ward_weight[other]
        candidates.strike(owner, other)
        if cost <= candidates.bound[owner] * (1 + TIED) and cost < math.inf:
            candidates.insert(owner, other, min(cost, candidates.bound[owner]), clusters.size[other])


def _measure(state: LazyRound, source: ClusterDistances, asked: Positions) -> int:
    """Work out the costs that were asked for. Return how many pairs of rows that took."""
    if not len(asked):
        return 0
    sizes = state.n_rows[asked]
    ends = np.cumsum(sizes[:, 0] * sizes[:, 1])
    rows, shares = np.empty((2, sizes.max()), np.intp), np.empty((2, sizes.max()))
    edges = np.unique(np.append(ends.searchsorted(np.arange(0, ends[-1], tuning.MEASURED_PAIRS)), len(asked)))
    for start, stop in pairwise(edges):
        count = ends[stop - 1] - (ends[start - 1] if start else 0)
        pairs, weights = np.empty((2, count), np.intp), np.empty(count)
        list_pairs(state, asked[start:stop], rows, shares, pairs, weights)
        take_costs(state, asked[start:stop], source.rows.paired(*pairs), weights, source.scale)
    return int(ends[-1])


def merge_lazily(clusters: Clusters, candidates: Candidates, source: ClusterDistances) -> Merges:
    """Merge clusters in place, for as long as measuring single costs is cheaper than another sweep."""
    (n, length), n_rows = candidates.near.shape, np.diff(source.members.starts)
    counts, merged, heights = np.zeros(2, np.intp), np.zeros((n - 1, 2), np.intp), np.empty(n - 1)
    room = np.zeros(n, np.intp), np.zeros((n, 2)), np.zeros(2 * length, np.intp)
    state = LazyRound(clusters, candidates, source.members, n_rows, counts, merged, heights, *room)
    # Work is counted in a sweep's pairs. A sweep makes about n / 2 merges, which sets the price of one.
    price = max(len(source.rows) ** 2 / n, tuning.LEAST_MERGE_PAIRS)
    by_blocks = source.measure.tile or isinstance(source.values, Ragged)
    listed = tuning.OWN_LISTED_PAIR_COST if by_blocks else tuning.LISTED_PAIR_COST
    owners, credit = np.arange(n), 0.0
    with progress(source.options, "merging", n - 1) as advance:
        while True:
            before, measured = counts[_MERGED], 0
            parts = [owners[part.start : part.stop] for part in spans(len(owners), tuning.OWNERS_PER_CALL)]
            for part in parts:
                merge_proven(state, part)
            advance(made := counts[_MERGED] - before)
            for part in parts:
                asked = np.empty((tuning.ASKED_COSTS * len(part), 2), np.intp)
                measured += _measure(state, source, asked[: ask_costs(state, part, int(price / listed), asked)])
            credit = tuning.STEP_MEMORY * credit + made * price - measured * listed - tuning.STEP_PAIRS
            if not (made or measured) or credit < -tuning.STEP_DEBT * tuning.STEP_PAIRS:
                return clusters.leaf[merged[: counts[_MERGED]]], heights[: counts[_MERGED]]
            owners = np.union1d(owners[owners >= 0], merged[before : counts[_MERGED], 1])
