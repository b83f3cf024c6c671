"""A tree of merges, and what is read off it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.dendrogram import Leaves, add_cophenetic_sums, order_leaves
from distal.cluster.hierarchy.linkage import linkage_matrix, linkage_name
from distal.cluster.hierarchy.newick import newick
from distal.cluster.methods import METHODS
from distal.cluster.partition import by_first_appearance
from distal.cluster.preconditions import checked_count, defined, unit_of
from distal.compiler.kernel import Doubles
from distal.engine.cutoffs import checked_threshold, several_cutoffs
from distal.engine.source import Floats, Positions, Source
from distal.engine.sweep import progress
from distal.errors import DistalError, option

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Tree:
    """The merges of hierarchical clustering.

    Attributes
    ----------
    linkage : ndarray
        SciPy's Z: for each merge its two clusters, its height and its number of rows.
    method : str
        The linkage method.

    Examples
    --------
    >>> import distal
    >>> tree = distal.fit([[0], [1], [5], [7]], "euclidean").tree("complete")
    >>> tree.cut(k=2)
    array([0, 0, 1, 1])
    >>> tree.cut(cutoff=1)
    array([0, 0, 1, 2])
    >>> tree.to_newick()
    '((0:0.5,1:0.5):3.0,(2:1.0,3:1.0):2.5);'
    """

    linkage: Floats = field(repr=False)
    method: str
    source: Source = field(repr=False)

    def __len__(self) -> int:
        return len(self.linkage) + 1

    @cached_property
    def _leaves(self) -> Leaves:
        n = len(self)
        leaves = Leaves(np.empty(n, np.intp), np.empty(n - 1, np.intp), np.empty(n - 1))
        order_leaves(_checked(self.linkage), np.zeros(2 * n - 1, np.intp), leaves)
        return leaves

    @property
    def order(self) -> Positions:
        """The rows' positions from left to right, as in SciPy's dendrogram."""
        return self._leaves.order.copy()

    def cut(self, k: int | None = None, *, cutoff: float | Iterable[float] | None = None) -> Positions:
        """Return each row's cluster, numbered from 0 by first appearance.

        Parameters
        ----------
        k : int, optional
            Undo the last k - 1 merges, which gives exactly k clusters, whatever the heights.
        cutoff : float or list of float, optional
            Or undo the merges higher than this, and those that contain one. A list gives a column of labels for each.
        """
        if (k is None) == (cutoff is None):
            raise DistalError(f"a cut needs either {option('k')} or {option('cutoff')}. Give one of them.")
        if cutoffs := several_cutoffs(cutoff):
            return np.column_stack([self.cut(cutoff=each) for each in cutoffs])
        order, joins, peaks = self._leaves
        if cutoff is None:
            undone = joins >= len(self) - checked_count("k", k, len(self))
        else:
            bounds = None if METHODS[self.method].sums_squares else self.source
            undone = peaks[joins] > checked_threshold("cutoff", cutoff, bounds)
        groups = np.zeros(len(self), np.intp)
        groups[order[1:]] = undone.cumsum()
        return by_first_appearance(groups)[0]

    def merged_rows(self) -> Positions:
        """Return one of the rows under each merge."""
        order, joins, _ = self._leaves
        return order[joins.argsort()]

    def support(self, resamples: int = 1000, seed: int = 0) -> "pd.DataFrame":
        """Return how surely the columns hold each merge's rows together (Suzuki and Shimodaira, 2006).

        Parameters
        ----------
        resamples : int
            How many times the columns are drawn with replacement, at each of ten scales from 0.5 to 1.4 times as many.
        seed : int

        Returns
        -------
        pandas.DataFrame
            A row for each row of `linkage`, with its `size` and `height`; `bp`, the bootstrap probability; `au`, the
            approximately unbiased one; `au_error`, its standard error; and the labels of its `first` and `last` leaf.

        Examples
        --------
        >>> import distal
        >>> rows = [[0, 1] * 10, [1, 1] * 10, [8, 9] * 10, [9, 7] * 10]
        >>> distal.fit(rows, "euclidean").tree("average").support(50)[["size", "bp", "au"]]
               size   bp   au
        merge
        0         2  1.0  1.0
        1         2  1.0  1.0
        2         4  1.0  1.0
        """
        from distal.cluster.hierarchy.support import multiscale_support

        return multiscale_support(_checked(self.linkage), self.method, self.source, resamples, seed)

    def to_newick(self, support: Any = None) -> str:
        """Return the tree as Newick text, with the rows' labels. Two leaves are as far apart as their merge is high.

        `support` labels the merges: the frame from `support()`, whose `au` is written, or a number for each.
        """
        linkage = _checked(self.linkage)
        children, heights = linkage[:, :2].astype(np.intp), np.append(np.zeros(len(self)), linkage[:, 2] / 2)
        lengths = np.zeros(len(heights))
        lengths[children] = heights[len(self) :, None] - heights[children]
        return newick(list(children), lengths, self.source.labels, support)

    def cophenetic_correlation(self) -> float:
        """Return Pearson's r between the distances and the heights at which the pairs merge; NaN if either is flat."""
        n, (order, joins, _), heights = len(self), self._leaves, self.linkage[:, 2].astype(float)
        # The heights' mean is known, and the distances' is near that of any sample: shifted so, no sum cancels.
        sizes = np.r_[np.ones(n), self.linkage[:, 3]][self.linkage[:, :2].astype(np.intp)].prod(axis=1)
        unit, pairs, source = unit_of(heights), sizes.sum(), defined(self.source).take(order)
        if heights.min() == heights.max():
            return np.nan
        heights = heights / unit - np.average(heights / unit, weights=sizes)
        shift, sums = float(np.median(source.take(np.arange(0, n, 1 + n // 64)).condensed())), np.zeros(3)
        step = max(1, tuning.DISTANCES_PER_BLOCK // n)
        with progress(source.options, "cophenetic correlation", pairs) as advance:
            for start in range(0, n - 1, step):
                if start % (16 * step) == 0:
                    offset, later = start, source.take(np.arange(start, n))
                block = later.matrix(source.take(np.arange(start, min(start + step, n))))
                add_cophenetic_sums(block, start - offset, joins[offset:], heights, shift, 1 / unit, sums)
                advance(len(block) * (n - start - (len(block) + 1) / 2))
        spread = (sums[1] - sums[0] ** 2 / pairs) * (sizes * heights**2).sum()
        return float(np.clip(sums[2] / np.sqrt(spread), -1, 1)) if spread > 0 else np.nan


def _checked(given: Floats) -> Doubles:
    """Return a copy that a kernel may follow. The user can change the array, and a saved one can be damaged."""
    linkage, n = np.array(given, np.float64, order="C"), len(given) + 1
    if linkage.shape == (n - 1, 4) and np.array_equal(np.sort(linkage[:, :2], axis=None), np.arange(2 * n - 2)):
        parts = linkage[:, :2].astype(np.intp)
        sizes = np.append(np.ones(n), linkage[:, 3])[parts]
        if (np.arange(n, 2 * n - 1) > parts.T).all() and np.array_equal(sizes[:, 0] + sizes[:, 1], linkage[:, 3]):
            return linkage
    raise DistalError("the linkage matrix no longer describes a tree. Grow the tree again, and change only a copy.")


def grow(source: Source, method: str, optimal_ordering: bool = False) -> Tree:
    """Return the tree of these rows."""
    linkage = linkage_matrix(source, method, trust_given=False)
    if optimal_ordering:
        from distal.cluster.hierarchy.leaf_order import optimally_ordered

        linkage = optimally_ordered(linkage, source)
    return Tree(linkage, linkage_name(method), source)
