"""Tables of gene expression: GCT, PCL and CDT, GEO's series matrix, featureCounts and HTSeq."""

import csv
import re
from itertools import chain, islice
from typing import Any

import pandas as pd

from distal.errors import DistalError, named, option
from distal.files.read.dialect import decoded
from distal.files.read.formats.text import Declaration, FormatFile, annotations, text_columns
from distal.tables import tokens

#: HTSeq's counts of the reads that it gave to no gene. Old versions wrote no underscores in front.
HTSEQ_TOTALS = "(?:__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
_CLUSTER_ROWS = ("AID", "EWEIGHT", "EORDER")
_GEO_DESCRIPTIONS = re.compile(r"!Sample_(title|source_name_ch\d|characteristics_ch\d)")


def gct(text: FormatFile) -> Declaration:
    """The second line counts the rows and samples, and in version 1.3 the columns and rows that describe them."""
    rows = text.rows()
    _, sizes, header = next(rows), next(rows), next(rows, None)
    counts = [int(count) for count in re.findall(r"\d+", " ".join(sizes.cells))]
    height, width, describing_columns, describing_rows = counts[:4] if len(counts) >= 4 else (*counts[:2], 1, 0)
    if header is None:
        raise DistalError(f"this GCT file ends after line {sizes.number}. Fetch or export it again.")
    about = list(islice(rows, min(describing_rows, 1 << 20)))
    first, start = (about or [header])[-1].number + 1, 1 + describing_columns
    samples = len(list(filter(None, header.cells[start:])))

    def whole(labels: "pd.Series[Any]") -> tuple[Any, list[str]]:
        if (len(labels), samples) != (height, width):
            raise DistalError(
                f"line {sizes.number} of this GCT file promises {height:,} rows by {width:,} samples, and it has "
                f"{len(labels):,} by {samples:,}. Mend that line, or give {option('lines', f'{first}..')} if nothing "
                "is missing."
            )
        return None, []

    return Declaration(
        header.number,
        first,
        header.cells[0],
        header.cells[1:start],
        select=whole,
        column_annotations=annotations(header.cells, about, start),
    )


def cluster_table(text: FormatFile) -> Declaration | None:
    """PCL and CDT. All columns up to GWEIGHT describe the genes, and all rows up to EWEIGHT the arrays."""
    header, *below = islice(text.rows(), 30)
    names, source = text.distinct_header(header)  # The labels or an array may be called NAME too.
    marks = [row.cells[0].upper() for row in below]
    about = below[: max((at + 1 for at, mark in enumerate(marks) if mark in _CLUSTER_ROWS), default=0)]
    linked = names[0].upper() == "GID"
    start = max(
        (at + 1 for at, name in enumerate(names) if name.upper() in ("GWEIGHT", "GORDER")),
        default=2 + linked if linked or "NAME" in map(str.upper, names[1:2]) else 1,
    )
    if start >= len(names):
        return None
    weights = [set(row.cells[start:]) - {""} for row in about if row.cells[0].upper() == "EWEIGHT"]
    unequal = f"The weights in its EWEIGHT row are not applied. To weight the columns, give {option('weights')}."
    return Declaration(
        header.number,
        (about or [header])[-1].number + 1,
        names[linked],
        [name for at, name in enumerate(names[:start]) if at != linked],
        pad=True,
        source=source,
        column_annotations=annotations(names, [r for r in about if r.cells[0].upper() not in _CLUSTER_ROWS], start),
        notes=[unequal] if weights and len(weights[0]) > 1 else [],
    )


def geo_series_matrix(text: FormatFile) -> Declaration:
    """The table lies between two marks. The lines above it may hold unpaired quotes, so each is split on its own."""
    data = text.data
    begin = data.find(b"!series_matrix_table_begin")
    start, end = data.find(b"\n", begin) + 1, data.rfind(b"!series_matrix_table_end")
    if begin < 0 or end < start:
        raise DistalError("this GEO series matrix stops before the end of its table. Download it again.")
    end = data.rfind(b"\n", 0, end) + 1
    below_header = data.find(b"\n", start) + 1
    if not start < below_header < end:
        raise DistalError(
            "this GEO series matrix describes its samples, but has no values. GEO has the counts of a sequencing "
            "study in the series' supplementary files: read one of those."
        )
    above = decoded(data[:below_header])[0].replace("\r", "").split("\n")[:-1]
    names, *described = (
        next(csv.reader([line], delimiter=text.sep))
        for line in (above[-1], *(line for line in above if _GEO_DESCRIPTIONS.match(line.lstrip('"'))))
    )
    about = {name: dict[str, str]() for name in names[1:]}
    for field, *cells in described:
        for sample, cell in zip(about.values(), cells, strict=False):
            # Samples need not list the same characteristics, so one line may hold several kinds.
            key, colon, value = cell.partition(": ")
            key, value = (key, value) if colon and "characteristics" in field else (field[len("!Sample_") :], cell)
            key += " (ch2)" * (field.endswith("ch2") and not key.endswith("ch2"))
            if value:
                sample[key] = f"{sample[key]}; {value}" if key in sample else value
    return Declaration(
        len(above),
        len(above) + 1,
        names[0],
        source=b"".join([b"\n" * (len(above) - 1), memoryview(data)[start:end]]),
        column_annotations=pd.DataFrame(list(about.values()), index=list(about)),
    )


def feature_counts(text: FormatFile) -> Declaration | None:
    """Six columns place each gene. Any that --extraAttributes asked for come next, and then the counts."""
    rows, extra = text.rows(), list[str]()
    for header in rows:
        if header.cells[0] == "Geneid":
            names = header.cells
            keep = dict.fromkeys([*names[1:6], *(name for name in extra if name in names), *text_columns(names, rows)])
            return Declaration(header.number, header.number + 1, names[0], list(keep))
        if asked := re.search(r'--extraAttributes"? "?([^" ]+)', ",".join(header.cells)):
            extra = asked[1].split(",")
    return None


def htseq(text: FormatFile) -> Declaration:
    """Counts by gene, usually with no header, and five rows that count the reads that belong to no gene."""
    rows = text.rows()
    top = next(rows)
    corner = top.cells[0]
    has_header = not top.cells[-1].isdigit() or (tokens.names_rows(corner) and not re.search(r"\d", corner))
    names = top.cells if has_header else [f"column{at + 1}" for at in range(len(top.cells))]

    def genes(labels: "pd.Series[Any]") -> tuple[Any, list[str]]:
        totals = labels.astype(str).str.fullmatch(HTSEQ_TOTALS).to_numpy(bool)
        left_out = named("row", totals.nonzero()[0], labels.array, 5) if totals.any() else ""
        return ~totals, [f"Left out {left_out}, with the reads that belong to no gene."] if left_out else []

    keep = text_columns(names, rows if has_header else chain([top], rows))
    return Declaration(top.number if has_header else 0, top.number + has_header, names[0], keep, select=genes)
