"""The questions about a model that its graph and local factors answer."""

from typing import Any

import numpy as np

from sepset.core.errors import EvidenceError
from sepset.core.evidence import Findings
from sepset.core.factor import Factor
from sepset.core.labels import listed
from sepset.core.results import Distribution
from sepset.core.statements import Factorization, JunctionTree, Names
from sepset.models import locality
from sepset.models.base import ModelBase
from sepset.models.undirected_graph import FactorGraph


class StructuralQuestions(ModelBase):
    def given_blanket(self, name: Any, states: Findings) -> Distribution:
        """A variable's distribution given its Markov blanket, from its own factors alone.

        So it is quick in a model of any width. `states` may have other variables too.

        >>> ss.examples.z18().given_blanket("x1", {"x2": 0}).probs.round(3)
        array([0.333, 0.667])
        """
        network, given = self._read(states)
        variable, observed = network.variables.names.variable(name), given.observed()
        blanket = self.graph._names.select(list(self.graph.markov_blanket(name).members))
        if missing := [self.variables[v] for v in blanket if v not in observed]:
            raise EvidenceError(
                f"the Markov blanket of {name!r} also needs states for {listed(missing)}"
            )
        probs = locality.from_energies(locality.local_energies(network, variable, observed))
        return Distribution(self.variables[variable], network.variables.states[variable], probs)

    def split_factors(self, a: Any, b: Any, given: Any = ()) -> tuple[list[Factor], list[Factor]]:
        """The model's factors in two groups that share only `given`: one has `a`, the other `b`.

        This is why separation implies independence. A Bayesian network leaves out the nodes that
        are not ancestors of the three sets, as their tables sum to 1.

        >>> [[f.scope for f in side] for side in ss.examples.z18().split_factors("x1", "x3", "x2")]
        [[('x1', 'x2')], [('x2', 'x3')]]
        """
        if not (reason := self.graph.explain(a, b, given)):
            raise EvidenceError(f"the factors do not split, since {reason}")
        sets = (np.array(part, np.int64) for part in self.graph._names.disjoint(a, b, given))
        return locality.split_factors(self._network, *sets)

    def factorization(self) -> Factorization:
        """The joint distribution as a product, in text and in LaTeX.

        >>> print(ss.examples.z18().factorization())
        (1/Z) f1(x1,x2) f2(x2,x3)
        """
        return Factorization._of_scopes(self._named_scopes())

    def factor_graph(self) -> FactorGraph:
        """The bipartite graph of the variables and the model's own factors.

        >>> ss.examples.fuel_gauge().factor_graph().factors
        {'f1': ('B',), 'f2': ('F',), 'f3': ('B', 'F', 'G')}
        """
        return FactorGraph._from_scopes(self.variables, self._named_scopes())

    def junction_tree(self) -> JunctionTree:
        """The junction tree of the whole model, from the search that inference uses.

        >>> ss.examples.asia().junction_tree().width
        2
        """
        return self.graph.junction_tree({name: len(self.states(name)) for name in self.variables})

    def _named_scopes(self) -> list[Names]:
        return list(map(self.graph._named, self._network.named_scopes.as_lists()))
