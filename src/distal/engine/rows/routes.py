"""The table of the ways in which two sets of rows can be measured."""

from math import nan

import numpy as np

from distal.engine.rows.branch_sums import branch_tiles
from distal.engine.rows.codes import code_tiles
from distal.engine.rows.dense import dense_tiles
from distal.engine.rows.great_circle import arc_tiles
from distal.engine.rows.held import HeldRows
from distal.engine.rows.kendall import kendall_tiles
from distal.engine.rows.mixed_text import mixed_text_tiles
from distal.engine.rows.own_code import own_tiles
from distal.engine.rows.packed_bits import bit_tiles
from distal.engine.rows.ranks import rank_tiles
from distal.engine.rows.recoded_pairs import recoded_tiles
from distal.engine.rows.sparse import sparse_tiles
from distal.engine.tiles import FilledTiles, Tiles

#: Each returns None for a measure or rows that it does not take. What none takes is measured as floats.
ROUTES = (
    own_tiles,
    mixed_text_tiles,
    arc_tiles,
    branch_tiles,
    recoded_tiles,
    kendall_tiles,
    rank_tiles,
    bit_tiles,
    code_tiles,
    sparse_tiles,
)


def tiles_for(x: HeldRows, y: HeldRows) -> Tiles:
    """Return the distances from the rows of x to those of y, under y's options."""
    if y.fitted.min_overlap > y.fitted.n_columns:
        return FilledTiles((len(x), len(y)), y.dtype, y.options, 1, lambda first, _: np.full(len(first), nan))
    return next(filter(None, (route(x, y) for route in ROUTES)), None) or dense_tiles(x, y)
