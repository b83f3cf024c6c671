"""The functions that a kernel may call, beside other functions in the same subset of Python.

A vector is a NumPy array of a constant length, its lanes. Each function below is defined by its plain Python, and its
decorator emits the same. `EMITTERS` adds the few of Python's and NumPy's own.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distal.compiler import builder as builder
from distal.compiler.builder import BIT, DOUBLE, INT, Code, Pointer, Value, element_of
from distal.compiler.cpu import host
from distal.compiler.strict import strict
from distal.compiler.values import Array, Span, promoted, type_of, typed, widened

Vector: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])


class Rare(Value):
    """A condition that seldom holds."""


def sequence(value: Any) -> Sequence[Any]:
    """Return something whose length is known while compiling."""
    if isinstance(value, Array | Span) or not isinstance(value, tuple | list | range):
        raise TypeError("a tuple, a list or a constant range is needed here")
    return value


def _scalars(code: Code, *operands: Any, least: Any = INT) -> list[Value]:
    if (values := promoted(code, *operands, least=least))[0].lanes:
        raise TypeError("this function takes scalars")
    return values


def _extreme(function: Callable[..., Any], keeps: Callable[[Value, Value], Value]) -> Callable[..., Any]:
    def emit(code: Code, *operands: Any) -> Any:
        if not any(isinstance(operand, Value | tuple | list) for operand in operands):
            return function(*operands)
        return reduce(lambda best, later: keeps(later, best), _scalars(code, *operands))

    return emit


def _range(code: Code, *ends: Any) -> range | Span:
    if any(type_of(end) != INT for end in ends):
        raise TypeError("a range takes integers")
    if not any(isinstance(end, Value) for end in ends):
        return range(*ends)
    return Span(*ends) if len(ends) > 1 else Span(0, *ends)


def _length(code: Code, value: Any) -> Any:
    if isinstance(value, Value) and value.lanes:
        return value.lanes
    return value.shape[0] if isinstance(value, Array) else len(sequence(value))


def _abs(code: Code, number: Any) -> Value:
    (value,) = promoted(code, number)
    return abs(value) if value.is_float else value.at_least(-value)


def _where(code: Code, mask: Value, yes: Any, no: Any) -> Value:
    if not mask.lanes or mask.element != BIT or not (sides := promoted(code, yes, no))[0].lanes:
        raise TypeError("np.where takes a vector of conditions, and a vector on at least one side")
    return mask.choose(*sides)


def _place(array: Array, index: Any) -> Pointer:
    if len(array.shape) != 1:
        raise TypeError("vectors are read and written along an array of one axis. Index the others first")
    return array.address(index)


#: For each function, what emits it: given the `Code` and the arguments, that returns the result.
EMITTERS: dict[Callable[..., Any], Callable[..., Any]] = {
    len: _length,
    list: lambda code, values: list(sequence(values)),
    range: _range,
    zip: lambda code, *values, strict: list(zip(*map(sequence, values), strict=strict)),
    enumerate: lambda code, values: list(enumerate(sequence(values))),
    min: _extreme(min, Value.at_most),
    max: _extreme(max, Value.at_least),
    abs: _abs,
    int: lambda code, number: _scalars(code, number)[0].to(INT),
    float: lambda code, number: _scalars(code, number, least=DOUBLE)[0],
    bool: lambda code, number: number if type_of(number) == BIT else ~_scalars(code, number)[0].equals(0),
    math.sqrt: lambda code, number: _scalars(code, number, least=DOUBLE)[0].call("sqrt"),
    math.isnan: lambda code, number: ~Value.ordered(*_scalars(code, number, number, least=DOUBLE)),
    np.full: lambda code, lanes, number, dtype: typed(code, number).to(element_of(dtype)).spread(lanes),
    np.arange: lambda code, lanes: code.counting(lanes).to(INT),
    np.astype: lambda code, vector, dtype: vector.to(element_of(dtype)),
    np.where: _where,
    np.sqrt: lambda code, vector: vector.call("sqrt"),
}


def emitted_by(emit: Callable[..., Any]) -> Callable[[F], F]:
    """Let a kernel call the function that this decorates."""

    def register(function: F) -> F:
        EMITTERS[function] = emit
        return function

    return register


@emitted_by(lambda code, itemsize: code.cpu.vector_bytes // itemsize)
def register_lanes(itemsize: int) -> int:
    """Return how many values of so many bytes fill one of the processor's registers. It is a constant."""
    return host().vector_bytes // itemsize


@emitted_by(lambda code, length, dtype: Array(code.stack(element_of(dtype), length), np.dtype(dtype), (length,)))
def local_array(length: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return an array of a constant length on the stack. Its values are undefined."""
    return strict(np.zeros(length, dtype))  # type: ignore[no-any-return]


@emitted_by(lambda code, array, start, lanes, mask=None: _place(array, start).load(lanes, mask))
def load(array: NDArray[Any], start: int, lanes: int, mask: Vector | None = None) -> Vector:
    """Return the vector from `array[start]` on. Lanes outside the mask are 0, and may lie outside the array."""
    vector, taken = np.zeros(lanes, array.dtype), np.arange(lanes) if mask is None else np.flatnonzero(mask)
    vector[taken] = array[start + taken]
    return vector


def _store(code: Code, array: Array, start: Any, vector: Value, mask: Value | None = None) -> None:
    if vector.is_float and array.dtype.kind != "f":
        raise TypeError(f"an array of {array.dtype} cannot take floats")
    _place(array, start).store(vector.to(array.first.element), mask)


@emitted_by(_store)
def store(array: NDArray[Any], start: int, vector: Vector, mask: Vector | None = None) -> None:
    """Write a vector from `array[start]` on, or just its lanes in the mask."""
    taken = np.arange(len(vector)) if mask is None else np.flatnonzero(mask)
    array[start + taken] = vector[taken]


@emitted_by(lambda code, array, start, mask: _place(array, start).store_bits(mask))
def store_bits(array: NDArray[np.int8], start: int, mask: Vector) -> None:
    """Write conditions as bits, eight to a byte, the first lane lowest."""
    store(array, start, np.packbits(mask, bitorder="little").view(np.int8))


@emitted_by(lambda code, array, index: _place(array, index).prefetch())
def prefetch(array: NDArray[Any], index: int) -> None:
    """Ask for an element in the cache. The index may lie outside the array."""


@emitted_by(lambda code, condition: Rare(code, typed(code, condition).raw))
def rarely(condition: Any) -> bool:
    """Mark the condition of an `if` as seldom true, which keeps its block out of the hot path."""
    return bool(condition)


@emitted_by(lambda code, count, lanes: code.lanes_below(typed(code, count), lanes))
def lanes_below(count: int, lanes: int) -> Vector:
    """Return the mask of the first `count` lanes."""
    return np.arange(lanes) < count


@emitted_by(lambda code, a, b: Value.at_most(*promoted(code, a, b)))
def lesser(a: Vector | float, b: Vector | float) -> Vector:
    """Return the smaller in each lane; b's value where either is NaN."""
    return np.where(a < b, a, b)[()]


@emitted_by(lambda code, a, b: Value.at_least(*promoted(code, a, b)))
def greater(a: Vector | float, b: Vector | float) -> Vector:
    """Return the larger in each lane; b's value where either is NaN."""
    return np.where(a > b, a, b)[()]


@emitted_by(lambda code, a, b, addend: Value.fused(*promoted(code, a, b, addend, least=DOUBLE)))
def fused(a: Vector, b: Vector | float, addend: Vector) -> Vector:
    """Return a * b + addend, rounded once where the processor can."""
    result: Vector = a * b + addend
    if host().name != "baseline":
        factors = np.broadcast_to(b, a.shape).astype(a.dtype)
        for lane in np.flatnonzero(np.isfinite(result)):
            x, y, z = (Fraction(float(vector[lane])) for vector in (a, factors, addend))
            result[lane] = x * y + z
    return result


def _by_halves(vector: Vector, combine: Callable[[Vector, Vector], Vector]) -> Any:
    while len(vector) > 1:
        vector = combine(*np.split(vector, 2))
    return vector.item()


@emitted_by(lambda code, vector: widened(vector.reduced(Value.__add__)))
def lane_sum(vector: Vector) -> Any:
    """Return the sum of the lanes, adding one half to the other until one lane is left."""
    return _by_halves(vector, np.add)


@emitted_by(lambda code, vector: widened(vector.reduced(Value.at_most)))
def lane_min(vector: Vector) -> Any:
    """Return the least of the lanes."""
    return _by_halves(vector, lesser)


@emitted_by(lambda code, mask: mask.mask())
def lane_bits(mask: Vector) -> int:
    """Return up to 63 conditions as the bits of an integer, the first lane lowest."""
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


@emitted_by(lambda code, bits: code.lowest_bit(typed(code, bits)))
def lowest_bit(bits: int) -> int:
    """Return the position of the lowest set bit, or 64 if there is none."""
    return (bits & -bits).bit_length() - 1 if bits else 64


@emitted_by(lambda code, vector: vector.as_integer())
def float_bits(vector: Vector) -> Vector:
    """Return the bits of floats as integers. Floats from 0 up are in the same order as their bits."""
    return vector.view(f"i{vector.itemsize}")


@emitted_by(lambda code, bits: widened(typed(code, bits).to(builder.I32).as_float()))
def float32_of(bits: int) -> float:
    """Return the float32 that has these bits."""
    return float(np.int32(bits).view(np.float32))


@emitted_by(lambda code, vectors: builder.transposed(vectors))
def transposed(vectors: list[Vector]) -> list[Vector]:
    """Return the columns of a square of vectors."""
    return list(np.array(vectors).T)


@emitted_by(lambda code, vector: vector.call("ctpop"))
def bit_count(vector: Vector) -> Vector:
    """Return the number of set bits in each lane of integers, in their own type."""
    return np.bitwise_count(vector.view(f"u{vector.itemsize}")).astype(vector.dtype)  # type: ignore[no-any-return]


def _reinterpreted(code: Code, array: Array, dtype: DTypeLike) -> Array:
    length = array.shape[0] * array.dtype.itemsize // np.dtype(dtype).itemsize
    return Array(_place(array, 0).viewed(element_of(dtype)), np.dtype(dtype), (length,))


@emitted_by(_reinterpreted)
def reinterpreted(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return the memory of an array as elements of another type."""
    return array.view(dtype)
