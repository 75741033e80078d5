"""Scores of families, and what each would gain by one parent more or less."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.cases import Cases
from sepset.core.jit import at
from sepset.core.threads import in_parallel
from sepset.learn.counts import Counter

Parents = tuple[int, ...]

SCORES = ("bic", "bdeu", "aic", "log_likelihood")
_SLOW_BYTES = 1 << 20
_MOST_COUNTS = 1 << 24  # for one family against all variables


class Scorer(ABC):
    """What every search needs to know of the data. Threads may share one."""

    count: int  # of variables
    total: float  # weight of the rows
    is_equivalent = True  # whether equivalent DAGs score the same
    is_slow = False  # whether one family's work repays waking other threads

    def __init__(self, score: str) -> None:
        self.penalty = {"bic": math.log(max(self.total, 1)) / 2, "aic": 1.0}.get(score, 0.0)
        self._known: dict[tuple[int, Parents], Floats] = {}

    @abstractmethod
    def fits(
        self, child: int, parents: Parents, among: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """The change in fit, and in free parameters, from adding or removing each other variable.

        The child's own place has the family's whole fit and parameters. -inf bars a change.
        Only additions from `among` need be right, if that is given.
        """

    def gains(self, child: int, parents: Parents) -> Floats:
        """`fits` with the penalty taken off, for sorted `parents`. Do not change the result."""
        if (known := self._known.get((child, parents))) is None:
            fits, parameters = self.fits(child, parents)
            known = self._known[child, parents] = fits - self.penalty * parameters
        return known

    def prepare(self, families: Iterable[tuple[int, Parents]]) -> None:
        """Work out these families' gains on all threads, ahead of their use."""
        new = [family for family in dict.fromkeys(families) if family not in self._known]
        if self.is_slow:
            in_parallel(lambda number: self.gains(*new[number]), len(new))

    def score(self, families: Sequence[Parents]) -> float:
        return math.fsum(self.gains(v, parents)[v] for v, parents in enumerate(families))


class TableScorer(Scorer):
    """For discrete cases. With gaps, a change is judged on the rows that show all its variables."""

    def __init__(self, cases: Cases, sizes: Ints, score: str, prior: float = 1.0) -> None:
        self.counter = Counter(cases, sizes)
        self.count, self.total = len(sizes), self.counter.total
        self._prior, self._sizes = float(prior) * (score == "bdeu"), sizes.tolist()
        self._all = np.arange(len(sizes))
        self._most_cells = _MOST_COUNTS // self.counter.width
        self.is_slow = self.counter.cases.rows * self.counter.width > _SLOW_BYTES
        super().__init__(score)

    def fits(
        self, child: int, parents: Parents, among: Ints | None = None
    ) -> tuple[Floats, Floats]:
        counter, members = self.counter, (*parents, child)
        cells = math.prod([self._sizes[v] for v in members])
        if cells > self._most_cells:
            return np.full(self.count, -np.inf), np.zeros(self.count)
        fits, parameters = np.empty(self.count), np.empty(self.count)
        _fits(
            counter.crossed(members, cells), counter.sizes, counter.starts, counter.has_gaps,
            np.array(members), self._all if among is None else among, self._prior,
            self._most_cells, np.empty((2, self._sizes[child])),
            fits, parameters,
        )  # fmt: skip
        return fits, parameters


@jit.kernel
def _fits(
    table: Floats,
    sizes: Ints,
    starts: Ints,
    has_gaps: Bools,
    members: Ints,
    among: Ints,
    prior: float,
    most_cells: int,
    spare: Floats,
    fits: Floats,
    parameters: Floats,
) -> None:
    child, row, rest = members[-1], spare[0], spare[1]
    size, cells = len(row), len(table)
    free = cells // size * (size - 1)
    own = 0.0
    for v in range(len(sizes)):
        fits[v], parameters[v] = 0.0, free * (sizes[v] - 1)
    for first in range(0, cells, size):
        total = 0.0
        for y in range(size):
            row[y] = table[at(first + y), 0]
            total += row[y]
        if total <= 0:
            continue
        base = _fit(row, prior / cells)
        own += base
        for v in among:
            for y in range(size):
                rest[y] = table[at(first + y), 0]
                if has_gaps[v]:
                    rest[y] -= table[at(first + y), at(starts[v + 1] - 1)]
            gain = -(_fit(rest, prior / cells) if has_gaps[v] else base)
            for column in range(starts[v], starts[v] + sizes[v] - 1):
                for y in range(size):
                    row[y] = table[at(first + y), at(column)]
                    rest[y] -= row[y]
                gain += _fit(row, prior / (cells * sizes[v]))
            fits[v] += gain + _fit(rest, prior / (cells * sizes[v]))
    for v in range(len(sizes)):
        if cells * sizes[v] > most_cells:
            fits[v] = -np.inf
    stride = size
    for axis in range(len(members) - 2, -1, -1):
        v = members[axis]
        fits[v], parameters[v] = -own, free // sizes[v] - free
        for outer in range(0, cells, stride * sizes[v]):
            for first in range(outer, outer + stride, size):
                for y in range(size):
                    row[y] = 0.0
                    for state in range(sizes[v]):
                        row[y] += table[at(first + state * stride + y), 0]
                fits[v] += _fit(row, prior * sizes[v] / cells)
        stride *= sizes[v]
    fits[child], parameters[child] = own, free


@jit.helper
def _fit(counts: Floats, prior: float) -> float:
    """One row's greatest log-likelihood or, given a `prior` for each cell, its marginal one."""
    total = fit = 0.0
    for count in counts:
        total += max(count, 0.0)
    if prior == 0:
        for count in counts:
            if 0 < count < total:
                fit += count * math.log(count / total)
    elif total > 0:
        fit = math.lgamma(prior * len(counts)) - math.lgamma(prior * len(counts) + total)
        for count in counts:
            if count > 0:
                fit += math.lgamma(prior + count) - math.lgamma(prior)
    return fit
