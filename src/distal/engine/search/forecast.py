"""Saying how long an exact search will take, before it starts, where that is minutes."""

import math
import time
from dataclasses import replace

import numpy as np

from distal import tuning
from distal.engine.rows import routes
from distal.engine.rows.held import HeldRows
from distal.engine.search.within import within
from distal.engine.sweep import thread_count
from distal.errors import Forecast, option, warn
from distal.pairwise.epilogue import Pairs


def _seconds_per_nanosecond(queries: HeldRows, rows: HeldRows) -> float:
    """Time a block of the search on all threads, and return how long each of its estimated nanoseconds took."""
    side = max(16, math.isqrt(int(tuning.FORECAST_TRIAL_NS / routes.tiles_for(queries, rows).pair_cost)))
    x, y = (each.take(np.arange(0, len(each), max(1, len(each) // side))[:side]) for each in (queries, rows))
    tiles = routes.tiles_for(x, y.with_options(replace(y.options, undefined=math.nan, progress=False)))
    for _ in range(2):  # The first run compiles.
        start = time.perf_counter()
        within(tiles, -1, Pairs.ALL)
    return (time.perf_counter() - start) / (len(x) * len(y) * tiles.pair_cost)


def in_words(seconds: float) -> str:
    """Round a time to a unit that suits it.

    >>> in_words(100), in_words(3 * 3600), in_words(5e5)
    ('2 minutes', '3 hours', '6 days')
    """
    for unit, name in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 1.5 * unit:
            return f"{round(seconds / unit):,} {name}"
    return f"{seconds:.0f} seconds"


def announce(queries: HeldRows | None, rows: HeldRows, nanoseconds: float) -> None:
    """Warn if a search for the nearest, estimated at so many nanoseconds on one thread, is going to be long."""
    # An estimate is seldom off by more than this, so shorter searches are spared the timing.
    if nanoseconds / thread_count(rows.options) < tuning.FORECAST_SECONDS * 1e9 / 8:
        return
    seconds = nanoseconds * _seconds_per_nanosecond(rows if queries is None else queries, rows)
    if seconds >= tuning.FORECAST_SECONDS:
        asking = "" if queries is None else f"of {len(queries):,} rows "
        warn(
            f"The exact search for neighbours {asking}among {len(rows):,} rows will take about {in_words(seconds)}. "
            f"{option('recall', 0.95)} finds at least that share of them in less time. Searches take it, and so do "
            "the methods ward, single, hdbscan and leiden.",
            Forecast,
        )
