"""A space's neighbour-joining tree, which can draw itself."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from distal.cluster.hierarchy.neighbour_joining import UnrootedTree, neighbour_joining
from distal.measured import MeasuredTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class JoinedTree(UnrootedTree):
    """The result of `Space.nj`: a tree without a root. Its nodes are the rows, and then the joins."""

    space: MeasuredTable = field(repr=False)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Figure":
        """Draw the tree, on `ax` if one is given. The options are those of `space.plot("nj")`."""
        from distal.plot.figures import plot

        return plot(self.space, "nj", ax, tree=self, **options)


def joined_tree(space: MeasuredTable) -> JoinedTree:
    """Return the neighbour-joining tree of a space's rows."""
    return JoinedTree(**vars(neighbour_joining(space.source)), space=space)
