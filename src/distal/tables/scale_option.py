"""The option `scale`: one list of steps for all columns, or a list for each, and the order in which they are taken."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, option, unknown
from distal.formulas.measure import number
from distal.tables.scaling import ALONG_ROWS, AUTO, SCALES

Steps = tuple[str, ...]
#: The option as checked.
Scale = Steps | dict[str, Steps]
#: In a scaling by column, the key for all the columns that are not named.
OTHERS = "*"
#: Past this many columns with steps of their own, `choices` says `auto` and does not list them.
_MAX_SPELLED_OUT = 20


def _steps(given: Any) -> Steps:
    names = () if given is None else given if isinstance(given, list | tuple) else [given]
    for name in names:
        if not isinstance(name, str) or name.lower() not in SCALES:
            raise unknown("scaling", name, SCALES)
    steps = tuple(name.lower() for name in names if name.lower() != "none")
    if AUTO in steps and len(steps) > 1:
        raise DistalError(f"{AUTO!r} chooses all of a column's steps, so it cannot be one of several. Give it alone.")
    return steps


def checked_scale(scale: Any) -> Scale:
    """Check `scale`, and return its steps in order.

    >>> checked_scale(["ZScore", "shift"]), checked_scale("none"), checked_scale({"spend": "log1p"})
    (('zscore', 'shift'), (), {'spend': ('log1p',)})
    """
    if isinstance(scale, Mapping):
        return {str(name): _steps(steps) for name, steps in scale.items()}
    return _steps(scale)


def scale_names(scale: Any) -> Steps:
    """Check `scale`, and name its steps. Of a scaling by column, each is named once, with the last steps last."""
    if not isinstance(checked := checked_scale(scale), dict):
        return checked
    from_end = sorted((at - len(steps), name) for steps in checked.values() for at, name in enumerate(steps))
    return tuple(dict.fromkeys(name for _, name in from_end))


def taken_pseudocount(scale: Scale | None, options: dict[str, Any]) -> float:
    """Take `pseudocount` out of the options, if the scaling is what it is for."""
    if "clr" not in scale_names(scale):
        return 0
    return number("pseudocount", options.pop("pseudocount", 0), zero=True)


def as_option(scale: Scale) -> Any:
    """Return a checked scaling as a user would write it."""
    if isinstance(scale, dict):
        return {name: as_option(steps) for name, steps in scale.items()}
    return list(scale) if len(scale) > 1 else scale[0] if scale else "none"


def by_column(scale: Scale, names: Sequence[Any], scalable: NDArray[np.intp]) -> list[Steps]:
    """Return the steps of each of the `scalable` columns among those that are measured."""
    if not isinstance(scale, dict):
        return [scale] * len(scalable)
    from distal.tables.roles import find_columns

    texts, own = list(map(str, names)), dict[str, Steps]()
    found, allowed = find_columns(scale, texts), {texts[at] for at in scalable}
    for name, steps in scale.items():
        if name not in found and name != OTHERS:
            raise unknown(f"measured column in {option('scale')}:", name, texts)
        if name in found and steps and found[name] not in allowed:
            raise DistalError(
                f"column {found[name]!r} is compared by its levels, so it cannot be scaled. To change how much it "
                f"counts, use {option('weights', {found[name]: 2})}."
            )
        if name in found:
            own[found[name]] = steps
    others = () if OTHERS in found else scale.get(OTHERS, ())
    return [own.get(texts[at], others) for at in scalable]


def spelled_out(steps: list[Steps], names: Sequence[Any], asked: Scale) -> Scale:
    """Return the shortest scaling that gives these columns these steps, or the one `asked` for if that is long."""
    if len(counts := Counter(steps)) <= 1:
        return steps[0] if steps else ()
    texts = list(map(str, names))
    # The plainest steps stand for the others, so that the option names the columns that were treated specially.
    usual = max(counts, key=lambda each: (each[-1:] == ("zscore",) and "log" not in each, counts[each]))
    own = {name: each for name, each in zip(texts, steps, strict=True) if each != usual}
    return asked if len(own) > _MAX_SPELLED_OUT or OTHERS in texts else {OTHERS: usual} | own


def stages(steps: list[Steps], scalable: NDArray[np.intp]) -> list[tuple[str, NDArray[np.intp], bool]]:
    """Return each scaling to learn in turn, the positions of its columns, and whether it is the last for them.

    Columns share a pass over the table where they have the same step equally far from the end of their lists.
    """
    groups: dict[Steps, list[int]] = {}
    for at, each in zip(scalable.tolist(), steps, strict=True):
        groups.setdefault(each, []).append(at)
    passes: dict[tuple[int, str], list[int]] = {}
    for each, columns in groups.items():
        for position, name in enumerate(each):
            passes.setdefault((position - len(each), name), []).extend(columns)
    for name in ALONG_ROWS:
        if len({len(each) - each.index(name) for each in groups if name in each}) > 1:
            raise DistalError(
                f"{name!r} works along each row, on all the columns that name it at once. Give them the same steps."
            )
    return [(name, np.sort(passes[left, name]), left == -1) for left, name in sorted(passes)]
