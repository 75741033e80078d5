"""A pairwise energy on a grid or on any graph, as the labelling solvers see it.

Kernels reach a node's neighbours through the helpers here, by *slot*. On a grid the neighbours
are implicit. The lengths of the `slots` and `labels` tuples are part of a kernel's type, so the
compiler unrolls those loops and drops the branch that does not apply.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import NO_INTS, Bytes, Floats, Ints, weighted
from sepset.core.jit import at, wide
from sepset.core.threads import in_parallel

R = TypeVar("R")
Labelling = NDArray[np.int32]
NO_LABELS: Labelling = np.zeros(0, np.int32)

# The columns of `Arcs.joins`. TABLE is twice the table's number, plus 1 if it is transposed.
HEAD, SLOT_BACK, ARC_BACK, TABLE = range(4)

_STRIP_NODES = 1 << 18
_FEWEST_SHARED_NODES = 10_000
_MOST_GRAPH_STRIPS = 2


class Arcs(NamedTuple):
    """Both directions of every edge. A graph has the last two arrays, a grid the rest."""

    slots: tuple[int, ...]  # as long as a grid cell has neighbours; of length 1 for a graph
    steps: Ints = NO_INTS
    links: Bytes = np.zeros(0, np.uint8)
    starts: Ints = NO_INTS
    joins: NDArray[np.int32] = np.zeros((0, 4), np.int32)  # a row for each arc


class Costs(NamedTuple):
    """An edge costs its weight times its table's entry, where 0 times infinity is 0."""

    labels: tuple[int, ...]  # of length 2 if there are two labels, else of length 1
    unary: Floats  # (rows, K)
    rows: Labelling  # each node's row of `unary`; empty if node v has row v
    tables: Floats  # (tables, K, K); a grid has one
    weights: Floats  # (directions, nodes) or, for a graph, (1, arcs); one column if they are equal


class Field(NamedTuple):
    arcs: Arcs
    costs: Costs
    size: int
    constant: float = 0.0
    least_weight: float = 1.0

    @property
    def label_count(self) -> int:
        return self.costs.unary.shape[1]

    @property
    def is_grid(self) -> bool:
        return len(self.arcs.slots) > 1

    @property
    def arc_count(self) -> int:
        return self.size * len(self.arcs.slots) if self.is_grid else len(self.arcs.joins)

    @property
    def reach(self) -> int:
        """No edge joins nodes whose numbers differ by more."""
        return int(self.arcs.steps.max()) if self.is_grid else self.size

    def strips(self) -> list[int]:
        """The bounds of 2^k ranges of nodes. They depend on the size alone, and so do results."""
        count = 1
        while self.size >= count * (
            _FEWEST_SHARED_NODES if count == 1 else 1.5 * _STRIP_NODES
        ) and (
            self.size >= 16 * count * self.reach if self.is_grid else count < _MOST_GRAPH_STRIPS
        ):
            count *= 2
        return [self.size * strip // count for strip in range(count + 1)]

    def by_strip(self, task: Callable[[int, int], R]) -> list[R]:
        """Run `task(first, last)` on each strip, on all threads."""
        jit.expect(10 * self.arc_count + self.size * self.label_count)
        bounds = self.strips()
        return in_parallel(lambda i: task(bounds[i], bounds[i + 1]), len(bounds) - 1)

    def dense_unary(self) -> Floats:
        """A new (nodes, K) array."""
        unary, rows = self.costs.unary, self.costs.rows
        return unary[rows] if len(rows) else unary.copy()

    def with_unary(self, unary: Floats) -> "Field":
        return self._replace(costs=self.costs._replace(unary=unary, rows=NO_LABELS))

    def energy(self, labels: Labelling) -> float:
        parts = self.by_strip(lambda *strip: _energy(self.arcs, self.costs, labels, *strip))
        return self.constant + float(sum(parts))

    def cheapest(self) -> Labelling:
        """Each node's label of least unary cost."""
        labels = np.empty(self.size, np.int32)
        self.by_strip(lambda *strip: _cheapest(self.costs, labels, *strip))
        return labels

    def edges(self) -> tuple[Ints, Ints, Floats]:
        """Each edge's two nodes, in the order of its table's axes; its table; and its weight."""
        jit.expect(5 * self.arc_count)
        room = self.arc_count // 2
        ends = np.empty((room, 2), np.int64)
        tables = np.empty(room, np.int64)
        weights = np.empty(room)
        count = _list_edges(self.arcs, self.costs, self.size, ends, tables, weights)
        return ends[:count], tables[:count], weights[:count]

    def floor(self) -> float:
        """The sum of each term's least cost, below which no labelling can be."""
        costs, (_, tables, weights) = self.costs, self.edges()
        unary = costs.unary.min(axis=1)
        lows, highs = costs.tables.min(axis=(1, 2)), costs.tables.max(axis=(1, 2))
        pairs = weighted(weights, np.where(weights < 0, highs[tables], lows[tables]))
        return self.constant + float(
            (unary[costs.rows] if len(costs.rows) else unary).sum() + pairs.sum()
        )


def make_costs(
    unary: Floats, tables: Floats, weights: Floats, rows: Labelling = NO_LABELS
) -> Costs:
    return Costs((0, 1) if unary.shape[1] == 2 else (0,), unary, rows, tables, weights)


@jit.helper
def degree(arcs: Arcs, v: int) -> int:
    """The node's slots. On a grid, some may not be `linked`."""
    return len(arcs.slots) if len(arcs.slots) > 1 else arcs.starts[at(v + 1)] - arcs.starts[at(v)]


@jit.helper
def linked(arcs: Arcs, v: int, slot: int) -> bool:
    return len(arcs.slots) == 1 or (arcs.links[at(v)] >> slot) & 1 != 0


@jit.helper
def arc_at(arcs: Arcs, v: int, slot: int) -> int:
    return slot + (v * len(arcs.slots) if len(arcs.slots) > 1 else arcs.starts[at(v)])


@jit.helper
def head(arcs: Arcs, v: int, slot: int) -> int:
    if len(arcs.slots) > 1:
        return v + arcs.steps[at(slot)]
    return wide(arcs.joins[at(arc_at(arcs, v, slot)), HEAD])


@jit.helper
def slot_back(arcs: Arcs, v: int, slot: int) -> int:
    """The slot in which the head of this arc has v."""
    if len(arcs.slots) > 1:
        return slot ^ 1
    return wide(arcs.joins[at(arc_at(arcs, v, slot)), SLOT_BACK])


@jit.helper
def arc_back(arcs: Arcs, v: int, slot: int, u: int) -> int:
    """The arc to v from u, the head of this one."""
    if len(arcs.slots) > 1:
        return arc_at(arcs, u, slot ^ 1)
    return wide(arcs.joins[at(arc_at(arcs, v, slot)), ARC_BACK])


@jit.helper
def label_count(costs: Costs) -> int:
    return 2 if len(costs.labels) == 2 else costs.unary.shape[1]


@jit.helper
def unary_cost(costs: Costs, v: int, label: int) -> float:
    return costs.unary[at(costs.rows[at(v)] if len(costs.rows) else v), at(label)]


@jit.helper
def edge_at(arcs: Arcs, costs: Costs, v: int, slot: int, u: int) -> tuple[float, int, int]:
    """The weight and table of the edge from v to u, and 1 if v is the table's second axis."""
    if len(arcs.slots) > 1:
        tail = 0 if costs.weights.shape[1] == 1 else u if slot & 1 else v
        return costs.weights[at(slot >> 1), at(tail)], 0, slot & 1
    arc = arc_at(arcs, v, slot)
    table = wide(arcs.joins[at(arc), TABLE])
    return costs.weights[0, at(0 if costs.weights.shape[1] == 1 else arc)], table >> 1, table & 1


@jit.helper
def pair_cost(costs: Costs, edge: tuple[float, int, int], own: int, other: int) -> float:
    weight, table, transposed = edge
    first, second = (other, own) if transposed else (own, other)
    return times(weight, costs.tables[at(table), at(first), at(second)])


@jit.helper
def times(weight: float, cost: float) -> float:
    product = weight * cost
    return product if product == product else 0.0


@jit.kernel
def _energy(arcs: Arcs, costs: Costs, labels: Labelling, first: int, last: int) -> float:
    total = 0.0
    for v in range(first, last):
        total += (
            _chosen(unary_cost(costs, v, 0), unary_cost(costs, v, 1), labels[at(v)])
            if len(costs.labels) == 2
            else unary_cost(costs, v, labels[at(v)])
        )
    if len(arcs.slots) == 1:
        for v in range(first, last):
            for slot in range(degree(arcs, v)):
                u = head(arcs, v, slot)
                cost = pair_cost(
                    costs, edge_at(arcs, costs, v, slot, u), labels[at(v)], labels[at(u)]
                )
                total += cost if u > v else 0.0
        return total
    table = costs.tables[0]
    for slot in range(0, len(arcs.slots), 2):  # one direction at a time, which vectorises
        step, weights = arcs.steps[slot], costs.weights[slot >> 1]
        for v in range(max(first, -step), min(last, len(labels) - max(step, 0))):
            own, other = labels[at(v)], labels[at(v + step)]
            if len(costs.labels) == 2:
                cost = _chosen(
                    _chosen(table[0, 0], table[0, 1], other),
                    _chosen(table[1, 0], table[1, 1], other),
                    own,
                )
            else:
                cost = table[at(own), at(other)]
            cost = times(weights[0] if len(weights) == 1 else weights[at(v)], cost)
            total += cost if linked(arcs, v, slot) else 0.0
    return total


@jit.helper
def _chosen(for_zero: float, for_one: float, label: int) -> float:
    return for_one if label else for_zero


@jit.kernel
def _cheapest(costs: Costs, labels: Labelling, first: int, last: int) -> None:
    for v in range(first, last):
        best, least = 0, unary_cost(costs, v, 0)
        for label in range(1, label_count(costs)):
            cost = unary_cost(costs, v, label)
            best = label if cost < least else best
            least = cost if cost < least else least
        labels[at(v)] = best


@jit.kernel
def _list_edges(
    arcs: Arcs, costs: Costs, size: int, ends: Ints, tables: Ints, weights: Floats
) -> int:
    count = 0
    for v in range(size):
        for slot in range(degree(arcs, v)):
            if linked(arcs, v, slot):
                u = head(arcs, v, slot)
                weight, table, transposed = edge_at(arcs, costs, v, slot, u)
                if not transposed:
                    ends[count, 0], ends[count, 1] = v, u
                    tables[count], weights[count] = table, weight
                    count += 1
    return count
