"""The functions for the formula of a `distal.Measure`, beside `+ - * / **`, `abs` and the comparisons."""

from distal.formulas.operations import atan, exp, largest, log, maximum, mean, minimum, ratio, sqrt, total, where

__all__ = ["atan", "exp", "largest", "log", "maximum", "mean", "minimum", "ratio", "sqrt", "total", "where"]
