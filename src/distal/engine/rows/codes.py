"""Rows of codes, such as nucleotides or allele numbers, measured as planes of bits.

Two codes differ where any of their planes does, so one count of bits compares a word's worth of columns. Columns in
which no two rows differ, which are nearly all the sites of an outbreak's genomes, are left out first.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from distal import tuning
from distal.engine.formula_tiles import FormulaTiles, Operand, Side
from distal.engine.options import Options
from distal.engine.rows.checks import Facts
from distal.engine.rows.fitted import Fitted
from distal.engine.rows.held import HeldRows
from distal.engine.sweep import run_spans
from distal.engine.tiles import Tiles
from distal.errors import DistalError, named, option
from distal.formulas.measure import Measure
from distal.pairwise.plan import code_plan
from distal.tables.aligned_sequences import AlignedSequences
from distal.tables.bit_planes import BitPlanes
from distal.tables.table import Table, row_blocks


def _in_blocks(pack: Callable[[slice], None], planes: BitPlanes, nanoseconds: float, options: Options) -> None:
    """Pack all rows on the threads, in blocks that stay in cache. `nanoseconds` is for one value."""

    def part(span: range) -> None:
        for block in row_blocks((len(span), planes.n_columns), cells=tuning.PLANE_BLOCK_CELLS):
            pack(slice(span.start + block.start, min(span.start + block.stop, span.stop)))

    if len(planes):
        run_spans(part, len(planes), nanoseconds * planes.n_columns, options)


def admitted_sequences(values: Any, fitted: Fitted, options: Options, labels: Any) -> tuple[BitPlanes, Facts]:
    """Return aligned sequences as the engine holds them, read in the alphabet of the fitted ones, and their facts."""
    measure, first = fitted.measure, values if fitted.origin is None else fitted.origin
    if not all(isinstance(rows, AlignedSequences | BitPlanes) for rows in (values, first)):
        raise DistalError("one table holds aligned sequences, and the other does not. Give both as sequences.")
    if not measure.compares_codes:
        raise DistalError(
            f"{measure.name} cannot measure the letters of aligned sequences. Count their differences with "
            f"{option('metric', 'mismatches')}, or take their share with {option('metric', 'hamming')}."
        )
    planes = values
    if isinstance(values, AlignedSequences):
        # RNA has the codes of DNA, so each can be compared with the other.
        inferred = "rna" if {values.alphabet, first.alphabet} == {"dna", "rna"} else first.alphabet
        sequences = replace(values, alphabet=measure.params.get("alphabet") or inferred)
        planes = sequences.blank_planes()
        _in_blocks(lambda rows: sequences.pack(planes, rows), planes, 0.5, options)
    gapped = np.flatnonzero(planes.present() < planes.n_columns)
    if len(gapped) and options.missing == "raise":
        raise DistalError(
            f"there are gaps or unknown letters in {named('row', gapped, labels)}. Compare the sites that both rows "
            f"have with {option('missing', 'pairwise')}."
        )
    return planes, Facts(2 ** (planes.packed.shape[1] - 1) - 1, 0, 1, bool(len(gapped)))


def refuse_rounded_codes(table: Table, measure: Measure) -> None:
    """Refuse, before they are narrowed to float32, codes that it could not tell apart."""
    if table.cells.dtype.kind in "iuf":
        fix = f"is too large a code for {measure.name} to tell from the next in float32. Leave out {option('dtype')}."
        table.refuse(lambda values: (values > 2**24) | (values < -(2**24)), fix)


def _number_planes(rows: HeldRows, low: int, depth: int) -> BitPlanes | None:
    """Return the rows less `low` as planes, or None unless all are whole numbers."""
    planes, fractions = BitPlanes.blank(len(rows), rows.fitted.n_columns, depth), list[slice]()

    def pack(block: slice) -> None:
        values = np.fmax(rows.values[block], low, dtype=np.float64)
        if fractions or (np.rint(values) != values).any():
            fractions.append(block)
            return
        codes = (values - low).astype(np.uint32)
        octets = [(codes >> shift).astype(np.uint8) for shift in range(0, depth, 8)]
        planes.fill(block, [octets[bit // 8] & (1 << bit % 8) for bit in range(depth)], ~np.isnan(rows.values[block]))

    _in_blocks(pack, planes, 5, rows.options)
    return None if fractions else planes


def _as_planes(x: HeldRows, y: HeldRows) -> tuple[BitPlanes, BitPlanes] | None:
    """Return both sides as planes, if they are such, or are whole numbers that repay packing."""
    if isinstance(y.values, BitPlanes):
        return x.values, y.values
    facts, dense = x.facts.joined(y.facts), isinstance(x.values, np.ndarray) and isinstance(y.values, np.ndarray)
    few = min(len(x), len(y)) < tuning.PLANE_ROWS or y.fitted.n_columns < tuning.PLANE_COLUMNS
    if few or not dense or not -(2**31) < facts.low <= facts.high < 2**32 + min(facts.low, 0) - 1:
        return None
    low = min(int(np.floor(facts.low)), 0)
    depth = max(1, int(facts.high - low).bit_length())

    def packed(rows: HeldRows) -> BitPlanes | None:
        return rows.remembered(("planes", low, depth), lambda: _number_planes(rows, low, depth))

    return None if (first := packed(x)) is None or (second := packed(y)) is None else (first, second)


def _varying(x: HeldRows, y: HeldRows, first: BitPlanes, second: BitPlanes) -> tuple[BitPlanes, BitPlanes]:
    """Return both sides without the columns in which all their values agree, if that saves more than it costs."""
    pairs_per_row = len(x) * len(y) / (len(x) + len(y))
    if pairs_per_row < tuning.PLANE_GATHER_PAIRS / 100:
        return first, second
    columns = second.varying(*([] if x is y else [first]))
    if len(columns) * tuning.PLANE_GATHER_PAIRS >= (second.n_columns - len(columns)) * pairs_per_row:
        return first, second
    narrow = second.columns_at(columns)
    return narrow if x is y else first.columns_at(columns), narrow


def code_tiles(x: HeldRows, y: HeldRows) -> Tiles | None:
    """The route for a measure that only asks whether two values are equal, on rows of codes without weights."""
    fitted = y.fitted
    if not y.measure.compares_codes or fitted.weights is not None or (sides := _as_planes(x, y)) is None:
        return None
    first, second = sides
    gaps, constants = x.facts.gaps or y.facts.gaps, fitted.constants()
    # Two rows share at least the columns that they have between them, less the number of columns.
    fewest = sum(
        rows.remembered("fewest", lambda planes=planes: planes.present().min(initial=planes.n_columns))  # type: ignore[misc]
        for rows, planes in ((x, first), (y, second))
    )
    plan = code_plan(
        y.measure, y.dtype.itemsize, second.packed.shape[1] - 1, gaps, fewest - fitted.n_columns < fitted.min_overlap
    )
    if len(plan.sums()) == 1 and len(x):  # Only a count of the shared columns would need the constant ones.
        first, second = y.remembered("varying", lambda: _varying(x, y, *sides)) if x is y else _varying(x, y, *sides)

    def side(planes: BitPlanes) -> Side:
        words: Any = np.ascontiguousarray(planes.packed[:, : plan.planes]).view(f"u{plan.size}")
        return Side(len(planes), Operand(words.reshape(len(planes), plan.planes * words.shape[2])))

    columns = side(second)
    rows = columns if x is y else side(first)
    return FormulaTiles(plan, rows, columns, second.packed.shape[2] // plan.size, constants, y.options)
