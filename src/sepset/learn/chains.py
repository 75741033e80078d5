"""A chain's parameters from sequences, by EM (Baum and Welch's, or Shumway and Stoffer's)."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.options import MAX_MEMORY
from sepset.core.random import generator
from sepset.gaussian.emissions import GaussianEmission
from sepset.gaussian.plan import NO_GROUPS
from sepset.gaussian.solve import MOMENTS
from sepset.gaussian.template import Template
from sepset.learn.mixtures import MixedFit, Statistics, climb, family_groups, log_prior, maximized
from sepset.learn.parameters import Schedule, first_of_the_best
from sepset.learn.regression import Sums, sums_of
from sepset.methods.sequences import HiddenMarkov, LinearChain, Sequence, by_setting


def estimate_chain(
    start: Template,
    engine_of: Callable[[Template], Any],
    shared: set[int],
    sequences: list[Sequence],
    prior: float,
    schedule: Schedule,
) -> MixedFit:
    """The `shared` blocks have the same parameters in the first step as in the others."""
    count, steps = len(start.blocks) // 2, sum(len(each[0]) for each in sequences)

    def expect(pair: Template) -> tuple[Statistics, float, float]:
        engine = engine_of(pair)
        gather: Any = _hidden_markov if isinstance(engine, HiddenMarkov) else _linear
        found = functools.reduce(operator.add, (gather(engine, each) for each in sequences))
        counts = _by_block(pair, found.counts)
        for b in range(count):
            if b in shared and b in counts:
                counts[b][:] = counts[count + b][:] = counts[b] + counts[count + b]
            elif b in shared:
                found.sums[b] = found.sums[count + b] = found.sums[b] + found.sums[count + b]
            elif b in found.sums and len(sequences) <= found.sums[b].means.shape[-1]:
                del found.sums[b]  # so few first steps would shrink its variance to nothing
        once = Template([block for b, block in enumerate(pair.blocks) if b not in shared])
        return found, found.log_likelihood, log_prior(once, prior)

    random = generator(schedule.seed)
    starts = [
        start,
        *(
            _scrambled(start, shared, sequences, random)
            for _ in range((schedule.restarts or 1) - 1)
        ),
    ]
    fits = [
        climb(each, expect, lambda t, found: maximized(t, found, prior), schedule, steps)
        for each in starts
    ]
    return first_of_the_best(fits, schedule, steps)


def _by_block(pair: Template, counts: Floats) -> dict[int, Floats]:
    ends = np.cumsum([pair.blocks[b].table.size for b in pair.discretes], dtype=int)
    return dict(zip(pair.discretes, np.split(counts, ends), strict=False))


def _hidden_markov(engine: HiddenMarkov, sequence: Sequence) -> Statistics:
    pair, count = engine.pair, len(sequence)
    beliefs, log_total, moves = engine.trellis(sequence, MAX_MEMORY).smoothed(True)
    found = Statistics(
        {}, np.zeros(sum(pair.blocks[b].table.size for b in pair.discretes)), log_total
    )
    if log_total == -np.inf:
        beliefs[:] = 0
    counts = _by_block(pair, found.counts)
    for b in engine.core:
        counts[b] += np.bincount(engine.cells(b), beliefs[0], len(counts[b]))
        cells = np.broadcast_to(engine.cells(count + b), moves.shape)
        counts[count + b] += np.bincount(cells.ravel(), moves.ravel(), len(counts[count + b]))
    for b in engine.leaves:
        emission, settings = engine.emission(b, sequence[b])
        shares = by_setting(beliefs, settings)
        if b in counts:
            counts[b] += emission.counts(shares).ravel()
        else:
            found.sums[b] = _emitted(emission, shares)
            found.sums[count + b] = Sums(*map(np.zeros_like, found.sums[b]))
    return found


def _emitted(emission: GaussianEmission, shares: Floats) -> Sums:
    parts: dict[int, Sums] = {}
    for steps, setting, values, covariance in emission.completions():
        weights = np.ascontiguousarray(shares[steps, setting])
        is_whole = emission.block.is_correlated
        sums = sums_of(values.T[None] if is_whole else values.T[:, None], None, 1, weights)
        sums.scatters[0] += weights.sum() * (
            covariance if is_whole else covariance.diagonal()[:, None, None]
        )
        parts[setting] = parts[setting] + sums if setting in parts else sums
    return Sums(*map(np.concatenate, zip(*parts.values(), strict=True)))


def _linear(engine: LinearChain, sequence: Sequence) -> Statistics:
    values, width = np.hstack(sequence).ravel(), engine.width
    groups, read, size = family_groups(engine.pair)
    steps = len(values) // width
    places = np.append(groups.slots[:width], np.tile(groups.slots[width:], steps - 1))
    families = engine.pair.system.extended(width, steps - 1).families
    plan = engine.plan(values, NO_GROUPS._replace(members=families, slots=places), MAX_MEMORY)
    log_total = engine.run(plan, MOMENTS, values, slots := np.zeros(size))
    return Statistics(read(slots), np.zeros(0), log_total)


def _scrambled(
    pair: Template, shared: set[int], sequences: list[Sequence], random: Any
) -> Template:
    """Another start: random tables, means at random steps, and coefficients of random sizes."""
    blocks, count = list(pair.blocks), len(pair.blocks) // 2
    for b, block in enumerate(blocks):
        if b >= count and b - count in shared:
            own = blocks[b - count]
            fields = (
                ("table",) if b in pair.discretes else ("intercept", "coefficients", "variance")
            )
            blocks[b] = replace(block, **{field: getattr(own, field) for field in fields})
        elif b in pair.discretes:
            table = random.exponential(size=block.table.shape) * (block.table > 0)
            blocks[b] = replace(block, table=table / table.sum(-1, keepdims=True))
        elif block.switches:
            values = np.vstack([each[b % count] for each in sequences])
            if len(values := values[~np.isnan(values.sum(1))]):
                settings = np.prod([len(blocks[s].states) for s in block.switches])
                blocks[b] = replace(block, intercept=random.choice(values, (1, settings)))
        else:
            slopes = tuple(each * random.uniform(0, 1, each.shape) for each in block.coefficients)
            blocks[b] = replace(block, coefficients=slopes)
    return Template(blocks, pair.names)
