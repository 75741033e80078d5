"""Move-making: improve a labelling by one optimal binary choice after another.

Expansions and swaps are those of Boykov, Veksler and Zabih (2001).
"""

import itertools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import Ints
from sepset.core.deadline import Deadline
from sepset.core.explanation import Descent
from sepset.core.field import (
    Arcs,
    Costs,
    Field,
    Labelling,
    degree,
    edge_at,
    head,
    linked,
    pair_cost,
    unary_cost,
)
from sepset.core.jit import at
from sepset.cuts.capacities import Choice, capped
from sepset.cuts.choice import cut, new_residual
from sepset.cuts.trees import Residual

Options = Callable[[Any], tuple[Ints, Ints]]  # for a move, what each label chooses between

# A move must gain more than rounding could, so that moves cannot cycle.
_LEAST_GAIN = 1e-12
_MOST_KEPT_BYTES = 1e9


def expansion(field: Field, labels: Labelling, deadline: Deadline, max_memory: float) -> Descent:
    """Let any set of nodes switch to one label, for each label in turn.

    Each label's flow is kept for its next turn, as far as memory allows.
    """
    every = np.arange(field.label_count)
    kept = min(max_memory / 2, _MOST_KEPT_BYTES) // (8 * field.arc_count + 24 * field.size)

    def options(label: int) -> tuple[Ints, Ints]:
        return every, np.full_like(every, label)

    # The commonest labels go first, which leaves the later cuts least to undo.
    order = np.argsort(-np.bincount(labels, minlength=len(every)), kind="stable")
    return _descend(field, labels, options, order, deadline, int(kept))


def swap(field: Field, labels: Labelling, deadline: Deadline) -> Descent:
    """Share out the nodes of two labels afresh, for each pair of labels in turn."""
    every = np.arange(field.label_count)

    def options(pair: tuple[int, int]) -> tuple[Ints, Ints]:
        involved = np.isin(every, pair)
        return np.where(involved, pair[0], every), np.where(involved, pair[1], every)

    return _descend(field, labels, options, list(itertools.combinations(every, 2)), deadline)


def steps(field: Field, labels: Labelling, deadline: Deadline) -> Descent:
    """Let any set of nodes go up or down by one step, for ever shorter steps.

    Where all costs are convex in the labels, as for grey levels under total variation, this ends
    at the global optimum (Kolmogorov and Shioura, 2009) after a few cuts per bit.
    """
    every = np.arange(field.label_count)

    def options(step: int) -> tuple[Ints, Ints]:
        return every, np.where(np.isin(every + step, every), every + step, every)

    energies: list[float] = []
    for bit in range(max(field.label_count.bit_length() - 4, 0), -1, -1):
        labels, more, converged = _descend(field, labels, options, (1 << bit, -1 << bit), deadline)
        energies += more[bool(energies) :]
    return Descent(labels, energies, converged)


def _descend(
    field: Field,
    labels: Labelling,
    options: Options,
    moves: Collection[Any],
    deadline: Deadline,
    kept: int = 0,
) -> Descent:
    """Cycle through the moves until every one has been tried since the last gain."""
    spare, ceiling = new_residual(field), _ceiling(field)
    last_turns: dict[int, tuple[Residual, Choice | None]] = {}
    energies, untried = [field.energy(labels)], len(moves)
    while untried and not deadline.passed():
        for number, move in enumerate(moves):
            if not untried or deadline.passed():
                break
            progress.report(f"Cycle {len(energies)}", number / len(moves))
            choice = Choice(labels, np.column_stack(options(move)), ceiling)
            graph, earlier = spare, None
            if number < kept and ceiling == np.inf:
                graph, earlier = last_turns.get(number) or (new_residual(field), None)
                last_turns[number] = graph, choice
            if not cut(field, choice, graph, deadline, earlier):
                break
            if (moved := _moved(field, choice, graph.depths)) is not None:
                labels, untried = moved, len(moves) + 1
            untried -= 1
        energies.append(field.energy(labels))
    return Descent(labels, energies, not untried)


def _ceiling(field: Field) -> float:
    """A cost that stands in for infinity, so that moves can leave a forbidden labelling."""
    costs = field.costs
    if max(costs.tables.max(initial=0), costs.weights.max(initial=0)) < np.inf:
        return np.inf
    unary, table, weight = (
        np.abs(part).max(where=np.isfinite(part), initial=1)
        for part in (costs.unary, costs.tables, costs.weights)
    )
    return float(4 * (field.size * unary + field.arc_count * table * weight))


def _moved(field: Field, choice: Choice, depths: Labelling) -> Labelling | None:
    """The labels after the cut, if they are better."""
    moved = np.empty_like(choice.labels)
    job = (field.arcs, field.costs, choice, depths, moved)
    change, size = np.sum(field.by_strip(lambda *strip: _move(*job, *strip)), axis=0)
    return moved if change < -_LEAST_GAIN * size else None


@jit.helper
def _chosen(choice: Choice, depths: Labelling, v: int) -> int:
    return choice.options[at(choice.labels[at(v)]), 1 if depths[at(v)] > 0 else 0]


@jit.kernel
def _move(
    arcs: Arcs,
    costs: Costs,
    choice: Choice,
    depths: Labelling,
    moved: Labelling,
    low: int,
    high: int,
) -> tuple[float, float]:
    """Fill `moved`, and return the change in energy and the size of the terms that make it."""
    labels, ceiling, change, size = choice.labels, choice.ceiling, 0.0, 0.0
    for v in range(low, high):
        old, new = labels[at(v)], _chosen(choice, depths, v)
        moved[at(v)] = new
        if new == old:
            continue
        before, after = unary_cost(costs, v, old), unary_cost(costs, v, new)
        for slot in range(degree(arcs, v)):
            if linked(arcs, v, slot):
                u = head(arcs, v, slot)
                edge, theirs = edge_at(arcs, costs, v, slot, u), _chosen(choice, depths, u)
                part = 1.0 if theirs == labels[at(u)] else 0.5  # the other end counts it too
                before += part * capped(pair_cost(costs, edge, old, labels[at(u)]), ceiling)
                after += part * capped(pair_cost(costs, edge, new, theirs), ceiling)
        change += after - before
        size += abs(after) + abs(before)
    return change, size
