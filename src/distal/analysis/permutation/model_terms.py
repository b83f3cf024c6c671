"""The terms of a test: groups, covariates and their products, and what each adds to those before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from distal.compiler.kernel import Doubles
from distal.engine.machine import require_memory
from distal.engine.source import Positions

#: A column with less than this share of its length outside the earlier ones adds nothing. It is R's tolerance.
_ALIASED = 1e-7


@dataclass(frozen=True, eq=False)
class Term:
    """Groups, a covariate, or both: a slope for each group."""

    name: str
    #: Each row's group, numbered from 0 without holes, and what the groups are called.
    groups: Positions
    levels: "pd.Index[Any]"
    values: Doubles | None = None
    is_product: bool = False

    @classmethod
    def covariate(cls, name: str, values: Doubles) -> Self:
        """Return a term that has one slope."""
        return cls(name, np.zeros(len(values), np.intp), pd.Index([name]), values)

    @property
    def is_grouping(self) -> bool:
        """Whether it has groups alone."""
        return self.values is None

    @cached_property
    def sizes(self) -> Positions:
        """The number of rows in each group."""
        return np.bincount(self.groups)

    def take(self, rows: Positions) -> Self:
        """Return the term for some of the rows."""
        present, groups = np.unique(self.groups[rows], return_inverse=True)
        values = None if self.values is None else self.values[rows]
        return replace(self, groups=groups, levels=self.levels[present], values=values)

    def times(self, other: Self) -> Self:
        """Return the interaction of two terms."""
        cells, groups = np.unique(self.groups * len(other.levels) + other.groups, return_inverse=True)
        first, second = np.divmod(cells, len(other.levels))
        sides = [term.levels[at].astype(str) for term, at in ((self, first), (other, second)) if term.is_grouping]
        levels = pd.Index(map(":".join, zip(*sides, strict=True)) if len(sides) == 2 else cells)
        slopes = [term.values for term in (self, other) if term.values is not None]
        return type(self)(f"{self.name}:{other.name}", groups, levels, np.prod(slopes, 0) if slopes else None, True)

    def columns(self) -> Doubles:
        """Return the term's columns of the model matrix, as rows. Each is centred, and has a length of 1 or 0."""
        n, count = len(self.groups), len(self.levels)
        instead = "Put the term with the most groups first, or leave it out."
        require_memory(32 * n * count, f"the {count:,} columns of the term {self.name!r}", instead)
        columns = np.zeros((count, n))
        columns[self.groups, np.arange(n)] = 1 if self.values is None else self.values / (abs(self.values).max() or 1)
        varies = np.ptp(columns, axis=1, keepdims=True) > 0
        for _ in range(2):  # The second pass removes what rounding left of a large mean.
            columns -= columns.mean(axis=1, keepdims=True)
        return np.where(varies, columns, 0) / np.where(varies, np.linalg.norm(columns, axis=1, keepdims=True), 1)


def kinds_of(terms: Sequence[Term]) -> Positions:
    """Number the rows, so that those with one number are alike in every term."""
    kinds = np.zeros(len(terms[0].groups), np.intp)
    for term in terms:
        for part in (term.groups, *(() if term.values is None else (np.unique(term.values, return_inverse=True)[1],))):
            kinds = np.unique(kinds * len(kinds) + part, return_inverse=True)[1]
    return kinds


@dataclass(frozen=True, eq=False)
class Model:
    """What the first so many terms span: the groups of at most one, and orthonormal columns that are outside those.

    Sums within groups cost the same however many groups there are, and each column costs about as much again.
    """

    grouping: Term | None
    #: The columns, as rows.
    basis: Doubles

    @property
    def df(self) -> int:
        """The degrees of freedom, beside the mean."""
        return len(self.basis) + (len(self.grouping.levels) - 1 if self.grouping else 0)

    def plus(self, columns: Doubles) -> Self:
        """Return the model with these columns too, which have a length of 1 or 0."""
        for _ in range(2):  # Twice is enough (Kahan).
            columns = self._outside_groups(columns)
            columns = columns - (columns @ self.basis.T) @ self.basis
        _, lengths, directions = np.linalg.svd(columns, full_matrices=False)
        return replace(self, basis=np.concatenate([self.basis, directions[lengths > _ALIASED]]))

    def _outside_groups(self, columns: Doubles) -> Doubles:
        if (term := self.grouping) is None:
            return columns
        means = np.array([np.bincount(term.groups, column) / term.sizes for column in columns])
        return np.asarray(columns - means[:, term.groups])


def nested_models(terms: Sequence[Term]) -> list[Model]:
    """Return the model of the first term, that of the first two, and so on."""
    empty = np.empty((0, len(terms[0].groups)))
    # Taking a term by its groups saves its own columns, and costs those of the terms before it a second time.
    before = np.cumsum([0, *(len(term.levels) - term.is_grouping for term in terms)])
    savings = [len(term.levels) - 1.5 - before[at] if term.is_grouping else -1 for at, term in enumerate(terms)]
    by_groups = int(np.argmax(savings)) if max(savings) > 0 else None
    model, models = Model(None, empty), list[Model]()
    for at, term in enumerate(terms):
        if at != by_groups:
            model = model.plus(term.columns())
        else:
            model = Model(term, empty).plus(model.basis) if len(model.basis) else Model(term, empty)
        models.append(model)
    return models
