"""Going down the stress by L-BFGS (Nocedal, 1980).

It is written out since a step on a table of fifty sites takes microseconds, far less than a call through SciPy's.
"""

import math
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.analysis.nmds.stress import RankedPairs, squared_stress
from distal.compiler.kernel import Doubles, Ints, kernel
from distal.compiler.vectors import local_array
from distal.engine.sweep import checkpoint

#: The steps that the estimate of the curvature remembers.
_MEMORY = 6
#: A squared stress at which the map is perfect; and the halvings of a step after which it has stalled.
_PERFECT, _HALVINGS = 1e-14, 12


class _Walk(NamedTuple):
    """The state of a descent between two calls."""

    #: The best points so far with their gradient; the next to try, with theirs; and the step from one to the other.
    points: Doubles
    gradient: Doubles
    trial: Doubles
    trial_gradient: Doubles
    step: Doubles
    #: The last steps, how each changed the gradient, and the product of the two.
    steps: Doubles
    changes: Doubles
    products: Doubles
    #: The squared stress of `points`, alone in its array; and the steps remembered, halvings and idle steps so far.
    value: Doubles
    counts: Ints


def _dot(a: Doubles, b: Doubles) -> float:
    total = 0.0
    for place in range(len(a)):
        total += a[place] * b[place]
    return total


def _combine(out: Doubles, a: Doubles, factor: float, b: Doubles) -> None:
    for place in range(len(out)):
        out[place] = a[place] + factor * b[place]


def _aim(walk: _Walk) -> None:
    """Set the next step, by the two-loop recursion."""
    step, made, shares = walk.step, walk.counts[0], local_array(_MEMORY, np.float64)
    _combine(step, walk.gradient, -2.0, walk.gradient)
    for age in range(made - 1, max(0, made - _MEMORY) - 1, -1):
        shares[age % _MEMORY] = _dot(walk.steps[age % _MEMORY], step) / walk.products[age % _MEMORY]
        _combine(step, step, -shares[age % _MEMORY], walk.changes[age % _MEMORY])
    # The first step is about that of Guttman's transform.
    scale, last = _dot(walk.points, walk.points) / 2, (made - 1) % _MEMORY
    if made > 0:
        scale = walk.products[last] / _dot(walk.changes[last], walk.changes[last])
    for place in range(len(step)):
        step[place] *= scale
    for age in range(max(0, made - _MEMORY), made):
        share = _dot(walk.changes[age % _MEMORY], step) / walk.products[age % _MEMORY]
        _combine(step, step, shares[age % _MEMORY] - share, walk.steps[age % _MEMORY])


@kernel
def lower_stress(pairs: RankedPairs, walk: _Walk, tolerance: float, trials: int) -> bool:
    """Try so many steps, and tell whether the stress has stopped falling by more than that share of itself."""
    counts = walk.counts
    for _ in range(trials):
        _combine(walk.trial, walk.points, 1.0, walk.step)
        value = squared_stress(pairs, walk.trial, walk.trial_gradient)
        if value < walk.value[0]:
            slot = counts[0] % _MEMORY
            product = _dot(walk.step, walk.trial_gradient) - _dot(walk.step, walk.gradient)
            if product > 1e-30:
                walk.products[slot], counts[0] = product, counts[0] + 1
                _combine(walk.steps[slot], walk.step, 0.0, walk.step)
                _combine(walk.changes[slot], walk.trial_gradient, -1.0, walk.gradient)
            else:
                counts[0] = 0
            counts[1], counts[2] = 0, counts[2] + 1 if walk.value[0] - value < tolerance * value else 0
            walk.value[0] = value
            _combine(walk.points, walk.trial, 0.0, walk.trial)
            _combine(walk.gradient, walk.trial_gradient, 0.0, walk.trial)
            _aim(walk)
        else:
            counts[1] += 1
            _combine(walk.step, walk.step, -0.7, walk.step)
        if walk.value[0] < _PERFECT or counts[1] > _HALVINGS or counts[2] > 2:
            return True
    return False


def descend(pairs: RankedPairs, start: Doubles, tolerance: float, most: int) -> tuple[float, Doubles]:
    """Return the stress and the points at which at most so many steps from a start end."""
    points = (start - start.mean(axis=0)).ravel()
    points /= np.sqrt(np.square(points).mean()) or 1
    vectors, history = np.zeros((4, len(points))), np.zeros((2, _MEMORY, len(points)))
    walk = _Walk._make([points, *vectors, *history, np.zeros(_MEMORY), np.full(1, math.inf), np.zeros(3, np.int64)])
    trials = max(1, min(most, int(tuning.CALL_NS / (20 * len(pairs.rows)))))
    for _ in range(-(-most // trials)):
        checkpoint()
        if lower_stress(pairs, walk, tolerance, trials):
            break
    return math.sqrt(walk.value[0]), points.reshape(start.shape)
