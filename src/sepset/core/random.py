"""Random numbers inside kernels: a hash of a key and a counter, so threads share no state."""

from typing import Any

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats
from sepset.core.errors import OptionError
from sepset.core.jit import at

_STEP, _FIRST, _SECOND = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


def generator(seed: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise OptionError(f"seed must be a whole number from 0 up, not {seed!r}") from None


def new_key(random: "np.random.Generator") -> int:
    return int(random.integers(2**62))


@jit.helper
def uniform(key: int, counter: int) -> float:
    """In [0, 1), by SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = at(key) + at(counter) * _STEP
    bits = (bits ^ (bits >> at(30))) * _FIRST
    bits = (bits ^ (bits >> at(27))) * _SECOND
    return jit.wide((bits ^ (bits >> at(31))) >> at(11)) * 2.0**-53


@jit.helper
def to_chances(costs: Floats, count: int, coldness: float) -> tuple[float, float]:
    """Turn the first `count` costs into chances. Returns the least, and the total divided out."""
    least, total = np.inf, 0.0
    for index in range(count):
        least = min(least, costs[index])
    for index in range(count):
        costs[index] = np.exp(coldness * (least - costs[index]))
        total += costs[index]
    for index in range(count):
        costs[index] /= total
    return least, total


@jit.helper
def pick(weights: Floats, count: int, total: float, chance: float) -> int:
    """The index at which the running sum passes `chance * total`. Its weight is never zero."""
    left, chosen = chance * total, 0
    for index in range(count):
        if weights[index] > 0 and left >= 0:
            chosen = index
        left -= weights[index]
    return chosen
