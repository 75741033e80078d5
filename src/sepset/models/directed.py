"""Build the record of a Bayesian network from its nodes. Every check on them is here."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Lists, check_table_size, offsets
from sepset.core.errors import EvidenceError, ModelError
from sepset.core.labels import Labels, listed
from sepset.core.network import Network
from sepset.core.nodes import CPT, Node, NoisyMax, NoisyOr, PerCopy, looks_reversed, raised_by
from sepset.core.rows import normalized_rows
from sepset.core.store import FactorStore
from sepset.core.variables import Variables
from sepset.graph.cycles import topological_order


def directed_network(declared: Iterable[Node]) -> Network:
    nodes = list(declared)
    for node in nodes:
        if not isinstance(node, CPT | NoisyMax):
            raise ModelError(f"a node must be a CPT, NoisyOr or NoisyMax, not {node!r}")
        if isinstance(getattr(node, "table", None), PerCopy):
            raise ModelError(f"{node.name!r} has a PerCopy table, but is in no plate", node.name)
    variables = Variables([node.name for node in nodes], [node.labels for node in nodes])
    parents = [parent_numbers(variables.names, node) for node in nodes]
    topological_order(Lists.of(parents), variables.names.values)

    sizes = variables.sizes.tolist()
    scopes = [[*above, variable] for variable, above in enumerate(parents)]
    tables: list[Any] = [None] * len(nodes)
    noisy = {}
    for variable, node in enumerate(nodes):
        if isinstance(node, CPT):
            tables[variable] = _table(variables, node, parents[variable], node.table)
        elif isinstance(node, NoisyMax):
            noisy[variable] = _resolved(variables, node, parents[variable])
            _add_chain(noisy[variable], variable, parents[variable], sizes, scopes, tables)
    store = FactorStore.of_potentials(np.array(sizes, np.int64), Lists.of(scopes), tables)

    rows = np.diff(store.table_starts) // store.sizes

    def error(row: int, fault: str) -> ModelError:
        variable = int(offsets(rows).searchsorted(row, "right")) - 1
        row -= int(rows[:variable].sum())
        return _row_error(variables, nodes[variable], parents[variable], row, fault)

    store.entries = normalized_rows(store.entries, store.sizes.repeat(rows), error)
    return Network(variables, store, True, noisy)


def checked_table(node: CPT, parents: Mapping[Any, Labels]) -> Floats:
    """The table of one node, given its parents' states in order."""
    roots = [CPT(name, states, np.arange(len(states)) == 0) for name, states in parents.items()]
    return directed_network([*roots, node]).store.table(len(roots))


def parent_numbers(names: Labels, node: Any) -> list[int]:
    parents = []
    for name in node.parents:
        parent = names.find(name)
        if parent is None:
            hint = names.suggestion(name)
            raise ModelError(f"{node.name!r} has the unknown parent {name!r}; {hint}", node.name)
        parents.append(parent)
    if len(set(parents)) < len(parents):
        raise ModelError(f"{node.name!r} lists a parent twice: {listed(node.parents)}", node.name)
    return parents


def _table(
    variables: Variables,
    node: Node,
    parents: list[int],
    given: Floats | Mapping[Any, Floats],
    default: Floats | None = None,
) -> Floats:
    """The table as an array, from an array or from rows keyed by the parents' states."""
    states = [variables.states[parent] for parent in parents]
    shape = (*map(len, states), len(node.labels))
    if not isinstance(given, Mapping):
        if given.shape != shape:
            raise ModelError(
                f"the table of {node.name!r} has shape {given.shape}, but needs {shape}: "
                "one axis per parent, in order, then its own",
                node.name,
            )
        return given
    check_table_size(shape, f"the table of {node.name!r}")
    names = [variables.names.values[parent] for parent in parents]
    rows = {}
    for key, row in given.items():
        index = row_index(node, names, states, key)
        if index in rows or row.shape != shape[-1:]:
            fault = "is given twice" if index in rows else f"needs {shape[-1]} numbers"
            raise _row_error(variables, node, parents, index, fault)
        rows[index] = row
    count = math.prod(shape[:-1])
    if default is None and len(rows) < count:
        missing = next(index for index in itertools.count() if index not in rows)
        raise _row_error(variables, node, parents, missing, "is missing")
    return np.array([rows.get(index, default) for index in range(count)]).reshape(shape)


def row_index(node: Any, names: Sequence[Any], states: list[Labels], key: Any) -> int:
    if not isinstance(key, tuple) or (len(states) == 1 and states[0].find(key) is not None):
        key = (key,)
    if len(key) != len(states):
        raise ModelError(
            f"the row {key!r} of {node.name!r} must name one state for each of its "
            f"{len(states)} parents",
            node.name,
        )
    index = 0
    try:
        for name, labels, state in zip(names, states, key, strict=True):
            index = index * len(labels) + labels.state(state, name)
    except EvidenceError as error:
        raise ModelError(f"in the table of {node.name!r}: {error}", node.name) from None
    return index


def _row_error(
    variables: Variables, node: Node, parents: list[int], row: int, fault: str
) -> ModelError:
    setting = np.unravel_index(row, variables.sizes[parents].tolist()) if parents else ()
    given = ", ".join(map(variables.describe, parents, map(int, setting)))
    place = f"the row of {node.name!r} for {given}" if parents else f"the table of {node.name!r}"
    return ModelError(f"{place} {fault}", node.name)


def _resolved(variables: Variables, node: NoisyMax, parents: list[int]) -> NoisyMax:
    """The node with each cause's effect as a checked array."""
    size = len(node.labels)
    lowest = np.eye(size)[0]

    def checked(above: list[int], given: Any) -> Floats:
        table = _table(variables, node, above, given, lowest)
        rows = np.full(table.size // size, size)
        return normalized_rows(
            table.ravel(), rows, lambda row, fault: _row_error(variables, node, above, row, fault)
        ).reshape(table.shape)

    effects = {}
    for parent, (name, effect) in zip(parents, node.causes.items(), strict=True):
        states = variables.states[parent]
        by_position = isinstance(node, NoisyOr) and not isinstance(effect, Mapping)
        if by_position and (len(states) != 2 or looks_reversed(states)):
            raise ModelError(
                f"say which of {listed(states.values)} makes {name!r} a cause of {node.name!r}: "
                "write its strength as {state: strength}",
                node.name,
            )
        effects[name] = checked([parent], effect)
    return NoisyMax(node.name, node.states, effects, checked([], node.leak))


def _add_chain(
    node: NoisyMax,
    variable: int,
    parents: list[int],
    sizes: list[int],
    scopes: list[list[int]],
    tables: list[Floats],
) -> None:
    """Write the node as a chain of links, each the maximum of the last and one more cause."""
    size = len(node.labels)
    scopes[variable], tables[variable] = [variable], node.leak
    for number, (parent, effect) in enumerate(zip(parents, node.causes.values(), strict=True)):
        if number == 0:
            scopes[variable], tables[variable] = [parent, variable], raised_by(node.leak, effect)
            continue
        link = len(sizes)
        sizes.append(size)
        scopes.append([*scopes[variable][:-1], link])
        tables.append(tables[variable])
        scopes[variable], tables[variable] = (
            [link, parent, variable],
            raised_by(np.eye(size), effect),
        )
