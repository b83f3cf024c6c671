"""FASTA: each record is a line that starts with >, and then a sequence on any number of lines."""

from itertools import pairwise

import pandas as pd

from distal.files.read.dialect import decoded
from distal.files.read.formats.text import FormatFile
from distal.files.read.sheet import Sheet
from distal.tables.aligned_sequences import AlignedSequences


def fasta(text: FormatFile) -> Sheet:
    """A header's first word labels its sequence, and the rest is kept. If first words repeat, whole headers label."""
    data = text.data
    starts = [data.index(b">")]
    while start := data.find(b"\n>", starts[-1]) + 1:
        starts.append(start)
    records = list(pairwise([*starts, len(data)]))
    bodies = [range(data.find(b"\n", start, stop) + 1 or stop, stop) for start, stop in records]
    lines = (data[start + 1 : body.start].strip() for start, body in zip(starts, bodies, strict=True))
    headers = decoded(b"\n".join(lines))[0].split("\n")
    names, descriptions = zip(*([*header.split(None, 1), "", ""][:2] for header in headers), strict=True)
    if len(set(names)) < len(set(headers)):
        names, descriptions = tuple(headers), ()
    labels = pd.Index(names, name="id")
    sequences = (data[body.start : body.stop].translate(None, b" \t\r\n") for body in bodies)
    about = pd.DataFrame({"description": [each or None for each in descriptions]} if any(descriptions) else {}, labels)
    return Sheet.beside(AlignedSequences.streamed(sequences, len(labels), labels), about)
