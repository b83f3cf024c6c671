"""Running each call of a kernel as plain Python with strict indices and as machine code, and comparing the two."""

import numpy as np
from numpy.testing import assert_array_equal

from distal.compiler.kernel import Kernel

_bind = Kernel.bind


def arrays_in(value):
    if isinstance(value, np.ndarray):
        return [value] if value.flags.writeable else []
    return [array for part in value for array in arrays_in(part)] if isinstance(value, tuple) else []


def both_ways(kernel, *arguments):
    """Return the result, once both ways have given the same one and left the same bits in every array."""
    arrays = arrays_in(arguments)
    before = [array.copy() for array in arrays]
    expected = kernel.as_python(*arguments)
    after = [array.copy() for array in arrays]
    for array, values in zip(arrays, before, strict=True):
        array[...] = values
    result = _bind(kernel, *arguments)()
    assert_array_equal(result, expected)
    for number, (array, values) in enumerate(zip(arrays, after, strict=True)):
        assert_array_equal(array, values, f"array {number} of {kernel.__name__}")
    return result
