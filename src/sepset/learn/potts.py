"""Ising and Potts parameters from one grid of labels: complete, partly surveyed or noisy.

The estimate solves Besag's (1975) pseudo-likelihood equations. Unseen or noisy labels are drawn by
Gibbs sampling given all that was seen, which keeps those equations unbiased.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core import jit, progress
from sepset.core.arrays import Bools, Bytes, Floats, Ints
from sepset.core.field import Labelling
from sepset.core.jit import at
from sepset.core.lattice import Lattice
from sepset.core.random import new_key, pick, uniform
from sepset.learn import noise

MOST_LABELS = 64
_RIDGE = 0.05  # keeps the estimate finite where no cell defies its neighbours
_LONGEST_STEP = 0.25
_NEWTON_STEPS = 100
_MOST_STAGES = 30
_SETTLED = 0.004  # the change in beta and in the noise from one stage's mean to the next


class Potts(NamedTuple):
    """The energy is `field[label]` at each cell, and 2 `beta` for each pair that differs."""

    beta: float
    field: Floats
    rate: float  # of wrong labels
    trace: list[float]  # of beta
    converged: bool


def estimate_potts(
    seen: Labelling,
    count: int,
    lattice: Lattice,
    mask: Bools | None,
    rate: float | None,
    random: "np.random.Generator",
) -> Potts:
    """`seen` has -1 where a cell was not. A `rate` of None is estimated."""
    inside = np.ones(lattice.size, bool) if mask is None else mask.ravel()
    is_seen, learns_rate = seen >= 0, rate is None
    labels = np.where(is_seen, seen, random.choice(seen[is_seen], len(seen))).astype(np.int32)
    if rate is None:
        rate = (
            max(noise.flip_rate(labels.reshape(lattice.shape), count), 0.02)
            if is_seen.all()
            else 0.1
        )
    steps, links = lattice.steps(), lattice.links(mask)
    parameters, key = np.zeros(1 + count), new_key(random)  # beta, then the field
    parameters[0] = 0.3 if rate else 0.0
    ridge = _RIDGE * np.eye(1 + count)
    jit.expect(1000 * lattice.size)

    def step(number: int) -> float:
        nonlocal rate
        assert rate is not None
        slopes, curvature = np.zeros(1 + count), np.zeros((1 + count, 1 + count))
        eta = noise.fidelity(rate, count, len(seen)) if rate else math.inf
        wrong = _sweep(
            labels, seen, inside, steps, links, np.exp(2 * parameters[0] * np.arange(9)),
            np.exp(parameters[1:].min() - parameters[1:]), math.exp(-2 * eta), key, number,
            np.zeros((3, count)), slopes, curvature,
        )  # fmt: skip
        change = np.linalg.solve(curvature + ridge, slopes - _RIDGE * parameters)
        longest = np.abs(change).max()
        parameters[:] += change * min(1, _LONGEST_STEP / (longest or 1))
        if learns_rate:
            rate = max(wrong / is_seen.sum(), 0.5 / len(seen))
        return float(longest)

    trace, converged = list[float](), False
    if not rate and (is_seen == inside).all():
        while not converged and len(trace) < _NEWTON_STEPS:
            converged = step(0) < 1e-9
            trace.append(float(parameters[0]))
        return Potts(trace[-1], parameters[1:] - parameters[1:].mean(), 0.0, trace, converged)
    sweeps = int(np.clip(6e6 / lattice.size, 40, 400))
    means: list[Floats] = []
    while not converged and len(means) < _MOST_STAGES:
        stage = []
        for _ in range(sweeps):
            progress.report("Fitting", len(trace) / (len(trace) + 3 * sweeps))
            step(len(trace))
            trace.append(float(parameters[0]))
            stage.append([rate, *parameters])
        means.append(np.mean(stage, 0))
        # On a small grid, the means cannot agree more closely than the draws vary.
        allowed = np.maximum(_SETTLED, np.std(stage, 0)[:2] / 2)
        converged = len(means) > 2 and bool((np.abs(means[-1] - means[-2])[:2] < allowed).all())
    rate, beta, *field = np.mean(means[-2:], 0).tolist()
    return Potts(beta, np.array(field) - np.mean(field), rate, trace, converged)


@jit.kernel
def _sweep(
    labels: Labelling,
    seen: Labelling,
    inside: Bools,
    steps: Ints,
    links: Bytes,
    pulls: Floats,
    shares: Floats,
    doubt: float,
    key: int,
    number: int,
    spare: Floats,
    slopes: Floats,
    curvature: Floats,
) -> float:
    """Draw each uncertain label, and add the seen cells' derivatives. Returns the errors expected.

    `pulls[n]` is the odds that n like neighbours give, and `doubt` the odds of a label not seen.
    """
    alike, prior, posterior, count = spare[0], spare[1], spare[2], len(shares)
    wrong = 0.0
    for cell in range(len(labels)):
        if not inside[cell]:
            continue
        for k in range(count):
            alike[k] = 0.0
        for way in range(len(steps)):
            if links[cell] >> way & 1:
                alike[at(labels[at(cell + steps[way])])] += 1.0
        total = given = 0.0
        for k in range(count):
            prior[k] = shares[k] * pulls[at(alike[k])]
            posterior[k] = prior[k] * (1.0 if seen[cell] < 0 or seen[cell] == k else doubt)
            total += prior[k]
            given += posterior[k]
        if seen[cell] < 0 or doubt > 0:
            labels[cell] = pick(posterior, count, given, uniform(key, number * len(labels) + cell))
        if seen[cell] < 0:
            continue
        wrong += 1 - posterior[at(seen[cell])] / given
        mean = 0.0
        for k in range(count):
            prior[k] /= total
            mean += prior[k] * alike[k]
        for k in range(count):
            surprise, excess = posterior[k] / given - prior[k], 2 * (alike[k] - mean)
            slopes[0] += surprise * excess
            slopes[1 + k] -= surprise
            curvature[0, 0] += prior[k] * excess * excess
            curvature[0, 1 + k] -= prior[k] * excess
            curvature[1 + k, 0] -= prior[k] * excess
            for other in range(count):
                curvature[1 + k, 1 + other] += prior[k] * ((k == other) - prior[other])
    return wrong
