"""The kernel that plans and runs many cases, one after another.

A factor whose variables are all seen is one look-up, and one with a single gap only weighs that
gap's states. The gaps are eliminated in an order fixed for the batch, and then laid out, swept and
decoded by the same code as a single query.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Bools, Floats, Ints, Records
from sepset.core.cases import States
from sepset.core.jit import at
from sepset.exact.decode import decode
from sepset.exact.draw import draw_samples
from sepset.exact.layout import NOWHERE, Maps, lay_out_buckets
from sepset.exact.sweep import OUT_OF_RANGE, WHOLE, sweep

TOTALS, MARGINAL, COUNTS, BEST, DRAW = range(5)  # what is asked, besides each case's total
TOO_WIDE = np.inf  # the total of a case that deserves a plan of its own
MOST_CELLS = 1 << 17
_RESCALING_LOG = -100.0

_lay_out, _sweep = jit.inside(lay_out_buckets), jit.inside(sweep)
_decode, _draw = jit.inside(decode), jit.inside(draw_samples)


class Model(NamedTuple):
    starts: Ints
    scope_starts: Ints
    scope_items: Ints
    strides: Ints
    offsets: Ints
    potentials: Floats
    logs: Floats
    log_scales: Floats
    floors: Floats
    directed: bool
    factors: Ints  # those that any case may need; if directed, children come first
    order: Ints  # of elimination, with each variable that may be a gap
    ranks: Ints
    required: Bools  # the variables that are never barren
    wanted: Bools
    maximized: Bools


class Scratch(NamedTuple):
    sizes: Ints
    live: Ints
    needed: Bools
    active: Bools
    first: Ints  # by variable: the first factor or message in its bucket
    following: Ints  # the next one; messages are numbered after the factors
    marks: Ints
    order: Ints
    separator_starts: Ints
    separators: Ints
    buckets: Records
    operands: Records
    maps: Maps
    work: Ints
    arena: Floats
    block: Floats
    weights: Floats  # a row by state code, and a row of their logarithms
    results: Floats  # marginals by state code, and then the expected count of each table entry
    digits: Ints
    chosen: Ints
    drawn: NDArray[np.int32]
    scores: Floats
    nothing: Ints
    no_stretches: Ints


@jit.kernel
def run_cases(
    model: Model,
    scratch: Scratch,
    job: int,
    cases: States,
    weights: Floats,
    target: int,
    key: int,
    log_totals: Floats,
    posteriors: Floats,
) -> None:
    """`cases` has a row for each. BEST and DRAW fill in its gaps."""
    s, codes = scratch, len(scratch.live)
    for row in range(len(cases)):
        case, count_weight = cases[row], weights[row] if job == COUNTS else 0.0
        log_seen = _observe(model, s, case, job != COUNTS, 0.0)
        count = _eliminate(model, s) if log_seen > -np.inf else 0
        log_totals[row] = TOO_WIDE
        if count == NOWHERE:
            continue
        buckets, order = s.buckets[:count], s.order[:count]
        mapped, cells, block, _, log_scale = _lay_out(
            model.scope_starts, model.scope_items, s.active, model.starts, model.offsets,
            model.log_scales, model.floors, s.sizes, s.live, model.wanted, model.maximized, order,
            s.separator_starts, s.separators, buckets, s.operands, s.maps, s.work, False,
            s.no_stretches,
        )  # fmt: skip
        if mapped > len(s.maps) or cells > len(s.arena) or block > len(s.block):
            continue
        log_peaks, least_weight = _rescale_weights(model, s, order)
        log_total, logs = _propagate(model, s, buckets, job, least_weight, count_weight)
        log_totals[row] = log_seen + log_scale + log_peaks + log_total
        if log_totals[row] == -np.inf:
            continue
        pool, weighed = model.logs if logs else model.potentials, s.weights[1 if logs else 0]
        if job == MARGINAL:
            for state in range(posteriors.shape[1]):
                share = s.results[model.starts[target] + state]
                posteriors[row, state] = share if s.sizes[target] > 1 else 1.0
        elif job == COUNTS:
            _observe(model, s, case, False, count_weight)
        elif job == BEST:
            _decode(
                buckets, s.operands, s.maps, s.live, s.separator_starts, s.separators, s.sizes,
                pool, weighed, s.arena, logs, count, s.digits, s.chosen, s.scores,
            )  # fmt: skip
        elif job == DRAW:
            _draw(
                buckets, s.operands, s.maps, s.live, s.separator_starts, s.separators, s.sizes,
                pool, weighed, s.arena, logs, key + row * codes, 0, s.drawn, s.digits, s.scores,
            )  # fmt: skip
        if job >= BEST:
            for v in range(len(case)):
                if case[v] < 0:
                    case[v] = s.digits[v] if s.sizes[v] > 1 else 0


@jit.helper
def _observe(model: Model, s: Scratch, case: States, weigh: bool, count_weight: float) -> float:
    """Put each factor with gaps in its bucket. Count the rest, and return ln of their product.

    If `weigh`, a factor with one gap goes into the weights instead.
    """
    for v in range(len(s.sizes)):
        state, code = case[v] if v < len(case) else -1, at(model.starts[v])
        s.sizes[v] = 1 if state >= 0 else model.starts[v + 1] - model.starts[v]
        s.live[code] = state if state >= 0 else 0
        s.needed[v] = state >= 0 or model.required[v]
        s.first[v] = s.marks[v] = NOWHERE
        for digit in range(s.sizes[v]):
            s.weights[0, code + at(digit)], s.weights[1, code + at(digit)] = 1.0, 0.0
    log_seen = 0.0
    for factor in model.factors:
        f = at(factor)
        s.active[f] = False
        if model.directed and not s.needed[f]:
            continue
        cell, home, gaps, stride = model.offsets[f], len(model.order), 0, 0
        for item in range(model.scope_starts[f], model.scope_starts[factor + 1]):
            u = at(model.scope_items[at(item)])
            s.needed[u] = True
            cell += model.strides[at(item)] * s.live[at(model.starts[u])]
            rank = model.ranks[u] if s.sizes[u] > 1 else home
            stride = model.strides[at(item)] if rank < home else stride
            home = rank if rank < home else home
            gaps += s.sizes[u] > 1
        if gaps == 0:
            log_seen += model.logs[at(cell)] + model.log_scales[f]
            if count_weight:
                s.results[at(len(s.live) + cell)] += count_weight
        elif gaps == 1 and weigh:
            log_seen += model.log_scales[f]
            gap = at(model.order[home])
            for place in range(model.starts[gap], model.starts[gap] + s.sizes[gap]):
                s.weights[0, at(place)] *= model.potentials[at(cell)]
                s.weights[1, at(place)] += model.logs[at(cell)]
                cell += stride
        else:
            s.active[f] = True
            s.following[f] = s.first[at(model.order[home])]
            s.first[at(model.order[home])] = factor
    return log_seen


@jit.helper
def _eliminate(model: Model, s: Scratch) -> int:
    """List the gaps and their separators, and return how many there are, or NOWHERE."""
    count = end = 0
    cells, factors = 0.0, len(s.active)
    for variable in model.order:
        v = at(variable)
        if s.sizes[v] == 1 or not s.needed[v]:
            continue
        if end + len(s.sizes) > len(s.separators):
            return NOWHERE
        start, source, size = end, s.first[v], float(s.sizes[v])
        s.marks[v] = count
        while source != NOWHERE:
            starts, items, index = model.scope_starts, model.scope_items, source
            if source >= factors:
                starts, items, index = s.separator_starts, s.separators, source - factors
            for item in range(starts[at(index)], starts[at(index + 1)]):
                u = items[at(item)]
                if s.sizes[at(u)] > 1 and s.marks[at(u)] != count:
                    s.marks[at(u)] = count
                    size *= s.sizes[at(u)]
                    place = end
                    while place > start and model.ranks[s.separators[place - 1]] > model.ranks[u]:
                        s.separators[place] = s.separators[place - 1]
                        place -= 1
                    s.separators[place] = u
                    end += 1
            source = s.following[at(source)]
        cells += size
        if cells > MOST_CELLS:
            return NOWHERE
        if end > start:
            s.following[factors + count] = s.first[s.separators[start]]
            s.first[s.separators[start]] = factors + count
        s.order[count] = variable
        count += 1
        s.separator_starts[count] = end
    return count


@jit.helper
def _rescale_weights(model: Model, s: Scratch, gaps: Ints) -> tuple[float, float]:
    """Undo any underflow. Returns ln of what was divided out, and the least weight above zero."""
    log_peaks = lowest = 0.0
    for v in gaps:
        first, end, low, peak = model.starts[v], model.starts[v + 1], 0.0, -np.inf
        for code in range(first, end):
            value = s.weights[1, at(code)]
            low, peak = min(low, value) if value > -np.inf else low, max(peak, value)
        if low < _RESCALING_LOG:
            log_peaks, low = log_peaks + peak, low - peak
            for code in range(first, end):
                s.weights[1, at(code)] -= peak
                s.weights[0, at(code)] = np.exp(s.weights[1, at(code)])
        lowest = min(lowest, low)
    return log_peaks, np.exp(lowest)


@jit.helper
def _propagate(
    model: Model, s: Scratch, buckets: Records, job: int, least_weight: float, count_weight: float
) -> tuple[float, bool]:
    """ln of the gaps' total, and whether that took logarithms."""
    logs, down, log_total, count = job == BEST, False, 0.0, len(buckets)
    while True:
        found = _sweep(
            buckets, s.operands, s.maps, s.live, model.logs if logs else model.potentials,
            s.weights[1 if logs else 0], s.arena, s.results, len(s.live) if job == COUNTS else 0,
            logs, least_weight, s.block, count if down else 0, 2 * count if down else count,
            WHOLE, s.nothing,
        )  # fmt: skip
        if down:
            return log_total, logs
        if found == OUT_OF_RANGE:
            logs = True
            continue
        if found == -np.inf or not (job == MARGINAL or job == COUNTS):
            return found, logs
        log_total, down = found, True
        for b in range(count):
            bucket = buckets[b]
            if bucket["needed"]:
                for state in range(bucket["size"]):
                    s.results[at(bucket["codes"] + state)] = 0.0
            # Every posterior below a root is in proportion to what the root starts from.
            if job == COUNTS and s.separator_starts[b] == s.separator_starts[b + 1]:
                s.arena[bucket["message"]] = np.log(count_weight) if logs else count_weight
