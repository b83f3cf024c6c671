"""Writing instructions one by one, over llvmlite: values with operators, pointers, variables, loops and branches.

The Python that uses this runs once, while the code is written. So a `Value` has no truth and no `==`: both raise.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from distal.compiler.cpu import Cpu

Type: TypeAlias = Any
Number: TypeAlias = "Value | float"

BIT, BYTE, I32, INT = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
FLOATS = {4: ir.FloatType(), 8: ir.DoubleType()}
DOUBLE, ADDRESS = FLOATS[8], ir.PointerType()


def element_of(dtype: DTypeLike) -> Type:
    """Return the type of a NumPy array's elements."""
    dtype = np.dtype(dtype)
    return FLOATS[dtype.itemsize] if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)


def vector(element: Type, lanes: int | None) -> Type:
    """Return the type of so many lanes, or the element itself for None."""
    return ir.VectorType(element, lanes) if lanes else element


class _Splat(ir.Constant):  # type: ignore[misc]
    """A vector of one constant, written once rather than for each lane."""

    def __init__(self, kind: Type, one: Any) -> None:
        self.type, self.constant = kind, one

    def _get_reference(self) -> str:
        return f"splat ({self.constant})"


def _suffix(kind: Type) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name


def _arithmetic(on_floats: str, on_integers: str, swapped: bool = False) -> Callable[["Value", Number], "Value"]:
    def operator(self: "Value", other: Number) -> "Value":
        a, b = self.matched(other)[:: -1 if swapped else 1]
        if not (instruction := on_floats if self.is_float else on_integers):
            raise TypeError(f"this operation takes no {'floats' if self.is_float else 'integers'}")
        return self.new(getattr(self.code.builder, instruction)(a.raw, b.raw))

    return operator


def _comparison(sign: str) -> Callable[["Value", Number], "Value"]:
    def operator(self: "Value", other: Number) -> "Value":
        builder, (a, b) = self.code.builder, self.matched(other)
        return self.new((builder.fcmp_ordered if self.is_float else builder.icmp_signed)(sign, a.raw, b.raw))

    return operator


class Value:
    """A number, or a vector of them, in a register. A scalar that meets a vector is broadcast.

    Nothing is reordered or fused unless `fused` asks for it, so a symmetric formula gives symmetric bits.
    """

    def __init__(self, code: "Code", raw: Any) -> None:
        self.code, self.raw = code, raw
        self.lanes: int | None = raw.type.count if isinstance(raw.type, ir.VectorType) else None
        self.element: Type = raw.type.element if self.lanes else raw.type
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__ = _arithmetic("fadd", "add")
    __radd__ = _arithmetic("fadd", "add", True)
    __sub__ = _arithmetic("fsub", "sub")
    __rsub__ = _arithmetic("fsub", "sub", True)
    __mul__ = _arithmetic("fmul", "mul")
    __rmul__ = _arithmetic("fmul", "mul", True)
    __truediv__ = _arithmetic("fdiv", "")
    __rtruediv__ = _arithmetic("fdiv", "", True)
    __and__ = _arithmetic("", "and_")
    __or__ = _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "ashr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    _truncated_remainder = _arithmetic("", "srem")
    _truncated_quotient = _arithmetic("", "sdiv")
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError("this value is not known until the code runs. Branch on it with `when`, or use `choose`")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("this value is not known until the code runs. Compare it with `equals`")

    def __mod__(self, other: Number) -> "Value":
        """Give the remainder the divisor's sign, as Python does."""
        remainder = self._truncated_remainder(other)
        return (~remainder.equals(0) & ((remainder ^ other) < 0)).choose(remainder + other, remainder)

    def __floordiv__(self, other: Number) -> "Value":
        return (self - self % other)._truncated_quotient(other)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return self.new(self.code.builder.fneg(self.raw)) if self.is_float else 0 - self

    def __abs__(self) -> "Value":
        return self.call("fabs")

    @property
    def bits(self) -> int:
        """The width of one lane."""
        return (64 if self.element == DOUBLE else 32) if self.is_float else int(self.element.width)

    def new(self, raw: Any) -> "Value":
        """Wrap another value of the same function."""
        return Value(self.code, raw)

    def matched(self, other: Number) -> tuple["Value", "Value"]:
        """Return this value and another in the same type."""
        if not isinstance(other, Value):
            return self, self.code.constant(other, self.element, self.lanes)
        return self.spread(other.lanes), other.spread(self.lanes)

    def spread(self, lanes: int | None) -> "Value":
        """Broadcast a scalar."""
        if self.lanes or not lanes:
            return self
        first = self.new(self.code.builder.insert_element(vector(self.element, lanes)(ir.Undefined), self.raw, I32(0)))
        return first.shuffled(first, [0] * lanes)

    def shuffled(self, other: "Value", order: Sequence[int]) -> "Value":
        """Pick lanes from this vector followed by another."""
        return self.new(self.code.builder.shuffle_vector(self.raw, other.raw, vector(I32, len(order))(list(order))))

    def call(self, intrinsic: str, *others: Number) -> "Value":
        """Apply an intrinsic of LLVM's whose arguments and result all have this type."""
        operands = [self, *(self.matched(other)[1] for other in others)]
        return self.code.intrinsic(f"{intrinsic}.{_suffix(self.raw.type)}", self.raw.type, *operands)

    def fused(self, factor: Number, addend: Number) -> "Value":
        """Return self * factor + addend, rounded once where the processor can."""
        return self.call("fmuladd", factor, addend)

    def choose(self, yes: Number, no: Number) -> "Value":
        """Take `yes` where this condition holds, and `no` elsewhere. One of them is a Value."""
        a, b = yes.matched(no) if isinstance(yes, Value) else no.matched(yes)[::-1]  # type: ignore[union-attr]
        return self.new(self.code.builder.select(self.raw, a.spread(self.lanes).raw, b.spread(self.lanes).raw))

    def at_most(self, other: Number) -> "Value":
        """Return the smaller, or `other` if either is NaN."""
        return (self < other).choose(self, other)

    def at_least(self, other: Number) -> "Value":
        """Return the larger, or `other` if either is NaN."""
        return (self > other).choose(self, other)

    def ordered(self, other: "Value") -> "Value":
        """Tell where neither is NaN."""
        return self.new(self.code.builder.fcmp_ordered("ord", *(value.raw for value in self.matched(other))))

    def to(self, element: Type) -> "Value":
        """Convert by value. A condition becomes 0 or 1."""
        if element == self.element:
            return self
        target = self.code.constant(0, element, self.lanes)
        if self.is_float:
            cast = "fptosi" if not target.is_float else "fpext" if target.bits > self.bits else "fptrunc"
        elif target.is_float:
            cast = "uitofp" if self.bits == 1 else "sitofp"
        else:
            cast = "trunc" if target.bits < self.bits else "zext" if self.bits == 1 else "sext"
        return self.new(getattr(self.code.builder, cast)(self.raw, target.raw.type))

    def as_integer(self) -> "Value":
        """View the same bits as integers."""
        return self.viewed(vector(ir.IntType(self.bits), self.lanes))

    def as_float(self) -> "Value":
        """View the same bits as floats."""
        return self.viewed(vector(FLOATS[self.bits // 8], self.lanes))

    def viewed(self, kind: Type) -> "Value":
        """View the same bits as another type."""
        return self.new(self.code.builder.bitcast(self.raw, kind))

    def mask(self) -> "Value":
        """Return a vector of conditions as the low bits of one integer."""
        return self.new(self.code.builder.zext(self.viewed(ir.IntType(self.lanes or 1)).raw, INT))

    def reduced(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine the lanes into a scalar, by halves."""
        value = self
        while (half := (value.lanes or 1) // 2) > 0:
            value = combine(value.shuffled(value, range(half)), value.shuffled(value, range(half, 2 * half)))
        return value.first()

    def first(self) -> "Value":
        """Return the first lane."""
        return self.new(self.code.builder.extract_element(self.raw, I32(0)))


def transposed(vectors: list[Value]) -> list[Value]:
    """Exchange the off-diagonal halves of a square, then of its quarters, and so on."""
    side = len(vectors)
    for half in (1 << level for level in range(side.bit_length() - 1)):
        low = [side + lane - half if lane & half else lane for lane in range(side)]
        high = [lane + half for lane in low]
        vectors = [vectors[r & ~half].shuffled(vectors[r | half], high if r & half else low) for r in range(side)]
    return vectors


class Pointer:
    """The address of an array's element. Adding to it counts in elements."""

    def __init__(self, code: "Code", raw: Any, element: Type) -> None:
        self.code, self.raw, self.element = code, raw, element

    def __add__(self, offset: "Value | int") -> "Pointer":
        index = offset.raw if isinstance(offset, Value) else INT(offset)
        return Pointer(self.code, self.code.builder.gep(self.raw, [index], source_etype=self.element), self.element)

    def __getitem__(self, offset: "Value | int") -> Value:
        return (self + offset).load()

    def __setitem__(self, offset: "Value | int", value: Number) -> None:
        (self + offset).store(value if isinstance(value, Value) else self.code.constant(value, self.element))

    def viewed(self, element: Type) -> "Pointer":
        """View the same memory as another type."""
        return Pointer(self.code, self.raw, element)

    def load(self, lanes: int | None = None, mask: Value | None = None) -> Value:
        """Read a scalar or a vector. Lanes outside the mask are 0, and their memory is not touched."""
        kind = vector(self.element, lanes)
        if mask is None:
            return Value(self.code, self.code.builder.load(self.raw, align=1, typ=kind))
        zero, alignment = self.code.constant(0, self.element, lanes), self.code.constant(1, I32)
        return self.code.intrinsic(f"masked.load.{_suffix(kind)}.p0", kind, self, alignment, mask, zero)

    def store(self, value: Value, mask: Value | None = None) -> None:
        """Write a scalar or a vector, or just the lanes in the mask."""
        if self.element not in (value.element, value.raw.type):
            raise TypeError(f"memory of {self.element} cannot take {value.element}. Convert it with `to`")
        if mask is None:
            self.code.builder.store(value.raw, self.raw, align=1)
        else:
            name = f"masked.store.{_suffix(value.raw.type)}.p0"
            self.code.intrinsic(name, ir.VoidType(), value, self, self.code.constant(1, I32), mask)

    def store_bits(self, mask: Value) -> None:
        """Write a vector of conditions as bits."""
        bits = mask.viewed(ir.IntType(mask.lanes))
        self.viewed(bits.element).store(bits)

    def watched(self) -> Value:
        """Read an integer that other threads change, and see all that they wrote before it."""
        return Value(self.code, self.code.builder.load_atomic(self.raw, "acquire", 8, typ=self.element))

    def atomic(self, operation: str, value: Value) -> Value:
        """Change an integer in one step that other threads see in order, and return what it was."""
        return Value(self.code, self.code.builder.atomic_rmw(operation, self.raw, value.raw, "acq_rel"))

    def prefetch(self) -> None:
        """Ask for this address in the second-level cache. It need not be valid."""
        self.code.intrinsic("prefetch.p0", ir.VoidType(), self, *(self.code.constant(n, I32) for n in (0, 2, 1)))


class Variable:
    """A value that changes in a loop or a branch. LLVM keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self._place = first.code.stack(first.raw.type, 1)
        self.value = first

    @property
    def value(self) -> Value:
        """Its value at this point of the code."""
        return self._place.load()

    @value.setter
    def value(self, value: Value) -> None:
        self._place.store(value)


class Code:
    """One function being written. Its arguments come into being as they are asked for, by name."""

    def __init__(self, cpu: Cpu) -> None:
        self.cpu, self.module = cpu, ir.Module()
        self._function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), [ADDRESS, INT]), "kernel")
        self._entry = ir.IRBuilder(self._function.append_basic_block())
        self.builder = ir.IRBuilder(self._function.append_basic_block())
        #: Which of the threads that share a list of calls this is; 0 for a call of its own.
        self.thread = Value(self, self._function.args[1])
        #: The arguments, each in eight bytes of one block: their names and their formats for `struct`.
        self.formats: dict[str, str] = {}
        self._arguments: dict[str, Any] = {}

    def _argument(self, name: str, kind: Type, letter: str) -> Any:
        if name not in self.formats:
            place = self._entry.gep(self._function.args[0], [INT(len(self.formats))], source_etype=INT)
            self.formats[name], self._arguments[name] = letter, self._entry.load(place, align=1, typ=kind)
        return self._arguments[name]

    def integer(self, name: str) -> Value:
        """Return a 64-bit integer argument."""
        return Value(self, self._argument(name, INT, "q"))

    def real(self, name: str) -> Value:
        """Return a float64 argument."""
        return Value(self, self._argument(name, DOUBLE, "d"))

    def array(self, name: str, element: Type) -> Pointer:
        """Return an address argument."""
        return Pointer(self, self._argument(name, ADDRESS, "q"), element)

    def at(self, address: Value, element: Type) -> Pointer:
        """Return an integer as an address."""
        return Pointer(self, self.builder.inttoptr(address.raw, ADDRESS), element)

    def stack(self, element: Type, count: int) -> Pointer:
        """Return room for so many elements."""
        place = self._entry.alloca(element if count == 1 else ir.ArrayType(element, count))
        place.type, place.align = ADDRESS, 64 if count > 1 else None
        return Pointer(self, place, element)

    def constant(self, number: float, element: Type = INT, lanes: int | None = None) -> Value:
        """Return a number in a type."""
        if isinstance(element, ir.IntType) and not float(number).is_integer():
            raise TypeError(f"{number} is no integer. Convert the other value with `to`")
        one = element(int(number) if isinstance(element, ir.IntType) else float(number))
        if not lanes:
            return Value(self, one)
        return Value(self, _Splat(vector(element, lanes), one))

    def counting(self, lanes: int) -> Value:
        """Return each lane's number."""
        return Value(self, vector(I32, lanes)(list(range(lanes))))

    def lanes_below(self, count: Value, lanes: int) -> Value:
        """Return the mask of the first `count` lanes."""
        return self.counting(lanes) < count.at_least(0).at_most(lanes).to(I32)

    def intrinsic(self, name: str, result: Type, *operands: Value | Pointer) -> Value:
        """Call an intrinsic of LLVM's."""
        raws, full = [operand.raw for operand in operands], f"llvm.{name}"
        signature = ir.FunctionType(result, [raw.type for raw in raws])
        return Value(
            self, self.builder.call(self.module.globals.get(full) or ir.Function(self.module, signature, full), raws)
        )

    def when(self, condition: Value, likely: bool | None = None) -> AbstractContextManager[Any]:
        """Run the block only if a scalar condition holds."""
        return self.builder.if_then(condition.raw, likely)  # type: ignore[no-any-return]

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Run the block while a condition holds. It is written twice, so that a round takes one branch."""
        body, after = (self.builder.append_basic_block() for _ in range(2))
        self.builder.cbranch(condition().raw, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.cbranch(condition().raw, body, after)
        self.builder.position_at_end(after)

    @contextmanager
    def loop(self, start: "Value | int", stop: "Value | int", step: "Value | int" = 1) -> Iterator[Value]:
        """Run the block for each index of a range."""
        index = Variable(start if isinstance(start, Value) else self.constant(start))
        with self.repeat(lambda: index.value < stop):
            current = index.value
            yield current
            index.value = current + step

    @contextmanager
    def each_bit(self, mask: Value) -> Iterator[Value]:
        """Run the block for the position of each set bit."""
        left = Variable(mask)
        with self.repeat(lambda: ~left.value.equals(0)):
            bits = left.value
            left.value = bits & (bits - 1)
            yield self.lowest_bit(bits)

    def lowest_bit(self, bits: Value) -> Value:
        """Return the position of the lowest set bit, or 64."""
        return self.intrinsic("cttz.i64", INT, bits, self.constant(0, BIT))

    def call(self, name: str, /, **arguments: Value | Pointer) -> None:
        """Call the kernel whose address is the named argument, with its arguments in its own order."""
        block = self.stack(INT, len(arguments))
        for index, argument in enumerate(arguments.values()):
            self.builder.store(argument.raw, (block + index).raw)
        self.jump(self.integer(name), block, self.thread)

    def jump(self, kernel: Value, block: Pointer, thread: Value) -> None:
        """Call the kernel at an address with a block of arguments."""
        self.builder.call(self.builder.inttoptr(kernel.raw, self._function.type), [block.raw, thread.raw])

    def text(self) -> str:
        """Close the function, and return the module as LLVM assembly."""
        if not self._entry.block.is_terminated:
            self._entry.branch(self._function.blocks[1])
            self.builder.ret_void()
        return str(self.module)
