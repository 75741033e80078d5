"""Exact answers on a template for many cases.

A case becomes one *guess* for each setting of the switches that it does not show. The Gaussian
kernel and the discrete batch each score the guesses, and their product weights them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sepset.core import progress
from sepset.core.arrays import Floats, Ints, offsets
from sepset.core.cases import Cases
from sepset.core.errors import ModelError
from sepset.core.network import Network
from sepset.core.variables import Variables
from sepset.exact.batch import Answers, Batch
from sepset.exact.per_case import TOTALS
from sepset.gaussian.plan import MOST_SETTINGS, NO_GROUPS, Plan, TooManySettings
from sepset.gaussian.solve import Groups
from sepset.gaussian.template import Template
from sepset.graph.reach import ancestors

_CELLS_AT_ONCE = 1 << 22


class MixedCases(NamedTuple):
    values: Floats  # by row and scalar, with NaN for gaps
    states: Ints  # by row and discrete variable, with -1 for gaps
    weights: Floats

    def taken(self, rows: np.ndarray | slice) -> "MixedCases":
        return MixedCases(self.values[rows], self.states[rows], self.weights[rows])

    def complete_rows(self) -> np.ndarray:
        return ~np.isnan(self.values.sum(1)) & (self.states.min(1, initial=0) >= 0)


def stacked_mixed(parts: list[MixedCases]) -> MixedCases:
    return (
        parts[0] if len(parts) == 1 else MixedCases(*map(np.concatenate, zip(*parts, strict=True)))
    )


class Guesses:
    """For one stretch of `rows`, numbered from 0 in `owners`."""

    def __init__(
        self, template: Template, cases: MixedCases, rows: slice, counts: Ints, max_memory: float
    ) -> None:
        self.template, self.rows, self.max_memory = template, rows, max_memory
        self.values = np.ascontiguousarray(cases.values[rows])
        self.firsts = offsets(counts)[:-1]
        self.owners = np.arange(len(counts)).repeat(counts)
        self.states = cases.states[rows].repeat(counts, 0)
        rest = np.arange(len(self.owners)) - self.firsts[self.owners]
        for switch in np.unique(template.system.switches.items).tolist():
            gaps = np.flatnonzero(self.states[:, switch] < 0)
            rest[gaps], self.states[gaps, switch] = np.divmod(rest[gaps], template.sizes[switch])

    def plan(self, groups: Groups = NO_GROUPS) -> Plan:
        system, hidden = self.template.system, np.asarray(np.isnan(self.values).any(0))
        active = np.ones(system.size, bool)
        if groups.case_stride:  # only what is above the groups or the findings matters
            shown = np.flatnonzero(~np.isnan(self.values).all(0))
            active = ancestors(system.families, np.append(shown, groups.members.items))
        return Plan(system, self.template.order, active, hidden, groups, self.max_memory)

    def discrete(
        self, job: int, weights: Floats | None = None, target: int = 0, key: int = 0
    ) -> Answers:
        store = self.template.discrete_store({})
        network = Network(Variables.numbered(store.sizes), store, True)
        states = np.ascontiguousarray(self.states.T, np.int16)
        cases = Cases(states, np.ones(len(self.owners)) if weights is None else weights)
        return Batch(network, cases, job, self.max_memory, target).run(network, key)

    def weighed(self, discrete_logs: Floats | None = None) -> tuple[Floats, Floats]:
        """Each guess's share of its case, and each case's log density."""
        logs, masses = self.plan().densities(self.values, self.owners, self.states)
        if self.template.discrete_count:
            logs += self.discrete(TOTALS).log_totals if discrete_logs is None else discrete_logs
        if len(self.owners) == len(self.firsts):
            return (logs > -np.inf).astype(float), logs
        masses[logs == -np.inf] = 0
        logs[masses < np.maximum.reduceat(masses, self.firsts)[self.owners]] = -np.inf
        totals = np.logaddexp.reduceat(logs, self.firsts)
        return np.exp(logs - np.where(totals > -np.inf, totals, 0)[self.owners]), totals

    def keep(self, scores: Floats) -> Ints:
        """Keep only each case's first guess of the highest score, and say which those were."""
        best = np.lexsort((-scores.round(11), self.owners))[self.firsts]
        self.states, self.owners = self.states[best], self.owners[best]
        self.firsts = self.owners
        return best


def guesses(template: Template, cases: MixedCases, max_memory: float) -> Iterator[Guesses]:
    if template.dirichlets:
        raise ModelError("a model with Dirichlet nodes takes its data as evidence, not as cases")
    switches = np.unique(template.system.switches.items)
    counts = np.where(cases.states[:, switches] < 0, template.sizes[switches], 1).prod(
        1, dtype=float
    )
    if counts.max(initial=1) > MOST_SETTINGS:
        raise TooManySettings(
            f"case {counts.argmax() + 1} has gaps in so many discrete parents that an exact answer "
            f"would go through {counts.max():.3g} settings; the limit is {MOST_SETTINGS:,}"
        )
    cells = counts * (1 + template.discrete_count) + template.scalar_count
    starts = np.flatnonzero(np.diff(cells.cumsum() // _CELLS_AT_ONCE, prepend=-1)).tolist()
    for first, last in zip(starts, [*starts[1:], len(counts)], strict=False):
        with progress.within(first / len(counts), last / len(counts)):
            yield Guesses(
                template, cases, slice(first, last), counts[first:last].astype(int), max_memory
            )
