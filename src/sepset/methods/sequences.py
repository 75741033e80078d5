"""Answer questions on a chain, from the template of its first two steps.

Blocks 0 to n - 1 are the first step's, and n to 2n - 1 the second's. A *sequence* has an array for
each of the n: positions with -1 for gaps, or rows of numbers with NaN.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from sepset.core.arrays import NO_INTS, Floats, Ints
from sepset.core.errors import ImpossibleEvidenceError, ModelError, TooLargeError
from sepset.core.normals import Moments
from sepset.core.random import new_key
from sepset.core.text import size_text
from sepset.exact.trellis import Trellis
from sepset.gaussian.emissions import DiscreteEmission, GaussianEmission
from sepset.gaussian.plan import NO_GROUPS, Plan, groups_of, moments_in
from sepset.gaussian.solve import DENSITY, FILL, MOMENTS, PEAK, Groups
from sepset.gaussian.template import DiscreteBlock, Template

Sequence = list[Any]
MOST_STATES = 4096


def possible(log_total: float) -> float:
    if log_total == -np.inf:
        raise ImpossibleEvidenceError("the sequence is impossible in this chain")
    return log_total


def is_blank(cells: Any) -> bool:
    """A node without findings has one gap that stands for every step."""
    own = cells if cells.strides[0] else cells[:1]
    return bool(own.max() < 0 if own.ndim == 1 else np.isnan(own).all())


def _check_memory(size: float, max_memory: float) -> None:
    if size > max_memory:
        raise TooLargeError(
            f"this sequence needs {size_text(size)}, but max_memory is {size_text(max_memory)}"
        )


class HiddenMarkov:
    """The discrete nodes make one joint state, but for leaves that are alike in every step."""

    def __init__(self, pair: Template, names: tuple[Any, ...], shared: set[int]) -> None:
        self.pair, self.names, count = pair, names, len(names)
        parents = {parent % count for b in range(2 * count) for parent in pair.above(b)}
        self.leaves = [b for b in sorted(shared) if b not in parents]
        self.core = [b for b in range(count) if b not in self.leaves]
        for b in range(count):
            if b in pair.gaussians and (b in self.core or pair.blocks[b].parents):
                raise ModelError(
                    f"in a chain with discrete nodes, {names[b]!r} must be a leaf with discrete "
                    "parents "
                    "of its own step; ask the unrolled network instead",
                    names[b],
                )
        sizes = [len(pair.blocks[b].states) for b in self.core]
        if math.prod(sizes) > MOST_STATES:
            raise TooLargeError(
                f"a step of this chain has {math.prod(sizes):,} joint states, and the limit is "
                f"{MOST_STATES:,}; ask the unrolled network instead"
            )
        self.size = math.prod(sizes)
        self.digits = dict(
            zip(self.core, np.indices(sizes).reshape(len(sizes), self.size), strict=True)
        )
        self.first, self.moves = np.zeros(self.size), np.zeros((self.size, self.size))
        with np.errstate(divide="ignore"):
            for b in self.core:
                self.first += np.log(pair.blocks[b].table).ravel()[self.cells(b)]
                self.moves += np.log(pair.blocks[count + b].table).ravel()[self.cells(count + b)]

    def cells(self, b: int, with_own: bool = True) -> Ints:
        """Where each joint state, or for the second step each move, falls in the block's table."""
        count, cells = len(self.names), np.zeros(self.size, np.int64)
        for member in (*self.pair.above(b), *[b] * with_own):
            digits = self.digits[member % count]
            cells = cells * len(self.pair.blocks[member].states) + (
                digits[:, None] if member < count <= b else digits
            )
        return cells

    def emission(self, b: int, seen: Any) -> tuple[Any, Ints]:
        """The node as a leaf (a core node is its own), and each joint state's setting."""
        block = self.pair.blocks[b]
        if b in self.core:
            return DiscreteEmission(block, np.eye(len(block.states)), seen), self.digits[b]
        settings = self.cells(b, False)
        if isinstance(block, DiscreteBlock) and block.table is not None:
            return DiscreteEmission(
                block, block.table.reshape(-1, len(block.states)), seen
            ), settings
        return GaussianEmission(block, int(settings.max()) + 1, seen), settings

    def trellis(self, sequence: Sequence, max_memory: float) -> Trellis:
        steps, tables = len(sequence[0]), []
        _check_memory(8.0 * steps * self.size, max_memory)
        for b, seen in enumerate(sequence):
            if not is_blank(seen):
                emission, settings = self.emission(b, seen)
                logs, rows = emission.logs()
                tables.append((logs.take(settings, 1), rows))
        if len(tables) > 1:
            tables = [(sum(logs[rows] for logs, rows in tables), np.arange(steps))]
        nothing = np.zeros((1, self.size)), np.zeros(steps, np.int64)
        return Trellis(self.first, self.moves, *(tables[0] if tables else nothing))

    def log_evidence(self, sequence: Sequence, max_memory: float) -> float:
        return self.trellis(sequence, max_memory).log_evidence()

    def marginals(
        self, sequence: Sequence, filtered: bool, max_memory: float
    ) -> tuple[Callable[[int], Any], float]:
        trellis = self.trellis(sequence, max_memory)
        beliefs, log_total = trellis.filtered() if filtered else trellis.smoothed()[:2]

        def make(b: int) -> Any:
            emission, settings = self.emission(b, sequence[b])
            return emission.result(self.names[b], lambda: by_setting(beliefs, settings))

        return make, possible(log_total)

    def best(self, sequence: Sequence, max_memory: float) -> tuple[dict[int, Any], float]:
        path, log_best = self.trellis(sequence, max_memory).best()
        possible(log_best)
        return {
            b: path if len(self.core) == 1 else self.digits[b][path] for b in self.core
        }, log_best

    def drawn(
        self, sequence: Sequence, count: int, random: Any, max_memory: float
    ) -> list[Sequence]:
        paths, log_total = self.trellis(sequence, max_memory).drawn(
            [new_key(random) for _ in range(count)]
        )
        possible(log_total)
        emissions = [self.emission(b, seen) for b, seen in enumerate(sequence)]
        return [
            [each.drawn(settings[path], random) for each, settings in emissions] for path in paths
        ]


def by_setting(beliefs: Floats, settings: Ints) -> Floats:
    if np.array_equal(settings, np.arange(beliefs.shape[1])):
        return beliefs
    return beliefs @ np.eye(settings.max() + 1)[settings]


class LinearChain:
    """All nodes are Gaussian. Eliminating them in order of time is the Kalman smoother."""

    def __init__(self, pair: Template, names: tuple[Any, ...]) -> None:
        self.pair, self.names, self.width = pair, names, pair.scalar_count // 2

    def plan(
        self, values: Floats, groups: Groups, max_memory: float, filtered: bool = False
    ) -> Plan:
        steps = len(values) // self.width
        _check_memory(
            200.0 * len(values) + 40.0 * steps * len(self.pair.system.families.items), max_memory
        )
        system = self.pair.system.extended(self.width, steps - 1)
        # Within a step, what the next step depends on goes last.
        carried = self.pair.system.families.items[self.pair.system.families.starts[self.width] :]
        within = np.argsort(np.isin(np.arange(self.width), carried), kind="stable")
        order = (within + self.width * np.arange(steps)[:, None]).ravel()
        stage = self.width * filtered
        return Plan(
            system,
            order,
            np.ones(system.size, bool),
            np.isnan(values),
            groups,
            max_memory,
            stage_width=stage,
        )

    def run(self, plan: Plan, job: int, values: Floats, out: Floats, count: int = 1) -> float:
        owners, states = np.zeros(count, np.int64), NO_INTS.reshape(count, 0)
        return float(plan.run(job, values[None], owners, states, None, out).logs[0].sum())

    def log_evidence(self, sequence: Sequence, max_memory: float) -> float:
        values = np.hstack(sequence).ravel()
        return self.run(self.plan(values, NO_GROUPS, max_memory), DENSITY, values, values[:0])

    def marginals(
        self, sequence: Sequence, filtered: bool, max_memory: float
    ) -> tuple[Callable[[int], Any], float]:
        values, steps = np.hstack(sequence).ravel(), len(sequence[0])

        def moments(members: Ints) -> tuple[Floats, Floats, float]:
            plan = self.plan(values, groups_of(members), max_memory, filtered)
            log_total = possible(self.run(plan, MOMENTS, values, slots := plan.slots()))
            return *moments_in(slots, members.shape[1]), log_total

        hidden = np.flatnonzero(np.isnan(values))
        means, variances = values.copy(), np.zeros(len(values))
        found_means, found_variances, log_total = moments(hidden[:, None])
        means[hidden], variances[hidden] = found_means.ravel(), found_variances.ravel()

        def make(b: int) -> Moments:
            ids = self.pair.ids(b) + self.width * np.arange(steps)[:, None]
            shape, event = (steps, *self.pair.blocks[b].event), self.pair.blocks[b].event
            covariance = cache(lambda: moments(ids)[1]) if event else None
            return Moments(
                self.names[b], means[ids].reshape(shape), variances[ids].reshape(shape), covariance
            )

        return make, log_total

    def best(self, sequence: Sequence, max_memory: float) -> tuple[dict[int, Any], float]:
        values = np.hstack(sequence).ravel()
        plan = self.plan(values, NO_GROUPS, max_memory)
        [means] = self._filled(plan, values, np.zeros((1, len(values))))
        return dict(enumerate(means)), self.run(plan, PEAK, values, values[:0])

    def drawn(
        self, sequence: Sequence, count: int, random: Any, max_memory: float
    ) -> list[Sequence]:
        values = np.hstack(sequence).ravel()
        _check_memory(8.0 * count * len(values), max_memory)
        return self._filled(
            self.plan(values, NO_GROUPS, max_memory),
            values,
            random.standard_normal((count, len(values))),
        )

    def _filled(self, plan: Plan, values: Floats, noise: Floats) -> list[Sequence]:
        possible(self.run(plan, FILL, values, noise.reshape(-1), len(noise)))
        rows = np.where(np.isnan(values), noise, values).reshape(len(noise), -1, self.width)
        return [[each[:, span] for span in self.pair.spans[: len(self.names)]] for each in rows]
