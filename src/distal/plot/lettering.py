"""Users' labels in a figure: never read as mathematics or TeX, and set in whichever installed font has their script."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Annotation, Text

from distal.errors import DistalError, option, warn
from distal.plot.abbreviation import abbreviated

#: matplotlib's font of placeholders. Falling back on it warns for each character, but asking for it by name does not.
_PLACEHOLDERS = "Last Resort High-Efficiency"
#: Type sizes in points: the usual one, and the least that is worth drawing.
SIZE, _MIN_SIZE = 9.0, 3.5
#: The most rows or columns that get tick labels, and the inches allowed for each in a figure that distal sizes.
MAX_TICKS, PITCH = 150, 0.135
#: The most that are named on request. They take 160 inches, and a PDF's page ends at 200.
_MAX_NAMES = 2000
#: For text that hangs from a point. Anchored by its end, it stays in place in an SVG that other fonts draw.
HANGING: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}


def literal(*texts: Text) -> None:
    """Turn off mathtext and TeX for these texts, and add fonts for any characters that their own font lacks."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if added := [name for name in _fonts_wanted(text) if name != _PLACEHOLDERS or _has_placeholders()]:
            text.set_fontfamily([*text.get_fontfamily(), *added])


def _fonts_wanted(text: Text) -> tuple[str, ...]:
    if text.get_text().isascii():
        return ()
    return _fallbacks(findfont(text.get_fontproperties()), frozenset(text.get_text()) - {"\n"})


@cache
def _has_placeholders() -> bool:
    return _PLACEHOLDERS in fontManager.get_font_names()


@contextmanager
def quiet_glyphs() -> Iterator[None]:
    """Silence matplotlib 3.10, which has no font of placeholders and so warns of each character that fonts lack."""
    if _has_placeholders():
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font", UserWarning)
        yield


def tag(ax: Axes, words: str, point: Any, offset: tuple[float, float], **style: Any) -> Annotation:
    """Write words this many typographic points from a point of the data."""
    text = ax.annotate(words, point, offset, textcoords="offset points", **{"fontsize": SIZE - 1, **style})
    literal(text)
    return text


def check_names(count: int, most: int, asked: str = "") -> None:
    """Refuse to write more names than a figure can hold."""
    if count > most:
        raise DistalError(
            f"this figure can hold {most:,} names, not {count:,}. Leave out {asked or option('names', True)}, "
            "or use the report, which names what is under the pointer."
        )


def inches_for(count: int, least: float, page: float, names: bool | None = None) -> float:
    """Return the length along which so many names are legible or, where they are not to be drawn, a `page`."""
    check_names(count if names else 0, _MAX_NAMES)
    if count > MAX_TICKS and not names:
        return page
    return max(least, count * PITCH * max(0.6, min(1, (60 / count) ** 0.3)))


def name_ticks(
    ax: Axes, axis: Literal["x", "y"], labels: Collection[Any], span: float = 1, names: bool | None = None
) -> None:
    """Name every row (or column), the i-th at i + 0.5, or none: as `names` says, or else if they are few and legible.

    `span` is the share of the axis that they take.
    """
    length = ax.bbox.width if axis == "x" else ax.bbox.height
    size = min(SIZE, 0.86 * 72 * length * span / ax.figure.dpi / len(labels))
    named = size >= _MIN_SIZE and len(labels) <= MAX_TICKS if names is None else names
    ticks = ax.xaxis if axis == "x" else ax.yaxis
    shown = abbreviated(labels) if named else []
    ticks.set_ticks(np.arange(len(shown)) + 0.5, shown, **(HANGING if axis == "x" else {}))
    ticks.set_tick_params(length=0, pad=3, labelsize=max(size, _MIN_SIZE))
    literal(*(text for tick in ticks.get_major_ticks() for text in (tick.label1, tick.label2)))


def warn_of_placeholders(axes: Iterable[Axes]) -> None:
    """Warn, once, if some label has characters that no installed font can draw."""
    for text in (text for ax in axes for text in ax.findobj(Text)):
        if _PLACEHOLDERS in _fonts_wanted(text):
            warn(
                f"no installed font has every character of {text.get_text()!r}, so figures show boxes for some. "
                "Save as SVG, whose text the reader's fonts draw; or install a font for that script, such as one of "
                "the Noto family, and delete matplotlib's font cache."
            )
            return


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())


@cache
def _families() -> list[str]:
    """Return the installed families that have an upright, regular face; sans-serif ones first."""
    faces = (face for face in fontManager.ttflist if face.style == "normal" and face.weight in (400, "normal"))
    names = {face.name for face in faces if Path(face.fname).exists() and "lastresort" not in face.name.lower()}
    return sorted(names - {_PLACEHOLDERS}, key=lambda name: ("Sans" not in name, name))


@lru_cache(1024)
def _fallbacks(own: str, characters: frozenset[str]) -> tuple[str, ...]:
    lacking, found = {ord(character) for character in characters} - _characters(own), []
    for family in _families():
        if not lacking:
            break
        if covered := lacking & _characters(findfont(FontProperties(family=[family]))):
            found.append(family)
            lacking -= covered
    return (*found, _PLACEHOLDERS) if lacking else tuple(found)
