"""Estimators for scikit-learn's pipelines and searches."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, install_hint, unknown

try:
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        OneToOneFeatureMixin,
        TransformerMixin,
    )
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(install_hint("distal.sklearn", "sklearn")) from error

from distal.cluster.methods import METHODS, OWN_OPTIONS
from distal.fitting import fit, precomputed
from distal.formulas.catalogue import resolve
from distal.formulas.measure import number
from distal.intake import new_rows
from distal.space import Space
from distal.tables.bits import Bits
from distal.tables.ragged import Ragged
from distal.tables.recipe import Recipe, learn
from distal.tables.scale_option import OTHERS, checked_scale
from distal.tables.summaries import Held
from distal.tables.table import Table, as_table, float_type

__all__ = ["Clusterer", "NeighborsTransformer", "Standardizer"]


def _numbers(estimator: Any, X: Any, reset: bool, least: int = 1) -> Any:
    """Check a matrix as scikit-learn does, which leaves gaps and infinity to distal."""
    formats = ("csr", "csc", "coo")
    return validate_data(
        estimator, X, reset=reset, accept_sparse=formats, ensure_all_finite=False, ensure_min_samples=least
    )


def _seed(state: Any) -> Any:
    """Turn scikit-learn's `random_state` into a seed."""
    return int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state or 0


class _OnSpace(BaseEstimator):  # type: ignore[misc]
    """An estimator that fits a space. A data frame goes to distal as it is, so it may hold categories."""

    metric: Any
    scale: Any
    weights: Any
    missing: str | None
    options: dict[str, Any] | None

    def _rows(self, X: Any, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        measure = resolve(self.metric) if self.metric not in (None, "precomputed") else None
        if measure and (measure.takes_text or measure.takes_series or measure.takes_genotypes):
            return X  # Strings and series of unequal length are no matrix to scikit-learn.
        if isinstance(X, Bits) or hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return _numbers(self, X, reset, 2 if reset else 1)

    def _space(self, X: Any) -> Space:
        for name in self.options or {}:
            if name in ("metric", "scale", "weights") or (name == "missing" and self.missing is not None):
                raise DistalError(f"{name} is a parameter of the estimator. Give it there, and not in options.")
        rows = self._rows(X, reset=True)
        missing = self.missing or ("pairwise" if hasattr(X, "columns") else "raise")
        options: dict[str, Any] = {"missing": missing, **(self.options or {})}
        if options["missing"] == "drop":
            raise DistalError("an estimator must answer for every row, so it cannot drop any. Use missing='pairwise'.")
        if self.metric == "precomputed":
            return precomputed(rows, **options)
        return fit(rows, self.metric, scale=self.scale, weights=self.weights, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.missing == "pairwise"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


class Clusterer(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, _OnSpace):  # type: ignore[misc]
    """Cluster under any measure, by any of distal's methods.

    Parameters
    ----------
    n_clusters : int, range or None
        As `k` of `Space.cluster`. Not used if `cutoff` is given.
    method, cutoff, restarts, min_size, min_samples, neighbours, resolution, recall, max_steps
        As for `Space.cluster`.
    metric, scale, weights
        As for `distal.fit`. With `metric="precomputed"` X is a square matrix of distances, and there is no `predict`
        or `transform`.
    missing : {"pairwise", "raise"}, optional
        By default a data frame may have gaps, as in `distal.fit`, and an array may not, as in scikit-learn.
    options : dict, optional
        Any other options of `distal.fit`, such as `{"p": 3}`.
    random_state : int, RandomState or None
        The seed. None is 0.

    Attributes
    ----------
    labels_ : array
    medoid_indices_ : array
    cluster_centers_ : array or data frame
        In the units of X: the means under k-means and refined Ward, and the medoids under any other method.
    inertia_ : float
        The sum of squared distances to the means, or under k-medoids of the distances to the medoids.
    clustering_ : Clustering

    Examples
    --------
    >>> model = Clusterer(2, metric="manhattan").fit([[0, 0], [0, 1], [9, 9], [9, 8]])
    >>> model.labels_, model.predict([[8, 8]])
    (array([0, 0, 1, 1]), array([1]))
    """

    #: Only one method takes weights, so they are not in the signature of `fit`, which would promise them for all.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"sample_weight": None}

    def __init__(
        self,
        n_clusters: Any = None,
        *,
        method: str | None = None,
        cutoff: float | None = None,
        metric: Any = None,
        scale: Any = None,
        weights: Any = None,
        missing: str | None = None,
        options: dict[str, Any] | None = None,
        restarts: int | None = None,
        min_size: int | None = None,
        min_samples: int | None = None,
        neighbours: int | None = None,
        resolution: float | None = None,
        recall: float | None = None,
        max_steps: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.cutoff = cutoff
        self.metric = metric
        self.scale = scale
        self.weights = weights
        self.missing = missing
        self.options = options
        self.restarts = restarts
        self.min_size = min_size
        self.min_samples = min_samples
        self.neighbours = neighbours
        self.resolution = resolution
        self.recall = recall
        self.max_steps = max_steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cluster the rows of X. k-means takes `sample_weight`, by position in X, and is then the default method."""
        for name in params.keys() - {"sample_weight"}:
            raise unknown("option", name, ["sample_weight"])
        weights = None if (given := params.get("sample_weight")) is None else np.asarray(given)
        seed = _seed(self.random_state)
        k = self.n_clusters if self.cutoff is None else None
        self.clustering_ = self._space(X).cluster(
            self.method,
            k=k,
            cutoff=self.cutoff,
            seed=seed,
            restarts=self.restarts,
            min_size=self.min_size,
            sample_weight=weights,
            **{name: value for name in OWN_OPTIONS if (value := getattr(self, name)) is not None},
        )
        self.labels_, self._n_features_out = self.clustering_.labels, self.clustering_.k
        return self

    @property
    def medoid_indices_(self) -> Any:
        """The position of each cluster's most central row."""
        return self.clustering_.medoids

    @property
    def cluster_centers_(self) -> Any:
        """Each cluster's centre, in the measured columns of X: an array of numbers, a frame, or a list of series."""
        from distal.cluster.centres import mean_rows

        result, space = self.clustering_, self.clustering_.space
        if not space.columns:
            raise AttributeError("a precomputed matrix has no coordinates for centres. Use medoid_indices_.")
        rows = space.rows.cells
        if space.recipe and space.recipe.schema:
            rows = space.interpreted_table[[name for name in space.recipe.schema.names if name in rows]]
        if result.means is None:
            centres = rows.iloc[result.medoids] if space.rows.is_frame else rows[result.medoids]
        else:
            weights = result.choices.get("sample_weight")
            rows = rows.unpacked() if isinstance(rows, Bits) else rows
            centres = mean_rows(rows, space.types, result.labels, weights and np.array(weights), space.places)
        if isinstance(centres, Ragged):
            series = centres.sequences[0]
            return np.split(series.items[:, 0] if series.items.shape[1] == 1 else series.items, series.starts[1:-1])
        if hasattr(centres, "dtypes"):
            numbers = all(dtype.kind in "biuf" for dtype in centres.dtypes)
            return centres.to_numpy(float, na_value=np.nan) if numbers else centres.reset_index(drop=True)
        return centres

    @property
    def inertia_(self) -> float:
        """The cost, for the methods whose cost is a sum over the rows."""
        method = METHODS[self.clustering_.method]
        if method.cost_is_largest or (method.gives in ("linkage", "labels") and not method.sums_squares):
            raise AttributeError(f"{self.clustering_.method} minimises no sum over the rows. See clustering_.cost.")
        return self.clustering_.cost

    def transform(self, X: Any) -> NDArray[np.floating[Any]]:
        """Return the distance from each row to each cluster's centre, under the fitted measure."""
        from distal.cluster.centres import distances_to_means

        given = self._rows(X, reset=False)
        result, rows = self.clustering_, self.clustering_.space.new_rows(given)
        if result.means is None:
            return rows.fitted.take(result.medoids).matrix(rows.source)
        return distances_to_means(rows.source, result.means)

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Return the cluster of each new row. Under DBSCAN and HDBSCAN, one that no cluster reaches gets -1."""
        rows = self._rows(X, reset=False)
        if isinstance(rows, np.ndarray) and rows.dtype in (np.float32, np.float64) and rows.flags.c_contiguous:
            rows = Table(np.broadcast_to(rows, rows.shape))  # Nothing keeps them, so a read-only view spares a copy.
        return np.asarray(self.clustering_._placed(new_rows(self.clustering_.space, rows))["cluster"], np.intp)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean silhouette of these rows in their predicted clusters, under the fitted measure.

        It can choose a number of clusters or a method. It cannot choose a measure, since each has its own scale.
        A row in no cluster counts as 0.
        """
        from distal.cluster.silhouette import silhouette

        labels = self.predict(X)
        placed = np.flatnonzero(labels >= 0)
        if not 1 < len(np.unique(labels[placed])) < len(placed):
            return 0.0
        rows = self.clustering_.space.new_rows(self._rows(X, reset=False)).source
        return float(silhouette(rows.take(placed), labels[placed]).sum() / len(labels))


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnSpace):  # type: ignore[misc]
    """Turn rows into the sparse graph of their nearest fitted rows, for any estimator with `metric="precomputed"`.

    Parameters
    ----------
    n_neighbors : int
        As in scikit-learn's `KNeighborsTransformer`, a fitted row is its own neighbour, and "distance" mode finds one
        more than this to make up for it.
    mode : {"distance", "connectivity"}
    radius : float, optional
        Find all rows within this distance instead.
    recall : float, optional
        As for `Space.nearest`. It does not apply with `radius`.
    metric, scale, weights, missing, options, random_state
        As for `Clusterer`, but not precomputed.

    Attributes
    ----------
    space_ : Space

    Examples
    --------
    >>> NeighborsTransformer(1, metric="manhattan").fit_transform([[0.0], [2.0], [7.0]]).toarray()
    array([[0., 2., 0.],
           [2., 0., 0.],
           [0., 5., 0.]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: str = "distance",
        radius: float | None = None,
        metric: Any = None,
        scale: Any = None,
        weights: Any = None,
        missing: str | None = None,
        options: dict[str, Any] | None = None,
        recall: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.radius = radius
        self.metric = metric
        self.scale = scale
        self.weights = weights
        self.missing = missing
        self.options = options
        self.recall = recall
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns and scaling of X, and hold its rows."""
        if self.mode not in ("distance", "connectivity"):
            raise unknown("mode", self.mode, ("distance", "connectivity"))
        self.space_ = self._space(X)
        self.n_samples_fit_ = self._n_features_out = len(self.space_)
        return self

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix of the rows of X by the fitted rows."""
        rows = self._rows(X, reset=False)
        if self.radius is None:
            k = self.n_neighbors + (self.mode == "distance")
            graph = self.space_.nearest(rows, k=k, recall=self.recall, seed=_seed(self.random_state)).graph()
        else:
            graph = self.space_.within(self.radius, rows).graph()
        if self.mode == "connectivity":
            graph.data[:] = 1
        return graph

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Standardizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scale columns of numbers as `distal.standardize` does, with the statistics of the fitted rows.

    Parameters
    ----------
    scale : str, list of str, or mapping
        As for `distal.fit`. Columns that a mapping does not name get z-scores.
    pseudocount : float
        What "clr" adds to each value.

    Attributes
    ----------
    notes_ : list of str
        Names the constant columns, which become 0.

    Examples
    --------
    >>> Standardizer("range").fit([[0], [10]]).transform([[5], [20]])
    array([[0.5],
           [2. ]])
    """

    def __init__(self, scale: Any = "zscore", pseudocount: float = 0) -> None:
        self.scale = scale
        self.pseudocount = pseudocount

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's statistics."""
        table = as_table(_numbers(self, X, reset=True))
        self.notes_: list[str] = []
        recipe = Recipe(None, table.cells.shape[1], float_type(table.cells))
        scale, added = checked_scale(self.scale), number("pseudocount", self.pseudocount, zero=True)
        if isinstance(scale, dict):
            places = {name: str(at) for at, name in enumerate(getattr(self, "feature_names_in_", ()))}
            scale = {OTHERS: ("zscore",)} | {places.get(name, name): steps for name, steps in scale.items()}
        self.recipe_ = learn(recipe, Held(table), scale, self.notes_, pseudocount=added)[0]
        return self

    def transform(self, X: Any) -> Any:
        """Return X scaled."""
        check_is_fitted(self)
        table = as_table(_numbers(self, X, reset=False))
        return replace(self.recipe_, dtype=float_type(table.cells)).apply(table, []).cells

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        fills = {"auto", "zscore", "zscore_sample", "robust", "rank", "row_zscore", "clr"}
        tags.input_tags.sparse = not isinstance(self.scale, dict) and fills.isdisjoint(np.ravel(self.scale))
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
