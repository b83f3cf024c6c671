"""What is wrong with a table's columns, and the one refusal that lists it all."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from distal.errors import DistalError, option
from distal.tables.table import columns_named

#: The most columns that get a sentence each, and the most stray tokens that are offered as spellings of a gap.
_MAX_DESCRIBED, _MAX_TOKENS = 8, 8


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
        #: The offending cells, which `na` could declare to be gaps, and the spellings of a gap that the column has.
        self.tokens, self.gaps = tokens, gaps


@dataclass(frozen=True)
class FitArguments:
    """What a fit was asked for. A suggested option must repeat these values, since it replaces the one given."""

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
    arguments: FitArguments | None = None,
) -> str:
    """Describe every bad column, and offer the options that would mend them all.

    `gaps` are the spellings that the table's columns were found to use, which `na` must go on naming. They are
    None for new rows, which take their options from the fit.
    """
    sentences = [f"{fault.finding}." for fault in faults[:_MAX_DESCRIBED]]
    if rest := [fault.column for fault in faults[_MAX_DESCRIBED:]]:
        sentences.append(f"There are bad cells in {columns_named(rest)} too.")
    if arguments and (names := arguments.categories):
        found = "is text" if arguments.are_text else "are categories"
        sentences.append(f"{arguments.numeric_measure} measures numbers, and there {found} in {columns_named(names)}.")
    sentences += dict.fromkeys(fault.fix for fault in faults if fault.fix)
    if gaps is None:
        if codes := [fault.column for fault in faults if fault.kind == "code"]:
            sentences.append(f"Empty it if it is a gap, or else fit with {option('verbatim', [*verbatim, *codes])}.")
    elif offers := _about_gaps(faults, gaps, verbatim, arguments) + _about_roles(faults, arguments):
        start = "Or give" if any(fault.fix for fault in faults) else "Give"
        sentences.append(f"{start} {', or '.join(offers)}.")
    return " ".join(sentences)


def _about_gaps(
    faults: Sequence[ColumnError], gaps: Collection[str], verbatim: Collection[str], arguments: FitArguments | None
) -> list[str]:
    if not faults or (arguments and arguments.categories) or any(fault.kind == "cell" for fault in faults):
        return []
    offers, tokens = [], sorted({token for fault in faults for token in fault.tokens})
    if all(fault.kind == "code" for fault in faults):
        offers.append(f"{option('verbatim', [*verbatim, *(fault.column for fault in faults)])} if it is a code")
    if len(tokens) <= _MAX_TOKENS:
        offers.append(f"{option('na', sorted({*gaps, *tokens} - {''}))} if such cells are gaps")
    return offers


def _about_roles(faults: Sequence[ColumnError], arguments: FitArguments | None) -> list[str]:
    if arguments is None:
        return []
    names = [fault.column for fault in faults]
    bad, offers = list(dict.fromkeys([*names, *arguments.categories])), []
    them = "them" if len(bad) > 1 else "it"
    if all(fault.kind == "stray" for fault in faults):
        gower = [option("metric", "gower")] if arguments.numeric_measure else []
        types = [option("types", {**arguments.types, **dict.fromkeys(names, "nominal")})] if names else []
        offers.append(f"{' with '.join(types + gower)} to compare {them} as categories")
    if len(bad) < len(arguments.measured):
        if arguments.may_label:
            offers.append(f"{option('id', bad[0])} if it names the rows")
        offers.append(f"{option('keep', [*arguments.kept, *bad])} to keep {them} unmeasured")
    return offers
