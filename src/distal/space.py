"""A table under a measure: the object that `fit` returns. Each method hands on to the module that does the work."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from distal import neighbours
from distal.engine.cutoffs import several_cutoffs
from distal.engine.source import Floats, Positions
from distal.errors import DistalError
from distal.intake import NewRows, new_rows, unpowered
from distal.measured import MeasuredTable
from distal.overwriting import refuse_inputs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from distal.analysis.axioms import Axioms
    from distal.analysis.inspection import Inspection
    from distal.analysis.nmds.search import NonmetricMap
    from distal.analysis.permutation.dispersion import Dispersion
    from distal.analysis.permutation.matrix_tests import Correlation
    from distal.analysis.tsne import NeighbourMap
    from distal.cluster.hierarchy.tree import Tree
    from distal.clustering import Clustering
    from distal.joining import JoinedTree
    from distal.maps import PrincipalCoordinates


class Space(MeasuredTable):
    """Rows, with their columns, scaling, weights and measure settled. Make one with `fit` or `precomputed`.

    Attributes
    ----------
    notes : list of str
        Each choice that was made for you, with the option that makes it.
    choices : dict
        The options that repeat the fit: `fit(data, **space.choices)`.
    values : array, Bits, sparse array or None
        The scaled rows, as they are measured.
    origin : str or None
        The file that was read.

    Examples
    --------
    >>> import distal
    >>> space = distal.fit({"name": ["a", "b", "c"], "x": [0, 3, 9], "y": [0, 4, 12]}, "euclidean")
    >>> space.matrix()
    name     a     b     c
    name
    a      0.0   5.0  15.0
    b      5.0   0.0  10.0
    c     15.0  10.0   0.0
    """

    def new_rows(self, other: Any) -> NewRows:
        """Match more rows to the fitted columns by name, and give them the fitted scaling."""
        return new_rows(self, other)

    def condensed(self) -> Floats:
        """Return the distance of each pair of rows, in SciPy's order."""
        return self.source.condensed()

    def matrix(self, other: Any = None) -> "pd.DataFrame":
        """Return the labelled square matrix of distances or, with `other`, its rows by the fitted rows."""
        import pandas as pd

        new = None if other is None else self.new_rows(other)
        matrix, rows = (new.fitted.matrix(new.source), new.rows) if new else (self.source.matrix(), self.rows)
        return pd.DataFrame(matrix, rows.index().copy(), self.labels.copy(), copy=False)

    def similarity(self, other: Any = None) -> "pd.DataFrame":
        """Return S as `matrix` returns distances, for a measure of the form 1 - S. `factor` and `power` do not apply.

        Examples
        --------
        >>> import distal
        >>> distal.fit([[1, 1, 0], [1, 0, 0]], "jaccard").similarity()
             0    1
        0  1.0  0.5
        1  0.5  1.0
        """
        return 1 - self._unpowered().matrix(other)

    def _unpowered(self) -> "Space":
        """Return the space whose distances are 1 - S."""
        if not self.measure.complement:
            raise DistalError(
                f"{self.measure.name} is not of the form 1 - S, so it has no similarity. Use matrix(), or a measure "
                "such as cosine, pearson, jaccard or gower."
            )
        return self if self.measure.similarity_form() is self.measure else replace(self, source=unpowered(self))

    def write(self, path: str | os.PathLike[str], other: Any = None, *, similarity: bool = False) -> None:
        """Stream what `matrix` or `similarity` would return to disk, in bounded memory. `precomputed` opens it.

        Parameters
        ----------
        path : path
            Ends in .npy, with any labels beside it in NAME.labels.json; or in .zarr, with them in its attributes. A
            Zarr run that was stopped resumes, if the data and options are the same.
        other : table, array or path, optional
            Its rows by the fitted rows, in place of the square matrix.
        similarity : bool
            Write S in place of the distance 1 - S.

        Examples
        --------
        >>> import distal
        >>> from tempfile import TemporaryDirectory
        >>> space = distal.fit({"town": ["Ayr", "Ely"], "x": [0, 3], "y": [0, 4]}, "euclidean")
        >>> with TemporaryDirectory() as folder:
        ...     space.write(f"{folder}/towns.npy")
        ...     print(distal.precomputed(f"{folder}/towns.npy").matrix().loc["Ayr", "Ely"])
        5.0
        """
        from distal.files.matrix.stores import Matrix, write_matrix

        space = self._unpowered() if similarity else self
        new = None if other is None else space.new_rows(other)
        refuse_inputs(space.inputs, path)
        ignored = self.recipe.schema.ignored if self.recipe and self.recipe.schema else ()
        unscaled = [self.rows.without([*self.kept, *ignored]), *([new.rows.without(new.carried)] if new else [])]
        fitted, queries = (new.fitted, new.source) if new else (space.source, None)
        write_matrix(Matrix(fitted, queries, similarity, self.recipe, self.choices, unscaled), path)

    def nearest(
        self, other: Any = None, *, k: int = 5, recall: float | None = None, seed: int = 0
    ) -> neighbours.Nearest:
        """Find the k nearest fitted rows of each row of `other`, or of each fitted row, which is not its own.

        Parameters
        ----------
        other : table, array or path, optional
            Matched to the fitted columns by name, and scaled as they were.
        k : int
            The neighbours of each row.
        recall : float, optional
            To save time on many rows, find only at least this share of the true neighbours, such as 0.95. Each
            distance is still exact, and the result's `recall` is the share found. By default all are found.
        seed : int
            For the search with `recall`.

        Examples
        --------
        >>> import distal
        >>> found = distal.fit([[0], [1], [5]], "euclidean").nearest([[4]], k=2)
        >>> found.indices, found.distances
        (array([[2, 1]]), array([[1., 3.]]))
        """
        return neighbours.nearest(self, None if other is None else self.new_rows(other), k, recall, seed)

    def within(self, radius: float, other: Any = None) -> neighbours.Within:
        """Find every pair at a distance of at most `radius`: of fitted rows, or of a row of `other` and a fitted row.

        Examples
        --------
        >>> import distal
        >>> distal.fit([[0], [1], [5]], "euclidean").within(4).table[["row", "neighbour", "distance"]]
           row  neighbour  distance
        0    0          1       1.0
        1    1          2       4.0
        """
        return neighbours.within(self, None if other is None else self.new_rows(other), radius)

    def spanning_tree(self) -> "pd.DataFrame":
        """Return a minimum spanning tree: a line of `row`, `neighbour` and `distance` for each edge, shortest first.

        Examples
        --------
        >>> import distal
        >>> distal.fit([[0], [5], [1]], "euclidean").spanning_tree()
           row  neighbour  distance
        0    0          2       1.0
        1    1          2       4.0
        """
        return neighbours.spanning_edges(self)

    def tree(self, method: str, optimal_ordering: bool = False) -> "Tree":
        """Return the tree of a linkage: single, complete, average, weighted, ward, centroid or median.

        `optimal_ordering` turns its branches to give the least sum of distances between adjacent leaves.
        """
        from distal.cluster.hierarchy.tree import grow

        self.trees[method] = tree = grow(self.source, method, optimal_ordering)
        return tree

    def nj(self) -> "JoinedTree":
        """Return the neighbour-joining tree, which has no root, and whose paths approach the distances.

        Examples
        --------
        >>> import distal
        >>> distal.precomputed([3, 7, 8, 6, 7, 3], labels=list("abcd")).nj().to_newick()
        '(c:1.0,d:2.0,(a:2.0,b:1.0):4.0);'
        """
        from distal.joining import joined_tree

        return joined_tree(self)

    def cluster(
        self,
        method: str | None = None,
        *,
        k: Any = None,
        cutoff: float | Iterable[float] | None = None,
        seed: int = 0,
        restarts: int | None = None,
        min_size: int | None = None,
        strays: int | None = None,
        sample_weight: Any = None,
        min_samples: int | None = None,
        neighbours: int | None = None,
        resolution: float | None = None,
        recall: float | None = None,
        max_steps: int | None = None,
    ) -> "Clustering[Self]":
        """Cluster the rows.

        Parameters
        ----------
        method : str, optional
            A linkage, "refined_ward", "kmeans", "kmedoids", "kcenter", "butina", "dbscan", "hdbscan" or "leiden". By
            default refined Ward where the measure is Euclidean, average linkage for sparse counts or if `cutoff` is
            given, and else k-medoids.
        k : int or range, optional
            The number of clusters. Of several, the best mean silhouette wins. By default 2 to 10 are tried, and more
            while the silhouette rises; with no method either, agreement with resamples and spread explained count too.
        cutoff : float or list of float, optional
            The distance at which to cut a tree, or the radius of Butina or DBSCAN. Of several, the result describes the
            first, but its `table` and `assign` have columns for each, and its `cuts` a clustering for each.
        seed, restarts : int
            For the methods that start at random.
        min_size : int, optional
            No cluster is smaller. A tree is cut deeper where it must be, and the rows left over get the label -1.
            For HDBSCAN it is 5 by default.
        strays : int, optional
            Or, the rows of a group of at most this many join their nearest cluster. By default a few, if neither the
            method nor k is given, and else 0.
        sample_weight : column name, array or Series, optional
            How much each row counts in the means and the cost of k-means, which is then the default. The scaling, the
            silhouettes and the verdict count all rows alike.
        min_samples : int, optional
            The rows, itself included, that a row must have near it to be dense. By default 5 for DBSCAN, and
            `min_size` for HDBSCAN.
        neighbours, resolution : optional
            For Leiden: the nearest rows that each is linked to (15), and a number that gives more clusters as it
            rises (1).
        recall : float, optional
            For "ward", "single", "hdbscan" and "leiden": stand on a neighbour graph that has at least this share of
            the true neighbours, which is far quicker on many wide rows. Without it, everything is exact.
        max_steps : int, optional
            For "kmeans": the most times that one start moves its centres (300). It stops sooner if they settle.
        """
        from distal.clustering import cluster
        from distal.tables.alignment import row_weights

        request = {"k": k, "seed": seed, "restarts": restarts, "min_size": min_size, "strays": strays}
        request |= {"min_samples": min_samples, "neighbours": neighbours, "resolution": resolution, "recall": recall}
        request["max_steps"] = max_steps
        request["sample_weight"] = None if sample_weight is None else row_weights(self.rows, sample_weight)
        if cutoffs := several_cutoffs(cutoff):
            from distal.cuts import cluster_at_each

            return cluster_at_each(self, method, cutoffs, **request)
        return cluster(self, method, cutoff=cutoff, **request)

    def silhouette(self, labels: Any) -> Floats:
        """Return each row's silhouette width, in the order of the rows.

        Parameters
        ----------
        labels : column name, array or Series
            Each row's cluster. An array is taken in order. So is a Series that has the input's index, which for a file
            is 0 to n - 1; any other is matched by label.
        """
        from distal.cluster.silhouette import silhouette
        from distal.tables.alignment import per_row

        return silhouette(self.source, per_row(self.rows, labels, "the cluster labels", "label"))

    def pick(self, n: int) -> Positions:
        """Return the positions of n rows that are far apart (MaxMin)."""
        from distal.cluster.kcenter import pick

        return pick(self.source, n)

    def pcoa(self, k: int = 2) -> "PrincipalCoordinates":
        """Return the first k principal coordinates of the rows, and their eigenvalues. Its `place` adds new rows."""
        from distal.maps import principal_coordinates

        return principal_coordinates(self, k)

    def nmds(self, k: int = 2, *, restarts: int | None = None, seed: int = 0) -> "NonmetricMap":
        """Return a map in k dimensions whose distances best keep the order of the rows' own, and its stress.

        Parameters
        ----------
        k : int
        restarts : int, optional
            How many starts to try. The first is the principal coordinates. By default, more for fewer rows.
        seed : int

        Examples
        --------
        >>> import distal
        >>> found = distal.fit([[0, 0], [0, 1], [3, 0], [4, 5]], "manhattan").nmds()
        >>> found.coordinates.columns.tolist(), round(found.stress, 3)
        (['NMDS1', 'NMDS2'], 0.0)
        """
        from distal.analysis.nmds.search import nmds
        from distal.maps import annotated

        return annotated(nmds(self.source, k, restarts, seed), self)

    def tsne(
        self, k: int = 2, *, perplexity: float | None = None, recall: float | None = None, seed: int = 0
    ) -> "NeighbourMap":
        """Return a t-SNE map, in which each row lies near its nearest rows. It needs the extra distal[map].

        Parameters
        ----------
        k : int
            The axes, from 1 to 3.
        perplexity : float, optional
            About how many neighbours each row is drawn to. By default 30, or a third of the rows if that is less.
        recall : float, optional
            The share of the true neighbours that is enough, as in `nearest`.
        seed : int
        """
        from distal.analysis.tsne import tsne
        from distal.maps import annotated

        return annotated(tsne(self.source, k, perplexity, recall, seed), self)

    def permanova(
        self,
        by: Any,
        *,
        strata: Any = None,
        pairwise: bool = False,
        types: Any = None,
        permutations: int = 999,
        seed: int = 0,
    ) -> "pd.DataFrame":
        """Test whether groups or covariates explain the distances, as vegan's `adonis2(by="terms")` does.

        Parameters
        ----------
        by : column name, array or Series, or a list of them
            The terms, which are added in order. Text, categories and flags are groups, and numbers are covariates.
            "a:b" is an interaction, and "a*b" stands for a, b and a:b.
        strata : column name, array or Series, optional
            Rows are permuted only within these groups.
        pairwise : bool
            Test each two groups of the last grouping instead, and add `p_adjusted` (Holm).
        types : mapping, optional
            From a term's name to "nominal" or "numeric". Whole numbers with at most ten values need one, here or in
            `fit`.
        permutations, seed : int

        Returns
        -------
        pandas.DataFrame
            `df`, `sum_sq`, `r2`, `f` and `p` for each term, `Residual` and `Total`.

        Examples
        --------
        >>> import distal
        >>> space = distal.fit({"x": range(20), "soil": ["clay"] * 10 + ["sand"] * 10}, "euclidean", keep="soil")
        >>> space.permanova("soil").round(3).loc["soil"].to_dict()
        {'df': 1.0, 'sum_sq': 500.0, 'r2': 0.752, 'f': 54.545, 'p': 0.001}
        """
        from distal import significance

        return significance.permanova(self, by, strata, pairwise, types, permutations, seed)

    def dispersion(self, by: Any, *, strata: Any = None, permutations: int = 999, seed: int = 0) -> "Dispersion":
        """Test whether groups differ in spread, as vegan's `betadisper(type="centroid")`. Options: see `permanova`.

        Examples
        --------
        >>> import distal
        >>> space = distal.fit([[x] for x in (0, 1, 2, 3, 4, 5, 6, 0, 10, 20, 30, 40, 50, 60)], "euclidean")
        >>> space.dispersion(["tight"] * 7 + ["wide"] * 7).groups.round(2).to_dict()["mean_distance"]
        {'tight': 1.71, 'wide': 17.14}
        """
        from distal import significance

        return significance.dispersion(self, by, strata, permutations, seed)

    def anosim(self, by: Any, *, strata: Any = None, permutations: int = 999, seed: int = 0) -> "Correlation":
        """Test whether distances between groups rank above those within them. Options: see `permanova`.

        Examples
        --------
        >>> import distal
        >>> distal.fit([[x] for x in (*range(10), *range(50, 60))], "euclidean").anosim(["a"] * 10 + ["b"] * 10)
        ANOSIM: r = 1, p = 0.001
        """
        from distal import significance

        return significance.anosim(self, by, strata, permutations, seed)

    def mantel(
        self, other: "Space", method: str = "pearson", *, strata: Any = None, permutations: int = 999, seed: int = 0
    ) -> "Correlation":
        """Test, one-sided, whether the distances rise with those of another space, whose rows are matched by label.

        `method` is "pearson" or "spearman". For the other options, see `permanova`.

        Examples
        --------
        >>> import distal
        >>> space = distal.fit([[x] for x in range(10)], "euclidean")
        >>> space.mantel(distal.fit([[x * x] for x in range(10)], "euclidean"))
        Mantel: r = 0.8783, p = 0.001
        """
        from distal import significance

        return significance.mantel(self, other, method, strata, permutations, seed)

    def explain(self) -> "pd.Series[float]":
        """Return each column's share of the distance. The shares sum to 1."""
        from distal.analysis.shares import explain

        return explain(self.source, self.columns)

    def check(self) -> "Axioms":
        """Test identity, symmetry and the triangle inequality on these rows, and give rows that break them."""
        from distal.analysis.axioms import check

        return check(self.source, self.values)

    def inspect(self) -> "Inspection":
        """Return the columns' shares and gaps, with the ties and the axioms."""
        from distal.analysis.inspection import inspect

        return inspect(self.source, self.values, self.types, self.table)

    def plot(self, kind: str = "heatmap", ax: "Axes | None" = None, **options: Any) -> "Figure":
        """Return a matplotlib figure, or draw on `ax`.

        Parameters
        ----------
        kind : {"heatmap", "data", "dendrogram", "nj", "pcoa", "nmds", "tsne", "shares"}
        ax : matplotlib.axes.Axes, optional
        **options
            For "data": `column_tree`, `column_metadata`, `strips`, `limits`, `cmap` and `mark`. For a map or a tree:
            `colour`. For a tree: `support`, and for a dendrogram `log`. docs/figures.md has them all.

        Examples
        --------
        >>> import distal
        >>> table = {"x": [0, 1, 8, 9], "soil": ["clay", "clay", "peat", "peat"]}
        >>> distal.fit(table, keep="soil").plot("dendrogram", colour="soil", title="Sites").axes[0].get_title("left")
        'Sites'
        """
        from distal.plot.figures import plot

        return plot(self, kind, ax, **options)

    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write the fit to one file, which `distal.load` opens. The file holds the fitted rows, as a space needs."""
        from distal.files.model.models import save

        if not rows:
            raise DistalError("a space is its rows, so it cannot be saved without them. Cluster it, and save that.")
        save(path, self)

    def __repr__(self) -> str:
        from distal.plot.display import text

        return text(self)

    def _repr_html_(self) -> str:
        from distal.plot.display import html

        return html(self)
