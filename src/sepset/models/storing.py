"""Every kind of model as the parts that sepset's JSON holds, and back through its own checks."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

import sepset
from sepset.core.arrays import Ints, check_table_size
from sepset.core.errors import FormatError
from sepset.core.factor import Factors
from sepset.core.network import Network
from sepset.core.store import FactorStore
from sepset.core.variables import Variables


def parts_of(model: Any) -> tuple[str, dict[str, Any]]:
    kinds = ("BayesNet", "MarkovNet", "GridMRF", "GaussianNet", "Chain", "GaussianField")
    kind = next(each.__name__ for each in type(model).__mro__ if each.__name__ in kinds)
    if kind == "MarkovNet":
        parts = _field_parts(model._network)
    elif kind in ("GridMRF", "GaussianField"):
        parts = model._parts()
    else:
        parts = {"nodes": list(model.nodes)} | (
            {"first": list(model.first)} if kind == "Chain" else {}
        )
    return kind, parts | {
        key: dict(value) for key, value in vars(model._annotations).items() if value
    }


def model_of(parts: dict[str, Any]) -> Any:
    kind = parts["model"]
    model: Any
    if kind == "MarkovNet":
        model = _field_of(parts)
    elif kind in ("GridMRF", "GaussianField"):
        model = getattr(sepset, kind)._of_parts(parts)
    elif kind in ("BayesNet", "GaussianNet"):
        model = getattr(sepset, kind)(parts["nodes"])
    elif kind == "Chain":
        model = sepset.Chain(parts["nodes"], parts["first"])
    else:
        raise FormatError(f"there is no kind of model called {kind!r}")
    return model.annotated(titles=parts.get("titles"), positions=parts.get("positions"))


def _field_parts(network: Network) -> dict[str, Any]:
    """Factors in runs that share a table, or that each have one of the same shape."""
    variables, (store, weights) = network.variables, network.store.unweighted()
    if network.noisy:
        tables = [network.full_table(v) for v in range(len(variables))]
        store = FactorStore.of_potentials(variables.sizes, network.named_scopes, tables)
    groups = []
    for first, last in pairwise(_run_starts(store, weights).tolist()):
        table, shape = store.table_of[first], store.table(first).shape
        is_shared = table == store.table_of[last - 1]
        entries = store.entries[
            store.table_starts[table] : store.table_starts[store.table_of[last - 1] + 1]
        ]
        scopes = store.scopes.items[store.scopes.starts[first] : store.scopes.starts[last]]
        group = {
            "scopes": scopes.reshape(last - first, len(shape)),
            "energy" if store.is_energy[table] else "table": entries.reshape(
                shape if is_shared else (-1, *shape)
            ),
        }
        if weights is not None and (weights[first:last] != 1).any():
            group["weights"] = weights[first:last]
        groups.append(group)
    parts: dict[str, Any] = {"sizes": variables.sizes, "factors": groups}
    labels = [each.values for each in dict.fromkeys(variables.states)]
    is_plain = all(
        type(s) is int and s == i
        for each in (*labels, variables.names.values)
        for i, s in enumerate(each)
    )
    if not is_plain:
        parts |= {
            "names": list(variables.names.values),
            "states": [list(s.values) for s in variables.states],
        }
    return parts


def _run_starts(store: FactorStore, weights: Any) -> Ints:
    tables, arities = store.table_of, store.scopes.lengths()
    is_shared = np.bincount(tables, minlength=1)[tables] > 1
    is_apart = is_shared if weights is None else is_shared | (weights != 1)
    differs = (
        (np.diff(arities) != 0) | (np.diff(store.is_energy[tables]) != 0) | (np.diff(tables) != 1)
    )
    differs |= is_apart[1:] | is_apart[:-1]
    sizes, owners = store.sizes[store.scopes.items], store.scopes.owners()
    unlike = owners[sizes != sizes[np.maximum(np.arange(len(sizes)) - arities[owners], 0)]]
    differs[unlike[unlike > 0] - 1] = True
    return np.unique([0, *(np.flatnonzero(differs & (np.diff(tables) != 0)) + 1), len(tables)])


def _field_of(parts: dict[str, Any]) -> Any:
    check_table_size([parts["sizes"].sum(dtype=float)], "the list of states")
    model = sepset.MarkovNet(parts["sizes"], [Factors(**group) for group in parts["factors"]])
    if "names" not in parts:
        return model
    variables = Variables(parts["names"], parts["states"])
    if not np.array_equal(variables.sizes, parts["sizes"]):
        raise FormatError("the states do not match the sizes")
    return sepset.MarkovNet._of(replace(model._network, variables=variables))
