"""A search that goes on until a sample shows that it has the recall that was asked for.

A round draws leaders and measures the pairs within their cells; neighbours of neighbours may follow. The sample's true
neighbours show beforehand what share each depth of cells would find, so the round takes the cheapest that is enough.
A fresh sample then checks the result. Every choice rests on counts and on `tuning`'s costs, never on a clock.
"""

import math
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.engine.machine import require_memory
from distal.engine.rows.held import ALL
from distal.engine.search.approximate import leader_cells
from distal.engine.search.approximate.descent import descend
from distal.engine.search.approximate.exact_sample import ExactSample, exact_for, most_missed
from distal.engine.search.approximate.group_sweep import GroupSweep
from distal.engine.search.approximate.leader_cells import Cells, Joined, nearest_leaders
from distal.engine.search.approximate.searched_rows import SearchedRows
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress
from distal.errors import option
from distal.pairwise.neighbour_lists import LANES, listed, vacant_lists

#: A sample has at least so many queries, and enough to hold so many queries' worth of misses.
_SAMPLE_ROWS, _SAMPLE_MISSES = 500, 15
#: The standard errors by which the misses must be under their limit: in the sample that steers, and with the fresh one.
_STEERING_ERRORS, _FINAL_ERRORS = 2.0, 2.6
#: The numbers of cells that a row may join.
_DEPTHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32)
#: Rows whose cells foretell the cells' sizes.
_COUNTED_ROWS = 2000
#: Past this k, shifting a row's list for each pair takes longer than searching each cell apart and merging the lists.
_SHARED_LIST_LENGTH = 32
#: For a first estimate: the depth of cells that most tables need, and a factor for the many that need more.
_USUAL_DEPTH, _USUAL_MARGIN = 4, 1.5
#: How much of the first round's cut in the misses, on a log scale, a later round achieves.
_LATER_ROUNDS = 0.4


class SearchRound(NamedTuple):
    """A way to use some leaders, with the nanoseconds that it takes, and that the rest of the search would."""

    in_all: float
    nanoseconds: float
    #: The cells that each query joins, and each row.
    query_depth: int
    row_depth: int


class Found(NamedTuple):
    """The neighbours, and the share of the true ones that they hold in a sample that did not steer the search."""

    indices: Positions
    distances: Floats
    recall: float


class SteeredSearch:
    """The search for the k nearest rows of each query or, without `queries`, of each row among the others."""

    def __init__(self, rows: SearchedRows, k: int, recall: float, seed: int, queries: SearchedRows | None) -> None:
        self._rows, self._queries, self._asking = rows, queries, rows if queries is None else queries
        self._k, self._allowed, self._random = k, 1 - recall, np.random.default_rng(seed)
        self._sweep = GroupSweep.of(rows) if queries is None and k <= _SHARED_LIST_LENGTH else None
        self._length = LANES * max(-(-k // LANES), 1 if self._sweep is None else 2)
        self._pair = rows.tiles(self._asking).pair_cost
        n, m = len(rows), len(self._asking)
        wanted = min(tuning.LEADERS_PER_ROOT * math.sqrt(2 * m * n / (m + n)), n / k, leader_cells.MOST_LEADERS)
        self._n_leaders, self._sample_rows = max(2, int(wanted)), max(_SAMPLE_ROWS, int(_SAMPLE_MISSES / self._allowed))
        self._unsampled, self._rounds_made = self._random.permutation(m), 0

    @property
    def _leading_nanoseconds(self) -> float:
        """The time to place the leaders and to find each row's nearest."""
        n, count = len(self._rows), self._n_leaders
        trained = tuning.LEADER_STEPS * leader_cells.has_means(self._rows) * min(n, tuning.ROWS_PER_LEADER * count)
        assigned = n + (0 if self._queries is None else len(self._queries))
        return (trained + assigned) * (count * self._pair + self._member_nanoseconds)

    @property
    def _member_nanoseconds(self) -> float:
        """The time to bring a row into a group."""
        return tuning.MEMBER_NS + tuning.MEMBER_PAIRS * self._pair

    @property
    def _descent_nanoseconds(self) -> float:
        each = 2 * self._member_nanoseconds + 1.5 * self._length * (self._pair + tuning.DESCENT_PAIR_NS)
        return len(self._rows) * self._length * each

    def _cell_nanoseconds(self, pairs: float, query_depth: int, row_depth: int) -> float:
        offers = len(self._asking) * self._k * tuning.OFFER_NS
        if self._sweep is not None:
            return (
                pairs * self._pair + offers * (5 + row_depth) + len(self._rows) * row_depth * self._member_nanoseconds
            )
        members = len(self._rows) * row_depth + (0 if self._queries is None else len(self._queries) * query_depth)
        calls = self._n_leaders * tuning.CELL_CALL_NS
        return pairs * self._pair + 4 * offers * query_depth + members * self._member_nanoseconds + calls

    def _usual_nanoseconds(self) -> float:
        """Return about how long all of this search takes, before anything is known of the rows."""
        n, m, depth = len(self._rows), len(self._asking), _USUAL_DEPTH
        tried = 2 * _COUNTED_ROWS + self._sample_rows * (1 + self._k)
        foresight = (2 * self._sample_rows * n + min(tried, m + n) * self._n_leaders) * self._pair
        pairs = m * n * depth**2 / self._n_leaders / (2 if self._queries is None else 1)
        return foresight + self._leading_nanoseconds + self._cell_nanoseconds(pairs, depth, depth)

    def _draw(self) -> ExactSample:
        """Search exactly for queries that no sample has had yet."""
        some, self._unsampled = self._unsampled[: self._sample_rows], self._unsampled[self._sample_rows :]
        return ExactSample.of(self._rows, self._k, self._queries, np.sort(some))

    def run(self, to_beat: float) -> Found | None:
        """Return the neighbours, or None as soon as it shows that they would take over so many nanoseconds."""
        if _USUAL_MARGIN * self._usual_nanoseconds() > to_beat or len(self._unsampled) < 2 * self._sample_rows:
            return None
        count, dtype, spent = len(self._asking), self._rows.dtype, 0.0
        size = count * (self._length * (12 + dtype.itemsize) + self._k * (8 + dtype.itemsize))
        require_memory(size, f"{self._k:,} neighbours for each of {count:,} rows", f"Ask for fewer with {option('k')}.")
        self._lists = vacant_lists(count, self._length, dtype)
        sample, may_descend = self._draw(), False
        while spent < to_beat and len(self._unsampled) >= self._sample_rows:
            if may_descend:
                may_descend, spent = self._descend(sample), spent + self._descent_nanoseconds
            else:
                leaders = leader_cells.draw_leaders(self._rows, self._n_leaders, self._random)
                with progress(self._rows.options, "Trying cells on a sample", 1) as advance:
                    chosen = min(self._rounds(leaders, sample))
                    advance(1)
                if chosen.in_all > to_beat:
                    break
                self._search_cells(leaders, chosen)
                spent, self._rounds_made = spent + chosen.nanoseconds, self._rounds_made + 1
                may_descend = self._sweep is not None and self._descent_nanoseconds < chosen.nanoseconds + chosen.in_all
            if most_missed(self._missed(sample), _STEERING_ERRORS) <= self._allowed:
                fresh = self._draw()
                found, sample = self._completed(fresh), sample.joined(fresh)
                surest = most_missed(sample.missed(found.distances[sample.queries]), _FINAL_ERRORS)
                if max(1 - found.recall, surest) <= self._allowed:
                    return found
        return None

    def _missed(self, sample: ExactSample) -> Floats:
        return sample.missed(listed(self._lists, sample.queries, self._k)[1])

    def _completed(self, fresh: ExactSample) -> Found:
        """Return the lists, of which any that is short has been searched exactly."""
        indices, distances = listed(self._lists, ALL, self._k)
        if len(short := np.flatnonzero(indices[:, -1] < 0)):
            indices[short], distances[short] = exact_for(self._rows, self._k, self._queries, short)
        return Found(indices, distances, float(1 - fresh.missed(distances[fresh.queries]).mean()))

    def _search_cells(self, leaders: Source, chosen: SearchRound) -> None:
        joined = nearest_leaders(leaders, self._rows, chosen.row_depth)
        filled = Cells.of(joined, len(leaders))
        if self._sweep is not None:
            self._order = joined[:, 0].argsort(kind="stable").astype(np.int32)
            leader_cells.sweep_cells(self._sweep, filled, self._lists)
        elif self._queries is None:
            leader_cells.search_cells(self._rows, filled, self._k, self._lists)
        else:
            asking = Cells.of(nearest_leaders(leaders, self._queries, chosen.query_depth), len(leaders))
            leader_cells.search_cells(self._rows, filled, self._k, self._lists, (self._queries, asking))

    def _descend(self, sample: ExactSample) -> bool:
        """Try the neighbours of neighbours, and tell whether that found enough to be tried again."""
        assert self._sweep
        before = self._missed(sample).mean()
        descend(self._sweep, self._lists, self._order)
        return bool(self._missed(sample).mean() < tuning.STALLED_MISSES * before)

    def _rounds(self, leaders: Source, sample: ExactSample) -> list[SearchRound]:
        """Foresee what each depth of these leaders' cells would find, and at what cost."""
        depths = [depth for depth in _DEPTHS if depth <= len(leaders)]
        ranks = self._shared_ranks(leaders, sample, depths[-1])
        offsets = (len(self._rows) + 1) * np.arange(len(sample.queries))[:, None]
        held = np.isin(offsets + sample.indices, offsets + listed(self._lists, sample.queries, self._k)[0])
        sizes = self._cell_sizes(leaders, depths[-1])
        before, rounds = most_missed(sample.missed(np.where(held, sample.distances, np.nan)), _FINAL_ERRORS), []
        for row_depth in depths:
            for query_depth in [row_depth] if self._queries is None else depths[depths.index(row_depth) :]:
                met = held | (ranks[:, :, query_depth - 1] < row_depth)
                missed = sample.missed(np.where(met, sample.distances, np.nan))
                pairs = float(sizes[0][query_depth - 1] @ sizes[1][row_depth - 1])
                pairs /= 1 + (self._queries is None and self._rows.symmetric)
                cost = self._leading_nanoseconds + self._cell_nanoseconds(pairs, query_depth, row_depth)
                ways = [(missed, cost)]
                # After the first round, neighbours of neighbours have been tried, and the misses are those they left.
                if self._sweep is not None and not self._rounds_made:
                    ways.append((missed * tuning.DESCENT_MISSES, cost + self._descent_nanoseconds))
                in_all = min(nanoseconds * self._repeats(before, left) for left, nanoseconds in ways)
                rounds.append(SearchRound(in_all, cost, query_depth, row_depth))
        return rounds

    def _repeats(self, before: float, missed: Floats) -> float:
        """Return how many such rounds it takes, from a bound on the misses `before` the first.

        What one round misses is hard to find, so later ones cut less. Many cheap rounds would also come to fit the
        sample and not the rows, so with each that has been made, a plan of several counts for more.
        """
        if (after := most_missed(missed, _FINAL_ERRORS)) <= self._allowed:
            return 1
        if after >= before:
            return math.inf
        later = math.log(after / self._allowed) / (_LATER_ROUNDS * math.log(before / after))
        return 1 + math.ceil(later) * (2 << self._rounds_made)

    def _shared_ranks(self, leaders: Source, sample: ExactSample, depth: int) -> Joined:
        """For each true neighbour and each depth of its query, return the neighbour's best rank of a shared cell."""
        own = nearest_leaders(leaders, self._asking.take(sample.queries), depth)
        distinct, places = np.unique(np.maximum(sample.indices, 0), return_inverse=True)
        theirs = nearest_leaders(leaders, self._rows.take(distinct), depth)
        ranks = np.full((*sample.indices.shape, depth), depth, np.int16)
        for query, (cells_of, neighbours) in enumerate(zip(own, places.reshape(sample.indices.shape), strict=True)):
            count = np.count_nonzero(sample.indices[query] >= 0)
            shared = (cells_of[:, None] == theirs[neighbours[:count], None, :]) & (cells_of[:, None] >= 0)
            ranks[query, :count] = np.where(shared.any(axis=2), shared.argmax(axis=2), depth)
        return np.minimum.accumulate(ranks, axis=2)

    def _cell_sizes(self, leaders: Source, depth: int) -> list[Floats]:
        """Estimate the queries in each cell at each depth, and the rows. Two samples keep their product unbiased."""
        estimates = []
        for side in (self._asking, self._rows):
            some = self._random.choice(len(side), min(len(side), _COUNTED_ROWS), replace=False)
            joined = nearest_leaders(leaders, side.take(np.sort(some)), depth)
            counts = np.array([np.bincount(rank + 1, minlength=len(leaders) + 1)[1:] for rank in joined.T])
            estimates.append(counts.cumsum(axis=0) * (len(side) / len(some)))
        return estimates
