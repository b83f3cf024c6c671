"""Sparse rows, measured from their own totals and the columns that a pair shares."""

from functools import partial
from typing import Any

import numpy as np

from distal import tuning
from distal.compiler.cpu import host
from distal.compiler.jit import address
from distal.engine.matrices import STORES, WrittenTiles
from distal.engine.rows.held import HeldRows
from distal.engine.source import Floats, Positions
from distal.engine.sweep import run_spans, spans
from distal.engine.tiles import Arguments, FilledTiles, Tiles, leaves_nan, scratch
from distal.formulas.expression import Expr
from distal.pairwise import variants
from distal.pairwise.plan import Plan, sparse_plan
from distal.pairwise.sparse_tile import sparse_kernel, stored_kernel
from distal.pairwise.tile import PANEL_LIMIT
from distal.tables.table import is_sparse


def _along(rows: Any, source: HeldRows, each: Expr | None, stats: tuple[Expr, ...]) -> tuple[Floats, Floats]:
    """Return a formula for each stored cell, and others for each row. Complex rows hold x and y as their two parts."""
    fitted, longest = source.fitted, int(np.diff(rows.indptr).max()) + 1
    cells, totals = np.empty(rows.nnz if each is not None else 0), np.zeros((len(stats), rows.shape[0] + PANEL_LIMIT))
    arrays = {"starts": rows.indptr.astype(np.int64), "out": cells, "stats": totals}
    arrays["x"] = np.ascontiguousarray(rows.data.real, float)
    arrays["y"] = np.ascontiguousarray(rows.data.imag, float) if rows.dtype.kind == "c" else None
    arrays["weight"] = None if fitted.weights is None else fitted.weights[rows.indices]
    arguments = {name: address(array) for name, array in arrays.items()}
    arguments |= {"columns": fitted.n_columns, "stats_stride": totals.shape[1], "longest": longest}
    kernel = stored_kernel(host(), each, stats, fitted.weights is not None)

    def part(span: range) -> None:
        lines = np.empty(4 * longest)
        kernel({**arguments, "start": span.start, "stop": span.stop, "lines": address(lines), "whole": fitted.whole})

    run_spans(part, rows.shape[0], 50 + 2 * rows.nnz / rows.shape[0], source.options)
    return cells, totals


def _merged(x: HeldRows, y: HeldRows, first: Positions, second: Positions) -> Floats:
    """Work listed pairs out in float64. Adding one row to i times the other lines their entries up."""
    careful = variants.weigh(variants.careful(y.measure, gaps=False, rescale=True), y.fitted.weights is not None)
    size = max(1, int(2e5 / (1 + x.values.nnz / len(x) + y.values.nnz / len(y))))
    cuts = [slice(span.start, span.stop) for span in spans(len(first), size)]
    pairs = (x.values[first[cut]] + 1j * y.values[second[cut]] for cut in cuts)
    return np.concatenate([_along(pair, y, None, (careful,))[1][0, : pair.shape[0]] for pair in pairs])


def _prepared(rows: HeldRows, plan: Plan) -> tuple[Any, Floats]:
    """Return the transformed rows, and their stats. A row that the transform leaves undefined has NaN for those."""
    values, own = rows.values, tuple(variants.on_transformed(stat, plan.prepare) for stat in plan.stats)
    data, stats = _along(values, rows, plan.prepare, own)
    if rows.measure.normalises:
        # Rows of unit length that share no column are then at exactly the same distance.
        stats[np.abs(stats - 1) < 1e-14] = 1
    return type(values)((data, values.indices, values.indptr), values.shape), stats


def _by_columns(rows: Any) -> tuple[Positions | None, Any]:
    """Return the rows by columns. Of very many columns, as with hashed features, only those in use are kept."""
    if rows.shape[1] <= 4 * rows.nnz:
        return None, rows.tocsc()
    used, places = np.unique(rows.indices, return_inverse=True)
    return used, type(rows)((rows.data, places, rows.indptr), (rows.shape[0], len(used) + 1)).tocsc()


def _arrays(x: Any, used: Positions | None, y: Any, weights: Floats | None) -> dict[str, Any]:
    """Return the kernel's arrays. A column that Y does not use becomes its last, which is empty."""
    places = x.indices
    if used is not None:
        places, weights = np.searchsorted(used, x.indices), None if weights is None else weights[used]
        places[np.append(used, -1)[places] != x.indices] = len(used)
    numbers = {"x_starts": x.indptr, "x_columns": places, "y_starts": y.indptr}
    arrays = {name: array.astype(np.int64, copy=False) for name, array in numbers.items()}
    # One more entry, so that the kernel may look at the first even if there is none.
    arrays["y_rows"] = np.append(y.indices.astype(np.uint32), np.uint32(0))
    return arrays | {"x": x.data, "y": y.data, "weight": weights}


def sparse_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for sparse rows, which never fills them in, unless dense blocks are the faster way."""
    if not (is_sparse(x.values) and is_sparse(y.values) and len(x) and len(y)):
        return None
    if x.facts.gaps or y.facts.gaps or y.measure.sees != "values" or y.fitted.learned:
        return None
    fitted, shape, listed = y.fitted, (len(x), len(y)), partial(_merged, x, y)
    stored = (x.values.nnz / len(x) + y.values.nnz / len(y)) / 2
    density, plan = stored / fitted.n_columns, sparse_plan(fitted.measure, fitted.weights is not None)
    if plan is None or fitted.range(x.facts.joined(y.facts), 8)[0] != "safe":
        return (
            FilledTiles(shape, fitted.dtype, y.options, 200 * (1 + stored), listed)
            if density < tuning.MERGED_DENSITY
            else None
        )
    if density > tuning.SPARSE_DENSITY:
        return None
    (x_rows, x_stats), (y_rows, y_stats) = (rows.remembered(plan, partial(_prepared, rows, plan)) for rows in (x, y))
    arrays = _arrays(x_rows, *y.remembered("by columns", lambda: _by_columns(y_rows)), fitted.weights)
    arrays |= {"x_stats": x_stats, "y_stats": y_stats}
    constants = fitted.constants(size=8) | {"x_stats_stride": x_stats.shape[1], "y_stats_stride": y_stats.shape[1]}
    constants |= {"n_y": len(y)} | {name: address(array) for name, array in arrays.items()}
    # A row's own total and the shared part each run over as many as all its cells, in one sum.
    longest = max(np.diff(rows.values.indptr).max() for rows in (x, y))
    constants["tolerance"] = min(0.5, 4e-6 * (longest + 8))
    kernel, n_sums = sparse_kernel(host(), plan, STORES[fitted.dtype.itemsize]), len(plan.sums())

    def write(arguments: Arguments, _: range, columns: range) -> bool:
        stride = len(columns) + PANEL_LIMIT
        room = {"kept": scratch.room(8 * stride * n_sums + 64), "kept_stride": stride}
        return leaves_nan(kernel, {**arguments, **constants, **room})

    tiles = WrittenTiles(shape, fitted.dtype, y.options, 2 + 2 * stored * density, listed, write)
    tiles.most_x, tiles.held = max(32, tuning.CACHED_VALUES // len(y)), arrays
    return tiles
