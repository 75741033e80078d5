"""Gaussian networks in pgmpy's JSON, and mixed ones as exported from bnlearn."""

from typing import Any

import numpy as np

from sepset.core.arrays import frozen_numbers
from sepset.core.continuous import LinearGaussian
from sepset.core.errors import ModelError
from sepset.core.nodes import CPT, PerState

_INTERCEPT = "(Intercept)"


def pgmpy_nodes(content: dict[str, Any]) -> list[Any]:
    """Each number is in a list of its own."""
    nodes = []
    for name in content.get("nodes") or content["cpds"]:
        entry = content["cpds"][name]
        slopes = {
            key: np.squeeze(frozen_numbers(value, f"a coefficient of {name!r}"))
            for key, value in entry["coefficients"].items()
        }
        intercept = slopes.pop(_INTERCEPT, 0.0)
        if set(slopes) != set(entry.get("parents", slopes)):
            raise ModelError(f"{name!r} needs one coefficient for each of its parents", name)
        variance = np.squeeze(frozen_numbers(entry["variance"], f"the variance of {name!r}"))
        nodes.append(LinearGaussian(name, slopes, intercept, variance))
    if {(a, b) for a, b in content.get("arcs", ())} - {
        (p, n.name) for n in nodes for p in n.parents
    }:
        raise ModelError("an arc has no coefficient in its child")
    return nodes


def bnlearn_nodes(content: dict[str, Any]) -> list[Any]:
    """Each node has a row for each setting of its discrete parents, with the first fastest."""
    nodes: list[Any] = []
    for name, entry in content.items():
        switches = entry["discrete_parents"]
        sizes = [len(content[switch]["states"]) for switch in switches]

        def by_state(key: str, entry: Any = entry, sizes: Any = sizes, name: str = name) -> Any:
            rows = frozen_numbers(entry[key], f"the {key} of {name!r}")
            if len(rows) != np.prod(sizes):
                raise ModelError(f"{name!r} needs {np.prod(sizes):.0f} rows of {key}", name)
            rows = rows.reshape((*sizes[::-1], *rows.shape[1:]))
            return np.moveaxis(rows, range(len(sizes)), range(len(sizes))[::-1])

        if entry["type"] == "discrete":
            nodes.append(CPT(name, entry["states"], by_state("probabilities"), switches))
            continue
        wrap: Any = PerState if switches else np.asarray
        intercept, *slopes = map(wrap, np.moveaxis(by_state("coefficients"), -1, 0))
        parents = dict(zip(entry["continuous_parents"], slopes, strict=True))
        nodes.append(
            LinearGaussian(
                name, parents, intercept, wrap(by_state("sd") ** 2), discrete_parents=switches
            )
        )
    return nodes
