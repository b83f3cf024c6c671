"""Disjoint sets, as a forest in which each member has a parent."""

from distal.compiler.kernel import Ints


def root(parent: Ints, member: int) -> int:
    """Return the member that stands for this one's set, and halve the path to it."""
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member
