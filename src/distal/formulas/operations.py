"""The functions that formulas are written in. Those of one value also work on numbers and arrays."""

from typing import Any

import numpy as np

from distal.formulas.expression import MEANING, Expr, Operand, apply


def _traced_or_computed(op: str, *args: Any) -> Any:
    return apply(op, *args) if any(isinstance(arg, Expr) for arg in args) else MEANING[op](*args)


def sqrt(x: Any) -> Any:
    """Return the square root."""
    return _traced_or_computed("sqrt", x)


def log(x: Any) -> Any:
    """Return the natural logarithm."""
    return _traced_or_computed("log", x)


def exp(x: Any) -> Any:
    """Return e to the power of x."""
    return _traced_or_computed("exp", x)


def atan(x: Any) -> Any:
    """Return the arc tangent, in radians."""
    return _traced_or_computed("atan", x)


def sin(x: Any) -> Any:
    """Return the sine of an angle in radians."""
    return _traced_or_computed("sin", x)


def cos(x: Any) -> Any:
    """Return the cosine of an angle in radians."""
    return _traced_or_computed("cos", x)


def minimum(x: Any, y: Any) -> Any:
    """Return the smaller of two values."""
    return _traced_or_computed("min", x, y)


def maximum(x: Any, y: Any) -> Any:
    """Return the larger of two values."""
    return _traced_or_computed("max", x, y)


def where(condition: Any, x: Any, y: Any) -> Any:
    """Return x where the condition holds, and y elsewhere. Join conditions with `&`, `|` and `~`."""
    return _traced_or_computed("where", condition, x, y)


def ratio(x: Any, y: Any) -> Any:
    """Return x / y, and 0 where y is 0.

    Examples
    --------
    >>> ratio(np.array([1.0, 0.0]), np.array([4.0, 0.0]))
    array([0.25, 0.  ])
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        return where(y == 0, 0, np.divide(x, y))


def total(x: Operand) -> Expr:
    """Return the weighted sum over the columns, for a row's `transform`."""
    return apply("total", x)


def largest(x: Operand) -> Expr:
    """Return the largest value over the columns, for a row's `transform`."""
    return apply("largest", x)


def mean(x: Operand) -> Expr:
    """Return the weighted mean over the columns, for a row's `transform`."""
    return total(x) / total(1)
