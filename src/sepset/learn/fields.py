"""A Markov network's energies from cases, by maximum likelihood or pseudo-likelihood."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core import jit, progress
from sepset.core.arrays import Floats, Ints, offsets, ranges, weighted
from sepset.core.cases import GAP, Cases, States
from sepset.core.errors import DataError
from sepset.core.evidence import read_evidence
from sepset.core.jit import at
from sepset.core.network import Network
from sepset.core.options import MAX_MEMORY
from sepset.core.random import generator
from sepset.core.store import FactorStore, WeightedStore
from sepset.core.threads import in_parallel
from sepset.exact import sums
from sepset.exact.batch import Batch
from sepset.exact.per_case import COUNTS
from sepset.learn.expectation import Expectations
from sepset.learn.parameters import Fit, Schedule

METHODS = ("auto", "likelihood", "pseudolikelihood")
_MOST_CELLS = 3e7  # for one of some hundreds of exact gradients
_PRECISION = 0.01  # of the Gaussian prior on each energy, for prior=1
_ITEMS_PER_CHUNK = 1 << 18

# The log of a likelihood, and its gradient for each factor's own copy of its energies.
Objective = Callable[[Network], tuple[Floats, float]]


def estimate_field(
    start: Network, cases: Partitions, method: str, prior: float, schedule: Schedule
) -> Fit:
    """Factors that share a table in `start` go on sharing it, and its zeros stay zeros."""
    from scipy.optimize import minimize

    plain, weights = start.store.unweighted()
    lengths = np.diff(plain.table_starts)[plain.table_of]
    source = ranges(plain.offsets, lengths)
    scales = np.ones(len(source)) if weights is None else weights.repeat(lengths)
    barred = np.where(plain.energies == np.inf, np.inf, 0.0)

    def untied(energies: Floats) -> Network:
        entries = weighted(scales, (energies + barred)[source])
        own = np.arange(len(plain)), offsets(lengths), entries, np.ones(len(plain), bool)
        return Network(start.variables, FactorStore(plain.sizes, plain.scopes, *own), False)

    first = np.zeros(len(barred))
    expectations = Expectations(untied(first), cases)
    if expectations.hidden.any():  # all states of a hidden variable are alike at zero
        first = np.where(barred, 0, plain.energies) + generator(schedule.seed).normal(
            0, 0.3, len(first)
        )
    if method == "auto":
        fits = sums.cost(untied(first), None, read_evidence(start, None)).cells <= _MOST_CELLS
        method = "likelihood" if fits else "pseudolikelihood"
    objective = _likelihood if method == "likelihood" else _pseudolikelihood
    judge = objective(untied(first), cases, expectations)
    precision, trace = prior * _PRECISION, list[float]()

    def loss(energies: Floats) -> tuple[float, Floats]:
        slopes, value = judge(untied(energies))
        expectations.require_possible(value)
        slopes = np.bincount(source, weighted(scales, slopes), len(energies)).astype(float)
        value -= precision * float(energies @ energies) / 2
        return -value / expectations.weight, (precision * energies - slopes) / expectations.weight

    def note(intermediate_result: object) -> None:
        trace.append(-intermediate_result.fun * expectations.weight)  # type: ignore[attr-defined]
        progress.report("Fitting", len(trace) / (len(trace) + 50))

    options = {"maxiter": schedule.max_iterations, "ftol": 1e-4 * schedule.tolerance, "gtol": 1e-8}
    found = minimize(loss, first, jac=True, method="L-BFGS-B", callback=note, options=options)
    store = plain.with_entries(found.x + barred)
    store.is_energy = np.ones_like(plain.is_energy)
    fitted = replace(start, store=store if weights is None else WeightedStore(store, weights))
    value = judge(untied(found.x))[1]
    converged = found.status == 0 or np.abs(found.jac).max() < 1e-5
    return Fit(fitted, expectations, method, trace or [value], value, bool(converged))


def _likelihood(network: Network, cases: Partitions, expectations: Expectations) -> Objective:
    unseen = Cases(np.full((len(network.variables), 1), GAP, np.int16), np.ones(1))
    alone = Batch(network, unseen, COUNTS, MAX_MEMORY)

    def judge(network: Network) -> tuple[Floats, float]:
        with progress.listening(None):
            counts, log_total = expectations.under(network)
            free = alone.run(network)
        weight = expectations.weight
        return weight * free.counts - counts, log_total - weight * float(free.log_totals[0])

    return judge


def _pseudolikelihood(network: Network, cases: Partitions, expectations: Expectations) -> Objective:
    """Each variable given its neighbours, in the rows that show it and them."""
    store = network.store
    shown = np.add.reduceat(expectations.shown, store.table_starts[:-1])
    if not shown.all():
        names = [network.variables.names.values[v] for v in store.scopes.at(int(shown.argmin()))]
        raise DataError(f"pseudo-likelihood needs rows that show all of {names}, and none does")
    distinct = cases.mapped(_by_row)

    def judge(network: Network) -> tuple[Floats, float]:
        total = distinct.total(_conditionals, network.store)
        return total[:-1], float(total[-1])

    return judge


def _by_row(cases: Cases) -> Cases:
    cases, _ = cases.taken(cases.weights > 0).distinct()
    return cases._replace(states=np.ascontiguousarray(cases.states.T))


def _conditionals(cases: Cases, store: FactorStore) -> Floats:
    step = max(1 + _ITEMS_PER_CHUNK // len(store.scopes.items), cases.rows // 32)
    items = np.argsort(store.scopes.items, kind="stable")
    around = store.factors_of.starts, store.factors_of.items, store.strides[items]
    jit.expect(10 * cases.rows * len(items))

    def part(number: int) -> Floats:
        rows, slopes = slice(number * step, (number + 1) * step), np.zeros(len(store.entries) + 1)
        slopes[-1] = _add_conditionals(
            cases.states[rows], cases.weights[rows], store.sizes, *store.scopes, store.strides,
            store.offsets, *around, store.entries, np.empty(len(store), np.int64),
            np.empty(store.sizes.max()), slopes,
        )  # fmt: skip
        return slopes

    return sum(in_parallel(part, math.ceil(cases.rows / step)), np.zeros(len(store.entries) + 1))


@jit.kernel
def _add_conditionals(
    cases: States,
    weights: Floats,
    sizes: Ints,
    scope_starts: Ints,
    scope_items: Ints,
    strides: Ints,
    table_starts: Ints,
    around_starts: Ints,
    around: Ints,
    around_strides: Ints,
    energies: Floats,
    cells: Ints,
    spare: Floats,
    slopes: Floats,
) -> float:
    log_total = 0.0
    for row in range(len(cases)):
        case, weight = cases[row], weights[row]
        for f in range(len(cells)):
            cell, least = table_starts[f], 0
            for item in range(scope_starts[f], scope_starts[f + 1]):
                state = jit.wide(case[at(scope_items[at(item)])])
                cell, least = cell + strides[at(item)] * state, min(least, state)
            cells[f] = cell if least >= 0 else GAP
        for v in range(len(case)):
            local, own, is_shown = spare[: sizes[v]], jit.wide(case[v]), case[v] >= 0
            for i in range(around_starts[v], around_starts[v + 1]):
                is_shown &= cells[at(around[at(i)])] >= 0
            if not is_shown:
                continue
            lowest, total = np.inf, 0.0
            for state in range(len(local)):
                local[state] = 0.0
                for i in range(around_starts[v], around_starts[v + 1]):
                    cell = cells[at(around[at(i)])] + (state - own) * around_strides[at(i)]
                    local[state] += energies[at(cell)]
                lowest = min(lowest, local[state])
            log_total += weight * (lowest - local[own])
            for state in range(len(local)):
                local[state] = math.exp(lowest - local[state])
                total += local[state]
            log_total -= weight * math.log(total)
            for state in range(len(local)):
                slope = weight * (local[state] / total - (state == own))
                for i in range(around_starts[v], around_starts[v + 1]):
                    cell = cells[at(around[at(i)])] + (state - own) * around_strides[at(i)]
                    slopes[at(cell)] += slope
    return log_total
