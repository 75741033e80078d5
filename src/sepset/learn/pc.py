"""PC-stable (Colombo and Maathuis, 2014): a structure from tests of conditional independence."""

import itertools

import numpy as np

from sepset.core import progress
from sepset.core.arrays import Bools, Floats
from sepset.core.threads import in_parallel
from sepset.learn.limits import Limits, add_unless_cyclic, is_above
from sepset.learn.scores import Parents, Scorer

Separations = dict[tuple[int, int], tuple[float, Parents]]  # a pair's best p-value, and its set

_MOST_SETS = 5_000  # for one node at one size, from its most strongly related neighbours on


def pc_stable(scorer: Scorer, limits: Limits, alpha: float) -> list[Parents]:
    """A DAG from the class that the likelihood-ratio tests point to."""
    joined, separations = skeleton(scorer, limits, alpha)
    families = [list(parents) for parents in limits.least()]
    for child, parent in np.argwhere(joined & limits.forbidden.T).tolist():
        add_unless_cyclic(families, parent, child)
    # Where colliders conflict, those whose ends are most clearly independent win.
    for (a, b), (_, given) in sorted(separations.items(), key=lambda item: (-item[1][0], item[0])):
        for middle in np.flatnonzero(joined[a] & joined[b]).tolist():
            if middle not in given and not any(is_above(families, middle, end) for end in (a, b)):
                families[middle] = list({*families[middle], a, b})
    return limits.imposed_on(_extended(joined, families))


def skeleton(scorer: Scorer, limits: Limits, alpha: float) -> tuple[Bools, Separations]:
    """Each size of set sees the edges as they were before it, whatever the nodes' order."""
    from scipy.special import chdtrc

    joined, kept = ~limits.apart(), limits.joined()
    strengths = np.zeros(joined.shape)
    separations: Separations = {}

    def test_around(node: int) -> list[tuple[int, float, Parents]]:
        progress.report(f"Testing with {size} given", node / len(joined))
        around = np.flatnonzero(joined[node])
        around = around[np.argsort(-strengths[node, around].round(5), kind="stable")]
        if len(around) <= size:
            return []
        choices = itertools.islice(itertools.combinations(around.tolist(), size), _MOST_SETS)
        sets = [tuple(sorted(choice)) for choice in choices]
        results: Floats = np.array([scorer.fits(node, given, around) for given in sets])[
            :, :, around
        ]
        gains, freedoms = results[:, 0], results[:, 1]
        if not size:
            strengths[node, around] = gains[0]
        # Members of the set have no test, and nor has a table that is too large.
        is_test = gains > -np.inf
        is_test &= (np.array(sets).reshape(len(sets), size, 1) != around).all(1)
        chances = np.where(freedoms > 0, chdtrc(freedoms, np.maximum(2 * gains, 0)), 1.0)
        chances = np.where(is_test, chances, 0.0).round(9)
        best = zip(around.tolist(), chances.max(0).tolist(), chances.argmax(0), strict=True)
        return [(v, p, sets[row]) for v, p, row in best if p > alpha and not kept[node, v]]

    size = 0
    while (joined.sum(1) > size).any():
        for node, found in enumerate(in_parallel(test_around, len(joined))):
            for other, chance, given in found:
                pair = min(node, other), max(node, other)
                separations[pair] = max(separations.get(pair, (0.0, ())), (chance, given))
                joined[node, other] = joined[other, node] = False
        size += 1
    return joined, separations


def _extended(joined: Bools, families: list[list[int]]) -> list[Parents]:
    """Direct the other edges with no cycle, and no new collider if that can be (Dor and Tarsi)."""
    around = [set(np.flatnonzero(row).tolist()) for row in joined]
    left = dict.fromkeys(reversed(range(len(joined))))
    result: list[Parents] = [()] * len(joined)

    def new_colliders(node: int) -> float:
        if any(node in families[other] for other in around[node]):
            return np.inf
        loose = around[node].difference(families[node])
        return sum(len(around[node] - around[other]) - 1 for other in loose)

    while left:
        sink = next((node for node in left if not new_colliders(node)), None)
        sink = min(left, key=new_colliders) if sink is None else sink
        result[sink] = tuple(sorted(around[sink]))
        del left[sink]
        for other in around[sink]:
            around[other].remove(sink)
    return result
