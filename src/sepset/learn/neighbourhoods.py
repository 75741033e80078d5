"""The graph of a Markov field, from each variable's best predictors (Jalali and others, 2011)."""

import math

import numpy as np

from sepset.core import progress
from sepset.core.threads import in_parallel
from sepset.learn.climb import TIE
from sepset.learn.limits import Limits
from sepset.learn.scores import Parents, Scorer


def select_neighbourhoods(scorer: Scorer, limits: Limits) -> list[Parents]:
    """Each node's earlier neighbours.

    Each node adds and drops predictors while that gains. A pair is joined if what its two ends
    gain by each other comes to more than the price of choosing among so many variables.
    """
    count, apart = scorer.count, limits.forbidden | limits.forbidden.T
    fixed = apart | limits.joined() | np.eye(count, dtype=bool)
    price = math.log(count)

    def worth(node: int) -> np.ndarray:
        progress.report("Selecting", node / count)
        chosen = set(np.flatnonzero(limits.joined()[node]).tolist())
        while True:
            gains = scorer.gains(node, tuple(sorted(chosen))).round(5)
            is_in = np.isin(np.arange(count), list(chosen))
            open_gains = np.where(fixed[node], -np.inf, gains + np.where(is_in, price, -price))
            if len(chosen) >= limits.most_parents:
                open_gains[~is_in] = -np.inf
            if open_gains.max() <= 100 * TIE or (key := frozenset(chosen)) in visited[node]:
                return np.where(is_in, -gains - price, 0.0)
            visited[node].add(key)
            chosen ^= {int(open_gains.argmax())}

    # With gaps, changes are judged on different rows, so that they could go round in a circle.
    visited: list[set[frozenset[int]]] = [set() for _ in range(count)]
    worths = np.array(in_parallel(worth, count))
    joined = ((worths + worths.T > 0) & ~apart) | limits.joined()
    return [tuple(np.flatnonzero(row[:node]).tolist()) for node, row in enumerate(joined)]
