"""The places where an instruction of x86's own does much better than what LLVM makes of portable code."""

import math

from llvmlite import ir

from distal.compiler.builder import BYTE, DOUBLE, I32, Type, Value, vector

_HALF = ir.IntType(16)


def byte_products(running: Value, signed: Value, unsigned: Value) -> Value:
    """Add to each lane the four products of its bytes. Only for a processor with `Cpu.byte_products`."""
    name = f"x86.avx512.vpdpbusd.{32 * (running.lanes or 1)}"
    return running.code.intrinsic(name, running.raw.type, running, unsigned.as_integer(), signed.as_integer())


def _multiply_add(names: tuple[str, str], element: Type, a: Value, b: Value) -> Value:
    """Apply an instruction of AVX2, or else of AVX-512, to vectors of 32-bit words that it reads as `element`s."""
    lanes, wide = a.lanes or 1, a.code.cpu.name == "avx512"
    if lanes > (16 if wide else 8):
        halves = range(lanes // 2), range(lanes // 2, lanes)
        low, high = (_multiply_add(names, element, a.shuffled(a, half), b.shuffled(b, half)) for half in halves)
        return low.shuffled(high, range(lanes))
    count = 32 * lanes // element.width
    operands, result = (x.viewed(vector(element, count)) for x in (a, b)), ir.IntType(2 * element.width)
    return a.code.intrinsic(names[wide], vector(result, count // 2), *operands).viewed(vector(I32, lanes))


def narrow_byte_products(running: Value, signed: Value, unsigned: Value) -> Value:
    """Add to each half of each lane the two products of its bytes. Their sum saturates, and the running one wraps."""
    products = _multiply_add(("x86.avx2.pmadd.ub.sw", "x86.avx512.pmaddubs.w.512"), BYTE, unsigned, signed)
    halves = vector(_HALF, 2 * (running.lanes or 1))
    return (running.viewed(halves) + products.viewed(halves)).viewed(running.raw.type)


def halves_added(running: Value) -> Value:
    """Return the sum of the two signed halves of each lane."""
    ones = running.code.constant(0x0001_0001, I32, running.lanes)
    return _multiply_add(("x86.avx2.pmadd.wd", "x86.avx512.pmaddw.d.512"), _HALF, running, ones)


def looked_up(table: Value, nibbles: Value) -> Value:
    """Return, for each of 32 bytes below 16, that entry of a table of 16 bytes. Only for AVX2."""
    twice = table.shuffled(table, [*range(16)] * 2)
    return table.code.intrinsic("x86.avx2.pshuf.b", nibbles.raw.type, twice, nibbles)


def is_full(x: Value) -> bool:
    """Tell whether this fills a register of AVX-512."""
    return x.code.cpu.name == "avx512" and (x.lanes or 1) * x.bits == 512


def _on_full(name: str, x: Value, *others: Value) -> Value:
    """Apply an instruction to every lane, with the usual rounding."""
    code, name = x.code, f"x86.avx512.mask.{name}.p{'d' if x.bits == 64 else 's'}.512"
    return code.intrinsic(
        name, x.raw.type, x, *others, x, code.constant(-1, ir.IntType(x.lanes)), code.constant(4, I32)
    )


def larger_magnitude(running: Value, value: Value) -> Value:
    """Return max(running, abs(value)), for a `running` that is not negative."""
    if not is_full(running):
        return abs(value).at_least(running)
    return _on_full("range", running, value, running.code.constant(0b1011, I32))


def split(x: Value) -> tuple[Value, Value]:
    """Return m from 3/4 up to 3/2, and e, such that x = 2^e m. A negative x gives NaN. Only for a full register."""
    m = _on_full("getmant", x, x.code.constant(0b1011, I32))
    return m, _on_full("getexp", x) - _on_full("getexp", m)


def scaled(x: Value, n: Value) -> Value:
    """Return x times 2^n. Only for a full register."""
    return _on_full("scalef", x, n)


def sqrt(x: Value) -> Value:
    """Return the square root. In float64 the instruction takes four times as long as refining a 14-bit estimate.

    Two rounds of Goldschmidt's iteration and Markstein's correction leave an error of about 2^-104 before the last
    rounding. A scalar takes the same steps, so that its bits are a vector's.
    """
    code = x.code
    if code.cpu.name != "avx512" or x.element != DOUBLE:
        return x.call("sqrt")
    if x.lanes is None:
        return sqrt(x.spread(8)).first()
    if x.lanes > 8:
        half = x.lanes // 2
        return sqrt(x.shuffled(x, range(half))).shuffled(sqrt(x.shuffled(x, range(half, x.lanes))), range(x.lanes))
    estimate = code.intrinsic("x86.avx512.rsqrt14.pd.512", x.raw.type, x, x, code.constant(-1, BYTE))
    root, half_inverse = x * estimate, estimate * 0.5
    for _ in range(2):
        excess = (-root).fused(half_inverse, 0.5)
        root, half_inverse = root.fused(excess, root), half_inverse.fused(excess, half_inverse)
    root = (-root).fused(root, x).fused(half_inverse, root)
    return (x.equals(0) | x.equals(math.inf)).choose(x, root)
