"""log, exp, pow and atan as polynomials on whole vectors; LLVM would call the scalar functions lane by lane."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from distal.kernels.code import Value


class _Format(NamedTuple):
    mantissa: int
    bias: int
    #: Terms of each series, enough for the first one left out to be under an ulp.
    log_terms: int
    exp_terms: int
    atan_terms: int


_FORMATS = {32: _Format(23, 127, 5, 8, 8), 64: _Format(52, 1023, 10, 13, 19)}

# log 2 in two parts. The first has nine bits, so its product with any exponent is exact.
_LOG2_HIGH = 355 / 512
_LOG2_LOW = -2.121944400546905827679e-4


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.matched(coefficients[-1])[1]
    for coefficient in reversed(coefficients[:-1]):
        result = result.fused(x, coefficient)
    return result


def normal_log(x: Value, offset: Value | None = None) -> Value:
    """With x = 2^e m and m within a factor sqrt 2 of 1, log m is 2 atanh((m - 1) / (m + 1)). `offset` is added to e."""
    form, bits = _FORMATS[x.bits], x.as_integer()
    exponent = (bits - x.matched(math.sqrt(0.5))[1].as_integer()) >> form.mantissa
    m = (bits - (exponent << form.mantissa)).as_float()
    e, t = exponent.to(x.element), (m - 1) / (m + 1)
    series = _polynomial(t * t, [2 / (2 * k + 1) for k in range(form.log_terms)])
    return (e if offset is None else e + offset).fused(math.log(2), t * series)


def _finite_log(x: Value) -> Value:
    form = _FORMATS[x.bits]
    subnormal = x < 2.0 ** (1 - form.bias)
    return normal_log(subnormal.choose(x * 2.0**form.mantissa, x), subnormal.choose(-form.mantissa, x.matched(0)[1]))


def log(x: Value) -> Value:
    """Return the natural logarithm: minus infinity at 0, and NaN below."""
    special = x.equals(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(_finite_log(x), special)


def exp(x: Value) -> Value:
    """With x = n log 2 + r, it is 2^n times the Taylor series of r."""
    form = _FORMATS[x.bits]
    reach = x.matched(1.1 * form.bias)[1]
    x = (-reach).at_least(reach.at_most(x))
    # Adding this leaves the nearest integer in the low bits.
    magic = x.matched(1.5 * 2.0**form.mantissa)[1]
    shifted = x.fused(1 / math.log(2), magic)
    n, whole = shifted - magic, shifted.as_integer() - magic.as_integer()
    r = n.fused(-_LOG2_LOW, n.fused(-_LOG2_HIGH, x))
    result = _polynomial(r, [1 / math.factorial(k) for k in range(form.exp_terms)])
    # 2^n goes in by halves, each a normal number, so that overflow and underflow happen as they should.
    for part in (whole >> 1, whole - (whole >> 1)):
        result *= ((part + form.bias) << form.mantissa).as_float()
    return result


def power(x: Value, exponent: Value, signed: bool) -> Value:
    """Return x to a power above 0. `signed` says whether x can be negative."""
    special = (x < 0).choose(math.nan, x) if signed else x
    return ((x > 0) & (x < math.inf)).choose(exp(exponent * _finite_log(x)), special)


def atan(x: Value) -> Value:
    """Bring the argument within tan(pi / 8) by the addition formula, then sum the Taylor series."""
    size = abs(x)
    far, middle = size > math.tan(3 * math.pi / 8), size > math.tan(math.pi / 8)
    t = far.choose(-1, middle.choose(size - 1, size)) / far.choose(size, middle.choose(size + 1, 1))
    base = far.choose(math.pi / 2, middle.choose(math.pi / 4, x.matched(0)[1]))
    series = _polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in range(_FORMATS[x.bits].atan_terms)])
    return t.fused(series, base).call("copysign", x)
