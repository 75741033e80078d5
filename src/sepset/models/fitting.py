"""From a user's graph, cases and options to a fitted discrete network and its report."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from sepset.cases.coding import coded
from sepset.cases.discovery import Reading as Reading
from sepset.cases.discovery import named_variables
from sepset.cases.partitions import Partitions, partitions
from sepset.core.arrays import check_table_size
from sepset.core.errors import ModelError, OptionError
from sepset.core.factor import Factors
from sepset.core.labels import Labels, listed
from sepset.core.network import Network
from sepset.core.nodes import CPT, NoisyMax
from sepset.core.options import check_choice, check_count
from sepset.core.reports import FitReport, warn_unless_converged
from sepset.core.variables import Variables
from sepset.learn import fields
from sepset.learn.parameters import Fit, Schedule, blank_network, estimate
from sepset.models.dag import DAG
from sepset.models.directed import directed_network
from sepset.models.undirected import undirected_network
from sepset.models.undirected_graph import FactorGraph, UndirectedGraph

Fitted = tuple[Network, FitReport]


def check_amount(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise OptionError(f"{name} must be a number from 0 up, not {value!r}")
    return float(value)


def schedule_of(
    restarts: int | None = None, max_iterations: int = 1000, tolerance: float = 1e-9, seed: Any = 0
) -> Schedule:
    return Schedule(
        None if restarts is None else check_count("restarts", restarts),
        check_count("max_iterations", max_iterations),
        check_amount("tolerance", tolerance),
        seed,
    )


def fit_directed(
    graph: Any, cases: Any, reading: Reading, hidden: Any, prior: float, schedule: Schedule
) -> Fitted:
    dag = graph if isinstance(graph, DAG) else DAG(graph)
    variables, rows = _discovered(dag._names, cases, reading, hidden)
    blank = blank_network(variables, dag._adjacency.parents.as_lists())
    fit = estimate(blank, rows, check_amount("prior", prior), schedule)
    return fit.network, _report(fit, len(variables))


def refit_directed(
    model: Any, cases: Any, weights: Any, prior: float, schedule: Schedule
) -> Fitted:
    """Each cause of a noisy node becomes a hidden level of its own, which EM can count."""
    network = model._network
    named, extra = list(model.nodes), list[CPT]()
    for variable, node in network.noisy.items():
        *parts, named[variable] = _spelt_out(node)
        extra += parts
    for variable, node in enumerate(named):
        if variable not in network.noisy:  # so that the old zeros bind nothing
            named[variable] = CPT(node.name, node.labels, _softened(node.table), node.parents)
    start = directed_network([*named, *extra])
    rows = _known(start.variables, network.variables.names, cases, weights)
    fit = estimate(start, rows, check_amount("prior", prior), schedule)
    report = _report(fit, len(network.variables))
    if not network.noisy:
        return fit.network, report

    def table(name: Hashable) -> Any:
        return fit.network.store.table(start.variables.names.variable(name))

    nodes = [CPT(node.name, node.labels, table(node.name), node.parents) for node in named]
    result: list[CPT | NoisyMax] = list(nodes)
    for variable, node in network.noisy.items():
        causes = {parent: table(_level(node, parent)) for parent in node.causes}
        result[variable] = NoisyMax(node.name, node.states, causes, table(_level(node, node)))
    return directed_network(result), report


def _softened(table: Any) -> Any:
    return 0.99 * table + 0.01 / table.shape[-1]


def _level(node: NoisyMax, source: Any, so_far: bool = False) -> Hashable:
    """A name that no user's variable has."""
    return (_level, node.name, source, so_far)


def _spelt_out(node: NoisyMax) -> list[CPT]:
    """The levels and their running maximum, which ends in the node itself."""
    levels = np.arange(len(node.states))
    highest = np.eye(len(levels))[np.maximum.outer(levels, levels)]

    def loosened(rows: Any) -> Any:
        """A row that is sure of the lowest level says that a cause is absent, and stays."""
        return np.where(rows[..., :1] == 1, rows, _softened(rows))

    last = _level(node, node)
    nodes = [CPT(last, node.labels, loosened(node.leak))]
    for parent, effect in node.causes.items():
        level, so_far = _level(node, parent), _level(node, parent, True)
        nodes.append(CPT(level, node.labels, loosened(effect), [parent]))
        nodes.append(CPT(so_far, node.labels, highest, [last, level]))
        last = so_far
    return [*nodes, CPT(node.name, node.labels, np.eye(len(levels)), [last])]


def fit_undirected(
    graph: Any,
    cases: Any,
    reading: Reading,
    hidden: Any,
    tied: Any,
    method: str,
    prior: float,
    schedule: Schedule,
) -> Fitted:
    names, scopes = _scopes(graph)
    variables, rows = _discovered(names, cases, reading, hidden)
    factors = []
    for group in _groups(variables, scopes, tied):
        shape = variables.sizes[names.select(list(group[0]))]
        check_table_size(shape, f"the factor on ({listed(group[0])})")
        table = np.empty((len(group), len(shape)), object)
        for row, scope in zip(table, group, strict=True):
            for place, name in enumerate(scope):
                row[place] = name
        factors.append(Factors(table, energy=np.zeros(shape)))
    start = undirected_network(dict(zip(names.values, variables.states, strict=True)), factors)
    return _fit_field(start, rows, method, prior, schedule)


def refit_undirected(
    network: Network, cases: Any, weights: Any, method: str, prior: float, schedule: Schedule
) -> Fitted:
    if network.noisy:
        raise ModelError("a network with noisy nodes is refitted as a BayesNet")
    rows = _known(network.variables, network.variables.names, cases, weights)
    return _fit_field(network, rows, method, prior, schedule)


def _fit_field(
    start: Network, rows: Partitions, method: str, prior: float, schedule: Schedule
) -> Fitted:
    check_choice("method", method, fields.METHODS)
    if not len(start.store.scopes.items):
        raise ModelError("the model has no factors to fit")
    fit = fields.estimate_field(start, rows, method, check_amount("prior", prior), schedule)
    return fit.network, _report(fit, len(start.variables))


def _scopes(graph: Any) -> tuple[Labels, list[Sequence[Hashable]]]:
    if isinstance(graph, FactorGraph):
        return Labels(graph.variables, "the variables"), list(graph.factors.values())
    if isinstance(graph, str) or hasattr(graph, "edges"):
        graph = UndirectedGraph(graph)
        return graph._names, graph.maximal_cliques()
    if not isinstance(graph, Iterable):
        raise ModelError(f"give an undirected graph or a list of scopes, not {graph!r}")
    scopes: list[Sequence[Hashable]] = [Labels(scope, "a scope").values for scope in graph]
    return Labels(dict.fromkeys(name for scope in scopes for name in scope), "the nodes"), scopes


def _groups(variables: Variables, scopes: list[Any], tied: Any) -> list[list[Any]]:
    """The scopes that share each table."""
    groups: dict[Hashable, list[Any]] = {}
    if isinstance(tied, bool):
        for number, scope in enumerate(scopes):
            states = tuple(variables.states[v].values for v in variables.names.select(list(scope)))
            groups.setdefault(states if tied else number, []).append(scope)
        return list(groups.values())
    given = [[Labels(scope, "a tied scope").values for scope in group] for group in tied]
    if any(len(set(map(len, group))) != 1 for group in given):
        raise ModelError("tied scopes must have equally many variables")
    taken = {frozenset(scope) for group in given for scope in group}
    if unknown := taken - set(map(frozenset, scopes)):
        raise ModelError(
            f"no factor is on the tied scope ({listed(sorted(unknown.pop(), key=str))})"
        )
    return given + [[scope] for scope in scopes if frozenset(scope) not in taken]


def _discovered(
    names: Labels, cases: Any, reading: Reading, hidden: Any
) -> tuple[Variables, Partitions]:
    pieces, table = partitions(cases, names)
    variables = named_variables(pieces, table, reading, names, hidden)
    return variables, pieces.mapped(coded, variables, reading.weights)


def _known(variables: Variables, names: Labels, cases: Any, weights: Any) -> Partitions:
    pieces, table = partitions(cases, names)
    table.warn_of_near_misses(names)
    return pieces.mapped(coded, variables, weights)


def _report(fit: Fit, count: int) -> FitReport:
    """For the first `count` variables."""
    warn_unless_converged(fit.converged, fit.method)
    seen, variables, store = fit.expectations, fit.network.variables, fit.network.store
    names = variables.names.values[:count]
    unseen = {}
    for variable in range(count if fit.network.directed else 0):
        scope = store.scopes.at(variable)
        counts = seen.shown[store.table_starts[variable] : store.table_starts[variable + 1]]
        if len(scope) > 1 and not counts.all() and not seen.hidden[scope].any():
            settings = np.argwhere(counts.reshape(store.sizes[scope]).sum(-1) == 0)
            if len(settings):
                unseen[names[variable]] = _Settings(variables, scope[:-1].tolist(), settings)
    return FitReport(
        fit.method,
        seen.rows,
        seen.complete_rows,
        fit.log_likelihood,
        tuple(fit.trace),
        fit.converged,
        {name: states.values for name, states in zip(names, variables.states, strict=False)},
        tuple(name for name, hidden in zip(names, seen.hidden, strict=False) if hidden),
        unseen,
    )


class _Settings(Sequence[dict[Hashable, Hashable]]):
    """Settings of some variables, each made into a dict when it is read: there may be millions."""

    def __init__(self, variables: Variables, members: list[int], rows: Any) -> None:
        self._labels = {variables.names.values[v]: variables.states[v].values for v in members}
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        pairs = zip(self._labels.items(), self._rows[index].tolist(), strict=True)
        return {name: states[state] for (name, states), state in pairs}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{listed(self)}]"
