"""Turn what a reader parsed into a model, with the same checks as a model written in code."""

from os import PathLike
from typing import Any

import numpy as np

from sepset.core.errors import FormatError, ModelError, TooLargeError
from sepset.core.network import Network
from sepset.core.nodes import CPT, NoisyMax
from sepset.formats import read_model
from sepset.models.bayes import BayesNet
from sepset.models.markov import MarkovNet


def load(path: str | PathLike[str]) -> Any:
    """Read a model from a file, gzipped or not. The suffix names the format.

    They are `.json` (sepset's own, and pgmpy's for Gaussian networks), `.bif`, `.xml` (XMLBIF),
    `.net` (Hugin), `.xdsl` (GeNIe), `.dsc`, `.dne` (Netica), `.uai` and `.fg` (libDAI).

    >>> ss.examples.asia().save("asia.bif.gz")
    >>> ss.load("asia.bif.gz").states("smoke")
    ('yes', 'no')
    """
    parsed = read_model(path)
    if parsed.stored is not None and parsed.source is not None:
        from sepset.formats.json_models import checking
        from sepset.models.storing import model_of

        with checking(parsed.source):
            return model_of(parsed.stored)
    if parsed.network is not None:
        directed = parsed.may_be_directed and _as_bayes(parsed.network)
        return directed or MarkovNet._of(parsed.network)
    try:
        if all(isinstance(node, CPT | NoisyMax) for node in parsed.nodes):
            return BayesNet(parsed.nodes)._noted(parsed.annotations)
        from sepset.models.gaussian import GaussianNet

        return GaussianNet(parsed.nodes)
    except (ModelError, TooLargeError) as error:
        line = parsed.line_of(getattr(error, "variable", None))
        raise FormatError(f"{path}, line {line}: {error}") from None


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
