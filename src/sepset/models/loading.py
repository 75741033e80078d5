"""Turn what a reader parsed into a model, with the same checks as a model written in code."""

from os import PathLike
from typing import Any

import numpy as np

from sepset.core.errors import FormatError, ModelError
from sepset.core.network import Network
from sepset.core.nodes import CPT
from sepset.formats import read_model
from sepset.models.bayes import BayesNet
from sepset.models.markov import MarkovNet


def load(path: str | PathLike[str]) -> Any:
    """Read a model from a `.bif` or `.uai` file, gzipped or not.

    >>> ss.examples.asia().save("asia.bif.gz")
    >>> ss.load("asia.bif.gz").states("smoke")
    ('yes', 'no')
    """
    parsed = read_model(path)
    if parsed.network is not None:
        return (parsed.may_be_directed and _as_bayes(parsed.network)) or MarkovNet._of(
            parsed.network
        )
    try:
        if all(isinstance(node, CPT) for node in parsed.nodes):
            return BayesNet(parsed.nodes)
        from sepset.models.gaussian import GaussianNet

        return GaussianNet(parsed.nodes)
    except ModelError as error:
        raise FormatError(f"{path}, line {parsed.line_of(error.variable)}: {error}") from None


def _as_bayes(network: Network) -> BayesNet | None:
    """The network with each factor as the table of its last variable, if that is valid."""
    variables, store = network.variables, network.store
    if len(store) != len(variables) or not store.scopes.lengths().all():
        return None
    nodes = []
    for factor in np.argsort(store.scopes.items[store.scopes.starts[1:] - 1]).tolist():
        *parents, child = store.scopes.at(factor).tolist()
        nodes.append(CPT(child, variables.states[child], store.table(factor), parents))
    try:
        return BayesNet(nodes)
    except ModelError:
        return None
