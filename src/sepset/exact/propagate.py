"""Run a plan: in one call if it is small, else in slices, with wide buckets on all threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import NO_INTS, Floats
from sepset.core.evidence import Evidence
from sepset.core.threads import in_parallel, thread_count
from sepset.exact.layout import BUCKET, OPERAND
from sepset.exact.plan import Plan
from sepset.exact.sweep import AFTER, BEFORE, BLOCKS, OUT_OF_RANGE, WHOLE, sweep
from sepset.graph.elimination import eliminate_greedily

_TINY_CELLS = 5_000
_SHARED_CELLS = 150_000  # a bucket this large repays waking other threads
_SLICE_CELLS = 20_000_000  # Ctrl-C waits for at most this much work


Messages = tuple[Floats, Floats, Floats, bool]  # pool, weights, arena; and whether they are logs


# The planner and the sweep take about as long as each other to compile.
_NUMBERS = np.zeros(0)
jit.compile_ahead(
    sweep,
    (np.zeros(0, BUCKET), np.zeros(0, OPERAND), np.zeros(0, np.uint32), NO_INTS, *[_NUMBERS] * 4,
     0, False, 1.0, _NUMBERS, 0, 0, WHOLE, NO_INTS),
    during=eliminate_greedily,
)  # fmt: skip


def propagate(
    plan: Plan,
    evidence: Evidence,
    down: bool,
    logs: bool = False,
    at_the_top: Callable[[Messages], None] | None = None,
    counts: bool = False,
) -> tuple[float, Floats, Messages]:
    """Send messages up, and then posteriors `down`. Moves to logarithms if the range needs it.

    Returns ln of the sum (or maximum) of the product, which is -inf for zero; the marginals by
    state code, followed by any joint table; and the numbers from which states can be chosen.
    Those are spent on the way down, so `at_the_top` is called with them before it. With `counts`,
    the posterior of each entry of the pool follows the marginals; no table may then be shared.
    """
    problem, buckets, cells = plan.problem, plan.buckets, plan.elimination.cells
    if cells > _TINY_CELLS:
        jit.expect(10 * cells)
    steps = 2 * len(buckets) if down and not at_the_top else len(buckets)
    arena = np.empty(plan.arena_cells)
    pool, weights = problem.store.scaled.potentials, evidence.weights
    while True:
        if logs:
            pool, weights = problem.store.scaled_logs, evidence.log_weights()
        results = np.zeros(len(weights) + (len(pool) if counts else plan.joint_cells))
        job = (
            buckets,
            plan.operands,
            plan.maps,
            problem.live,
            pool,
            weights,
            arena,
            results,
            len(weights) * counts,
            logs,
            evidence.floor,
        )
        if cells < _SHARED_CELLS:
            spare = np.empty(plan.block_cells) if plan.block_cells else arena
            log_total = sweep(*job, spare, 0, steps, WHOLE, NO_INTS)
        else:
            log_total = _in_slices(plan, 0, steps, partial(sweep, *job))
        if logs or log_total != OUT_OF_RANGE:
            if at_the_top and log_total > -np.inf:
                at_the_top((pool, weights, arena, logs))
                _in_slices(plan, steps, 2 * steps, partial(sweep, *job))
            log_total = float(log_total) + plan.log_scale + evidence.log_scale
            return log_total, results, (pool, weights, arena, logs)
        logs = True


def _in_slices(plan: Plan, first: int, steps: int, job: Callable[..., float]) -> float:
    def run(first: int, last: int, phases: int, *share: int) -> float:
        return job(np.empty(plan.block_cells), first, last, phases, np.array(share, np.int64))

    if plan.elimination.cells < _SHARED_CELLS:
        return run(first, steps, WHOLE)
    buckets = plan.buckets
    up = buckets["size"] * buckets["width"] * buckets["spans"]
    cells = np.concatenate([up, (up * buckets["needed"])[::-1]])[:steps]
    in_blocks = np.concatenate([buckets["rows"], buckets["rows"][::-1]])[:steps] == 1
    shared = in_blocks & (cells >= _SHARED_CELLS)
    done = cells.cumsum()
    ends = shared | np.append(shared[1:] | (np.diff(done // _SLICE_CELLS) > 0), True)

    ends[:first] = False
    log_total = 0.0
    for last in (np.flatnonzero(ends) + 1).tolist():
        step = partial(run, first, last)
        if shared[first]:
            log_total += step(BEFORE)
            if np.isinf(log_total):
                return log_total
            slices = int(cells[first]) // _SLICE_CELLS + 1
            for piece in range(slices):
                _share_out(step, first >= len(buckets), piece, slices)
                left = cells[first] * (slices - 1 - piece) / slices
                progress.report("Propagating", (done[first] - left) / done[-1])
            part = step(AFTER)
        else:
            part = step(WHOLE)
            progress.report("Propagating", done[last - 1] / done[-1])
        if np.isinf(part):
            return part
        log_total += part
        first = last
    return log_total


def _share_out(step: Callable[..., float], down: bool, piece: int, slices: int) -> None:
    """Each cell is written by one thread in a fixed order, so the count cannot change results."""
    threads = thread_count()
    if down:
        in_parallel(lambda i: step(BLOCKS, i, threads, piece, slices), threads)
    else:
        in_parallel(lambda i: step(BLOCKS, 0, 1, piece * threads + i, slices * threads), threads)
