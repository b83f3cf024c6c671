"""Scalings that work along each row, over the columns that it has. A weight of 2 counts a column twice."""

import numpy as np

from distal.tables.summaries import Vector, alike


def _near_one(block: Vector) -> Vector:
    """Scale each row by a power of two, so that no sum or square overflows."""
    block = np.ascontiguousarray(block)
    return np.asarray(np.ldexp(block, -np.frexp(np.fmax.reduce(np.abs(block), axis=1))[1][:, None], out=block))


def _totals(block: Vector, weights: Vector | None) -> Vector:
    return np.asarray(np.nansum(block if weights is None else block * weights, axis=1, keepdims=True))


def _means(block: Vector, weights: Vector | None) -> Vector:
    present = _totals(np.asarray(block == block, np.float64), weights)
    return _totals(block, weights) / np.where(present == 0, 1, present)


def proportions(block: Vector, weights: Vector | None) -> Vector:
    """Divide each row by its total. A row with a total of 0 becomes gaps."""
    totals = _totals(block := _near_one(block), weights)
    return block / np.where(totals == 0, np.nan, totals)


def centred(block: Vector, weights: Vector | None) -> Vector:
    """Subtract each row's mean, twice, since the first mean's rounding error can be large beside the spread."""
    block = np.ascontiguousarray(block)
    block = block - _means(block, weights)
    return block - _means(block, weights)


def row_zscores(block: Vector, weights: Vector | None) -> Vector:
    """Centre each row and divide it by its standard deviation. A constant row becomes 0."""
    block = _near_one(block)
    constant = alike(np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1), block.dtype)[:, None]
    block = centred(block, weights)
    return block / np.where(constant, np.inf, np.sqrt(_means(block * block, weights))) + 0.0
