"""The map of least stress, sought from many starts."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from distal.analysis.nmds.stress import ROW_BITS, STRETCH, RankedPairs, Runs
from distal.analysis.nmds.stress_descent import descend
from distal.analysis.pcoa import pcoa
from distal.analysis.row_map import RowMap, axes_frame, checked_axes, signed
from distal.cluster.preconditions import check_own_measure, checked_count, defined, unit_of
from distal.compiler.kernel import Doubles
from distal.engine.local import euclidean_rows
from distal.engine.machine import require_memory
from distal.engine.seeds import checked_seed
from distal.engine.source import Source
from distal.engine.sweep import progress, run, thread_count
from distal.errors import DistalError, option

#: Every step goes over all pairs, and takes about a second at this many rows.
MAX_ROWS, _MAX_AXES = 10_000, 20
#: Distances that differ by less than this share differ by rounding, and are tied.
_TIED = 1e-12
#: Where a descent ends: the share by which a step lowers the squared stress, or else the number of steps.
_ROUGH, _FINE = (1e-4, 200), (1e-9, 1000)
#: The starts that are shaken from one map; the best maps that are finished; and a stress that is only rounding.
_ROUND, _FINISHED, _PERFECT = 4, 2, 1e-6
#: Under the first stress a map is degenerate or has too few rows; over the second it misleads (Clarke, 1993).
_NO_STRESS, _POOR_STRESS = 1e-3, 0.2


@dataclass(frozen=True, eq=False)
class NonmetricMap(RowMap):
    """The result of `Space.nmds`.

    Attributes
    ----------
    coordinates : pandas.DataFrame
        The axes, and after them the id and the kept columns. The map is centred, turned to its principal axes, and
        scaled to fit the distances.
    points : numpy.ndarray
        The axes alone.
    stress : float
        Kruskal's first formula, from 0 to 1. Tied distances may come in any order, as in vegan's `monoMDS`.
    notes : list of str
    """

    stress: float

    def __repr__(self) -> str:
        rows, axes = self.points.shape
        return "\n".join([f"NMDS of {rows:,} rows in {axes} dimension{'s' * (axes > 1)}", *self.notes])


def nmds(source: Source, k: int = 2, restarts: int | None = None, seed: int = 0) -> NonmetricMap:
    """Return the map in k dimensions whose distances best keep the order of the given ones."""
    n, source = len(source), defined(source)
    if not 3 <= n <= MAX_ROWS:
        fix = "Give more rows." if n < 3 else "Map a sample of them, or use pcoa or tsne."
        raise DistalError(f"NMDS takes from 3 to {MAX_ROWS:,} rows, and there are {n:,}. {fix}")
    k, seed = checked_axes(k, min(n - 1, _MAX_AXES)), checked_seed(seed)
    restarts = _default_restarts(n) if restarts is None else checked_count("restarts", restarts, np.inf)
    check_own_measure(source, for_a_tree=False)
    needed = n * n / 2 * (30 + 28 * thread_count(source.options))
    require_memory(needed, f"NMDS of {n:,} rows", f"Use {option('threads', 1)}, or map a sample of the rows.")
    distances = source.condensed().astype(float, copy=False)
    unit = unit_of(distances)
    distances /= unit
    stress, points = _search(source, _Ranked(distances, n), k, restarts, seed)
    apart = euclidean_rows(points, source.options).condensed()
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    scaled = signed(points * ((apart * distances).sum() / np.square(apart).sum() * unit))
    return NonmetricMap(axes_frame(scaled, "NMDS"), scaled, _notes(stress, restarts, k), stress)


def _default_restarts(n: int) -> int:
    """Few rows have more local minima that matter, and cost less."""
    return int(np.clip(10_000 // n, 12, 100))


class _Found(NamedTuple):
    stress: float
    points: Doubles


class _Ranked:
    """The pairs in the order of their distances."""

    def __init__(self, distances: Doubles, n: int) -> None:
        order = distances.argsort()
        later = np.arange(n, dtype=np.int32)
        self.rows = np.concatenate([later[row + 1 :] + (row << ROW_BITS) for row in range(n - 1)])[order]
        ranked = distances[order]
        tied = np.concatenate([[False], ranked[:-1] >= ranked[1:] * (1 - _TIED), [False]])
        self.ties = np.flatnonzero(tied[1:] != tied[:-1]).reshape(-1, 2) + np.array([0, 1])

    def descent(self, start: Doubles, tolerance: float, most: int) -> _Found:
        """Return the stress and the points that a start leads to."""
        count, longest = len(self.rows), np.diff(self.ties).max(initial=0)
        rows, spare = self.rows.copy() if longest else self.rows, np.zeros(longest, np.int32)
        fits = (Runs(np.zeros(size + 2), np.zeros(size + 2, np.int32)) for size in (count, count // STRETCH))
        pairs = RankedPairs._make([start.shape[1], rows, self.ties, np.zeros(count), *fits, spare])
        return _Found(*descend(pairs, start, tolerance, most))


def _search(source: Source, ranked: _Ranked, k: int, restarts: int, seed: int) -> _Found:
    """Descend from the principal coordinates, from random points, and then from the best map so far, shaken."""
    rng, options, found = np.random.default_rng(seed), source.options, list[_Found]()
    axes = pcoa(source, k).points
    classical = np.asarray(axes / unit_of(axes) + 1e-9 * rng.normal(size=axes.shape), float)

    def tried(start: Doubles, ending: tuple[float, int]) -> _Found:
        result = ranked.descent(start, *ending)
        advance(1)
        return result

    def best(count: int) -> list[_Found]:
        # Of perfect maps the first is kept, which is the one nearest to the principal coordinates.
        return sorted(found, key=lambda each: max(each.stress, _PERFECT))[:count]

    with progress(options, "NMDS", restarts + _FINISHED) as advance:
        starts = [classical, *rng.normal(size=(restarts // 3, *classical.shape))]
        while starts:
            found += run([partial(tried, start, _ROUGH) for start in starts], options)
            starts = [_shaken(best(1)[0].points, rng) for _ in range(min(_ROUND, restarts - len(found)))]
        found = run([partial(tried, each.points, _FINE) for each in best(_FINISHED)], options)
    return best(1)[0]


def _shaken(points: Doubles, rng: np.random.Generator) -> Doubles:
    """Move all points a little, or some of them anywhere. Most local minima are a few rows on the wrong side."""
    noise = points.std() * rng.normal(size=points.shape)
    if rng.random() < 0.5:
        return np.asarray(points + rng.uniform(0.2, 1) * noise)
    return np.where(rng.random((len(points), 1)) < rng.uniform(0.05, 0.5), noise, points)


def _notes(stress: float, restarts: int, k: int) -> list[str]:
    notes = [f"The stress is {stress:.4f}, the least from {restarts:,} start{'s' * (restarts > 1)}."]
    if stress < _NO_STRESS:
        notes.append(
            "The stress is nearly 0. Either the distances fit exactly, or there are too few rows to fix the map, or "
            "groups lie so far apart that each has shrunk to a point. Compare it with pcoa, or map each group alone."
        )
    elif stress > _POOR_STRESS:
        notes.append(f"Above {_POOR_STRESS}, distances in the map can mislead. Try {option('k', k + 1)}.")
    return notes
