"""A chain over one discrete state: filtering, smoothing, the best path and draws.

A junction tree would do all but filtering, but at a plan's cost for each step. Here the steps share
one matrix. Rows are probabilities if every move has a fair chance, since what underflows then
cannot matter later; otherwise they are logarithms.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import Floats, Ints
from sepset.core.jit import at
from sepset.core.random import pick, uniform

_FAIR = 1e-100
_SMALL = 1e-40
_SAFE = 1e-200
_TIE = 1e-11
_CELLS_PER_SLICE = 100_000_000
_MOST_UNROLLED = 8
_LONG = 100_000  # steps that repay compiling for their number of states
_BEST = -1  # in place of a random key


class _Moves(NamedTuple):
    backward: Floats  # by new state, then old
    log_backward: Floats
    logs: bool
    unrolled: tuple[int, ...]  # as long as the states are many, or else of length 1


class Trellis:
    """All in logarithms: the `first` state, the `moves`, and what step t sees, `seen[rows[t]]`."""

    def __init__(self, first: Floats, moves: Floats, seen: Floats, rows: Ints) -> None:
        self._log_moves, self._seen, self._rows = moves, seen, np.require(rows, None, ["C", "W"])
        self._first = first + seen[rows[0]]
        onward = np.exp(moves)
        # A tuple's length is part of its type, so a kernel for few states can unroll its loops.
        unrolled = len(moves) if len(moves) <= _MOST_UNROLLED and len(rows) >= _LONG else 1
        self._moves = _Moves(
            onward.T.copy(), moves.T.copy(), bool(onward.min() < _FAIR), (0,) * unrolled
        )
        jit.expect(3 * len(rows) * moves.size)

    def _sliced(
        self, stage: str, run: Callable[[int, int], float], backwards: bool = False
    ) -> float:
        steps, total = len(self._rows), 0.0
        size = 1 + _CELLS_PER_SLICE // (self._log_moves.size + 50)
        starts = range(1, steps, size)
        for number, start in enumerate(starts[::-1] if backwards else starts):
            progress.report(stage, number / len(starts))
            if (total := total + run(start, min(steps, start + size))) == -np.inf:
                break
        return total

    def _forward(self, keep: bool = True) -> tuple[Floats, float]:
        log_total = float(np.logaddexp.reduce(self._first))
        beliefs = np.empty((len(self._rows) if keep else 1, len(self._first)))
        if log_total == -np.inf:
            return beliefs, log_total
        seen, shifts = self._seen, np.zeros(len(self._seen))
        beliefs[0] = self._first - log_total
        if not self._moves.logs:
            shifts = np.maximum(seen.max(1), -1e300)
            seen, beliefs[0] = seen - shifts[:, None], np.exp(beliefs[0])
            np.exp(seen, out=seen)
        spare = np.empty((2, len(self._first)))
        return beliefs, log_total + self._sliced(
            "Filtering",
            lambda a, b: _filter(self._moves, seen, shifts, self._rows, a, b, beliefs, spare),
        )

    def log_evidence(self) -> float:
        return self._forward(False)[1]

    def filtered(self) -> tuple[Floats, float]:
        beliefs, log_total = self._forward()
        return np.exp(
            beliefs, out=beliefs
        ) if self._moves.logs and log_total > -np.inf else beliefs, log_total

    def smoothed(self, counting: bool = False) -> tuple[Floats, float, Floats]:
        """Each step's posterior, ln P(evidence), and if `counting` each move's expected count."""
        beliefs, log_total = self._forward()
        size = len(self._first)
        counts, spare = np.zeros((2, size, size)), np.zeros((3, size))
        if log_total > -np.inf:
            beliefs[-1] = np.exp(beliefs[-1]) if self._moves.logs else beliefs[-1]
            self._sliced(
                "Smoothing",
                lambda a, b: _smooth(self._moves, a, b, beliefs, counting, counts, spare),
                True,
            )
        return beliefs, log_total, (counts[0] * self._moves.backward + counts[1]).T

    def best(self) -> tuple[Ints, float]:
        scores = np.empty((len(self._rows), len(self._first)))
        scores[0] = self._first
        self._sliced(
            "Searching",
            lambda a, b: _maximize(
                self._moves, self._log_moves, self._seen, self._rows, a, b, scores
            ),
        )
        log_best = float(scores[-1].max())
        return self._path(scores, _BEST) if log_best > -np.inf else self._rows, log_best

    def drawn(self, keys: list[int]) -> tuple[list[Ints], float]:
        beliefs, log_total = self._forward()
        if log_total == -np.inf:
            return [], log_total
        with np.errstate(divide="ignore"):
            scores = beliefs if self._moves.logs else np.log(beliefs, out=beliefs)
        return [self._path(scores, key) for key in keys], log_total

    def _path(self, scores: Floats, key: int) -> Ints:
        path = np.empty(len(scores), np.int64)
        _trace_back(self._moves, scores, key, np.empty(scores.shape[1]), path)
        return path


@jit.helper
def _size(moves: _Moves) -> int:
    return len(moves.unrolled) if len(moves.unrolled) > 1 else len(moves.backward)


@jit.helper
def _times(matrix: Floats, vector: Floats, out: Floats, size: int) -> None:
    for j in range(size):
        total = 0.0
        for i in range(size):
            total += matrix[j, i] * vector[i]
        out[j] = total


@jit.helper
def _log_arrival(log_backward: Floats, beliefs: Floats) -> float:
    """ln of a state's predicted chance, where that is too small to sum as doubles."""
    peak, total = -np.inf, 0.0
    for i in range(len(beliefs)):
        peak = max(peak, beliefs[i] + log_backward[i])
    for i in range(len(beliefs) if peak > -np.inf else 0):
        if beliefs[i] + log_backward[i] > peak - 40:
            total += math.exp(beliefs[i] + log_backward[i] - peak)
    return peak + math.log(total) if total else peak


@jit.kernel
def _filter(
    moves: _Moves,
    seen: Floats,
    shifts: Floats,
    rows: Ints,
    first: int,
    last: int,
    beliefs: Floats,
    spare: Floats,
) -> float:
    """With a single row of `beliefs`, each step overwrites it."""
    chances, ahead, size = spare[0], spare[1], _size(moves)
    log_total, step = 0.0, 1 if len(beliefs) > 1 else 0
    for i in range(size):
        chances[i] = beliefs[(first - 1) * step, i]
    for t in range(first, last):
        old, new, row = beliefs[at((t - 1) * step)], beliefs[at(t * step)], seen[rows[at(t)]]
        total = 0.0
        if moves.logs:
            for i in range(size):
                chances[i] = math.exp(old[i])
            _times(moves.backward, chances, ahead, size)
            peak = -np.inf
            for j in range(size):
                arrival = (
                    math.log(ahead[j])
                    if ahead[j] > _SAFE
                    else _log_arrival(moves.log_backward[j], old)
                )
                ahead[j] = arrival + row[j]
                peak = max(peak, ahead[j])
            if peak == -np.inf:
                return peak
            for j in range(size):
                total += math.exp(ahead[j] - peak)
            peak += math.log(total)
            for j in range(size):
                new[j] = ahead[j] - peak
            log_total += peak
            continue
        # The next step starts from `chances`, unnormalised, so that it need not wait for a
        # division.
        _times(moves.backward, chances, ahead, size)
        for j in range(size):
            chances[j] = ahead[j] * row[j]
            total += chances[j]
        if not total:
            return -np.inf
        scale = 1 / total
        for j in range(size):
            new[j] = chances[j] * scale
        log_total += shifts[rows[at(t)]]
        if total < _SMALL or t + 1 == last:
            log_total += math.log(total)
            for j in range(size):
                chances[j] = new[j]
    return log_total


@jit.kernel
def _smooth(
    moves: _Moves,
    first: int,
    last: int,
    beliefs: Floats,
    counting: bool,
    counts: Floats,
    spare: Floats,
) -> float:
    """Turn filtered rows into posteriors. `counts[0]` is still to be multiplied by the moves."""
    back, exact, size = spare[1], spare[2], _size(moves)
    for t in range(last - 1, first - 1, -1):
        old, later = beliefs[at(t - 1)], beliefs[at(t)]
        chances = spare[0] if moves.logs else old
        for i in range(size if moves.logs else 0):
            chances[i], exact[i] = math.exp(old[i]), 0.0
        for j in range(size):
            predicted = 0.0
            for i in range(size):
                predicted += moves.backward[j, i] * chances[i]
            ratio = later[j] * (1 / predicted if predicted > _SAFE else 0.0)
            for i in range(size):
                back[i] = moves.backward[j, i] * ratio + (back[i] if j else 0.0)
            for i in range(size if counting else 0):
                counts[0, j, i] += chances[i] * ratio
            if predicted <= _SAFE and later[j]:
                arrival = _log_arrival(moves.log_backward[j], old)
                for i in range(size):
                    share = later[j] * math.exp(old[i] + moves.log_backward[j, i] - arrival)
                    exact[i] += share
                    counts[1, j, i] += share
        for i in range(size):
            old[i] = chances[i] * back[i] + exact[i]
    return 0.0


@jit.kernel
def _maximize(
    moves: _Moves, logs: Floats, seen: Floats, rows: Ints, first: int, last: int, scores: Floats
) -> float:
    size = _size(moves)
    for t in range(first, last):
        old, new, row = scores[at(t - 1)], scores[at(t)], seen[rows[at(t)]]
        for j in range(size):
            new[j] = -np.inf
        # Four old states at a time, so that the new row is read and written less often.
        for i in range(0, size, 4):
            b, c, d = at(min(i + 1, size - 1)), at(min(i + 2, size - 1)), at(min(i + 3, size - 1))
            from_a, from_b, from_c, from_d = old[at(i)], old[b], old[c], old[d]
            for j in range(size):
                one = _larger(from_a + logs[at(i), j], from_b + logs[b, j])
                new[j] = _larger(
                    new[j], _larger(one, _larger(from_c + logs[c, j], from_d + logs[d, j]))
                )
        for j in range(size):
            new[j] += row[j]
    return 0.0


@jit.helper
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@jit.kernel
def _trace_back(moves: _Moves, scores: Floats, key: int, spare: Floats, path: Ints) -> None:
    """From the last step to the first, take the best state or draw one."""
    state, size, log_backward = 0, _size(moves), moves.log_backward
    for t in range(len(path) - 1, -1, -1):
        best, total = -np.inf, 0.0
        for i in range(size):
            spare[i] = scores[at(t), i] + (log_backward[at(state), i] if t + 1 < len(path) else 0.0)
            best = _larger(best, spare[i])
        if key == _BEST:
            least = best - _TIE * (1 + 0.001 * abs(best))
            for i in range(size - 1, -1, -1):
                state = i if spare[at(i)] >= least else state
        else:
            for i in range(size):
                spare[i] = math.exp(spare[i] - best)
                total += spare[i]
            state = pick(spare, size, total, uniform(key, t))
        path[t] = state
