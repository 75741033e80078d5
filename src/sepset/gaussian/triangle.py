"""A sparse triangular factor of a Gaussian, built one equation at a time.

Row j says that x_j + Σ slope * x_k = centre + noise, over later pivots k. An equation is rotated in
by Gentleman's (1973) rule, written for variances instead of weights. So no covariance is formed or
inverted, no variance comes from a difference, and a variance of zero needs no special case.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats, Ints, Lists
from sepset.core.errors import TooLargeError
from sepset.core.jit import at
from sepset.core.text import size_text

NONE = -1
EMPTY = np.inf  # the variance of a row that no equation has reached
LOG_TAU = math.log(2 * math.pi)

_ROUNDING = 1e-11  # what is left of an exact equation's coefficient when it cancels
_MISMATCH = 1e-9  # between evidence and an exact equation, relative to its terms
_NEGLIGIBLE = 1e-250
_CANCELLED = 1e-5
_LONGEST_PATH = 1000
_BYTES_PER_ENTRY = 24


class Triangle(NamedTuple):
    starts: Ints
    later: Ints  # the pivots k of each row, rising
    slopes: Floats
    centres: Floats
    noises: Floats
    magnitudes: Floats  # of the terms that made each centre
    means: Floats
    variances: Floats
    covariances: Floats  # beside `slopes`
    work: Floats  # an equation's coefficients, by pivot; all zero between uses


def empty_triangle(pattern: Lists) -> Triangle:
    entries, rows = len(pattern.items), pattern.length
    slopes, covariances, noises = np.zeros(entries), np.zeros(entries), np.full(rows, EMPTY)
    centres, magnitudes, means, variances, work = map(np.zeros, [rows] * 5)
    return Triangle(
        *pattern, slopes, centres, noises, magnitudes, means, variances, covariances, work
    )


def find_pattern(scopes: Lists, ranks: Ints, count: int, max_memory: float) -> tuple[Lists, Ints]:
    """Each row's later pivots, and each scope's first pivot. A rank of NONE is no pivot."""
    jit.expect(10 * len(scopes.items))
    room = 2 * len(scopes.items) + 16
    starts, firsts = np.zeros(count + 1, np.int64), np.empty(scopes.length, np.int64)
    while True:
        later, links = np.empty(room, np.int64), np.full(3 * count + scopes.length, NONE)
        if _find_pattern(*scopes, ranks, links, firsts, starts, later):
            return Lists(starts, later[: starts[-1]]), firsts
        if _BYTES_PER_ENTRY * room > max_memory:
            raise TooLargeError(
                f"the Gaussian factor needs more than max_memory, which is {size_text(max_memory)}"
            )
        room = int(min(4 * room, max_memory / _BYTES_PER_ENTRY + 1))
        jit.expect(10 * room)


@jit.kernel
def _find_pattern(
    scope_starts: Ints,
    items: Ints,
    ranks: Ints,
    links: Ints,
    firsts: Ints,
    starts: Ints,
    later: Ints,
) -> bool:
    """A row joins the scopes that start at it, and the rows whose first later pivot it is."""
    count, scopes = len(starts) - 1, len(firsts)
    heads, marks, following = links[:count], links[count:], links[2 * count :]
    for scope in range(scopes):
        first = count
        for item in range(scope_starts[scope], scope_starts[scope + 1]):
            rank = ranks[at(items[at(item)])]
            first = rank if 0 <= rank < first else first
        firsts[scope] = first if first < count else NONE
        if first < count:
            following[scope], heads[first] = heads[first], scope
    end = 0
    for j in range(count):
        marks[j], source = j, heads[j]
        while source != NONE:
            is_row = source >= scopes
            bounds, index = (starts, source - scopes) if is_row else (scope_starts, source)
            for item in range(bounds[at(index)], bounds[at(index + 1)]):
                k = later[at(item)] if is_row else ranks[at(items[at(item)])]
                if k != NONE and marks[at(k)] != j:
                    if end == len(later):
                        return False
                    marks[at(k)], later[at(end)] = j, k
                    end += 1
            source = following[at(source)]
        starts[j + 1] = end
        if end > starts[j]:
            _sort(later[starts[j] : end])
            parent = later[starts[j]]
            following[scopes + j], heads[parent] = heads[parent], scopes + j
    return True


@jit.helper
def _sort(values: Ints) -> None:
    """Shell's sort, as a kernel cannot allocate."""
    gap = len(values)
    while gap > 1:
        gap = 1 if gap < 6 else gap * 4 // 9
        for i in range(gap, len(values)):
            value, place = values[at(i)], i
            while place >= gap and values[at(place - gap)] > value:
                values[at(place)] = values[at(place - gap)]
                place -= gap
            values[at(place)] = value


@jit.helper
def absorb(t: Triangle, j: int, centre: float, noise: float, magnitude: float) -> tuple[float, int]:
    """Take in the equation in `work`, from its first pivot j on.

    Returns what it adds to the log density, and 1 if it had no noise left and held exactly.
    """
    while j != NONE:
        row, a, j = at(j), t.work[at(j)], NONE
        t.work[row] = 0.0
        if a * a <= _NEGLIGIBLE * noise:
            a = 0.0
        elif t.noises[row] == EMPTY:
            for p in range(t.starts[row], t.starts[at(row + 1)]):
                k = at(t.later[at(p)])
                t.slopes[at(p)], t.work[k] = t.work[k] / a, 0.0
            t.centres[row], t.noises[row] = centre / a, noise / (a * a)
            t.magnitudes[row] = magnitude / abs(a)
            return 0.0 if abs(a) == 1 else -math.log(abs(a)), 0
        own = t.noises[row] if a else 0.0
        total = noise + a * a * own
        keep, gain = (noise / total, a * own / total) if total else (1.0, 0.0)
        for p in range(t.starts[at(row + 1)] - 1, t.starts[row] - 1, -1):
            k = t.later[at(p)]
            given, slope = t.work[at(k)], t.slopes[at(p)]
            left = given - a * slope
            if not total and abs(left) <= _ROUNDING * abs(given):
                left = 0.0
            t.work[at(k)], t.slopes[at(p)] = left, keep * slope + gain * given
            j = k if left else j
        if a:
            old, size = t.centres[row], t.magnitudes[row]
            t.centres[row], t.noises[row] = keep * old + gain * centre, keep * own
            t.magnitudes[row] = keep * size + abs(gain) * magnitude
            centre, magnitude, noise = centre - a * old, magnitude + abs(a) * size, total
    if noise:
        return -0.5 * (LOG_TAU + math.log(noise) + centre * centre / noise), 0
    return 0.0 if abs(centre) <= _MISMATCH * magnitude else -np.inf, 1


@jit.helper
def substitute(t: Triangle, j: int) -> float:
    """Pivot j's mean, given the `means` of the later ones."""
    mean = t.centres[at(j)]
    for p in range(t.starts[at(j)], t.starts[at(j + 1)]):
        mean -= t.slopes[at(p)] * t.means[at(t.later[at(p)])]
    return mean


@jit.helper
def spread(t: Triangle, j: int) -> None:
    """Pivot j's variance and covariances, from those of the later ones (Takahashi, 1973)."""
    first, end = t.starts[at(j)], t.starts[at(j + 1)]
    for p in range(first, end):
        t.covariances[at(p)] = 0.0
    variance = gross = 0.0
    for p in range(first, end):
        k, slope = at(t.later[at(p)]), t.slopes[at(p)]
        gross += slope * slope * t.variances[k]
        total, place = slope * t.variances[k], t.starts[k]
        for q in range(p + 1, end):
            while t.later[at(place)] != t.later[at(q)]:
                place += 1
            total += t.slopes[at(q)] * t.covariances[at(place)]
            t.covariances[at(q)] -= slope * t.covariances[at(place)]
        t.covariances[at(p)] -= total
        variance -= slope * t.covariances[at(p)]
    variance = t.noises[at(j)] + max(variance, 0.0)
    t.variances[at(j)] = _along_path(t, j, variance) if variance < _CANCELLED * gross else variance


@jit.helper
def _along_path(t: Triangle, j: int, rough: float) -> float:
    """The variance as a sum of squares, for a small difference of widely varying terms."""
    variance, steps = 0.0, 0
    t.work[at(j)] = 1.0
    while j != NONE:
        row, a, j = at(j), t.work[at(j)], NONE
        t.work[row] = 0.0
        steps += 1
        if t.noises[row] != EMPTY:
            variance += a * a * t.noises[row]
        for p in range(t.starts[at(row + 1)] - 1, t.starts[row] - 1, -1):
            k = t.later[at(p)]
            t.work[at(k)] = t.work[at(k)] - a * t.slopes[at(p)] if steps < _LONGEST_PATH else 0.0
            j = k if t.work[at(k)] else j
    return variance if steps < _LONGEST_PATH else rough


@jit.helper
def covariance(t: Triangle, j: int, k: int) -> float:
    """Of two pivots that share a scope."""
    if j == k:
        return t.variances[at(j)]
    low, high = t.starts[at(min(j, k))], t.starts[at(min(j, k) + 1)]
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if t.later[at(middle)] <= max(j, k) else (low, middle)
    return t.covariances[at(low)]
