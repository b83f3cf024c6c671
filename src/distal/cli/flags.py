"""Between flags and Python values: reading what was typed, and spelling an option as it would be typed."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from distal.errors import DistalError

#: Options whose flag is not just their name.
_FLAGS = {"k": "-k", "n": "-n", "radius": "--within", "metrics": "--metric", "scales": "--scale", "w": "--weights"}
#: A measure's own options, which go through --param.
_PARAMS = frozenset(
    {
        "p",
        "variant",
        "factor",
        "power",
        "base",
        "centre",
        "V",
        "VI",
        "ranges",
        "tree",
        "taxa",
        "totals",
        "positions",
        "sphere_radius",
        "normalize",
        "alphabet",
    }
)


def as_flag(name: str, value: object) -> str:
    """Spell an option for pasting into a shell; `...` stands for no value.

    >>> as_flag("keep", ["a", "b c"]), as_flag("p", 3), as_flag("k", range(2, 9)), as_flag("header", 0)
    ("--keep a --keep 'b c'", '--param p=3', '-k 2..8', '--no-header')
    """
    if name in _PARAMS:
        return f"--param {name}" if value is ... else f"--param {shlex.quote(f'{name}={_typed(value)}')}"
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is ... or value is True:
        return flag
    if value is False or (name == "header" and value == 0):
        return f"--no-{flag[2:]}"
    if isinstance(value, Mapping) and name == "scale":
        from distal.tables.scale_option import OTHERS

        words = [_typed(steps) if key == OTHERS else f"{key}={_typed(steps)}" for key, steps in value.items()]
    elif isinstance(value, Mapping):
        words = [
            f"{key}={'<'.join(map(str, v)) if isinstance(v, list | tuple) else _typed(v)}" for key, v in value.items()
        ]
    elif isinstance(value, list | tuple) and name in ("keep", "na", "verbatim"):
        words = list(map(str, value))
    else:
        words = [_typed(value)]
    return " ".join(f"{flag} {shlex.quote(word)}" for word in words)


def _typed(value: object) -> str:
    if isinstance(value, range):
        return f"{value[0]}..{value[-1]}" if value.step == 1 and value else _typed(list(value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return ",".join(map(_typed, value)) if isinstance(value, list | tuple) else str(value)


def split(values: Iterable[str] | None) -> list[str]:
    """Return the items of a flag that may be repeated, or hold several with commas between."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def pairs(name: str, values: Iterable[str] | None, example: str) -> dict[str, str]:
    """Read NAME=VALUE items. A comma ends an item only before another NAME=, so either side may hold commas.

    >>> pairs("param", ["p=3,V=1,2", "mass, g=0"], "")
    {'p': '3', 'V': '1,2', 'mass, g': '0'}
    """
    found: dict[str, str] = {}
    for value in values or ():
        if "=" not in value:
            raise DistalError(f"{as_flag(name, value)} needs a name and a value, as in --{name} {example}.")
        for key, given in re.findall(r"([^=]*)=(.*?)(?:,(?=[^,=]+=)|$)", value, re.DOTALL):
            if (first := found.setdefault(key.strip(), given.strip())) != given.strip():
                raise DistalError(
                    f"--{name} gives {key.strip()!r} two values, {first!r} and {given.strip()!r}. Give one of them."
                )
    return found


def number(name: str, text: str) -> float:
    """Read a flag's number, as an integer if it is written as one."""
    try:
        return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)
    except ValueError:
        raise DistalError(f"{text!r} in {as_flag(name, ...)} is not a number. Write one such as 2 or 0.5.") from None


def weights(values: list[str] | None) -> Any:
    """Read "variance", a weight for each column, or weights by name."""
    if not values or [value.lower() for value in values] == ["variance"]:
        return "variance" if values else None
    if any("=" in value for value in values):
        return {column: number("weights", text) for column, text in pairs("weights", values, "age=2").items()}
    return [number("weights", text) for text in split(values)]


def scale(values: list[str] | None) -> list[str] | dict[str, list[str]] | None:
    """Read scalings for all columns, for some by name, or both.

    >>> scale(["log1p,range"]), scale(["spend=log1p,zscore", "range"])
    (['log1p', 'range'], {'*': ['range'], 'spend': ['log1p', 'zscore']})
    >>> scale(["age>=65=range,x=log", "mass, g=log"])
    {'age>=65': ['range'], 'x': ['log'], 'mass, g': ['log']}
    """
    from distal.tables.scale_option import OTHERS

    others = split(value for value in values or () if "=" not in value)
    own: dict[str, list[str]] = {}
    for value in (value for value in values or () if "=" in value):
        # No step has an equals sign in its name, so a column may, as in "age>=65=range".
        if not (items := re.findall(r"(.+?)=([\w ]+(?:,[\w ]+)*)(?:,(?=[^,]+=)|$)", value, re.DOTALL)):
            raise DistalError(
                f"{as_flag('scale', value)} needs a column and its steps, as in --scale spend=log1p,zscore."
            )
        for column, steps in items:
            own.setdefault(column.strip(), []).extend(split([steps]))
    if not own:
        return others or None
    return ({OTHERS: others} if others else {}) | own


def types(values: list[str] | None) -> dict[str, Any] | None:
    """Read columns' types; levels with < between them make an ordinal."""
    given = pairs("types", values, "zip=nominal").items()
    return {
        name: [level.strip() for level in text.split("<")] if "<" in text else text.lower() for name, text in given
    } or None


def params(values: list[str] | None) -> dict[str, Any]:
    """Read a measure's own options: numbers, lists of them, JSON or words.

    >>> params(["p=inf", "V=1,2.5", "variant=absolute", "centre=False"])
    {'p': inf, 'V': [1, 2.5], 'variant': 'absolute', 'centre': False}
    """
    return {name: _value(text) for name, text in pairs("param", values, "p=3").items()}


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(f"[{text}]" if "," in text and not text.startswith("[") else text.lower())
    with suppress(ValueError):
        return float(text)
    return text


def cutoffs(texts: list[str] | None) -> float | list[float] | None:
    """Read --cutoff. A comma may be a decimal mark, so it does not separate two.

    >>> cutoffs(["0.5"]), cutoffs(["4", "7"])
    (0.5, [4.0, 7.0])
    """
    distances = []
    for text in texts or ():
        try:
            distances.append(float(text))
        except ValueError:
            fix = "Give a number, as --cutoff 0.5, and repeat the flag for several."
            raise DistalError(f"{as_flag('cutoff', text)} is not a distance. {fix}") from None
    return distances[0] if len(distances) == 1 else distances or None


def counts(text: str | None) -> int | range | list[int] | None:
    """Read -k.

    >>> counts("4"), counts("2..8"), counts("2,4")
    (4, range(2, 9), [2, 4])
    """
    if text is None:
        return None
    if (span := re.fullmatch(r"(\d{1,9}) *(?:\.\.|-|:) *(\d{1,9})", text)) and int(span[1]) <= int(span[2]):
        return range(int(span[1]), int(span[2]) + 1)
    if re.fullmatch(r"\d{1,9}(,\d{1,9})*", text):
        return [int(count) for count in text.split(",")] if "," in text else int(text)
    raise DistalError(f"{as_flag('k', text)} is not a number of clusters. Give one, as -k 4, or a range, as -k 2..8.")
