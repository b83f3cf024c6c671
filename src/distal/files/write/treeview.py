"""Trees for other programs: Newick, and the CDT and GTR files of Java TreeView."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np

from distal import tuning
from distal.analysis.row_values import some_rows
from distal.analysis.wording import cells, printable
from distal.clustered import ClusteredTable
from distal.engine.source import Floats, Positions
from distal.errors import DistalError, option
from distal.files.atomic import check_writable, replacing
from distal.overwriting import refuse_inputs
from distal.tables.series import is_series
from distal.tables.tokens import disarmed

NEWICK_ENDINGS = (".nwk", ".newick", ".tree")


def targets(path: str | PathLike[str]) -> list[Path]:
    """Return the files that an export to this path can write or remove.

    TreeView looks beside a CDT for the tree of its rows in a GTR, and for that of its columns in an ATR.

    >>> [file.name for file in targets("genes.cdt")]
    ['genes.cdt', 'genes.gtr', 'genes.atr']
    """
    path = Path(path)
    if path.suffix.lower() in NEWICK_ENDINGS:
        return [path]
    if path.suffix.lower() == ".cdt":
        return [path, *(path.with_suffix(end.upper() if path.suffix.isupper() else end) for end in (".gtr", ".atr"))]
    raise DistalError(
        f"the ending of {path.name!r} names no format to export. Use .nwk, .newick or .tree for Newick, "
        "or .cdt for TreeView."
    )


def export(clustering: ClusteredTable, path: str | PathLike[str]) -> None:
    """Write the format that the ending names. A partition's CDT has no GTR."""
    files, tree = targets(path), clustering.tree
    refuse_inputs(clustering.space.inputs, *files)
    contents: list[Iterable[str]]
    if len(files) == 1:
        if tree is None:
            raise DistalError(
                f"{clustering.method} gives a partition, which has no tree to write as Newick. "
                f"Cluster with a tree, such as {option('method', 'average')}."
            )
        contents = [[tree.to_newick().rstrip("\n")]]
    elif clustering.space.values is None:
        raise DistalError("a precomputed matrix has no data for TreeView to show. Export Newick, to a .nwk file.")
    elif is_series(clustering.space.values):
        raise DistalError("TreeView needs the series as a table's columns. Fit that, or export Newick, to a .nwk file.")
    elif "text" in clustering.space.types.values():
        raise DistalError("TreeView shows numbers, and has no way to show text. Export Newick, to a .nwk file.")
    elif tree is None:
        contents = [_cdt(clustering, np.argsort(clustering.labels % (clustering.k + 1), kind="stable"))]
    else:
        contents = [_cdt(clustering, tree.order), _gtr(tree.linkage, clustering.space.measure.is_correlation)]
    # TreeView would draw the tree of an earlier export beside the new rows.
    stale = [file.expanduser() for file in files[len(contents) :]]
    for file in stale:
        check_writable(file)
    # Neither file is replaced until both are whole.
    with ExitStack() as stack:
        for file, lines in zip(files, contents, strict=False):
            with stack.enter_context(replacing(file)).open("w", encoding="utf-8", newline="\n") as stream:
                stream.writelines(f"{line}\n" for line in lines)
    for file in stale:
        file.unlink(missing_ok=True)


def _cdt(clustering: ClusteredTable, order: Positions) -> Iterator[str]:
    """Yield the measured values, rows in this order. NAME, which TreeView shows, adds the cluster and kept columns."""
    space, linked = clustering.space, clustering.tree is not None
    labels, kept = cells(space.labels, 17), {printable(name): cells(space.table[name], 6) for name in space.kept}
    weights = np.ones(len(space.columns)) if space.weights is None else space.weights
    title = _cell(space.labels.name or "UNIQID")
    yield "\t".join(["GID"] * linked + [title, "NAME", "GWEIGHT", *map(_cell, space.columns)])
    yield "EWEIGHT" + "\t" * (3 + linked) + _numbers(weights)
    for rows in np.array_split(order, 1 + len(order) * len(space.columns) // tuning.CDT_CELLS):
        values = some_rows(space.values, rows)
        for row, numbers in zip(rows, values if isinstance(values, np.ndarray) else values.toarray(), strict=True):
            about = [f"{name} {column[row]}" for name, column in kept.items() if column[row]]
            cluster = clustering.labels[row]
            name = " | ".join([labels[row], f"cluster {cluster}" if cluster >= 0 else "no cluster", *about])
            yield "\t".join([f"GENE{row}X"] * linked + [_cell(labels[row]), _cell(name), "1", _numbers(numbers)])


def _cell(label: object) -> str:
    """Return text that a spreadsheet shows and does not run. A CDT has no quoting, but a spreadsheet strips quotes."""
    text = printable(label)
    bare = text.replace('"', "") if text.startswith('"') else text
    return text if disarmed(bare) == bare else "'" + text


def _numbers(values: Floats) -> str:
    return "\t".join(map(repr, (values + 0).tolist())).replace("nan", "")


def _gtr(linkage: Floats, correlation: bool) -> Iterator[str]:
    """Yield each merge with its similarity, 1 - height.

    As in Cluster 3.0, heights that are not from a correlation are first brought within 0..1, and a merge is never
    lower than those inside it.
    """
    n = len(linkage) + 1
    names, heights = [f"GENE{row}X" for row in range(n)], [0.0] * n
    unit = 1.0 if correlation else max(1.0, float(linkage[:, 2].max(initial=0)))
    for merge, (first, second, height, _) in enumerate(linkage.tolist()):
        names.append(f"NODE{merge + 1}X")
        heights.append(max(height, heights[int(first)], heights[int(second)]))
        yield f"{names[-1]}\t{names[int(first)]}\t{names[int(second)]}\t{1 - heights[-1] / unit!r}"
