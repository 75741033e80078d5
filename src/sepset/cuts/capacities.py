"""From a binary choice at every node to the capacities of a cut (Kolmogorov and Zabih, 2004).

The source's side of the cut takes the second option. An edge that is not submodular has its costs
of disagreeing raised until it is, so a move that the cut prefers is never worse.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats, Ints
from sepset.core.field import (
    NO_LABELS,
    Arcs,
    Costs,
    Field,
    Labelling,
    arc_at,
    arc_back,
    degree,
    edge_at,
    head,
    linked,
    pair_cost,
    slot_back,
    times,
    unary_cost,
)
from sepset.core.jit import at, wide
from sepset.cuts.trees import Residual, less, plus

_ROUNDING = 1e-13


class Choice(NamedTuple):
    """A node that has label a chooses between `options[a, 0]` and `options[a, 1]`."""

    labels: Labelling  # empty if all are 0
    options: Ints
    ceiling: float = np.inf  # on the cost of a pair


BINARY = Choice(NO_LABELS, np.array([[0, 1]], np.int64))


def builder(
    field: Field, choice: Choice, graph: Residual, earlier: Choice | None
) -> Callable[[int, int], None]:
    """A function that writes the excesses of a range of nodes, and their arcs' capacities.

    With an `earlier` choice it updates them instead, and also touches the nodes' neighbours.
    """
    count = len(choice.options)
    alike = field.is_grid and field.least_weight >= 0 and choice.ceiling == np.inf
    splits = np.empty((count, count, 2, 2) if alike and count**2 <= field.size else (0, 0, 2, 2))
    _tabulate(field.costs, choice, splits)
    if earlier is not None:
        return partial(_relabel, field.arcs, field.costs, earlier, choice, splits, graph)
    if len(splits):
        return partial(_build_from_table, field.arcs, field.costs, choice, splits, graph)
    return partial(_build, field.arcs, field.costs, choice, graph)


@jit.helper
def capped(cost: float, ceiling: float) -> float:
    return cost if cost < ceiling else ceiling


@jit.helper
def _label(choice: Choice, v: int) -> int:
    return wide(choice.labels[at(v)]) if len(choice.labels) else 0


@jit.helper
def _split(
    costs: Costs, choice: Choice, edge: tuple[float, int, int], own: int, other: int
) -> tuple[float, float]:
    """What an edge adds to a node's cost of moving, and to its cost of moving alone."""
    own0, own1 = choice.options[at(own), 0], choice.options[at(own), 1]
    other0, other1 = choice.options[at(other), 0], choice.options[at(other), 1]
    neither = capped(pair_cost(costs, edge, own0, other0), choice.ceiling)
    mine = capped(pair_cost(costs, edge, own1, other0), choice.ceiling) - neither
    theirs = capped(pair_cost(costs, edge, own0, other1), choice.ceiling) - neither
    both = capped(pair_cost(costs, edge, own1, other1), choice.ceiling) - neither
    # The two share the cost of both moving, evenly if that leaves no capacity negative.
    share = 0.5 * both
    share = mine if mine < share else share
    share = both - theirs if both - theirs > share else share
    if mine + theirs < both:
        share = 0.5 * (both + mine - theirs)
    return share, mine - share if mine > share else 0.0


@jit.helper
def _excess(costs: Costs, choice: Choice, v: int, own: int, shares: float) -> float:
    """What the node gains by moving."""
    first, second = choice.options[at(own), 0], choice.options[at(own), 1]
    stay, move = unary_cost(costs, v, first), unary_cost(costs, v, second)
    excess = stay - move - shares
    excess = 0.0 if abs(excess) < _ROUNDING * (abs(stay) + abs(move)) else excess
    return excess if first != second else -1.0  # with no choice, it had better not be free


@jit.kernel
def _build(arcs: Arcs, costs: Costs, choice: Choice, graph: Residual, low: int, high: int) -> None:
    for v in range(low, high):
        own, shares = _label(choice, v), 0.0
        for slot in range(degree(arcs, v)):
            share = capacity = 0.0
            if linked(arcs, v, slot):
                u = head(arcs, v, slot)
                share, capacity = _split(
                    costs, choice, edge_at(arcs, costs, v, slot, u), own, _label(choice, u)
                )
            shares += share
            graph.capacities[at(arc_at(arcs, v, slot))] = capacity
        graph.excess[at(v)] = _excess(costs, choice, v, own, shares)


@jit.kernel
def _tabulate(costs: Costs, choice: Choice, splits: Floats) -> None:
    """On a grid, an edge's split is its weight times one that depends only on the labels."""
    for own in range(len(splits)):
        for other in range(len(splits)):
            for back in range(2):
                share, capacity = _split(costs, choice, (1.0, 0, back), own, other)
                splits[own, other, back, 0], splits[own, other, back, 1] = share, capacity


@jit.kernel
def _build_from_table(
    arcs: Arcs, costs: Costs, choice: Choice, splits: Floats, graph: Residual, low: int, high: int
) -> None:
    for v in range(low, high):
        own, shares = _label(choice, v), 0.0
        for slot in range(len(arcs.slots)):
            inside = linked(arcs, v, slot)
            u = head(arcs, v, slot) if inside else v
            weight = edge_at(arcs, costs, v, slot, u)[0] if inside else 0.0
            split = splits[at(own), at(_label(choice, u))]
            shares += times(weight, split[slot & 1, 0])
            graph.capacities[at(arc_at(arcs, v, slot))] = times(weight, split[slot & 1, 1])
        graph.excess[at(v)] = _excess(costs, choice, v, own, shares)


@jit.kernel
def _relabel(
    arcs: Arcs,
    costs: Costs,
    old: Choice,
    new: Choice,
    splits: Floats,
    graph: Residual,
    low: int,
    high: int,
) -> None:
    """Carry a residual graph over to other labels, keeping as much of its flow as still fits.

    Only the nodes whose labels differ, and their edges, cost any time (Kohli and Torr, 2005).
    """
    capacities, excess = graph.capacities, graph.excess
    for v in range(low, high):
        was, own = wide(old.labels[at(v)]), wide(new.labels[at(v)])
        if was == own:
            continue
        before, after = _excess(costs, old, v, was, 0.0), _excess(costs, new, v, own, 0.0)
        excess[v] = plus(excess[v], after - before if after != before else 0.0)
        for slot in range(degree(arcs, v)):
            if not linked(arcs, v, slot):
                continue
            u = head(arcs, v, slot)
            if u < v and old.labels[at(u)] != new.labels[at(u)]:
                continue  # that end has seen to the edge
            back = slot_back(arcs, v, slot)
            for side in range(2):
                tail, way, tip = (u, back, v) if side else (v, slot, u)
                edge, arc = edge_at(arcs, costs, tail, way, tip), arc_at(arcs, tail, way)
                share, capacity = _split_at(costs, new, splits, edge, tail, tip)
                old_share, old_capacity = _split_at(costs, old, splits, edge, tail, tip)
                excess[tail] = plus(excess[tail], old_share - share)
                capacities[arc] = plus(capacities[arc], capacity - old_capacity)
            for side in range(2):
                tail, way, tip = (u, back, v) if side else (v, slot, u)
                arc = arc_at(arcs, tail, way)
                over = -capacities[arc]
                if over > 0:
                    reverse = arc_back(arcs, tail, way, tip)
                    capacities[arc], capacities[reverse] = 0.0, less(capacities[reverse], over)
                    excess[tail], excess[tip] = plus(excess[tail], over), plus(excess[tip], -over)


@jit.helper
def _split_at(
    costs: Costs, choice: Choice, splits: Floats, edge: tuple[float, int, int], v: int, u: int
) -> tuple[float, float]:
    own, other = at(_label(choice, v)), at(_label(choice, u))
    if len(splits):
        return edge[0] * splits[own, other, at(edge[2]), 0], edge[0] * splits[
            own, other, at(edge[2]), 1
        ]
    return _split(costs, choice, edge, wide(own), wide(other))
