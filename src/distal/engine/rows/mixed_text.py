"""Gower's distance with columns of text, whose terms come from a tile of their own and not from the formula."""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple

import numpy as np

from distal.compiler.kernel import Constant, Doubles, Ints, kernel
from distal.compiler.vectors import lesser, load, register_lanes, store
from distal.engine.rows.held import HeldRows, Index
from distal.engine.rows.own_tiles import OwnTiles, run_to_end
from distal.engine.source import Floats, Positions
from distal.engine.tiles import Tiles


class GowerColumns(NamedTuple):
    """How each column counts. The factors are those of the formula, in which a negative one marks it as asymmetric."""

    factors: Doubles
    weights: Doubles
    #: Each column's position among those of text, or -1.
    texts: Ints
    min_overlap: int


@kernel
def average_terms(
    columns: GowerColumns, x: Doubles, y: Doubles, text_terms: Doubles, out: Doubles, paired: Constant[bool]
) -> None:
    """Write the weighted mean term of each pair. `x` and `y` are columns by rows, and all is padded to whole vectors.

    If `paired`, `out` has one row, for each x with the y at its position.
    """
    lanes = register_lanes(8)
    zero = np.full(lanes, 0, np.float64)
    for i in range(len(out)):
        for j in range(0, out.shape[1], lanes):
            total, compared, shared = zero, zero, zero
            for column in range(len(y)):
                ours = load(x[column], j, lanes) if paired else np.full(lanes, x[column, i], np.float64)
                theirs, factor, weight = load(y[column], j, lanes), columns.factors[column], columns.weights[column]
                present = (ours == ours) & (theirs == theirs)
                if columns.texts[column] < 0:
                    term = lesser(abs((ours - theirs) * factor), 1)
                else:
                    term = load(text_terms[columns.texts[column], i], j, lanes)
                counts = present & (ours + theirs > 0) if factor < 0 else present
                total = total + np.where(counts, term * weight, 0)
                compared = np.where(counts, compared + weight, compared)
                shared = np.where(present, shared + 1, shared)
            store(out[i], j, np.where(shared < columns.min_overlap, nan, total / compared))


class _MixedTextTiles(OwnTiles):
    def __init__(self, x: HeldRows, y: HeldRows) -> None:
        fitted, term, self._texts = y.fitted, y.measure.text_term, list(y.values.sequences)
        assert term
        assert fitted.learned
        assert fitted.learned.factors is not None
        cost = term._replace(
            nanoseconds=lambda length, **_: len(self._texts) * term.nanoseconds(length) + fitted.n_columns
        )
        super().__init__(x, y, cost, y.options)
        texts = np.full(fitted.n_columns, -1, np.int64)
        texts[self._texts] = np.arange(len(self._texts))
        weights = np.ones(fitted.n_columns) if fitted.weights is None else fitted.weights
        self._columns = GowerColumns(fitted.learned.factors, weights, texts, fitted.min_overlap)

    def _fill_in(self, rows: Index, columns: Index, out: Floats) -> None:
        out[:] = self._distances(rows, columns, out, paired=False)

    def _by_pairs(self, first: Positions, second: Positions) -> Floats:
        distances = self._distances(first, second, np.full((1, len(first)), nan), paired=True)
        return np.asarray(distances[0], self.dtype)

    def _distances(self, rows: Index, columns: Index, blank: Floats, paired: bool) -> Floats:
        """Return a block of distances, or one row of paired ones. `blank` has NaN where one is wanted."""
        (height, width), lanes = blank.shape, register_lanes(8)
        terms = np.zeros((len(self._texts), height, width + -width % lanes))
        terms[:, :, :width] = blank
        fill: Callable[..., Any] = self._tile.paired if paired else self._tile.fill  # type: ignore[assignment]
        for column, found in zip(self._texts, terms, strict=True):
            x, y = self._x.values.sequences[column][rows], self._y.values.sequences[column][columns]
            run_to_end(fill(x, y, found[0, :width] if paired else found[:, :width]))
        means = np.empty(terms.shape[1:])
        average_terms(self._columns, _turned(self._x, rows), _turned(self._y, columns), terms, means, paired)
        return self._y.measure.finished_values(means[:, :width], 1.0)  # type: ignore[no-any-return]


def _turned(rows: HeldRows, index: Index) -> Doubles:
    """Return some rows as the formula sees them, columns by rows, and padded to whole vectors."""
    values = rows.seen(index)
    turned = np.zeros((values.shape[1], len(values) + -len(values) % register_lanes(8)))
    turned[:, : len(values)] = values.T
    return turned


def mixed_text_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for a formula's rows that have columns of text."""
    return _MixedTextTiles(x, y) if y.measure.text_term and hasattr(y.values, "sequences") else None


def text_terms(rows: HeldRows, first: Positions, second: Positions) -> dict[int, Floats]:
    """Return the terms of listed pairs in each column of text, by its position."""
    tile, terms = rows.measure.text_term, dict[int, Floats]()
    for column, strings in getattr(rows.values, "sequences", {}).items():
        assert tile
        assert tile.paired
        terms[column] = np.empty(len(first))
        run_to_end(tile.paired(strings[first], strings[second], terms[column]))
    return terms
