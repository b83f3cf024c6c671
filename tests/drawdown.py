"""A measure with a tile of its own, in a module that Dask workers can import."""

import math

from distal.compiler.kernel import Floats, kernel
from distal.formulas import catalogue
from distal.formulas.measure import SYMMETRIC, Measure, OwnTile


@kernel
def fill_drawdowns(x: Floats, y: Floats, out: Floats) -> None:
    """The range of the running sum of two rows' differences. A gap ends a row."""
    for i in range(len(x)):
        for j in range(len(y)):
            total, low, high, column = 0.0, 0.0, 0.0, 0
            while column < x.shape[1] and not math.isnan(x[i, column] - y[j, column]):
                total += x[i, column] - y[j, column]
                low, high, column = min(low, total), max(high, total), column + 1
            out[i, j] = high - low if column > 0 else math.nan


DRAWDOWN = Measure("drawdown", None, family="series", axioms=SYMMETRIC, tile=OwnTile(fill_drawdowns, lambda n: 2 * n))


def declare():
    """Add the measure to this process's catalogue for good."""
    catalogue.CATALOGUE["drawdown"] = catalogue._NAMES["drawdown"] = DRAWDOWN
