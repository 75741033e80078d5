"""Tabu search for the DAG with the best score."""

from collections.abc import Sequence

import numpy as np

from sepset.core import progress
from sepset.learn.classes import search_classes
from sepset.learn.climb import NONE, REVERSE, TIE, TOGGLE, Climber
from sepset.learn.limits import Limits
from sepset.learn.scores import Parents, Scorer

_PATIENCE = 20  # steps without a new best
_TENURE = 10
_PROGRESS = 10 * TIE


def tabu_search(
    scorer: Scorer, limits: Limits, start: Sequence[Parents] | None = None
) -> list[Parents]:
    """Climb over equivalence classes, then look for ways off the local optimum, while they gain."""
    best = list(start or limits.least())
    scorer.prepare(enumerate(best))
    climber = Climber(scorer, limits, best)
    tried: set[tuple[int, int, Parents, Parents]] = set()
    while True:
        before = climber.score
        if scorer.is_equivalent:
            climber.restore(limits.imposed_on(search_classes(scorer, limits, best)))
        climber.climb()
        if climber.score < before - _PROGRESS:
            climber.restore(best)
        settled = list(climber.families)
        _undo_each_arc(climber, tried)
        _wander(climber)
        if climber.score < before + _PROGRESS:
            return settled
        best = list(climber.families)


def _undo_each_arc(climber: Climber, tried: set[tuple[int, int, Parents, Parents]]) -> None:
    """Reverse or remove each arc in turn, hold that tabu, and see whether climbing makes it up."""
    families, scorer = climber.families, climber.scorer
    arcs = [(parent, child) for child, parents in enumerate(families) for parent in parents]
    scorer.prepare((v, tuple(p for p in families[v] if p != u)) for u, v in arcs)
    scorer.prepare((u, tuple(sorted((*families[u], v)))) for u, v in arcs)
    for number, (parent, child) in enumerate(arcs):
        progress.report("Refining", number / len(arcs))
        if (attempt := (parent, child, families[parent], families[child])) in tried:
            continue
        tried.add(attempt)
        for kind in (REVERSE, TOGGLE):
            if not climber.can_undo(kind, parent, child):
                continue
            old, before = list(families), climber.score
            climber.make(kind, parent, child)
            climber.forbid(parent, child, 1)
            climber.climb(before)
            climber.step += 1
            if climber.score > before + _PROGRESS:
                climber.climb()
            elif climber.score < before - _PROGRESS:
                climber.restore(old)


def _wander(climber: Climber) -> None:
    """Make the best change even if it loses, but never one that was made lately."""
    best, record, left = list(climber.families), climber.score, _PATIENCE
    while left and (move := climber.best_move(-np.inf))[0] != NONE:
        climber.make(*move)
        climber.step += 1
        climber.forbid(move[1], move[2], _TENURE)
        left -= 1
        if climber.score > record + _PROGRESS:
            best, record, left = list(climber.families), climber.score, _PATIENCE
    climber.step += _TENURE
    climber.restore(best)
