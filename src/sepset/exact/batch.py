"""Exact answers for a table of cases, whatever its gaps, on all threads."""

import math
import threading
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import NO_INTS, Floats, Ints
from sepset.core.cases import GAP, Cases, States
from sepset.core.errors import ImpossibleEvidenceError
from sepset.core.evidence import Evidence
from sepset.core.network import Network
from sepset.core.threads import in_parallel
from sepset.exact import maxima, sums
from sepset.exact.conflict import reduce_or_refuse
from sepset.exact.cutset import branches
from sepset.exact.draw import draw
from sepset.exact.layout import BUCKET, OPERAND
from sepset.exact.per_case import (
    BEST,
    COUNTS,
    DRAW,
    MARGINAL,
    MOST_CELLS,
    TOO_WIDE,
    TOTALS,
    Model,
    Scratch,
    run_cases,
)
from sepset.exact.propagate import propagate
from sepset.graph.cycles import topological_order
from sepset.graph.elimination import Structure
from sepset.graph.ordering import best_order, improve_order, quick_order
from sepset.graph.reach import ancestors

_CELLS_PER_CHUNK = 32_000  # of the table of cases
_MOST_ROWS_PER_CHUNK = 500
_ORDERING_EFFORT_PER_ROW = 2_000
_KEY_STEP = 1 << 32


class Answers(NamedTuple):
    """`log_totals` has -inf for an impossible case, whose other answers mean nothing."""

    log_totals: Floats
    posteriors: Floats  # by row and state
    filled: States  # by variable and row
    counts: Floats  # by entry of the store's pool


class Batch:
    """Cases prepared for one `job`, on any network with the same scopes.

    The totals are sums of the factors' product over the gaps, or for BEST its maxima. Counts leave
    out the tables of gaps that have no seen descendant, as the cases say nothing about those.
    """

    def __init__(
        self, network: Network, cases: Cases, job: int, max_memory: float, target: int = 0
    ) -> None:
        self.cases, self.job, self.max_memory, self.target = cases, job, max_memory, target
        store, named = network.store, len(cases.states)
        self._by_row = np.ascontiguousarray(cases.states.T)
        count = len(store.sizes)
        self._wanted = np.full(count, job == COUNTS)
        self._wanted[target] |= job == MARGINAL
        self._required = np.full(count, job >= BEST or not network.directed)
        self._required[target] |= job == MARGINAL
        sizes, active = store.sizes.copy(), np.ones(len(store), bool)
        sizes[:named][cases.states.min(1, initial=0) != GAP] = 1
        self._factors = np.arange(len(store))
        if network.directed:
            seen = np.flatnonzero(cases.states.max(1, initial=GAP) != GAP)
            active = ancestors(store.scopes, np.append(seen, np.flatnonzero(self._required)))
            sizes *= active
            upward = topological_order(store.parents(), range(count))[::-1]
            self._factors = upward[active[upward]]
        structure = Structure(store.scopes, active, sizes)
        found = quick_order(structure)
        if found.complete:
            found = improve_order(structure, found, NO_INTS, _ORDERING_EFFORT_PER_ROW * cases.rows)
        order = np.append(found.order, np.setdiff1d(np.arange(count), found.order))
        self._order = order[sizes[order] > 1]
        self._ranks = np.zeros(count, np.int64)
        self._ranks[self._order] = np.arange(len(self._order))

    def run(self, network: Network, key: int = 0) -> Answers:
        store, job, rows = network.store, self.job, self.cases.rows
        scaled = store.scaled
        model = Model(
            store.starts, *store.scopes, store.strides, store.offsets, scaled.potentials,
            store.scaled_logs, scaled.log_scales, scaled.floors, network.directed, self._factors,
            self._order, self._ranks, self._required, self._wanted,
            np.full(len(store.sizes), job == BEST),
        )  # fmt: skip
        by_row = self._by_row.copy() if job >= BEST else self._by_row
        log_totals = np.full(rows, TOO_WIDE)
        posteriors = np.zeros((rows, store.sizes[self.target] if job == MARGINAL else 0))
        step = min(_MOST_ROWS_PER_CHUNK, 1 + _CELLS_PER_CHUNK // len(store.sizes))
        scratches: dict[int, Scratch] = {}

        def run_chunk(number: int) -> None:
            progress.report("Scoring", number * step / rows)
            if (thread := threading.get_ident()) not in scratches:
                scratches[thread] = _scratch(network, job)
            chunk = slice(number * step, (number + 1) * step)
            run_cases(
                model, scratches[thread], job, by_row[chunk], self.cases.weights[chunk],
                self.target, key + number * _KEY_STEP, log_totals[chunk], posteriors[chunk],
            )  # fmt: skip

        # Links are summed out before anything is maximised, which the batch's order cannot promise.
        if not (job == BEST and network.has_links):
            jit.expect(100 * rows * len(store.sizes))
            in_parallel(run_chunk, math.ceil(rows / step))
        counts = np.zeros(len(store.entries) if job == COUNTS else 0)
        for scratch in scratches.values():
            counts += scratch.results[store.starts[-1] :]
        answers = Answers(log_totals, posteriors, by_row.T, counts)

        wide, lock = np.flatnonzero(log_totals == TOO_WIDE).tolist(), threading.Lock()

        def run_alone(number: int) -> None:
            progress.report("Scoring wide cases", number / len(wide))
            log_totals[wide[number]] = -np.inf
            with suppress(ImpossibleEvidenceError):
                self._alone(network, wide[number], key, answers, lock)

        in_parallel(run_alone, len(wide))
        return answers

    def _alone(
        self, network: Network, row: int, key: int, answers: Answers, lock: threading.Lock
    ) -> None:
        """One case as a single query, which prunes states and searches for its own order."""
        store, job, case = network.store, self.job, self._by_row[row]
        seen = np.flatnonzero(case != GAP)
        given = Evidence(store, store.starts[seen] + case[seen], {})
        log_total = 0.0
        if job == TOTALS:
            log_total = sums.log_partition(network, given, self.max_memory)
        elif job == MARGINAL:
            probs, _ = sums.marginals(network, np.array([self.target]), given, self.max_memory)
            answers.posteriors[row] = probs[store.starts[self.target] :][: store.sizes[self.target]]
        elif job == COUNTS:
            _, counts, log_total = sums.expected_counts(network, given, self.max_memory)
            with lock:
                answers.counts[:] += self.cases.weights[row] * counts
        elif job == BEST:
            [(log_total, states)] = maxima.best(network, None, given, 1, self.max_memory)
            answers.filled[:, row] = states[: len(case)]
        elif job == DRAW:
            log_total, states = _drawn(network, given, key - row - 1, self.max_memory)
            answers.filled[:, row] = states[: len(case)]
        answers.log_totals[row] = log_total


def _drawn(network: Network, given: Evidence, key: int, max_memory: float) -> tuple[float, Ints]:
    """Each branch's draw replaces the last with the chance of its share of the total so far."""
    problem, random = reduce_or_refuse(network, given, None), np.random.default_rng(abs(key))
    states, log_total = np.zeros((len(network.store.sizes), 1), np.int32), -np.inf
    for plan in branches(problem, best_order(problem.structure), max_memory):
        log_part, _, messages = propagate(plan, given, False)
        log_total = np.logaddexp(log_total, log_part)
        if log_part > -np.inf and random.random() < np.exp(log_part - log_total):
            draw(plan, messages, abs(key), 0, states)
    return float(log_total), states[:, 0].astype(np.int64)


def _scratch(network: Network, job: int) -> Scratch:
    store = network.store
    count, factors, codes = len(store.sizes), len(store), store.starts[-1]

    def ints(length: int) -> Ints:
        return np.zeros(length, np.int64)

    return Scratch(
        sizes=ints(count),
        live=np.arange(codes) - store.starts[store.variable_of],
        needed=np.zeros(count, bool),
        active=np.zeros(factors, bool),
        first=ints(count),
        following=ints(factors + count),
        marks=ints(count),
        order=ints(count),
        separator_starts=ints(count + 1),
        separators=ints(18 * count),
        buckets=np.empty(count, BUCKET),
        operands=np.empty(factors + count, OPERAND),
        maps=np.empty(4 * MOST_CELLS, np.uint32),
        work=ints(4 * count + factors),
        arena=np.empty(3 * MOST_CELLS),
        block=np.empty(MOST_CELLS),
        weights=np.empty((2, codes)),
        results=np.zeros(codes + len(store.entries) * (job == COUNTS)),
        digits=ints(count),
        chosen=ints(count),
        drawn=np.zeros((count, 1), np.int32),
        scores=np.empty(codes),
        nothing=NO_INTS,
        no_stretches=NO_INTS.reshape(0, 2),
    )
