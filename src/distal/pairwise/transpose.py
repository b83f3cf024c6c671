"""Copying a block with its rows and columns exchanged: it packs panels, and mirrors a triangle."""

from distal.compiler.builder import FLOATS, Code, transposed
from distal.compiler.cpu import Cpu
from distal.compiler.jit import compiled

#: In the order that a kernel passes them.
ARGUMENTS = ("source", "target", "source_stride", "target_stride", "rows", "columns")


@compiled
def transpose_kernel(cpu: Cpu, size: int) -> Code:
    """Set target[column, row] to source[row, column], for values of `size` bytes."""
    code, side = Code(cpu), min(8, cpu.vector_bytes // size)
    source, target = (code.array(name, FLOATS[size]) for name in ARGUMENTS[:2])
    source_stride, target_stride, rows, columns = map(code.integer, ARGUMENTS[2:])
    with code.loop(0, rows, side) as row:
        squared = (row + side <= rows).choose(columns & -side, 0)
        with code.loop(0, squared, side) as column:
            square = [(source + ((row + r) * source_stride + column)).load(side) for r in range(side)]
            for r in range(2 * side, 3 * side):
                (source + ((row + r) * source_stride + column)).prefetch()
            for c, line in enumerate(transposed(square)):
                (target + ((column + c) * target_stride + row)).store(line)
        with code.loop(squared, columns) as column, code.loop(row, (row + side).at_most(rows)) as one:
            target[column * target_stride + one] = source[one * source_stride + column]
    return code
