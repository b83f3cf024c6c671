"""Eurostat's TSV, in which a value may be followed by flags: 12.3 p is provisional, and : c is confidential."""

import re

#: The header's first cell lists the dimensions of the rows, and after a backslash that of the columns.
#: Flags are taken off only in such a file: elsewhere 12.3 m has a unit.
SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?\w+(?:,\w+)*\\\w+ *\t")
_FLAGS = re.compile(rb"(?<=[0-9:]) [A-Za-z@|]{0,8}(?=[\t\r\n]|\Z)")


def without_flags(data: bytes) -> tuple[bytes, list[str]]:
    """Return the file with bare values, and a note if any had flags."""
    flags = sorted({found.strip().decode() for found in set(_FLAGS.findall(data))} - {""})
    notes = [f"left out Eurostat's flags after the values ({', '.join(flags[:12])})"] if flags else []
    return _FLAGS.sub(b"", data), notes
