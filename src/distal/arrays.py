"""Arrays in, arrays out, in SciPy's call shapes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distal.engine.local import Rows, measure_rows
from distal.engine.options import NAMES, Options, split_options
from distal.engine.rows.checks import as_matrix
from distal.engine.small_calls import small_call
from distal.engine.source import Floats, Source
from distal.errors import DistalError, as_keyword, named, option, spelled_as
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.tables.aligned_sequences import strings_in
from distal.tables.bits import Bits
from distal.tables.code_arrays import as_alignments, as_codes, spells_gaps
from distal.tables.ragged import Ragged
from distal.tables.series import series_table
from distal.tables.strings import given_strings
from distal.tables.table import float_type, is_sparse

_DEFAULTS = Options()
#: With fewer rows than this in either table, preparing a cheaper form of the sums costs `cdist` more than it saves.
_MIN_ROWS_TO_PREPARE = 96


def _settled(metric: Any, keywords: dict[str, Any], out: Any, *tables: Any) -> tuple[Measure, Options]:
    options, params = (_DEFAULTS, keywords) if keywords.keys().isdisjoint(NAMES) else split_options(keywords, "raise")
    if options.missing == "drop":
        raise DistalError(
            f"{option('missing', 'drop')} would renumber the rows. Use 'pairwise', or distal.fit, which labels them."
        )
    if options.dtype is None and isinstance(out, np.ndarray) and out.dtype == np.float64:
        options = replace(options, dtype=np.float64)
    measure = resolve(metric, params)
    if measure.takes_genotypes and "missing" not in keywords and ("na" in params or any(map(spells_gaps, tables))):
        options = replace(options, missing="pairwise")  # An unknown base or an uncalled allele is no mistake.
    return measure, options


def _spelled(name: str, value: object) -> str:
    """Write an option in a message. One that these functions do not take is shown in the call that does."""
    calls = {"scale": "distal.standardize(X, {})", "similarity": "distal.precomputed(y, {})"}
    return calls.get(name, "{}").format(as_keyword(name, value))


@dataclass(frozen=True)
class _Row:
    """A row in a message. Indexing it gives the row at that position of its table."""

    table: str
    labels: Any
    position: int = 0

    def __getitem__(self, position: int) -> "_Row":
        return replace(self, position=position)

    def __str__(self) -> str:
        return named("", [self.position], self.labels).strip() + self.table


def _labels(table: Any, name: str = "") -> _Row:
    return _Row(name and f" of {name}", table.index if hasattr(table, "iloc") else None)


def _tables(measure: Measure, out: Any, **given: Any) -> list[Any]:
    """Return the tables as arrays, copied if the result would overwrite them while they are being read."""
    if measure.takes_text:
        return [given_strings(table, name, measure.name) for name, table in given.items()]
    if measure.takes_series:
        given |= {name: series.cells for name, table in given.items() if (series := series_table(table)) is not None}
    if measure.takes_genotypes:
        given = dict(zip(given, as_alignments(given), strict=True))
    tables = [as_matrix(table, name) for name, table in given.items()]
    if tables[0].shape[1] != tables[-1].shape[1] and not measure.takes_series:
        raise DistalError(
            f"XA has {tables[0].shape[1]} columns, and XB has {tables[1].shape[1]}. Give both the same columns."
        )
    if measure.compares_codes:
        tables = as_codes(tables, list(given.values()), measure)
    overlaps = [out is not None and isinstance(t, np.ndarray) and np.may_share_memory(t, out) for t in tables]
    return [table.copy() if overlap else table for table, overlap in zip(tables, overlaps, strict=True)]


def _column_names(table: Any) -> Any:
    return getattr(table, "column_names", None) if hasattr(type(table), "num_rows") else getattr(table, "columns", None)


def _shared_names(measure: Measure, first: Any, second: Any) -> Any:
    """Return the names of two tables' columns, if the measure goes by them."""
    names = [list(found) for found in map(_column_names, (first, second)) if found is not None and measure.reads_names]
    if names and names[0] != names[-1]:
        at = next(at for at, pair in enumerate(zip(*names, strict=True)) if pair[0] != pair[1])
        raise DistalError(
            f"{measure.name} goes by the columns' names, and column {at} is {names[0][at]!r} in XA but "
            f"{names[1][at]!r} in XB. Give both the same names, in the same order."
        )
    return names[0] if names else None


def _rows(table: Any, measure: Measure, settings: Options, w: Any, out: Any = None) -> Rows:
    names = {"labels": _labels(table), "columns": _column_names(table)}
    return measure_rows(_tables(measure, out, X=table)[0], measure, settings, weights=w, **names)


def pdist(
    X: Any, metric: Any = "euclidean", *, w: ArrayLike | None = None, out: Floats | None = None, **options: Any
) -> Floats:
    """Return the distance of each pair of rows, in SciPy's condensed order.

    Parameters
    ----------
    X : array, sparse matrix or Bits
        Rows by columns. Nothing is scaled.
    metric : str, Measure or callable
        A name from `distal.measures()` or SciPy, a `Measure`, or a plain `f(u, v)`.
    w : array, optional
        A weight for each column. Weight 2 equals the column twice, and 0 leaves it out.
    out : array, optional
        Receives the result.
    **options
        `missing`, `min_overlap`, `undefined`, `dtype`, `threads`, `progress`, and the measure's own, such as `p`.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    >>> pdist([[1, np.nan], [4, 2]], "manhattan", missing="pairwise")
    array([6.])
    """
    measure, settings = _settled(metric, options, out, X)
    if w is None and out is None and settings is _DEFAULTS and (result := small_call(measure, X)) is not None:
        return result
    with spelled_as(_spelled):
        return _rows(X, measure, settings, w, out).condensed(out)


def _stacked(first: Any, second: Any) -> Any:
    if isinstance(first, Ragged):
        return Ragged.stacked([first, second])
    if is_sparse(first) or is_sparse(second):
        from scipy import sparse

        return sparse.vstack([first, second])
    return np.vstack([table.unpacked() if isinstance(table, Bits) else table for table in (first, second)])


def cdist(
    XA: Any,
    XB: Any,
    metric: Any = "euclidean",
    *,
    w: ArrayLike | None = None,
    out: Floats | None = None,
    **options: Any,
) -> Floats:
    """Return the distance from each row of XA to each row of XB. The parameters are those of `pdist`.

    As in SciPy, a measure that learns from the rows (seuclidean, mahalanobis, gower, chisq) learns from both tables.

    Examples
    --------
    >>> cdist([[0, 0]], [[3, 4], [1, 1]], "chebyshev")
    array([[4., 1.]])
    """
    measure, settings = _settled(metric, options, out, XA, XB)
    if w is None and out is None and settings is _DEFAULTS and (result := small_call(measure, XA, XB)) is not None:
        return result
    first, second = _tables(measure, out, XA=XA, XB=XB)
    if settings.dtype is None and float_type(first) != float_type(second):
        settings = replace(settings, dtype=np.float64)
    in_first, in_second = _labels(XA, "XA"), _labels(XB, "XB")
    with spelled_as(_spelled):
        shared = {"weights": w, "columns": _shared_names(measure, XA, XB)}
        if measure.learn:
            both = _labels(None, "XA followed by XB")
            fitted = measure_rows(_stacked(first, second), measure, settings, labels=both, **shared)
            rows = fitted.adopt(second, in_second)
        else:
            rows = measure_rows(second, measure, settings, labels=in_second, **shared)
        if min(first.shape[0], second.shape[0]) < _MIN_ROWS_TO_PREPARE:
            rows.fitted.sample = None
        return rows.matrix(rows if XA is XB else rows.adopt(first, in_first), out)


def linkage(
    y: Any, method: str = "single", metric: Any = "euclidean", optimal_ordering: bool = False, **options: Any
) -> NDArray[np.float64]:
    """Cluster hierarchically, and return SciPy's linkage matrix Z.

    Parameters
    ----------
    y : array, sparse matrix or Bits
        Condensed distances, or rows by columns.
    method : {"single", "complete", "average", "weighted", "centroid", "median", "ward"}
    metric : str, Measure or callable
        For rows, as in `pdist`.
    optimal_ordering : bool
        Turn the branches to give the least sum of distances between adjacent leaves. SciPy's order often has more.
    **options
        For rows, those of `pdist`, with `w`.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "complete")
    array([[0., 1., 1., 2.],
           [2., 3., 5., 3.]])
    """
    from distal.cluster.hierarchy.linkage import linkage_matrix
    from distal.engine.precomputed import given_matrix

    weights = options.pop("w", None)
    measure, settings = _settled(metric, options, None, y)
    is_list = isinstance(y, list | tuple)
    flat = not any(np.ndim(item) for item in y[:1]) if is_list else len(getattr(y, "shape", ())) == 1
    with spelled_as(_spelled):
        source: Source
        if measure.takes_text or measure.takes_series or not flat or (measure.takes_genotypes and strings_in(y)):
            source = _rows(y, measure, settings, weights)
        elif weights is None:
            source = given_matrix(y, settings)
            # As in SciPy, the caller vouches that condensed distances suit the method.
            source.measure = replace(source.measure, geometry="E")
        else:
            raise DistalError("w weighs columns, and condensed distances have none. Give it to pdist instead.")
        tree = linkage_matrix(source, method)
    if not optimal_ordering:
        return np.asarray(tree, float)
    from distal.cluster.hierarchy.leaf_order import optimally_ordered

    return optimally_ordered(tree, source)
