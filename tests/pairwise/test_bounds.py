"""A kernel keeps within its buffers, whatever the shape."""

import ctypes
import mmap
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

import distal
from distal.engine.local import measure_rows
from distal.engine.matrices import STORES
from distal.engine.options import Options
from distal.engine.tiles import scratch
from distal.formulas.catalogue import resolve
from distal.pairwise.epilogue import Pairs

SHAPES = [(1, 1), (2, 3), (5, 17), (7, 8), (31, 33), (33, 7), (63, 129), (65, 257), (97, 1), (70, 1100)]


def fenced(values, at_end):
    """Copy an array so that it touches a page on which any access ends the process."""
    page = mmap.PAGESIZE
    inner = -(-max(values.nbytes, 1) // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0) == 0
    start = page + (inner - values.nbytes) * at_end
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "canberra", "cosine"])
def test_input_and_result_may_touch_unreadable_pages(metric, dtype, at_end):
    rng = np.random.default_rng(0)
    for n_rows, n_columns in [*SHAPES, (401, 13)]:
        x, y = (fenced(rng.random((n, n_columns)).astype(dtype) + 0.1, at_end) for n in (n_rows + 2, n_rows))
        condensed = distal.pdist(y, metric, out=fenced(np.empty(n_rows * (n_rows - 1) // 2, dtype), at_end))
        rectangle = distal.cdist(x, y, metric, out=fenced(np.empty((len(x), len(y)), dtype), at_end))
        square = measure_rows(y, resolve(metric), Options()).matrix(out=fenced(np.empty((n_rows,) * 2, dtype), at_end))
        assert_allclose(condensed, distance.pdist(y, metric), 1e-4, 1e-6)
        assert_allclose(rectangle, distance.cdist(x, y, metric), 1e-4, 1e-6)
        assert_array_equal(square, distance.squareform(condensed))


@pytest.mark.parametrize("metric", ["euclidean", "jaccard", "kendall", "braycurtis"])
def test_values_around_the_result_and_the_scratch_stay(metric, monkeypatch):
    rooms = []

    def guarded_room(n_bytes):
        rooms.append(np.full(n_bytes + 512, 0xA5, np.uint8))
        return rooms[-1].ctypes.data + 256

    monkeypatch.setattr(scratch, "room", guarded_room)
    for n_rows, n_columns in SHAPES:
        rows = np.random.default_rng(1).integers(0, 2, (n_rows, n_columns)).astype(float)
        memory = np.full(n_rows * (n_rows - 1) // 2 + 200, -7.0)
        distal.pdist(rows, metric, out=memory[100:-100], undefined=1, threads=1)
        assert (memory[100:-100] >= 0).all()
        assert_array_equal(np.r_[memory[:100], memory[-100:]], -7)
    assert rooms
    assert all((room[:256] == 0xA5).all() and (room[-256:] == 0xA5).all() for room in rooms)


def test_a_pair_past_two_to_the_32_is_stored_in_its_place():
    n = 100_000
    rows = measure_rows(np.arange(n, dtype=np.float32)[:, None] ** 0.5, resolve("manhattan"), Options())
    # Only the last three pairs are asked for, so the matrix's start need only be imagined.
    tail = np.zeros(3, np.float32)
    arguments = {"out": tail.ctypes.data - 4 * (n * (n - 1) // 2 - 3), "stride": n, "shrink": 1}
    rows.tiles(rows).feed(STORES[4], arguments, range(n - 3, n), range(n), Pairs.UPPER)
    assert_allclose(tail, distance.pdist(rows.values[-3:], "cityblock"))
