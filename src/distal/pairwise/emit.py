"""From the nodes of a formula to instructions."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce

from distal.compiler import maths, x86
from distal.compiler.builder import BIT, I32, INT, Code, Type, Value
from distal.formulas.expression import ONE, REDUCTIONS, ZERO, Expr, apply, walk

_ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "sqrt": x86.sqrt,
    "log": maths.log,
    "exp": maths.exp,
    "atan": maths.atan,
    "sin": maths.sin,
    "cos": maths.cos,
    "archav": maths.archav,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": Value.equals,
    "present": Value.ordered,
    # Words of bits travel as floats of their size, so that one routine packs both.
    "bit_and": lambda x, y: (x.as_integer() & y.as_integer()).as_float(),
    "bit_or": lambda x, y: (x.as_integer() | y.as_integer()).as_float(),
    "bit_xor": lambda x, y: (x.as_integer() ^ y.as_integer()).as_float(),
    "popcount": lambda x: x.as_integer().call("ctpop"),
}
_ON_CONDITIONS: dict[str, Callable[..., Value]] = {
    "both": operator.and_,
    "either": operator.or_,
    "not": operator.invert,
}
_BYTE_PRODUCTS = {"byte_products": x86.byte_products, "narrow_byte_products": x86.narrow_byte_products}
_TESTS = ("less", "at_most", "equal", "present", *_ON_CONDITIONS)

#: Rough instructions for each operation that takes more than one.
_COSTS = {"div": 12, "sqrt": 16, "log": 30, "exp": 22, "atan": 40, "pow": 45, "sin": 22, "cos": 22, "archav": 40}


def cost(*roots: Expr) -> int:
    """Return about how many instructions these formulas take."""
    return sum(_COSTS.get(expr.op, 1) for expr in walk(*roots) if expr.args)


def reductions(*roots: Expr) -> list[Expr]:
    """Return the sums and peaks in these formulas, each after those that it needs."""
    return [expr for expr in walk(*roots) if expr.op in REDUCTIONS]


def _can_be_nan(expr: Expr) -> bool:
    risky = expr.reads.intersection(("div", "sqrt", "log", "pow", "sin", "cos", "archav", *REDUCTIONS))
    return bool(risky) or any(part.op == "constant" and math.isnan(part.tag) for part in walk(expr))


def fraction(expr: Expr) -> tuple[Expr, Expr]:
    """Return a term as numerator and denominator; the denominator is ONE if no division can be lifted out."""
    if expr.op == "div":
        return expr.args[0], expr.args[1]
    if expr.op not in ("mul", "where"):
        return expr, ONE
    (a, p), (b, q) = map(fraction, expr.args[-2:])
    if p is ONE and q is ONE:
        return expr, ONE
    if expr.op == "mul":
        return a * b, p * q
    return apply("where", expr.args[0], a, b), apply("where", expr.args[0], p, q)


class Scope:
    """The values of nodes at one place in the code. `leaf` supplies those of the leaves and finished reductions."""

    def __init__(self, code: Code, element: Type, lanes: int | None, leaf: Callable[[Expr], Value]) -> None:
        self.code, self.element, self.lanes, self._leaf = code, element, lanes, leaf
        self._known: dict[Expr, Value] = {}

    def number(self, expr: Expr) -> Value:
        """Return a node as a float; a condition is 0 or 1."""
        return self._value(expr).to(self.element)

    def condition(self, expr: Expr) -> Value:
        """Return a node as a condition; a number holds unless it is 0."""
        value = self._value(expr)
        return value if value.element == BIT else ~value.equals(0)

    def _value(self, expr: Expr) -> Value:
        if expr not in self._known:
            self._known[expr] = self._emit(expr)
        return self._known[expr]

    def _emit(self, expr: Expr) -> Value:
        op, args = expr.op, expr.args
        if op == "constant":
            return self.code.constant(expr.tag, self.element, self.lanes)
        if op == "scalar":
            return self.code.real(expr.tag).to(self.element).spread(self.lanes)
        if not args or op in REDUCTIONS:
            return self._leaf(expr).to(self.element).spread(self.lanes)
        if op in _ON_CONDITIONS:
            return _ON_CONDITIONS[op](*map(self.condition, args))
        if op == "where":
            return self.condition(args[0]).choose(self.number(args[1]), self.number(args[2]))
        values = [self.number(arg) for arg in args]
        if op == "log" and args[0].op == "max" and args[0].args[0].op == "constant" and args[0].args[0].tag > 2e-38:
            return maths.log(values[0], normal=True)
        if op == "pow":
            return maths.power(values[0], args[1].tag)
        if op in ("min", "max"):
            if _can_be_nan(expr):
                return values[0].call(f"{op}imum", values[1])
            return values[0].at_most(values[1]) if op == "min" else values[0].at_least(values[1])
        return _ON_NUMBERS[op](*values)

    def start(self, reduction: Expr) -> Value:
        """Return a reduction's value before any column. Bits and bytes are summed in integers."""
        signed_peak = reduction.op == "peak" and reduction.args[0].op != "abs"
        first = self.code.constant(-math.inf if signed_peak else 0, self.element, self.lanes)
        whole = not reduction.reads.isdisjoint(("popcount", *_BYTE_PRODUCTS))
        return self.code.constant(0, INT if first.bits == 64 else I32, self.lanes) if whole else first

    def fold(self, reduction: Expr, running: Value, term: Expr | None = None) -> Value:
        """Return a reduction with this scope's column taken in."""
        term = reduction.args[0] if term is None else term
        if reduction.op == "peak":
            if _can_be_nan(term):
                return running.call("maximum", self.number(term))
            if term.op == "abs":
                return x86.larger_magnitude(running, self.number(term.args[0]))
            return self.number(term).at_least(running)
        if term.op == "where" and term.args[2] is ZERO:
            return self._fold_where(reduction, running, *term.args[:2])
        if term.op in _TESTS:
            return self.condition(term).choose(running + 1, running)
        if term.op in _BYTE_PRODUCTS:
            return _BYTE_PRODUCTS[term.op](running, *map(self.number, term.args))
        if term.op == "mul":
            return self.number(term.args[0]).fused(self.number(term.args[1]), running)
        return running + (self.number(term) if running.is_float else self._value(term))

    def _fold_where(self, reduction: Expr, running: Value, condition: Expr, term: Expr) -> Value:
        """Add a term where a condition holds.

        AVX-512 masks the addition at no cost. Elsewhere a blend would lengthen each sum's chain, so the term's factors
        are zeroed, once for all the sums that share them.
        """
        holds = self.condition(condition)
        if self.code.cpu.name == "avx512":
            return holds.choose(self.fold(reduction, running, term), running)
        while term.op == "where" and term.args[2] is ZERO:
            holds, term = holds & self.condition(term.args[0]), term.args[1]
        if term.op in _TESTS:
            return (holds & self.condition(term)).choose(running + 1, running)
        if term.op != "mul":
            return running + holds.choose(self.number(term), 0)
        first, second = (holds.choose(self.number(factor), 0) for factor in term.args)
        return first.fused(second, running)


def block_total(reduction: Expr, running: Value, element: Type) -> Value:
    """Return a running sum as a float."""
    total = x86.halves_added(running) if "narrow_byte_products" in reduction.reads else running
    # A block's count is small, and only AVX-512 converts vectors of 64-bit integers.
    return (total if total.is_float else total.to(I32)).to(element)


def join(reduction: Expr, a: Value, b: Value) -> Value:
    """Combine a reduction's values over two sets of columns."""
    if reduction.op != "peak":
        return a + b
    return a.call("maximum", b) if _can_be_nan(reduction.args[0]) else a.at_least(b)


def fold_fractions(reduction: Expr, running: Value, columns: Sequence[Scope], in_range: bool) -> Value:
    """Take several columns into a sum with one division, as a/p + b/q = (aq + bp) / pq.

    Unless the product of the denominators is known to be `in_range`, nearing its ends gives NaN, which has the pair
    redone.
    """
    above, below = fraction(reduction.args[0])
    if reduction.op == "peak" or below is ONE:
        return reduce(lambda value, scope: scope.fold(reduction, value), columns, running)
    parts = [(scope.number(above), scope.number(below)) for scope in columns]
    while len(parts) > 1:
        parts = [(a.fused(q, b * p), p * q) for (a, p), (b, q) in zip(parts[::2], parts[1::2], strict=True)]
    ((a, p),) = parts
    return running + a / p if in_range else ((abs(p) > 1e-200) & (abs(p) < 1e200)).choose(running + a / p, math.nan)
