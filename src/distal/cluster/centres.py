"""The nearest of each cluster, from coordinates alone: one sweep of the engine, and no matrix."""

import numpy as np

from distal.cluster.clusters import WARD, Clusters
from distal.cluster.merging import Lists
from distal.engine.options import Options
from distal.engine.rows import euclidean_rows

#: What the engine promises of float32; and how close two float64 distances are when they count as tied.
_ROUGH, _TIED = 1e-4, 1e-13


def nearest_lists(c: Clusters, length: int, options: Options, rough: bool) -> Lists:
    """List each cluster's nearest, `rough` meaning in float32.

    The sweep sees rounded centres, so its keys are lowered by all that rounding could have added. They are then
    bounds, and the merging kernel works out the exact key of each pair that it considers.
    """
    n, dtype = len(c.size), np.dtype("f4") if rough else np.dtype("f8")
    centres = c.anchors - np.median(c.anchors[:: 1 + n // 64], axis=0)
    centres += c.offsets
    sizes = c.size if c.method == WARD and c.size.max() > 1 else None
    sweep = Options(dtype=dtype, threads=options.threads, progress=options.progress)
    near, distances = euclidean_rows(centres.astype(dtype, copy=False), sweep, sizes=sizes).nearest(min(length, n - 1))
    slack = 2 * np.finfo(dtype).eps * np.sqrt(2 * c.size * np.einsum("ij,ij->i", centres, centres))
    keys = np.maximum(distances * np.float64(1 - _ROUGH if rough else 1 + _TIED) - slack[:, None], 0) ** 2
    bound = keys[:, -1].copy() if length < n - 1 else np.full(n, np.inf)
    return Lists(np.ascontiguousarray(near), np.ascontiguousarray(keys), np.zeros(near.shape), bound)
