"""Arrays in, arrays out, in SciPy's call shapes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distal.engine.checks import as_table, default_dtype, is_sparse
from distal.engine.options import NAMES, Options, split_options
from distal.engine.rows import Rows, measure_rows
from distal.engine.small import small_matrix
from distal.engine.source import Floats
from distal.errors import DistalError, option
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Measure
from distal.tables.bits import Bits

_DEFAULTS = Options()


def _settled(metric: Any, keywords: dict[str, Any], out: Any = None) -> tuple[Measure, Options]:
    options, params = (_DEFAULTS, keywords) if keywords.keys().isdisjoint(NAMES) else split_options(keywords, "raise")
    if options.missing == "drop":
        raise DistalError(
            f"{option('missing', 'drop')} would renumber the rows. Use 'pairwise', or distal.fit, which labels them."
        )
    if options.dtype is None and isinstance(out, np.ndarray) and out.dtype == np.float64:
        options = replace(options, dtype=np.float64)
    return resolve(metric, params), options


def _apart(out: Any, *tables: Any) -> list[Any]:
    """Copy the tables that the result would overwrite while they are being read."""
    shares = [isinstance(table, np.ndarray) and out is not None and np.may_share_memory(table, out) for table in tables]
    return [table.copy() if shared else table for table, shared in zip(tables, shares, strict=True)]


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
    measure, settings = _settled(metric, options, out)
    if w is None and out is None and settings is _DEFAULTS and (small := small_matrix(measure, X)) is not None:
        return small
    return measure_rows(*_apart(out, X), measure, settings, weights=w).condensed(out)


def _stacked(first: Any, second: Any) -> Any:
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

    As in SciPy, a measure that learns from the rows (seuclidean, mahalanobis, gower) learns from both tables.

    Examples
    --------
    >>> cdist([[0, 0]], [[3, 4], [1, 1]], "chebyshev")
    array([[4., 1.]])
    """
    measure, settings = _settled(metric, options, out)
    if w is None and out is None and settings is _DEFAULTS and (small := small_matrix(measure, XA, XB)) is not None:
        return small
    first, second = _apart(out, as_table(XA, "XA"), as_table(XB, "XB"))
    if first.shape[1] != second.shape[1]:
        raise DistalError(f"XA has {first.shape[1]} columns, and XB has {second.shape[1]}. Give both the same columns.")
    if settings.dtype is None and default_dtype(first) != default_dtype(second):
        settings = replace(settings, dtype=np.float64)

    def named(name: str, make: Any, table: Any) -> Rows:
        try:
            return make(table)  # type: ignore[no-any-return]
        except DistalError as error:
            raise DistalError(f"in {name}, {error}" if str(error).startswith("row") else str(error)) from None

    def fit(table: Any) -> Rows:
        return measure_rows(table, measure, settings, weights=w)

    if measure.learn and XA is not XB:
        for name, table in (("XA", first), ("XB", second)):
            named(name, lambda table: measure_rows(table, resolve("manhattan"), settings, weights=w), table)
    rows = named("XB", fit, _stacked(first, second) if measure.learn else second)
    if min(first.shape[0], second.shape[0]) < 96:
        rows.fitted.sample = None  # so few pairs for each row would not repay preparing it
    if measure.learn:
        rows = rows.adopt(second)
    return rows.matrix(rows if XA is XB else named("XA", rows.adopt, first), out)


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
        Turn the branches so that neighbouring leaves are close. It is slow on large trees.
    **options
        For rows, those of `pdist`, with `w`.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "complete")
    array([[0., 1., 1., 2.],
           [2., 3., 5., 3.]])
    """
    from distal.cluster.linkage import linkage_matrix
    from distal.engine.given import given_matrix

    weights = options.pop("w", None)
    measure, settings = _settled(metric, options)
    condensed = not isinstance(y, Bits) and not is_sparse(y) and not isinstance(y, list | tuple) and np.ndim(y) == 1
    if condensed or (isinstance(y, list | tuple) and not any(np.ndim(item) for item in y[:1])):
        if weights is not None:
            raise DistalError("w weighs columns, and condensed distances have none. Give it to pdist instead.")
        source: Any = given_matrix(y, settings)
    else:
        source = measure_rows(y, measure, settings, weights=weights)
    tree = linkage_matrix(source, method)
    if not optimal_ordering:
        return tree
    from scipy.cluster.hierarchy import optimal_leaf_ordering

    return np.asarray(optimal_leaf_ordering(tree, source.condensed().astype(float, copy=False)), float)
