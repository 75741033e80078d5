"""The best choice between two labels at every node, by one minimum cut.

A binary energy is such a choice, and so is every expansion, swap or step of a labelling. Where
it makes no difference, the first label is kept.
"""

import itertools

import numpy as np

from sepset.core import jit, progress
from sepset.core.deadline import Deadline
from sepset.core.errors import ImpossibleEvidenceError
from sepset.core.field import Field, Labelling
from sepset.core.threads import in_parallel
from sepset.cuts import maxflow
from sepset.cuts.capacities import BINARY, Choice, builder
from sepset.cuts.maxflow import Residual

_QUEUE_LENGTH = 1 << 15
_STEPS_PER_SLICE = 1_000_000


def infeasible() -> ImpossibleEvidenceError:
    return ImpossibleEvidenceError(
        "every labelling has infinite energy: the infinite costs and the evidence conflict"
    )


def new_residual(field: Field) -> Residual:
    size = field.size
    parents = np.empty(size, np.int8 if field.is_grid else np.int32)
    return Residual(
        np.empty(field.arc_count),
        np.empty(size),
        np.zeros(size, np.uint8),
        parents,
        np.empty(size, np.int32),
    )


def minimize_binary(field: Field, deadline: Deadline) -> tuple[Labelling, bool]:
    """The best labels of a submodular binary energy, and False if time ran out before that."""
    graph = new_residual(field)
    finished = cut(field, BINARY, graph, deadline)
    labels = graph.stamps  # the search is over, and reusing its array keeps the peak of memory down

    def read_off(first: int, last: int) -> None:
        np.bitwise_and(graph.states[first:last], maxflow.SOURCE, labels[first:last])

    field.by_strip(read_off)
    return labels, finished


def cut(
    field: Field, choice: Choice, graph: Residual, deadline: Deadline, earlier: Choice | None = None
) -> bool:
    """Leave the best choice in `graph.states`, and return False if time ran out before that.

    If `graph` holds the cut of an `earlier` choice with the same options, its flow is reused.
    """
    arcs, bounds, reach = field.arcs, field.strips(), field.reach
    jit.expect(30 * field.arc_count + field.size)
    build, margin = builder(field, choice, graph, earlier), 0
    if earlier is not None:
        maxflow.uproot(graph)
        margin = reach  # updates this near to the next strip touch it, so they go first
        for low, high in itertools.pairwise(bounds):
            build(low, min(low + margin, high))
            build(max(low + margin, high - margin), high)

    def solve(low: int, high: int, scan: tuple[int, int], clock: int) -> int | None:
        """Run the search in a range to its end, and return its clock."""
        queue = np.empty(min(_QUEUE_LENGTH, 2 << (high - low).bit_length()), np.int32)
        state = np.array([low, high, *scan, False, 0, 0, clock], np.int64)
        while (
            status := maxflow.search(arcs, graph, queue, state, _STEPS_PER_SLICE)
        ) == maxflow.PAUSED:
            if deadline.passed():
                return None
        if status == maxflow.UNBOUNDED:
            raise infeasible()
        return int(state[maxflow.CLOCK])

    def start(strip: int) -> int | None:
        low, high = bounds[strip], bounds[strip + 1]
        if deadline.passed():
            return None
        build(low + margin, high - margin)
        if not maxflow.plant(arcs, graph, low, high, earlier is not None):
            raise infeasible()
        if choice is BINARY:
            progress.report("Cutting", strip / len(bounds))
        return solve(low, high, (low, high), 0)

    def join(pair: int) -> int | None:
        low, middle, high = bounds[2 * pair : 2 * pair + 3]
        border = max(low, middle - reach)
        maxflow.wake_border(arcs, graph, border, middle, high)
        return solve(low, high, (border, middle), max(clock or 0 for clock in clocks))

    clocks = in_parallel(start, len(bounds) - 1)
    while len(clocks) > 1 and None not in clocks:
        clocks = in_parallel(join, len(clocks) // 2)
        bounds = bounds[::2]
    return None not in clocks
