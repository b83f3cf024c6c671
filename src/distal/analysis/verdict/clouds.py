"""From a sample of rows to clouds that can be clustered in its place: which null suits which rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distal.analysis.verdict.nulls import copula_null, occupancy_null, principal_coordinates
from distal.engine.local import Rows, euclidean_rows, measure_rows
from distal.engine.options import Options
from distal.engine.source import Floats, Source
from distal.formulas.measure import Domain
from distal.tables.bit_planes import BitPlanes
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged
from distal.tables.table import is_sparse

#: The most cells that are drawn for one cloud, which bounds the time. Flags cost less to draw than numbers do.
_MAX_CELLS, _MAX_FLAGS = 150_000, 1_500_000
#: Rows in which at most this share of the values are not 0 are told apart by which columns they fill.
_SPARSE_SHARE = 0.1
#: The types of column whose values have an order.
_ORDERED = ("numeric", "ordinal")


@dataclass(frozen=True)
class Clouds:
    """Draws of one cloud, and the sample as it is to be compared with them."""

    draw: Callable[["np.random.Generator"], Source]
    sample: Source
    #: The sample's columns of numbers, by their position among the measured ones; or else its principal coordinates.
    numbers: dict[int, Floats]
    from_columns: bool = True


def clouds_like(sample: Source, types: Sequence[str]) -> Clouds:
    """Return clouds with the sample's own columns or, where those cannot be drawn, with its principal coordinates."""
    # The columns that a measure's own code sees, such as the steps of a series or a string, are no variables.
    if not isinstance(sample, Rows) or isinstance(sample.values, Ragged) or not sample.measure.has_formula:
        return _of_distances(sample)
    if isinstance(sample.values, BitPlanes):
        return _of_sites(sample) or _of_distances(sample)
    return _of_columns(sample, types) or _of_distances(sample)


def _of_distances(sample: Source) -> Clouds:
    distances, options = unit_distances(sample), Options(threads=1, progress=False)
    # Equal rows are equal in the clouds too. Otherwise ties alone would look like groups.
    distinct, repeats = np.unique((distances == 0).argmax(axis=1), return_inverse=True)
    points = principal_coordinates(as_squares(sample, distances[np.ix_(distinct, distinct)]))
    null = copula_null(points, np.zeros(points.shape[1], bool))
    return Clouds(
        lambda rng: euclidean_rows(null(rng)[repeats], options),
        euclidean_rows(points[repeats], options),
        dict(enumerate(points.T)),
        from_columns=False,
    )


def unit_distances(source: Source) -> Floats:
    """Return the square matrix in float64, with 1 for its largest distance, so that squares stay in range."""
    distances = source.matrix().astype(np.float64)
    return distances / (distances.max() or 1)


def as_squares(source: Source, distances: Floats) -> Floats:
    """Return the squares of a source's distances, unless they are squared Euclidean distances already."""
    return distances if source.measure.geometry == "E2" else distances**2


def _of_columns(sample: Rows, types: Sequence[str]) -> Clouds | None:
    values = sample.values
    cells: Any = values.unpacked() if isinstance(values, Bits) else values
    if not (isinstance(cells, np.ndarray) or is_sparse(cells)):
        return None
    # A column that is 0 throughout the sample is 0 in every cloud, and a wide table has mostly such columns.
    used = np.unique(cells.nonzero()[1]) if is_sparse(cells) else np.flatnonzero(cells.any(axis=0))
    if not 0 < len(sample) * len(used) <= _MAX_FLAGS:
        return None
    part: Any = cells[:, used]
    table = np.asarray(part.toarray() if is_sparse(part) else part, np.float64)
    if sample.measure.domain is Domain.PLACES and np.diff(np.sort(table[:, -1])).max(initial=0) > 180:
        return None  # The places lie astride the meridian at which longitude jumps, and would look like two groups.
    ordered = np.isin(types, _ORDERED)[used] & (not sample.measure.counts_matches)
    flags = "nominal" not in types and np.isin(table, (0, 1)).all()
    if flags or (ordered.all() and np.count_nonzero(table) <= _SPARSE_SHARE * table.size and not sample.facts.gaps):
        null, numbers = occupancy_null(table), {}
    elif table.size <= _MAX_CELLS:
        null, numbers = copula_null(table, ~ordered), dict(zip(used[ordered].tolist(), table.T[ordered], strict=True))
    else:
        return None
    # A drawn row may have no distance to another, as one of zeros has under cosine. It is then as far as any pair.
    options = replace(sample.options, undefined=float(sample.matrix().max()))

    def draw(rng: "np.random.Generator") -> Source:
        return sample.with_options(options).like(_held_as(values, null(rng), used), sample.fitted)

    return Clouds(draw, sample, numbers)


def _of_sites(sample: Rows) -> Clouds | None:
    """Return clouds for aligned sequences, from the sites at which they vary."""
    sites, weights = sample.values.varying(), sample.fitted.weights
    if len(sample) * len(sites) > _MAX_CELLS:
        return None
    # Two rows may share none of these sites, and then differ at none.
    codes, options = sample.values.columns_at(sites).unpacked(), replace(sample.options, undefined=0, min_overlap=None)
    rows = measure_rows(codes, sample.measure, options, weights=None if weights is None else weights[sites])
    return _of_columns(rows, ["nominal"] * len(sites))


def _held_as(values: Any, table: Floats, used: Any) -> Any:
    """Return a table of the `used` columns with all the columns of `values`, and held as those are."""
    if is_sparse(values):
        rows, columns = table.nonzero()
        return type(values)((table[rows, columns].astype(values.dtype), (rows, used[columns])), values.shape)
    full = np.zeros(values.shape, bool if isinstance(values, Bits) else values.dtype)
    full[:, used] = table
    return Bits.from_dense(full) if isinstance(values, Bits) else full
