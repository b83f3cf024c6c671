"""Growing a tree in rounds, from cells or centres.

A round lists the nearest few of every cluster in one sweep, makes all the merges that those lists prove right, and
contracts. Once a round merges few (ties, long chains), the rest is done by searching, which keeps the worst case
quadratic.

Reducible methods follow chains of nearest neighbours (Murtagh, 1983). Under centroid and median a merge can bring other
clusters nearer, so they take the closest two of all each time (Muellner's generic algorithm, 2011). Either kernel
returns after some steps, so that Ctrl-C is heard, and its arrays hold all that it needs to go on.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.candidates import Candidates, from_centres
from distal.cluster.hierarchy.condensed_matrix import contract, from_cells
from distal.cluster.hierarchy.lance_williams import Clusters, Merges, joined_merges
from distal.cluster.hierarchy.square_matrix import merge_all
from distal.compiler.kernel import Doubles, Flags, Ints, kernel
from distal.compiler.vectors import fused, lane_bits, lanes_below, load, local_array, lowest_bit, store
from distal.engine.options import Options
from distal.engine.sweep import progress
from distal.engine.tiles import as_panels

#: Clusters whose rough distances are tested at once, before any is looked at alone.
_PANEL = 32
#: The places in `Round.counts`: the merges made, the clusters that have had their first turn, and the chain's length.
_MERGED, _STARTED, _DEPTH = range(3)


class Round(NamedTuple):
    """The clusters, their candidates, and the log of their merges."""

    clusters: Clusters
    candidates: Candidates
    counts: Ints
    #: The two slots of each merge, the lower first, and its cost.
    merged: Ints
    heights: Doubles
    #: Whether a cluster whose list has run out may search all the others. The fields below serve that search.
    searches: bool
    #: The slots that hold a cluster; where each slot is among them; and their rounded centres, in the same order.
    live: Ints
    place: Ints
    panels: Doubles
    #: That rounding changes no distance by more than this.
    slack: float

    def _rough_distances(self, owner: int, start: int, count: int, out: Doubles) -> None:
        """Write the distances to a panel of the live clusters."""
        clusters = self.clusters
        if clusters.from_centres:
            squares, panel = np.full(_PANEL, 0.0, np.float64), self.panels[start // _PANEL]
            for column in range(len(panel)):
                step = load(panel[column], 0, _PANEL) - clusters.centre(owner, column)
                squares = fused(step, step, squares)
            store(out, 0, squares)
            return
        for lane in range(min(count - start, _PANEL)):
            other = self.live[start + lane]
            out[lane] = 0.0 if other == owner else max(0.0, clusters.cells[clusters.cell(owner, other)])

    def search(self, owner: int) -> None:
        """List the nearest of all clusters. Only those that a rough distance leaves in doubt are measured exactly."""
        candidates, count = self.candidates, len(self.live) - self.counts[_MERGED]
        candidates.clear(owner)
        candidates.bound[owner] = limit = math.inf
        rough = local_array(_PANEL, np.float64)
        store(rough, 0, np.full(_PANEL, 0.0, np.float64))
        for start in range(0, count, _PANEL):
            self._rough_distances(owner, start, count, rough)
            doubtful = lane_bits((load(rough, 0, _PANEL) < limit) & lanes_below(count - start, _PANEL))
            while doubtful != 0:
                lane, doubtful = lowest_bit(doubtful), doubtful & (doubtful - 1)
                if rough[lane] < limit and self.live[start + lane] != owner:
                    candidates.offer(self.clusters, owner, self.live[start + lane])
                    bound = candidates.bound[owner]
                    squared = bound * (self.clusters.ward_weight[owner] + 0.5) * (1 + 1e-9)
                    reach = math.sqrt(max(0.0, squared - self.clusters.spread[owner])) + self.slack
                    limit = reach * reach * (1 + 1e-9) if bound > 0 else 0.0

    def commit(self, low: int, high: int, height: float) -> None:
        """Merge two clusters, log that, and take the lower slot out of the live ones."""
        live, done = self.live, self.counts[_MERGED]
        count = len(live) - done if self.searches else 0
        self.clusters.merge(low, high, live[:count])
        if not self.clusters.from_centres:  # Cells are read fastest in order, so the slots close up.
            for at in range(count - 1):
                live[at] = live[at + (live[at] >= low)]
        elif self.searches:  # The last cluster fills the hole.
            hole, own, last = self.place[low], self.place[high], count - 1
            for column in range(self.panels.shape[1]):
                panels = self.panels
                panels[own // _PANEL, column, own % _PANEL] = self.clusters.centre(high, column)
                panels[hole // _PANEL, column, hole % _PANEL] = panels[last // _PANEL, column, last % _PANEL]
            self.place[live[last]] = hole
            live[hole] = live[last]
        self.merged[done, 0], self.merged[done, 1], self.heights[done] = low, high, height
        self.counts[_MERGED] = done + 1


class Chain(NamedTuple):
    """What `follow_chains` keeps between its calls."""

    #: Each cluster on the chain is the nearest of the one before.
    slots: Ints
    #: The clusters whose nearest cannot be told in this round.
    stuck: Flags
    #: For each slot, the last merge that listed it; and room for two lists of candidates.
    listed_at: Ints
    both: Ints


def _unite(state: Round, chain: Chain, low: int, high: int, cost: float) -> None:
    """Merge two clusters and their lists. The bounds follow the method's own rule, as costs do."""
    clusters, candidates, bound = state.clusters, state.candidates, state.candidates.bound
    bound[high] = clusters.least_cost(low, high, cost, bound[low], bound[high], 1.0)
    # Rounding must not put a merge below those inside it.
    clusters.height[high] = max(cost, clusters.height[low], clusters.height[high])
    state.commit(low, high, clusters.height[high])
    length = candidates.near.shape[1]
    for place in range(length):
        chain.both[place], chain.both[length + place] = candidates.near[high, place], candidates.near[low, place]
    candidates.clear(high)
    chain.listed_at[high] = merge = state.counts[_MERGED]
    for place in range(2 * length):
        other = high if chain.both[place] < 0 else clusters.holder(chain.both[place])
        if chain.listed_at[other] < merge:
            chain.listed_at[other] = merge
            candidates.offer(clusters, high, other)


@kernel
def follow_chains(state: Round, chain: Chain, steps: int) -> bool:
    """Merge each two clusters that have none nearer than each other. Return whether the round is over."""
    clusters, candidates, counts, n = state.clusters, state.candidates, state.counts, len(state.live)
    for _ in range(steps):
        if counts[_DEPTH] == 0:  # Each cluster starts a chain, and then each merged one.
            started = counts[_STARTED]
            if started == n + counts[_MERGED]:
                return True
            chain.slots[0] = started if started < n else state.merged[started - n, 1]
            counts[_STARTED], counts[_DEPTH] = started + 1, 1
        counts[_DEPTH] = depth = counts[_DEPTH] - 1
        tip = chain.slots[depth]
        if clusters.parent[tip] != tip or chain.stuck[tip]:
            continue
        candidates.refresh(clusters, tip)
        if state.searches and not candidates.has_nearest(tip):
            state.search(tip)
        chain.stuck[tip] = True
        if not candidates.has_nearest(tip):
            continue
        other, cost = candidates.near[tip, 0], candidates.costs[tip, 0]
        candidates.refresh(clusters, other)
        if cost <= candidates.floor(other):
            if clusters.n_parts[tip] + clusters.n_parts[other] <= tuning.MAX_PENDING_PARTS:
                _unite(state, chain, min(tip, other), max(tip, other), cost)
                chain.stuck[max(tip, other)] = False
        elif not chain.stuck[other]:
            counts[_DEPTH] = deeper = min(depth + 2, n)
            chain.slots[deeper - 1], chain.stuck[tip] = other, False
    return False


def _replay(candidates: Candidates, winners: Ints, slot: int) -> None:
    """Bring a tournament up to date with one slot's floor."""
    place = (len(winners) // 2 + slot) // 2
    while place > 0:
        first, second = winners[2 * place], winners[2 * place + 1]
        winners[place] = first if candidates.floor(first) <= candidates.floor(second) else second
        place //= 2


@kernel
def merge_closest(state: Round, winners: Ints, steps: int) -> bool:
    """Merge the closest two of all clusters, again and again. Return whether only one is left.

    `winners` is a tournament of the slots, whose winner, at place 1, has the lowest floor. A new cluster lists the
    older ones, so their own lists need not learn of it.
    """
    clusters, candidates, n = state.clusters, state.candidates, len(state.live)
    for slot in range(state.counts[_STARTED], n):
        _replay(candidates, winners, slot)
    state.counts[_STARTED] = n
    for _ in range(steps):
        if state.counts[_MERGED] == n - 1:
            return True
        owner = winners[1]
        if candidates.is_stale(clusters, owner):
            candidates.refresh(clusters, owner)
        else:
            if candidates.has_nearest(owner):
                other, cost = candidates.near[owner, 0], candidates.costs[owner, 0]
                low, owner = min(owner, other), max(owner, other)
                state.commit(low, owner, cost)
                candidates.clear(low)
                candidates.bound[low] = math.inf
                _replay(candidates, winners, low)
            state.search(owner)
        _replay(candidates, winners, owner)
    return False


def merge_round(clusters: Clusters, candidates: Candidates, searches: bool, options: Options) -> Merges:
    """Merge clusters in place. A round that `searches` all of them, where a list has run out, ends the tree."""
    (n, length), columns = candidates.near.shape, clusters.anchors.shape[1]
    panels = as_panels(clusters.anchors[: n * searches] + clusters.offsets[: n * searches], _PANEL)
    slack = 4 * np.finfo(float).eps * np.sqrt(columns + 1) * np.abs(panels).max(initial=0)
    counts, merged, heights = np.zeros(3, np.intp), np.zeros((n - 1, 2), np.intp), np.empty(n - 1)
    state = Round(clusters, candidates, counts, merged, heights, searches, np.arange(n), np.arange(n), panels, slack)
    steps = 1 + tuning.MERGE_TERMS_PER_CALL // (max(columns, 4) * (n if searches else 8 * length))
    if clusters.rule.inverts:
        go_on = merge_closest.bind(state, np.tile(np.arange(n), 2), steps)
    else:
        chain = Chain(np.zeros(n, np.intp), np.zeros(n, bool), np.zeros(n, np.intp), np.zeros(2 * length, np.intp))
        go_on = follow_chains.bind(state, chain, steps)
    with progress(options, "merging", n - 1) as advance:
        over = False
        while not over:
            before, over = counts[_MERGED], go_on()
            advance(counts[_MERGED] - before)
    return clusters.leaf[merged[: counts[_MERGED]]], heights[: counts[_MERGED]]


def all_merges(clusters: Clusters, options: Options, rough: bool = True) -> Merges:
    """Merge until one cluster is left. Centres are swept `rough`, in float32, while that tells the nearest apart."""
    rule, from_matrix, rounds = clusters.rule, not clusters.from_centres, [(np.empty((0, 2), np.intp), np.empty(0))]
    rough, searches = rough and not from_matrix, rule.inverts
    while (n := len(clusters.size)) > 1:
        if from_matrix and n <= (tuning.SQUARE_CENTROID_ROWS if rule.inverts else tuning.SQUARE_ROWS):
            rounds.append(merge_all(clusters, options))
            break
        searches = searches or n <= tuning.SEARCHED_CLUSTERS
        length = 3 if rule.inverts else min(max(n // 1000, 4), 16)
        listed = from_cells if from_matrix else partial(from_centres, rough=rough)
        rounds.append(merges := merge_round(clusters, listed(clusters, length, options), searches, options))
        if searches:
            break
        clusters = contract(clusters, options) if from_matrix else clusters.renumbered(clusters.survivors())
        if len(merges[1]) < tuning.MERGED_SHARE * n:
            rough, searches = False, not rough
    return joined_merges(rounds)
