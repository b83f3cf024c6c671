"""The command `distal tree`."""

import sys
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated

from distal.cli import messages
from distal.cli.option_groups import Common, File, Output
from distal.cli.parsing import Flag
from distal.errors import DistalError, option, unknown

METHODS = ("average", "complete", "single", "weighted", "ward", "centroid", "median", "nj")
_ALIASES = ("nj", "neighbourjoining", "neighborjoining")


@dataclass(frozen=True)
class _NewickOutput(Output):
    output: Annotated[
        str | None, Flag("Write the tree here, not to the screen.", "T.nwk", ("-o", "--output"), "output")
    ] = None


@dataclass(frozen=True)
class _TreeFlags(Common):
    out: _NewickOutput


def tree(
    file: File,
    method: Annotated[
        str, Flag(f"{', '.join(METHODS)}. By default, average.", "NAME", suggestions=f"{__name__}:METHODS")
    ] = "average",
    support: Annotated[
        int | None, Flag("Label the branches from so many resamples of the columns: with au, or bp for nj.", "N")
    ] = None,
    seed: Annotated[int, Flag("For the resamples. By default, 0.", "N")] = 0,
    table: Annotated[str | None, Flag("Write each merge's support as a table too.", "P.csv")] = None,
    optimal_ordering: Annotated[bool, Flag("Turn the branches so that adjacent leaves are closest.")] = False,
    *,
    common: _TreeFlags,
) -> None:
    """Write a tree of the rows as Newick, by a linkage or neighbour joining, with support if asked.

    Examples:
      distal tree isolates.fasta --method nj --support 1000 -o isolates.nwk
      distal tree genes.csv --transpose --metric pearson --support 1000 -o samples.nwk
      distal tree distances.csv --precomputed --optimal-ordering
    """
    from distal.cli import inputs, outputs
    from distal.cluster.methods import ALIASES
    from distal.files.atomic import replacing
    from distal.files.write.treeview import NEWICK_ENDINGS
    from distal.files.write.writing import write_table

    joins, path = "".join(filter(str.isalpha, method.lower())) in _ALIASES, outputs.destination(common.out)
    if not joins and ALIASES.get(method.lower(), method.lower()) not in METHODS:
        raise unknown("method for a tree", method, METHODS)
    if joins and optimal_ordering:
        raise DistalError(f"{option('optimal_ordering')} turns the branches of a linkage. Leave it out for nj.")
    if support is None and table:
        raise DistalError(f"{option('table')} lists the support of each merge. Add {option('support', 1000)}.")
    if support is not None and support < 1:
        raise DistalError(f"{option('support', support)} is not a number of resamples. Give one such as 1000.")
    if path and PurePath(path).suffix.lower() not in NEWICK_ENDINGS:
        raise DistalError(f"a tree is written as Newick. End {path!r} in {', '.join(NEWICK_ENDINGS)}.")
    outputs.check([file], Output(), [table], [path])
    space = inputs.fitted(file, common)
    grown = space.nj() if joins else space.tree(method, optimal_ordering)
    notes = [*space.notes, *getattr(grown, "notes", [])]
    shares = None if support is None else grown.support(support, seed)
    if shares is not None:
        label = "bp, the bootstrap" if joins else "au, the approximately unbiased"
        notes.append(f"Each inner node is labelled with {label} probability of its branch, from 0 to 1.")
        if table:
            write_table(shares, table)
    text = grown.to_newick(shares) + "\n"
    if path:
        with replacing(path) as draft:
            draft.write_bytes(text.encode())
    elif sys.stdout.isatty():
        messages.show([text[:-1]], sys.stdout)
    else:
        with messages.piping():
            sys.stdout.buffer.write(text.encode())
            sys.stdout.buffer.flush()
    outputs.conclude(common.out, len(space), notes)
