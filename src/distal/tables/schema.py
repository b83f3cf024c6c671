"""What a fit knows of a table's columns, as plain data."""

from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from typing import Any, Self

from distal.errors import DistalError, option
from distal.formulas.mismatches import ALPHABETS
from distal.tables.summaries import Tally

#: The `unit` of a column whose levels are the hashes of alleles.
HASHED = "allele"


@dataclass(frozen=True)
class Column:
    """A measured column."""

    name: str
    #: numeric, nominal, ordinal, binary, asymmetric or text.
    type: str = "numeric"
    #: How a cell becomes numbers. "number": as it is, or 0 and 1 for no and yes. "date": seconds since 1970.
    #: "level": its position among `levels`. "hex", "bits": it is a fingerprint. "text": by its code points.
    #: "allele": as an allele caller writes it. The name of an alphabet: it is an aligned sequence.
    reading: str = "number"
    #: The categories in order or, for flags that were letters, the two for no and yes.
    levels: tuple[str, ...] = ()
    #: The sign or unit that the fitted numbers carried, such as "kg" or "%"; empty for none. None if that is not known.
    unit: str | None = None

    @property
    def is_locus(self) -> bool:
        """Whether it was fitted as alleles: their numbers, or their hashes as levels."""
        return self.reading == "allele" or (self.reading == "level" and self.unit == HASHED)

    def with_levels(self, values: list[Any]) -> Self:
        """Return the column with these distinct values as its levels, in their natural order."""
        try:
            values = sorted(values)
        except TypeError:
            values = sorted(values, key=level_name)
        levels = tuple(dict.fromkeys(map(level_name, values)))
        if self.type == "binary" and len(levels) > 2:
            raise DistalError(
                f"column {self.name!r} has {len(levels):,} different values, so it is not binary. "
                f"Use {option('types', {self.name: 'nominal'})}."
            )
        return replace(self, levels=levels)


def level_name(value: Any) -> str:
    """Spell a category, so that it is the same whether it was read as 2, 2.0 or '2'.

    >>> level_name(2.0), level_name("2"), level_name(True)
    ('2', '2', 'True')
    """
    whole = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value) and value % 1 == 0
    return str(int(value) if whole else value)


@dataclass(frozen=True)
class Schema:
    """The columns that are measured, the one that labels the rows, and those that are carried into results."""

    columns: tuple[Column, ...]
    id: str | None = None
    kept: tuple[str, ...] = ()
    #: Columns of weight 0, and those that `keep` names in new rows only. None of them is ever measured.
    ignored: tuple[str, ...] = ()
    #: The column that labels new rows, where the fitted rows do not have it.
    new_id: str | None = None

    @property
    def names(self) -> list[str]:
        """The names of the measured columns."""
        return [column.name for column in self.columns]

    @property
    def is_fingerprint(self) -> bool:
        """Whether the one measured column holds a whole row in each cell: of bits, or of a sequence's sites."""
        return self.columns[0].reading in ("hex", "bits", *ALPHABETS)

    @property
    def texts(self) -> list[str]:
        """The names of the columns that are measured as strings."""
        return [column.name for column in self.columns if column.reading == "text"]

    @property
    def is_text(self) -> bool:
        """Whether each row is one string."""
        return len(self.columns) == 1 and bool(self.texts)

    @property
    def categories(self) -> list[str]:
        """The names of the columns that have levels."""
        return [column.name for column in self.columns if column.reading == "level"]

    def with_levels(self, tally: Tally) -> Self:
        """Return the schema with the levels that were found, where their order was not given."""
        found = {name: [value for value, n in counts.items() if n] for name, counts in tally.counts.items()}
        columns = (c.with_levels(found[c.name]) if c.name in found and not c.levels else c for c in self.columns)
        return replace(self, columns=tuple(columns))
