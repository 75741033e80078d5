"""Greedy variable elimination on the graph that a set of scopes induces.

Each vertex's fill (the weight of the edges missing among its neighbours) is kept up to date as
edges come and go, so nothing is ever scored from scratch and a hub costs no more than its edges.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Bools, Ints, Lists, Record, Records

WEIGHTED_FILL, FILL, SIZE = range(3)  # what the next vertex has least of

_VERTEX = np.dtype(
    [
        (field, np.int64)
        for field in (
            "weight",  # what it counts for in its neighbours' fill
            "bits",  # 16 log2 of its size
            "noise",
            "stage",  # lower stages go first, whatever their keys
            "first",  # head of its list of links, or _NONE
            "degree",
            "mass",  # its neighbours' weights
            "bulk",  # its neighbours' bits and its own
            "fill",
            "key",
            "slot",  # in the heap, or _NONE
            "rank",  # in the order, or _NONE
        )
    ]
)
_LINK = np.dtype([("to", np.int64), ("next", np.int64)])
_NONE = -1
_OUT_OF_ROOM = -1
_HEAVIEST = 1000  # caps on weights and fill keep the keys within 64 bits
_MOST_FILL = 1 << 36
_NOT_SIMPLICIAL = 1 << 60
_MIX = 0x2545F4914F6CDD1D


class Structure(NamedTuple):
    """What is to be eliminated. A variable of size 0 is left out; one of size 1 joins nothing."""

    scopes: Lists
    active: Bools  # by scope
    sizes: Ints


class Elimination(NamedTuple):
    """An order, and the bucket tree that it makes.

    Bucket i eliminates `order[i]`. Its separator lists the neighbours that the variable had then,
    in elimination order, so the first of them names its parent bucket.
    """

    order: Ints
    separators: Lists
    cells: float  # of all buckets together
    complete: bool  # False if it was given up at the limit, and covers only the first buckets

    @property
    def width(self) -> int:
        return int(self.separators.lengths().max(initial=0))


def eliminate(
    structure: Structure, criterion: int, stages: Ints, noise: Ints, limit: float
) -> Elimination:
    """Eliminate stage by stage, greedily by `criterion` times `noise`, until `limit` cells.

    `stages` and `noise` have a number for each variable, or are empty.
    """
    scopes, active, sizes = structure
    count = len(sizes)
    room = 1 << (2 * len(scopes.items) + 16).bit_length()
    order = np.empty(count, np.int64)
    heap = np.empty(count, np.int64)
    starts = np.empty(count + 1, np.int64)
    vertices = np.empty(count, _VERTEX)
    while True:
        separators = np.empty(room, np.int64)
        links, edges = np.empty(2 * room, _LINK), np.zeros(2 * room, np.int64)
        done, cells = jit.in_one_call(eliminate_greedily, 20 * room)(
            *scopes, active, sizes, criterion, stages, noise, limit,
            vertices, links, edges, heap, order, starts, separators,
        )  # fmt: skip
        if done != _OUT_OF_ROOM:
            found = Lists(starts[: done + 1], separators[: starts[done]])
            return Elimination(order[:done], found, float(cells), bool(cells <= limit))
        room *= 4


@jit.kernel
def eliminate_greedily(
    scope_starts: Ints,
    scope_items: Ints,
    active: Bools,
    sizes: Ints,
    criterion: int,
    stages: Ints,
    noise: Ints,
    limit: float,
    vertices: Records,
    links: Records,
    edges: Ints,
    heap: Ints,
    order: Ints,
    starts: Ints,
    separators: Ints,
) -> tuple[int, float]:
    done = waiting = used = starts[0] = 0
    for v in range(len(sizes)):
        _reset(
            vertices[v],
            sizes[v],
            criterion,
            stages[v] if len(stages) else 0,
            noise[v] if len(noise) else 1,
        )
        if sizes[v] == 1:
            order[done] = v
            done += 1
            starts[done] = 0
    cells = float(done)

    for scope in range(len(active)):
        if active[scope]:
            members = scope_items[scope_starts[scope] : scope_starts[scope + 1]]
            used = _join_all(members, sizes, vertices, links, edges, used, heap[:0], criterion)
            if used == _OUT_OF_ROOM:
                return _OUT_OF_ROOM, cells
    for v in range(len(sizes)):
        if sizes[v] > 1:
            waiting += 1
            _place(v, waiting - 1, vertices, heap[:waiting], criterion)

    while waiting and cells <= limit:
        v = heap[0]
        waiting -= 1
        if waiting:
            _place(heap[waiting], 0, vertices, heap[:waiting], criterion)
        vertex = vertices[v]
        vertex["slot"] = _NONE
        around = separators[starts[done] : starts[done] + vertex["degree"]]
        cells += _list_neighbours(vertex, vertices, links, sizes, around) * sizes[v]
        order[done] = v
        starts[done + 1] = starts[done] + len(around)
        if vertex["fill"] and cells <= limit:
            used = _join_all(around, sizes, vertices, links, edges, used, heap[:waiting], criterion)
            if used == _OUT_OF_ROOM:
                return _OUT_OF_ROOM, cells
        vertex["rank"] = done
        done += 1
        for u in around:
            _part(vertices[u], vertex)
            _place(u, vertices[u]["slot"], vertices, heap[:waiting], criterion)

    for bucket in range(done):
        _sort_by_rank(separators[starts[bucket] : starts[bucket + 1]], vertices)
    return done, cells


@jit.helper
def _reset(vertex: Record, size: int, criterion: int, stage: int, noise: int) -> None:
    vertex["weight"] = 1 if criterion == FILL else size if size < _HEAVIEST else _HEAVIEST
    vertex["bits"] = vertex["bulk"] = int(16 * math.log2(size) + 0.5) if size > 1 else 0
    vertex["stage"] = stage
    vertex["noise"] = noise
    vertex["degree"] = vertex["mass"] = vertex["fill"] = 0
    vertex["first"] = vertex["slot"] = vertex["rank"] = _NONE


@jit.helper
def _edge_slot(a: int, b: int, edges: Ints) -> tuple[int, int]:
    """Where the edge is, or would go, in the hash table, and its key."""
    key = (a << 31) + b if a > b else (b << 31) + a
    mask = len(edges) - 1
    slot = ((key * _MIX) >> 34) & mask
    while edges[slot] != 0 and edges[slot] != key:
        slot = (slot + 1) & mask
    return slot, key


@jit.helper
def _join_all(
    members: Ints,
    sizes: Ints,
    vertices: Records,
    links: Records,
    edges: Ints,
    used: int,
    heap: Ints,
    criterion: int,
) -> int:
    """Make the members a clique, and return how many links are then in use."""
    for i in range(len(members)):
        for j in range(i):
            a, b = members[i], members[j]
            if sizes[a] < 2 or sizes[b] < 2:
                continue
            slot, key = _edge_slot(a, b, edges)
            if edges[slot]:
                continue
            if used == len(links):
                return _OUT_OF_ROOM
            if vertices[a]["degree"] > vertices[b]["degree"]:
                a, b = b, a
            shared = _close_triangles(a, b, vertices, links, edges, heap, criterion)
            edges[slot] = key
            _attach(vertices[a], vertices[b], b, shared, links, used)
            _attach(vertices[b], vertices[a], a, shared, links, used + 1)
            used += 2
    return used


@jit.helper
def _close_triangles(
    a: int, b: int, vertices: Records, links: Records, edges: Ints, heap: Ints, criterion: int
) -> int:
    """Take the new edge off the fill of each common neighbour, and return their total weight."""
    shared = 0
    link, before = vertices[a]["first"], _NONE
    while link != _NONE:
        c, following = links[link]["to"], links[link]["next"]
        common = vertices[c]
        if common["rank"] == _NONE:
            before = link
            if edges[_edge_slot(c, b, edges)[0]]:
                shared += common["weight"]
                common["fill"] -= vertices[a]["weight"] * vertices[b]["weight"]
                if common["slot"] != _NONE:
                    _place(c, common["slot"], vertices, heap, criterion)
        elif before == _NONE:  # links to eliminated vertices are dropped as they are met
            vertices[a]["first"] = following
        else:
            links[before]["next"] = following
        link = following
    return shared


@jit.helper
def _attach(vertex: Record, other: Record, to: int, shared: int, links: Records, link: int) -> None:
    vertex["fill"] += other["weight"] * (vertex["mass"] - shared)
    vertex["mass"] += other["weight"]
    vertex["bulk"] += other["bits"]
    vertex["degree"] += 1
    links[link]["to"] = to
    links[link]["next"] = vertex["first"]
    vertex["first"] = link


@jit.helper
def _part(vertex: Record, gone: Record) -> None:
    """Remove a neighbour whose own neighbours are all joined."""
    vertex["mass"] -= gone["weight"]
    vertex["fill"] -= gone["weight"] * (vertex["mass"] - (gone["mass"] - vertex["weight"]))
    vertex["bulk"] -= gone["bits"]
    vertex["degree"] -= 1


@jit.helper
def _list_neighbours(
    vertex: Record, vertices: Records, links: Records, sizes: Ints, around: Ints
) -> float:
    """Fill `around`, and return the product of their sizes."""
    count, cells, link = 0, 1.0, vertex["first"]
    while link != _NONE:
        if vertices[links[link]["to"]]["rank"] == _NONE:
            around[count] = links[link]["to"]
            cells *= sizes[around[count]]
            count += 1
        link = links[link]["next"]
    return cells


@jit.helper
def _precedes(a: int, b: int, vertices: Records) -> bool:
    first, second = vertices[a], vertices[b]
    if first["stage"] != second["stage"]:
        return first["stage"] < second["stage"]
    return first["key"] < second["key"] or (first["key"] == second["key"] and a < b)


@jit.helper
def _place(v: int, slot: int, vertices: Records, heap: Ints, criterion: int) -> None:
    """Score the vertex afresh, and move it from `slot` to where it belongs in the heap."""
    vertex = vertices[v]
    fill = vertex["fill"] if vertex["fill"] < _MOST_FILL else _MOST_FILL
    score = (vertex["bulk"] if criterion == SIZE else fill) * vertex["noise"]
    # A vertex with no fill can go first at no loss, whatever the criterion.
    vertex["key"] = vertex["bulk"] + (_NOT_SIMPLICIAL + 1024 * score if fill else 0)
    while slot > 0 and _precedes(v, heap[(slot - 1) >> 1], vertices):
        heap[slot] = heap[(slot - 1) >> 1]
        vertices[heap[slot]]["slot"] = slot
        slot = (slot - 1) >> 1
    while 2 * slot + 1 < len(heap):
        child = 2 * slot + 1
        if child + 1 < len(heap) and _precedes(heap[child + 1], heap[child], vertices):
            child += 1
        if not _precedes(heap[child], v, vertices):
            break
        heap[slot] = heap[child]
        vertices[heap[slot]]["slot"] = slot
        slot = child
    heap[slot] = v
    vertex["slot"] = slot


@jit.helper
def _sort_by_rank(members: Ints, vertices: Records) -> None:
    for i in range(1, len(members)):
        member, j = members[i], i
        while j > 0 and vertices[members[j - 1]]["rank"] > vertices[member]["rank"]:
            members[j] = members[j - 1]
            j -= 1
        members[j] = member
