"""Questions that sum: marginals, joint tables, the partition function, and what they cost."""

import math
from collections.abc import Iterable

import numpy as np

from sepset.core.arrays import NO_INTS, Floats, Ints
from sepset.core.errors import TooLargeError
from sepset.core.evidence import Evidence, read_evidence
from sepset.core.network import Network
from sepset.core.results import Cost
from sepset.core.text import size_text
from sepset.exact.conflict import impossible, reduce_or_refuse
from sepset.exact.cutset import branches, cost_of
from sepset.exact.plan import Plan
from sepset.exact.propagate import propagate
from sepset.exact.reduce import (
    Part,
    reduce,
    reporting_joint,
    split_by_ancestry,
    without_screened_off,
)
from sepset.exact.whole import whole_plan
from sepset.graph.ordering import best_order, improve_order, quick_order


def marginals(
    network: Network, targets: Ints | None, evidence: Evidence, max_memory: float
) -> tuple[Floats, float | None]:
    """Marginals by state code (only the targets' are valid), and ln Z if it came with them."""
    if plan := whole_plan(network, False, max_memory):
        log_total, results, _ = propagate(plan, evidence, True)
        if log_total == -math.inf:
            raise impossible(network, evidence)
        return results, log_total
    merged = None
    parts = _marginal_parts(network, targets, evidence)
    for problem, elimination in parts:
        results, log_total = _add_up(branches(problem, elimination, max_memory), evidence, True)
        if log_total == -math.inf:
            raise impossible(network, evidence)
        merged = results if merged is None else np.maximum(merged, results)
    assert merged is not None
    return merged, log_total if targets is None else None


def joint(network: Network, targets: Ints, evidence: Evidence, max_memory: float) -> Floats:
    """The targets' posterior table, with one axis for each."""
    shape = network.store.sizes[targets].tolist()
    if (size := 8 * math.prod(shape)) > max_memory:
        raise TooLargeError(
            f"the joint table of {len(shape)} variables needs {size_text(size)}, but max_memory "
            f"is {size_text(max_memory)}; ask about fewer variables"
        )
    problem = without_screened_off(reduce_or_refuse(network, evidence, targets), targets)
    problem = reporting_joint(problem, targets)
    plans = branches(problem, best_order(problem.structure), max_memory)
    results, log_total = _add_up(plans, evidence, True)
    if log_total == -math.inf:
        raise impossible(network, evidence)
    table = results[len(evidence.weights) :]
    table /= table.sum()
    return table.reshape(shape)


def expected_counts(
    network: Network, evidence: Evidence, max_memory: float, targets: Ints | None = NO_INTS
) -> tuple[Floats, Floats, float]:
    """Marginals by state code, the posterior of each entry of the pool, and ln Z.

    A Bayesian network has zeros for the tables that are not above the evidence or the `targets`.
    """
    problem = reduce_or_refuse(network, evidence, targets)
    problem = problem._replace(wanted=problem.structure.sizes > 0)
    plans = branches(problem, best_order(problem.structure), max_memory)
    results, log_total = _add_up(plans, evidence, True, True)
    if log_total == -math.inf:
        raise impossible(network, evidence)
    return results[: len(evidence.weights)], results[len(evidence.weights) :], log_total


def log_partition(network: Network, evidence: Evidence, max_memory: float) -> float:
    """ln of the sum, over all assignments, of the factors times the evidence's weights."""
    if network.directed and not evidence:
        return 0.0
    if plan := whole_plan(network, False, max_memory):
        return propagate(plan, evidence, False)[0]
    problem = reduce(network, evidence, NO_INTS)
    if problem is None:
        return -math.inf
    return _add_up(branches(problem, best_order(problem.structure), max_memory), evidence, False)[1]


def log_evidence(
    network: Network, evidence: Evidence, max_memory: float, log_total: float | None = None
) -> float:
    """ln P(evidence). `log_total` is its `log_partition`, if that is known."""
    if not evidence:
        return 0.0
    if log_total is None:
        log_total = log_partition(network, evidence, max_memory)
    if network.directed or log_total == -math.inf:
        return log_total
    if "log z" not in network.cache:
        network.cache["log z"] = log_partition(network, read_evidence(network, None), max_memory)
    return log_total - float(network.cache["log z"])


def cost(network: Network, targets: Ints | None, evidence: Evidence) -> Cost:
    """The size of the plans that `marginals` would make for this question."""
    costs = [cost_of(*part) for part in _marginal_parts(network, targets, evidence)]
    return Cost(
        max(cost.width for cost in costs),
        sum(cost.cells for cost in costs),
        max(cost.bytes for cost in costs),
        any(cost.at_least for cost in costs),
    )


def _marginal_parts(network: Network, targets: Ints | None, evidence: Evidence) -> list[Part]:
    problem = reduce_or_refuse(network, evidence, targets)
    if targets is not None:
        problem = without_screened_off(problem, targets)
    parts = [(problem, quick_order(problem.structure))]
    if network.directed:
        parts = split_by_ancestry(*parts[0], evidence)
    return [(problem, improve_order(problem.structure, found)) for problem, found in parts]


def _add_up(
    plans: Iterable[Plan], evidence: Evidence, down: bool, counts: bool = False
) -> tuple[Floats, float]:
    """Mix the branches' results, each weighted by its share of the total."""
    mixed, log_total = evidence.weights[:0], -math.inf
    for plan in plans:
        log_part, results = propagate(plan, evidence, down, counts=counts)[:2]
        if log_total == -math.inf:
            mixed, log_total = results, log_part
        elif log_part > -math.inf:
            log_total = float(np.logaddexp(log_total, log_part))
            mixed += math.exp(log_part - log_total) * (results - mixed)
    return mixed, log_total
