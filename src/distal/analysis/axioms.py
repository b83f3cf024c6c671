"""The three axioms of a metric, tested on the user's own rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distal.analysis.row_values import duplicate_groups
from distal.analysis.sampling import lenient, sample_rows
from distal.engine.local import measure_rows
from distal.engine.source import Floats, Positions, Source
from distal.errors import named
from distal.formulas.catalogue import resolve

#: Rows whose every triple is tested. A plain Python function gets fewer, since it takes microseconds a pair.
_MAX_ROWS, _MAX_ROWS_FOR_FUNCTION = 2000, 500
#: The relative and absolute error that distal allows, by the float's size in bytes. A smaller violation is rounding.
_ACCURACY = {8: (1e-10, 1e-12), 4: (1e-4, 1e-6)}


@dataclass(frozen=True)
class Axiom:
    """Whether one axiom holds. Where it fails, `rows` has the positions that show it, and `evidence` their distances.

    For the triangle inequality the rows are (x, y, z) with d(x, z) > d(x, y) + d(y, z).
    """

    name: str
    holds: bool
    rows: tuple[int, ...] = ()
    evidence: str = ""

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return f"{self.name} holds." if self.holds else f"{self.name} fails: {self.evidence}."


@dataclass(frozen=True)
class Axioms:
    """The result of `Space.check`. It is true if all three axioms hold.

    Attributes
    ----------
    identity, symmetry, triangle : Axiom
        Each has `.holds` and, where it fails, `.rows`.
    exhaustive : bool
        Whether every row took part. If not, a failure is still a proof, and a pass is only evidence.
    note : str
        Which rows were tested, and how many pairs were undefined.
    """

    identity: Axiom
    symmetry: Axiom
    triangle: Axiom
    exhaustive: bool
    note: str

    def __iter__(self) -> Iterator[Axiom]:
        return iter((self.identity, self.symmetry, self.triangle))

    def __bool__(self) -> bool:
        return all(self)

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self), self.note])


@dataclass(frozen=True)
class _Trial:
    """The rows under test, and the distances between them, both ways."""

    source: Source
    positions: Positions
    square: Floats
    #: A distance up to this may be a rounded 0.
    zero: float
    tolerance: float

    def name(self, *rows: int) -> str:
        return named("row", self.positions[list(rows)].tolist(), self.source.labels)

    def failed(self, axiom: str, rows: tuple[int, ...], evidence: str) -> Axiom:
        return Axiom(axiom, False, tuple(self.positions[list(rows)].tolist()), evidence)


def check(source: Source, values: Any = None) -> Axioms:
    """Test the axioms. `values` tells which rows are duplicates; without it, each row is a different thing."""
    positions = sample_rows(len(source), _MAX_ROWS_FOR_FUNCTION if source.measure.function else _MAX_ROWS)
    rows = lenient(source).take(positions)
    # `matrix()` alone would mirror one triangle. With the rows as queries too, each pair is measured both ways.
    square = rows.matrix(lenient(source).take(positions)).astype(np.float64)
    relative, absolute = _ACCURACY[source.dtype.itemsize]
    exact = values is None or "identity" in source.measure.axioms
    zero = 0.0 if exact else absolute * min(1.0, np.nanmax(square, initial=0))
    trial = _Trial(source, positions, square, zero, relative)
    same = np.arange(len(positions)) if values is None else duplicate_groups(values, positions)
    exhaustive = len(positions) == len(source)
    note = (
        f"Exhaustive: every pair and triple of the {len(source):,} rows was tested."
        if exhaustive
        else f"Sampled: every pair and triple among {len(positions):,} of the {len(source):,} rows was tested."
    )
    if undefined := int(np.triu(np.isnan(square), 1).sum()):
        note += f" Undefined pairs were skipped: {undefined:,}."
    return Axioms(_identity(trial, same), _symmetry(trial), _triangle(trial), exhaustive, note)


def _worst(excess: Floats) -> tuple[int, int] | None:
    """Return the row and column of the greatest excess, if any is positive."""
    excess = np.where(excess > 0, excess, 0)
    return divmod(int(excess.argmax()), len(excess)) if excess.any() else None


def _identity(trial: _Trial, same: Positions) -> Axiom:
    square, equal = trial.square, same[:, None] == same
    if pair := _worst((square <= trial.zero) & ~equal):
        return trial.failed("Identity", pair, f"{trial.name(*pair)} are different rows, yet at distance 0")
    if pair := _worst(np.where(equal, abs(square) - trial.zero, 0)):
        x, y = pair
        apart = f"{trial.name(x)} is at {square[pair]:.6g} from {'itself' if x == y else f'its equal, {trial.name(y)}'}"
        return trial.failed("Identity", pair, apart)
    return Axiom("Identity", True)


def _symmetry(trial: _Trial) -> Axiom:
    square = trial.square
    if pair := _worst(abs(square - square.T) - trial.tolerance * abs(square) - trial.zero):
        evidence = f"{trial.name(*pair)} are {square[pair]:.6g} apart one way, and {square.T[pair]:.6g} the other"
        return trial.failed("Symmetry", pair, evidence)
    return Axiom("Symmetry", True)


def _triangle(trial: _Trial) -> Axiom:
    """Test every triple: all hold if and only if d(x, y) >= max over z of |d(x, z) - d(y, z)| for every pair.

    That maximum is the Chebyshev distance between two rows of the matrix, so the cubic work runs on the vector tile.
    Like every other call, this takes each pair with its lower position first.
    """
    square = np.triu(np.where(np.isfinite(trial.square), trial.square, np.nan), 1)
    square += square.T
    options = replace(trial.source.options, missing="pairwise", min_overlap=None, undefined=np.nan, dtype=None)
    # A column of zeros changes no maximum, and tells the engine that these rows are meant as observations.
    needed = measure_rows(np.pad(square, ((0, 0), (0, 1))), resolve("chebyshev"), options).matrix()
    slack = trial.tolerance * np.nanmax(square, axis=1) + trial.zero
    if not (pair := _worst(needed - square - np.maximum(slack[:, None], slack))):
        return Axiom("The triangle inequality", True)
    z = int(np.nanargmax(abs(square[pair[0]] - square[pair[1]])))
    y, x = sorted(pair, key=lambda row: square[row, z])
    evidence = (
        f"{trial.name(x, z)} are {square[x, z]:.6g} apart, "
        f"but only {square[x, y]:.6g} + {square[y, z]:.6g} by way of {trial.name(y)}"
    )
    return trial.failed("The triangle inequality", (x, y, z), evidence)
