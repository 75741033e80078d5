"""Evidence on a template, and the two things that it settles before any elimination."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.threads import in_parallel
from sepset.gaussian.template import GaussianBlock, Template
from sepset.gaussian.triangle import LOG_TAU

_FEWEST_SUMMED_COPIES = 200
_CHUNK_ROWS = 8192


class Given(NamedTuple):
    values: Floats  # by scalar; NaN where unobserved
    states: Ints  # by discrete variable; -1 where unobserved
    likelihoods: dict[int, Floats]


class Conjugates(NamedTuple):
    concentrations: dict[int, Floats]  # the posterior of each Dirichlet block
    tables: dict[int, Floats]  # the predictive table of each of their children
    log_excess: float  # ln of the seen children's probability, beyond what `tables` give them


def conjugates(template: Template, given: Given) -> Conjugates:
    """Exact where the unseen children of Dirichlet nodes have no evidence below them."""
    concentrations, tables, log_excess = {}, dict[int, Floats](), 0.0
    for b in template.dirichlets:
        from scipy.special import gammaln

        block = template.blocks[b]
        prior = np.broadcast_to(block.concentration, (block.count, block.width))
        counts = np.zeros(prior.size)
        children = [c for c in template.discretes if template.blocks[c].parents == (b,)]
        for child in children:
            states = given.states[template.spans[child]]
            cells = (
                np.arange(len(states)) * block.count // max(len(states), 1) * block.width + states
            )
            counts += np.bincount(cells[states >= 0], minlength=prior.size)
        concentrations[b] = posterior = prior + counts.reshape(prior.shape)
        means = posterior / posterior.sum(1, keepdims=True)
        tables |= dict.fromkeys(children, means)
        log_excess += (gammaln(posterior) - gammaln(prior)).sum() - counts @ np.log(means).ravel()
        log_excess -= (gammaln(posterior.sum(1)) - gammaln(prior.sum(1))).sum()
    return Conjugates(concentrations, tables, float(log_excess))


def summarised(
    template: Template, given: Given, wanted: list[int], kept: Sequence[int] = ()
) -> tuple[Template, Given, float]:
    """Replace each large plate of observations by a few that say as much of their parents.

    Also returns the log density that this sets aside. The blocks `kept` stay, and so do those
    `wanted` that have gaps.
    """
    blocks, log_rest = list(template.blocks), 0.0
    values: dict[int, Floats] = {}
    for b in template.gaussians if template.scalar_count >= _FEWEST_SUMMED_COPIES else ():
        block, seen = blocks[b], given.values[template.spans[b]]
        if block.count >= _FEWEST_SUMMED_COPIES and b not in kept and _is_plain_leaf(template, b):
            has_gaps = bool(np.isnan(seen.sum()))
            if not (has_gaps and b in wanted):
                blocks[b], values[b], log = _summary(block, seen.reshape(block.count, -1), has_gaps)
                log_rest += log
    if not values:
        return template, given, 0.0
    pieces = [values.get(b, given.values[template.spans[b]]) for b in template.gaussians]
    return Template(blocks, template.names), given._replace(values=np.concatenate(pieces)), log_rest


def _is_plain_leaf(template: Template, b: int) -> bool:
    block = template.blocks[b]
    return (
        not (block.switches or block.is_correlated)
        and block.variance.min() > 0
        and all(not template.blocks[parent].plates for parent in block.parents)
        and all(b not in other.parents for other in template.blocks)
        and sum(template.blocks[parent].width for parent in block.parents) < block.count // 2
    )


def _summary(
    block: GaussianBlock, seen: Floats, has_gaps: bool
) -> tuple[GaussianBlock, Floats, float]:
    """The triangle of a QR factorisation of the whitened equations, taken in cache-sized pieces."""
    slopes = [c if c.ndim == 4 else c[..., None] * np.eye(block.width) for c in block.coefficients]
    bounds = np.cumsum([0, *(each.shape[3] for each in slopes)]).tolist()
    size, step = bounds[-1], max(1, max(_CHUNK_ROWS, 4 * bounds[-1]) // block.width)

    def piece(number: int) -> tuple[Floats, float]:
        rows = slice(number * step, (number + 1) * step)

        def own(array: Floats) -> Floats:
            return array[rows, 0] if len(array) > 1 else array[0]

        columns = np.empty((size + 1, *seen[rows].shape))
        for first, last, each in zip(bounds, bounds[1:], slopes, strict=False):
            columns[first:last] = np.moveaxis(own(each), 2, 0)
        columns[size] = seen[rows] - own(block.intercept)
        columns *= own(block.variance) ** -0.5
        logs = np.broadcast_to(np.log(own(block.variance)) + LOG_TAU, columns.shape[1:])
        if has_gaps:
            logs = logs[~np.isnan(seen[rows])]
            columns[:, np.isnan(seen[rows])] = 0
        return _triangle(columns.reshape(size + 1, -1).T), float(logs.sum())

    triangles, logs = zip(*in_parallel(piece, math.ceil(block.count / step)), strict=True)
    triangle = _triangle(np.vstack(triangles))
    rows = triangle[None, None]
    summary = replace(
        block,
        plates=(),
        copies=(),
        event=(size + 1,),
        intercept=np.zeros((1, 1, size + 1)),
        coefficients=tuple(rows[..., first:last] for first, last in pairwise(bounds)),
        variance=np.ones((1, 1, 1)),
    )
    return summary, triangle[:, size], -0.5 * (math.fsum(logs) - (size + 1) * LOG_TAU)


def _triangle(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, "r"))
