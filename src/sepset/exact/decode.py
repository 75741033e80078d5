"""Read the best assignments off a plan whose messages have been maximised up the tree."""

import heapq
import itertools
from collections.abc import Iterator

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats, Ints, Record, Records
from sepset.exact.layout import Maps
from sepset.exact.plan import Plan
from sepset.exact.propagate import Messages

# Scores this close count as tied, and the first state wins, so that rounding decides nothing.
_TIE = 1e-11
TIE_DECIMALS = 9


def best_assignments(
    plan: Plan, log_best: float, messages: Messages, most: int
) -> Iterator[tuple[float, Ints]]:
    """Yield up to `most` (ln score, states), best first. Only maximised variables get a state.

    Every later assignment copies an earlier one from the root to some bucket, takes another
    state there, and is the best it can be from there on (Lawler's partition).
    """
    buckets, live = plan.buckets, plan.problem.live
    store = plan.problem.store
    pool, weights, arena, logs = messages
    tickets = itertools.count()
    waiting = [(0.0, next(tickets), 0.0, len(buckets), np.zeros(len(store.sizes), np.int64), -1)]
    for left in range(most - 1, -1, -1):
        if not waiting:
            return
        _, _, loss, below, digits, code = heapq.heappop(waiting)
        digits = digits.copy()
        if code >= 0:
            digits[store.variable_of[code]] = code - store.starts[store.variable_of[code]]
        losses, states = np.full(len(live), np.inf), np.zeros_like(digits)
        jit.expect(10 * len(live))
        decode(
            buckets, plan.operands, plan.maps, live, *plan.elimination.separators,
            plan.problem.structure.sizes, pool, weights, arena, logs,
            below, digits, states, losses,
        )  # fmt: skip
        yield log_best - loss, states
        if left:
            rank = np.zeros_like(digits)
            rank[plan.elimination.order] = np.arange(len(buckets))
            for code in np.argsort(losses.round(TIE_DECIMALS), kind="stable")[:left].tolist():
                if (total := loss + float(losses[code])) < np.inf:
                    bucket = int(rank[store.variable_of[code]])
                    entry = (round(total, TIE_DECIMALS), next(tickets), total, bucket, digits, code)
                    heapq.heappush(waiting, entry)
            if len(waiting) > 4 * left:
                waiting = heapq.nsmallest(left, waiting)


@jit.kernel
def decode(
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
    below: int,
    digits: Ints,
    states: Ints,
    losses: Floats,
) -> None:
    """Choose the digit (position among live states) of each bucket before `below`.

    `losses` gets what each other digit would lose against the chosen one.
    """
    for b in range(len(buckets) - 1, -1, -1):
        bucket = buckets[b]
        variable, codes = bucket["variable"], bucket["codes"]
        if b < below and bucket["maximize"]:
            separator = separators[separator_starts[b] : separator_starts[b + 1]]
            scores = losses[codes:][: bucket["size"]]
            best = score_states(
                bucket, operands, maps, live, separator, sizes, digits,
                pool, weights, arena, logs, scores,
            )  # fmt: skip
            if not logs:
                best = np.log(best)
                for digit in range(len(scores)):
                    scores[digit] = np.log(scores[digit])
            chosen = 0
            while scores[chosen] < best - _TIE * (1 - 0.001 * best):
                chosen += 1
            for digit in range(len(scores)):
                scores[digit] = np.inf if digit == chosen else best - scores[digit]
            digits[variable] = chosen
        states[variable] = live[codes + digits[variable]]


@jit.helper
def score_states(
    bucket: Record,
    operands: Records,
    maps: Maps,
    live: Ints,
    separator: Ints,
    sizes: Ints,
    digits: Ints,
    pool: Floats,
    weights: Floats,
    arena: Floats,
    logs: bool,
    scores: Floats,
) -> float:
    """The bucket's value for each live state, given its separator's `digits`; and the best."""
    cell, best, codes = 0, -np.inf, bucket["codes"]
    for variable in separator:
        cell = cell * sizes[variable] + digits[variable]
    for digit in range(bucket["size"]):
        weight = weights[codes + live[codes + digit]]
        scores[digit] = _score(bucket, operands, maps, pool, arena, weight, digit, cell, logs)
        best = scores[digit] if scores[digit] > best else best
    return best


@jit.helper
def _score(
    bucket: Record,
    operands: Records,
    maps: Maps,
    pool: Floats,
    arena: Floats,
    score: float,
    digit: int,
    cell: int,
    logs: bool,
) -> float:
    """`score` times the bucket's operands, at one digit and one cell of its separator."""
    index, within = digit * bucket["spans"] + cell // bucket["width"], cell % bucket["width"]
    if bucket["rows"] > 1:
        index, within = 0, digit * bucket["width"] + cell
    for o in range(bucket["factors"], bucket["joint"]):
        operand = operands[o]
        at = (
            operand["base"]
            + maps[operand["outer"] + index]
            + within % operand["run"] * operand["step"]
        )
        at += maps[operand["inner"] + within // operand["run"]]
        value = pool[at] if o < bucket["children"] else arena[at]
        score = score + value if logs else score * value
    return score
