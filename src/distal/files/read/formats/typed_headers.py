"""Tables with more header rows, which say what each column is: Orange's tab format, and Qualtrics' exports."""

import re
from itertools import islice, zip_longest

from distal.files.read.formats.text import Declaration, FormatFile
from distal.tables import tokens

_ORANGE_TYPES = {"c": "C", "continuous": "C", "d": "D", "discrete": "D", "t": "T", "time": "T", "": ""}
_ORANGE_TYPES |= dict.fromkeys(("s", "string", "text", "basket"), "S")
_ORANGE_FLAG = re.compile(r"class|meta|weight|ignore|[cmwi]|\S+=.*")
_ORANGE_PREFIX = re.compile(r"([cmi][CDTS]?|[CDTS][cmi]?)#(.+)", re.DOTALL)
_ORANGE_GAPS = ("?", "~", ".", "nan", "NA")

_IMPORT_ID = re.compile(r"""\{["']ImportId["']: ?["']([^"']*)""")
#: The ImportId of an answer, as opposed to the record of the response, embedded data, a display order or a timer.
_ANSWER = re.compile(r"(?:\w+_)?QID\d+(?!.*_(?:DO|(?:FIRST|LAST)_CLICK|PAGE_SUBMIT|CLICK_COUNT)$).*")
_BROWSER = re.compile(r".*_(?:BROWSER|VERSION|OS|RESOLUTION|FILE_\w+)")
#: Qualtrics' record of a response, by `tokens.column_key`.
_RECORD = re.compile(
    r"(?:start|end|recorded)date|status|ipaddress|progress|duration(?:inseconds)?|finished|response(?:id|set)"
    r"|recipient\w+|external(?:data)?reference|location\w+|distributionchannel|userlanguage|name|emailaddress"
)


def orange(text: FormatFile) -> Declaration | None:
    """Three rows give the names, types and flags. A class, meta, weight, ignored or string column is kept."""
    if len(top := list(islice(text.rows(blank=True), 3))) < 3:
        return None
    header, types, flags = top
    words = [word for cell in flags.cells for word in re.split(r"(?<!\\) +", cell) if word]
    kinds = [_ORANGE_TYPES.get(cell, "D" if " " in cell else None) for cell in types.cells]
    # Two rows of single letters may as well be data.
    spelled_out = any(len(word) > 1 for word in (*words, *filter(_ORANGE_TYPES.get, types.cells)))
    is_header = spelled_out or not words or "" in flags.cells
    if None in kinds or not all(map(_ORANGE_FLAG.fullmatch, words)) or not is_header:
        return None
    columns = [
        (name, kind or "", any("=" not in word for word in re.split(r"(?<!\\) +", flag or "") if word))
        for name, kind, flag in zip_longest(header.cells, kinds, flags.cells)
        if name
    ]
    return _orange_columns(header.number, flags.number + 1, columns, None)


def orange_prefixed(text: FormatFile) -> Declaration | None:
    """The same in one row, with the flag and the type before each name, as in cD#species."""
    header = next(text.rows())
    parts = [found.groups() if (found := _ORANGE_PREFIX.fullmatch(cell)) else ("", cell) for cell in header.cells]
    columns = [(name, prefix.strip("cmi"), bool(prefix.strip("CDTS"))) for prefix, name in parts]
    if not any(prefix for prefix, _ in parts):
        return None
    source = text.with_header(header.number, [name for _, name in parts])
    return _orange_columns(header.number, header.number + 1, columns, source)


def _orange_columns(header: int, first: int, columns: list[tuple[str, str, bool]], source: bytes | None) -> Declaration:
    """`columns` has each one's name, the letter of its type, and whether a flag sets it aside."""
    return Declaration(
        header,
        first,
        keep=[name for name, kind, flagged in columns if flagged or kind == "S"],
        nominal=[name for name, kind, flagged in columns if kind == "D" and not flagged],
        gaps=_ORANGE_GAPS,
        all_measured=False,
        pad=True,
        source=source,
    )


def qualtrics(text: FormatFile) -> Declaration | None:
    """Under the names come the questions and then, except in a workbook, each column's ImportId."""
    header, *below = islice(text.rows(), 3)
    names, source = text.distinct_header(header)  # Two questions may have one name.
    marks = next((row for row in below if _IMPORT_ID.match(row.cells[0])), None)
    if marks is None and len(below) < 2:
        return None
    ids = [found[1] if (found := _IMPORT_ID.match(cell)) else "" for cell in (marks.cells if marks else ())]
    questions = dict(zip(names, below[0].cells, strict=False))
    # In the oldest exports the record's columns are V1, V2 and so on, and the second row has their names.
    keys = {name: tokens.column_key(questions.get(name) if re.fullmatch(r"V\d+", name) else name) for name in names}
    by_id = dict(zip(names, ids, strict=False))
    label = next((name for name in names if by_id.get(name) == "_recordId" or keys[name] == "responseid"), None)
    answers = {name for name, id in by_id.items() if _ANSWER.fullmatch(id) and not _BROWSER.fullmatch(id)}
    answers = answers or {name for name in names if not _RECORD.fullmatch(keys[name])}
    written = [name for name in names if name in answers and by_id.get(name, name).endswith("TEXT")]
    return Declaration(
        header.number,
        marks.number + 1 if marks else below[1].number,
        label,
        [name for name in names if name and name not in answers and name != label],
        keep_if_text=written,
        nominal=[name for name in _with_several_choices(text, names) if name in answers and name not in written],
        source=source,
    )


def _with_several_choices(text: FormatFile, names: list[str]) -> list[str]:
    """Return the columns with a cell such as 1,3, which lists the choices that were ticked and is not 1.3."""
    if text.sep == ";" or not re.search(rb'["\t]\d+,\d' if text.sep == "," else rb"\d,\d", text.data):
        return []
    cells = (pair for row in islice(text.rows(), 2, None) for pair in zip(names, row.cells, strict=False))
    return list({name: None for name, cell in cells if "," in cell and cell.replace(",", "").isdecimal()})
