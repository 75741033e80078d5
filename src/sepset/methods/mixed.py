"""Choose how to answer questions on a template: exactly, piece by piece, or by weighted draws."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from sepset.approx.weights import FEWEST_EFFECTIVE_SAMPLES
from sepset.core.arrays import NO_INTS, Floats, Ints, offsets
from sepset.core.errors import ImpossibleEvidenceError, ModelError, TooLargeError
from sepset.core.estimate import ConvergenceWarning
from sepset.core.normals import DirichletMoments, Distributions, Moments, NodeMarginals
from sepset.core.random import generator
from sepset.exact import maxima
from sepset.gaussian import weighting
from sepset.gaussian.findings import Given, summarised
from sepset.gaussian.plan import TooManySettings
from sepset.gaussian.posterior import Posterior, filled, whole_plan
from sepset.gaussian.template import Template

METHODS = ("exact", "auto", "likelihood_weighting")
_USUAL_SAMPLES = 50_000
_MOST_DRAWN_CELLS = 20_000_000


def ids_of(template: Template, blocks: list[int], kind: list[int]) -> Ints:
    if len(blocks) == len(template.blocks):
        return np.arange(
            template.scalar_count if kind is template.gaussians else template.discrete_count
        )
    spans = [template.spans[b] for b in set(blocks).intersection(kind)]
    return np.concatenate([NO_INTS, *(np.arange(span.start, span.stop) for span in spans)])


def exact_posterior(
    template: Template, given: Given, asked: list[int], max_memory: float
) -> tuple[Posterior, Ints]:
    """About each hidden scalar of the blocks `asked`, and which those are."""
    if max_memory < np.inf and (plan := whole_plan(template)):
        scalars = plan.groups.members.items
        return Posterior(template, given, scalars[:, None], NO_INTS, max_memory, plan=plan), scalars
    scalars = ids_of(template, asked, template.gaussians)
    scalars = scalars[np.isnan(given.values[scalars])]
    discretes = ids_of(template, asked, template.discretes)
    return Posterior(template, given, scalars[:, None], discretes, max_memory), scalars


def log_evidence(template: Template, given: Given, max_memory: float) -> float:
    small, seen, log_rest = summarised(template, given, [])
    try:
        return log_rest + exact_posterior(small, seen, [], max_memory)[0].answers()[3]
    except ImpossibleEvidenceError:
        return -np.inf


def marginals(
    template: Template,
    given: Given,
    asked: list[int],
    method: str,
    max_memory: float,
    samples: int | None,
    seed: Any,
) -> NodeMarginals:
    if method != "likelihood_weighting":
        try:
            return _exact(template, given, asked, max_memory)
        except TooLargeError:
            if method == "exact" or not template.discretes:
                raise
    draws = draw_weighted(template, given, samples, generator(seed), max_memory)
    scalars = np.flatnonzero(np.isnan(given.values))

    def moments(members: Ints) -> tuple[Floats, Floats]:
        return weighting.weighted_moments(template, given, draws, members, max_memory)

    def dirichlet(b: int) -> Moments:
        block, shares = template.blocks[b], draws.shares[b]
        mean = np.tensordot(draws.weights, shares, 1)
        variance = np.tensordot(draws.weights, (shares - mean) ** 2, 1)
        covariance = np.einsum("n,nci,ncj->cij", draws.weights, shares - mean, shares - mean)
        return Moments(
            block.name,
            mean.reshape(block.shape),
            variance.reshape(block.shape),
            lambda: covariance.reshape(*block.shape, -1),
        )

    probs = weighting.weighted_marginals(template, draws)
    make = _results(template, given, scalars, *moments(scalars[:, None]), probs, moments, dirichlet)
    facts = {"samples": len(draws.weights), "effective_samples": draws.effective_samples}
    converged = draws.effective_samples >= FEWEST_EFFECTIVE_SAMPLES
    return NodeMarginals(
        template.names, asked, make, draws.log_evidence, "likelihood_weighting", facts, converged
    )


def draw_weighted(
    template: Template, given: Given, samples: int | None, random: Any, max_memory: float
) -> weighting.Weighted:
    cells = 1 + int(template.sizes.sum()) + template.scalar_count
    count = samples or max(200, min(_USUAL_SAMPLES, _MOST_DRAWN_CELLS // cells))
    if 24 * count * int(template.sizes.sum()) > max_memory:
        raise TooLargeError(f"{count:,} weighted samples of this model do not fit max_memory")
    draws = weighting.weighted_draws(template, given, count, random, max_memory)
    if draws.effective_samples < FEWEST_EFFECTIVE_SAMPLES:
        message = f"likelihood weighting has only {draws.effective_samples:.0f} effective samples"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return draws


def _exact(template: Template, given: Given, asked: list[int], max_memory: float) -> NodeMarginals:
    small, seen, log_rest = summarised(template, given, asked)
    try:
        posterior, scalars = exact_posterior(small, seen, asked, max_memory)
        means, variances, probs, log_total = posterior.answers()
    except TooManySettings:
        if len(asked) < 2:
            raise
        # Each node alone needs only the switches above it and above the evidence.
        for b in asked:
            exact_posterior(small, seen, [b], max_memory)
        each = {b: _exact(template, given, [b], max_memory) for b in asked}
        return NodeMarginals(
            template.names,
            asked,
            lambda b: each[b][template.names.values[b]],
            each[asked[0]].log_evidence,
        )

    def moments(members: Ints) -> tuple[Floats, Floats]:
        return Posterior(small, seen, members, NO_INTS, max_memory).answers()[:2]

    def dirichlet(b: int) -> Moments:
        block = template.blocks[b]
        return DirichletMoments(
            block.name, posterior.conjugates.concentrations[b].reshape(block.shape)
        )

    make = _results(small, seen, scalars, means, variances, probs, moments, dirichlet)

    def restored(b: int) -> Any:
        if (block := template.blocks[b]) is small.blocks[b]:
            return make(b)
        values = given.values[template.spans[b]].reshape(block.shape)
        flat = (lambda: np.zeros(block.shape + block.event)) if block.event else None
        return Moments(block.name, values, lambda: np.zeros(block.shape), flat)

    return NodeMarginals(template.names, asked, restored, log_total + log_rest)


def _results(
    template: Template,
    given: Given,
    scalars: Ints,
    means: Floats,
    variances: Floats,
    probs: Floats,
    moments: Callable[[Ints], tuple[Floats, Floats]],
    dirichlet: Callable[[int], Moments],
) -> Callable[[int], Any]:
    """What makes each block's result from the answers for the hidden `scalars`."""
    all_means, all_variances = given.values.copy(), np.zeros(len(given.values))
    all_means[scalars], all_variances[scalars] = means.ravel(), variances.ravel()
    starts = offsets(template.sizes) if template.discretes else NO_INTS

    def make(b: int) -> Any:
        block, span = template.blocks[b], template.spans[b]
        if hasattr(block, "states"):
            own = probs[starts[span.start] : starts[span.stop]]
            return Distributions(
                block.name, block.states, own.reshape(*block.shape, len(block.states))
            )
        if hasattr(block, "concentration"):
            return dirichlet(b)

        def covariance() -> Floats:
            return moments(template.ids(b))[1].reshape(block.shape + block.event)

        mean, variance = (each[span].reshape(block.shape) for each in (all_means, all_variances))
        return Moments(block.name, mean, variance, covariance if block.event else None)

    return make


def most_probable(template: Template, given: Given, asked: list[int], max_memory: float) -> Given:
    """The evidence, with the best values of the blocks `asked` filled in."""
    scalars, discretes = (
        ids_of(template, asked, kind) for kind in (template.gaussians, template.discretes)
    )
    hidden = np.isnan(given.values)
    scalars, discretes = scalars[hidden[scalars]], discretes[given.states[discretes] < 0]
    refuse_tied_copies(template, given, discretes)
    states = given.states.copy()
    posterior = Posterior(
        template, given, scalars[:, None], discretes, max_memory, len(scalars) > 0
    )
    free = posterior.plan.parts.free.items
    if (
        len(scalars)
        and len(free)
        and (len(scalars) < hidden.sum() or not np.isin(free, discretes).all())
    ):
        raise ModelError(
            "the peak of a mixture of Gaussians has no closed form: ask for discrete nodes alone, "
            "or for all continuous nodes with their discrete parents"
        )
    if template.discrete_count:
        network, evidence = posterior.check_possible()
        if len(discretes):
            [(_, best)] = maxima.best(network, discretes, evidence, 1, max_memory)
            states[discretes] = best[discretes]
    values = given.values.copy()
    if len(scalars):
        noise = np.zeros((1, len(values)))
        values[scalars] = filled(template, given, states.clip(0)[None], noise, max_memory)[
            0, scalars
        ]
    return Given(values, states, given.likelihoods)


def refuse_tied_copies(template: Template, given: Given, discretes: Ints) -> None:
    unseen = discretes[given.states[discretes] < 0]
    counts = {
        b: ((span.start <= unseen) & (unseen < span.stop)).sum()
        for b in template.discretes
        if template.blocks[b].table is None and (span := template.spans[b])
    }
    if sum(counts.values()) > 1:
        tied = [b for b, count in counts.items() if count]
        raise ModelError(
            f"unseen copies of {template.blocks[tied[0]].name!r} depend on each other through "
            "their "
            "Dirichlet node, so only their marginals and samples can be asked for"
        )


def sampler(
    template: Template, given: Given, method: str, random: Any, max_memory: float
) -> tuple[str, Callable[[int, int], tuple[Floats, Ints, dict[int, Floats]]]]:
    """The method used, and what draws `count` samples from number `first` on."""
    is_seen = given.states >= 0
    has_effects = any(
        template.above(b)
        and template.blocks[b].table is not None
        and is_seen[template.spans[b]].any()
        for b in template.discretes
    )
    switched = (
        len(template.system.switches.items) and not is_seen[template.system.switches.items].all()
    )
    is_forward = not (
        has_effects or given.likelihoods or (switched and not np.isnan(given.values).all())
    )

    def forward(first: int, count: int) -> tuple[Ints, dict[int, Floats]]:
        states, shares, logs = weighting.draw_discretes(template, given, count, random)
        if logs.min(initial=0) == -np.inf:
            raise exact_posterior(template, given, [], max_memory)[0].impossible()
        return states, shares

    used = "exact"
    discretes: Callable[[int, int], Any] = forward
    if not is_forward:
        try:
            if method == "likelihood_weighting" or template.dirichlets:
                raise TooManySettings(
                    "exact draws given this evidence are out of reach; use method='auto'"
                )
            discretes = _exact_draws(template, given, random, max_memory)
        except TooLargeError:
            if method == "exact":
                raise
            used, draws = (
                "likelihood_weighting",
                draw_weighted(template, given, None, random, max_memory),
            )

            def discretes(first: int, count: int) -> tuple[Ints, dict[int, Floats]]:
                chosen = random.choice(len(draws.weights), count, p=draws.weights)
                return draws.states[chosen], {b: each[chosen] for b, each in draws.shares.items()}

    def draw(first: int, count: int) -> tuple[Floats, Ints, dict[int, Floats]]:
        states, shares = discretes(first, count)
        noise = random.standard_normal((count, template.scalar_count))
        return filled(template, given, states, noise, max_memory), states, shares

    return used, draw


def _exact_draws(
    template: Template, given: Given, random: Any, max_memory: float
) -> Callable[[int, int], tuple[Ints, dict[int, Floats]]]:
    from sepset.core.deadline import Deadline
    from sepset.methods import sampling
    from sepset.methods.budget import Budget

    posterior, _ = exact_posterior(template, given, template.discretes, max_memory)
    _, draw = sampling.sampler(
        *posterior.check_possible(), "exact", Budget(max_memory, Deadline(), random)
    )
    return lambda first, count: (np.ascontiguousarray(draw(first, count).T, np.int64), {})
