"""The tree that fits best (Chow and Liu, 1968), alone or beneath a class (TAN)."""

import numpy as np

from sepset.learn.limits import Limits
from sepset.learn.scores import Parents, Scorer


def best_tree(scorer: Scorer, limits: Limits, above_all: Parents = ()) -> list[Parents]:
    """A maximum spanning tree of the mutual informations, given the nodes `above_all`."""
    count = scorer.count
    outside = np.ones(count, bool)
    outside[list(above_all)] = False
    gains = np.full((count, count), -np.inf)
    for node in np.flatnonzero(outside).tolist():
        gains[node] = scorer.fits(node, above_all)[0].round(5)
    gains[limits.apart()], gains[limits.joined()] = -np.inf, np.inf
    families: list[Parents] = [()] * count
    best, link = np.full(count, -np.inf), np.zeros(count, int)
    while outside.any():
        node = int(np.flatnonzero(outside)[best[outside].argmax()])
        families[node] = tuple(
            sorted([*above_all, *[int(link[node])] * bool(best[node] > -np.inf)])
        )
        outside[node] = False
        link[gains[node] > best] = node
        best = np.maximum(best, gains[node])
    return limits.imposed_on(families)
