"""Tables of microbial communities: BIOM as text, QIIME's metadata, MetaPhlAn's profiles and mothur's shared file."""

import re
from dataclasses import replace
from functools import partial
from itertools import chain, islice, product, takewhile
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import DistalError, named, option, unknown
from distal.files.read.formats.text import Declaration, FormatFile, Line, text_columns
from distal.files.read.grid import Grid, stripped
from distal.tables import tokens

#: The names of QIIME's first column that start with #, and so would otherwise make a comment of the header.
_QIIME_HEADERS = ("#SampleID", "#Sample ID", "#OTUID", "#OTU ID")
#: Columns of a mapping file that record the sequencing, by `tokens.column_key`.
_SEQUENCING = ("barcodesequence", "linkerprimersequence", "reverseprimer", "description")
_INSDC_GAPS = ("not applicable", "missing", "not collected", "not provided", "restricted access")

_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
#: A clade's depth, by the letter before the last "__" of its lineage. Some tools write d, for domain, in place of k.
_DEPTHS = {"d": 0} | {letter: depth for depth, letter in enumerate("kpcofgst")}
_UNASSIGNED = ("UNCLASSIFIED", "UNKNOWN")


def biom(text: FormatFile) -> Declaration | None:
    """What `biom convert --to-tsv` writes: counts by sample, and then any metadata, such as the taxonomy."""
    rows = text.rows()
    for header in rows:
        if any(header.cells[1:]) and not header.cells[0].startswith("# "):
            return Declaration(header.number, header.number + 1, header.cells[0], text_columns(header.cells, rows))
    return None


def qiime_metadata(text: FormatFile) -> Declaration | None:
    """A line that starts with # is a comment, wherever it stands, unless it is the header or a #q2: directive."""
    rest, rows, table = text.rows(), list[Line](), list[Line]()

    def take(most: int | None) -> None:
        for row in rest:
            rows.append(row)
            if not row.cells[0].startswith("#") or row.cells[0] in _QIIME_HEADERS:
                table.append(row)
                if len(table) == most:
                    return

    take(2)
    if len(table) < 2:
        return None
    names, first = table[0].cells, table[1].number
    directives = {row.cells[0]: row.cells for row in rows if row.cells[0].startswith("#q2:")}
    if not (directives or names[0].startswith("#") or "-" in names[0] or _has_comment_inside(text, table[0].number)):
        return None
    types = dict(zip(names[1:], map(str.lower, directives.get("#q2:types", [])[1:]), strict=False))
    keep = [name for name in names[1:] if tokens.column_key(name) in _SEQUENCING]
    # With INSDC's vocabulary, its terms are gaps in any column, even one of numbers.
    insdc = [at for at, scheme in enumerate(directives.get("#q2:missing", [])) if scheme == "INSDC:missing"]
    below = text.data.split(b"\n", first - 1)[-1]
    if rewritten := bool(insdc) or b"\n#" in below or b'\n"#' in below:
        take(None)
    for row, at in product(table[1:], insdc):
        if row.cells[at:] and row.cells[at].partition(":")[0] in _INSDC_GAPS:
            row.cells[at] = ""
    comments = [row.number for row in rows if row.number > first and row.cells[0].startswith("#")]
    return Declaration(
        table[0].number,
        first,
        names[0],
        keep,
        nominal=[name for name, type in types.items() if type == "categorical" and name not in keep],
        all_measured=False,
        pad=True,
        source=Grid([stripped(r.cells) for r in table], [r.number for r in table]) if rewritten else None,
        notes=[f"Left out {named('line', comments)}: a # starts a comment."] if comments else [],
    )


def _has_comment_inside(text: FormatFile, header: int) -> bool:
    """Tell QIIME's metadata from any table headed `id`, whose labels may start with # and whose notes come last."""
    below = [row.cells for row in islice(text.rows(), 600) if row.number > header]
    comments = (at for at, cells in enumerate(below) if cells[0].startswith("#") and not any(cells[1:]))
    return any(not cells[0].startswith("#") for cells in below[next(comments, len(below)) :])


def metaphlan(text: FormatFile) -> Declaration | None:
    """One sample's profile, or several merged. Each rank adds up to 100 on its own, so only one is measured."""
    rows = text.rows()
    above = list(takewhile(lambda row: not _is_clade(row.cells[0]) and row.number < 20, text.rows()))
    headers = [row for row in above if any(row.cells[1:]) and not row.cells[0].startswith(("#/", "#mpa"))]
    header = next((row for row in headers if row.cells[0].lstrip("#") == "clade_name"), headers[0] if headers else None)
    top = next((row for row in rows if (not header or row.number > header.number) and row.cells[0][:1] != "#"), None)
    if top is None:
        return None
    names = header.cells if header else [f"column{at + 1}" for at in range(len(top.cells))]
    keep = [name for name in names[1:] if name.lower() in ("ncbi_tax_id", "clade_taxid")]
    if "relative_abundance" in names:
        keep = [name for name in names[1:] if name and name != "relative_abundance"]
    keep = list(dict.fromkeys([*keep, *text_columns(names, chain([top], rows))]))
    select = partial(_one_rank, layer=text.layer)
    return Declaration(header.number if header else 0, top.number, names[0], keep, pad=True, select=select)


def _is_clade(label: str) -> bool:
    return label[1:3] == "__" or label.upper() in _UNASSIGNED


def _one_rank(labels: "pd.Series[Any]", layer: str | None) -> tuple[Any, list[str]]:
    """Cut the taxonomy at a rank. A clade above it stays if none is listed under it, so nothing is lost."""
    lineages = labels.astype(str).tolist()
    last = [lineage.rpartition("|")[2] for lineage in lineages]
    depths = np.array([_DEPTHS.get(name[0], -1) if name[1:3] == "__" else -1 for name in last])
    present = [_RANKS[depth] for depth in np.unique(depths[depths >= 0])]
    if layer is not None and layer.lower() not in present:
        raise unknown("rank", layer, present)
    rank = layer.lower() if layer else "species" if "species" in present else (present or ["strain"])[-1]
    within = depths <= _RANKS.index(rank)
    ancestors = {
        lineage[: bar.start()]
        for lineage, inside in zip(lineages, within, strict=True)
        for bar in re.finditer(r"\|", lineage if inside else "")
    }
    unassigned = np.array([lineage.upper() in _UNASSIGNED for lineage in lineages])
    chosen = within & ~unassigned & np.array([lineage not in ancestors for lineage in lineages])
    notes = [f"Left out {lineages[at]!r}, the share that belongs to no clade." for at in np.flatnonzero(unassigned)]
    if repeats := int((~chosen & ~unassigned).sum()):
        notes.append(
            f"Took the clades at the rank of {rank} ({option('layer', rank)}), and left out {repeats:,} at other "
            "ranks, which count the same organisms again."
        )
    return chosen, notes


def mothur_shared(text: FormatFile) -> Declaration:
    """A row for each group under each label. Each label, such as 0.03, has OTUs of its own, so only one is read."""
    sep, lines = text.sep.encode(), text.data.split(b"\n")
    labels = [line[:100].partition(sep)[0].strip(b'" \r').decode(errors="replace") for line in lines]
    names, header = next(text.rows()).cells, next(label for label in labels if label)
    found = [label for label in dict.fromkeys(labels) if label and label != header]
    if not found:
        raise DistalError("this mothur shared file has no rows under its header. Run make.shared again.")
    if text.layer is not None and text.layer not in found:
        raise unknown("label", text.layer, found)
    chosen = text.layer or found[0]
    first = labels.index(chosen)
    above = max(at for at in range(first) if labels[at] == header)
    declared = Declaration(above + 1, first + 1, names[1], [names[0], names[2]])
    if len(found) == 1 and labels.count(header) == 1:
        return declared
    # Older versions write one header, as wide as the first label's rows.
    width = len(lines[first].rstrip(b"\r " + sep).split(sep))
    cells = lines[above].rstrip(b"\r " + sep).split(sep)
    cells = [*cells, *(b"Otu%d" % (at - 2) for at in range(len(cells), width))][:width]
    table = [line if label == chosen else b"" for line, label in zip(lines, labels, strict=True)]
    table[above] = sep.join(cells)
    others = ", ".join(repr(label) for label in found[:12] if label != chosen)
    note = f"Read the rows of label {chosen!r} ({option('layer', chosen)}); the file also has {others}."
    return replace(declared, source=b"\n".join(table).rstrip(b"\r\n") + b"\n", notes=[note] if others else [])
