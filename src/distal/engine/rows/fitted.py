"""A measure as fitted to some rows: what every set of rows under it shares."""

from dataclasses import dataclass
from math import frexp, inf, log2
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.compiler.jit import address
from distal.engine.rows.checks import UNSEEN, Facts
from distal.engine.tiles import Arguments
from distal.formulas.measure import Learned, Measure

#: By the bytes in a value: the bits of its mantissa, its largest exponent, and the relative error promised.
_FORMATS = {4: (24, 126, 1e-4), 8: (53, 1022, 1e-10)}


@dataclass(eq=False)
class Fitted:
    """The measure, the columns that it sees, and the choices that must not change from one call to the next."""

    measure: Measure
    dtype: np.dtype[Any]
    #: The measured columns: how many, which of the user's they are (None for all), their labels and their weights.
    n_columns: int
    used: NDArray[np.bool_] | None = None
    columns: Any = None
    weights: NDArray[np.float64] | None = None
    min_overlap: int = 1
    #: The factor by which `weights` have been scaled.
    unit_weight: float = 1
    learned: Learned | None = None
    #: The first fitted row. Coordinates that must be rescaled are taken from there, so that an offset costs no digits.
    origin: Any = None
    #: A sample of the fitted rows, until it has settled the `form` of their sums and the `centre` that goes with it.
    sample: Any = None
    form: str = "differences"
    centre: NDArray[np.float64] | None = None
    #: For rows that are the means of clusters: whether their `sizes` are variances, and not numbers of points.
    sized_by_variance: bool = False

    def __post_init__(self) -> None:
        self.whole, self._lightest, self._heaviest = float(self.n_columns), 0.0, 0.0
        if self.weights is not None:
            if not self.measure.extensive:
                # Only their ratios count, and a power of two changes no digit.
                shift = 1 - frexp(self.weights.max())[1]
                self.weights, self.unit_weight = (
                    np.ldexp(self.weights, shift),
                    self.unit_weight * 2.0 ** min(shift, 1000),
                )
            self._lightest, self._heaviest = (
                log2(min(max(self.weights.min(), 5e-324), 1)),
                log2(max(self.weights.max(), 1)),
            )
            with np.errstate(over="ignore"):
                self.whole = float(self.weights.sum())
        self._narrowed: dict[str, NDArray[np.float32]] = {}

    @property
    def rounds_rows(self) -> bool:
        """Whether the formula sees rows computed from the user's, such as ranks, which are held in float64."""
        return self.measure.sees == "ranks" or (self.learned is not None and self.learned.factors is None)

    def _by_column(self, size: int) -> Arguments:
        """Return the addresses of the arrays with a value for each column, in both types."""
        arguments: Arguments = {}
        factors = None if self.learned is None else self.learned.factors
        for name, exact in (("weight", self.weights), ("factor", factors), ("centre", self.centre)):
            if exact is not None:
                arguments[name] = arguments[f"exact_{name}"] = address(exact)
                if size == 4:
                    with np.errstate(over="ignore"):
                        arguments[name] = address(self._narrowed.setdefault(name, exact.astype(np.float32)))
        return arguments

    def range(self, facts: Facts, size: int) -> tuple[str, float]:
        """Return the `Kind.range` of sums over such values, and the least sum that has not underflowed."""
        measure, (digits, reach, _) = self.measure, _FORMATS[size]
        room = reach - 2 - log2(self.n_columns) - self._heaviest
        if size == 4 and (max(-self._lightest, self._heaviest) > 60 or self.n_columns > 1000 * tuning.BLOCK_COLUMNS[4]):
            return "extreme", 0
        if measure.builtin and measure.normalises:
            return "unseen" if facts is UNSEEN else "safe", 0
        if facts is UNSEEN:
            return "wide", 2.0 ** (-room - 2)
        top = log2(max(facts.high, -facts.low, 1)) + 1
        # Two values can be as close as the last digit of the least.
        bottom = log2(min(facts.least, 1)) - digits
        if top > room + self._heaviest:
            return "extreme", 0
        # The power of the values that a term may reach. Sharing divisions multiplies several terms.
        power = (measure.p if measure.p != inf else 1) or (6 if size == 8 else 1 if measure.builtin else 2)
        safe = (
            power * top < room
            and -power * bottom - self._lightest < room
            and (measure.builtin or not measure.transform)
        )
        return ("safe", 0) if safe else ("wide", 2.0 ** min(-room - 2, 1000))

    def constants(self, floor: float = 0, size: int = 0) -> Arguments:
        """Return the arguments that every kernel of these rows takes."""
        size = size or self.dtype.itemsize
        (digits, _, promised), block = _FORMATS[size], tuning.BLOCK_COLUMNS[size]
        # A sum is off by at most a rounding for each column of a block, one for each block, and a few in preparing.
        roundings = min(self.n_columns, block) + self.n_columns // block + 8
        root = self.measure.has_formula and self.measure.traced.finish.op == "sqrt"
        return {
            "whole": self.whole,
            "min_overlap": self.min_overlap,
            "floor": floor,
            "tolerance": roundings * 2.0**-digits / promised / (2 if root else 1),
            **self._by_column(size),
        }
