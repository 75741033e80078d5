"""Run several Markov chains, and judge them by how far they agree."""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from sepset.approx.weights import FEWEST_EFFECTIVE_SAMPLES
from sepset.core import progress
from sepset.core.arrays import Floats, Ints
from sepset.core.deadline import Deadline
from sepset.core.estimate import Estimate
from sepset.core.threads import in_parallel, thread_count

CHAINS = 8
MOST_SWEEPS = 8000  # of all chains together, unless more are asked for
_BURN_IN = 0.2
_T_OVER_Z = 2.131 / 1.96  # so that 1.96 standard errors cover 95%, although they rest on 16 means
_MOST_R_HAT = 1.05


class Chain(Protocol):
    def run(self, sweeps: int) -> Floats:
        """Go on for this many sweeps, and return their mean marginals, by state code."""

    def current(self) -> Ints:
        """Each variable's state."""


def run_chains(
    method: str, new_chain: Callable[[int], Chain], sweeps: float, stride: int, deadline: Deadline
) -> Estimate:
    """Each chain burns in and then runs two halves, `stride` sweeps at a time.

    `sweeps` is for all chains together. The halves' means give the standard errors and split
    R-hat, with p (1 - p) as the variance of a state's indicator.
    """
    seconds = deadline.seconds_left / math.ceil(CHAINS / thread_count())
    share = sweeps / CHAINS

    def stretch(chain: Chain, most: float, fraction: float, until: Deadline) -> tuple[Floats, int]:
        total, done = 0.0, 0
        while not done or (done < most and not deadline.passed() and until.fraction < fraction):
            step = max(1, int(min(stride, most - done)))
            total, done = total + step * chain.run(step), done + step  # type: ignore[assignment]
        return np.asarray(total) / done, done

    def one(first_chain: int, offset: int) -> tuple[Floats, Floats, int]:
        number = first_chain + offset
        progress.report("Sampling", number / CHAINS)
        until = Deadline(max(seconds, 0) if seconds < math.inf else None)
        chain = new_chain(number)
        stretch(chain, _BURN_IN * share, _BURN_IN, until)
        first, done = stretch(chain, share / 2, (1 + _BURN_IN) / 2, until)
        second, more = stretch(chain, done, 1, until)
        return first + second, first**2 + second**2, done + more

    totals = squares = np.zeros(())
    count = 0
    for first in range(0, CHAINS, thread_count()):  # a few at a time, to keep few results
        group = in_parallel(partial(one, first), min(thread_count(), CHAINS - first))
        for total, square, done in group:
            totals, squares, count = totals + total, squares + square, count + done
    halves = 2 * CHAINS
    probs = totals / halves
    between = np.maximum(squares - halves * probs**2, 0) / (halves - 1)
    # A state that is almost never or always seen says little, so a floor keeps it from deciding.
    within = np.maximum(probs - squares / halves, 0) + 0.02
    r_hat = float(np.sqrt(1 + (between / within).max()))
    errors = _T_OVER_Z * np.sqrt(between / halves)
    effective = float(((probs * (1 - probs) + 1e-4) / (errors**2 + 1e-4 / count)).min())
    facts = {"chains": CHAINS, "sweeps": count, "r_hat": r_hat, "effective_samples": effective}
    converged = r_hat <= _MOST_R_HAT and effective >= FEWEST_EFFECTIVE_SAMPLES
    return Estimate(method, probs, converged, facts, errors)
