"""The best choice between two labels at every node, by one minimum cut.

A binary energy is such a choice, and so is every expansion, swap or step of a labelling. Where
it makes no difference, the first label is kept.
"""

import itertools

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import Ints
from sepset.core.deadline import Deadline
from sepset.core.errors import ImpossibleEvidenceError
from sepset.core.field import Field, Labelling
from sepset.core.threads import in_parallel
from sepset.cuts import maxflow
from sepset.cuts.capacities import BINARY, Choice, builder
from sepset.cuts.trees import Residual

_STEPS_PER_SLICE = 1_000_000


def infeasible() -> ImpossibleEvidenceError:
    return ImpossibleEvidenceError(
        "every labelling has infinite energy: the infinite costs and the evidence conflict"
    )


def new_residual(field: Field) -> Residual:
    size = field.size
    parents = np.empty(size, np.int8 if field.is_grid else np.int32)
    return Residual(np.empty(field.arc_count), np.empty(size), np.zeros(size, np.int32), parents)


def minimize_binary(field: Field, deadline: Deadline) -> tuple[Labelling, bool]:
    """The best labels of a submodular binary energy, and False if time ran out before that."""
    graph = new_residual(field)
    finished = cut(field, BINARY, graph, deadline)
    labels = graph.depths  # the search is over, and reusing its array keeps the peak of memory down

    def read_off(first: int, last: int) -> None:
        np.clip(labels[first:last], 0, 1, labels[first:last])

    field.by_strip(read_off)
    return labels, finished


def cut(
    field: Field, choice: Choice, graph: Residual, deadline: Deadline, earlier: Choice | None = None
) -> bool:
    """Put the nodes that take their second option in the source's tree. False if time ran out.

    If `graph` holds the cut of an `earlier` choice with the same options, its flow is reused.
    """
    arcs, bounds, reach = field.arcs, field.strips(), field.reach
    jit.expect(30 * field.arc_count + field.size)
    build, margin = builder(field, choice, graph, earlier), 0
    if earlier is not None:
        margin = reach  # updates this near to the next strip touch it, so they go first
        for low, high in itertools.pairwise(bounds):
            build(low, min(low + margin, high))
            build(max(low + margin, high - margin), high)

    def finished(solver: maxflow.Solver) -> Ints | None:
        while (status := solver.advance(_STEPS_PER_SLICE)) == maxflow.PAUSED:
            if deadline.passed():
                return None
        if status == maxflow.UNBOUNDED:
            raise infeasible()
        return solver.tops

    def start(strip: int) -> Ints | None:
        low, high = own = bounds[strip], bounds[strip + 1]
        if deadline.passed():
            return None
        build(low + margin, high - margin)
        if not maxflow.plant(arcs, graph, low, high, earlier is None):
            raise infeasible()
        if choice is BINARY:
            progress.report("Cutting", strip / len(bounds))
        # Where little excess is left, it is quicker to search from the source alone.
        scans = own, own if earlier is None else (0, 0)
        return finished(maxflow.Solver(arcs, graph, own, scans, np.full(2, 2)))

    def join(width: int, strip: int, tops: Ints) -> Ints | None:
        """Solve two ranges of `width` strips as one."""
        low, middle, high = bounds[strip // (2 * width) * 2 * width :: width][:3]
        border = max(low, middle - reach), min(high, middle + reach)
        return finished(maxflow.Solver(arcs, graph, (low, high), (border, border), tops))

    def climb(strip: int) -> bool:
        """Whoever finishes the second of two ranges joins them, so that no thread waits."""
        tops, width = start(strip), 1
        while tops is not None and width < len(bounds) - 1:
            other = solved.setdefault((width, strip // (2 * width)), tops)
            if other is tops:
                break
            tops, width = join(width, strip, np.maximum(tops, other)), 2 * width
        return tops is not None

    solved: dict[tuple[int, int], Ints] = {}
    return all(in_parallel(climb, len(bounds) - 1))
