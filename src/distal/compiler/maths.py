"""log, exp, pow and atan as polynomials on whole vectors; LLVM would call the scalar functions lane by lane."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from distal.compiler import x86
from distal.compiler.builder import Value


class _Format(NamedTuple):
    mantissa: int
    bias: int
    #: Terms of each series, enough for what is left out to be under an ulp.
    log_terms: int
    exp_terms: int
    atan_terms: int


_FORMATS = {32: _Format(23, 127, 4, 7, 8), 64: _Format(52, 1023, 8, 12, 19)}

# log 2 in two parts. The first has nine bits, so its product with any exponent is exact.
_LOG2_HIGH = 355 / 512
_LOG2_LOW = -2.121944400546905827679e-4

_ATANH = tuple(2 / (2 * k + 1) for k in range(16))
_EXP = tuple(1 / math.factorial(k) for k in range(16))


@cache
def _economised(taylor: tuple[float, ...], low: float, high: float, terms: int) -> list[float]:
    """Shorten a series for an interval, by dropping its highest Chebyshev terms. Its value at 0 stays exact."""
    from numpy.polynomial import Chebyshev, Polynomial

    rest = Polynomial(taylor[1:]).convert([low, high], Chebyshev).truncate(terms - 1)
    return [taylor[0], *rest.convert(kind=Polynomial).coef]


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.matched(coefficients[-1])[1]
    for coefficient in reversed(coefficients[:-1]):
        result = result.fused(x, coefficient)
    return result


def _split(x: Value, normal: bool = False) -> tuple[Value, Value]:
    """Return m from 3/4 up to 3/2, and e, such that x = 2^e m. Unless x is `normal`, its 0, infinity or NaN is in e."""
    if x86.is_full(x):
        return x86.split(x)
    form = _FORMATS[x.bits]
    subnormal = x < 2.0 ** (1 - form.bias)
    bits = (x if normal else subnormal.choose(x * 2.0**form.mantissa, x)).as_integer()
    exponent = (bits - x.matched(0.75)[1].as_integer()) >> form.mantissa
    m, e = (bits - (exponent << form.mantissa)).as_float(), exponent.to(x.element)
    if normal:
        return m, e
    special = x.equals(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return m, ((x > 0) & (x < math.inf)).choose(subnormal.choose(e - form.mantissa, e), special)


def _scaled_log(x: Value, factor: float, normal: bool = False) -> Value:
    """Return factor times log2(x). With x = 2^e m, log m is 2 atanh((m - 1) / (m + 1))."""
    m, e = _split(x, normal)
    t, series = (m - 1) / (m + 1), _economised(_ATANH, 0, 0.04, _FORMATS[x.bits].log_terms)
    return e.fused(factor, t * _polynomial(t * t, [term * (factor / math.log(2)) for term in series]))


def log(x: Value, normal: bool = False) -> Value:
    """Return the natural logarithm: minus infinity at 0, and NaN below. `normal` vouches for a normal x above 0."""
    return _scaled_log(x, math.log(2), normal)


def _exponential(x: Value, log_base: float) -> Value:
    """Return e^x or 2^x. With x = n log 2 + r, the first is 2^n times the series of r."""
    form = _FORMATS[x.bits]
    reach = x.matched(1.1 * form.bias / log_base)[1]
    x = (-reach).at_least(reach.at_most(x))
    # Adding this leaves the nearest integer in the low bits.
    magic = x.matched(1.5 * 2.0**form.mantissa)[1]
    shifted = x.fused(1 / math.log(2), magic) if log_base == 1 else x + magic
    n = shifted - magic
    r = n.fused(-_LOG2_LOW, n.fused(-_LOG2_HIGH, x)) if log_base == 1 else x - n
    series = _economised(_EXP, -math.log(2) / 2, math.log(2) / 2, form.exp_terms)
    result = _polynomial(r, [term * log_base**k for k, term in enumerate(series)])
    if x86.is_full(x):
        return x86.scaled(result, n)
    # 2^n goes in by halves, each a normal number, so that overflow and underflow happen as they should.
    whole = shifted.as_integer() - magic.as_integer()
    for part in (whole >> 1, whole - (whole >> 1)):
        result *= ((part + form.bias) << form.mantissa).as_float()
    return result


def exp(x: Value) -> Value:
    """Return e^x."""
    return _exponential(x, 1)


def power(x: Value, exponent: float) -> Value:
    """Return x to a power above 0; NaN for a negative x."""
    return _exponential(_scaled_log(x, exponent), math.log(2))


def atan(x: Value) -> Value:
    """Bring the argument within tan(pi / 8) by the addition formula, then sum the Taylor series."""
    size = abs(x)
    far, middle = size > math.tan(3 * math.pi / 8), size > math.tan(math.pi / 8)
    t = far.choose(-1, middle.choose(size - 1, size)) / far.choose(size, middle.choose(size + 1, 1))
    base = far.choose(math.pi / 2, middle.choose(math.pi / 4, x.matched(0)[1]))
    series = _polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in range(_FORMATS[x.bits].atan_terms)])
    return t.fused(series, base).call("copysign", x)
