"""Likelihood weighting of the discrete nodes, with the Gaussian ones still exact for each draw."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, Lists, offsets
from sepset.gaussian.findings import Given, conjugates
from sepset.gaussian.plan import NO_GROUPS, Plan, groups_of, moments_in
from sepset.gaussian.posterior import impossible
from sepset.gaussian.solve import MOMENTS
from sepset.gaussian.template import Template
from sepset.graph.cycles import topological_order
from sepset.graph.reach import ancestors


class Weighted(NamedTuple):
    states: Ints  # by draw and discrete variable
    shares: dict[int, Floats]  # the draws of each Dirichlet block
    weights: Floats  # which sum to 1
    log_evidence: float

    @property
    def effective_samples(self) -> float:
        return float(1 / (self.weights @ self.weights))


def draw_discretes(
    template: Template, given: Given, count: int, random: "np.random.Generator"
) -> tuple[Ints, dict[int, Floats], Floats]:
    """Forward draws with the seen states held, the Dirichlet nodes' draws, and the log weights."""
    settled, blocks = conjugates(template, given), template.blocks
    states = np.tile(given.states, (count, 1))
    shares, logs = {}, np.full(count, settled.log_excess)
    for b, concentration in settled.concentrations.items():
        # Small shapes underflow, so their logarithms are drawn instead (Marsaglia and Tsang, 2000).
        shape = (count, *concentration.shape)
        draws = (
            np.log(random.gamma(concentration + 1, size=shape))
            - random.exponential(size=shape) / concentration
        )
        draws = np.exp(draws - draws.max(-1, keepdims=True))
        shares[b] = draws / draws.sum(-1, keepdims=True)
    parents = Lists.of([template.above(b) for b in range(len(blocks))])
    for b in topological_order(parents, template.names.values).tolist():
        if b not in template.discretes or not blocks[b].count:
            continue
        block, span = blocks[b], template.spans[b]
        table = settled.tables.get(b, block.table)
        copies = np.arange(block.count) * len(table) // block.count
        if block.table is None:
            rows, seen_rows = shares[block.parents[0]][:, copies], table[None, copies]
        else:
            above = [states[:, template.ids(parent, b)[:, 0]] for parent in block.parents]
            rows = seen_rows = table[copies[None].repeat(count, 0), *above]
        totals = rows.cumsum(-1)
        drawn = (totals <= random.random((count, block.count, 1)) * totals[..., -1:]).sum(-1)
        seen = np.flatnonzero(given.states[span] >= 0)
        drawn[:, seen] = given.states[span][seen]
        states[:, span] = drawn
        with np.errstate(divide="ignore"):
            logs += np.log(seen_rows[:, seen, given.states[span][seen]]).sum(1)
    for variable, likelihood in given.likelihoods.items():
        with np.errstate(divide="ignore"):
            logs += np.log(likelihood[states[:, variable]])
    return states, shares, logs


def weighted_draws(
    template: Template, given: Given, count: int, random: "np.random.Generator", max_memory: float
) -> Weighted:
    states, shares, logs = draw_discretes(template, given, count, random)
    plan = _plan(template, given, np.zeros((0, 1), np.int64), max_memory)
    densities, masses = plan.densities(given.values[None], np.zeros(count, np.int64), states)
    logs += densities
    if logs.max() == -np.inf:
        error = impossible(template, given)
        raise type(error)(
            f"none of {count:,} draws fits the evidence; perhaps {error}", error.findings
        )
    logs[masses < masses[logs > -np.inf].max()] = -np.inf
    weights = np.exp(logs - logs.max())
    return Weighted(
        states, shares, weights / weights.sum(), float(logs.max() + np.log(weights.mean()))
    )


def weighted_moments(
    template: Template, given: Given, draws: Weighted, members: Ints, max_memory: float
) -> tuple[Floats, Floats]:
    plan, kept = _plan(template, given, members, max_memory), np.flatnonzero(draws.weights > 1e-16)
    cases = given.values[None], np.zeros(len(kept), np.int64), draws.states[kept]
    _, _, slots = plan.run(MOMENTS, *cases, draws.weights[kept], plan.slots())
    return moments_in(slots, members.shape[1])


def weighted_marginals(template: Template, draws: Weighted) -> Floats:
    starts = offsets(template.sizes)
    weights = draws.weights.repeat(template.discrete_count)
    return np.bincount((draws.states + starts[:-1]).ravel(), weights, starts[-1]).astype(float)


def _plan(template: Template, given: Given, members: Ints, max_memory: float) -> Plan:
    hidden = np.isnan(given.values)
    active = ancestors(template.system.families, np.append(np.flatnonzero(~hidden), members))
    groups = groups_of(members) if len(members) else NO_GROUPS
    return Plan(template.system, template.order, active, hidden, groups, max_memory)
