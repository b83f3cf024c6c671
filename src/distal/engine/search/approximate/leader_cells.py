"""Overlapping cells: each row joins those of its nearest few leaders, and all pairs within a cell are measured.

Queries that are not the rows themselves join cells in the same way, as in an inverted file (Sivic and Zisserman, 2003).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.kernel import Int32s, Ints
from distal.engine.rows.held import HeldRows
from distal.engine.search.approximate.group_sweep import GroupSweep, RowGroups, cut_groups
from distal.engine.search.approximate.searched_rows import SearchedRows
from distal.engine.search.nearest import Neighbours
from distal.engine.source import MAX_MISSING_FOR_CENTRE, Positions, Source
from distal.engine.sweep import progress, run, spans, thread_count
from distal.pairwise.neighbour_lists import NeighbourLists, merge_found

#: For each row, the cells that it joins.
Joined = NDArray[np.int16]

#: Cells are numbered in 16 bits, which NumPy sorts in linear time.
MOST_LEADERS = (1 << 15) - 1
#: Rows whose leaders are found at once, and cells for each thread whose neighbours are held at once.
_ASSIGNED_ROWS, _HELD_CELLS = 1 << 16, 32
_LABEL = "Neighbours within cells"


def has_means(rows: Source) -> bool:
    """Tell whether the mean of some rows is a row that lies amid them under the measure."""
    if not isinstance(rows, HeldRows) or not isinstance(rows.values, np.ndarray) or rows.facts.gaps:
        return False
    has_codes = rows.fitted.learned is not None and rows.fitted.learned.coordinates is not None
    return (rows.measure.geometry in ("E", "E2") or rows.measure.p is not None) and not has_codes


def draw_leaders(rows: Source, count: int, random: np.random.Generator) -> Source:
    """Return so many random rows. Where there are means, a few steps of k-means on samples then move them."""
    eligible, rows = rows.candidates(MAX_MISSING_FOR_CENTRE), rows.with_undefined(nan)
    leaders = rows.take(np.sort(random.choice(eligible, min(count, len(eligible)), replace=False)))
    steps = tuning.LEADER_STEPS * has_means(rows)
    with progress(rows.options, "Placing leaders", steps or 1) as advance:
        for _ in range(steps):
            drawn = random.choice(len(rows), min(len(rows), tuning.ROWS_PER_LEADER * count), replace=False)
            leaders = _moved(leaders, rows.take(np.sort(drawn)))
            advance(1)
    return leaders


def _moved(leaders: Source, sample: Source) -> Source:
    """Return the mean of each leader and the rows that are nearest to it."""
    assert isinstance(leaders, HeldRows)
    assert isinstance(sample, HeldRows)
    cells = Cells.of(sample.closest(leaders)[0].astype(np.int16)[:, None], len(leaders))
    sizes = np.diff(cells.starts)
    shares = (1 / (1 + sizes)).astype(sample.values.dtype)[:, None]
    means, filled = leaders.values * shares, sizes > 0
    parts = sample.values[cells.members] * shares.repeat(sizes, axis=0)
    means[filled] += np.add.reduceat(parts, cells.starts[:-1][filled])
    if leaders.measure.p is not None:
        # Means of wide rows fall towards the middle of the table, where one would be near to most rows. So each goes
        # back out to its rows' mean distance from there.
        with np.errstate(all="ignore"):
            middle = means.mean(axis=0)
            radii = np.linalg.norm(leaders.values - middle, axis=1)
            theirs = np.linalg.norm(sample.values - middle, axis=1)[cells.members]
            radii[filled] += np.add.reduceat(theirs, cells.starts[:-1][filled])
            ratios = radii[:, None] * shares / np.linalg.norm(means - middle, axis=1, keepdims=True)
            restored = middle + (means - middle) * ratios
        means = np.where(np.isfinite(restored).all(axis=1, keepdims=True), restored, means)
    return leaders.like(means, leaders.fitted)


def nearest_leaders(leaders: Source, rows: Source, count: int) -> Joined:
    """Return each row's nearest leaders in order, with -1 for those to which it has no distance."""
    joined = np.empty((len(rows), count), np.int16)
    with progress(rows.options, "Finding cells", len(rows)) as advance:
        for span in spans(len(rows), _ASSIGNED_ROWS):
            some = rows.take(np.arange(span.start, span.stop)).with_undefined(nan)
            joined[span.start : span.stop] = leaders.nearest(count, some)[0]
            advance(len(span))
    return joined


class Cells(NamedTuple):
    """Cell c has the rows in `members` from `starts[c]` to `starts[c + 1]`, ascending."""

    members: Int32s
    starts: Ints

    @classmethod
    def of(cls, joined: Joined, count: int) -> "Cells":
        """Take the cells, of so many, that each row joins."""
        sizes = np.bincount(joined.ravel() + 1, minlength=count + 1)
        order = joined.ravel().argsort(kind="stable")[sizes[0] :]
        return cls((order // joined.shape[1]).astype(np.int32), np.r_[0, sizes[1:].cumsum()])

    def rows(self, cell: int) -> Int32s:
        """Return the rows of a cell."""
        return self.members[self.starts[cell] : self.starts[cell + 1]]


def sweep_cells(sweep: GroupSweep, cells: Cells, lists: NeighbourLists) -> None:
    """Offer the lists each pair within a cell. A cell is cut into bands, each of which stays in cache."""
    band = max(tuning.CELL_BAND_ROWS[0], min(tuning.CELL_BAND_ROWS[1], tuning.PACKED_BYTES // sweep.row_bytes))
    band -= band % tuning.CELL_BAND_ROWS[0]
    counts = -(-np.diff(cells.starts) // band)
    turns, stops = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts), cells.starts[1:].repeat(counts)
    starts = cells.starts[:-1].repeat(counts) + band * turns
    groups = RowGroups(cells.members, np.column_stack([starts, np.minimum(starts + band, stops), stops]))
    sweep.offer(lists, [partial(_same, part) for part in cut_groups(groups, sweep.pairs_per_call)], _LABEL)


def _same(groups: RowGroups) -> RowGroups:
    return groups


def search_cells(
    rows: SearchedRows, cells: Cells, k: int, lists: NeighbourLists, asking: tuple[SearchedRows, Cells] | None = None
) -> None:
    """Offer the lists of the rows, or of queries in cells of their own, the k nearest within each cell.

    This takes any measure. A pair's last bit may then differ between two cells, so they are merged in order.
    """
    # The tiles' own options have one thread for a user's function that may not be safe on more.
    quiet, askers = replace(rows.tiles(rows).options, progress=False), cells if asking is None else asking[1]

    def search(cell: int) -> Neighbours:
        queries = None if asking is None else asking[0].take(askers.rows(cell).astype(np.intp))
        own = rows.take(cells.rows(cell).astype(np.intp)).with_options(replace(rows.options, progress=False))
        return own.nearest(min(k, len(own)), queries)

    pairs: Positions = np.diff(cells.starts) * np.diff(askers.starts)
    wanted, held = np.flatnonzero(pairs > (asking is None)), np.zeros(len(rows), bool)
    with progress(rows.options, _LABEL, float(pairs.sum())) as advance:
        for span in spans(len(wanted), _HELD_CELLS * thread_count(quiet)):
            wave = wanted[span.start : span.stop]
            tasks: list[Callable[[], Neighbours]] = [partial(search, cell) for cell in wave]
            for cell, found in zip(wave, run(tasks, quiet), strict=True):
                merge_found(lists, askers.rows(cell), cells.rows(cell), *found, held)
            advance(float(pairs[wave].sum()))
