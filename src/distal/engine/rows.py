"""Rows held in memory, under a measure."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce
from math import nan
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.engine import ranks, routes
from distal.engine.admission import admitted, learn, narrowed, unlearned
from distal.engine.checks import Facts, as_matrix, checked_facts, scan, warn_if_distances
from distal.engine.fitted import Fitted
from distal.engine.formula_tiles import HELD_BYTES, prepare
from distal.engine.machine import require_memory
from distal.engine.nearest import Ceilings, Groups, Neighbours, mutual
from distal.engine.options import Options
from distal.engine.routes import ALL, Index
from distal.engine.source import Floats, Positions
from distal.engine.sweep import spans
from distal.engine.tiled import TiledSource
from distal.engine.tiles import Tiles
from distal.engine.within import require_room
from distal.errors import DistalError, Picked, named, option
from distal.formulas.measure import Measure
from distal.formulas.norms import euclidean, sqeuclidean
from distal.kernels import plan as plans
from distal.kernels.epilogue import Pairs
from distal.tables.bits import Bits
from distal.tables.table import is_sparse, some_columns

T = TypeVar("T")


class Rows(TiledSource):
    """Checked `values` in the measured columns: contiguous floats, `Bits` or sparse rows."""

    def __init__(
        self,
        values: Any,
        facts: Facts | None,
        fitted: Fitted,
        options: Options,
        labels: Any = None,
        sizes: Floats | None = None,
    ) -> None:
        self.values, self.fitted, self.options, self.labels = values, fitted, options, labels
        self.measure, self.dtype = fitted.measure, fitted.dtype
        #: They may be those of more rows than these.
        self.facts = facts or checked_facts(values, fitted.measure, options, labels, fitted.columns)
        #: For Ward's distance, how many points each row stands for.
        self.sizes = sizes
        self._memory: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.values, self.facts, self.fitted, self.options, self.labels, self.sizes)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def with_options(self, options: Options) -> Self:
        twin = super().with_options(options)
        twin._memory, twin._lock = self._memory, self._lock
        return twin

    def remembered(self, key: Any, make: Callable[[], T]) -> T:
        """Return something that follows from these rows, made on first use."""
        with self._lock:
            if key not in self._memory:
                self._memory[key] = make()
            return self._memory[key]  # type: ignore[no-any-return]

    def remembers(self, key: Any) -> bool:
        """Tell whether something has been made under this key."""
        return key in self._memory

    def like(self, values: Any, fitted: Fitted) -> Self:
        """Return other checked values as rows like these."""
        sizes = None if self.sizes is None else np.ones(values.shape[0])
        return type(self)(values, None, fitted, replace(self.options, missing="pairwise"), None, sizes)

    def take(self, positions: Positions) -> Self:
        positions = np.asarray(positions, np.intp)
        labels = Picked(self.labels, positions)
        sizes = None if self.sizes is None else self.sizes[positions]
        return type(self)(self.values[positions], self.facts, self.fitted, self.options, labels, sizes)

    def adopt(self, values: Any, labels: Any = None) -> Self:
        fitted, values = self.fitted, as_matrix(values, "the new table")
        if values.shape[1] != (wanted := fitted.n_columns if fitted.used is None else len(fitted.used)):
            raise DistalError(
                f"one table has {values.shape[1]} columns, and the other {wanted}. Give both the same columns."
            )
        values, facts = admitted(values, fitted, self.options, labels)
        return type(self)(values, facts, fitted, self.options, labels)

    def without(self, column: int) -> Self:
        keep = np.delete(np.arange(self.fitted.n_columns), column)
        fitted, values = narrowed(self.fitted, keep), some_columns(self.values, keep)
        learn(fitted, values)
        return type(self)(values, self.facts, fitted, self.options, self.labels)

    def dense(self, index: Index) -> NDArray[Any]:
        """Return some rows as a contiguous array."""
        if isinstance(self.values, np.ndarray):
            return self.values[index]
        if is_sparse(self.values):
            return np.asarray(self.values[index].toarray())
        return np.asarray(self.values[index].unpacked(), bool if self.measure.function else self.dtype)

    def seen(self, index: Index) -> Floats:
        """Return some rows as the formula sees them: recoded or ranked, if it asks for that."""
        fitted = self.fitted
        if not fitted.learned and self.measure.sees != "ranks":
            return self.dense(index)

        def convert(index: Index) -> Floats:
            if not fitted.learned:
                return ranks.ranks(self.dense(index), fitted.weights, self.options)
            with np.errstate(over="ignore"):
                rows = fitted.learned.recode(self.dense(index).astype(float, copy=False))
                return np.ascontiguousarray(rows, float if fitted.rounds_rows else self.dtype)

        if not isinstance(self.values, np.ndarray):
            return convert(index)
        return self.remembered("seen", lambda: convert(ALL))[index]

    def blocks(self) -> list[slice]:
        """Cut the rows into runs that may be held densely."""
        size = max(1, len(self) if isinstance(self.values, np.ndarray) else (1 << 21) // self.fitted.n_columns)
        return [slice(span.start, span.stop) for span in spans(len(self), size)]

    @property
    def seen_facts(self) -> Facts:
        """The facts of the rows as the formula sees them."""
        if not self.fitted.learned or not len(self):
            return self.facts
        scans = (scan(self.seen(block), self.options) for block in self.blocks())
        return self.remembered("facts", lambda: reduce(Facts.joined, scans))

    @property
    def as_bits(self) -> Bits | None:
        """The rows as bits, if they are such and the measure can count them."""
        fitted = self.fitted
        countable = fitted.weights is None and not fitted.learned and self.measure.sees == "values"
        if not countable or isinstance(self.values, Bits):
            return self.values if countable else None
        # Sparse rows are packed once bits take about as little memory as they do.
        packs = isinstance(self.values, np.ndarray) or len(self) * fitted.n_columns < 512 * self.values.nnz
        if self.measure.family != "binary" or not packs or self.facts.gaps or not self.facts.binary or not len(self):
            return None
        parts = (Bits.from_dense(self.dense(block)).packed for block in self.blocks())
        return self.remembered("bits", lambda: Bits(np.vstack(list(parts)), fitted.n_columns))

    @cached_property
    def symmetric(self) -> bool:  # type: ignore[override]
        from distal.engine.terms import is_symmetric

        return "symmetry" in self.measure.axioms or is_symmetric(self.measure)

    def tiles(self, queries: Self) -> Tiles:
        return routes.tiles_for(queries, self)

    def settle(self) -> None:
        """Make now the choices that are otherwise left to the first sweep, so that copies of these rows share them."""
        self.tiles(self.take(np.arange(min(1, len(self)))))

    def nearest(self, k: int, queries: Self | None = None, groups: Groups = None) -> Neighbours:
        from distal.engine.boxes import box_tiles
        from distal.engine.screen import screened

        if boxes := box_tiles(queries, self, k):
            return boxes.nearest(k, groups, Pairs.DISTINCT if queries is None else Pairs.ALL)
        return (groups is None and screened(queries, self, k)) or super().nearest(k, queries, groups)

    def within(self, radius: float, queries: Self | None = None) -> tuple[Positions, Positions, Floats]:
        from distal.engine.boxes import box_tiles

        self._foresee_within(radius, queries)
        if boxes := box_tiles(queries, self):
            return boxes.within(float(radius), Pairs.UPPER if queries is None else Pairs.ALL)
        return super().within(radius, queries)

    def _foresee_within(self, radius: float, queries: Self | None) -> None:
        """Refuse at once a radius that a few of the queries show to take in far more pairs than memory holds."""
        asking, probes = self if queries is None else queries, tuning.WITHIN_PROBES
        pairs = len(asking) * len(self) / (2 if queries is None else 1)
        if len(asking) > 100 * probes and pairs > 1e8:
            some = asking.take((2 * np.arange(probes) + 1) * len(asking) // (2 * probes))
            others = self.take(np.arange(0, len(self), 1 + len(self) // 20_000)).with_undefined(nan)
            # One hit for each probe is put down to chance, or to the row itself.
            hits = np.count_nonzero(others.matrix(some) <= radius) - probes
            require_room(pairs * hits / (probes * len(others)) / 2, radius)

    def lacking(self) -> Floats:
        if not self.facts.gaps:
            return np.zeros(len(self))
        return np.concatenate([np.isnan(self.dense(block)).mean(axis=1) for block in self.blocks() or [ALL]])

    def points(self) -> Floats | None:
        fitted, measure = self.fitted, self.measure
        if not measure.geometry or fitted.min_overlap > fitted.n_columns or self.lacking().any():
            return None
        dense_bytes = 8 * len(self) * fitted.n_columns
        if is_sparse(self.values) and dense_bytes > HELD_BYTES:
            return None
        require_memory(
            dense_bytes, f"the coordinates of {len(self):,} rows", f"{option('method', 'kmedoids')} needs none."
        )
        plan = plans.dense_plan(measure.unlearned, plans.Kind(8, False, fitted.weights is not None))._replace(stats=())

        def transformed(rows: Rows) -> Floats:
            values = rows.seen(ALL).astype(float, copy=False)
            return prepare(values, plan, fitted.constants(size=8), self.options).prepared

        at_one = float(measure.finished_values(*[1.0] * len(measure.traced.slots)))
        scale = at_one ** (1 if measure.geometry == "E" else 0.5) * np.sqrt(
            1 if fitted.weights is None else fitted.weights
        )
        if fitted.learned and fitted.learned.factors is not None:
            scale = scale * fitted.learned.factors
        points = transformed(self)
        if np.any(scale != 1):
            origin = 0 if measure.normalises else np.nan_to_num(transformed(self.like(fitted.origin, fitted)))
            points = (points - origin) * scale
        return None if measure.normalises and np.isnan(points[:, 0]).any() else points

    def mutual_nearest(
        self, k: int, other: Self, groups: Groups = None, ceilings: Ceilings = None
    ) -> tuple[Neighbours, Neighbours]:
        """Return these rows' nearest among the other's, and the other's among these.

        `groups` and `ceilings` are in that order. Rows past a ceiling may be left out.
        """
        from distal.engine.boxes import box_tiles
        from distal.engine.screen import screened

        if groups is None and (own := screened(self, other, k)):
            return own, self.nearest(k, other)
        if not self.symmetric or box_tiles(self, other, k):
            return other.nearest(k, self, groups), self.nearest(k, other, groups and groups[::-1])
        with other._sweep(self) as tiles:
            return mutual(tiles, k, groups, ceilings)

    def terms(self, first: Positions, second: Positions) -> Floats | None:
        from distal.engine.terms import terms

        return terms(self, np.asarray(first), np.asarray(second))

    def _check_rows(self) -> None:
        fitted = self.fitted
        present = np.rint((1 - self.lacking()) * fitted.n_columns)
        cause = f"it has fewer than {fitted.min_overlap} values, which {option('min_overlap')} asks for"
        if not (rows := np.flatnonzero(present < fitted.min_overlap)).size and self.measure.normalises:
            lenient, each = self.with_undefined(nan), np.arange(len(self))
            rows, cause = np.flatnonzero(np.isnan(lenient.paired(each, each))), self.measure.degenerate
        elif fitted.min_overlap == 1:
            cause = "it has no values"
        if rows.size:
            more = f" The same holds for {named('row', rows[1:], self.labels)}." if rows.size > 1 else ""
            raise DistalError(
                f"{self.measure.name} is undefined for {named('row', rows[:1], self.labels)}: {cause}.{more} "
                f"Remove the row{'s' * (rows.size > 1)}, or give such pairs a distance with {option('undefined', 1)}."
            )

    def _cause(self, queries: Self, query: int, row: int) -> str:
        if self.facts.gaps or queries.facts.gaps:
            pair = queries.dense(slice(query, query + 1)), self.dense(slice(row, row + 1))
            shared, least = int((~np.isnan(np.vstack(pair)).any(axis=0)).sum()), self.fitted.min_overlap
            if not shared:
                return "they share no column"
            if shared < least:
                return f"they share only {shared} of the {least} columns that {option('min_overlap', least)} asks for"
            if self.measure.normalises:
                return f"in the columns that they share, one is such that {self.measure.degenerate}"
        return self.measure.degenerate


def measure_rows(
    values: Any, measure: Measure, options: Options, *, weights: Any = None, labels: Any = None, columns: Any = None
) -> Rows:
    """Check rows, and fit a measure to them. No distance is computed yet.

    `values` is an array with NaN for gaps, `Bits` or a sparse matrix; an array may be held without a copy.
    """
    values = as_matrix(values)
    warn_if_distances(values)
    fitted = unlearned(values, measure, options, weights, columns)
    values, facts = admitted(values, fitted, options, labels)
    learn(fitted, values)
    return Rows(values, facts, fitted, options, labels)


def euclidean_rows(points: Floats, options: Options, *, squared: bool = False, sizes: Floats | None = None) -> Rows:
    """Return finite points under Euclidean distance, its square, or with `sizes` Ward's, sqrt(2ab/(a + b)) |x - y|."""
    points = np.ascontiguousarray(points)
    fitted = Fitted(sqeuclidean if squared or sizes is not None else euclidean, points.dtype, points.shape[1])
    learn(fitted, points)
    return Rows(points, scan(points, options), fitted, options, None, None if sizes is None else np.array(sizes, float))
