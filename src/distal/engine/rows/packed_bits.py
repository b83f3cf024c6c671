"""Rows measured as bits, by counting those that a pair has in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.engine.formula_tiles import FormulaTiles, Side, prepare
from distal.engine.rows.dense import prepared_side
from distal.engine.rows.held import HeldRows
from distal.engine.tiles import Tiles
from distal.pairwise import plan as plans
from distal.tables.bits import Bits


def _words(packed: NDArray[np.uint8], size: int) -> NDArray[Any]:
    spare = -packed.shape[1] % size
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, spare))) if spare else packed).view(f"u{size}")


def bit_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for rows of 0s and 1s without weights."""
    if x.as_bits is None or y.as_bits is None:
        return None
    plan, constants = plans.bit_plan(y.measure, y.dtype.itemsize), y.fitted.constants()

    def side(rows: HeldRows) -> Side:
        bits: Bits = rows.as_bits  # type: ignore[assignment]
        return prepared_side(
            rows, plan, 0, lambda _: prepare(_words(bits.packed, plan.size), plan, constants, y.options)
        )

    return FormulaTiles(plan, side(x), side(y), -(-y.fitted.n_columns // (8 * plan.size)), constants, y.options)
