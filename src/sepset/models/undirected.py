"""Build the record of a Markov network from its factors. Every check on them is here."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepset.core.arrays import Ints, Lists, offsets
from sepset.core.errors import ModelError
from sepset.core.factor import Factor, Factors
from sepset.core.labels import listed
from sepset.core.network import Network
from sepset.core.store import FactorStore, WeightedStore
from sepset.core.variables import Variables


def undirected_network(states: Any, declared: Iterable[Factor | Factors]) -> Network:
    variables = _variables(states)
    factors = [declared] if isinstance(declared, Factor | Factors) else list(declared)
    scopes = [_scopes(variables, factor) for factor in factors]

    # Each declaration is a group of factors, which share one table or have one each.
    counts = np.array([len(group) for group in scopes], np.int64)
    arities = np.array([group.shape[1] for group in scopes], np.int64)
    shared = np.array([isinstance(f, Factor) or f.shared for f in factors], bool)
    tables = np.where(shared, 1, counts)
    entries = np.array([factor.entries.size for factor in factors], np.int64)
    firsts, table_of = offsets(counts), offsets(tables)[:-1].repeat(counts)
    for group in np.flatnonzero(~shared):
        table_of[firsts[group] : firsts[group + 1]] += np.arange(counts[group])
    store = FactorStore(
        variables.sizes,
        Lists(offsets(arities.repeat(counts)), np.concatenate([counts[:0], *scopes], axis=None)),
        table_of,
        offsets((entries // np.maximum(tables, 1)).repeat(tables)),
        np.concatenate([np.empty(0), *(factor.entries for factor in factors)], axis=None),
        np.array([factor.is_energy for factor in factors], bool).repeat(tables),
    )
    if any(getattr(factor, "weights", None) is not None for factor in factors):
        weights = np.ones(len(store))
        for factor, first, last in zip(factors, firsts, firsts[1:], strict=False):
            if isinstance(factor, Factors) and factor.weights is not None:
                weights[first:last] = factor.weights
        store = WeightedStore(store, weights)
    return Network(variables, store, False)


def _variables(states: Any) -> Variables:
    if isinstance(states, Mapping):
        return Variables(states, list(states.values()))
    sizes = np.asarray(states if isinstance(states, np.ndarray) else None)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or not len(sizes) or sizes.min() < 1:
        raise ModelError(
            "states must map each variable's name to the list of its states, "
            "or be a NumPy array of the variables' sizes"
        )
    return Variables.numbered(sizes.astype(np.int64))


def _scopes(variables: Variables, factor: Any) -> Ints:
    """The variable numbers of a factor or group, one row per factor, checked against its shape."""
    if isinstance(factor, Factor):
        scope = [_number(variables, name) for name in factor.scope]
        for name, variable in zip(factor.scope, scope, strict=True):
            factor._check_states(name, variables.states[variable])
        _check(variables, scope, factor.entries.shape)
        return np.array([scope], np.int64)
    if not isinstance(factor, Factors):
        raise ModelError(f"a factor must be a Factor or Factors, not {factor!r}")
    scopes = _numbers(variables, factor.scopes)
    shape = factor.entries.shape[0 if factor.shared else 1 :]
    wrong = np.zeros(len(scopes), bool)
    for axis, size in enumerate(shape):
        if (variables.sizes != size).any():
            wrong |= variables.sizes[scopes[:, axis]] != size
        for other in range(axis):
            wrong |= scopes[:, axis] == scopes[:, other]
    if wrong.any():
        _check(variables, scopes[wrong.argmax()].tolist(), shape)
    return scopes


def _check(variables: Variables, scope: list[int], shape: tuple[int, ...]) -> None:
    needed = tuple([len(variables.states[variable]) for variable in scope])
    repeats = len(set(scope)) < len(scope)
    if repeats or needed != shape:
        names = listed([variables.names.values[variable] for variable in scope])
        fault = "names a variable twice" if repeats else f"has shape {shape}, but needs {needed}"
        raise ModelError(f"the factor on ({names}) {fault}")


def _number(variables: Variables, name: Any) -> int:
    variable = variables.names.find(name)
    if variable is None:
        raise ModelError(
            f"a factor names {name!r}, which has no states; {variables.names.suggestion(name)}"
        )
    return variable


def _numbers(variables: Variables, names: NDArray[Any]) -> Ints:
    count = len(variables)
    if (
        names.dtype.kind in "iu"
        and names.min(initial=0) >= 0
        and names.max(initial=0) < count
        and variables.is_numbered
    ):
        return names.astype(np.int64, copy=False)
    numbers = [_number(variables, name) for name in names.ravel().tolist()]
    return np.array(numbers, np.int64).reshape(names.shape)
