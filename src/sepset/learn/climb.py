"""A DAG that changes one arc at a time, and the search for its best change."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import at
from sepset.learn.limits import Limits
from sepset.learn.scores import Parents, Scorer

NONE, TOGGLE, REVERSE = range(3)
TIE = 1e-6  # gains this close are tied, and the first wins, so that rounding decides nothing
_FAIR_SHARE = 0.4


class _State(NamedTuple):
    gains: Floats
    peaks: Floats  # of each child's gains
    arcs: Bools
    parents: Ints  # for each child, how many it has and then the parents
    fixed: Bools
    tabu: Ints  # for each pair, the step from which it may change again
    ancestors: NDArray[np.uint64]
    done: Bools
    stack: Ints


class Climber:
    def __init__(self, scorer: Scorer, limits: Limits, families: Sequence[Parents]) -> None:
        count = scorer.count
        self.scorer, self.families, self.step = scorer, list(families), 0
        self.scores = np.zeros(count)
        self._most = limits.most_parents
        self._state = _State(
            np.empty((count, count)),
            np.empty(count),
            np.zeros((count, count), bool),
            np.zeros((count, count + 1), np.int64),
            limits.required | limits.forbidden | np.eye(count, dtype=bool),
            np.zeros((count, count), np.int64),
            np.zeros((count, (count + 63) // 64), np.uint64),
            np.zeros(count, bool),
            np.zeros(count, np.int64),
        )
        for child, parents in enumerate(families):
            self.assign(child, parents)

    def assign(self, child: int, parents: Parents) -> None:
        self.families[child] = parents
        gains = self.scorer.gains(child, parents)
        self.scores[child] = gains[child]
        _assign(self._state, child, np.array(parents, np.int64), gains)

    def best_move(self, least_gain: float) -> tuple[int, int, int]:
        """The kind, parent and child of the best change that is allowed and not tabu."""
        return _best_move(self._state, self.step, self._most, least_gain)

    def make(self, kind: int, parent: int, child: int) -> None:
        self.assign(child, tuple(sorted({parent}.symmetric_difference(self.families[child]))))
        if kind == REVERSE:
            self.assign(parent, tuple(sorted((child, *self.families[parent]))))

    def can_undo(self, kind: int, parent: int, child: int) -> bool:
        """Whether this arc is there, and may be removed or reversed."""
        if parent not in self.families[child] or self._state.fixed[child, parent]:
            return False
        return kind == TOGGLE or _can_reverse(self._state, self._most, parent, child)

    def forbid(self, a: int, b: int, steps: int) -> None:
        self._state.tabu[a, b] = self._state.tabu[b, a] = self.step + steps

    def climb(self, goal: float = -np.inf) -> None:
        """Make the best change while it gains, and gains a fair share of the way to `goal`."""
        while (move := self.best_move(max(TIE, _FAIR_SHARE * (goal - self.score))))[0] != NONE:
            self.make(*move)

    @property
    def score(self) -> float:
        return float(self.scores.sum())

    def restore(self, families: Sequence[Parents]) -> None:
        for child, parents in enumerate(families):
            if parents != self.families[child]:
                self.assign(child, parents)


@jit.kernel
def _assign(s: _State, child: int, parents: Ints, gains: Floats) -> None:
    peak = -np.inf
    for v in range(len(gains)):
        gain = -np.inf if s.fixed[child, v] else gains[v]
        s.gains[child, v], s.arcs[child, v] = gain, False
        peak = gain if gain > peak else peak
    s.peaks[child], s.parents[child, 0] = peak, len(parents)
    for i in range(len(parents)):
        s.parents[child, i + 1], s.arcs[child, parents[i]] = parents[i], True


@jit.kernel
def _best_move(s: _State, step: int, most: int, best: float) -> tuple[int, int, int]:
    _find_ancestors(s)
    move = (NONE, 0, 0)
    for child in range(len(s.gains)):
        has_room = s.parents[child, 0] < most
        for v in range(len(s.gains) if s.peaks[child] > best else 0):
            is_open = s.gains[child, v] > best and s.tabu[child, v] <= step
            if is_open and (s.arcs[child, v] or (has_room and not _is_above(s, child, v))):
                best, move = s.gains[child, v] + TIE, (TOGGLE, v, child)
    for child in range(len(s.gains)):
        for i in range(s.parents[child, 0]):
            v = s.parents[child, i + 1]
            gain = s.gains[child, at(v)] + s.gains[at(v), child]
            if gain > best and s.tabu[child, v] <= step and _is_reversible(s, most, v, child):
                best, move = gain + TIE, (REVERSE, v, child)
    return move


@jit.kernel
def _can_reverse(s: _State, most: int, parent: int, child: int) -> bool:
    _find_ancestors(s)
    return s.gains[parent, child] > -np.inf and _is_reversible(s, most, parent, child)


@jit.helper
def _is_reversible(s: _State, most: int, parent: int, child: int) -> bool:
    detours = 0
    for i in range(s.parents[child, 0]):
        detours += _is_above(s, parent, s.parents[child, i + 1])
    return detours == 0 and s.parents[parent, 0] < most


@jit.helper
def _is_above(s: _State, upper: int, lower: int) -> bool:
    return (s.ancestors[at(lower), at(upper >> 6)] >> at(upper & 63)) & at(1) != 0


@jit.helper
def _find_ancestors(s: _State) -> None:
    """One bit for each, with a node finished once all its parents are."""
    for v in range(len(s.done)):
        s.done[v] = False
    for start in range(len(s.done)):
        s.stack[0], depth = start, 0 if s.done[start] else 1
        while depth:
            v, waiting = at(s.stack[at(depth - 1)]), -1
            for i in range(s.parents[v, 0]):
                if not s.done[at(s.parents[v, i + 1])]:
                    waiting = s.parents[v, i + 1]
            if waiting >= 0:
                s.stack[at(depth)] = waiting
                depth += 1
                continue
            for w in range(s.ancestors.shape[1]):
                bits = at(0)
                for i in range(s.parents[v, 0]):
                    parent = s.parents[v, i + 1]
                    bits |= s.ancestors[at(parent), w] | (at(parent >> 6 == w) << at(parent & 63))
                s.ancestors[v, w] = bits
            s.done[v] = True
            depth -= 1
