"""How often a tree's clades come back when the columns are resampled.

`bp` is Felsenstein's (1985) bootstrap probability. `au` corrects its bias from the way it changes with the number of
columns drawn (Shimodaira, 2002), fitted as in pvclust (Suzuki and Shimodaira, 2006).
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distal.cluster.hierarchy.column_draws import drawable, redrawn
from distal.cluster.hierarchy.drawn_squares import drawn_squares
from distal.cluster.hierarchy.lance_williams import RULES
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.many_trees import linked
from distal.cluster.preconditions import checked_count, defined
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.engine.seeds import checked_seed
from distal.engine.serial_blas import serial_blas
from distal.engine.source import Source
from distal.engine.sweep import checkpoint, run, spans
from distal.errors import DistalError, option, warn

#: The columns in a resample, in tenths of those measured.
_TENTHS = np.arange(5, 15)
#: A scale counts in the fit if a clade's share there is this far from 0 and 1. So many scales must count.
_LEAST_SHARE, _LEAST_SCALES = 0.001, 3
#: Up to so many rows, resamples are measured together. A batch has at most so many, and so many cells in its squares
#: or counts. It has a random stream of its own, so that the result does not depend on the threads.
_FEW_ROWS, _BATCH, _BATCH_CELLS = 256, 125, 1 << 21


class Grower(NamedTuple):
    """How trees are made. A tree is the two children of each merge, numbered as in a linkage matrix."""

    of_rows: Callable[[Source], Ints]
    #: From upper triangles, and an order of the rows for each, to a tree for each.
    of_squares: Callable[[Doubles, Ints], Ints]
    rooted: bool


@kernel
def sum_clades(trees: Ints, leaf_keys: Ints, keys: Ints) -> None:
    """Given a key for each leaf of each tree, give each merge the sum of its leaves' keys."""
    n = leaf_keys.shape[1]
    for tree in range(len(trees)):
        for merge in range(keys.shape[1]):
            total = 0
            for child in (trees[tree, merge, 0], trees[tree, merge, 1]):
                total += leaf_keys[tree, child] if child < n else keys[tree, child - n]
            keys[tree, merge] = total


def _clade_keys(trees: Ints, orders: Ints, rooted: bool) -> Ints:
    """Return a number that stands for each merge's rows or, without a root, for its split of them."""
    n, keys = orders.shape[1], np.zeros(trees.shape[:2], np.int64)
    # Two sets of rows have the same sum of these with a chance of about n in 2 ** 63.
    leaf_keys = np.random.default_rng(0).integers(0, (2**63 - 1) // n, n)
    sum_clades(trees, leaf_keys[orders], keys)
    return keys if rooted else np.minimum(keys, leaf_keys.sum() - keys)


def recurrence(
    children: Ints, grower: Grower, source: Source, tenths: Any, resamples: int, seed: int
) -> tuple[Doubles, Doubles, Doubles]:
    """Return the distinct scales, the resamples that gave a tree at each, and the share of those with each clade."""
    resamples, seed = checked_count("resamples", resamples, np.inf), checked_seed(seed)
    rows = drawable(defined(source))
    n, width = len(rows), rows.fitted.n_columns
    sizes = np.unique(np.asarray(tenths) * width // 10).tolist()
    wanted = _clade_keys(children[None], np.arange(n)[None], grower.rooted)[0]

    def tally(size: int, batch: range) -> Ints:
        """Return the trees that have each clade, and last all the trees."""
        rng = np.random.default_rng([seed, size, batch.start])
        counts = np.array([np.bincount(rng.integers(0, width, size), minlength=width) for _ in batch])
        # Ties go by position, so in a fixed order of the rows they would look like support.
        orders = rng.permuted(np.tile(np.arange(n), (len(batch), 1)), axis=1)
        if n <= _FEW_ROWS:
            squares, whole = drawn_squares(rows, counts)
            trees = grower.of_squares(squares if whole.all() else squares[whole], orders[whole])
        else:
            trees, whole = np.zeros((len(batch), *children.shape), np.int64), np.zeros(len(batch), bool)
            for draw, order in enumerate(orders):
                checkpoint()
                with suppress(DistalError):
                    trees[draw], whole[draw] = grower.of_rows(redrawn(rows, counts[draw]).take(order)), True
            trees = trees[whole]
        keys = np.sort(_clade_keys(trees, orders[whole], grower.rooted), axis=None)
        return np.append(keys.searchsorted(wanted, "right") - keys.searchsorted(wanted), len(trees))

    batches = spans(resamples, max(1, min(_BATCH, _BATCH_CELLS // max(n * n, width))))
    with serial_blas():
        tasks = [partial(tally, size, batch) for size in sizes for batch in batches]
        found = np.reshape(run(tasks, source.options, label="Resampling"), (len(sizes), len(batches), -1)).sum(axis=1)
    _report_lost(1 - found[:, -1].sum() / (resamples * len(sizes)), source)
    usable = found[:, -1] > 0
    return np.array(sizes)[usable] / width, found[usable, -1:], found[usable, :-1] / found[usable, -1:]


def _report_lost(share: float, source: Source) -> None:
    cause = f"in {share:.1%} of the resamples, {source.measure.name} is undefined for a pair of rows"
    fix = f"Remove rows with few values, or give such pairs a distance with {option('undefined', 1)}."
    if share > 0.5:
        raise DistalError(f"{cause}, which is too many to leave out. {fix}")
    if share:
        warn(f"{cause}. Those resamples are left out. {fix}")


def unbiased(scales: Doubles, counts: Doubles, shares: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Return bp, au and its standard error, from each clade's share (a column) of `counts` resamples at each scale.

    A share's normal quantile is fitted as v sqrt(scale) + c / sqrt(scale), by weighted least squares. v is the signed
    distance to the boundary of the clade's region, and c its curvature: bp comes from v + c, and au from v - c.
    A clade that is nearly always or never found has nothing to fit, and both are its share at the scale 1.
    """
    from scipy.special import ndtr, ndtri

    def density(z: Doubles) -> Doubles:
        return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))

    used = (shares > _LEAST_SHARE) & (shares < 1 - _LEAST_SHARE)
    fitted = used.sum(axis=0) >= _LEAST_SCALES
    bp = shares[abs(scales - 1).argmin()].copy()
    au, error, inner = bp.copy(), np.zeros(len(bp)), np.where(used, shares, 0.5)[:, fitted]
    z, basis = -ndtri(inner), np.column_stack([scales**0.5, scales**-0.5])
    weights = used[:, fitted] * counts * density(z) ** 2 / (inner * (1 - inner))
    covariance = np.linalg.inv(np.einsum("sc,si,sj->cij", weights, basis, basis))
    v, c = np.einsum("cij,sj,sc->ic", covariance, basis, weights * z)
    bp[fitted], au[fitted] = ndtr(-v - c), ndtr(c - v)
    error[fitted] = density(v - c) * np.sqrt(covariance @ [1, -1] @ [1, -1])
    return bp, au, error


def multiscale_support(linkage: Doubles, method: str, source: Source, resamples: int, seed: int) -> pd.DataFrame:
    """Return the support of each merge of a linkage."""
    if method not in RULES:
        raise DistalError(
            f"{option('support')} is for the tree of a linkage, and not that of {method}. Use one such as "
            f"{option('method', 'average')}, or see the clusters' stability."
        )

    def grow(rows: Source) -> Ints:
        return quiet_linkage(rows, method)[:, :2].astype(np.int64)

    children, grower = linkage[:, :2].astype(np.int64), Grower(grow, partial(linked, RULES[method]), rooted=True)
    bp, au, error = unbiased(*recurrence(children, grower, source, _TENTHS, resamples, seed))
    return described(children, source, height=linkage[:, 2], bp=bp, au=au, au_error=error)


def described(children: Iterable[Ints], source: Source, **columns: Doubles) -> pd.DataFrame:
    """Return a row for each merge: its size, these columns, and the leaves at its two ends."""
    n = len(source)
    sizes, first, last = [1] * n, list(range(n)), list(range(n))
    for nodes in children:
        sizes.append(sum(sizes[node] for node in nodes))
        first.append(first[nodes[0]])
        last.append(last[nodes[-1]])
    labels = range(n) if source.labels is None else source.labels
    ends = {name: [labels[leaf] for leaf in leaves[n:]] for name, leaves in (("first", first), ("last", last))}
    return pd.DataFrame({"size": sizes[n:], **columns, **ends}).rename_axis("merge")
