"""Aligned sequences of nucleotides or amino acids, at a byte for each site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from distal import tuning
from distal.errors import DistalError, named
from distal.formulas.mismatches import ALPHABETS
from distal.tables.bit_planes import BitPlanes

#: The bits of ASCII that tell an alphabet's letters apart, and are the same in both cases. T and U share theirs.
_TELLING_BITS = {"dna": (1, 2), "rna": (1, 2), "protein": (0, 1, 2, 3, 4), "symbols": (0, 1, 2, 3, 4, 6)}
_LOWER_CASE = 0x20
#: The alphabet is judged from about this many letters, spread over the rows and the sites.
_SAMPLED_LETTERS = 50_000
#: A third of a protein's residues have letters that are no code for nucleotides. So this many sites without one are
#: nucleotides, however many of them are ambiguous; and with more than this share they are not.
_TELLING_SITES, _STRAY_SHARE = 40, 0.1
_DESCRIPTIONS = {
    "dna": "DNA, in which anything but A, C, G and T is a gap",
    "rna": "RNA, in which T counts as U, and anything else but A, C and G is a gap",
    "protein": "amino acids, among which B, J, X, Z and anything but a letter is a gap",
    "symbols": "symbols, among which anything but a letter or a digit is a gap",
}


@dataclass(frozen=True, eq=False)
class AlignedSequences:
    """Sequences of one length, as a table with a column for each site.

    >>> rows = AlignedSequences.of(["ACGT", "ac-N"])
    >>> rows.alphabet, rows.unpacked()[1].tolist()
    ('dna', [0.0, 1.0, nan, nan])
    """

    #: Rows by sites, in ASCII and as they were typed.
    packed: NDArray[np.uint8]
    alphabet: str

    @classmethod
    def of(cls, texts: Sequence[Any], labels: Any = None, alphabet: str | None = None) -> Self:
        """Take a string or bytes for each row. `labels` names the rows in errors."""
        return cls.streamed(texts, len(texts), labels, alphabet)

    @classmethod
    def streamed(cls, texts: Iterable[Any], count: int, labels: Any = None, alphabet: str | None = None) -> Self:
        """Take `count` sequences in turn, so that a second copy of them all is never held."""
        packed, sites = np.empty((0, 0), np.uint8), 0
        for row, text in enumerate(texts):
            text = text.strip() if isinstance(text, (str, bytes)) else ""
            if not text or not text.isascii():
                fault = "has a character that is not ASCII" if text else "is empty or not text"
                raise DistalError(f"the sequence in {named('row', [row], labels)} {fault}. Mend or remove the row.")
            if len(text) != (sites := sites or len(text)):
                raise DistalError(
                    f"the sequences differ in length: {named('row', [row], labels)} has {len(text):,} sites, and "
                    f"{named('row', [0], labels)} has {sites:,}. Sites are compared by position, so align the "
                    "sequences first."
                )
            if not row:
                packed = np.empty((count, sites), np.uint8)
                letters = packed.reshape(-1).data
            letters[row * sites : (row + 1) * sites] = text.encode() if isinstance(text, str) else text
        return cls(packed, alphabet or likely_alphabet(packed))

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows by sites."""
        return self.packed.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type in which the rows are measured, unless another is asked for."""
        return np.dtype(np.float64)

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return replace(self, packed=self.packed[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self.unpacked(), dtype)

    def columns_at(self, positions: NDArray[np.intp]) -> Self:
        """Return some of the sites."""
        return replace(self, packed=self.packed.take(positions, axis=1))

    def blank_planes(self) -> BitPlanes:
        """Return room for these rows as planes of bits, which `pack` fills."""
        return BitPlanes.blank(len(self), self.shape[1], len(_TELLING_BITS[self.alphabet]), self.alphabet)

    def pack(self, planes: BitPlanes, rows: slice) -> None:
        """Write some of the rows into their planes."""
        lower = self.packed[rows] | _LOWER_CASE
        known = np.zeros(lower.shape, bool)
        for letter in ALPHABETS[self.alphabet].lower().encode():
            known |= lower == letter
        planes.fill(rows, [lower & (1 << bit) for bit in _TELLING_BITS[self.alphabet]], known)

    def planes(self) -> BitPlanes:
        """Return the rows as planes of bits."""
        planes, step = self.blank_planes(), max(1, tuning.PLANE_BLOCK_CELLS // self.shape[1])
        for start in range(0, len(self), step):
            self.pack(planes, slice(start, start + step))
        return planes

    def unpacked(self) -> NDArray[np.float32]:
        """Return a number for each letter, and NaN for each gap."""
        return self.planes().unpacked()


def strings_in(data: Any) -> list[Any] | None:
    """Return the items of a flat list or array, a Series or a frame of one column, if the first is a string."""
    shape: tuple[int, ...] = (len(data),) if isinstance(data, list | tuple) else getattr(data, "shape", ())
    if len(shape) == 2 and shape[1] == 1 and hasattr(data, "columns"):
        data = data[next(iter(data.columns))]
    elif len(shape) != 1:
        return None
    return list(data) if isinstance(next(iter(data), None), str | bytes) else None


def described(alphabet: str) -> str:
    """Say what an alphabet's sequences are, and what is a gap in them."""
    return _DESCRIPTIONS[alphabet]


def likely_alphabet(letters: NDArray[np.uint8]) -> str:
    """Tell from a sample of their letters what kind of sequences these are."""
    step = max(1, int((letters.size / _SAMPLED_LETTERS) ** 0.5))
    rows = letters[:: min(step, max(1, len(letters) // 16))]
    sample = rows[:, :: max(1, rows.size // _SAMPLED_LETTERS) | 1]
    counts = np.bincount(sample.ravel() | _LOWER_CASE, minlength=256)

    def count(characters: str) -> int:
        return int(counts[list(characters.lower().encode())].sum())

    # N and X mark unknown sites in either kind of sequence, so they are no evidence.
    evidence = count(ALPHABETS["symbols"]) - count("NX")
    if count("0123456789") > _STRAY_SHARE * evidence:
        return "symbols"
    plain = 2 * count("ACGTU") >= evidence
    if count("EFIJLOPQZ") > _STRAY_SHARE * evidence or not (plain or letters.shape[1] >= _TELLING_SITES):
        return "protein"
    return "rna" if count("U") > count("T") else "dna"
