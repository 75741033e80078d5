"""What each possible observation would tell of a target, and what each finding has told."""

from typing import NamedTuple

import numpy as np

from sepset.core import progress
from sepset.core.arrays import Floats, Ints
from sepset.core.evidence import Evidence
from sepset.core.network import Network
from sepset.exact import sums


def posterior(network: Network, target: int, evidence: Evidence, max_memory: float) -> Floats:
    probs, _ = sums.marginals(network, np.array([target]), evidence, max_memory)
    return probs[network.store.starts[target] : network.store.starts[target + 1]]


def informations(
    network: Network, target: int, candidates: Ints, evidence: Evidence, max_memory: float
) -> tuple[Floats, float]:
    """Each candidate's mutual information with the target, and the target's entropy.

    One propagation for each of the target's states serves all the candidates.
    """
    store, chances = network.store, posterior(network, target, evidence, max_memory)
    states = np.flatnonzero(chances)
    givens = np.zeros((len(states), store.starts[-1]))
    for row, code in zip(givens, store.starts[target] + states, strict=True):
        given = evidence.observing(np.array([code]))
        row[:] = sums.marginals(network, np.append(candidates, target), given, max_memory)[0]
    overall = chances[states] @ givens
    ratios = np.divide(
        givens, overall, out=np.ones_like(givens), where=(givens > 0) & (overall > 0)
    )
    by_code = chances[states] @ (givens * np.log(ratios))
    entropy = -float(chances[states] @ np.log(chances[states]))
    found = np.add.reduceat(by_code, store.starts[:-1])[candidates]
    return found.clip(0, max(entropy, 0)).round(14), entropy


class Effects(NamedTuple):
    """For each finding, in the order of `Evidence.variables`."""

    without: Floats  # the target's posterior given the others
    conflicts: Floats  # ln P(finding) - ln P(finding | the others)


def effects(network: Network, target: int, evidence: Evidence, max_memory: float) -> Effects:
    variables = evidence.variables()
    without = np.zeros((len(variables), network.store.sizes[target]))
    conflicts = np.zeros(len(variables))
    whole = sums.log_evidence(network, evidence, max_memory)
    for number in range(len(variables)):
        progress.report("Leaving out findings", number / len(variables))
        own, others = (
            evidence.only(variables[[number]]),
            evidence.only(np.delete(variables, number)),
        )
        without[number] = posterior(network, target, others, max_memory)
        conflicts[number] = (
            sum(sums.log_evidence(network, each, max_memory) for each in (own, others)) - whole
        )
    return Effects(without, conflicts)
