"""The kernels that write pending merges to a triangle of gaps, in place. Slot a's gap to b is `cells[starts[a] + b]`.

Of `count` clusters, cluster c is kept in its highest slot, `kept[c]`. Its other slots are among the `parts`.
"""

from distal.kernels.code import DOUBLE, FLOATS, INT, Code, Variable
from distal.kernels.cpu import Cpu
from distal.kernels.gaps import COMBINE
from distal.kernels.jit import compiled

#: Rows that gather from a column strip at once: few enough to stay in the first-level cache.
BAND = 32
#: Parts whose strips are on their way from memory.
_AHEAD = 6


@compiled
def folding_kernel(cpu: Cpu, size: int, combine: str) -> Code:
    """Fold the columns of each row from `start` to `stop` into clusters, each gap times the `share` of both slots.

    The clusters with a slot past row r are those from `first[r]` on, and they close up to the start of its cells. The
    parts are in the order of their slots, and go `into` clusters. `totals` has room for each cluster.
    """
    code, element, lanes = Code(cpu), FLOATS[size], cpu.vector_bytes // 8
    count, totals, share = code.integer("count"), code.array("totals", DOUBLE), code.array("share", DOUBLE)
    kept, parts, starts = (code.array(name, INT) for name in ("kept", "parts", "starts"))
    with code.loop(code.integer("start"), code.integer("stop")) as row:
        gaps, first = code.array("cells", element) + starts[row], code.array("first", INT)[row]
        coming = code.array("cells", element) + starts[(row + 1).at_most(code.integer("stop") - 1)]
        with code.loop(first, count, 4) as top:
            (coming + kept[top]).prefetch()
            for cluster in (top + step for step in range(4)):  # `kept` and `totals` are padded for this.
                totals[cluster] = gaps[kept[cluster]].to(DOUBLE) * share[kept[cluster]]
        with code.loop(row + 1 - first, code.integer("n_parts")) as at:
            total = totals + code.array("into", INT)[at]
            total.store(COMBINE[combine](gaps[parts[at]].to(DOUBLE) * share[parts[at]], total.load()))
        with code.loop(first, count, lanes) as cluster:
            folded = ((totals + cluster).load(lanes) * share[row]).to(element)
            (gaps + (row + 1 - first + cluster)).store(folded, code.lanes_below(count - cluster, lanes))
    return code


@compiled
def gathering_kernel(cpu: Cpu, size: int, combine: str, spreads: bool) -> Code:
    """Take the folded rows of the parts into those of the clusters from `start` to `stop`, whose rows are at `own`.

    The parts are in the order of the clusters that they go `into`, and are given by their `starts` and `first`. With
    `spreads`, that of both clusters is then taken off each gap.
    """
    code, lanes, join = Code(cpu), cpu.vector_bytes // 8, COMBINE[combine]
    cells, count, n_parts = code.array("cells", FLOATS[size]), code.integer("count"), code.integer("n_parts")
    own, starts, into, first = (code.array(name, INT) for name in ("own", "starts", "into", "first"))
    least = Variable(code.integer("least"))
    with code.loop(code.integer("start"), code.integer("stop"), BAND) as top:
        bottom = (top + BAND).at_most(code.integer("stop"))
        with code.loop(least.value, n_parts) as at:
            cluster, theirs = into[at], cells + starts[at]
            for offset in range(0, BAND + 1, 64 // size):
                (cells + (starts[(at + _AHEAD).at_most(n_parts - 1)] + top + offset)).prefetch()
            with code.loop(top.at_least(first[at]), bottom.at_most(cluster)) as row:
                cell = cells + (own[row] + cluster)
                cell.store(join(theirs[row], cell.load()))
            with code.when(cluster < bottom):
                least.value = at + 1
                with code.loop(cluster + 1, count, lanes) as column:
                    cell, mask = cells + (own[cluster] + column), code.lanes_below(count - column, lanes)
                    cell.store(join((theirs + column).load(lanes, mask), cell.load(lanes, mask)), mask)
        if spreads:
            with code.loop(top, bottom) as row, code.loop(row + 1, count, lanes) as column:
                cell, mask = cells + (own[row] + column), code.lanes_below(count - column, lanes)
                both = (code.array("spread", DOUBLE) + column).load(lanes, mask) + code.array("spread", DOUBLE)[row]
                cell.store((cell.load(lanes, mask).to(DOUBLE) - both).at_least(0).to(FLOATS[size]), mask)
    return code
