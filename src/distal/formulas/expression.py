"""Formulas as expression graphs, traced by calling a Python function on symbols instead of numbers."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, NoReturn, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from distal.compiler.lock import building
from distal.errors import DistalError

Operand: TypeAlias = "Expr | float"

#: What each operation means, on numbers and arrays.
MEANING: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "neg": np.negative,
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "atan": np.arctan,
    "sin": np.sin,
    "cos": np.cos,
    "archav": lambda haversine: 2 * np.arcsin(np.sqrt(haversine)),
    "min": np.minimum,
    "max": np.maximum,
    "less": np.less,
    "at_most": np.less_equal,
    "equal": np.equal,
    "both": np.logical_and,
    "either": np.logical_or,
    "not": np.logical_not,
    "present": lambda x, y: ~(np.isnan(x) | np.isnan(y)),
    "where": np.where,
}

#: Operations over the columns. `total` and `largest` are as a measure declares them; `weigh` turns them into the
#: plain `sum` and `peak`, with the weights and gaps written out.
REDUCTIONS = ("total", "largest", "sum", "peak")


def _binary(op: str, swapped: bool = False) -> Callable[["Expr", Operand], "Expr"]:
    return lambda self, other: apply(op, other, self) if swapped else apply(op, self, other)


class Expr:
    """A node of a formula. Equal formulas are the same object, so `is` compares them and they can key a cache.

    A leaf has no `args`, and its `tag` says which one it is: a constant's value, or a name.
    """

    __slots__ = ("__weakref__", "args", "op", "reads", "tag")
    op: str
    args: tuple["Expr", ...]
    tag: Any
    #: The operations of this node and of all those below it.
    reads: frozenset[str]

    __add__ = _binary("add")
    __radd__ = _binary("add", True)
    __sub__ = _binary("sub")
    __rsub__ = _binary("sub", True)
    __mul__ = _binary("mul")
    __rmul__ = _binary("mul", True)
    __truediv__ = _binary("div")
    __rtruediv__ = _binary("div", True)
    __and__ = _binary("both")
    __or__ = _binary("either")
    __lt__ = _binary("less")
    __gt__ = _binary("less", True)
    __le__ = _binary("at_most")
    __ge__ = _binary("at_most", True)
    __hash__ = object.__hash__

    def __eq__(self, other: Operand) -> "Expr":  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Operand) -> "Expr":  # type: ignore[override]
        return ~(self == other)

    def __invert__(self) -> "Expr":
        return apply("not", self)

    def __neg__(self) -> "Expr":
        return apply("neg", self)

    def __abs__(self) -> "Expr":
        return apply("abs", self)

    def __pow__(self, power: Operand) -> "Expr":
        exponent = as_expr(power)
        if exponent.op != "constant":
            return apply("where", exponent == 0, 1, apply("exp", exponent * apply("log", self)))
        p = float(exponent.tag)
        if p < 0:
            return apply("div", 1, self.__pow__(-p))
        if p in (0, 1):
            return self if p else ONE
        if p % 2 == 1:
            return apply("mul", self.__pow__(p - 1), self)
        if p > 128 or (2 * p) % 1:
            return apply("pow", self if p % 2 or self.op == "abs" else abs(self), p)
        if p % 1:
            return apply("mul", self.__pow__(p - 0.5), apply("sqrt", self))
        half = (self.args[0] if self.op == "abs" else self).__pow__(p // 2)
        return apply("mul", half, half)

    def __rpow__(self, base: float) -> "Expr":
        return as_expr(base) ** self

    def __bool__(self) -> NoReturn:
        raise DistalError(
            "it asks whether a value is true (with if, and, or, max or min), but a formula stands for many values at "
            "once. Write distal.ops.where(condition, a, b), distal.ops.maximum or distal.ops.minimum, and & or |"
        )

    def __float__(self) -> NoReturn:
        raise DistalError(
            "it turns a value into a Python number (with math or float), but a formula stands for many values at "
            "once. Write distal.ops.sqrt, distal.ops.log or distal.ops.exp, and abs or **"
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Operand) -> "Expr":
        args = [as_expr(value) for value in inputs]
        ops = {meaning: op for op, meaning in MEANING.items()}
        if method != "__call__" or not (ufunc in ops or ufunc in _SPELLINGS):
            raise DistalError(f"numpy.{ufunc.__name__} cannot be compiled. Write it with those in distal.ops")
        return _SPELLINGS[ufunc](*args) if ufunc in _SPELLINGS else apply(ops[ufunc], *args)

    def __array_function__(self, function: Callable[..., Any], _: Any, args: Any, keywords: Any) -> "Expr":
        if function is not np.where:
            raise DistalError(
                f"numpy.{function.__name__} works on whole rows, but a term is for one column's two values, and the "
                "terms are summed for you. Write it in arithmetic and distal.ops"
            )
        return apply("where", *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return node, (self.op, self.args, self.tag)

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args or (self.tag,)))})"


_SPELLINGS: dict[np.ufunc, Callable[..., Expr]] = {
    np.power: lambda x, y: x**y,
    np.square: lambda x: x * x,
    np.fabs: abs,
    np.greater: lambda x, y: x > y,
    np.greater_equal: lambda x, y: x >= y,
    np.not_equal: lambda x, y: x != y,
}
_nodes: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()


def node(op: str, args: tuple[Expr, ...] = (), tag: Any = None) -> Expr:
    """Return the one node with these parts."""
    key = (op, repr(tag), *map(id, args))
    with building:
        if (found := _nodes.get(key)) is None:
            found = _nodes[key] = Expr()
            found.op, found.args, found.tag = op, args, tag
            found.reads = frozenset([op]).union(*(arg.reads for arg in args))
        return found


def as_expr(value: Any) -> Expr:
    """Return a formula as it is, and a number as a constant."""
    if isinstance(value, Expr):
        return value
    if not isinstance(value, Real | np.bool_) and getattr(value, "shape", None) != ():
        raise DistalError(f"it uses a {type(value).__name__}, but a formula holds only its arguments and plain numbers")
    return node("constant", tag=float(value))


ZERO, ONE = as_expr(0), as_expr(1)
#: One column's value in the first row and in the second, its weight, and a factor that a measure has learned for it.
X, Y, WEIGHT, FACTOR = node("x", tag=0), node("y", tag=0), node("weight"), node("factor")


def scalar(name: str) -> Expr:
    """Return a number that is given when a kernel is called, so that one kernel serves all its values."""
    return node("scalar", tag=name)


def apply(op: str, *operands: Operand) -> Expr:
    """Return the node for an operation, with constants worked out."""
    args = tuple(map(as_expr, operands))
    if op in MEANING and all(arg.op == "constant" for arg in args):
        with np.errstate(all="ignore"):
            return as_expr(float(MEANING[op](*(arg.tag for arg in args))))
    if op == "where" and args[0].op == "constant":
        return args[1] if args[0].tag else args[2]
    neutral = {"add": ZERO, "sub": ZERO, "mul": ONE, "div": ONE}.get(op)
    if args[-1] is neutral:
        return args[0]
    if args[0] is neutral and op in ("add", "mul"):
        return args[1]
    return node(op, args)


def walk(*roots: Expr) -> Iterator[Expr]:
    """Yield each node once, after its arguments."""
    seen: set[Expr] = set()

    def visit(expr: Expr) -> Iterator[Expr]:
        if expr not in seen:
            seen.add(expr)
            for arg in expr.args:
                yield from visit(arg)
            yield expr

    for root in roots:
        yield from visit(root)


def rewrite(root: Expr, rule: Callable[[Expr], "Operand | None"]) -> Expr:
    """Rebuild a formula from the leaves up. `rule` returns what replaces a node, or None to keep it."""
    done: dict[Expr, Expr] = {}
    for expr in walk(root):
        rebuilt = apply(expr.op, *(done[arg] for arg in expr.args)) if expr.args else expr
        replaced = rule(rebuilt)
        done[expr] = rebuilt if replaced is None else as_expr(replaced)
    return done[root]


def substitute(root: Expr, values: Mapping[Expr, Operand]) -> Expr:
    """Put values in the place of leaves."""
    return rewrite(root, values.get)


def evaluate(root: Expr, known: dict[Expr, Any], reduce: Callable[[str, Any], Any] | None = None) -> Any:
    """Work a formula out with NumPy. `known` has the leaves, and gains every node; `reduce` does the reductions."""
    if root not in known:
        args = [evaluate(arg, known, reduce) for arg in root.args]
        if root.op == "constant":
            known[root] = root.tag
        elif reduce and root.op in REDUCTIONS:
            known[root] = reduce(root.op, *args)
        else:
            with np.errstate(all="ignore"):
                value = np.asarray(MEANING[root.op](*args))
            known[root] = value.astype(float) if value.dtype == bool else value
    return known[root]
