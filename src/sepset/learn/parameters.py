"""A Bayesian network's tables from cases: by counting, or by EM where there are gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core import progress
from sepset.core.arrays import Bools, Floats, Lists, check_table_size, offsets
from sepset.core.network import Network
from sepset.core.random import generator
from sepset.core.store import FactorStore
from sepset.core.variables import Variables
from sepset.learn.expectation import Expectations

RESTARTS = 5  # where a variable is hidden
_STRIDE_GROWTH = 1.5
_LONGEST_STRIDE = 50.0


class Schedule(NamedTuple):
    restarts: int | None
    max_iterations: int
    tolerance: float  # on the gain in the objective, per row
    seed: Any = 0


@dataclass
class Fit:
    network: Network
    expectations: Expectations
    method: str
    trace: list[float]
    log_likelihood: float
    converged: bool


def blank_network(variables: Variables, families: Sequence[Sequence[int]]) -> Network:
    """Uniform tables on these parents."""
    scopes, sizes = [[*parents, v] for v, parents in enumerate(families)], variables.sizes.tolist()
    shapes = [[sizes[v] for v in scope] for scope in scopes]
    for name, shape in zip(variables.names.values, shapes, strict=True):
        check_table_size(shape, f"the table of {name!r}")
    tables = [np.full(shape, 1 / shape[-1]) for shape in shapes]
    store = FactorStore.of_potentials(variables.sizes, Lists.of(scopes), tables)
    return Network(variables, store, True)


def estimate(start: Network, cases: Partitions, prior: float, schedule: Schedule) -> Fit:
    """The tables that are best under a Dirichlet prior that is worth `prior` rows for each.

    Zeros in `start` stay zeros, and its tables of hidden variables are the first to start from.
    """
    tables = _Tables(start, prior)
    expectations = Expectations(start, cases)
    if expectations.is_complete:
        entries = tables.maximized(expectations.shown)
        log_likelihood = _dot_log(expectations.shown, entries)
        trace = [log_likelihood + tables.log_prior(entries)]
        return Fit(tables.network(entries), expectations, "counting", trace, log_likelihood, True)
    store, random = start.store, generator(schedule.seed)
    has_hidden = np.bincount(store.scopes.owners(), expectations.hidden[store.scopes.items]) > 0
    unknown = has_hidden.repeat(np.diff(store.table_starts))
    shown = tables.normalized(expectations.shown + tables.support / tables.sizes)
    is_blank = np.array_equal(store.entries, tables.normalized(tables.support.astype(float)))
    fits = []
    for number in range(schedule.restarts or (RESTARTS if unknown.any() else 1)):
        noise = tables.normalized(random.exponential(size=len(shown)) * tables.support)
        if number:
            entries = np.where(unknown, noise, (shown + noise) / 2)
        else:
            entries = np.where(unknown, noise if is_blank else store.entries, shown)
        fits.append(_climb(tables, expectations, entries, schedule))
    return first_of_the_best(fits, schedule, expectations.weight)


def first_of_the_best(fits: list[Any], schedule: Schedule, weight: float) -> Any:
    """Restarts that differ only in the hidden states' order are tied."""
    least = max(fit.trace[-1] for fit in fits) - 1e3 * schedule.tolerance * weight
    return next(fit for fit in fits if fit.trace[-1] >= least)


class _Tables:
    """All of a network's tables as one array of rows."""

    def __init__(self, network: Network, prior: float) -> None:
        store, self._network = network.store, network
        cells = np.diff(store.table_starts)
        self._lengths = store.sizes.repeat(cells // store.sizes)
        self._firsts = offsets(self._lengths)[:-1]
        self.sizes = store.sizes.repeat(cells)
        self.support: Bools = store.entries > 0
        self._pseudo_counts = (prior / cells).repeat(cells) * self.support

    def normalized(self, counts: Floats) -> Floats:
        """A row without counts is uniform."""
        is_empty = np.add.reduceat(counts, self._firsts) == 0
        counts = counts + is_empty.repeat(self._lengths) * self.support
        return counts / np.add.reduceat(counts, self._firsts).repeat(self._lengths)

    def maximized(self, counts: Floats) -> Floats:
        return self.normalized(counts + self._pseudo_counts)

    def log_prior(self, entries: Floats) -> float:
        return _dot_log(self._pseudo_counts, entries)

    def network(self, entries: Floats) -> Network:
        return replace(self._network, store=self._network.store.with_entries(entries))


def _climb(tables: _Tables, expectations: Expectations, entries: Floats, schedule: Schedule) -> Fit:
    """EM, with longer strides for as long as they gain (Salakhutdinov and Roweis, 2003)."""

    def judged(entries: Floats) -> tuple[Floats, float, float]:
        counts, log_likelihood = expectations.under(tables.network(entries))
        return counts, log_likelihood, log_likelihood + tables.log_prior(entries)

    counts, log_likelihood, objective = judged(entries)
    expectations.require_possible(log_likelihood)
    trace, stride, converged = [objective], 1.0, False
    while len(trace) <= schedule.max_iterations and not converged:
        progress.report("EM", len(trace) / (len(trace) + 50))
        proposal = tables.maximized(counts)
        if stride > 1:
            ratios = np.divide(proposal, entries, out=np.ones_like(entries), where=entries > 0)
            proposal = tables.normalized(proposal * np.clip(ratios, 0.1, 10) ** (stride - 1))
        found = judged(proposal)
        gain = found[2] - trace[-1]
        is_small = not gain > schedule.tolerance * expectations.weight
        if gain >= 0:
            entries, (counts, log_likelihood, _) = proposal, found
            trace.append(found[2])
        converged = is_small and stride == 1
        stride = 1.0 if is_small else min(stride * _STRIDE_GROWTH, _LONGEST_STRIDE)
    return Fit(tables.network(entries), expectations, "EM", trace, log_likelihood, converged)


def _dot_log(weights: Floats, entries: Floats) -> float:
    with np.errstate(divide="ignore"):
        return float(weights @ np.log(entries, out=np.zeros_like(entries), where=weights > 0))
