"""A tree as Newick text."""

import re
from collections.abc import Sequence

from distal.engine.source import Floats

#: Labels that go unquoted. R's ape and ete3 keep quotes as part of a label, so they are used only where needed.
_PLAIN = re.compile(r"[\w.-]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def quoted(name: str) -> str:
    """Return a name as a Newick label. The format has no way to hold a control character, which becomes a space.

    >>> print(quoted("2b_Ohio"), quoted("Hawai'i (US)"))
    2b_Ohio 'Hawai''i (US)'
    """
    return name if _PLAIN.fullmatch(name) else "'" + _CONTROL.sub(" ", name).replace("'", "''") + "'"


def newick(linkage: Floats, names: Sequence[str]) -> str:
    """Return the tree with each merge at half its height, so that the path between two leaves is that height."""
    n, merges = len(names), linkage.tolist()
    heights = [0.0] * n + (linkage[:, 2] / 2).tolist()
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
