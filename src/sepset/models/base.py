"""What every question about a discrete model starts from: its variables, graph and evidence."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, Self

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.errors import EvidenceError
from sepset.core.evidence import Evidence, Findings, read_evidence
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.models.structure import Graph


def read_targets(among: Labels, variables: Any) -> Ints:
    """The numbers of the variables that a question is about."""
    if isinstance(variables, dict):
        raise EvidenceError("the first argument names variables; pass findings as evidence=...")
    chosen = among.select(variables)
    if not chosen:
        raise EvidenceError("name at least one variable, or pass None for all of them")
    return np.array(chosen, np.int64)


class ModelBase(ABC):
    _network: Network
    report: Any = None  # of a fitted model, how it was fitted

    @classmethod
    def _of(cls, network: Network, report: Any = None) -> Self:
        model = cls.__new__(cls)
        model._network, model.report = network, report
        return model

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The variables' names.

        >>> ss.examples.fuel_gauge().variables
        ('B', 'F', 'G')
        """
        return self._network.variables.names.values

    def states(self, name: Any) -> tuple[Hashable, ...]:
        """A variable's states.

        >>> ss.examples.fuel_gauge().states("B")
        ('flat', 'charged')
        """
        variables = self._network.variables
        return variables.states[variables.names.variable(name)].values

    @property
    @abstractmethod
    def graph(self) -> Graph:
        """The model's structure."""

    def _targets(self, variables: Any) -> Ints:
        return read_targets(self._network.variables.names, variables)

    def _read(self, evidence: Findings | None, exact: bool = True) -> tuple[Network, Evidence]:
        return self._network, read_evidence(self._network, evidence)
