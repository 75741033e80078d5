"""Choose how to answer questions that sum: marginals, and bounds on ln Z."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sepset.approx import ising
from sepset.approx.ancestral import likelihood_weighting
from sepset.approx.chains import CHAINS, MOST_SWEEPS, Chain, run_chains
from sepset.approx.clusters import ClusterChain
from sepset.approx.posterior import posterior_of
from sepset.core.arrays import Floats, Ints, weighted
from sepset.core.errors import ImpossibleEvidenceError, ModelError
from sepset.core.estimate import Bounds, ConvergenceWarning, Estimate
from sepset.core.evidence import Evidence
from sepset.core.field import Field
from sepset.core.network import Network
from sepset.core.pairwise import field_of, is_pairwise
from sepset.core.random import new_key
from sepset.cuts.tables import truncated_linear
from sepset.exact import sums
from sepset.methods.budget import Budget, exactly
from sepset.methods.general import Approximations

METHODS = (
    "exact",
    "auto",
    "bp",
    "gibbs",
    "swendsen_wang",
    "likelihood_weighting",
    "importance",
    "mean_field",
)

_FEWEST_TELLING_SWEEPS = 20 * CHAINS  # with fewer, slower moves would get nowhere
_SITES_PER_SECOND = 3e8
_LARGE_GRID = 900
_MOST_SAMPLED_CELLS = 300_000


def approximate(network: Network, evidence: Evidence, method: str, budget: Budget) -> Estimate:
    posterior = posterior_of(network, evidence)
    if method == "likelihood_weighting":
        if not network.directed:
            raise ModelError("likelihood weighting needs a BayesNet; try method='importance'")
        samples = budget.count(100_000)
        return likelihood_weighting(
            network, evidence, samples, new_key(budget.random), budget.deadline
        )

    def general(budget: Budget) -> Estimate:
        return select(
            getattr(Approximations(posterior.network, budget), method)(), posterior.spread
        )

    def by_clusters(field: Field) -> Estimate:
        real = (np.arange(field.label_count) < network.store.sizes[:, None]).ravel()
        return select(_by_clusters(field, budget), lambda values: values[real])

    if method == "swendsen_wang":
        return by_clusters(field_of(network, evidence))
    is_uniform = network.store.sizes.min() == network.store.sizes.max()
    if method == "auto" and is_pairwise(network) and is_uniform:
        field = field_of(network, evidence)
        if _cluster_edges(field):
            return _or_else(general, lambda: by_clusters(field), budget)
    return general(budget)


def on_field(field: Field, method: str, budget: Budget) -> Estimate | None:
    """By a method that needs no network, over all of the field's nodes; None if there is none."""
    if method == "swendsen_wang":
        return _by_clusters(field, budget)
    applies = method == "bp" or (field.size > _LARGE_GRID and method in ("gibbs", "auto"))
    if not applies or (form := ising.as_ising(field)) is None:
        return None

    def by_gibbs(budget: Budget) -> Estimate:
        sweeps = budget.count(
            min(MOST_SWEEPS, max(100 * CHAINS, 2 * _SITES_PER_SECOND / field.size))
        )
        stride = max(1, int(0.02 * _SITES_PER_SECOND / field.size))
        return run_chains(
            "gibbs", ising_chains(field, form, budget), sweeps, stride, budget.deadline
        )

    # With weak edges propagation is accurate. With strong ones it can settle on a wrong answer.
    suits_bp = ising.is_weakly_coupled(form) or field.size > _MOST_SAMPLED_CELLS
    if method == "bp" or (method == "auto" and suits_bp and not budget.deadline.is_set):
        found = ising.belief_propagation(field, form, budget.damping, budget.deadline)
        if method == "bp" or found.converged:
            return found
    if method == "auto" and _cluster_edges(field):
        return _or_else(by_gibbs, lambda: _by_clusters(field, budget), budget)
    return by_gibbs(budget)


def _or_else(
    first: Callable[[Budget], Estimate], second: Callable[[], Estimate], budget: Budget
) -> Estimate:
    """Give the first method half the time, and the second the rest if that has not converged."""
    found = first(budget.part(0.5))
    if found.converged or found.diagnostics.get("sweeps", math.inf) < _FEWEST_TELLING_SWEEPS:
        return found
    return max(found, second(), key=lambda each: each.diagnostics.get("effective_samples", 0))


def ising_chains(field: Field, form: ising.Ising, budget: Budget) -> Callable[[int], Chain]:
    randoms = budget.random.spawn(CHAINS)
    return lambda number: ising.IsingChain(field, form, randoms[number])


def _cluster_edges(field: Field) -> tuple[Ints, Floats] | None:
    """Each edge's ends and its cost of differing, if all are Ising or Potts edges."""
    ends, tables, weights = field.edges()
    slopes, caps = truncated_linear(field.costs.tables)[tables].T
    gaps = weighted(weights, caps)
    return (ends, gaps) if ((slopes == caps) & (gaps >= 0) & (gaps < np.inf)).all() else None


def _by_clusters(field: Field, budget: Budget) -> Estimate:
    if (edges := _cluster_edges(field)) is None:
        raise ModelError(
            "cluster moves need Ising or Potts edges, which cost the same finite amount more "
            "for any two labels that differ; try method='gibbs'"
        )
    unary, randoms = field.dense_unary(), budget.random.spawn(CHAINS)
    if (unary == np.inf).all(1).any():
        raise ImpossibleEvidenceError("the infinite costs and the evidence leave a cell no label")

    def new_chain(number: int) -> Chain:
        return ClusterChain(unary, *edges, randoms[number])

    sweeps = budget.count(min(MOST_SWEEPS, max(40 * CHAINS, 1e7 / field.size)))
    return run_chains(
        "swendsen_wang", new_chain, sweeps, max(1, 20_000 // field.size), budget.deadline
    )


def select(found: Estimate, rearranged: Callable[[np.ndarray], np.ndarray]) -> Estimate:
    errors = None if found.errors is None else rearranged(found.errors)
    return replace(found, probs=rearranged(found.probs), errors=errors)


def warn_if_unconverged(found: Estimate) -> None:
    if not found.converged:
        message = f"{found.method} did not converge ({found.facts}); allow it more time or memory"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def log_partition_bounds(network: Network, evidence: Evidence, budget: Budget) -> Bounds:
    known = exactly(
        network,
        evidence,
        None,
        budget,
        lambda: sums.log_partition(network, evidence, budget.max_memory),
    )
    if known is not None:
        return Bounds(known, known, known, exact=True)
    try:
        return Approximations(posterior_of(network, evidence).network, budget).bounds()
    except ImpossibleEvidenceError:
        return Bounds(-math.inf, -math.inf, -math.inf, exact=True)
