"""What a task does with two blocks of rows. `x` is None where a block is compared with itself."""

import numpy as np

from distal.engine.local import Rows
from distal.engine.search.nearest import Ceilings, Groups, Neighbours
from distal.engine.source import Floats, Positions


def nearest(k: int, groups: Groups, ceilings: Ceilings, x: Rows | None, y: Rows) -> tuple[Neighbours, ...]:
    """Return the nearest in y of x's rows and, if there are `ceilings` for both, the nearest in x of y's."""
    return x.mutual_nearest(k, y, groups, ceilings) if ceilings and x is not None else (y.nearest(k, x, groups),)


def closest(x: Rows, y: Rows) -> Neighbours:
    """Return the nearest in x of y's rows, as lists of one."""
    positions, distances = y.closest(x)
    return positions[:, None], distances[:, None]


def added(
    n_cells: int, cells: Positions, band: range, offset: int, x: Rows, y: Rows, sums: Floats | None = None
) -> Floats:
    """Add the distances from x's rows to the sums of a band of y's. `offset` is how far y starts after x.

    Each sum takes its terms in the order of the rows, as it does on one machine.
    """
    rows = y if len(band) == len(y) else y.take(np.array(band))
    sums = np.zeros((n_cells, len(rows))) if sums is None else sums.copy()
    start, stop = np.clip([band.start + offset, band.stop + offset], 0, len(x)).tolist()
    for run, own in ((range(start), False), (range(start, stop), True), (range(stop, len(x)), False)):
        if run:
            queries = None if own else x if len(run) == len(x) else x.take(np.array(run))
            rows.add_sums(sums, cells[run.start : run.stop], queries)
    return sums
