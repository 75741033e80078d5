"""Choose how to find a model's most probable assignment."""

from contextlib import suppress
from functools import partial

import numpy as np

from sepset.approx.icm import icm_on_factors
from sepset.approx.posterior import posterior_of
from sepset.approx.variational import belief_propagation
from sepset.core.arrays import Ints, ranges
from sepset.core.deadline import Deadline
from sepset.core.errors import ModelError, OptionError, TooLargeError
from sepset.core.evidence import Evidence
from sepset.core.explanation import Descent, Minimum, proves_optimal
from sepset.core.field import Labelling
from sepset.core.network import Network
from sepset.core.pairwise import field_of, is_pairwise, renumbered_field
from sepset.exact import maxima
from sepset.graph.numbering import FEWEST_NODES, local_numbers
from sepset.methods import labelling
from sepset.methods.budget import Budget, exactly
from sepset.methods.marginals import log_partition_bounds, warn_if_unconverged
from sepset.methods.search import Search

METHODS = ("exact", "auto", "bp", *labelling.METHODS)


def exact(
    network: Network, targets: Ints | None, evidence: Evidence, count: int, max_memory: float
) -> list[Minimum]:
    """The `count` best assignments. Variables that are summed out get the state -1."""
    found = maxima.best(network, targets, evidence, count, max_memory)
    descents = (
        Descent(_reported(network, states, targets, evidence), [0.0 - score], True)
        for score, states in found
    )
    return [Minimum("exact", descent, 0.0 - found[0][0]) for descent in descents]


def exact_if_it_fits(
    network: Network, evidence: Evidence, budget: Budget, targets: Ints | None = None
) -> Minimum | None:
    def answer() -> Minimum:
        return exact(network, targets, evidence, 1, budget.max_memory)[0]

    return exactly(network, evidence, targets, budget, answer)


def most_probable(
    network: Network,
    targets: Ints | None,
    evidence: Evidence,
    method: str,
    start: Ints | None,
    budget: Budget,
) -> Minimum:
    max_memory, deadline = budget.max_memory, budget.deadline
    if method == "exact":
        return exact(network, targets, evidence, 1, max_memory)[0]
    if method == "auto" and (targets is not None or network.has_links):
        return _summing(network, targets, evidence, budget)
    if targets is not None or network.has_links:
        raise OptionError(
            f"the method {method!r} cannot sum variables out, which asking about only some of "
            "them needs, as do noisy nodes; use 'exact'"
        )
    if method == "bp":
        return _max_product(network, evidence, budget)
    if method == "auto" and budget.affords_buckets(len(network.variables)):
        return _auto(network, evidence, start, budget)
    if not is_pairwise(network) and method in ("auto", "icm"):
        found = exact_if_it_fits(network, evidence, budget) if method == "auto" else None
        return found or _icm(evidence, start, deadline)
    # Cuts are bound by the memory's latency. The other methods' results depend on the order.
    sizes = network.store.sizes
    if method in ("graphcut", "auto") and len(sizes) >= FEWEST_NODES and (sizes == 2).all():
        numbering = partial(local_numbers, network.store.scopes, len(sizes))
        field, numbers = renumbered_field(network, evidence, numbering)
    else:
        field, numbers = field_of(network, evidence), None
    tries_exact = method == "auto" and not labelling.one_cut_solves(field)
    if tries_exact and (found := exact_if_it_fits(network, evidence, budget)):
        return found
    if numbers is None:
        return labelling.minimize(field, method, _as_labels(start), max_memory, deadline)
    first = None if start is None else _as_labels(start[numbers.argsort()])
    found = labelling.minimize(field, method, first, max_memory, deadline)
    return found._replace(
        descent=found.descent._replace(labels=found.descent.labels[numbers]),
        certain=None if found.certain is None else found.certain[numbers],
    )


def _summing(network: Network, targets: Ints | None, evidence: Evidence, budget: Budget) -> Minimum:
    """Exact if that fits; else the targets' part of a good assignment to everything."""
    if found := exact_if_it_fits(network, evidence, budget.part(0.5), targets):
        return found
    posterior = posterior_of(network, evidence)
    bound = -Search(posterior.network, budget.part(0.2), maximize=False).buckets.bound
    best = labelling.finite(Search(posterior.network, budget.part(0.7), maximize=True).minimize())
    states = posterior.original_states(best.descent.labels)
    chosen = np.arange(len(network.variables)) if targets is None else targets
    total = log_partition_bounds(
        network, evidence.observing(network.store.starts[chosen] + states[chosen]), budget
    )
    if not total.exact:  # an estimated energy must not pass for a proved one
        bound = min(bound, -total.upper)
    descent = Descent(_reported(network, states, targets, evidence), [-total.estimate], True)
    return Minimum("search", descent, bound)


def _reported(network: Network, states: Ints, targets: Ints | None, evidence: Evidence) -> Ints:
    """The named variables' states, with -1 for those that are summed out."""
    if targets is not None:
        kept, states = states[targets], np.full(len(states), -1)
        states[targets] = kept
        states[list(evidence.observed())] = list(evidence.observed().values())
    return states[: len(network.variables)]


def _as_labels(states: Ints | None) -> Labelling | None:
    return None if states is None else states.astype(np.int32)


def _auto(network: Network, evidence: Evidence, start: Ints | None, budget: Budget) -> Minimum:
    """A cut or the exact engine if either will do; else a search from the best pairwise method."""
    first = field = None
    if is_pairwise(network):
        with suppress(TooLargeError):
            field = field_of(network, evidence)
    if field and labelling.one_cut_solves(field):
        return labelling.minimize(
            field, "graphcut", _as_labels(start), budget.max_memory, budget.deadline
        )
    if found := exact_if_it_fits(network, evidence, budget):
        return found
    posterior = posterior_of(network, evidence)
    if field:
        with suppress(ModelError):
            first = labelling.minimize(
                field, "auto", _as_labels(start), budget.max_memory, budget.deadline.part(0.25)
            )
            if proves_optimal(first.descent.energies, first.bound()):
                return first
            start = first.descent.labels
    search = Search(posterior.network, budget, maximize=True)
    found = search.minimize(None if start is None else posterior.own_states(start))
    descent = found.descent._replace(labels=posterior.original_states(found.descent.labels))
    bound = max(found.bound(), first.bound()) if first else found.bound()
    return labelling.finite(Minimum(found.method, descent, bound))


def _max_product(network: Network, evidence: Evidence, budget: Budget) -> Minimum:
    posterior = posterior_of(network, evidence)
    beliefs = belief_propagation(posterior.network.store, budget.damping, True, budget.deadline)
    states = network.store.best_states(-posterior.spread(beliefs.probs).round(9))
    found = _icm(evidence, states, budget.deadline)  # mends what ties between beliefs break
    warn_if_unconverged(beliefs)
    return found._replace(method="bp", descent=found.descent._replace(converged=beliefs.converged))


def _icm(evidence: Evidence, start: Ints | None, deadline: Deadline) -> Minimum:
    store, logs = evidence.store, evidence.log_weights()
    firsts = store.starts[:-1]
    if start is None:  # each variable's state that its own factors and evidence like best
        single = np.flatnonzero(store.scopes.lengths() == 1)
        variables = store.scopes.items[store.scopes.starts[single]]
        sizes = store.sizes[variables]
        codes, entries = ranges(firsts[variables], sizes), ranges(store.offsets[single], sizes)
        costs = np.bincount(codes, store.energies[entries], len(logs)) - logs
        start = store.best_states(costs)
    floor = store.floor() - np.maximum.reduceat(logs, firsts).sum() - evidence.log_scale
    return labelling.finite(Minimum("icm", icm_on_factors(evidence, start, deadline), float(floor)))
