"""The kernel that sorts pairs by one of their rows, by counting."""

from distal.kernels.code import FLOATS, INT, Code
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled


@compiled
def grouping_kernel(cpu: Cpu, size: int) -> Code:
    """Move each pair's `others` and `distances` to the next of its key's `places`, which start at the key's first."""
    code = Code(cpu)
    with code.loop(0, code.integer("count")) as pair:
        next_place = code.array("places", INT) + code.array("keys", INT)[pair]
        next_place[0] = (place := next_place[0]) + 1
        for name, element in (("others", INT), ("distances", FLOATS[size])):
            code.array(f"grouped_{name}", element)[place] = code.array(name, element)[pair]
    return code
