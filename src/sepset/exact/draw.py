"""Draw exact samples from a plan whose messages have been summed up the tree."""

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Floats, Ints, Records
from sepset.core.random import pick, uniform
from sepset.exact.decode import score_states
from sepset.exact.layout import Maps
from sepset.exact.plan import Plan
from sepset.exact.propagate import Messages


def draw(plan: Plan, messages: Messages, key: int, first: int, states: NDArray[np.int32]) -> None:
    """Fill `states`, by variable and then by sample, with samples number `first` and on."""
    sizes = plan.problem.structure.sizes
    jit.expect(20 * states.size)
    pool, weights, arena, logs = messages
    draw_samples(
        plan.buckets, plan.operands, plan.maps, plan.problem.live, *plan.elimination.separators,
        sizes, pool, weights, arena, logs, key, first, states,
        np.zeros(len(sizes), np.int64), np.empty(len(weights)),
    )  # fmt: skip


@jit.kernel
def draw_samples(
    buckets: Records,
    operands: Records,
    maps: Maps,
    live: Ints,
    separator_starts: Ints,
    separators: Ints,
    sizes: Ints,
    pool: Floats,
    weights: Floats,
    arena: Floats,
    logs: bool,
    key: int,
    first: int,
    states: NDArray[np.int32],
    digits: Ints,
    scores: Floats,
) -> None:
    for sample in range(states.shape[1]):
        for b in range(len(buckets) - 1, -1, -1):
            bucket, digit = buckets[b], 0
            if bucket["size"] > 1:
                separator = separators[separator_starts[b] : separator_starts[b + 1]]
                best = score_states(
                    bucket, operands, maps, live, separator, sizes, digits,
                    pool, weights, arena, logs, scores,
                )  # fmt: skip
                total = 0.0
                for option in range(bucket["size"]):
                    if logs:
                        scores[option] = np.exp(scores[option] - best)
                    total += scores[option]
                digit = pick(
                    scores, bucket["size"], total, uniform(key, (first + sample) * len(buckets) + b)
                )
            digits[bucket["variable"]] = digit
            states[bucket["variable"], sample] = live[bucket["codes"] + digit]
