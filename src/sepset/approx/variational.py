"""Loopy belief propagation and mean field, on any factor graph."""

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import Floats, Ints, offsets
from sepset.core.deadline import Deadline
from sepset.core.estimate import Estimate
from sepset.core.jit import at
from sepset.core.local import LocalFactors, local_factors
from sepset.core.random import to_chances
from sepset.core.store import FactorStore

TOLERANCE = 1e-6  # of the largest change in a normalised message or belief
MOST_SWEEPS = 500
_UNDAMPED_SWEEPS = 20
_LEAST = 1e-300  # keeps the logs of messages finite


def damping_at(sweep: int, damping: float | None) -> float:
    """By default none at first, which is quickest where it works, as on trees."""
    return 0.5 * (sweep >= _UNDAMPED_SWEEPS) if damping is None else damping


def belief_propagation(
    store: FactorStore, damping: float | None, maximize: bool, deadline: Deadline
) -> Estimate:
    """Factors are updated in turn, forwards and backwards. `log_z` is Bethe's estimate."""
    factors, lengths = local_factors(store), store.sizes[store.scopes.items]
    places = offsets(lengths)
    messages, beliefs = np.zeros(places[-1]), np.zeros(store.starts[-1])
    scratch = np.empty((2, int(np.diff(places[store.scopes.starts]).max(initial=0))))
    job = (
        factors,
        store.scaled.potentials,
        places,
        messages,
        beliefs,
        scratch,
        np.empty(64, np.int64),
    )
    update = jit.in_one_call(
        _update_factors, 100 * int(np.diff(store.table_starts)[store.table_of].sum())
    )
    for sweep in range(MOST_SWEEPS):
        progress.report("Passing messages", max(1 - 0.98**sweep, deadline.fraction))
        change, log_z = update(*job, damping_at(sweep, damping), maximize, sweep % 2 == 1)
        if change < TOLERANCE or deadline.passed():
            break
    firsts = store.starts[:-1]
    peaks = np.maximum.reduceat(beliefs, firsts)
    probs = np.exp(beliefs - peaks.repeat(store.sizes))
    totals = np.add.reduceat(probs, firsts)
    # The kernel took each factor's total over its variables' totals, which leaves these to add.
    log_z += (peaks + np.log(totals)).sum() + store.scaled.log_scales.sum()
    facts = {"sweeps": sweep + 1, "change": float(change), "bethe_log_z": float(log_z)}
    return Estimate(
        "bp",
        probs / totals.repeat(store.sizes),
        bool(change < TOLERANCE),
        facts,
        None,
        float(log_z),
    )


def mean_field(store: FactorStore, start: Ints, deadline: Deadline) -> Estimate:
    """Coordinate ascent from one possible assignment, so that `log_z`, a lower bound, is finite."""
    factors, probs = local_factors(store), np.zeros(store.starts[-1])
    probs[store.starts[:-1] + start] = 1
    job = factors, probs, np.empty(store.sizes.max()), np.empty(64, np.int64)
    jit.expect(100 * int(np.diff(store.table_starts)[store.table_of].sum()))
    bound = -store.energy(start)
    for sweep in range(MOST_SWEEPS):
        progress.report("Mean field", max(1 - 0.98**sweep, deadline.fraction))
        change, gain = _update_variables(*job)
        bound += float(gain)
        if change < TOLERANCE or deadline.passed():
            break
    facts = {"sweeps": sweep + 1, "change": float(change), "lower_bound": bound}
    return Estimate("mean_field", probs, bool(change < TOLERANCE), facts, None, bound)


@jit.helper
def _size(factors: LocalFactors, item: int) -> int:
    v = factors.members[at(item)]
    return factors.starts[at(v + 1)] - factors.starts[at(v)]


@jit.helper
def _advance(factors: LocalFactors, first: int, arity: int, digits: Ints) -> bool:
    """Move to a table's next cell, and return False after its last."""
    for axis in range(arity - 1, -1, -1):
        digits[axis] += 1
        if digits[axis] < _size(factors, first + axis):
            return True
        digits[axis] = 0
    return False


@jit.kernel
def _update_factors(
    factors: LocalFactors,
    potentials: Floats,
    places: Ints,
    messages: Floats,
    beliefs: Floats,
    scratch: Floats,
    digits: Ints,
    damping: float,
    maximize: bool,
    backwards: bool,
) -> tuple[float, float]:
    """One sweep over messages and beliefs, both logs. Returns the change, and part of ln Z."""
    incoming, outgoing = scratch[0], scratch[1]
    change = log_z = 0.0
    for step in range(len(factors.offsets)):
        factor = len(factors.offsets) - 1 - step if backwards else step
        first, last = factors.scope_starts[factor], factors.scope_starts[factor + 1]
        base = places[first]
        for item in range(first, last):
            codes, own, peak = factors.starts[factors.members[item]], places[item], -np.inf
            for state in range(_size(factors, item)):
                incoming[own - base + state] = beliefs[codes + state] - messages[own + state]
                peak = max(peak, incoming[own - base + state])
            for place in range(own - base, places[item + 1] - base):
                incoming[place], outgoing[place] = max(np.exp(incoming[place] - peak), _LEAST), 0.0
            digits[item - first] = 0

        cell, total, more = factors.offsets[factor], 0.0, True
        while more:
            if potentials[at(cell)] > 0:
                for item in range(first, last):
                    term = potentials[at(cell)]
                    for other in range(first, last):
                        if other != item:
                            term *= incoming[
                                at(places[at(other)] - base + digits[at(other - first)])
                            ]
                    place = at(places[at(item)] - base + digits[at(item - first)])
                    outgoing[place] = (
                        max(outgoing[place], term) if maximize else outgoing[place] + term
                    )
                    total += term * incoming[place] if item == first else 0.0
            cell += 1
            more = _advance(factors, first, last - first, digits)

        log_z += np.log(max(total, _LEAST)) if last > first else np.log(potentials[cell - 1])
        for item in range(first, last):
            codes, own, peak = factors.starts[factors.members[item]], places[item], _LEAST
            for place in range(own - base, places[item + 1] - base):
                peak = max(peak, outgoing[place])
            belief = 0.0
            for state in range(_size(factors, item)):
                old = np.exp(messages[own + state])
                new = max(outgoing[own - base + state] / peak, _LEAST)
                belief += incoming[own - base + state] * old
                change = max(change, abs(new - old))
                log_new = np.log(new + damping * (old - new))
                beliefs[codes + state] += log_new - messages[own + state]
                messages[own + state] = log_new
            log_z -= np.log(belief)
    return change, log_z


@jit.kernel
def _update_variables(
    factors: LocalFactors, probs: Floats, costs: Floats, digits: Ints
) -> tuple[float, float]:
    """One sweep. Returns the largest change, and how much the bound has risen."""
    change = gain = 0.0
    for v in range(len(factors.starts) - 1):
        codes, size = factors.starts[v], factors.starts[v + 1] - factors.starts[v]
        for state in range(size):
            costs[state] = 0.0
        for mention in range(factors.factor_starts[v], factors.factor_starts[v + 1]):
            factor = factors.factors[mention]
            first, last = factors.scope_starts[factor], factors.scope_starts[factor + 1]
            for axis in range(last - first):
                digits[axis] = 0
            cell, more = factors.offsets[factor], True
            while more:
                chance, possible, state = 1.0, True, 0
                for item in range(first, last):
                    if factors.members[item] == v:
                        state = digits[item - first]
                    else:
                        share = probs[factors.starts[factors.members[item]] + digits[item - first]]
                        chance, possible = chance * share, possible and share > 0
                if possible:
                    energy = factors.energies[cell]
                    costs[state] += chance * energy if energy < np.inf else energy
                cell += 1
                more = _advance(factors, first, last - first, digits)
        for state in range(size):
            if probs[codes + state] > 0:
                gain += probs[codes + state] * (costs[state] + np.log(probs[codes + state]))
        least, total = to_chances(costs, size, 1.0)
        gain += np.log(total) - least
        for state in range(size):
            change = max(change, abs(costs[state] - probs[codes + state]))
            probs[codes + state] = costs[state]
    return change, gain
