"""Plan the conditioning of a system, and run it."""

import math
from typing import NamedTuple

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import NO_INTS, Bools, Floats, Ints, Lists, offsets
from sepset.core.errors import TooLargeError
from sepset.core.results import Cost
from sepset.core.threads import in_parallel
from sepset.gaussian.solve import DENSITY, FILL, MOMENTS, Groups, Parts, solve
from sepset.gaussian.system import System
from sepset.gaussian.triangle import NONE, empty_triangle, find_pattern

NO_GROUPS = Groups(Lists(np.zeros(1, np.int64), NO_INTS), NO_INTS, NO_INTS, 0)

MOST_SETTINGS = 1 << 22  # of one part's switches
_MOST_STEPS = 2e10
_STEPS_PER_CALL = 5_000_000
_NO_NUMBERS = np.zeros(0)


class TooManySettings(TooLargeError):
    """Exact answers would go through too many settings of the discrete parents."""


class Solved(NamedTuple):
    logs: Floats  # by case and setting
    masses: Ints
    slots: Floats


def groups_of(members: Ints, per_case: bool = False) -> Groups:
    """One group for each row."""
    count, size = members.shape
    step = 1 + size + size * size
    lists = Lists(size * np.arange(count + 1), members.ravel())
    return Groups(lists, step * np.arange(count), NO_INTS, step * count * per_case)


def moments_in(slots: Floats, size: int) -> tuple[Floats, Floats]:
    """The means and covariances in slots for groups of `size`. Empty slots give NaN."""
    rows = slots.reshape(-1, 1 + size + size * size)
    if not rows[:, 0].all():
        rows[rows[:, 0] == 0] = np.nan
    return rows[:, 1 : 1 + size], (rows[:, 1 + size :] / rows[:, :1]).reshape(-1, size, size)


class Plan:
    """For the `active` equations, where the `hidden` scalars may be gaps.

    The switches that are `free` are gone through, part by part; the others are given with each
    case. With `stage_width`, so many scalars at a time are a step of a filter.
    """

    def __init__(
        self,
        system: System,
        order: Ints,
        active: Bools,
        hidden: Bools,
        groups: Groups,
        max_memory: float,
        sizes: Ints = NO_INTS,
        free: Bools | None = None,
        stage_width: int = 0,
    ) -> None:
        self.system, self.groups = system, groups
        scalars = order[(active & hidden)[order]]
        ranks = np.full(system.size, NONE)
        ranks[scalars] = np.arange(len(scalars))
        scopes = system.families if active.all() else system.families.only(active)
        joins = len(groups.members.items) > groups.members.length
        if joins:
            scopes = scopes.followed_by(groups.members)
        self.pattern, firsts = find_pattern(scopes, ranks, len(scalars), max_memory)
        equations = np.flatnonzero(active)
        equations = equations[np.argsort(firsts[equations], kind="stable")]
        lists = [equations, np.arange(len(scalars)), np.arange(groups.members.length)]
        switches = system.switches.only(active) if free is not None else None
        if stage_width:
            starts = groups.members.items[groups.members.starts[:-1]]
            owners = [each // stage_width for each in (equations, scalars, starts)]
            count = system.size // stage_width
        elif free is not None and switches is not None and free[switches.items].any():
            group_firsts = firsts[system.size :] if joins else ranks[groups.members.items]
            owners, count = self._split(firsts[equations], group_firsts)
        else:
            owners, count = [], 1
        by_part = [Lists(np.array([0, len(each)]), each) for each in lists]
        if owners:
            by_part = [
                Lists.grouping(o, each, count) for o, each in zip(owners, lists, strict=True)
            ]
        widths = self.pattern.lengths()
        self._steps = 20.0 * len(scopes.items) + 3 * float(widths @ widths) + 1
        loose, counts = Lists(np.zeros(count + 1, np.int64), NO_INTS), np.ones(count, np.int64)
        if owners and free is not None and switches is not None:
            part_of = np.zeros(system.size, np.int64)
            part_of[equations] = owners[0]
            keys = part_of[switches.owners()] * len(sizes) + switches.items
            keys = np.unique(keys[free[switches.items]])
            loose = Lists.grouping(keys // len(sizes), keys % len(sizes), count)
            counts = self._count_settings(loose, sizes, by_part[0].lengths(), max_memory)
        self.parts = Parts(
            ranks, scalars, by_part[0], by_part[1], by_part[2], loose, sizes, offsets(counts)
        )

    def _split(self, equation_firsts: Ints, group_firsts: Ints) -> tuple[list[Ints], int]:
        """A part is a tree of pivots, or an equation with none. The last has groups with none."""
        starts, later = self.pattern
        roots = np.arange(self.pattern.length)
        has_parent = self.pattern.lengths() > 0
        roots[has_parent] = later[starts[:-1][has_parent]]
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        trees = (np.cumsum(~has_parent) - 1)[roots]
        is_alone, tree_count = equation_firsts == NONE, int((~has_parent).sum())
        count = tree_count + int(is_alone.sum()) + 1
        by_first = np.append(trees, count - 1)
        equations = np.where(
            is_alone, tree_count + is_alone.cumsum() - 1, by_first[equation_firsts]
        )
        return [equations, trees, by_first[group_firsts]], count

    def _count_settings(self, free: Lists, sizes: Ints, equations: Ints, max_memory: float) -> Ints:
        logs = np.bincount(free.owners(), np.log10(sizes[free.items]), free.length)
        counts = np.round(10 ** np.minimum(logs, 17 - math.log10(len(logs))))
        self._steps *= float(counts @ equations) / int(equations.sum())
        is_slow = counts.max() > MOST_SETTINGS or self._steps > _MOST_STEPS
        if (is_slow and max_memory < math.inf) or 64 * counts.sum() > max_memory:
            raise TooManySettings(
                f"an exact answer would go through about 1e{logs.max():.0f} settings of the "
                "discrete "
                "parents; observe more of them, or sample with method='auto'"
            )
        return counts.astype(np.int64)

    @property
    def cost(self) -> Cost:
        size = 24 * len(self.pattern.items) + 64 * (
            self.pattern.length + int(self.parts.settings[-1])
        )
        return Cost(int(self.pattern.lengths().max(initial=0)), int(self._steps / 3), size)

    def run(
        self,
        job: int,
        values: Floats,
        owners: Ints,
        states: Ints,
        weights: Floats | None = None,
        out: Floats = _NO_NUMBERS,
    ) -> Solved:
        """As `solve`. For MOMENTS `out` is zeros for the slots, and `owners` must be sorted."""
        shape, parts = (len(owners), int(self.parts.settings[-1])), len(self.parts.settings) - 1
        logs, masses = np.zeros(shape), np.zeros(shape, np.int64)
        shares = np.ones(shape) if weights is None else weights.reshape(shape)
        jit.expect(self._steps * len(owners))
        step = math.ceil(_STEPS_PER_CALL / self._steps)
        pieces = min(parts, math.ceil(self._steps / _STEPS_PER_CALL))
        # One large part, such as a long chain, cannot be cut into pieces.
        run = jit.in_one_call(solve, self._steps * (self._steps > 2 * pieces * _STEPS_PER_CALL))
        starts = list(range(0, len(owners), step))
        if job == MOMENTS and self.groups.case_stride:  # a case's slots are one thread's
            starts = np.unique(owners.searchsorted(owners[starts])).tolist()
        bounds = [*starts, len(owners)]

        def run_chunk(number: int) -> None:
            cases, triangle = (
                slice(bounds[number], bounds[number + 1]),
                empty_triangle(self.pattern),
            )
            target = out[cases.start * values.shape[1] :] if job == FILL else out
            for piece in range(pieces):
                progress.report("Conditioning", (number + piece / pieces) / len(starts))
                run(
                    self.system, self.parts, self.groups, triangle, job, values, owners[cases],
                    states[cases], parts * piece // pieces, parts * (piece + 1) // pieces,
                    shares[cases], logs[cases], masses[cases], target,
                )  # fmt: skip

        if len(starts) == 1 or (job == MOMENTS and not self.groups.case_stride):
            for number in range(len(starts)):
                run_chunk(number)
        else:
            in_parallel(run_chunk, len(starts))
        return Solved(logs, masses, out)

    def densities(self, values: Floats, owners: Ints, states: Ints) -> tuple[Floats, Ints]:
        logs, masses, _ = self.run(DENSITY, values, owners, states)
        return logs.sum(1), masses.sum(1)

    def slots(self, cases: int = 1) -> Floats:
        """Zeros for the groups of `groups_of`."""
        count, members = len(self.groups.slots), len(self.groups.members.items)
        return np.zeros(cases * (count + members + members * members // max(count, 1)))
