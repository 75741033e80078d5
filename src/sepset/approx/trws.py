"""Sequential tree-reweighted message passing (Kolmogorov, 2006), for any pairwise energy.

Passes run up and down the node numbers. Each edge holds one message, towards whichever end comes
next. The backward pass gives a lower bound that never falls; the forward pass gives a labelling.
"""

import itertools

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import NO_INTS, Floats, Ints
from sepset.core.deadline import Deadline
from sepset.core.errors import TooLargeError
from sepset.core.explanation import Descent, proves_optimal
from sepset.core.field import (
    ARC_BACK,
    Arcs,
    Costs,
    Field,
    Labelling,
    arc_at,
    degree,
    edge_at,
    head,
    label_count,
    linked,
    pair_cost,
    unary_cost,
)
from sepset.core.jit import at
from sepset.core.local import FORBIDDEN
from sepset.core.text import size_text

_MOST_ROUNDS = 500
_PATIENCE = 10  # rounds over which the gap must shrink by _LEAST_PROGRESS of itself
_LEAST_PROGRESS = 0.01
_STEPS_PER_SLICE = 20_000_000


def message_bytes(field: Field) -> int:
    return 4 * field.arc_count * field.label_count


def trws(
    field: Field, start: Labelling, shapes: Floats, max_memory: float, deadline: Deadline
) -> tuple[Descent, float]:
    """The best labelling met, and the lower bound.

    `shapes` has each table's slope and cap where it is truncated linear, and NaNs elsewhere.
    """
    if message_bytes(field) > max_memory:
        raise TooLargeError(
            f"TRW-S needs {size_text(message_bytes(field))} for its messages, but max_memory is "
            f"{size_text(max_memory)}; raise it, or use another method"
        )
    count = field.label_count
    messages, labels = np.zeros((field.arc_count // 2, count)), start.copy()
    job = (
        field.arcs,
        field.costs,
        shapes,
        _edge_numbers(field),
        messages,
        labels,
        np.empty((3, count)),
    )
    steps = (field.arc_count + field.size) * count * (count if np.isnan(shapes).any() else 4)
    jit.expect(20 * steps)
    bounds = np.linspace(0, field.size, steps // _STEPS_PER_SLICE + 2, dtype=int).tolist()
    slices = list(itertools.pairwise(bounds))

    def run(forward: bool) -> float | None:
        total = field.constant
        for first, last in slices if forward else reversed(slices):
            if deadline.passed():
                return None
            total += _pass(*job, forward, first, last)
        return float(total)

    best, energies, bound, gaps = start, [field.energy(start)], -np.inf, []
    for number in range(_MOST_ROUNDS):
        progress.report("Passing messages", 1 - 0.97**number)
        if run(True) is None:
            break
        if (energy := field.energy(labels)) < energies[-1]:
            best = labels.copy()
        energies.append(min(energy, energies[-1]))
        if (raised := run(False)) is None:
            break
        bound = max(bound, raised)
        gaps.append(energies[-1] - bound)
        stalled = (
            len(gaps) > _PATIENCE and not gaps[-1] < (1 - _LEAST_PROGRESS) * gaps[-1 - _PATIENCE]
        )
        if bound == np.inf or proves_optimal(energies, bound) or stalled:
            return Descent(best, energies, True), bound
    return Descent(best, energies, False), bound


def _edge_numbers(field: Field) -> Ints:
    """For a graph, each arc's row among the messages."""
    if field.is_grid:
        return NO_INTS
    arcs, joins = np.arange(field.arc_count), field.arcs.joins
    sisters = joins[:, ARC_BACK]
    return (np.cumsum(arcs < sisters) - 1)[np.minimum(arcs, sisters)]


@jit.helper
def _row(arcs: Arcs, numbers: Ints, v: int, slot: int, u: int) -> int:
    if len(arcs.slots) > 1:
        return arc_at(arcs, u if slot & 1 else v, slot) >> 1
    return numbers[at(arc_at(arcs, v, slot))]


@jit.kernel
def _pass(
    arcs: Arcs,
    costs: Costs,
    shapes: Floats,
    numbers: Ints,
    messages: Floats,
    labels: Labelling,
    scratch: Floats,
    forward: bool,
    first: int,
    last: int,
) -> float:
    """Update the messages that leave these nodes, and return their part of the bound."""
    belief, offer, choice = scratch[0], scratch[1], scratch[2]
    count, bound = label_count(costs), 0.0
    for step in range(last - first):
        v = first + step if forward else last - 1 - step
        for k in range(count):
            belief[k] = unary_cost(costs, v, k)
            choice[k] = belief[k] if belief[k] < FORBIDDEN else FORBIDDEN * FORBIDDEN
        earlier = later = 0
        for slot in range(degree(arcs, v)):
            if linked(arcs, v, slot):
                u = head(arcs, v, slot)
                message = messages[at(_row(arcs, numbers, v, slot, u))]
                earlier, later = earlier + (u < v), later + (u > v)
                for k in range(count):
                    belief[k] += message[k]
                if forward:
                    edge = edge_at(arcs, costs, v, slot, u)
                    for k in range(count):
                        cost = pair_cost(costs, edge, k, labels[at(u)]) if u < v else message[k]
                        choice[k] += cost if cost < FORBIDDEN else FORBIDDEN
        if forward:
            labels[at(v)] = _first_least(choice, count)
        least = _lower_to_zero(belief, count)
        if least == np.inf:
            return least
        bound += least
        share = 1.0 / (earlier if earlier > later else later if later else 1)
        for slot in range(degree(arcs, v)):
            u = head(arcs, v, slot)
            if linked(arcs, v, slot) and (u > v) == forward:
                message = messages[at(_row(arcs, numbers, v, slot, u))]
                for k in range(count):
                    offer[k] = share * belief[k] - message[k] if belief[k] < np.inf else np.inf
                _send(costs, edge_at(arcs, costs, v, slot, u), shapes, offer, message, count)
                least = _lower_to_zero(message, count)
                if least == np.inf:
                    return least
                bound += least
    return bound


@jit.helper
def _send(
    costs: Costs,
    edge: tuple[float, int, int],
    shapes: Floats,
    offer: Floats,
    message: Floats,
    count: int,
) -> None:
    """message[b] = the least of offer[a] + V(a, b) over a."""
    slope, cap = edge[0] * shapes[edge[1], 0], edge[0] * shapes[edge[1], 1]
    if not 0 <= slope <= cap < np.inf:
        for b in range(count):
            least = np.inf
            for a in range(count):
                cost = offer[a] + pair_cost(costs, edge, a, b)
                least = cost if cost < least else least
            message[b] = least
        return
    # A lower envelope, in one sweep each way (Felzenszwalb and Huttenlocher, 2006).
    ceiling, base = _least(offer, count) + cap, pair_cost(costs, edge, 0, 0)
    for b in range(count):
        message[b] = base + (offer[b] if offer[b] < ceiling else ceiling)
    if slope < cap:
        for b in range(1, count):
            cost = message[b - 1] + slope
            message[b] = cost if cost < message[b] else message[b]
        for b in range(count - 1, 0, -1):
            cost = message[b] + slope
            message[b - 1] = cost if cost < message[b - 1] else message[b - 1]


@jit.helper
def _least(values: Floats, count: int) -> float:
    least = np.inf
    for k in range(count):
        least = values[k] if values[k] < least else least
    return least


@jit.helper
def _first_least(values: Floats, count: int) -> int:
    least, k = _least(values, count), 0
    while values[k] > least + 1e-12 * (1 + abs(least)):
        k += 1
    return k


@jit.helper
def _lower_to_zero(values: Floats, count: int) -> float:
    least = _least(values, count)
    for k in range(count):
        values[k] -= least
    return least
