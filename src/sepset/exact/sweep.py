"""The kernel that runs a plan: messages up the bucket tree, then posteriors down it.

Numbers are potentials, or their logarithms if `logs`. Every operand has a *floor* f such that its
entries above zero lie between f and 1/f, so the product of the floors bounds a bucket's range.
When that grows wide the incoming messages are rescaled and measured; if it is still too wide for
doubles, the sweep stops, to be run again in logarithms. On the way down every value is a
probability, and only those below 1e-200 can be lost.
"""

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats, Ints, Record, Records
from sepset.core.jit import at
from sepset.exact.layout import CONSTANT, FLOOR, NOWHERE, PEAK, Maps

BEFORE, BLOCKS, AFTER = 1, 2, 4  # the phases of a step; only BLOCKS can be shared out
WHOLE = BEFORE | BLOCKS | AFTER
OUT_OF_RANGE = np.inf

_RESCALING_FLOOR = 1e-90
_SAFE_FLOOR = 1e-280
_NEGLIGIBLE_LOG = -40.0


@jit.kernel
def sweep(
    buckets: Records,
    operands: Records,
    maps: Maps,
    live: Ints,
    pool: Floats,
    weights: Floats,
    arena: Floats,
    results: Floats,
    counts: int,
    logs: bool,
    least_weight: float,
    spare: Floats,
    first: int,
    last: int,
    phases: int,
    share: Ints,
) -> float:
    """Run steps `first` to `last`: step b sends bucket b up, and step 2n - 1 - b sends it down.

    For BLOCKS alone, `share` is (part, parts, piece, pieces): one part of the variable's states
    and one piece of the separator. Going up, pieces write to different cells; going down, parts
    do. Returns the ln of what was divided out of the messages: -inf if one is all zeros, and
    OUT_OF_RANGE if one might underflow. If `counts` is not 0, each factor's posterior is added to
    a copy of the pool that starts there in `results`.
    """
    log_scale = 0.0
    for step in range(first, last):
        down = step >= len(buckets)
        bucket = buckets[2 * len(buckets) - 1 - step if down else step]
        if down and not bucket["needed"]:
            continue
        if phases & BEFORE:
            if down:
                posteriors = arena[len(arena) - bucket["posteriors"] :]
                for i in range(len(posteriors)):
                    posteriors[i] = 0.0
            else:
                log_scale += _keep_in_range(bucket, operands, arena, least_weight, logs)
                if log_scale == OUT_OF_RANGE or log_scale == -np.inf:
                    return log_scale
        if phases & BLOCKS:
            size, rows, width = bucket["size"], bucket["rows"], bucket["width"]
            spans, codes, kept = bucket["spans"], bucket["codes"], bucket["kept"] != NOWHERE
            block = (arena[bucket["kept"] :] if kept else spare)[: rows * width]
            digits, stretch = (0, size), (0, spans)
            if phases == BLOCKS:
                part, parts, piece, pieces = share[0], share[1], share[2], share[3]
                digits = (size * part // parts, size * (part + 1) // parts)
                stretch = (spans * piece // pieces, spans * (piece + 1) // pieces)
            for span in range(stretch[0], stretch[1]):
                message = arena[bucket["message"] + span * width :][:width]
                digit = digits[0]
                while digit < digits[1]:
                    states = live[codes + digit : codes + digit + rows]
                    index = digit * spans + span
                    if not (down and kept):
                        _product(
                            block, bucket, operands, maps, pool, arena, weights, states, index, logs
                        )
                    if down:
                        peak = arena[at(bucket["message"] + PEAK)]
                        total = _to_posterior(block, message, peak, results, codes, states, logs)
                        reported = bucket["factors"] if counts else bucket["children"]
                        for o in range(reported, bucket["end"]):
                            operand = operands[at(o)]
                            if o < bucket["children"]:
                                target, base = results, counts + operand["base"]
                            elif o == bucket["joint"]:
                                target, base = results, operand["base"]
                            elif operand["posterior"]:
                                target, base = arena, len(arena) - operand["posterior"]
                            else:
                                continue
                            _accumulate(block, total, target, base, operand, maps, index)
                    else:
                        _reduce(block, rows, message, digit == 0, bucket["maximize"], logs)
                    digit += rows
        if phases & AFTER:
            if down:
                _send_down(bucket, operands, live, arena, results, logs)
            elif bucket["width"] * bucket["spans"] == 1:  # a root
                log_scale += _rescale(arena, bucket["message"], 1, logs)
                if log_scale == -np.inf:
                    return log_scale
    return log_scale


@jit.helper
def _product(
    block: Floats,
    bucket: Record,
    operands: Records,
    maps: Maps,
    pool: Floats,
    arena: Floats,
    weights: Floats,
    states: Ints,
    index: int,
    logs: bool,
) -> None:
    """Fill the block with the product of the evidence's weights and the bucket's operands."""
    common, width = 0.0 if logs else 1.0, bucket["width"]
    for o in range(bucket["factors"], bucket["joint"]):
        operand = operands[at(o)]
        if operand["run"] == CONSTANT:
            cell = at(operand["base"] + maps[at(operand["outer"] + index)])
            value = pool[cell] if o < bucket["children"] else arena[cell]
            common = common + value if logs else common * value
    for row in range(len(states)):
        weight = weights[at(bucket["codes"] + states[row])]
        weight = weight + common if logs else weight * common
        for i in range(width):
            block[at(row * width + i)] = weight
    for o in range(bucket["factors"], bucket["joint"]):
        if operands[at(o)]["run"] != CONSTANT:
            source = pool if o < bucket["children"] else arena
            _multiply(block, source, operands[at(o)], maps, index, logs)


@jit.helper
def _multiply(
    block: Floats, source: Floats, operand: Record, maps: Maps, index: int, logs: bool
) -> None:
    base = operand["base"] + maps[at(operand["outer"] + index)]
    inner, run = operand["inner"], operand["run"]
    if run == 1:
        for i in range(len(block)):
            value = source[at(base + maps[at(inner + i)])]
            block[i] = block[i] + value if logs else block[i] * value
        return
    for r in range(operand["outer"] - inner):
        start = base + maps[at(inner + r)]
        if operand["step"]:
            for i in range(run):
                cell, value = at(r * run + i), source[at(start + i)]
                block[cell] = block[cell] + value if logs else block[cell] * value
        else:
            value = source[at(start)]
            for i in range(run):
                cell = at(r * run + i)
                block[cell] = block[cell] + value if logs else block[cell] * value


@jit.helper
def _accumulate(
    block: Floats, total: float, target: Floats, base: int, operand: Record, maps: Maps, index: int
) -> None:
    base += maps[at(operand["outer"] + index)]
    inner, run = operand["inner"], operand["run"]
    if run == CONSTANT:
        target[at(base)] += total
        return
    if run == 1:
        for i in range(len(block)):
            target[at(base + maps[at(inner + i)])] += block[i]
        return
    for r in range(operand["outer"] - inner):
        start = base + maps[at(inner + r)]
        if operand["step"]:
            for i in range(run):
                target[at(start + i)] += block[at(r * run + i)]
        else:
            subtotal = 0.0
            for i in range(run):
                subtotal += block[at(r * run + i)]
            target[at(start)] += subtotal


@jit.helper
def _reduce(
    block: Floats, rows: int, message: Floats, fresh: bool, maximize: int, logs: bool
) -> None:
    """Sum or maximise the block's rows into the message, which holds nothing yet if `fresh`."""
    width = len(message)
    for row in range(rows):
        if fresh and row == 0:
            for i in range(width):
                message[i] = block[i]
        elif maximize:
            for i in range(width):
                value = block[at(row * width + i)]
                message[i] = value if value > message[i] else message[i]
        elif logs:
            for i in range(width):
                value = block[at(row * width + i)]
                high, low = (value, message[i]) if value > message[i] else (message[i], value)
                message[i] = high
                if low > high + _NEGLIGIBLE_LOG:
                    message[i] += np.log(1.0 + np.exp(low - high))
        else:
            for i in range(width):
                message[i] += block[at(row * width + i)]


@jit.helper
def _keep_in_range(
    bucket: Record, operands: Records, arena: Floats, least_weight: float, logs: bool
) -> float:
    """Set the floor of the message that the bucket will send, rescaling its children if need be."""
    own = bucket["floor"] * least_weight
    floor, log_scale = own, 0.0
    for o in range(bucket["children"], bucket["joint"]):
        floor *= arena[at(operands[at(o)]["base"] + FLOOR)]
    if floor < _RESCALING_FLOOR:
        floor = own
        for o in range(bucket["children"], bucket["joint"]):
            child = operands[at(o)]
            log_scale += _rescale(arena, child["base"], child["cells"], logs)
            floor *= arena[at(child["base"] + FLOOR)]
        if floor < _SAFE_FLOOR and not logs and log_scale > -np.inf:
            return OUT_OF_RANGE
    arena[at(bucket["message"] + FLOOR)] = floor
    arena[at(bucket["message"] + PEAK)] = 0.0 if logs else 1.0
    return log_scale


@jit.helper
def _rescale(arena: Floats, start: int, cells: int, logs: bool) -> float:
    """Divide a message by its peak, measure its floor, and return the peak's ln."""
    peak, least = -np.inf, np.inf
    for i in range(cells):
        value = arena[at(start + i)]
        positive = value if value > 0 else np.inf
        peak = value if value > peak else peak
        least = positive if positive < least else least
    scale = 1.0 / peak
    for i in range(cells):
        value = arena[at(start + i)]
        arena[at(start + i)] = value - peak if logs else value * scale
    arena[at(start + PEAK)] = peak
    arena[at(start + FLOOR)] = 1.0 if logs else least * scale
    return peak if logs else np.log(peak)


@jit.helper
def _to_posterior(
    block: Floats,
    ratios: Floats,
    peak: float,
    results: Floats,
    codes: int,
    states: Ints,
    logs: bool,
) -> float:
    """Multiply in what the parent sent down, add each row to its marginal, and return the sum."""
    scale, width, whole = 1.0 / peak, len(ratios), 0.0
    for row in range(len(states)):
        total = 0.0
        if logs:
            for i in range(width):
                cell = at(row * width + i)
                block[cell] = np.exp(block[cell] + ratios[i] - peak)
                total += block[cell]
        else:
            for i in range(width):
                cell = at(row * width + i)
                block[cell] *= ratios[i] * scale
                total += block[cell]
        results[at(codes + states[row])] += total
        whole += total
    return whole


@jit.helper
def _send_down(
    bucket: Record, operands: Records, live: Ints, arena: Floats, results: Floats, logs: bool
) -> None:
    """Replace each child's message by the separator's posterior divided by that message."""
    for o in range(bucket["children"], bucket["joint"]):
        child = operands[at(o)]
        base, posterior = child["base"], len(arena) - child["posterior"]
        cells = child["cells"] if child["posterior"] else 0
        if logs:
            for i in range(cells):
                share, sent = arena[at(posterior + i)], arena[at(base + i)]
                arena[at(base + i)] = np.log(share) - sent if share > 0 else -np.inf
        else:
            for i in range(cells):
                share, sent = arena[at(posterior + i)], arena[at(base + i)]
                arena[at(base + i)] = share / (sent if sent > 0 else 1.0)
    codes, total = bucket["codes"], 0.0
    for digit in range(bucket["size"]):
        total += results[at(codes + live[at(codes + digit)])]
    for digit in range(bucket["size"]):
        results[at(codes + live[at(codes + digit)])] /= total
