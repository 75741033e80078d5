"""Give each variable in turn a state from its local energies.

With all of its factors that is a Gibbs sweep; with those of its mini-buckets, a proposal.
"""

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Floats, Ints
from sepset.core.local import FORBIDDEN, LocalFactors, local_energies
from sepset.core.random import pick, to_chances, uniform


@jit.helper
def _draw_state(
    factors: LocalFactors, states: Ints, v: int, weights: Floats, chance: float, coldness: float
) -> float:
    """Set the variable's state and return its chance. The distribution is left in `weights`."""
    size = local_energies(factors, states, v, weights)
    to_chances(weights, size, coldness)
    states[v] = pick(weights, size, 1.0, chance)
    return weights[states[v]]


@jit.kernel
def gibbs_sweep(
    factors: LocalFactors, states: Ints, key: int, tally: Floats, weights: Floats
) -> None:
    """Tallies each variable's conditional distribution, which varies less than its state."""
    for v in range(len(states)):
        _draw_state(factors, states, v, weights, uniform(key, v), 1.0)
        for code in range(factors.starts[v], factors.starts[v + 1]):
            tally[code] += weights[code - factors.starts[v]]


@jit.kernel
def propose(
    proposal: LocalFactors,
    model: LocalFactors,
    order: Ints,
    coldness: float,
    key: int,
    drawn: NDArray[np.int32],
    log_weights: Floats,
    states: Ints,
    weights: Floats,
) -> None:
    """Fill `drawn`, by variable and sample. `model` lists each factor at its last variable."""
    for sample in range(len(log_weights)):
        log_weight = 0.0
        for v in order:
            chance = uniform(key, sample * len(order) + v)
            log_weight -= np.log(_draw_state(proposal, states, v, weights, chance, coldness))
            local_energies(model, states, v, weights)
            log_weight -= weights[states[v]] if weights[states[v]] < 0.5 * FORBIDDEN else np.inf
            drawn[v, sample] = states[v]
        log_weights[sample] = log_weight
