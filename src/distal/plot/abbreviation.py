"""Long labels cut to fit a figure, so that labels which differ still look different."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from distal.analysis.wording import printable

#: Characters that are kept before the first one that tells two labels apart, so that it is read in its word.
_CONTEXT = 4


def shortened(label: Any, most: int = 40) -> str:
    """Return a label on one line. A long one loses its middle, since labels often differ only at the end.

    >>> shortened("a rather long name, part 2", 12)
    'a rathe…rt 2'
    """
    text, tail = printable(label), most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def abbreviated(labels: Iterable[Any], most: int = 40) -> list[str]:
    """Shorten labels that are shown together. Any that would then look alike keep the part in which they differ.

    Labels that differ in many places far apart may come out longer than `most`.

    >>> abbreviated([f"Samples from the {side} bank of the river" for side in ("left", "right")], 24)
    ['Sample…the left ba…river', 'Sample…the right b…river']
    """
    texts = [printable(label) for label in labels]
    stubs = {text: shortened(text, most) for text in texts}
    # For each label, the places at which it parts from those that it has looked like.
    partings: dict[str, list[int]] = defaultdict(list)
    while clashes := _clashes(stubs):
        for alike in clashes:
            place = _shared_start(min(alike), max(alike))
            for text in alike:
                repeated = place in partings[text]
                partings[text].append(place)
                stubs[text] = text if repeated or len(text) <= most else _excerpt(text, partings[text], most)
    return [stubs[text] for text in texts]


def _clashes(stubs: dict[str, str]) -> list[list[str]]:
    owners = defaultdict(list)
    for text, stub in stubs.items():
        owners[stub].append(text)
    return [texts for texts in owners.values() if len(texts) > 1]


def _shared_start(first: str, last: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))


def _excerpt(text: str, places: list[int], most: int) -> str:
    """Return the two ends of a text and a stretch round each place, with an ellipsis for each part left out."""
    head, tail = most // 4, most // 4 - 1
    stretch = max(_CONTEXT + 3, (most - head - tail - 1) // len(places) - 1)
    kept = {*range(head), *range(len(text) - tail, len(text))}
    kept.update(at for place in places for at in range(place - _CONTEXT, place - _CONTEXT + stretch))
    return "".join(letter if at in kept else "…" * (at - 1 in kept) for at, letter in enumerate(text))
