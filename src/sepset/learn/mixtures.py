"""A template's parameters from cases: by regression and counting, or by EM."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core import progress
from sepset.core.arrays import NO_INTS, Floats, check_table_size
from sepset.core.cases import Cases
from sepset.core.errors import DataError, ModelError
from sepset.core.labels import Labels
from sepset.core.options import MAX_MEMORY
from sepset.core.random import generator, new_key
from sepset.exact.per_case import COUNTS
from sepset.gaussian.cases import MixedCases, guesses
from sepset.gaussian.solve import MOMENTS, Groups
from sepset.gaussian.template import DiscreteBlock, GaussianBlock, Template
from sepset.learn.counts import table_counts
from sepset.learn.parameters import RESTARTS, Schedule, first_of_the_best
from sepset.learn.regression import (
    Regression,
    Sums,
    families_of,
    regress,
    state_count,
    sums_of,
    with_parameters,
)

M = TypeVar("M")
S = TypeVar("S")
_ZERO, _ONE, _SLOPE = np.zeros((1, 1, 1)), np.ones((1, 1, 1)), np.zeros((1, 1, 1, 1))
_REFINED = 1e-6  # a noise variance that is this share of the whole has lost digits


@dataclass
class Statistics:
    sums: dict[int, Sums]
    counts: Floats
    log_likelihood: float = 0.0

    def __add__(self, other: "Statistics") -> "Statistics":
        sums = {b: own + other.sums[b] for b, own in self.sums.items()}
        return Statistics(
            sums, self.counts + other.counts, self.log_likelihood + other.log_likelihood
        )


@dataclass
class MixedFit:
    model: Any
    trace: list[float]
    log_likelihood: float
    converged: bool


def climb(
    model: M,
    expect: Callable[[M], tuple[S, float, float]],
    maximize: Callable[[M, S], M],
    schedule: Schedule,
    weight: float,
) -> MixedFit:
    """Plain EM. `expect` gives statistics, the log-likelihood and the log prior."""
    statistics, log_likelihood, log_prior = expect(model)
    if log_likelihood == -np.inf:
        raise DataError("some cases are impossible in the model that fitting starts from")
    trace, converged = [log_likelihood + log_prior], False
    while len(trace) <= schedule.max_iterations and not converged:
        progress.report("EM", len(trace) / (len(trace) + 50))
        with progress.listening(None):
            statistics, found, log_prior = expect(proposal := maximize(model, statistics))
        converged = not found + log_prior - trace[-1] > schedule.tolerance * weight
        if found + log_prior >= trace[-1]:
            model, log_likelihood = proposal, found
            trace.append(found + log_prior)
    return MixedFit(model, trace, log_likelihood, converged)


def estimate_template(
    start: Template, cases: Partitions, prior: float, schedule: Schedule, is_blank: bool
) -> tuple[MixedFit, np.ndarray]:
    """Also returns the rows, the complete rows, their weight, and each variable's sightings."""
    tally = cases.total(_tally, start)
    if not tally[2]:
        raise DataError("the table has no cases to learn from, or every weight is zero")
    if tally[0] == tally[1]:
        return _fit_complete(start, cases, prior), tally

    def expect(template: Template) -> tuple[Statistics, float, float]:
        found = cases.total(expected_statistics, template)
        return found, found.log_likelihood, log_prior(template, prior)

    random, fits = generator(schedule.seed), []
    for number in range(schedule.restarts or (1 if tally[3:].all() else RESTARTS)):
        first = start
        if is_blank or number:
            guessed = cases.total(_guessed_statistics, start, tally[3:] > 0, new_key(random))
            first = maximized(start, guessed, max(prior, 1))
        fits.append(
            climb(first, expect, lambda t, found: maximized(t, found, prior), schedule, tally[2])
        )
    return first_of_the_best(fits, schedule, tally[2]), tally


def _tally(cases: MixedCases, template: Template) -> Floats:
    seen = np.append((~np.isnan(cases.values)).sum(0), (cases.states >= 0).sum(0))
    whole = (
        len(cases.weights) if (seen == len(cases.weights)).all() else cases.complete_rows().sum()
    )
    is_seen = seen.copy()
    for kind, first in ((template.gaussians, 0), (template.discretes, template.scalar_count)):
        for span in (template.spans[b] for b in kind if template.blocks[b].shape):
            is_seen[first + span.start : first + span.stop] = seen[first:][span].sum()
    return np.append([len(cases.weights), whole, cases.weights.sum()], is_seen)


def fitted_blocks(template: Template) -> list[int]:
    """The Gaussian ones without a parameter for each copy, which no data could settle."""
    blocks = template.blocks
    return [
        b
        for b in template.gaussians
        if max(map(len, (blocks[b].intercept, blocks[b].variance, *blocks[b].coefficients)))
        == 1
        <= blocks[b].count
    ]


def _fit_complete(start: Template, cases: Partitions, prior: float) -> MixedFit:
    statistics = cases.total(complete_statistics, start, {})
    found = {b: _regression(start, b, sums) for b, sums in statistics.sums.items()}
    rough = {
        b: each
        for b, each in found.items()
        if (
            each.noises[..., -1, -1] * statistics.sums[b].weights
            < _REFINED * statistics.sums[b].scatters[..., -1, -1]
        ).any()
    }
    if rough:  # regress what is left of the data again, which no longer cancels
        again = cases.total(complete_statistics, start, rough).sums
        found |= {b: each.corrected(_regression(start, b, again[b])) for b, each in rough.items()}
    template = maximized(start, statistics, prior, found)
    log_likelihood = _log_likelihood(template, statistics, cases)
    return MixedFit(template, [log_likelihood + log_prior(template, prior)], log_likelihood, True)


def _log_likelihood(template: Template, statistics: Statistics, cases: Partitions) -> float:
    """From the variances alone where each is the mean square of its residuals, and above 0."""
    blocks = [template.blocks[b] for b in template.gaussians]
    is_plain = not template.discretes and len(statistics.sums) == len(blocks)
    if not is_plain or any(block.is_correlated or not block.variance.all() for block in blocks):
        return float(cases.total(_total_density, template))
    pairs = zip(blocks, statistics.sums.values(), strict=True)
    return -0.5 * sum(
        float((s.weights * np.log(2 * math.pi * math.e * b.variance)).sum()) for b, s in pairs
    )


def _total_density(cases: MixedCases, template: Template) -> float:
    cases = cases.taken(cases.weights > 0)
    return sum(
        float(g.weighed()[1] @ cases.weights[g.rows]) for g in guesses(template, cases, MAX_MEMORY)
    )


def _regression(template: Template, b: int, sums: Sums) -> Regression:
    block = template.blocks[b]
    return regress(sums, block.width if block.is_correlated else 1)


def maximized(
    template: Template,
    statistics: Statistics,
    prior: float,
    found: dict[int, Regression] | None = None,
) -> Template:
    blocks, first = list(template.blocks), 0
    for b, sums in statistics.sums.items():
        regression = found[b] if found else _regression(template, b, sums)
        blocks[b] = with_parameters(blocks[b], regression, sums.means)
    for b in template.discretes:
        old = blocks[b].table
        counts = statistics.counts[first : (first := first + old.size)].reshape(old.shape)
        if len(old) == 1:
            counts = counts + prior / old.size
            counts = counts + (counts.sum(-1, keepdims=True) == 0)
            blocks[b] = replace(blocks[b], table=counts / counts.sum(-1, keepdims=True))
    return Template(blocks, template.names)


def log_prior(template: Template, prior: float) -> float:
    tables = [template.blocks[b].table for b in template.discretes if prior]
    with np.errstate(divide="ignore"):
        return sum(prior * float(np.log(table).mean()) for table in tables if len(table) == 1)


def complete_statistics(
    cases: MixedCases, template: Template, known: dict[int, Regression]
) -> Statistics:
    """With `known` regressions, only of those blocks, and of what those leave unexplained."""
    columns, sums = np.ascontiguousarray(cases.values.T), {}
    for b in known or fitted_blocks(template):
        block, equations = template.blocks[b], families_of(template, b)
        members = template.members(b)[:, -equations.shape[1] :]
        rows = columns[members.transpose(1, 2, 0)].reshape(*members.shape[1:], -1)
        states = None
        if block.switches:
            sizes = [len(template.blocks[s].states) for s in block.switches]
            digits = [cases.states[:, template.ids(s, b)[:, 0]].T.ravel() for s in block.switches]
            states = np.ravel_multi_index(digits, sizes)
        rows = known[b].residuals(rows, states) if known else rows
        weights = cases.weights if block.count == 1 else np.tile(cases.weights, block.count)
        sums[b] = sums_of(rows, states, state_count(template, b), weights)
    counts = np.zeros(0)
    if template.discretes:
        discrete = Cases(np.ascontiguousarray(cases.states.T, np.int16), cases.weights)
        counts = table_counts(template.discrete_store({}), discrete)
    return Statistics(sums, counts)


def _guessed_statistics(
    cases: MixedCases, template: Template, is_seen: np.ndarray, key: int
) -> Statistics:
    """A start for EM. Gaps get other cases' cells, and a hidden node mimics a seen child."""
    choices, random = np.random.default_rng(key), np.random.default_rng(key + 1)
    values, states = cases.values.copy(), cases.states.copy()
    shown, seen_states = np.flatnonzero(is_seen[: values.shape[1]]), is_seen[values.shape[1] :]
    for cells, gaps, blocks in (
        (values, np.isnan(values), template.gaussians),
        (states, states < 0, template.discretes),
    ):
        for span in (template.spans[b] for b in blocks):
            pool = cells[:, span][~gaps[:, span]]
            cells[:, span][gaps[:, span]] = random.choice(
                pool if len(pool) else [0], gaps[:, span].sum()
            )

    def mimic(b: int) -> Floats:
        """By case and by the block's variables, about standard normal."""
        block = template.blocks[b]
        below = [
            c
            for c in template.gaussians
            if b in template.above(c)
            and template.blocks[c].count
            and template.spans[c].start in shown
        ]
        scores = random.normal(0, 0.3, (len(values), block.count, block.width))
        for element in range(block.width if below and len(values) else 0):
            ids = template.ids(int(choices.choice(below)))
            picked = (
                values[:, ids[:, choices.integers(ids.shape[1])]]
                .reshape(len(values), block.count, -1)
                .mean(2)
            )
            scores[..., element] += (picked - picked.mean()) / (picked.std() or 1)
        return scores.reshape(len(values), block.count * block.width)

    for b in (b for b in template.gaussians if not is_seen[template.spans[b]].any()):
        values[:, template.spans[b]] = mimic(b)
    for b in (b for b in template.discretes if not seen_states[template.spans[b]].any()):
        scores, size = mimic(b), len(template.blocks[b].states)
        ranks = scores.ravel().argsort().argsort().reshape(scores.shape)
        states[:, template.spans[b]] = ranks * size // max(scores.size, 1)
    return complete_statistics(MixedCases(values, states, cases.weights), template, {})


def family_groups(template: Template) -> tuple[Groups, Callable[[Floats], dict[int, Sums]], int]:
    """Slots that copies share, one for each state and element; how to read them; and their size."""
    system = template.system
    slots, strides = np.zeros(system.size, np.int64), [NO_INTS]
    lengths = system.families.lengths()
    places, used = {}, 0
    for b in template.gaussians:
        block, ids = template.blocks[b], template.ids(b)
        size = int(lengths[ids].max(initial=1))
        step, sizes = (
            1 + size + size * size,
            [len(template.blocks[s].states) for s in block.switches],
        )
        slots[ids] = used + step * np.arange(block.width)
        own = [step * block.width * math.prod(sizes[i + 1 :]) for i in range(len(sizes))]
        strides.append(np.tile(np.array(own, np.int64), ids.size))
        places[b] = slice(used, used := used + step * block.width * math.prod(sizes)), size

    def read(flat: Floats) -> dict[int, Sums]:
        sums = {}
        for b in fitted_blocks(template):
            (place, size), block = places[b], template.blocks[b]
            rows = flat[place].reshape(-1, block.width, 1 + size + size * size)
            rows = rows[:, -1:] if block.is_correlated else rows
            sums[b] = Sums(
                rows[..., 0],
                rows[..., 1 : 1 + size],
                rows[..., 1 + size :].reshape(*rows.shape[:2], size, size),
            )
        return sums

    return Groups(system.families, slots, np.concatenate(strides), 0), read, used


def expected_statistics(cases: MixedCases, template: Template) -> Statistics:
    groups, read, size = family_groups(template)
    cases = cases.taken(cases.weights > 0)
    slots, log_likelihood = np.zeros(size), 0.0
    counts = np.zeros(sum(template.blocks[b].table.size for b in template.discretes))
    for each in guesses(template, cases, MAX_MEMORY):
        weights = cases.weights[each.rows]
        if template.discretes:
            shares, logs = each.weighed()
            weights_by_guess = shares * weights[each.owners]
            counts += each.discrete(COUNTS, weights_by_guess).counts
            each.plan(groups).run(
                MOMENTS, each.values, each.owners, each.states, weights_by_guess, slots
            )
        else:
            logs = (
                each.plan(groups)
                .run(MOMENTS, each.values, each.owners, each.states, weights, slots)
                .logs[:, 0]
            )
        log_likelihood += float(logs @ weights)
    return Statistics(read(slots), counts, log_likelihood)


def blank_template(
    names: Labels, states: Sequence[Labels | None], families: Sequence[Sequence[int]]
) -> Template:
    """Nodes with `states` are discrete."""
    blocks: list[Any] = []
    for name, labels, parents in zip(names.values, states, families, strict=True):
        switches = tuple(p for p in parents if states[p] is not None)
        inputs = tuple(p for p in parents if states[p] is None)
        sizes = [len(states[p] or ()) for p in switches]
        if sizes:
            check_table_size(
                [*sizes, len(labels or ()) or (len(inputs) + 2) ** 2], f"the table of {name!r}"
            )
        if labels is None:
            blocks.append(
                GaussianBlock(
                    name, (), (), (), inputs, switches, _ZERO, (_SLOPE,) * len(inputs), _ONE
                )
            )
        elif inputs:
            raise ModelError(
                f"the discrete node {name!r} cannot have the continuous parent "
                f"{names.values[inputs[0]]!r}; "
                "turn the arc round, or cut that column into ranges with bins",
                name,
            )
        else:
            table = np.full((1, *sizes, len(labels)), 1 / len(labels))
            blocks.append(DiscreteBlock(name, (), (), (), switches, labels, table))
    return Template(blocks, names)
