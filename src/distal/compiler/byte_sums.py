"""Products of bytes for a kernel, on vectors of int32 that hold four bytes in each lane.

`narrow` sums take AVX2, and keep two sums of 16 bits in each lane. `engine/search/byte_rows.py` says what fits in them.
"""

from functools import reduce
from operator import add

import numpy as np

from distal.compiler import x86
from distal.compiler.builder import Code, Value
from distal.compiler.vectors import Vector, emitted_by


def _emit(code: Code, running: Value, signed: Value, unsigned: Value, narrow: bool) -> Value:
    if narrow:
        return x86.narrow_byte_products(running, signed, unsigned)
    if code.cpu.byte_products:
        return x86.byte_products(running, signed, unsigned)
    return reduce(add, ((signed << 24 - at >> 24) * (unsigned >> at & 255) for at in range(0, 32, 8)), running)


@emitted_by(_emit)
def byte_sums(running: Vector, signed: Vector, unsigned: Vector, narrow: bool) -> Vector:
    """Add to each lane the four products of its bytes; or if `narrow`, two of them to each half."""
    products = signed.view(np.int8).astype(np.int32) * unsigned.view(np.uint8)
    if narrow:
        pairs = products.reshape(-1, 2).sum(axis=1).clip(-(2**15), 2**15 - 1).astype(np.int16)
        return np.asarray(running.view(np.int16) + pairs).view(np.int32)
    return np.asarray(running + products.reshape(-1, 4).sum(axis=1, dtype=np.int32))


@emitted_by(lambda code, running, narrow: x86.halves_added(running) if narrow else running)
def widened_sums(running: Vector, narrow: bool) -> Vector:
    """Return each lane's total after `byte_sums`."""
    return np.asarray(running.view(np.int16).reshape(-1, 2).sum(axis=1, dtype=np.int32)) if narrow else running
