"""The table of formats that announce themselves, and the way from an entry's declaration to a sheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from distal.files.read.assembly import ColumnUses, assemble, sentences
from distal.files.read.delimited import delimited_grid
from distal.files.read.dialect import contents, decoded, encoding_notes, open_binary, separator
from distal.files.read.formats.text import Declaration, FormatFile
from distal.files.read.grid import Grid, Row
from distal.files.read.sheet import Reading, Sheet
from distal.tables import tokens
from distal.tables.cells import text_of
from distal.tables.table import columns_named, listed


@dataclass(frozen=True)
class Format:
    """A kind of file."""

    name: str
    #: A regular expression that is searched for in the file's outline, as `_outline` makes it.
    signature: str
    #: As module:function, imported only for a file with the signature. It returns a `Declaration` for a table, a
    #: `Sheet` for any other file, or None if a closer look shows that the file is not of this kind.
    reader: str
    #: Whether a file can hold several tables, of which the option `layer` picks one.
    layered: bool = False
    #: Whether a plain table could have the signature by chance, so that `header` or `lines` says that it is one.
    tentative: bool = False


_COMMENTS = r"\A(?:#.*\n|\n)*"
#: The first entry that fits is taken, so MetaPhlAn and QIIME, which share headers with BIOM, come before it.
FORMATS = (
    Format("a FASTA alignment", r"\A\n*>.*\n+(?:>|[A-Za-z?*~-][^\t\n]*$|[\d?-]{8})", "fasta:fasta", tentative=True),
    Format("a GCT file", r"\A#1\.[23]\n\d+\s+\d+", "gene_expression:gct"),
    Format(
        "a GEO series matrix", r"\A!Series_title\t|^!series_matrix_table_begin$", "gene_expression:geo_series_matrix"
    ),
    Format(
        "a PCL or CDT file",
        r"\A.*\t(?i:GWEIGHT)\t|\AGID\t.*\n(?:AID|GENE\d+X)\t|^EWEIGHT(?:\t|$)",
        "gene_expression:cluster_table",
    ),
    Format(
        "featureCounts' output",
        _COMMENTS + r"Geneid\tChr\tStart\tEnd\tStrand\tLength\t",
        "gene_expression:feature_counts",
    ),
    Format(
        "HTSeq's counts",
        r"^(?:__no_feature|__not_aligned|(?:__)?alignment_not_unique)(?:\t|$)",
        "gene_expression:htseq",
    ),
    Format(
        "a MetaPhlAn profile",
        r"\A#mpa_v|\A#SampleID\tMetaphlan|^#?clade_name\t|^[kd]__[^\t|\n]+\t.*\n(?:.*\n){0,6}[kd]__[^\t|\n]+\|p__",
        "microbiome:metaphlan",
        layered=True,
    ),
    Format(
        "QIIME metadata",
        rf"^#q2:\w+\b|{_COMMENTS}#Sample ?ID\t|{_COMMENTS}(?i:(?:(?:sample|feature)[- ]?)?id)\t(?:.*\n)+#",
        "microbiome:qiime_metadata",
    ),
    Format("a BIOM table", rf"\A# Constructed from biom file|{_COMMENTS}#OTU ?ID\t", "microbiome:biom"),
    Format(
        "mothur's shared file", r"\A(?i:label\s+Group\s+num(?:Otus|ASVs))\s", "microbiome:mothur_shared", layered=True
    ),
    Format(
        "a Qualtrics export",
        r"^\{'?ImportId'?:|\AStartDate\tEndDate\t.*\nStart Date\t|\AV1\tV2\t.*\nResponseID\t",
        "typed_headers:qualtrics",
    ),
    Format(
        "Orange's tab format",
        r"\A.*\n(?:.*\t)?(?:[cdst]|continuous|discrete|string|text|time)(?:\t.*)?\n\t*(?:$|[cmwi]|\S+=)"
        r"|\A.*\n.*\n\t*(?:class|meta)\b",
        "typed_headers:orange",
    ),
    Format("Orange's tab format", r"\A(?:.*\t)?(?:[cmi][CDTS]?|[CDTS][cmi]?)#[^\s\d]", "typed_headers:orange_prefixed"),
    Format("an ARFF file", r"\A(?:%.*\n|\n)*(?i:@relation)\b|^(?i:@attribute)\s", "arff:arff"),
    Format("FPS fingerprints", r"\A#(?:FPS1$|num_bits=)", "bare_matrices:fps"),
    Format("a Matrix Market file", r"\A(?i:%%MatrixMarket)\s", "bare_matrices:matrix_market"),
    Format(
        "a PHYLIP matrix of distances",
        r"\A\n*[1-9]\d{0,8}\n+(?:[^\t\n]+\n+)?"
        r"(?:[^\t\n]+[ \t]+(?:-?\.?\d|NA\b)|[A-Za-z][^\t\n]{9}\d+\.\d)[\d.eE+\- \tNAna]*$",
        "bare_matrices:phylip",
        tentative=True,
    ),
)

#: How much of a file is searched for a signature: bytes at its start, lines, and characters of a line.
_OUTLINE_BYTES, _OUTLINE_LINES, _OUTLINE_WIDTH = 1 << 20, 600, 200
#: No signature has quotes or characters past ASCII. Without them and NULs, text is the same in any usual encoding.
_DROPPED = b'"' + bytes(range(128, 256))
_TO_TABS = bytes.maketrans(b",;", b"\t\t")


def _outline(start: bytes, end: bytes) -> str:
    """Return the beginnings of a file's first and last lines, with tabs between the cells and no padding."""
    start, end = start.replace(b"\0", b""), end.replace(b"\0", b"")
    first = b"\n".join(start.split(b"\n", _OUTLINE_LINES)[:_OUTLINE_LINES]).splitlines()[:_OUTLINE_LINES]
    last = b"\n".join(end.rsplit(b"\n", 9)[-9:]).splitlines()[-8:]
    # Past the first few lines, a signature needs only a line's first cell.
    cut = (line[: _OUTLINE_WIDTH if at < 8 else _OUTLINE_WIDTH // 4] for at, line in enumerate([*first, *last]))
    return "".join(line.translate(_TO_TABS, _DROPPED).decode().strip(" ").rstrip() + "\n" for line in cut)


def _ends(source: Path | bytes | Grid) -> tuple[bytes, bytes]:
    if isinstance(source, Grid):
        first = [row[: 50 if at < 8 else 2] for at, row in enumerate(source.rows[:_OUTLINE_LINES])]
        return _as_tsv(first), _as_tsv([row[:2] for row in source.rows[-8:]])
    with open_binary(source) as file:
        start = file.read(_OUTLINE_BYTES)
        file.seek(max(0, file.seek(0, io.SEEK_END) - _OUTLINE_BYTES // 8))
        return start, file.read()


def _as_tsv(rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    cells = (["" if cell is None else text_of(cell) for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells)
    return text.getvalue().encode()


def read_known(source: Path | bytes | Grid, reading: Reading, uses: ColumnUses) -> Sheet | None:
    """Read a text file or a workbook's sheet if it is in a known format, unless `header` or `lines` contradicts it."""
    start, end = _ends(source)
    outline = _outline(start, end)
    for format in (format for format in FORMATS if re.search(format.signature, outline, re.MULTILINE)):
        text, notes = _text(source, start, reading)
        placed = reading.header is not None or reading.lines is not None
        read = resolve_name(f"{__package__}.{format.reader}")
        if (format.tentative and placed) or (found := read(text)) is None:
            continue
        if isinstance(found, Declaration):
            if reading.header not in (None, found.header):
                continue
            found = _declared(found, text, replace(reading, encoding=None), uses)
        found = _labelled(found)
        choices = {"layer": reading.layer} if reading.layer is not None and format.layered else {}
        return replace(found, notes=[*notes, _summary(format, found), *found.notes], choices=choices)
    return None


def _text(source: Path | bytes | Grid, start: bytes, reading: Reading) -> tuple[FormatFile, list[str]]:
    """Return the file as `FormatFile` needs it, and notes."""
    if isinstance(source, Grid):
        return FormatFile(_as_tsv(source.rows), "\t", reading.layer), sentences(source.notes)
    notes = []
    if reading.encoding or b"\0" in start or b"\n" not in start:
        text, encoding = decoded(contents(source), reading.encoding)
        source = text.replace("\r\n", "\n").replace("\r", "\n").encode()
        start, notes = source[:_OUTLINE_BYTES], [] if reading.encoding else encoding_notes(encoding)
    tabbed = 2 * start.count(b"\t") >= start.count(b"\n") - start.count(b"\n#")
    sep = reading.sep or ("\t" if tabbed else separator(start[: _OUTLINE_BYTES // 8].decode(errors="replace")))
    return FormatFile(source, sep, reading.layer), sentences(notes)


def _declared(declared: Declaration, text: FormatFile, reading: Reading, uses: ColumnUses) -> Sheet:
    """Have the reader of plain tables read the rows from where they lie. The user's own options win."""
    own_lines, gaps = reading.lines is not None, declared.gaps if reading.na is None else reading.na
    reading = replace(
        reading,
        sep=reading.sep or declared.sep or text.sep,
        header=declared.header,
        lines=reading.lines if own_lines else f"{declared.first}..",
        pad=reading.pad or declared.pad,
    )
    uses = uses.adding(declared.id, declared.nominal, declared.keep)
    source = text.source if declared.source is None else declared.source
    sheet = assemble(source if isinstance(source, Grid) else delimited_grid(source, reading), reading, uses)
    by_key = {tokens.column_key(name): name for name in sheet.frame.columns}

    def columns(names: Iterable[str]) -> list[str]:
        found = (name if name in sheet.frame else by_key.get(tokens.column_key(name)) for name in names)
        return [name for name in found if name is not None]

    id, keep, notes = next(iter(columns(listed(declared.id))), None), columns(declared.keep), list(declared.notes)
    keep += [name for name in columns(declared.keep_if_text) if sheet.frame[name].dtype.kind == "O"]
    if nominal := columns(declared.nominal):
        levels = {name: sheet.frame[name].mask(sheet.frame[name].isin(list(gaps))) for name in nominal}
        sheet = replace(sheet, frame=sheet.frame.assign(**{name: c.astype("category") for name, c in levels.items()}))
    if declared.select and not own_lines:
        chosen, more = declared.select(sheet.frame[id])
        notes += more
        if chosen is not None and not chosen.all():
            sheet = sheet.settled([*listed(id), *keep])
            sheet = replace(sheet, frame=sheet.frame[chosen].reset_index(drop=True))
    return replace(
        sheet,
        notes=sheet.notes + notes,
        id=id,
        keep=tuple(keep),
        all_measured=declared.all_measured,
        column_annotations=declared.column_annotations,
    )


def _labelled(sheet: Sheet) -> Sheet:
    """Where a format names no column of labels, take the first describing column of text that differs in each row."""
    if sheet.id is None and isinstance(sheet.frame.index, pd.RangeIndex):
        for name in sheet.keep:
            cells = sheet.frame[name]
            if cells.dtype.kind == "O" and not cells.hasnans and cells.is_unique and cells.str.len().max() <= 100:
                return replace(sheet, id=name, keep=tuple(other for other in sheet.keep if other != name))
    return sheet


def _summary(format: Format, sheet: Sheet) -> str:
    roles = [f"Column {sheet.id!r} labels the rows."] if sheet.id else []
    if sheet.keep:
        roles.append(f"Kept and not measured: {columns_named(sheet.keep, 8)}.")
    return " ".join([f"Read as {format.name}.", *roles])
