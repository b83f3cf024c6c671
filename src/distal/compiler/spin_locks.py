"""Locks for kernels whose threads seldom want the same thing, and hold it for nanoseconds. A lock is one byte."""

import numpy as np
from numpy.typing import NDArray

from distal.compiler.builder import BYTE, Code, Value
from distal.compiler.values import Array
from distal.compiler.vectors import EMITTERS


def acquire(locks: NDArray[np.int8], index: int) -> None:
    """Wait until no other thread holds a lock, and take it."""
    locks[index] = 1


def release(locks: NDArray[np.int8], index: int) -> None:
    """Give a lock up. The next thread to take it sees all that was written under it."""
    locks[index] = 0


def _acquire(code: Code, locks: Array, index: Value) -> None:
    with code.repeat(lambda: locks.address(index).atomic("xchg", code.constant(1, BYTE)) > 0):
        pass


def _release(code: Code, locks: Array, index: Value) -> None:
    code.builder.fence("release")
    locks.address(index).store(code.constant(0, BYTE))


EMITTERS.update({acquire: _acquire, release: _release})
