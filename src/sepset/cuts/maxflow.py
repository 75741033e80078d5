"""Maximum flow by incremental breadth-first search with excesses (Goldberg and others, 2015).

Two trees grow a layer at a time. Where they meet, the arc between them is filled at once, and the
trees then make up for it. So one long walk serves many weak roots, as photographs have.

Arcs that leave a range of nodes are ignored, so threads can solve ranges side by side, and a range
that joins two solved ones goes on from their trees. The search ends when the source's tree cannot
grow. That tree is then the source's side of the minimum cut that has the fewest nodes there.
"""

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Ints
from sepset.core.field import Arcs, arc_at, arc_back, degree, head, slot_back
from sepset.core.jit import at, wide
from sepset.cuts.trees import (
    EFFORT,
    FREE,
    LISTED,
    ROOT,
    SCAN,
    SCAN_END,
    SINK,
    SOURCE,
    TOP,
    Residual,
    Search,
    enlist,
    less,
    mend,
    neighbour,
    plus,
    side,
    step_up,
)

PAUSED, FINISHED, UNBOUNDED = range(3)

# The fields of a round, which let it stop and resume. BOLD counts down the arcs that may still be
# filled at once; the rest get only what their paths can carry, so that the search surely ends.
_TREE, _NEXT, _READY, _TAKEN, _LEFT, _SCAN, _SCAN_END, _BOLD = range(8)

Nodes = NDArray[np.int32]

_LIST_LENGTH = 1 << 15
_BOLDEST = 4096  # times a small excess: a larger push would cost such excesses their digits
_SAMPLES = 64
_BATCH = 128


class Solver:
    """The search in one range of nodes. `scans` has where each tree starts to look for arcs."""

    def __init__(
        self,
        arcs: Arcs,
        graph: Residual,
        bounds: tuple[int, int],
        scans: tuple[tuple[int, int], tuple[int, int]],
        tops: Ints,
    ) -> None:
        size = bounds[1] - bounds[0]
        length = min(max(_LIST_LENGTH, 1 << (size // 64).bit_length()), 4 << size.bit_length())
        lists, nodes = np.empty((3, length), np.int32), np.empty(_BATCH + length, np.int32)
        self._trees = np.array([[top, 0, *scan, 0] for top, scan in zip(tops, scans, strict=True)])
        search = Search(*bounds, self._trees, lists[:2], lists[2])
        self._job = arcs, graph, search, nodes, np.array([SOURCE, 0, 0, 0, 0, 0, 0, size // 2])

    def advance(self, steps: int) -> int:
        return _advance(*self._job, steps)

    @property
    def tops(self) -> Ints:
        """For each tree, a depth that none of its nodes has reached."""
        return self._trees[:, TOP] + 1


@jit.kernel
def plant(arcs: Arcs, graph: Residual, first: int, last: int, pushes: bool) -> bool:
    """Make roots, after any `pushes` of flow across single arcs. False if the flow is unbounded."""
    capacities, excess = graph.capacities, graph.excess
    for v in range(first, last if pushes else first):
        own = excess[at(v)]
        if own != own:
            return False
        for slot in range(degree(arcs, v)):
            if len(arcs.slots) > 1 and not slot & 1:
                continue
            u = head(arcs, v, slot)
            if first <= u < v and (own > 0 > excess[at(u)] or own < 0 < excess[at(u)]):
                out, back = arc_at(arcs, v, slot), arc_back(arcs, v, slot, u)
                along, against = (at(out), at(back)) if own > 0 else (at(back), at(out))
                sign = 1.0 if own > 0 else -1.0
                mine, theirs = abs(own), abs(excess[at(u)])
                flow = mine if mine < theirs else theirs
                flow = capacities[along] if capacities[along] < flow else flow
                if flow == np.inf:
                    return False
                capacities[along] = less(capacities[along], flow)
                capacities[against] += flow
                own = sign * less(mine, flow)
                excess[at(u)] = -sign * less(theirs, flow)
        excess[at(v)] = own
    for v in range(first, last):
        own = excess[at(v)]
        graph.depths[at(v)] = SOURCE if own > 0 else SINK if own < 0 else FREE
    for v in range(first, last):
        graph.parents[at(v)] = ROOT
    return True


@jit.kernel
def _advance(
    arcs: Arcs, graph: Residual, search: Search, nodes: Nodes, turn: Ints, steps: int
) -> int:
    """Go on for about `steps` steps. `nodes` has a ready batch, and then the round's list."""
    depths, boldest = graph.depths, _BOLDEST * _small_excess(graph, search)
    while steps > 0:
        if turn[_NEXT] == turn[_READY]:
            steps -= _BATCH // 4
            if turn[_LEFT] or turn[_SCAN] < turn[_SCAN_END]:
                _gather(arcs, graph, search, nodes, turn)
            elif not _start_round(search, nodes, turn):
                return FINISHED
            continue
        v, tree, slot = wide(nodes[at(turn[_NEXT])]), turn[_TREE], 0
        turn[_NEXT] += 1
        steps -= 1
        top = search.trees[at(side(tree)), TOP]
        while slot < degree(arcs, v) and 0 < tree * depths[at(v)] < top:
            u = head(arcs, v, slot)
            if search.first <= u < search.last and tree * depths[at(u)] <= 0:
                back = slot_back(arcs, v, slot)
                out, into = at(arc_at(arcs, v, slot)), at(arc_back(arcs, v, slot, u))
                along, against = (out, into) if tree == SOURCE else (into, out)
                flow = graph.capacities[along]
                if flow > 0 and depths[at(u)] == FREE:
                    depths[at(u)], graph.parents[at(u)] = depths[at(v)] + tree, back
                    enlist(search, tree, u)
                elif flow > 0:
                    has_root = graph.parents[at(v)] == ROOT or graph.parents[at(u)] == ROOT
                    if has_root or not flow < boldest or not turn[_BOLD]:
                        flow = _room(arcs, graph, u, -tree, _room(arcs, graph, v, tree, flow))
                    else:
                        turn[_BOLD] -= 1
                    if flow == np.inf:
                        return UNBOUNDED
                    graph.capacities[along] = less(graph.capacities[along], flow)
                    graph.capacities[against] += flow
                    tail, tip = (v, u) if tree == SOURCE else (u, v)
                    graph.excess[at(tail)] = plus(graph.excess[at(tail)], -flow)
                    graph.excess[at(tip)] = plus(graph.excess[at(tip)], flow)
                    steps -= mend(arcs, graph, search, SINK, tip)
                    steps -= mend(arcs, graph, search, SOURCE, tail)
                    continue  # the arc may still be open
            slot += 1
    return PAUSED


@jit.helper
def _start_round(search: Search, nodes: Nodes, turn: Ints) -> bool:
    """For the tree that has needed less mending. False if the source's cannot grow."""
    trees = search.trees
    if not trees[0, LISTED] and trees[0, SCAN] == trees[0, SCAN_END]:
        return False
    sink_can_grow = trees[1, LISTED] > 0 or trees[1, SCAN] < trees[1, SCAN_END]
    own = 1 if sink_can_grow and trees[1, EFFORT] < trees[0, EFFORT] else 0
    for i in range(trees[own, LISTED]):
        nodes[_BATCH + i] = search.listed[own, i]
    turn[_TREE], turn[_TAKEN], turn[_LEFT] = SINK if own else SOURCE, 0, trees[own, LISTED]
    turn[_SCAN], turn[_SCAN_END] = trees[own, SCAN], trees[own, SCAN_END]
    trees[own, LISTED] = trees[own, SCAN] = trees[own, SCAN_END] = 0
    trees[own, TOP] += 1
    return True


@jit.helper
def _gather(arcs: Arcs, graph: Residual, search: Search, nodes: Nodes, turn: Ints) -> None:
    """Of the round's next nodes, make ready those that have an open arc out of the tree.

    With no branch to mispredict, the memory that they need is fetched all at once.
    """
    depths, tree, count = graph.depths, turn[_TREE], 0
    is_listed = turn[_LEFT] > 0
    start = turn[_TAKEN] if is_listed else turn[_SCAN]
    end = start + min(_BATCH, turn[_LEFT] if is_listed else turn[_SCAN_END] - start)
    for i in range(start, end):
        v = wide(nodes[at(_BATCH + i)]) if is_listed else i
        nodes[at(count)] = v
        count += wide(tree * depths[at(v)] > 0)
    if is_listed:
        turn[_TAKEN], turn[_LEFT] = end, turn[_LEFT] - (end - start)
    else:
        turn[_SCAN] = end
    turn[_NEXT] = ready = 0
    for i in range(count):
        v, is_open = wide(nodes[i]), False
        for slot in range(degree(arcs, v)):
            u = neighbour(arcs, search, v, slot)
            arc = arc_at(arcs, v, slot) if tree == SOURCE else arc_back(arcs, v, slot, u)
            is_open |= (tree * depths[at(u)] <= 0) & (graph.capacities[at(arc)] > 0)
        nodes[at(ready)] = v
        ready += wide(is_open)
    turn[_READY] = ready


@jit.helper
def _room(arcs: Arcs, graph: Residual, v: int, tree: int, most: float) -> float:
    """What can flow between a node and its root's excess, up to `most`."""
    while graph.parents[at(v)] != ROOT:
        v, along, _ = step_up(arcs, v, wide(graph.parents[at(v)]), tree)
        most = graph.capacities[along] if graph.capacities[along] < most else most
    return abs(graph.excess[at(v)]) if abs(graph.excess[at(v)]) < most else most


@jit.helper
def _small_excess(graph: Residual, search: Search) -> float:
    """The least in a sample of those above zero, or zero if none is finite."""
    least = np.inf
    for v in range(search.first, search.last, (search.last - search.first) // _SAMPLES | 1):
        size = abs(graph.excess[at(v)])
        least = size if 0 < size < least else least
    return least if least < np.inf else 0.0
