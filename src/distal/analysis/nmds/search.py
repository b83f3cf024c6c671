"""The map of least stress, sought from many starts."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from distal.analysis.nmds.descent import descend
from distal.analysis.nmds.stress import ROW_BITS, Pairs
from distal.analysis.pcoa import pcoa
from distal.analysis.row_map import RowMap, axes_frame, checked_axes, signed
from distal.cluster.preconditions import check_own_measure, checked_count, defined, unit_of
from distal.compiler.kernel import Doubles
from distal.engine.local import euclidean_rows
from distal.engine.machine import require_memory
from distal.engine.seeds import checked_seed
from distal.engine.source import Source
from distal.engine.sweep import run, thread_count
from distal.errors import DistalError, option

#: Every step goes over all pairs, and takes about half a second at this many rows.
MAX_ROWS, _MAX_AXES = 10_000, 20
#: Distances that differ by less than this share differ by rounding, and are tied.
_TIED = 1e-12
#: Where a descent ends: the share by which a step lowers the squared stress, or else the number of steps.
_ROUGH, _FINE = (1e-4, 200), (1e-9, 1000)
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


def nmds(source: Source, k: int = 2, restarts: int | None = None, seed: int = 0, labels: Any = None) -> NonmetricMap:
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
    stress, points = _search(source, _Ranked(distances, n, k), restarts, seed)
    apart = euclidean_rows(points, source.options).condensed()
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    points = signed(points * ((apart * distances).sum() / np.square(apart).sum() * unit))
    return NonmetricMap(axes_frame(points, "NMDS", labels), points, _notes(stress, restarts, k), stress)


def _default_restarts(n: int) -> int:
    return int(np.clip(40_000 // n, 20, 200))


class _Ranked:
    """The pairs in the order of their distances."""

    def __init__(self, distances: Doubles, n: int, axes: int) -> None:
        order = distances.argsort(kind="stable")
        later = np.arange(n, dtype=np.int32)
        self.rows = np.concatenate([later[row + 1 :] + (row << ROW_BITS) for row in range(n - 1)])[order]
        ranked = distances[order]
        tied = np.concatenate([[False], ranked[:-1] >= ranked[1:] * (1 - _TIED), [False]])
        self.ties, self.axes = np.flatnonzero(tied[1:] != tied[:-1]).reshape(-1, 2) + np.array([0, 1]), axes

    def descent(self, start: Doubles, tolerance: float, most: int) -> tuple[float, Doubles]:
        """Return the stress and the points that a start leads to."""
        count, longest = len(self.rows), np.diff(self.ties).max(initial=0)
        rows, spare = self.rows.copy() if longest else self.rows, np.zeros(longest, np.int32)
        room = np.zeros(count), np.zeros(count + 1), np.zeros(count + 1, np.int32)
        return descend(Pairs(start.shape[1], rows, self.ties, *room, spare), start, tolerance, most)


def _search(source: Source, ranked: _Ranked, restarts: int, seed: int) -> tuple[float, Doubles]:
    rng, n, k = np.random.default_rng(seed), len(source), ranked.axes
    classical = pcoa(source, k).points
    starts = [classical / unit_of(classical) + 1e-9 * rng.normal(size=(n, k)), *rng.normal(size=(restarts - 1, n, k))]
    found = run([partial(ranked.descent, start, *_ROUGH) for start in starts], source.options, label="NMDS")
    return ranked.descent(min(found, key=lambda pair: pair[0])[1], *_FINE)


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
