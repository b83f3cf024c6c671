"""What is wrong with a table's columns, and the one refusal that lists it all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from distal.errors import DistalError, option
from distal.tables.table import columns_named

#: So many columns get a sentence each, and so many stray tokens may be offered as spellings of a gap.
_DESCRIBED, _TOKENS = 8, 8


class ColumnError(DistalError):
    """A column that cannot be measured as it stands."""

    def __init__(
        self,
        column: str,
        finding: str,
        fix: str = "",
        kind: Literal["cell", "stray", "code"] = "cell",
        tokens: Collection[str] = (),
        gaps: Collection[str] = (),
    ) -> None:
        super().__init__(f"{finding}. {fix}".strip())
        self.column, self.finding, self.fix = column, finding, fix
        #: "stray": words among numbers or dates. "code": NA, which may be a gap or a code. "cell": anything else.
        self.kind = kind
        #: The cells that would do no harm if they were gaps, and the column's usual spellings of one.
        self.tokens, self.gaps = tokens, gaps


@dataclass(frozen=True)
class Leeway:
    """What the user is free to change in a fit. The advice repeats the options that it would replace."""

    #: The columns that are to be measured, and those that are kept.
    measured: Sequence[str]
    kept: Sequence[str] = ()
    types: Mapping[str, Any] = field(default_factory=dict)
    #: The name of the measure, if it takes only numbers.
    numeric_measure: str | None = None
    #: The columns that hold categories, which such a measure refuses, and whether all of them are text.
    categories: Sequence[str] = ()
    are_text: bool = True
    #: Whether the one bad column could label the rows.
    may_label: bool = False


def refusal(
    faults: Sequence[ColumnError],
    gaps: Collection[str] | None,
    verbatim: Collection[str] = (),
    leeway: Leeway | None = None,
) -> str:
    """Describe every bad column, and offer the options that would mend them all.

    `gaps` are the spellings that the table's columns were found to use, which `na` must go on naming. They are
    None for new rows, which take their options from the fit.
    """
    sentences = [f"{fault.finding}." for fault in faults[:_DESCRIBED]]
    if rest := [fault.column for fault in faults[_DESCRIBED:]]:
        sentences.append(f"There are bad cells in {columns_named(rest)} too.")
    if leeway and (names := leeway.categories):
        found = "is text" if leeway.are_text else "are categories"
        sentences.append(f"{leeway.numeric_measure} measures numbers, and there {found} in {columns_named(names)}.")
    sentences += dict.fromkeys(fault.fix for fault in faults if fault.fix)
    if gaps is None:
        if codes := [fault.column for fault in faults if fault.kind == "code"]:
            sentences.append(f"Empty it if it is a gap, or else fit with {option('verbatim', [*verbatim, *codes])}.")
    elif offers := [*_about_gaps(faults, gaps, verbatim, leeway), *(_about_roles(faults, leeway) if leeway else ())]:
        start = "Or give" if any(fault.fix for fault in faults) else "Give"
        sentences.append(f"{start} {', or '.join(offers)}.")
    return " ".join(sentences)


def _about_gaps(
    faults: Sequence[ColumnError], gaps: Collection[str], verbatim: Collection[str], leeway: Leeway | None
) -> list[str]:
    if not faults or (leeway and leeway.categories) or any(fault.kind == "cell" for fault in faults):
        return []
    offers, tokens = [], sorted({token for fault in faults for token in fault.tokens})
    if all(fault.kind == "code" for fault in faults):
        offers.append(f"{option('verbatim', [*verbatim, *(fault.column for fault in faults)])} if it is a code")
    if len(tokens) <= _TOKENS:
        offers.append(f"{option('na', sorted({*gaps, *tokens} - {''}))} if such cells are gaps")
    return offers


def _about_roles(faults: Sequence[ColumnError], leeway: Leeway) -> list[str]:
    names = [fault.column for fault in faults]
    bad, offers = list(dict.fromkeys([*names, *leeway.categories])), []
    them = "them" if len(bad) > 1 else "it"
    if all(fault.kind == "stray" for fault in faults):
        gower = [option("metric", "gower")] if leeway.numeric_measure else []
        types = [option("types", {**leeway.types, **dict.fromkeys(names, "nominal")})] if names else []
        offers.append(f"{' with '.join(types + gower)} to compare {them} as categories")
    if len(bad) < len(leeway.measured):
        if leeway.may_label:
            offers.append(f"{option('id', bad[0])} if it names the rows")
        offers.append(f"{option('keep', [*leeway.kept, *bad])} to carry {them} along unmeasured")
    return offers
