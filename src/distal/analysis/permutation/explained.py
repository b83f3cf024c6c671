"""The sum of squares that each of some nested models explains, under every permutation.

It is tr(H G), where H projects on the model and G = -J D^2 J / 2 (McArdle and Anderson, 2001, Ecology 82). For a column
x of unit length and mean 0 that is -sum x[i] x[j] d^2 over the pairs. For groups, it is the total less each group's sum
of d^2 over its size. Where the distances are those between points, it needs no pairs.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from distal import tuning
from distal.analysis.permutation.model_terms import Model, Term
from distal.analysis.permutation.pair_sums import Weights, permuted_sums
from distal.analysis.permutation.shuffles import Shuffles
from distal.compiler.jit import Call
from distal.compiler.kernel import Doubles, Floats, Int32s, Ints, kernel
from distal.compiler.vectors import fused, lane_sum, load, store
from distal.engine.options import Options
from distal.engine.source import Source
from distal.engine.sweep import progress, run_kernel

#: Points are padded to a multiple of this many columns.
_LANES = 8


def explained(source: Source, models: Sequence[Model], shuffles: Shuffles) -> tuple[float, Doubles]:
    """Return the total sum of squares, and what is explained as orders by models."""
    grouping = models[-1].grouping
    last_plain = [model for model in models if model.grouping is None][-1:] if grouping else []
    columns = np.concatenate([model.basis for model in (*last_plain, models[-1])])
    points = source.points() if source.measure.geometry == "E" else None
    if (
        points is not None
        and tuning.PERMANOVA_ROWS_PER_COLUMN * points.shape[1] <= len(points)
        and abs(points).max() < 1e100
    ):
        total, parts = projected_squares(points, source.options, grouping, columns, shuffles)
    else:
        weights = [Weights.within(grouping.groups, 1 / grouping.sizes)] if grouping else []
        total, parts = permuted_sums(source, 2, [*weights, *map(Weights, columns)], shuffles, "PERMANOVA")
        total, parts = total / len(source), -parts
        parts[:, : len(weights)] += total
    by_groups, before, after = np.split(parts, [bool(grouping), parts.shape[1] - len(models[-1].basis)], axis=1)
    sums = [
        (by_groups.sum(1) + after[:, : len(model.basis)].sum(1))
        if model.grouping is grouping
        else before[:, : len(model.basis)].sum(1)
        for model in models
    ]
    return total, np.column_stack(sums)


@kernel
def project_points(
    points: Doubles, groups: Ints, values: Doubles, orders: Int32s, span: range, room: Doubles, squares: Doubles
) -> None:
    """For each order in the span, add up the points times their values by group, and store the sum of squares."""
    for p in span:
        order = orders[p]
        for i in range(len(order)):
            point, total, value = points[i], room[groups[order[i]]], values[order[i]]
            for at in range(0, len(point), _LANES):
                store(total, at, fused(load(point, at, _LANES), value, load(total, at, _LANES)))
        summed = np.full(_LANES, 0.0, np.float64)
        for group in range(len(room)):
            for at in range(0, room.shape[1], _LANES):
                part = load(room[group], at, _LANES)
                summed = fused(part, part, summed)
                store(room[group], at, np.full(_LANES, 0.0, np.float64))
        squares[p] = lane_sum(summed)


def projected_squares(
    points: Floats, options: Options, grouping: Term | None, columns: Doubles, shuffles: Shuffles
) -> tuple[float, Doubles]:
    """Return the points' sum of squares and, under each order, what the groups and each column explain of it."""
    n, width = points.shape
    centred = np.zeros((n, -(-width // _LANES) * _LANES))
    np.subtract(points, points[0], out=centred[:, :width])
    centred -= centred.mean(axis=0)
    parts = [(grouping.groups, grouping.sizes[grouping.groups] ** -0.5)] if grouping else []
    parts += [(np.zeros(n, np.intp), column) for column in columns]
    found = []
    with progress(options, "Permuting", len(parts) * (shuffles.permutations + 1)) as advance:
        for orders in shuffles.batches():
            found.append(squares := np.empty((len(parts), len(orders))))
            for (groups, values), row in zip(parts, squares, strict=True):
                bind = partial(_projection, centred, groups, np.asarray(values, float), orders, row)
                run_kernel(bind, len(orders), n * (2 + 0.25 * width), options)
                advance(len(orders))
    return float(np.square(centred, out=centred).sum()), np.concatenate(found, axis=1).T


def _projection(points: Doubles, groups: Ints, values: Doubles, orders: Int32s, squares: Doubles, span: range) -> Call:
    room = np.zeros((groups.max() + 1, points.shape[1]))
    return project_points.bind(points, groups, values, orders, span, room, squares)
