"""The kernel that conditions a system: for each case, part and setting of the part's switches."""

import math
from typing import NamedTuple

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats, Ints, Lists
from sepset.core.jit import at
from sepset.gaussian.system import COEFFICIENTS, INTERCEPT, VARIANCE, System
from sepset.gaussian.triangle import (
    EMPTY,
    LOG_TAU,
    NONE,
    Triangle,
    absorb,
    covariance,
    spread,
    substitute,
)

DENSITY, PEAK, MOMENTS, FILL = range(4)


class Parts(NamedTuple):
    """The pieces of a system that are independent once the switches are set.

    They may instead be steps in time, each of which is then answered before the next is seen.
    """

    ranks: Ints  # of each scalar among the pivots, or NONE
    scalars: Ints  # of each pivot
    equations: Lists
    pivots: Lists
    groups: Lists
    free: Lists  # the switches to go through
    sizes: Ints  # of all switches
    settings: Ints  # where each part's settings start, in tables over all of them


class Groups(NamedTuple):
    """Sets of scalars whose moments are wanted. A slot is [weight, means, weighted covariances]."""

    members: Lists
    slots: Ints
    by_switch: Ints  # if any: a stride between slots for each item of the system's switches
    case_stride: int


@jit.kernel
def solve(
    system: System,
    parts: Parts,
    groups: Groups,
    t: Triangle,
    job: int,
    values: Floats,
    owners: Ints,
    states: Ints,
    first: int,
    last: int,
    weights: Floats,
    logs: Floats,
    masses: Ints,
    out: Floats,
) -> None:
    """Case i sees `values[owners[i]]`, with NaN for gaps, and the switches' `states[i]`.

    For the parts from `first` to `last`, `logs` gets the evidence's log density, at the PEAK if so
    asked, and `masses` how many exact equations it met. MOMENTS are mixed into the slots in `out`
    by `weights`. FILL turns standard normal numbers in `out` into draws, and so zeros into means.
    """
    for case in range(len(owners)):
        seen, own = values[owners[case]], states[case]
        is_repeat = case > 0 and len(parts.settings) == 2 and parts.settings[1] == 1
        is_repeat = is_repeat and owners[case] == owners[case - 1]
        for switch in range(len(own) if is_repeat else 0):
            is_repeat &= own[switch] == states[case - 1, switch]
        for part in range(first, last):
            pivots = parts.pivots.items[_span(parts.pivots, part)]
            free = parts.free.items[_span(parts.free, part)]
            for setting in range(parts.settings[part], parts.settings[part + 1]):
                if job == MOMENTS and not is_repeat and len(free) and not weights[case, setting]:
                    continue
                rest = setting - parts.settings[part]
                for i in range(len(free) - 1, -1, -1):
                    own[free[i]], rest = rest % parts.sizes[free[i]], rest // parts.sizes[free[i]]
                if is_repeat:
                    log, mass = logs[case - 1, setting], masses[case - 1, setting]
                else:
                    log, mass = _factorise(system, parts, t, part, seen, own, job == PEAK)
                logs[case, setting], masses[case, setting] = log, mass
                if job < MOMENTS:
                    continue
                drawn = out[case * len(seen) :] if job == FILL else out
                for i in range(len(pivots) - 1, -1, -1):
                    j, scalar = pivots[i], at(parts.scalars[at(pivots[i])])
                    if t.noises[at(j)] != EMPTY:
                        t.means[at(j)] = substitute(t, j)
                        if job == FILL:
                            t.means[at(j)] += math.sqrt(t.noises[at(j)]) * drawn[scalar]
                            drawn[scalar] = t.means[at(j)]
                        else:
                            spread(t, j)
                if job == MOMENTS and weights[case, setting] and log > -np.inf:
                    for group in parts.groups.items[_span(parts.groups, part)]:
                        slot = groups.slots[group] + groups.case_stride * owners[case]
                        if len(groups.by_switch):
                            slot += _shift(system, groups.by_switch, group, own)
                        members = groups.members.items[_span(groups.members, group)]
                        _mix(t, parts.ranks, members, seen, weights[case, setting], out[slot:])


@jit.helper
def _span(lists: Lists, index: int) -> slice:
    return slice(lists.starts[at(index)], lists.starts[at(index + 1)])


@jit.helper
def _shift(system: System, strides: Ints, equation: int, states: Ints) -> int:
    shift, starts = 0, system.switches.starts
    for item in range(starts[at(equation)], starts[at(equation + 1)]):
        shift += strides[at(item)] * states[at(system.switches.items[at(item)])]
    return shift


@jit.helper
def _factorise(
    system: System, parts: Parts, t: Triangle, part: int, seen: Floats, states: Ints, peak: bool
) -> tuple[float, int]:
    pivots = parts.pivots.items[_span(parts.pivots, part)]
    for j in pivots:
        t.noises[at(j)], t.variances[at(j)], t.means[at(j)] = EMPTY, 0.0, 0.0
        for p in range(t.starts[at(j)], t.starts[at(j + 1)]):
            t.slopes[at(p)] = t.covariances[at(p)] = 0.0
    log, mass = 0.0, 0
    for equation in parts.equations.items[_span(parts.equations, part)]:
        family = system.families.items[_span(system.families, equation)]
        numbers = system.pool[
            system.bases[equation] + _shift(system, system.strides, equation, states) :
        ]
        centre, first = numbers[INTERCEPT], len(t.work)
        magnitude = abs(centre)
        for i in range(len(family)):
            a = -numbers[COEFFICIENTS + i] if i < len(family) - 1 else 1.0
            value = seen[at(family[i])]
            if value == value:
                centre, magnitude = centre - a * value, magnitude + abs(a * value)
            elif a:
                rank = parts.ranks[at(family[i])]
                t.work[at(rank)], first = a, min(first, rank)
        first = first if first < len(t.work) else NONE
        more, met = absorb(t, first, centre, numbers[VARIANCE], magnitude)
        log, mass = log + more, mass + met
    for j in pivots[: len(pivots) if peak else 0]:
        if t.noises[at(j)] == 0:
            mass += 1
        elif t.noises[at(j)] != EMPTY:
            log -= 0.5 * (LOG_TAU + math.log(t.noises[at(j)]))
    return log, mass


@jit.helper
def _mix(
    t: Triangle, ranks: Ints, members: Ints, seen: Floats, weight: float, slot: Floats
) -> None:
    """Welford's update, which forms no large squares to subtract."""
    size, before = len(members), slot[0]
    slot[0] += weight
    share = weight / slot[0]
    for a in range(size):
        first = members[a]
        gap = _mean(t, ranks, seen, first) - slot[at(1 + a)]
        for b in range(size):
            second = members[b]
            moment = before * share * gap * (_mean(t, ranks, seen, second) - slot[at(1 + b)])
            if seen[at(first)] != seen[at(first)] and seen[at(second)] != seen[at(second)]:
                moment += weight * covariance(t, ranks[at(first)], ranks[at(second)])
            slot[at(1 + size + a * size + b)] += moment
    for a in range(size):
        slot[at(1 + a)] += share * (_mean(t, ranks, seen, members[a]) - slot[at(1 + a)])


@jit.helper
def _mean(t: Triangle, ranks: Ints, seen: Floats, scalar: int) -> float:
    value = seen[at(scalar)]
    return value if value == value else t.means[at(ranks[at(scalar)])]
