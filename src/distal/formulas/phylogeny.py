"""A phylogeny from Newick text, cut down to the branches above a table's columns.

The light Newick libraries recurse, and so fail on a tree a thousand nodes deep. This reads one token at a time.
"""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from math import inf, nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.errors import DistalError, named, option

#: A comment, a quoted label, a bare label or number, or any other single character.
_TOKEN = re.compile(r"\[[^\]]*\]|'[^']*(?:''[^']*)*'|[^\s(),:;'\[\]][^(),:;\[\]]*|\S")


class Phylogeny(NamedTuple):
    """The nodes of a tree. The root is node 0, and each other node comes after its parent."""

    parents: list[int]
    #: The length of the branch above each node, or NaN if the text gives none.
    lengths: list[float]
    #: The tips that have each label. Spaces stand as underscores, since Newick writes either for the other.
    tips: dict[str, list[int]]


class Branches(NamedTuple):
    """The branches above some tips, each before its parent. A run of branches over the same tips is one branch."""

    #: The branch that ends in each column's tip.
    of_column: NDArray[np.int64]
    #: The branch above each. For those at the root, it is the number of branches.
    parents: NDArray[np.int64]
    lengths: NDArray[np.float64]


def tree_file(tree: Any) -> str | None:
    """Return the path that the option `tree` names, or None if it is the tree itself."""
    if isinstance(tree, os.PathLike):
        return str(os.fspath(tree))
    is_path = isinstance(tree, str) and not (tree.rstrip().endswith(";") or tree.lstrip().startswith("("))
    return tree if is_path else None


def newick_text(tree: Any) -> str:
    """Return the text of a Newick file, or of a string or a scikit-bio tree."""
    if (path := tree_file(tree)) is None:
        return str(tree)
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise DistalError(
            f"{option('tree', path[:200])} cannot be read: {cause}. Give a Newick file, or the Newick text itself."
        ) from None


def _key(label: Any) -> str:
    return str(label).strip().replace(" ", "_")


def _malformed(token: re.Match[str], cause: str) -> DistalError:
    place = (
        f"at character {token.start() + 1:,}, near {token.string[max(0, token.start() - 15) : token.start() + 15]!r}"
    )
    return DistalError(f"{option('tree')} is not one Newick tree: {cause} {place}. Give one such as (a:1,b:2);")


@lru_cache(2)
def read_newick(text: str) -> Phylogeny:
    """Read one tree. The labels of inner nodes, such as support values, are passed over.

    >>> read_newick("((a:1,'b c':2)0.9:3,d:4);")
    Phylogeny(parents=[-1, 0, 1, 1, 0], lengths=[nan, 3.0, 1.0, 2.0, 4.0], tips={'a': [2], 'b_c': [3], 'd': [4]})
    """
    parents, lengths, tips = [-1], [nan], dict[str, list[int]]()
    # `last` is the punctuation before this token, or the part of the node that has just been read.
    node, last = 0, "("
    for token in _TOKEN.finditer(text):
        word = token[0]
        if word[0] == "[" and len(word) > 1:
            continue
        if last == ";":
            raise _malformed(token, "it goes on after its semicolon")
        if last == ":":
            try:
                lengths[node], last = float(word), "length"
            except ValueError:
                raise _malformed(token, "a branch length is not a number") from None
        elif (word == "(" and last in "(,") or (word == "," and node):
            parents.append(node if word == "(" else parents[node])
            lengths.append(nan)
            node, last = len(parents) - 1, word
        elif word == ")" and node:
            node, last = parents[node], word
        elif (word == ":" and last != "length") or (word == ";" and not node):
            last = word
        elif word not in "(),:;'[]" and last in "(,)" and len(parents) > 1:
            if last != ")":
                tips.setdefault(_key(word[1:-1].replace("''", "'") if word[0] == "'" else word), []).append(node)
            last = "label"
        else:
            raise _malformed(token, "a bracket, quote or comma is missing or out of place")
    if node or len(parents) == 1:
        cause = "it ends before its last bracket is closed" if node else "it is empty"
        raise DistalError(f"{option('tree')} is not one Newick tree: {cause}. Give one such as (a:1,b:2);")
    return Phylogeny(parents, lengths, tips)


def _tips_of(tree: Phylogeny, taxa: Sequence[Any]) -> dict[int, int]:
    """Return the column that each tip stands for."""
    found = [tree.tips.get(_key(taxon), []) for taxon in taxa]
    if lacking := [column for column, tips in enumerate(found) if not tips]:
        fix = f"Use a tree that has every taxon, or leave the others out with {option('keep')}."
        if len(lacking) == len(taxa):
            fix = (
                f"Its tips, such as {next(iter(tree.tips), '')!r}, must name the columns. If the taxa are in the rows, "
                f"use {option('transpose', True)}; if the columns have no names, list them in {option('taxa')}."
            )
        raise DistalError(f"the tree has no tip for {named('column', lacking, taxa)}. {fix}")
    columns = {tips[0]: column for column, tips in enumerate(found)}
    if twice := [column for column, tips in enumerate(found) if len(tips) > 1 or columns[tips[0]] != column]:
        raise DistalError(
            f"the name of {named('column', twice, taxa)} stands more than once in the tree or in the table. "
            "Give each taxon one tip and one column."
        )
    return columns


def branches_above(tree: Phylogeny, taxa: Sequence[Any]) -> Branches:
    """Return the branches between these tips and the root. As in QIIME 2, a length on the root itself is ignored."""
    columns, of_column = _tips_of(tree, taxa), np.empty(len(taxa), np.int64)
    parents, lengths, under = list[int](), list[float](), dict[int, list[int]]()
    for node in range(len(tree.parents) - 1, 0, -1):
        children = under.pop(node, ())
        if not children and node not in columns:
            continue
        if not 0 <= tree.lengths[node] < inf:
            column = columns[min(tip for tip in columns if tip >= node)]
            raise DistalError(
                f"the tree has a branch above the tip of {named('column', [column], taxa)} whose length is missing, "
                "negative or infinite. Give every branch a length from 0 up."
            )
        # An only child is the branch that was made last, and it grows by this node's length.
        if len(children) != 1:
            for child in children:
                parents[child] = len(parents)
            parents.append(-1)
            lengths.append(0.0)
        if not children:
            of_column[columns[node]] = len(parents) - 1
        lengths[-1] += tree.lengths[node]
        under.setdefault(tree.parents[node], []).append(len(parents) - 1)
    if 4 * sum(lengths) == inf:
        raise DistalError("the tree's branch lengths are too large to add up. Divide them all by one number.")
    return Branches(of_column, np.array(parents, np.int64) % (len(parents) + 1), np.array(lengths))
