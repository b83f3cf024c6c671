"""The merges of few clusters, from a square matrix. It grows a small tree whole, and ends a large one."""

import numpy as np

from distal.cluster.clusters import RULES, WARD, Clusters, Merges
from distal.engine.formula_tiles import transposer
from distal.engine.options import Options
from distal.engine.sweep import run_kernel
from distal.kernels.cpu import host
from distal.kernels.jit import address, addresses
from distal.kernels.square import STATE, STRIP, filling_kernel, merging_kernel, step


def merges(c: Clusters, options: Options, scale: float = 0) -> Merges:
    """Return all the merges that are left. With a `scale`, the cells are distances: times that, they square to gaps."""
    n, cpu = len(c.size), host()
    # An odd number of cache lines in a row spreads a column over all of the cache.
    stride = n + -n % step(cpu) + STRIP
    square, state = np.empty((n + 1) * stride), np.full((len(STATE), stride), np.inf)
    state[0, :n], state[2:, :n] = 0, (c.size, c.height, c.lightness)
    (near, young), slots, keys = np.zeros((2, stride), np.intp), np.zeros((n - 1, 2), np.intp), np.full(n - 1, np.inf)
    arguments = addresses(cells=c.cells, starts=c.starts, state=state, near=near, young=young, slots=slots, keys=keys)
    arguments |= {"n": n, "stride": stride, "scale": scale, "uneven": c.method == WARD and not scale}
    arguments |= {"square": (address(square) + 63) & -64, "transpose": transposer(8).address}
    run_kernel(filling_kernel(cpu, c.cells.itemsize), arguments, -(-n // STRIP), 0.3 * STRIP * n, options)
    merging_kernel(cpu, RULES[c.method])(arguments)
    return c.leaf[slots], keys
