"""The kernel of Butina's clustering."""

from distal.kernels.code import DOUBLE, INT, Code, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.jit import compiled


@compiled
def claiming_kernel(cpu: Cpu) -> Code:
    """Make each row that has no `centre` in its turn the centre of itself, and of those of its pairs that have none.

    The pairs are sorted by the turn of their `first` row.
    """
    code = Code(cpu)
    centre, first, second = (code.array(name, INT) for name in ("centre", "first", "second"))
    pair, stop = Variable(code.constant(0)), Variable(code.constant(0))
    with code.loop(0, code.integer("n_turns")) as turn:
        row, stop.value = code.array("turns", INT)[turn], code.integer("n_pairs")
        free = centre[row] < 0
        centre[row] = free.choose(row, centre[row])
        with code.repeat(lambda: pair.value < stop.value):
            own, other = first[pair.value].equals(row), second[pair.value]
            with code.when(own & free & (centre[other] < 0)):
                centre[other], code.array("distances", DOUBLE)[other] = row, code.array("between", DOUBLE)[pair.value]
            pair.value, stop.value = pair.value + own.to(INT), own.choose(stop.value, 0)
    return code
