"""A tree as Newick text."""

import re
from collections.abc import Sequence

from distal.engine.source import Floats

#: Names that need no quotes. Readers turn a bare underscore into a space, and some take a bare number for a support.
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9.-]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def quoted(name: str) -> str:
    """Return a name as a Newick label. The format has no way to hold a control character, which becomes a space.

    >>> print(quoted("Ohio"), quoted("Hawai'i (US)"))
    Ohio 'Hawai''i (US)'
    """
    return name if _PLAIN.fullmatch(name) else "'" + _CONTROL.sub(" ", name).replace("'", "''") + "'"


def newick(linkage: Floats, names: Sequence[str]) -> str:
    """Return the tree with each branch as long as the difference in height of its ends."""
    n, merges = len(names), linkage.tolist()
    heights = [0.0] * n + linkage[:, 2].tolist()
    words: list[str] = []
    ahead: list[int | str] = [";", 2 * n - 2]
    while ahead:
        node = ahead.pop()
        if isinstance(node, str):
            words.append(node)
        elif node < n:
            words.append(quoted(names[node]))
        else:
            left, right, top = int(merges[node - n][0]), int(merges[node - n][1]), heights[node]
            ahead += [f":{top - heights[right]!r})", right, f":{top - heights[left]!r},", left, "("]
    return "".join(words)
