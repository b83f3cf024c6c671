"""A tree as Newick text."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from distal.engine.source import Floats, Positions
from distal.errors import DistalError, option

#: Labels that go unquoted. R's ape and ete3 keep quotes as part of a label, so they are used only where needed.
_PLAIN = re.compile(r"[\w.-]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def quoted(name: str) -> str:
    """Return a name as a Newick label. The format has no way to hold a control character, which becomes a space.

    >>> print(quoted("2b_Ohio"), quoted("Hawai'i (US)"))
    2b_Ohio 'Hawai''i (US)'
    """
    return name if _PLAIN.fullmatch(name) else "'" + _CONTROL.sub(" ", name).replace("'", "''") + "'"


def support_values(support: Any, count: int) -> Floats:
    """Return a number for each of `count` merges. Of a frame it is `au`, or else `bp`."""
    if hasattr(support, "columns"):
        support = support.get("au", support.get("bp"))
    if hasattr(support, "sort_index"):
        support = support.sort_index()
    values = np.asarray(support)
    if values.shape != (count,) or values.dtype.kind not in "iuf":
        raise DistalError(
            f"{option('support')} takes a number for each of the tree's {count:,} merges. Give what this tree's "
            "support() returned, or one of its columns."
        )
    return values.astype(float)


def newick(children: Sequence[Positions], lengths: Floats, labels: Any, support: Any = None) -> str:
    """Return a tree whose nodes are numbered from the leaves on, with the root last.

    `children` has those of each inner node, and `lengths` the branch above each node. `labels` names the leaves, unless
    it is None. `support` labels the inner nodes but the root, which holds all rows in any tree.
    """
    n = len(lengths) - len(children)
    names = [quoted(str(label)) for label in (range(n) if labels is None else labels)]
    shares = np.full(len(children), np.nan) if support is None else support_values(support, len(children))
    names += [")" if math.isnan(share) else f"){round(share, 3):g}" for share in shares.tolist()]
    endings = [f"{name}:{length!r}" for name, length in zip(names, lengths.tolist(), strict=True)]
    endings[-1] = ");"
    words: list[str] = []
    ahead: list[int | str] = [len(endings) - 1]
    while ahead:
        node = ahead.pop()
        if isinstance(node, str):
            words.append(node)
        elif node < n:
            words.append(endings[node])
        else:
            ahead.append(endings[node])
            for child in reversed(children[node - n].tolist()):
                ahead += [child, ","]
            ahead[-1] = "("
    return "".join(words)
