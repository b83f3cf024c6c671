"""The three places where an instruction of x86's own does much better than what LLVM makes of portable code."""

import math

from llvmlite import ir

from distal.kernels.code import BYTE, DOUBLE, I32, Value


def byte_products(running: Value, signed: Value, unsigned: Value) -> Value:
    """Add to each lane the four products of its bytes. Only for a processor with `Cpu.byte_products`."""
    name = f"x86.avx512.vpdpbusd.{32 * (running.lanes or 1)}"
    return running.code.intrinsic(name, running.raw.type, running, unsigned.as_integer(), signed.as_integer())


def larger_magnitude(running: Value, value: Value) -> Value:
    """Return max(running, abs(value)), for a `running` that is not negative."""
    code, lanes = running.code, running.lanes or 1
    if code.cpu.name != "avx512" or lanes * running.bits != 512:
        return abs(value).at_least(running)
    name, every_lane = (
        f"x86.avx512.mask.range.p{'d' if running.bits == 64 else 's'}.512",
        code.constant(-1, ir.IntType(lanes)),
    )
    magnitude, usual_rounding = code.constant(0b1011, I32), code.constant(4, I32)
    return code.intrinsic(name, running.raw.type, running, value, magnitude, running, every_lane, usual_rounding)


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
