"""The values of a kernel while it is compiled, and Python's arithmetic on them.

A value is a constant (any Python object, known while compiling), a builder's `Value`, an `Array`, a `Span`, or a tuple,
list or record of values. At run time a scalar is a bool, an int64 or a float64, whatever array it was read from.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from distal.compiler.builder import BIT, BYTE, DOUBLE, FLOATS, INT, Code, Pointer, Type, Value, element_of

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)


class Span(NamedTuple):
    """A range whose ends are known only at run time."""

    start: Any
    stop: Any
    step: Any = 1


class Array(NamedTuple):
    """An array whose last axis is contiguous. With no axes, it is one element."""

    first: Pointer
    dtype: np.dtype[Any]
    shape: tuple[Any, ...]
    #: In bytes, for all axes but the last.
    strides: tuple[Any, ...] = ()

    def address(self, index: Any) -> Pointer:
        """Return where an index along the first axis leads. Nothing checks that it is inside."""
        if not self.shape:
            raise TypeError("there are more indices than axes")
        if type_of(index) != INT:
            raise TypeError("an index must be an integer")
        offset: Value | int = self.strides[0] * index if self.strides else index
        if not self.strides:
            return self.first + offset
        return (self.first.viewed(BYTE) + offset).viewed(self.first.element)

    def item(self, index: Any) -> "Array":
        """Return `array[index]`, as a view."""
        return Array(self.address(index), self.dtype, self.shape[1:], self.strides[1:])

    def sliced(self, start: Any, stop: Any) -> "Array":
        """Return `array[start:stop]`."""
        return self._replace(first=self.address(start), shape=(stop - start, *self.shape[1:]))

    def read(self) -> Any:
        """Return an element's value, or a view as it is."""
        if self.shape:
            return self
        value = self.first.load()
        return ~value.equals(0) if self.dtype.kind == "b" else widened(value)

    def write(self, value: Any) -> None:
        """Set an element."""
        allowed = {"b": (BIT,), "i": (BIT, INT), "f": (BIT, INT, DOUBLE)}[self.dtype.kind]
        if self.shape or type_of(value) not in allowed:
            raise TypeError(f"an element of {self.dtype} cannot take this value")
        self.first.store(typed(self.first.code, value).to(self.first.element))

    @classmethod
    def at(cls, first: Pointer, length: Any = None) -> "Array":
        """Return the numbers from a builder's pointer on. Without a length, they can only be indexed."""
        dtype = next(dtype for dtype in map(np.dtype, "dfqib") if element_of(dtype) == first.element)
        return cls(first, dtype, (length,))


def type_of(value: Any) -> Any:
    """Return something that is equal for two values if one variable can hold both."""
    if isinstance(value, Value):
        return value.raw.type
    if isinstance(value, Pointer):
        return Pointer, value.element
    if isinstance(value, tuple | list):
        return type(value), [type_of(part) for part in value]
    if isinstance(value, int | float):
        return BIT if isinstance(value, bool) else INT if isinstance(value, int) else DOUBLE
    return [value]


def typed(code: Code, value: Any) -> Value:
    """Return a number as a run-time value."""
    if not isinstance(value, Value | int | float):
        raise TypeError(f"a number is needed here, not a {type(value).__name__}")
    return value if isinstance(value, Value) else code.constant(value, type_of(value))


def widened(value: Value) -> Value:
    """Return a scalar as a bool, an int64 or a float64, and a vector as it is."""
    return value if value.lanes or value.element == BIT else value.to(DOUBLE if value.is_float else INT)


def _rank(element: Type) -> int:
    """Order bools before integers, and those before floats."""
    return 0 if element == BIT else 2 if element in FLOATS.values() else 1


def promoted(code: Code, *operands: Any, least: Type = INT) -> list[Value]:
    """Bring numbers to one type: that of the vectors among them, as in NumPy, or else the widest, as in Python."""
    values = [typed(code, operand) for operand in operands]
    vectors = [value for value in values if value.lanes]
    element = vectors[0].element if vectors else max(least, *(value.element for value in values), key=_rank)
    if any(vector.raw.type != vectors[0].raw.type for vector in vectors):
        raise TypeError("these vectors differ in their type or length")
    if _rank(element) < max(_rank(least), *(_rank(value.element) for value in values)):
        raise TypeError("this needs a wider type than the vector's. Convert it with np.astype")
    lanes = vectors[0].lanes if vectors else None
    return [
        operand.to(element).spread(lanes) if isinstance(operand, Value) else code.constant(operand, element, lanes)
        for operand in operands
    ]


def operate(code: Code, operation: ast.AST, left: Any, right: Any) -> Any:
    """Apply a binary operator or a comparison."""
    kind = type(operation)
    if kind not in _OPERATORS:
        raise TypeError(f"a kernel has no operator {kind.__name__}")
    if all(not isinstance(side, Value | tuple | list) for side in (left, right)):
        return _OPERATORS[kind](left, right)
    if kind in (ast.Pow, ast.Is, ast.IsNot):
        if kind is ast.Pow or (left is not None and right is not None):
            raise TypeError(f"the operator {kind.__name__} takes only constants")
        return kind is ast.IsNot
    a, b = promoted(code, left, right, least=DOUBLE if kind is ast.Div else BIT if kind in _BITWISE else INT)
    if kind in (ast.Eq, ast.NotEq):
        return a.equals(b) if kind is ast.Eq else ~a.equals(b)
    if kind in (ast.FloorDiv, ast.Mod) and isinstance(right, int) and right > 0 and right.bit_count() == 1:
        return a >> (right.bit_length() - 1) if kind is ast.FloorDiv else a & (right - 1)
    return _OPERATORS[kind](a, b)


def phi(code: Code, example: Any) -> Any:
    """Return a value like this one that depends on the block from which control came. `feed` gives it each of them."""
    if isinstance(example, tuple | list):
        return getattr(example, "_make", type(example))(phi(code, part) for part in example)
    if isinstance(example, Pointer):
        return Pointer(code, code.builder.phi(example.raw.type), example.element)
    return Value(code, code.builder.phi(type_of(example))) if isinstance(example, Value | int | float) else example


def feed(joined: Any, value: Any, block: Any) -> None:
    """Give a `phi` the value that it has if control came from this block."""
    if isinstance(joined, tuple | list):
        for pair in zip(joined, value, strict=True):
            feed(*pair, block)
    elif isinstance(joined, Value | Pointer):
        joined.raw.add_incoming((value if isinstance(value, Pointer) else typed(joined.code, value)).raw, block)
