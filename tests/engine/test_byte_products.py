"""The screen's bounds are below the distances in both of its forms, on rows made to overflow the sums."""

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from distal.compiler.cpu import CPUS, host
from distal.compiler.jit import optimised
from distal.engine import matrices
from distal.engine.formula_tiles import FormulaTiles, Operand, Side
from distal.engine.options import Options
from distal.engine.search import int8_screen
from distal.engine.search.byte_rows import in_bytes
from distal.pairwise import emit
from distal.pairwise.blocks import block_kernel
from distal.pairwise.sinks import StoreSink
from distal.pairwise.tile import tile_shape

pytestmark = pytest.mark.skipif(not host().multiplies_bytes, reason="this processor has no products of bytes")


def vnni_by_shifts(running, signed, unsigned):
    for shift in (0, 8, 16, 24):
        running += (signed.as_integer() << (24 - shift) >> 24) * ((unsigned.as_integer() >> shift) & 255)
    return running


@pytest.mark.parametrize("narrow", [True, False], ids=["16 bits", "VNNI"])
@pytest.mark.parametrize("columns", [50, 131, 4500])
def test_products_are_whole_and_bounds_hold(narrow, columns, monkeypatch):
    if not host().byte_products:
        monkeypatch.setitem(emit._BYTE_PRODUCTS, "byte_products", vnni_by_shifts)
    rng = np.random.default_rng(columns)
    count = 3 + 10_000 // columns
    signs, spikes = rng.choice([-1.0, 1], (count, columns)), np.eye(8, columns) + np.eye(8, columns, 1)
    points = np.vstack([signs, rng.normal(size=(count, columns)) + 0.5, spikes, np.ones((1, columns))])
    points = np.vstack([points, -points[::4], -np.ones((1, columns)), np.zeros((1, columns))])
    rows, share = in_bytes(points, np.zeros(columns), Options(), narrow), 0.03
    x, y = (Side(len(points), Operand(rows.words(side), int8_screen._stats(rows, share))) for side in "xy")
    bounds = np.empty((len(points),) * 2, np.float32)
    matrices.rectangle(FormulaTiles(int8_screen._bound(narrow), x, y, rows.levels.shape[1] // 4, {}, Options()), bounds)
    assert (bounds * (1 - share) <= cdist(points, points, "sqeuclidean")).all()
    rounded, errors = np.rint(points / rows.steps[:, None]) * rows.steps[:, None], rows.errors * 2 / share
    expected = cdist(rounded, rounded, "sqeuclidean") - np.add.outer(errors, errors)
    assert_allclose(bounds, expected, atol=0.01 * columns)


@pytest.mark.parametrize(
    ("name", "narrow", "instruction"),
    [("avx512", True, "vpmaddubsw\t%zmm"), ("avx512", False, "vpdpbusd"), ("avx2", False, "vpdpbusd")],
)
def test_other_processors_get_their_instruction(name, narrow, instruction):
    feature = {"avx512": "+avx512vnni", "avx2": "+avxvnni"}[name]
    cpu, plan = CPUS[name]._replace(triple=llvm.get_process_triple(), features=feature), int8_screen._bound(narrow)
    write = block_kernel.__wrapped__.__wrapped__
    module, machine = optimised(write(cpu, plan, tile_shape(cpu, plan, True, True), StoreSink(4)))
    assert instruction in machine.emit_assembly(module)
