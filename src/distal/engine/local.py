"""The source for rows in this process."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from math import nan
from typing import Any, Self

import numpy as np

from distal import tuning
from distal.engine.formula_tiles import prepare
from distal.engine.machine import require_memory
from distal.engine.options import Options
from distal.engine.rows import routes
from distal.engine.rows.admission import admitted, learn, narrowed, unlearned
from distal.engine.rows.checks import as_matrix, scan, warn_if_distances
from distal.engine.rows.fitted import Fitted
from distal.engine.rows.great_circle import sphere_points
from distal.engine.rows.held import ALL, HeldRows
from distal.engine.rows.terms import is_symmetric, terms
from distal.engine.search.ball_cover import UnboundedError
from distal.engine.search.box_tree import box_tiles
from distal.engine.search.forecast import announce
from distal.engine.search.int8_screen import screen
from distal.engine.search.nearest import Ceilings, Groups, Neighbours, mutual
from distal.engine.search.pruning_trial import pruning
from distal.engine.search.surplus_rows import nearest_without_surplus
from distal.engine.search.within import require_room
from distal.engine.source import Floats, Positions
from distal.engine.tiled import TiledSource
from distal.engine.tiles import Tiles
from distal.errors import DistalError, named, option
from distal.formulas.measure import Measure
from distal.formulas.norms import euclidean, sqeuclidean
from distal.pairwise import plan as plans
from distal.tables.table import is_sparse, some_columns


class Rows(HeldRows, TiledSource):
    """Rows in this process, with every route and shortcut that the engine has for them."""

    def adopt(self, values: Any, labels: Any = None) -> Self:
        fitted, values = self.fitted, as_matrix(values, "the new table")
        wanted = fitted.n_columns if fitted.used is None else len(fitted.used)
        if values.shape[1] != wanted and not self.measure.takes_series:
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

    @cached_property
    def symmetric(self) -> bool:  # type: ignore[override]
        return "symmetry" in self.measure.axioms or is_symmetric(self.measure)

    def tiles(self, queries: Self) -> Tiles:
        return routes.tiles_for(queries, self)

    def settle(self) -> None:
        """Choose the form of the sums now, and not at the first sweep, so that copies of these rows round alike."""
        self.tiles(self.take(np.arange(min(1, len(self)))))

    def nearest(self, k: int, queries: Self | None = None, groups: Groups = None) -> Neighbours:
        if found := nearest_without_surplus(queries, self, k, groups):
            return found
        nanoseconds, search = self._fastest_search(k, queries, groups)
        if groups is None:
            announce(queries, self, nanoseconds)
        with suppress(UnboundedError):
            return search()
        return super().nearest(k, queries, groups)

    def nearest_nanoseconds(self, k: int, queries: Self | None = None) -> float:
        """Estimate how long `nearest` takes on one thread. No clock is read, so the same rows give the same figure."""
        return self._fastest_search(k, queries, None)[0]

    def _fastest_search(self, k: int, queries: Self | None, groups: Groups) -> tuple[float, Callable[[], Neighbours]]:
        """Return the fastest of the ways to the nearest rows, after its estimated nanoseconds. All give one answer."""
        if boxes := box_tiles(queries, self, k):
            for_column, for_neighbour = tuning.BOX_QUERY_NS
            each = for_column * self.fitted.n_columns + for_neighbour * k
            return boxes.n_x * each, partial(boxes.nearest, k, groups)
        sweep = partial(super().nearest, k, queries, groups)
        if len(self) * len(self if queries is None else queries) < tuning.ESTIMATED_PAIRS:
            return 0, sweep
        tiles = self.tiles(self if queries is None else queries)
        whole = tiles.sweep_nanoseconds(queries is None and self.symmetric)
        ways: list[tuple[float, Callable[[], Neighbours]]] = [(whole, sweep)]
        if pruned := pruning(queries, self, k=k, groups=groups):
            ways.append((pruned.nanoseconds, lambda: pruned.tiles().nearest(k, groups)))
        if ways[-1][0] > tuning.SCREENED_SHARE * whole and (screened := screen(queries, self, k, groups)):
            ways.append((screened.nanoseconds, screened.nearest))
        return min(ways, key=lambda way: way[0])

    def within(self, radius: float, queries: Self | None = None) -> tuple[Positions, Positions, Floats]:
        self._foresee_within(radius, queries)
        if boxes := box_tiles(queries, self):
            return boxes.within(float(radius))
        if way := pruning(queries, self, radius=float(radius)):
            with suppress(UnboundedError):
                return way.tiles().within(float(radius))
        return super().within(radius, queries)

    def _foresee_within(self, radius: float, queries: Self | None) -> None:
        """Refuse at once a radius that a few of the queries show to take in far more pairs than memory holds."""
        asking, probes = self if queries is None else queries, tuning.WITHIN_PROBES
        pairs = len(asking) * len(self) / (2 if queries is None else 1)
        if len(asking) > 100 * probes and pairs > tuning.FORESEEN_PAIRS:
            some = asking.take((2 * np.arange(probes) + 1) * len(asking) // (2 * probes))
            others = self.take(np.arange(0, len(self), 1 + len(self) // tuning.WITHIN_PROBED_ROWS)).with_undefined(nan)
            # One hit for each probe is put down to chance, or to the row itself.
            hits = np.count_nonzero(others.matrix(some) <= radius) - probes
            require_room(pairs * hits / (probes * len(others)) / 2, radius)

    def points(self) -> Floats | None:
        return None if self.lacking().any() else self.gapped_points()

    def gapped_points(self) -> Floats | None:
        fitted, measure = self.fitted, self.measure
        if not measure.geometry or fitted.min_overlap > fitted.n_columns:
            return None
        if measure.geometry == "arc":
            return sphere_points(self)
        if own := fitted.learned and fitted.learned.coordinates:
            affordable = own.width <= 2 * fitted.n_columns or 8 * len(self) * own.width <= tuning.EXPANDED_POINT_BYTES
            return own.of(self.dense(ALL)) if affordable else None
        dense_bytes = 8 * len(self) * fitted.n_columns
        if is_sparse(self.values) and dense_bytes > tuning.PREPARED_BYTES:
            return None
        require_memory(
            dense_bytes, f"the coordinates of {len(self):,} rows", f"{option('method', 'kmedoids')} needs none."
        )
        plan = plans.dense_plan(measure.unlearned, plans.Kind(8, False, fitted.weights is not None))._replace(stats=())

        def transformed(rows: HeldRows) -> Floats:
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
        return None if measure.has_undefined_rows and np.isnan(points[:, 0]).any() else points

    def mutual_nearest(
        self, k: int, other: Self, groups: Groups = None, ceilings: Ceilings = None
    ) -> tuple[Neighbours, Neighbours]:
        """Return these rows' nearest among the other's, and the other's among these.

        `groups` and `ceilings` are in that order. Rows past a ceiling may be left out.
        """
        if groups is None and (screened := screen(self, other, k, share=0.5)):
            return screened.nearest(), self.nearest(k, other)
        if not self.symmetric or box_tiles(self, other, k) or pruning(self, other, k=k, groups=groups, share=0.5):
            return other.nearest(k, self, groups), self.nearest(k, other, groups and groups[::-1])
        with other._sweep(self) as tiles:
            return mutual(tiles, k, groups, ceilings)

    def terms(self, first: Positions, second: Positions) -> Floats | None:
        return terms(self, np.asarray(first), np.asarray(second))

    def _check_rows(self) -> None:
        fitted = self.fitted
        present = np.rint((1 - self.lacking()) * fitted.n_columns)
        cause = f"it has fewer than {fitted.min_overlap} values, which {option('min_overlap')} asks for"
        if not (rows := np.flatnonzero(present < fitted.min_overlap)).size and self.measure.has_undefined_rows:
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
