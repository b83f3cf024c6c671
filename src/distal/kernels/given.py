"""The kernel that reads a block out of the upper triangle of a matrix in memory."""

from distal.kernels.code import FLOATS, INT, Code
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled


@compiled
def reading_kernel(cpu: Cpu, size: int) -> Code:
    """Fill `block` with the distances from `firsts` to `seconds`. For a < b that is `cells[starts[a] + b]`, or 0."""
    code, element = Code(cpu), FLOATS[size]
    starts, width = code.array("starts", INT), code.integer("width")
    with code.loop(0, code.integer("height")) as row:
        first = code.array("firsts", INT)[row]
        start, line = starts[first], code.array("block", element) + row * width
        with code.loop(0, width) as column:
            second = code.array("seconds", INT)[column]
            same, place = first.equals(second), (first < second).choose(start + second, starts[second] + first)
            cell = code.array("cells", element)[same.choose(0, place)]
            line[column] = (same | (cell < 0)).choose(0, cell)
    return code
