"""How often a tree's clades come back when the columns are resampled.

`bp` is Felsenstein's (1985) bootstrap probability. `au` corrects its bias from the way it changes with the number of
columns drawn (Shimodaira, 2002), fitted as in pvclust (Suzuki and Shimodaira, 2006).
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from distal.cluster.hierarchy.column_draws import drawable, redrawn
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.preconditions import checked_count, defined
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.engine.seeds import checked_seed
from distal.engine.source import Source
from distal.engine.sweep import checkpoint, run, spans
from distal.errors import DistalError, option, warn

#: The columns in a resample, in tenths of those measured.
_TENTHS = np.arange(5, 15)
#: A scale counts in the fit if a clade's share there is this far from 0 and 1. So many scales must count.
_LEAST_SHARE, _LEAST_SCALES = 0.001, 3
#: Resamples that share a random stream. The streams, and so the result, do not depend on the threads.
_BATCH = 25

#: From rows to a tree over them: the two children of each merge, numbered as in a linkage matrix.
Grower = Callable[[Source], Ints]


@kernel
def sum_clades(children: Ints, keys: Ints) -> None:
    """Given a key for each leaf, give each merge the sum of its leaves' keys."""
    leaves = len(keys) - len(children)
    for merge in range(len(children)):
        keys[leaves + merge] = keys[children[merge, 0]] + keys[children[merge, 1]]


def _clade_keys(children: Ints, leaf_keys: Ints, rooted: bool) -> Ints:
    """Return a number that stands for each merge's rows or, without a root, for its split of them."""
    keys = np.empty(len(leaf_keys) + len(children), np.int64)
    keys[: len(leaf_keys)] = leaf_keys
    sum_clades(children, keys)
    keys = keys[len(leaf_keys) :]
    return keys if rooted else np.minimum(keys, leaf_keys.sum() - keys)


def recurrence(
    children: Ints, grow: Grower, source: Source, tenths: Any, resamples: int, seed: int, *, rooted: bool
) -> tuple[Doubles, Doubles, Doubles]:
    """Return the distinct scales, the resamples that gave a tree at each, and the share of those with each clade."""
    resamples, seed = checked_count("resamples", resamples, np.inf), checked_seed(seed)
    rows = defined(drawable(source))
    n, width = len(rows), rows.fitted.n_columns
    sizes = np.unique(np.asarray(tenths) * width // 10).tolist()
    # Two sets of rows have the same sum of these with a chance of about n in 2 ** 63.
    leaf_keys = np.random.default_rng(0).integers(0, (2**63 - 1) // n, n)
    wanted = _clade_keys(children, leaf_keys, rooted)

    def tally(size: int, batch: range) -> tuple[int, Ints]:
        rng, grown, found = np.random.default_rng([seed, size, batch.start]), 0, np.zeros(len(wanted), np.int64)
        for _ in batch:
            checkpoint()
            # Ties go by position, so in a fixed order of the rows they would look like support.
            order, drawn = rng.permutation(n), np.sort(rng.integers(0, width, size))
            try:
                keys = np.sort(_clade_keys(grow(redrawn(rows, order, drawn)), leaf_keys[order], rooted))
            except DistalError:
                continue
            grown += 1
            found += keys.take(keys.searchsorted(wanted), mode="clip") == wanted
        return grown, found

    tasks = [partial(tally, size, batch) for size in sizes for batch in spans(resamples, _BATCH)]
    results = run(tasks, source.options, label="Resampling the columns")
    grown, found = (
        np.reshape(part, (len(sizes), len(tasks) // len(sizes), -1)).sum(axis=1) for part in zip(*results, strict=True)
    )
    _report_lost(1 - grown.sum() / (resamples * len(sizes)), source)
    usable = grown[:, 0] > 0
    return np.array(sizes)[usable] / width, grown[usable], found[usable] / grown[usable]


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
    """
    from scipy.special import ndtr, ndtri

    def density(z: Doubles) -> Doubles:
        return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))

    used = (shares > _LEAST_SHARE) & (shares < 1 - _LEAST_SHARE)
    fitted = used.sum(axis=0) >= _LEAST_SCALES
    bp = (shares.mean(axis=0) >= 0.5).astype(float)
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

    def grow(rows: Source) -> Ints:
        return quiet_linkage(rows, method)[:, :2].astype(np.int64)

    children = linkage[:, :2].astype(np.int64)
    bp, au, error = unbiased(*recurrence(children, grow, source, _TENTHS, resamples, seed, rooted=True))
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
