"""The functions for the formula of a `distal.Measure`, beside `+ - * / **`, `abs` and the comparisons."""

from distal.formulas.operations import (
    atan,
    cos,
    exp,
    largest,
    log,
    maximum,
    mean,
    minimum,
    ratio,
    sin,
    sqrt,
    total,
    where,
)

__all__ = [
    "atan",
    "cos",
    "exp",
    "largest",
    "log",
    "maximum",
    "mean",
    "minimum",
    "ratio",
    "sin",
    "sqrt",
    "total",
    "where",
]
