"""The two search trees of a maximum flow, and how they are mended after a push.

A node's excess is what flows in, less what flows out. The source's tree has roots with a surplus,
and the sink's has roots with a deficit. Each node is deeper than its parent. A push can leave a
node in *trouble*: as an orphan, or stranded with an excess of the wrong sign.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Floats, Ints
from sepset.core.field import Arcs, arc_at, arc_back, degree, head, slot_back
from sepset.core.jit import at, wide

SOURCE, FREE, SINK = 1, 0, -1  # the sign of a node's depth
ROOT, ORPHAN = -1, -2  # in place of a parent's slot

# The fields of a tree. Nodes at the depth TOP, and some others, are listed for its next round,
# which also looks at all those from SCAN to SCAN_END.
TOP, LISTED, SCAN, SCAN_END, EFFORT = range(5)

_ROUNDING = 1e-11  # what is left of a number, relative to a push, that counts as nothing
_FAR = 1 << 31
_SLOT_BITS = 30
_PATIENCE = 5_000  # steps of mending, after which orphans are cheaper to grow back than to sink


class Residual(NamedTuple):
    """The residual graph and the search trees."""

    capacities: Floats  # by arc
    excess: Floats
    depths: NDArray[np.int32]  # negative in the sink's tree
    parents: NDArray[Any]  # by slot


class Search(NamedTuple):
    """Work on the nodes from `first` to before `last`. A list that fills up gives way to a scan."""

    first: int
    last: int
    trees: Ints  # the fields of the source's tree, and of the sink's
    listed: NDArray[np.int32]  # likewise, their nodes
    troubled: NDArray[np.int32]  # a ring, whose length is a power of two


@jit.helper
def side(tree: int) -> int:
    return 0 if tree == SOURCE else 1


@jit.helper
def less(capacity: float, flow: float) -> float:
    """Take `flow` off a capacity, so that rounding never leaves an arc just open."""
    left = capacity - flow
    return left if left > _ROUNDING * flow else 0.0


@jit.helper
def plus(value: float, change: float) -> float:
    return 0.0 if abs(value + change) < _ROUNDING * abs(change) else value + change


@jit.helper
def enlist(search: Search, tree: int, v: int) -> None:
    """Have the tree's next round look at the node's arcs."""
    own, fields = at(side(tree)), search.trees
    if fields[own, LISTED] < search.listed.shape[1]:
        search.listed[own, at(fields[own, LISTED])] = v
        fields[own, LISTED] += 1
    else:
        fields[own, SCAN], fields[own, SCAN_END] = search.first, search.last


@jit.helper
def neighbour(arcs: Arcs, search: Search, v: int, slot: int) -> int:
    """The node itself stands for one outside the range."""
    u = head(arcs, v, slot)
    return u if at(u - search.first) < at(search.last - search.first) else v


@jit.helper
def step_up(arcs: Arcs, v: int, slot: int, tree: int) -> tuple[int, Any, Any]:
    """The parent, the arc between them that flow runs along, and its reverse."""
    u = head(arcs, v, slot)
    up, down = at(arc_at(arcs, v, slot)), at(arc_back(arcs, v, slot, u))
    return (u, down, up) if tree == SOURCE else (u, up, down)


@jit.helper
def mend(arcs: Arcs, graph: Residual, search: Search, tree: int, start: int) -> int:
    """End the trouble at `start`, and all that follows from it. Returns the steps taken."""
    ring, mask = search.troubled, len(search.troubled) - 1
    ring[0], front, back, unlisted = start, 0, 1, search.last
    while front < back:
        v = wide(ring[at(front & mask)])
        front += 1
        if graph.parents[at(v)] == ORPHAN:
            back = _adopt(arcs, graph, search, tree, v, front, back)
        elif graph.depths[at(v)] * tree > 0:
            back = _drain(arcs, graph, ring, tree, v, front, back)
        unlisted = search.first if back - front == mask else unlisted
        while front == back and unlisted < search.last:
            is_stranded = graph.excess[at(unlisted)] * tree < 0
            is_troubled = is_stranded or graph.parents[at(unlisted)] == ORPHAN
            if is_troubled and graph.depths[at(unlisted)] * tree > 0:
                back = _append(ring, front, back, unlisted, True)
            unlisted += 1
    search.trees[at(side(tree)), EFFORT] += back
    return back


@jit.helper
def _append(ring: NDArray[np.int32], front: int, back: int, v: int, wanted: bool) -> int:
    """The new `back`. As in the other loops over arcs, a branch could not be predicted."""
    ring[at(back & (len(ring) - 1))] = v
    return back + wide(wanted & (back - front < len(ring) - 1))


@jit.helper
def _drain(
    arcs: Arcs, graph: Residual, ring: NDArray[np.int32], tree: int, v: int, front: int, back: int
) -> int:
    """Pass a stranded excess towards the root. Where an arc fills up, the rest stays behind."""
    capacities, excess, parents = graph.capacities, graph.excess, graph.parents
    while parents[at(v)] >= 0 and excess[at(v)] * tree < 0:
        u, along, against = step_up(arcs, v, wide(parents[at(v)]), tree)
        owed = -tree * excess[at(v)]
        flow = owed if owed < capacities[along] else capacities[along]
        capacities[along] = less(capacities[along], flow)
        capacities[against] += flow
        excess[at(v)], excess[at(u)] = -tree * less(owed, flow), plus(excess[at(u)], -tree * flow)
        if capacities[along] == 0:
            parents[at(v)], back = ORPHAN, _append(ring, front, back, v, True)
        v = u
    if parents[at(v)] == ROOT and excess[at(v)] * tree <= 0:
        parents[at(v)], back = ORPHAN, _append(ring, front, back, v, True)
    return back


@jit.helper
def _adopt(
    arcs: Arcs, graph: Residual, search: Search, tree: int, v: int, front: int, back: int
) -> int:
    """Give an orphan its shallowest parent, or let it go. If it sinks, its children are orphans."""
    depths, parents, ring = graph.depths, graph.parents, search.troubled
    best = _FAR * _FAR
    for slot in range(degree(arcs, v)):
        key = _depth_as_parent(arcs, graph, search, tree, v, slot) << _SLOT_BITS | slot
        best = key if key < best else best
    nearest, depth, top = (
        best >> _SLOT_BITS,
        tree * depths[at(v)],
        search.trees[at(side(tree)), TOP],
    )
    if nearest >= depth:
        for slot in range(degree(arcs, v)):
            u = neighbour(arcs, search, v, slot)
            is_child = parents[at(u)] == slot_back(arcs, v, slot)
            parents[at(v + (u - v) * is_child)] = ORPHAN
            back = _append(ring, front, back, u, is_child)
    is_stranded = graph.excess[at(v)] * tree < 0
    if nearest < (top if front < _PATIENCE else depth):
        depths[at(v)], parents[at(v)] = tree * (nearest + 1), best & (1 << _SLOT_BITS) - 1
        if nearest + 1 == top and depth != top:
            enlist(search, tree, v)
        return _append(ring, front, back, v, is_stranded)
    for slot in range(degree(arcs, v) if nearest < top else 0):
        if _depth_as_parent(arcs, graph, search, tree, v, slot) < top:
            enlist(search, tree, head(arcs, v, slot))
    depths[at(v)], parents[at(v)] = FREE, ROOT
    if is_stranded:  # so it is a root of the other tree
        depths[at(v)] = -tree * search.trees[at(side(-tree)), TOP]
        enlist(search, -tree, v)
    return back


@jit.helper
def _depth_as_parent(
    arcs: Arcs, graph: Residual, search: Search, tree: int, v: int, slot: int
) -> int:
    """That of the neighbour in this slot, or over _FAR if it cannot be the node's parent."""
    u = neighbour(arcs, search, v, slot)
    depth = tree * wide(graph.depths[at(u)])
    arc = arc_back(arcs, v, slot, u) if tree == SOURCE else arc_at(arcs, v, slot)
    is_closed = (u == v) | (graph.capacities[at(arc)] <= 0)
    return ((depth - 1) & (2 * _FAR - 1) | wide(is_closed) * _FAR) + 1
