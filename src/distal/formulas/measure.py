"""The declaration of a measure, from which every variant of it is derived."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from enum import StrEnum
from functools import cached_property, lru_cache, partial
from math import inf, nan
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, option, unknown
from distal.formulas.expression import REDUCTIONS, Expr, X, Y, as_expr, evaluate, node, substitute
from distal.formulas.operations import largest, total, where
from distal.formulas.phylogeny import Branches

METRIC = frozenset({"identity", "symmetry", "triangle"})
SEMIMETRIC = METRIC - {"triangle"}
PSEUDOMETRIC = METRIC - {"identity"}
SYMMETRIC = frozenset({"symmetry"})


class Domain(StrEnum):
    """The values that a measure takes."""

    ANY = "any"
    NON_NEGATIVE = "non-negative"
    POSITIVE = "positive"
    BINARY = "binary"
    PLACES = "latitude and longitude"
    TEXT = "text"


class FittedColumns(NamedTuple):
    """What a measure may learn from: statistics of the columns of weight above 0, wherever the fitted rows are."""

    #: Dense rows with the same extremes as the fitted ones: all of those, or else each column's lowest and highest.
    rows: NDArray[np.float64]
    n_rows: int
    sparse: bool
    #: For each of the user's columns, whether its weight is above 0.
    used: NDArray[np.bool_]
    weights: NDArray[np.float64] | None
    names: Sequence[Any]
    means: Callable[[], NDArray[np.float64]]
    #: Gives each column's standard deviation, with n - 1. It is 0 for fewer than two values.
    spread: Callable[[], NDArray[np.float64]]
    #: Gives the correlation matrix, which is 0 for a constant column and NaN for one with gaps.
    correlation: Callable[[], NDArray[np.float64]]


class Coordinates(NamedTuple):
    """Points whose Euclidean distances are a measure's, where they have other columns than the rows."""

    width: int
    #: From rows to their points, weights included. A gap gives NaN in each of its coordinates.
    of: Callable[[Any], NDArray[np.float64]]


class Learned(NamedTuple):
    """What a measure has learned: the options that reproduce it, how it recodes rows, and each column's `FACTOR`."""

    params: Mapping[str, Any]
    recode: Callable[[NDArray[np.float64]], NDArray[np.float64]]
    factors: NDArray[np.float64] | None = None
    #: If `recode` rounds rows, this recodes the difference of two rows instead, so that close rows lose no digits.
    recode_differences: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None
    #: Set if the formula's terms are not the columns, but the branches of a tree above them.
    branches: Branches | None = None
    coordinates: Coordinates | None = None

    @classmethod
    def dividing(cls, params: Mapping[str, Any], units: NDArray[np.float64]) -> "Learned":
        """Measure each column's differences in its own unit.

        Dividing the values would round them, and close rows would lose their digits. So they are only scaled by a
        power of two, which is exact, and the formula multiplies their difference by the rest.
        """
        mantissas, exponents = np.frexp(units)
        return cls(params, partial(_rescaled, -exponents), 1 / mantissas)


def _rescaled(exponents: NDArray[Any], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.ldexp(rows, exponents)  # type: ignore[no-any-return]


class OwnTile(NamedTuple):
    """The code that computes the distances of a measure which is not a sum over columns."""

    #: `fill(x, y, out, **params)` writes the distances from some rows to some others, and NaN where there is none.
    #: The rows are arrays or `Sequences`. `out` comes with NaN where a distance is wanted, and the rest may be skipped.
    #: It runs on several threads at once, so its work belongs in a kernel. If that can take long, it is a generator
    #: that yields about every 10 ms, which lets Ctrl-C through.
    fill: Callable[..., Iterator[None] | None]
    #: `nanoseconds(length, **params)`: roughly how long a pair takes, given the columns or a sequence's mean length.
    nanoseconds: Callable[..., float]
    #: `paired(x, y, out, **params)` is like `fill`, from x[i] to y[i]. Without it, `fill` is called for each row of x.
    paired: Callable[..., Iterator[None] | None] | None = None


class Traced(NamedTuple):
    """A measure's functions as formulas of `X` and `Y`."""

    transform: Expr
    sums: tuple[Expr, ...]
    #: A formula of the leaves in `slots`, which stand for the sums.
    finish: Expr
    slots: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Measure:
    """A distance between two rows, as a formula. It is compiled like the built-in ones, with weights and gaps.

    Parameters
    ----------
    name : str
        What messages call it.
    term : callable
        `term(x, y)` of one column's two values, in arithmetic and the functions of `distal.ops`. It may return a
        tuple, for several sums at once.
    finish : callable, optional
        Turns the sums into the distance. NaN marks the pair as undefined.
    combine : {"sum", "max"}
        How the terms of the columns combine.
    transform : callable, optional
        `transform(x)` of each value of a row, done first. It may use `ops.total`, `ops.mean` and `ops.largest`.
    domain : {"any", "non-negative", "positive", "binary"}
        Other input is refused.
    axioms : collection of {"identity", "symmetry", "triangle"}
        Those that the measure is known to have.

    The other fields describe the built-in measures.

    Examples
    --------
    >>> import distal
    >>> bounded = distal.Measure("bounded", term=lambda x, y: abs(x - y) / (1 + abs(x - y)))
    >>> distal.pdist([[0, 0], [1, 3]], bounded)
    array([1.25])
    """

    name: str
    term: Callable[[Any, Any], Any] | None
    _: KW_ONLY
    finish: Callable[..., Any] | None = None
    combine: str = "sum"
    transform: Callable[[Any], Any] | None = None
    domain: Domain = Domain.ANY
    axioms: Collection[str] = frozenset()

    # For the catalogue.
    family: str = "custom"
    aliases: tuple[str, ...] = ()
    text: str = "a formula of your own"
    range: str = "0 to inf"
    #: The largest distance. For an `extensive` measure, the most that one column of weight 1 can add.
    highest: float = inf
    #: "E": Euclidean distance between transformed rows. "E2": a multiple of its square. "arc": distance along a sphere,
    #: where the methods that take means use the chords in its place.
    geometry: str | None = None
    #: Whether it has the form 1 - S, and so takes `factor` and `power`.
    complement: bool = False
    #: Its own options; `configure(measure, **params)` applies them, and `params` has those given or learned.
    own_options: tuple[str, ...] = ()
    configure: Callable[..., "Measure"] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)

    # What the rest of distal may ask of a measure, in place of its name or family.
    #: Whether it can compare codes as equal or not, without asking how far apart they are.
    takes_categories: bool = False
    #: Whether it measures each column by its type.
    takes_types: bool = False
    #: Whether a row is a series of any length, so that no column has a weight, a scale or a share of its own.
    takes_series: bool = False
    #: Whether it measures a numeric column's differences as shares of that column's range.
    divides_by_range: bool = False
    #: Whether it reads a string as a sequence of sites, and a number or a hash as an allele.
    takes_genotypes: bool = False
    #: Whether its sums count the columns in which two rows agree or differ.
    counts_matches: bool = False
    #: Whether it compares the shapes of two rows, by their angle or rank order, and not their sizes.
    is_correlation: bool = False
    #: Whether it divides each column by its standard deviation, and so ignores a constant column.
    standardizes: bool = False
    #: Whether each of its terms draws on several of the user's columns.
    mixes_columns: bool = False
    #: Whether a weight other than 0 or 1 means anything to it, and whether it can measure a row with a gap.
    takes_weights: bool = True
    takes_gaps: bool = True
    #: Whether the columns' names say what they stand for, and whether their order does.
    reads_names: bool = False
    orders_columns: bool = False
    #: The option, with an entry for each column, that `learn` works out from the fitted rows unless it is given.
    learned_option: str = ""

    # For the engine.
    #: Whether the sums grow with the number of columns and, if so, whether they are scaled up over gaps.
    extensive: bool = True
    scaled_over_gaps: bool = True
    #: d(cx, cy) = c ** degree * d(x, y), which lets very large or small rows be rescaled to avoid overflow.
    degree: int | None = None
    #: Set where the term is abs(x - y) ** p; infinity for the largest difference.
    p: float | None = None
    #: How the sizes a <= b of two rows, their lengths or counts of bits, bound their distance from below: by their
    #: "difference" b - a, or by their "ratio", as 1 - a / b.
    size_bound: str | None = None
    #: The term written on untransformed rows, for pairs so close that the transform's rounding would show.
    exact_term: Callable[[Any, Any], Any] | None = None
    #: `pairwise_complete(x, y, tolerance)`: the sums that transforming the shared columns again would give, in one
    #: pass over rows transformed on their own, and the condition under which cancellation spoils them.
    pairwise_complete: Callable[[Expr, Expr, Expr], tuple[tuple[Expr, ...], Expr]] | None = None
    #: `expanded(x, y)`: a cheaper form of its one sum, and the size of the parts that cancel in that form.
    expanded: Callable[[Expr, Expr], tuple[Expr, Expr]] | None = None
    #: What the formula sees of a row: "values", "ranks", "signs" of its pairs of columns, or its "branch presence" or
    #: "branch shares" in a tree.
    sees: str = "values"
    #: `learn(params, columns)`, for a measure that depends on the fitted rows.
    learn: Callable[[Mapping[str, Any], FittedColumns], Learned] | None = None
    #: For a measure with several sums, the term that gives each column's share of the distance.
    numerator: Callable[[Any, Any], Any] | None = None
    #: Why a row, or a pair of rows, can have no distance. Error messages quote it.
    degenerate: str = "the formula gives NaN"
    #: A plain `f(u, v)` that stands in the place of a formula.
    function: Callable[..., Any] | None = None
    #: Compiled code that stands in the place of a formula.
    tile: OwnTile | None = None
    #: For a formula that takes columns of text too: the code that gives its term in those.
    text_term: OwnTile | None = None

    def __post_init__(self) -> None:
        if self.builtin or self.function or self.tile:
            return
        if isinstance(self.axioms, str):
            object.__setattr__(self, "axioms", [self.axioms])
        choices = {"combine": ("sum", "max"), "domain": set(Domain) - {Domain.TEXT, Domain.PLACES}, "axioms": METRIC}
        for name, given in (("combine", [self.combine]), ("domain", [self.domain]), ("axioms", self.axioms)):
            for value in given:
                if value not in choices[name]:
                    raise unknown(f"value for {name}", value, choices[name])
        object.__setattr__(self, "domain", Domain(self.domain))
        object.__setattr__(self, "axioms", frozenset(self.axioms))
        try:
            _ = self.traced
        except (DistalError, TypeError, AttributeError) as error:
            advice = "" if isinstance(error, DistalError) else ". Write it in arithmetic and distal.ops, for one column"
            raise DistalError(f"the formula of {self.name!r} cannot be compiled: {error}{advice}.") from error

    def __repr__(self) -> str:
        plain = "".join(f", {name}={value!r}" for name, value in self.params.items() if isinstance(value, Real | str))
        return f"Measure({self.name!r}{plain})"

    @property
    def builtin(self) -> bool:
        """Whether it is in the catalogue, so that its name and `params` are enough to rebuild it."""
        return self.family != "custom"

    @property
    def is_precomputed(self) -> bool:
        """Whether it stands for a matrix that was computed elsewhere."""
        return self.family == "precomputed"

    @property
    def is_norm(self) -> bool:
        """Whether it is a norm of the difference between two rows, or its square, so that no shift changes it."""
        return self.p is not None and self.domain is Domain.ANY

    @property
    def takes_text(self) -> bool:
        """Whether each row is one string."""
        return self.domain is Domain.TEXT

    @property
    def compares_codes(self) -> bool:
        """Whether it asks of two values only if they are equal."""
        return self.takes_categories and self.counts_matches

    @property
    def has_formula(self) -> bool:
        """Whether it is a formula, from which the engine derives its tile, and not code of its own."""
        return self.term is not None

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that it takes."""
        return self.own_options + (("factor", "power") if self.complement else ())

    @cached_property
    def traced(self) -> Traced:
        """The declaration, called once on symbols."""
        terms = self.term(X, Y)  # type: ignore[misc]
        terms = tuple(map(as_expr, terms if isinstance(terms, tuple) else (terms,)))
        if any(term.reads.intersection(REDUCTIONS) for term in terms):
            raise DistalError("its term sums over columns. Do that in `transform`, or return several terms")
        if len(terms) != 1 and not self.finish:
            raise DistalError("it has several terms. Give `finish`, which turns their sums into one distance")
        slots = tuple(node("slot", tag=index) for index in range(len(terms)))
        finish = as_expr(self.finish(*slots)) if self.finish else slots[0]
        if not finish.reads.isdisjoint(REDUCTIONS):
            raise DistalError("its finish sums over columns, but it is given sums already. Leave that out")
        return Traced(
            as_expr(self.transform(X)) if self.transform else X,
            tuple(map(total if self.combine == "sum" else largest, terms)),
            finish,
            slots,
        )

    @cached_property
    def normalises(self) -> bool:
        """Whether it rescales or ranks each row, which with gaps must be redone on the columns that a pair shares."""
        return self.has_formula and (self.sees != "values" or not self.traced.transform.reads.isdisjoint(REDUCTIONS))

    @property
    def has_undefined_rows(self) -> bool:
        """Whether a complete row, such as one of zeros, may have no distance to any other."""
        return self.normalises or (self.learn is not None and self.domain is Domain.NON_NEGATIVE)

    @cached_property
    def unlearned(self) -> "Measure":
        """The measure without `params`. All fits of a formula share this object, and so share cached plans."""
        if not self.learn:
            return self
        return _bare(**{each.name: getattr(self, each.name) for each in fields(self) if each.name != "params"})

    def finished(self, sums: Sequence[Expr]) -> Expr:
        """Return the distance as a formula of the given sums."""
        return substitute(self.traced.finish, dict(zip(self.traced.slots, sums, strict=True)))

    def finished_values(self, *sums: Any) -> Any:
        """Return the distances for arrays of sums."""
        return evaluate(self.traced.finish, dict(zip(self.traced.slots, sums, strict=True)))

    def similarity_form(self) -> "Measure":
        """Return the measure without `factor` and `power`, so that it is 1 - S."""
        if not isinstance(self.finish, _Powered):
            return self
        params = {name: value for name, value in self.params.items() if name not in ("factor", "power")}
        return replace(self.finish.plain, params=params)


_bare = lru_cache(64)(Measure)


def number(name: str, value: Any, *, zero: bool = False, infinity: bool = False) -> float:
    """Check that an option is a number above 0; `zero` and `infinity` allow those too."""
    given = float(value) if isinstance(value, Real) else nan
    if 0 < given < inf or (zero and given == 0) or (infinity and given == inf):
        return given
    raise DistalError(f"{option(name, value)} is out of range. Give a number {'from 0 up' if zero else 'above 0'}.")


#: Parallel rows come out this close, by rounding alone. A small power would blow that up into a distance.
_ROUNDING = 1e-30


@dataclass(frozen=True)
class _Powered:
    """The finish A(1 - S)^M, which remembers the measure that it came from."""

    plain: Measure
    factor: float
    power: float

    def __call__(self, *sums: Expr) -> Any:
        distance = self.plain.finished(sums)
        if self.power >= 1:
            return self.factor * distance**self.power
        return where(distance > _ROUNDING, self.factor * distance**self.power, 0 * distance)


def powered(measure: Measure, factor: Any = 1, power: Any = 1) -> Measure:
    """Return A(1 - S)^M for a measure that is 1 - S."""
    factor, power = number("factor", factor), number("power", power, zero=True)
    if factor == power == 1:
        return measure
    # A concave function of a metric is a metric, and an E2 measure is the square of one.
    triangle = power <= (1 if "triangle" in measure.axioms else 0.5 if measure.geometry == "E2" else -1)
    return replace(
        measure,
        finish=_Powered(measure, factor, power),
        highest=factor * measure.highest ** min(power, 1000),  # Python's floats raise an error on overflow.
        axioms=frozenset(measure.axioms) - {"triangle"} | ({"triangle"} if triangle else set()),
        geometry={1.0: "E2", 0.5: "E"}.get(power) if measure.geometry == "E2" else None,
        size_bound=None,
    )
