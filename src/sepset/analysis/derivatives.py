"""The derivative of a posterior for every entry of a Bayesian network's tables.

P(e) is linear in each entry, and the entry times its derivative is the entry's expected count
(Darwiche, 2003). So two propagations give them all: one with the target's state, and one without.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, offsets
from sepset.core.evidence import Evidence
from sepset.core.network import Network
from sepset.exact import sums
from sepset.exact.conflict import impossible

# A zero has no count, so it is replaced by the first of these that leaves P(e) as it is.
_NEARLY_ZERO = (1e-40, 1e-140)


class Slopes(NamedTuple):
    """As an entry rises and the rest of its row shrinks in proportion, by entry of the pool."""

    probability: float
    of_joint: Floats  # the slope of P(state, e), over P(e)
    of_evidence: Floats  # that of P(e), over P(e)

    @property
    def derivatives(self) -> Floats:
        return self.of_joint - self.probability * self.of_evidence

    def after(self, changes: Floats) -> Floats:
        """The exact posterior after each entry alone changes by so much."""
        return (self.probability + self.of_joint * changes) / (1 + self.of_evidence * changes)


def slopes(network: Network, code: int, evidence: Evidence, max_memory: float) -> Slopes:
    store, target = network.store, network.store.variable_of[[code]]
    log_total = sums.log_partition(network, evidence, max_memory)
    if log_total == -np.inf:
        raise impossible(network, evidence)
    for tiny in _NEARLY_ZERO:
        entries = np.maximum(store.entries, tiny)
        eased = replace(network, store=store.with_entries(entries))
        _, counts, log_eased = sums.expected_counts(eased, evidence, max_memory, target)
        if abs(log_eased - log_total) < 1e-11 * (1 - log_total):
            break
    with_state = np.zeros(len(entries))
    probability = 0.0
    if evidence.weights[code]:
        _, with_state, log_joint = sums.expected_counts(
            eased, evidence.observing(np.array([code])), max_memory, target
        )
        probability = float(np.exp(log_joint - log_eased))
    lengths = store.sizes.repeat(np.diff(store.table_starts) // store.sizes)
    firsts, sizes = offsets(lengths)[:-1], lengths.repeat(lengths)

    def others(values: Floats, is_largest: np.ndarray) -> Floats:
        """The sum over the rest of the row, without subtracting the entry that dominates it."""
        small = np.add.reduceat(values * ~is_largest, firsts).repeat(lengths)
        whole = np.add.reduceat(values, firsts).repeat(lengths)
        return np.where(is_largest, small, whole - values)

    def covaried(counts: Floats) -> Floats:
        is_largest = entries > 0.75
        rest = np.where(sizes > 1, others(entries, is_largest), 1)
        return (counts / entries - others(counts, is_largest) / rest) * (sizes > 1)

    joint = covaried(probability * with_state)
    is_impossible = probability < 1e10 * tiny and not store.entries.all()
    return Slopes(0.0 if is_impossible else min(probability, 1.0), joint, covaried(counts))
