"""Boruvka's searches among points of few coordinates, through a binary tree of boxes.

The points of a leaf walk the tree together, one in each lane, as a packet of rays does. A lane skips a box that holds
only its own component, or that is no nearer than its component's shortest edge so far. So a point deep inside a
component costs next to nothing, where a search for its nearest in another would go far. All lengths here are squared.
"""

import math
from typing import NamedTuple

import numpy as np

from distal import tuning
from distal.cluster.hierarchy.boruvka import Forest, Leads, join_components, named_by_first_rows, offer_leads
from distal.compiler.kernel import Constant, Doubles, Ints, kernel
from distal.compiler.vectors import Vector, fused, greater, lane_bits, lane_min, lesser, load, local_array, store
from distal.engine.options import Options
from distal.engine.search.compact_order import compact_order
from distal.engine.source import Floats
from distal.engine.sweep import progress, run_calls, spans

LEAF = 16
#: The components whose shortest edge a call keeps track of. Neighbouring leaves have few between them.
_RECENT = 64


class Boxes(NamedTuple):
    """The points in the order of the leaves, and the tree over them. Box 1 is the root, and b holds 2b and 2b + 1."""

    #: Coordinates by points, and each point's core distance.
    points: Doubles
    cores: Doubles
    #: For each box: its corners, its least core distance, and the component of all its points, or else -1.
    lows: Doubles
    highs: Doubles
    least_core: Doubles
    owner: Ints


@kernel
def fit_boxes(boxes: Boxes) -> None:
    """Fill in the corners and the least core distances. They start as those of an empty box."""
    first_leaf = len(boxes.owner) // 2
    for leaf in range(len(boxes.cores) // LEAF):
        boxes.least_core[first_leaf + leaf] = lane_min(load(boxes.cores, leaf * LEAF, LEAF))
        for column in range(len(boxes.points)):
            values = load(boxes.points[column], leaf * LEAF, LEAF)
            boxes.lows[first_leaf + leaf, column] = lane_min(values)
            boxes.highs[first_leaf + leaf, column] = -lane_min(-values)
    for box in range(first_leaf - 1, 0, -1):
        boxes.least_core[box] = min(boxes.least_core[2 * box], boxes.least_core[2 * box + 1])
        for column in range(len(boxes.points)):
            boxes.lows[box, column] = min(boxes.lows[2 * box, column], boxes.lows[2 * box + 1, column])
            boxes.highs[box, column] = max(boxes.highs[2 * box, column], boxes.highs[2 * box + 1, column])


@kernel
def find_owners(owner: Ints, component: Ints) -> None:
    """Name the component of each box that has only one."""
    first_leaf = len(owner) // 2
    for leaf in range(len(component) // LEAF):
        own = component[leaf * LEAF]
        owner[first_leaf + leaf] = own if lane_bits(load(component, leaf * LEAF, LEAF) != own) == 0 else -1
    for box in range(first_leaf - 1, 0, -1):
        owner[box] = owner[2 * box] if owner[2 * box] == owner[2 * box + 1] else -1


def _to_box(boxes: Boxes, box: int, packet: list[Vector]) -> Vector:
    squares = np.full(LEAF, 0, np.float64)
    for column, values in enumerate(packet):
        gaps = values - lesser(greater(values, boxes.lows[box, column]), boxes.highs[box, column])
        squares = fused(gaps, gaps, squares)
    return squares


def _to_point(boxes: Boxes, point: int, packet: list[Vector]) -> Vector:
    squares = np.full(LEAF, 0, np.float64)
    for column, values in enumerate(packet):
        gaps = values - boxes.points[column, point]
        squares = fused(gaps, gaps, squares)
    return squares


def _nearer_child(boxes: Boxes, box: int, point: int) -> int:
    """Return the child whose middle is nearer to a point."""
    lead = 0.0
    for column in range(len(boxes.points)):
        left = boxes.lows[2 * box, column] + boxes.highs[2 * box, column] - 2 * boxes.points[column, point]
        right = boxes.lows[2 * box + 1, column] + boxes.highs[2 * box + 1, column] - 2 * boxes.points[column, point]
        lead += left * left - right * right
    return 2 * box + (lead > 0)


def _walk(boxes: Boxes, component: Ints, leads: Leads, first: int, bars: Vector, columns: Constant[int]) -> None:
    """Find the edges under their `bars` for the leaf from point `first` on. Its own box comes first, then outwards."""
    first_leaf, waiting = len(boxes.owner) // 2, local_array(128, np.int64)
    packet = [load(boxes.points[column], first, LEAF) for column in list(range(columns))]
    own, cores, unknown = load(component, first, LEAF), load(boxes.cores, first, LEAF), load(leads.unknown, first, LEAF)
    partner, length = load(leads.partner, first, LEAF), load(leads.length, first, LEAF)
    reached = first_leaf + first // LEAF
    is_whole, waiting[0], depth = boxes.owner[reached] >= 0, reached, 1
    while depth > 0 or reached > 1:
        if depth > 0:
            depth -= 1
            box = waiting[depth]
        else:
            box, reached = reached ^ 1, reached >> 1
        nearest = greater(_to_box(boxes, box, packet), greater(unknown, boxes.least_core[box]))
        if lane_bits((nearest < bars) & (own != boxes.owner[box])) == 0:
            continue
        if box < first_leaf:
            child = _nearer_child(boxes, box, first + LEAF // 2)
            waiting[depth], waiting[depth + 1] = child ^ 1, child
            depth += 2
            continue
        before = bars
        for point in range((box - first_leaf) * LEAF, (box - first_leaf + 1) * LEAF):
            lengths = greater(_to_point(boxes, point, packet), greater(cores, boxes.cores[point]))
            shorter = (lengths < bars) & (own != component[point])
            bars, partner = np.where(shorter, lengths, bars), np.where(shorter, point, partner)
        length = np.where(bars < before, bars, length)
        if is_whole:
            bars = np.full(LEAF, lane_min(bars), np.float64)
    store(leads.partner, first, partner)
    store(leads.length, first, length)
    store(leads.unknown, first, greater(unknown, bars))


@kernel
def search_leaves(
    leaves: range, boxes: Boxes, forest: Forest, leads: Leads, limit: float, columns: Constant[int]
) -> None:
    """Seek, for the points of these leaves, edges that are under `limit` and shorter than their components know."""
    names, shortest = local_array(_RECENT, np.int64), local_array(_RECENT, np.float64)
    room, component = local_array(LEAF, np.float64), forest.component
    for slot in range(_RECENT):
        names[slot] = -1
    for first in range(leaves.start * LEAF, leaves.stop * LEAF, LEAF):
        for lane in range(LEAF):
            own = component[first + lane]
            slot = own & (_RECENT - 1)
            room[lane] = shortest[slot] if names[slot] == own else min(forest.shortest[own], limit)
        bars = load(room, 0, LEAF)
        if lane_bits(load(leads.unknown, first, LEAF) < bars) == 0:
            continue
        _walk(boxes, component, leads, first, bars, columns)
        for point in range(first, first + LEAF):
            own = component[point]
            slot = own & (_RECENT - 1)
            known = shortest[slot] if names[slot] == own else room[point - first]
            names[slot], shortest[slot] = own, min(known, leads.length[point]) if leads.partner[point] >= 0 else known


def _boxes(points: Floats, cores: Doubles) -> Boxes:
    count = 2 << (len(points) // LEAF - 1).bit_length()
    lows = np.full((count, points.shape[1]), math.inf)
    boxes = Boxes(np.ascontiguousarray(points.T), cores, lows, -lows, np.full(count, math.inf), np.full(count, -1))
    fit_boxes(boxes)
    return boxes


def spanning_pairs(points: Floats, cores: Doubles, component: Ints, limit: float, options: Options) -> Ints:
    """Return the two points of each edge under `limit` that joins the components most cheaply."""
    order = compact_order(points, LEAF, options)
    order = np.append(order, np.full(-len(order) % LEAF, order[-1]))  # The last point fills its leaf.
    boxes, forest = _boxes(points.take(order, axis=0), cores[order]), Forest.of(named_by_first_rows(component[order]))
    leads = Leads(np.full(len(order), -1), np.zeros(len(order)), boxes.cores.copy())
    # What a call finds depends on its run of leaves, so the runs must not depend on the threads.
    runs, columns = spans(len(order) // LEAF, tuning.PACKETS_PER_CALL), points.shape[1]
    calls = [search_leaves.bind(run, boxes, forest, leads, limit, columns) for run in runs]
    with progress(options, "joining", math.log(forest.lacking() + 1)) as advance:
        while before := forest.lacking():
            find_owners(boxes.owner, forest.component)
            offer_leads(forest, leads)
            # The largest component need not look: each of the others finds an edge, which at least halves their number.
            forest.shortest[np.bincount(forest.component).argmax()] = 0
            run_calls(calls, len(order) * tuning.PACKET_NS * 2**columns, options)
            offer_leads(forest, leads)
            if not join_components(forest):
                break
            advance(math.log((before + 1) / (forest.lacking() + 1)))
    return order[forest.edges()[0]]
