"""Rows of bits, packed."""

from binascii import unhexlify
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from distal.errors import DistalError, named


@dataclass(frozen=True, eq=False)
class Bits:
    """Rows of bits, such as molecular fingerprints, packed eight to a byte as `numpy.packbits` does.

    Parameters
    ----------
    packed : uint8 array
        Rows by bytes, the first bit highest.
    n_bits : int
        The number of bits in a row. Any later bits of the last byte must be 0.

    Examples
    --------
    >>> bits = Bits.from_hex(["f0", "3c"])
    >>> bits.shape
    (2, 8)
    >>> bits.unpacked()[1].astype(int)
    array([0, 0, 1, 1, 1, 1, 0, 0])
    """

    packed: NDArray[np.uint8]
    n_bits: int

    def __post_init__(self) -> None:
        packed, n_bits = self.packed, self.n_bits
        if not isinstance(packed, np.ndarray) or packed.ndim != 2 or packed.dtype != np.uint8:
            raise DistalError(
                "packed bits are a two-dimensional uint8 array. Pack them with numpy.packbits(rows, axis=1)."
            )
        if not isinstance(n_bits, Integral) or -(-n_bits // 8) != packed.shape[1]:
            raise DistalError(
                f"n_bits={n_bits} does not fit rows of {packed.shape[1]} bytes, which hold up to {8 * packed.shape[1]} "
                "bits. Give the number of bits that were packed."
            )
        if n_bits % 8 and (stray := np.flatnonzero(packed[:, -1] & ((1 << int(-n_bits % 8)) - 1))).size:
            raise DistalError(
                f"bits are set past the first {n_bits} in {named('row', stray)}. "
                "Check n_bits, and pack with bitorder='big', NumPy's default."
            )
        object.__setattr__(self, "packed", np.ascontiguousarray(packed))

    @classmethod
    def from_packed(cls, uint8_rows: ArrayLike, n_bits: int | None = None) -> Self:
        """Take rows of bytes, the first bit highest. Bits past `n_bits` in the last byte must be 0."""
        packed = np.asarray(uint8_rows)
        return cls(packed, 8 * sum(packed.shape[1:]) if n_bits is None else n_bits)

    @classmethod
    def from_hex(cls, strings: Iterable[str], labels: Any = None) -> Self:
        """Take a hexadecimal string a row, four bits to a digit. `labels` names the rows in errors."""
        texts = [] if isinstance(strings, str) else [text.strip() if isinstance(text, str) else "" for text in strings]
        if not texts:
            raise DistalError("there are no fingerprints. Give a sequence of hexadecimal strings, one a row.")
        digits, rows = len(texts[0]), []
        for position, text in enumerate(texts):
            if not text or len(text) != digits:
                raise DistalError(
                    f"the fingerprint in {named('row', [position], labels)} "
                    + (f"has {len(text)} digits, and the first has {digits}" if text else "is empty or not text")
                    + ". Mend or remove the row."
                )
            try:
                rows.append(unhexlify(text + "0" * (digits % 2)))
            except ValueError:
                raise DistalError(
                    f"the fingerprint in {named('row', [position], labels)} is not hexadecimal. Use only 0-9 and a-f."
                ) from None
        return cls(np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1), 4 * digits)

    @classmethod
    def from_dense(cls, rows: ArrayLike) -> Self:
        """Pack a two-dimensional array, or a list of rows; any value but 0 is a set bit.

        Examples
        --------
        >>> Bits.from_dense([[1, 0, 1], [0, 0, 2]]).packed.tolist()
        [[160], [32]]
        """
        bits = np.asarray(rows, dtype=bool)
        if bits.ndim != 2:
            raise DistalError(f"bits are rows by columns, but these have the shape {bits.shape}. Give a list of rows.")
        return cls(np.packbits(bits, axis=1), bits.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        """Rows by bits."""
        return len(self.packed), self.n_bits

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(np.atleast_2d(self.packed[rows]), self.n_bits)

    def unpacked(self) -> NDArray[np.bool_]:
        """Return the rows as a bool array."""
        return np.unpackbits(self.packed, axis=1, count=self.n_bits).view(np.bool_)
