"""Elementary functions as polynomials on whole vectors; LLVM would call the scalar functions lane by lane."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from distal.compiler import x86
from distal.compiler.builder import DOUBLE, Value, Variable


class _Format(NamedTuple):
    mantissa: int
    bias: int
    #: Terms of each series, enough for what is left out to be under an ulp.
    log_terms: int
    exp_terms: int
    atan_terms: int
    sin_terms: int
    asin_terms: int


_FORMATS = {32: _Format(23, 127, 4, 7, 8, 6, 7), 64: _Format(52, 1023, 8, 12, 19, 9, 14)}

# log 2 in two parts. The first has nine bits, so its product with any exponent is exact.
_LOG2_HIGH = 355 / 512
_LOG2_LOW = -2.121944400546905827679e-4

_ATANH = tuple(2 / (2 * k + 1) for k in range(16))
_EXP = tuple(1 / math.factorial(k) for k in range(16))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(16))
_ASIN = tuple(math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(30))

# pi / 2 in three parts. The first two have 33 bits, so their products with an integer up to `_EXACT_TURNS` are exact.
_HALF_PI = (1.57079632673412561417, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
_EXACT_TURNS = 2.0**20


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


def _sine(x: Value, quarter_turns: int) -> Value:
    """Return sin(x + quarter_turns pi / 2). Whole half turns are taken off in float64, as Cody and Waite do."""
    angle = x.to(DOUBLE)
    magic = angle.matched(1.5 * 2.0**52)[1]
    shifted = angle.fused(1 / math.pi, quarter_turns / 2) + magic
    quarters, rest = (shifted - magic) * 2 - quarter_turns, angle
    for part in _HALF_PI:
        rest = quarters.fused(-part, rest)
    # An odd number of half turns flips the sign.
    rest = (rest.as_integer() ^ (shifted.as_integer() << 63)).as_float().to(x.element)
    series = _economised(_SIN, 0, math.pi**2 / 4, _FORMATS[x.bits].sin_terms)
    result, far = Variable(rest * _polynomial(rest * rest, series)), abs(x) > _EXACT_TURNS
    with x.code.when(far if x.lanes is None else ~far.mask().equals(0), likely=False):
        result.value = far.choose(angle.call("cos" if quarter_turns else "sin").to(x.element), result.value)
    return result.value


def sin(x: Value) -> Value:
    """Return the sine of an angle in radians."""
    return _sine(x, 0)


def cos(x: Value) -> Value:
    """Return the cosine of an angle in radians."""
    return _sine(x, 1)


def archav(h: Value) -> Value:
    """Return 2 asin(sqrt(h)), the angle whose haversine is h. Each third of its range needs asin only up to 1/2."""
    acute, middle = h < 0.5, abs(h - 0.5) < 0.25
    square = middle.choose((h * 2 - 1) * (h * 2 - 1), acute.choose(h, 1 - h))
    twice = x86.sqrt(square) * 2
    scale = middle.choose(h * 2 - 1, acute.choose(twice, -twice))
    base = middle.choose(math.pi / 2, acute.choose(0, h.matched(math.pi)[1]))
    return scale.fused(_polynomial(square, _economised(_ASIN, 0, 0.25, _FORMATS[h.bits].asin_terms)), base)
