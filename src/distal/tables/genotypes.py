"""Tables of genotypes, which are aligned sequences or allele calls: how to tell one, and which columns hold them."""

import re
from typing import Any

from distal.errors import DistalError, option
from distal.tables import tokens
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.alleles import called, is_call, is_marked
from distal.tables.cells import is_text
from distal.tables.roles import Roles, may_label
from distal.tables.schema import Column
from distal.tables.table import Table, without

#: The smallest typing schemes have seven loci. A table of whole numbers under chewBBACA's header needs more to be taken
#: for one, unless its loci are named after their FASTA files.
_FEWEST_LOCI, _UNMARKED_LOCI = 7, 100
#: What chewBBACA calls its column of isolates, whose names may be numbers.
_HEADER = "FILE"
_SHORTEST_HASH = 8
#: So many of a table's first rows, and of its columns of text, are looked at.
_SEEN = 200
_SEQUENCE_NAME = re.compile(r"(?:.*[\W_])?(?:seqs?|sequences?|alignment|haplotype)", re.IGNORECASE)
_NUCLEOTIDES, _RESIDUES = re.compile(r"[ACGTUN?-]{4,}", re.IGNORECASE), re.compile(r"[A-Z*.?-]+", re.IGNORECASE)
_NUMBERED = re.compile(r"^[0-9a-f]+$", re.MULTILINE)
#: Words of one length are taken for sequences from this many letters on.
_LONG_WORD = 20


def holds_allele_calls(table: Table) -> bool:
    """Tell whether a frame is an allele caller's output, by chewBBACA's header or by its marks among the calls."""
    names = list(table.dtypes)
    headed = _HEADER in (names[0], getattr(table.labels, "name", None))
    if len(names) < _FEWEST_LOCI and not headed:
        return False
    header = headed and (len(names) > _UNMARKED_LOCI or names[-1].endswith(".fasta"))
    texts = [name for name in names if is_text(table.dtypes[name])][:_SEEN]
    if not header and not texts:
        return False
    first = table.cells.iloc[:1, 1:_SEEN].dropna(axis=1).to_numpy(object).ravel().tolist()
    if 5 * sum(map(is_call, first)) < 4 * len(first):
        return False
    columns = (table.column(name) for name in texts)
    cells = (
        cell
        for column in columns
        if _NUMBERED.search("\n".join(map(str, column.iloc[:_SEEN])))
        for cell in column.iloc[: 50 * _SEEN]
    )
    return header or any(is_marked(cell) for cell in cells if cell != "-")


def _head(table: Table, name: str) -> list[Any]:
    return [cell.strip() if isinstance(cell, str) else cell for cell in table.column(name).iloc[:_SEEN].dropna()]


def _looks_aligned(name: str, cells: list[Any]) -> bool:
    if not cells or not all(isinstance(cell, str) for cell in cells) or any(map(is_marked, cells)):
        return False
    if _SEQUENCE_NAME.fullmatch(name) or all(_NUCLEOTIDES.fullmatch(cell[:1000]) for cell in cells):
        return True
    lengths = set(map(len, cells))
    return len(lengths) == 1 and min(lengths) >= _LONG_WORD and all(_RESIDUES.fullmatch(cell[:1000]) for cell in cells)


def _may_be_sequences(cells: list[Any]) -> bool:
    """Tell whether the only measured column could be read by site: it is text, and neither calls nor fingerprints."""
    if not cells or not all(isinstance(cell, str) for cell in cells) or any(map(is_marked, cells)):
        return False
    lengths = set(map(len, cells))
    return max(lengths) > 1 and (len(lengths) == 1 or not all(map(is_call, cells))) and not tokens.fingerprint(cells)


def settle_genotypes(roles: Roles, has_header: bool) -> list[str]:
    """Settle the roles for a measure of genotypes, and read the alleles. Return the columns that hold hashes."""
    table, hashed = roles.table, list[str]()
    if roles.id is None and roles.free[:1] == [_HEADER] and _HEADER not in roles.claimed:
        roles.id = roles.free.pop(0)
        roles.notes.append(f"Column {_HEADER!r} names the rows, and is not measured: {option('id', _HEADER)}.")
    texts = [name for name in roles.free if name not in roles.claimed and is_text(table.dtypes[name])]
    aligned = [name for name in texts if len(texts) <= _SEEN and _looks_aligned(name, _head(table, name))]
    if len(aligned) == 1:
        sequences = aligned[0]
    elif len(texts) == len(roles.free) == 1 and _may_be_sequences(_head(table, texts[0])):
        sequences = texts[0]
    else:
        roles.table, hashed = called(table, _loci(roles, texts))
        roles.claimed = {*roles.claimed, *hashed}
        roles.settle(True, has_header)
        lone = not roles.fingerprint and len(roles.free) == 1 and roles.free[0] in texts
        if lone and _may_be_sequences(_head(table, roles.free[0])):
            roles.fingerprint = _by_site(roles, roles.free[0])
        return hashed
    roles.free.remove(sequences)
    roles.find_labels(False, has_header)
    roles.carry(roles.free, "since the sequences are measured alone")
    roles.fingerprint, roles.free = _by_site(roles, sequences), [sequences]
    return hashed


def _loci(roles: Roles, texts: list[str]) -> list[str]:
    """Return the columns that may hold alleles: not labels, which may be numbers or hashes too, nor a fingerprint."""
    table, first = roles.table, roles.table.cells.columns[0]
    names = [name for name in roles.free if not may_label(name)]
    if roles.id is None and table.labels is None and first in texts and len(roles.free) > 1:
        cells, beside = (_head(table, name) for name in (first, next(name for name in roles.free if name != first)))
        # A column without a name, or with hashes like its neighbour's, is a locus even if it differs in each row.
        hashes = {len(str(cell)) for cell in cells if len(str(cell)) >= _SHORTEST_HASH}
        like_loci = first == "0" or not hashes.isdisjoint(len(str(cell)) for cell in beside)
        is_locus = any(map(is_marked, cells)) or (like_loci and all(map(is_call, cells)))
        names = without(names, [first] if table.column(first).is_unique and not is_locus else [])
    return [] if len(names) == 1 and tokens.fingerprint(_head(table, names[0])) else names


def _by_site(roles: Roles, name: str) -> Column:
    """Return a column of sequences, whose reading is their alphabet."""
    labels = roles.table.labels if roles.id is None else roles.table.column(roles.id).to_numpy()
    try:
        return Column(name, "nominal", AlignedSequences.of(roles.table.column(name).tolist(), labels).alphabet)
    except DistalError as error:
        fix = f"If column {name!r} holds categories, say {option('types', {name: 'nominal'})}."
        raise DistalError(f"{error} {fix}") from None
