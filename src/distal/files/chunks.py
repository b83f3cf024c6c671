"""A Zarr array while it is written: chunks first, and last the metadata, without which no reader takes it for one.

Distances hardly compress, so a chunk is a file of its plain bytes. Until the end, the folder has a mark: a folder named
after the run, in which chunks are drafted. A run that finds its own mark resumes.
"""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from distal.engine.source import Floats
from distal.errors import DistalError, warn
from distal.files.atomic import check_writable


def marks(folder: Path) -> list[Path]:
    """Return what shows a folder to be an unfinished store."""
    return list(folder.glob("unfinished-" + "[0-9a-f]" * 32))


def _is_array(folder: Path) -> bool:
    import zarr

    try:
        zarr.open_array(folder, mode="r")
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return True


def _beside(target: Path) -> Path:
    return target.with_name(f"{target.name}.unfinished")


def check_folder(path: str | os.PathLike[str]) -> Path:
    """Return the folder that a store at `path` would replace, or refuse to lose what is there."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    for folder in (target, _beside(target)):
        if not folder.exists():
            check_writable(path if folder == target else folder)
        elif not folder.is_dir() or not (marks(folder) or _is_array(folder) or not os.listdir(folder)):
            raise DistalError(f"cannot write {str(folder)!r}: it exists, and is no Zarr array. Choose another name.")
    return target


def strips(block: Floats) -> Iterator[tuple[int, Floats]]:
    """Yield runs of a block's rows, contiguous, each with its first position. Transposing so few stays in cache."""
    for top in range(0, len(block), 32):
        yield top, np.ascontiguousarray(block[top : top + 32])


@dataclass(frozen=True)
class Chunks:
    """The chunks of one run."""

    mark: Path
    shape: tuple[int, int]
    chunk: tuple[int, int]
    dtype: np.dtype[Any]

    @classmethod
    def towards(cls, target: Path, shape: tuple[int, int], side: int, dtype: np.dtype[Any], run: str) -> Self:
        """Plan to write in place or, if a whole array is there, beside it."""
        folder = _beside(target) if not marks(target) and _is_array(target) else target
        return cls(folder / f"unfinished-{run}", shape, (min(side, shape[0]), min(side, shape[1])), dtype)

    @property
    def folder(self) -> Path:
        return self.mark.parent

    @property
    def size(self) -> int:
        """The bytes in a chunk."""
        return self.chunk[0] * self.chunk[1] * self.dtype.itemsize

    @property
    def count(self) -> int:
        """The chunks in the whole array."""
        return -(-self.shape[0] // self.chunk[0]) * -(-self.shape[1] // self.chunk[1])

    @property
    def under_way(self) -> bool:
        """Whether this process sees the run's folder, and may write there."""
        return os.access(self.mark, os.W_OK)

    def written(self) -> set[tuple[int, int]]:
        """Return the chunks that the folder has, of whichever run."""
        paths = (path for path in self.folder.glob("c/*/*") if (path.parent.name + path.name).isdecimal())
        return {(int(path.parent.name), int(path.name)) for path in paths if path.stat().st_size == self.size}

    def begin(self) -> set[tuple[int, int]]:
        """Return the chunks that this run wrote before it was stopped. Those of any other run are removed."""
        if self.under_way:
            return self.written()
        # The mark of no run keeps the folder known as unfinished, and stops any other run that still writes there.
        void = self.folder / f"unfinished-{0:032}"
        others = [mark for mark in marks(self.folder) if mark != void]
        void.mkdir(parents=True, exist_ok=True)
        if others and (self.folder / "c").exists():
            warn(f"the unfinished {str(self.folder)!r} is of other rows or options, so it is written afresh.")
        for path in dict.fromkeys([*others, *self.folder.iterdir()]):
            if path != void:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        void.rename(self.mark)
        return set()

    def put(self, i: int, j: int, block: Floats) -> None:
        """Write a chunk, which is whole once it has its name."""
        draft, path = self.mark / os.urandom(8).hex(), self.folder / "c" / str(i) / str(j)
        with draft.open("wb") as file:
            for _, strip in strips(block):
                spare = self.chunk[1] - strip.shape[1]
                file.write((np.pad(strip, ((0, 0), (0, spare))) if spare else strip).data)
            file.truncate(self.size)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def finish(self, target: Path, attributes: dict[str, Any]) -> None:
        """Make the folder an array, and put it in the target's place."""
        import zarr

        if not self.under_way or len(self.written()) != self.count:
            raise DistalError(f"something else changed {str(self.folder)!r} while it was written. Write it again.")
        (self.folder / "zarr.json").unlink(missing_ok=True)
        layout: dict[str, Any] = {"shape": self.shape, "chunks": self.chunk, "dtype": self.dtype, "fill_value": np.nan}
        zarr.create_array(self.folder, **layout, compressors=None, zarr_format=3, attributes=attributes)
        shutil.rmtree(self.mark)
        if self.folder != target:
            old = target.rename(target.with_name(f".distal-{os.urandom(6).hex()}"))
            self.folder.rename(target)
            shutil.rmtree(old)
