"""What a search must find, read off the matrix: bit for bit, and with ties by position."""

import numpy as np
from numpy.testing import assert_array_equal


def assert_nearest(found, matrix, k):
    order = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    distances = np.take_along_axis(matrix, order, 1)
    assert_array_equal(found[0], np.where(np.isnan(distances), -1, order))
    assert_array_equal(found[1], distances)


def assert_within(found, matrix, radius):
    first, second = np.nonzero(matrix <= radius)
    for part, expected in zip(found, (first, second, matrix[first, second]), strict=True):
        assert_array_equal(part, expected)


def without(matrix, barred):
    return np.where(barred, np.nan, matrix).astype(matrix.dtype)
