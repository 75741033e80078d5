"""From a user's graph, cases and options to a fitted template, and from a template to nodes."""

from collections.abc import Hashable, Mapping
from typing import Any

from sepset.cases.discovery import Reading, continuous_columns, named_variables
from sepset.cases.partitions import Partitions, partitions
from sepset.core.errors import ModelError
from sepset.core.labels import Labels
from sepset.core.options import MAX_MEMORY
from sepset.core.reports import FitReport, warn_unless_converged
from sepset.gaussian.template import DiscreteBlock, Template
from sepset.learn.mixtures import blank_template, estimate_template
from sepset.learn.parameters import Schedule
from sepset.models.dag import DAG
from sepset.models.fitting import check_amount
from sepset.models.gaussian_rows import GaussianRows

CONTINUOUS = "continuous"


def fit_template(
    graph: Any, cases: Any, reading: Reading, hidden: Any, prior: float, schedule: Schedule
) -> tuple[Template, FitReport]:
    dag = graph if isinstance(graph, DAG) else DAG(graph)
    names = dag._names
    pieces, table = partitions(cases, names)
    columns = table.match(names)
    numeric = continuous_columns(pieces, table, list(columns.values()), reading, True)
    unseen: dict[Hashable, Any] = {
        names.values[names.variable(n)]: kind for n, kind in (hidden or {}).items()
    }
    discrete = [
        name
        for v, name in enumerate(names.values)
        if not (columns[v] in numeric if v in columns else isinstance(unseen.get(name), str))
    ]
    found: dict[Hashable, Labels] = {}
    if discrete:
        counts = {name: kind for name, kind in unseen.items() if not isinstance(kind, str)}
        variables = named_variables(pieces, table, reading, Labels(discrete, "the nodes"), counts)
        found = dict(zip(discrete, variables.states, strict=True))
    blank = blank_template(
        names, list(map(found.get, names.values)), dag._adjacency.parents.as_lists()
    )
    return _fit(blank, pieces, reading.weights, prior, schedule, True)


def refit_template(
    template: Template, cases: Any, weights: Any, prior: float, schedule: Schedule
) -> tuple[Template, FitReport]:
    names = GaussianRows(template, MAX_MEMORY).names
    is_plated = any(block.plates for block in template.blocks)
    pieces, table = partitions(
        [cases] if is_plated and isinstance(cases, Mapping) else cases, names
    )
    if not is_plated:
        table.warn_of_near_misses(names)
    return _fit(template, pieces, weights, prior, schedule, False)


def _fit(
    start: Template,
    pieces: Partitions,
    weights: Any,
    prior: float,
    schedule: Schedule,
    is_blank: bool,
) -> tuple[Template, FitReport]:
    if start.dirichlets:
        raise ModelError("a Dirichlet node is learned by asking for its marginal, given the data")
    rows = pieces.mapped(GaussianRows(start, MAX_MEMORY).read, weights)
    fit, tally = estimate_template(start, rows, check_amount("prior", prior), schedule, is_blank)
    method = "regression" if tally[0] == tally[1] else "EM"
    warn_unless_converged(fit.converged, method)
    states = {
        b.name: b.states.values if isinstance(b, DiscreteBlock) else (CONTINUOUS,)
        for b in start.blocks
    }
    firsts = [
        span.start + 3 + start.scalar_count * (b in start.discretes)
        for b, span in enumerate(start.spans)
    ]
    hidden = tuple(
        b.name
        for b, first in zip(start.blocks, firsts, strict=True)
        if b.count and not tally[first]
    )
    facts = int(tally[0]), int(tally[1]), fit.log_likelihood, tuple(fit.trace), fit.converged
    return fit.model, FitReport(method, *facts, states, hidden)
