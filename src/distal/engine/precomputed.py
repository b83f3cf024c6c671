"""Distances that the user computed elsewhere: a square or condensed matrix, in memory or on disk."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from itertools import combinations
from math import isqrt
from typing import Any, Self

import numpy as np

from distal.compiler.kernel import Ints, kernel
from distal.engine.matrices import allocate, row_start
from distal.engine.options import Options
from distal.engine.rows.checks import is_held
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run, spans
from distal.engine.tiled import TiledSource
from distal.engine.tiles import FilledTiles, Tiles
from distal.errors import DistalError, Picked, named, option
from distal.formulas.catalogue import GIVEN, resolve
from distal.formulas.measure import Measure
from distal.pairwise.epilogue import Pairs
from distal.tables.table import float_type


@kernel
def read_block(cells: Floats, starts: Ints, rows: Ints, columns: Ints, block: Floats) -> None:
    """Fill a block from the upper triangle of a matrix, in which the pair a < b is at `starts[a] + b`."""
    for i in range(len(rows)):
        a, start = rows[i], starts[rows[i]]
        for j in range(len(columns)):
            b = columns[j]
            cell = 0.0 if a == b else cells[start + b if a < b else starts[b] + a]
            block[i, j] = 0.0 if cell < 0 else cell


class Precomputed(TiledSource):
    """A checked matrix, or the rows at `positions` of it. Of a square one, the upper triangle is read."""

    def __init__(self, matrix: Any, n: int, measure: Measure, options: Options, labels: Any) -> None:
        self.values, self._n, self.measure, self.options, self.labels = matrix, n, measure, options, labels
        self.dtype = options.dtype or float_type(matrix)
        self._all_labels = labels
        self._positions: Positions | None = None
        #: Where each row starts in the flat matrix; None unless a kernel can read the distances as they are.
        self._starts: Positions | None = None
        if isinstance(matrix, np.ndarray) and n > 1 and is_held(matrix, self.dtype) and not measure.complement:
            self._starts = np.arange(n) * n if matrix.ndim == 2 else row_start(np.arange(n), n)

    def __len__(self) -> int:
        return self._n if self._positions is None else len(self._positions)

    def _placed(self, positions: Any) -> Any:
        return positions if self._positions is None else self._positions[positions]

    def take(self, positions: Positions) -> Self:
        part = copy(self)
        part._positions = placed = self._placed(np.arange(len(self))[positions])
        part.labels = Picked(self._all_labels, placed)
        return part

    def adopt(self, values: Any, labels: Any = None) -> Self:
        raise DistalError("a precomputed matrix has no measure for new rows. Fit the table that it was made from.")

    def lacking(self) -> Floats:
        return np.zeros(len(self))

    def points(self) -> None:
        return None

    def _cause(self, queries: Self, query: int, row: int) -> str:
        return "the matrix has NaN there"

    def _distances(self, cells: Any) -> Any:
        if self.measure.complement:
            return self.measure.finished_values(np.maximum(1 - np.asarray(cells, float), 0))
        return np.maximum(cells, 0)

    def _listed(self, first: Positions, second: Positions) -> Floats:
        low, high = np.minimum(first, second), np.maximum(first, second)
        if self.values.ndim == 2:
            cells = self.values[low, high]
        else:
            cells = self.values[np.maximum(row_start(low, self._n) + high, 0)] if self._n > 1 else np.zeros(low.shape)
        return np.where(low == high, 0, self._distances(cells))

    def _upper(self, rows: range, columns: range, block: Floats) -> None:
        """Fill in the pairs of a block that are above the diagonal."""
        if self.values.ndim == 2:
            cells = self.values[rows.start : rows.stop, columns.start : columns.stop]
        else:
            cells, values = np.zeros(block.shape, self.values.dtype), self.values
            down = np.arange(rows.start, min(rows.stop, columns.stop - 1))
            skipped, starts = np.maximum(down + 1 - columns.start, 0), row_start(down, self._n) + columns.start
            for line, skip, start in zip(cells, skipped.tolist(), starts.tolist(), strict=False):
                line[skip:] = values[start + skip : start + len(columns)]
        above = columns.start >= rows.stop or np.arange(columns.start, columns.stop) > np.array(rows)[:, None]
        np.copyto(block, self._distances(cells), where=above, casting="unsafe")

    def tiles(self, queries: Self) -> Tiles:
        def listed(first: Positions, second: Positions) -> Floats:
            return self._listed(queries._placed(first), self._placed(second))

        def fill(rows: range, columns: range, pairs: Pairs, block: Floats) -> None:
            down, across = np.arange(rows.start, rows.stop), np.arange(columns.start, columns.stop)
            if self._starts is not None:
                read_block(self.values.reshape(-1), self._starts, queries._placed(down), self._placed(across), block)
            elif self._positions is not None or queries._positions is not None:
                block[:] = listed(*np.broadcast_arrays(down[:, None], across))
            else:
                if columns.stop > rows.start:
                    self._upper(rows, columns, block)
                if pairs is not Pairs.UPPER and rows.stop > columns.start:
                    self._upper(columns, rows, block.T)

        tiles = FilledTiles((len(queries), len(self)), self.dtype, self.options, 3, listed, fill, repairs=False)
        tiles.most_x = 128
        return tiles

    def condensed(self, out: Floats | None = None) -> Floats:
        if (
            self.values.ndim == 2
            or self._positions is not None
            or self.measure.complement
            or self.options.undefined != "raise"
        ):
            return super().condensed(out)
        return np.maximum(self.values[:], 0, out=allocate(self.values.shape, self.dtype, out), casting="unsafe")  # type: ignore[no-any-return]

    def _refusal(self, row: int, column: int, cause: str, fix: str) -> DistalError:
        place = named("row", [row] if row == column else [row, column], self.labels)
        kind = "similarity" if self.measure.complement else "distance"
        return DistalError(f"the {kind} of {place}{' to itself' * (row == column)} {cause}. {fix}")

    def _check_cells(self, cells: Any, place: Callable[[int], tuple[int, int]], noise: float) -> None:
        """Refuse a cell that is out of range. `place` turns a flat index among them into its pair."""
        low, high = cells.min(initial=0), cells.max(initial=0)
        if np.isfinite(low + high / 2) and (high <= 1 + noise if self.measure.complement else low >= -noise):
            return
        tests = [(np.isinf(cells), "Give it a finite value.")]
        if self.options.undefined == "raise":
            tests.append((np.isnan(cells), f"Fill it, or give such pairs a distance with {option('undefined', 1)}."))
        if self.measure.complement:
            tests.append((cells > 1 + noise, "A similarity is at most 1: rescale the matrix."))
        else:
            tests.append(
                (
                    cells < -noise,
                    f"No distance is negative. If these are similarities, say {option('similarity', True)}.",
                )
            )
        for bad, fix in tests:
            if bad.any():
                raise self._refusal(*place(int(bad.argmax())), f"is {cells.flat[bad.argmax()]:g}", fix)

    def _check_run(self, span: range, noise: float) -> None:
        def place(index: int) -> tuple[int, int]:
            rows = np.arange(self._n)
            row = int(np.searchsorted(row_start(rows, self._n) + rows + 1, span.start + index, "right")) - 1
            return row, span.start + index - row_start(row, self._n)

        self._check_cells(np.asarray(self.values[span.start : span.stop]), place, noise)

    def _check_block(self, rows: range, columns: range, noise: float) -> None:
        def place(index: int) -> tuple[int, int]:
            return rows[index // len(columns)], columns[index % len(columns)]

        across, down = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
        cells, mirrored = np.asarray(self.values[across, down], float), np.asarray(self.values[down, across], float).T
        own = float(self.measure.complement)
        if rows == columns and (bad := ~(np.abs(cells.diagonal() - own) <= noise)).any():
            row, value = rows[bad.argmax()], cells.diagonal()[bad.argmax()]
            fix = "A table of observations goes to fit instead."
            if abs(value - (1 - own)) <= noise:
                fix = f"If these are {'distances' if own else 'similarities'}, say {option('similarity', not own)}."
            raise self._refusal(row, row, f"is {value:g}, and must be {own:g}", fix)
        self._check_cells(cells, place, noise)
        if (
            not np.array_equal(cells, mirrored)
            and (bad := ~np.isclose(cells, mirrored, 0, noise, equal_nan=True)).any()
        ):
            cause = f"is {cells.flat[bad.argmax()]:.10g} one way and {mirrored.flat[bad.argmax()]:.10g} the other"
            raise self._refusal(*place(int(bad.argmax())), cause, "Make the matrix symmetric, as with (D + D.T) / 2.")

    def check(self) -> None:
        """Refuse what is not a matrix of distances or similarities, beyond rounding. It is read a block at a time."""
        corner = np.abs(np.asarray(self.values[:4096] if self.values.ndim == 1 else self.values[:1], float))
        scale = 1 if self.measure.complement else corner[np.isfinite(corner)].max(initial=0)
        noise = scale * (1e-5 if float_type(self.values).itemsize == 4 else 1e-7)
        if self.values.ndim == 1:
            tasks = [partial(self._check_run, span, noise) for span in spans(self.values.shape[0], 1 << 20)]
        else:
            bands = spans(self._n, getattr(self.values, "chunks", (256,))[0])
            blocks = [(band, band) for band in bands] + list(combinations(bands, 2))
            tasks = [partial(self._check_block, *block, noise) for block in blocks]
        run(tasks, self.options, label="Checking")


def given_matrix(
    matrix: Any,
    options: Options,
    *,
    similarity: bool = False,
    labels: Any = None,
    params: Mapping[str, Any] | None = None,
) -> Precomputed:
    """Check a square or condensed matrix, which is neither copied nor changed."""
    if np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(matrix.astype(float), np.nan)
    if not isinstance(matrix, np.ndarray) and not hasattr(matrix, "chunks"):
        try:
            matrix = np.asarray(matrix, float)
        except (TypeError, ValueError):
            matrix = np.asarray(None)
    if matrix.dtype.kind not in "biuf":
        raise DistalError("the matrix is not a dense array of numbers. Give a square or condensed array.")
    n = matrix.shape[0] if matrix.ndim == 2 else (1 + isqrt(1 + 8 * matrix.size)) // 2
    if not n or matrix.shape not in ((n, n), (n * (n - 1) // 2,)):
        raise DistalError(
            f"the matrix has shape {matrix.shape}, which is neither square nor condensed, n(n - 1)/2 long. "
            "A table of observations goes to fit instead."
        )
    given = Precomputed(matrix, n, resolve(GIVEN[bool(similarity)], params), options, labels)
    given.check()
    return given
