"""Bayesian networks."""

import math
from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.errors import EvidenceError
from sepset.core.evidence import Findings
from sepset.core.nodes import CPT, NoisyMax
from sepset.core.options import MAX_MEMORY, check_memory
from sepset.core.statements import Factorization
from sepset.core.text import brief, counted, table_text
from sepset.models.dag import DAG
from sepset.models.directed import directed_network
from sepset.models.discrete import DiscreteModel
from sepset.models.markov import MarkovNet

if TYPE_CHECKING:
    import pandas as pd

    from sepset.models.sensitivity import Sensitivity


class BayesNet(DiscreteModel):
    """A directed model: `CPT`, `NoisyOr` and `NoisyMax` nodes, in any order.

    With a `Plate` among them, the result is a `GaussianNet`, whose answers have axes for copies.

    >>> ss.BayesNet([
    ...     ss.CPT("rain", ["no", "yes"], [0.8, 0.2]),
    ...     ss.CPT("wet", ["no", "yes"], [[0.9, 0.1], [0.2, 0.8]], parents=["rain"]),
    ... ])
    BayesNet: 2 variables, 1 arc, 3 free parameters
    rain  no, yes
    wet   no, yes  <- rain
    """

    def __new__(cls, nodes: Any = ()) -> Any:
        if isinstance(nodes, list | tuple) and any(hasattr(node, "nodes") for node in nodes):
            from sepset.models.gaussian import GaussianNet

            return GaussianNet(nodes)
        return super().__new__(cls)

    def __init__(self, nodes: Iterable[CPT | NoisyMax]) -> None:
        self._network = directed_network(nodes)

    @classmethod
    def fit(
        cls,
        graph: Any,
        cases: Any,
        *,
        prior: float = 1.0,
        hidden: Mapping[Any, Any] | None = None,
        weights: Any = None,
        states: Mapping[Any, Any] | None = None,
        bins: Any = None,
        keep: Any = (),
        **schedule: Any,
    ) -> "BayesNet":
        """A network on `graph` with its tables learned from `cases`; see its `.report`.

        Each table has a uniform Dirichlet prior worth `prior` rows; 0 gives maximum likelihood.
        `hidden` maps each node that has no column to its states, or to their number. `weights` is
        a column's name, or a number for each row.

        A column's states are found from its cells, unless `states` declares them. One that looks
        like an id or a measurement is refused, unless it is in `keep` or cut into ranges by `bins`:
        a number of ranges for all measurements, or a dict with a number or the cuts for a column.

        Gaps and hidden nodes are fitted by EM, which takes `restarts` (5 if a node is hidden),
        `seed` (0), `max_iterations` (1000) and `tolerance` (a gain of 1e-9 per row).

        >>> cases = {"rain": ["no", "no", "yes", "No"], "wet": ["no", "yes", "yes", "no"]}
        >>> ss.BayesNet.fit("rain -> wet", cases, prior=0).node("rain").table
        array([0.75, 0.25])
        """
        from sepset.models import fitting

        reading = fitting.Reading(weights, states, bins, keep)
        options = hidden, prior, fitting.schedule_of(**schedule)
        return cls._of(*fitting.fit_directed(graph, cases, reading, *options))

    def refit(
        self, cases: Any, *, prior: float = 1.0, weights: Any = None, **schedule: Any
    ) -> "BayesNet":
        """This network's structure and states, with tables learned anew as by `fit`.

        A variable without a column is hidden, and EM starts from its present tables. Noisy nodes
        stay noisy.

        >>> car = ss.examples.fuel_gauge()
        >>> car.refit(car.sample(10_000, seed=0)).node("B").table.round(1)
        array([0.1, 0.9])
        """
        from sepset.models import fitting

        options = weights, prior, fitting.schedule_of(**schedule)
        return self._of(*fitting.refit_directed(self, cases, *options))._noted(self._annotations)

    @cached_property
    def graph(self) -> DAG:
        """The network's structure.

        >>> ss.examples.fuel_gauge().graph
        DAG('B -> G; F -> G')
        """
        scopes = self._network.named_scopes
        ends = np.column_stack([scopes.items, scopes.owners()])
        return DAG._of(self._network.variables.names, ends[ends[:, 0] != ends[:, 1]])

    def factorization(self) -> Factorization:
        """The joint distribution as a product, in text and in LaTeX.

        >>> print(ss.examples.fuel_gauge().factorization())
        p(B) p(F) p(G|B,F)
        """
        return self.graph.factorization()

    def do(self, settings: Findings) -> "BayesNet":
        """The network after these variables are set by force, which cuts the arcs into them.

        >>> ss.examples.sprinkler().do({"sprinkler": "yes"}).marginals()["rain"]["yes"]
        0.5
        """
        network, given = self._read(settings)
        if given.likelihoods:
            raise EvidenceError("an intervention sets each variable to one state")
        nodes = list(self.nodes)
        for variable, state in given.observed().items():
            states = network.variables.states[variable]
            nodes[variable] = CPT(self.variables[variable], states, np.arange(len(states)) == state)
        return BayesNet(nodes)._noted(self._annotations)

    def parents(self, name: Any) -> tuple[Hashable, ...]:
        """A variable's parents, in the order of its table's axes.

        >>> ss.examples.fuel_gauge().parents("G")
        ('B', 'F')
        """
        variable = self._network.variables.names.variable(name)
        return tuple(self.variables[parent] for parent in self._network.parents(variable))

    def node(self, name: Any) -> CPT | NoisyMax:
        """A copy of a variable's node, with its numbers as arrays.

        >>> ss.examples.fuel_gauge().node("B").table
        array([0.1, 0.9])
        """
        network = self._network
        variable = network.variables.names.variable(name)
        if variable in network.noisy:
            return deepcopy(network.noisy[variable])
        table = network.store.table(variable)
        return CPT(self.variables[variable], self.states(name), table, self.parents(name))

    def table(self, name: Any) -> "pd.DataFrame":
        """A variable's table, with a row for each setting of its parents.

        >>> ss.examples.sprinkler().table("rain")
        rain    yes   no
        cloudy
        yes     0.8  0.2
        no      0.2  0.8
        """
        import pandas as pd

        variable, parents = self._network.variables.names.variable(name), self.parents(name)
        index = (
            pd.MultiIndex.from_product([*map(self.states, parents)], names=parents)
            if parents
            else None
        )
        columns = pd.Index(self.states(name), name=self.variables[variable], tupleize_cols=False)
        return pd.DataFrame(
            self._network.full_table(variable).reshape(-1, len(columns)), index, columns, copy=True
        )

    def sensitivity(
        self,
        target: Any,
        state: Any,
        evidence: Findings | None = None,
        *,
        max_memory: float = MAX_MEMORY,
    ) -> "Sensitivity":
        """The exact derivative of P(`target` = `state` | evidence) for every entry of every table.

        A noisy node counts as its full table. The result lists the entries that matter most, and
        draws them as a tornado plot.

        >>> ss.examples.fuel_gauge().sensitivity("F", "empty", {"G": "empty"}).top(1)[0]["entry"]
        'P(F=empty)'
        """
        from sepset.analysis.derivatives import slopes
        from sepset.models.sensitivity import Sensitivity

        network, model = self._network, self
        if network.noisy:
            model = BayesNet(
                [
                    CPT(n, self.states(n), network.full_table(v), self.parents(n))
                    for v, n in enumerate(self.variables)
                ]
            )
        network, given, number = model._about(target, evidence)
        variables = network.variables
        position = variables.states[number].state(state, target)
        findings = brief([given.describe(variables, v) for v in given.variables().tolist()], 4)
        question = f"P({variables.describe(number, position)}{' | ' * bool(findings)}{findings})"
        found = slopes(
            network, variables.starts[number] + position, given, check_memory(max_memory)
        )
        return Sensitivity(network, found, question)

    @property
    def nodes(self) -> tuple[CPT | NoisyMax, ...]:
        """Copies of all the nodes, from which a changed network can be built.

        >>> ss.examples.fuel_gauge().nodes[0]
        CPT('B', ['flat', 'charged'])
        """
        return tuple(map(self.node, self.variables))

    @property
    def parameter_count(self) -> int:
        """The number of free parameters.

        >>> ss.examples.fuel_gauge().parameter_count
        6
        """
        network = self._network
        sizes = network.variables.sizes.tolist()
        count = 0
        for variable, size in enumerate(sizes):
            if noisy := network.noisy.get(variable):
                # A row that is certain of the lowest level only says that the cause is absent.
                rows = 1 + sum(int((effect[:, 0] < 1).sum()) for effect in noisy.causes.values())
            else:
                rows = math.prod(sizes[parent] for parent in network.parents(variable))
            count += rows * (size - 1)
        return count

    def to_markov_net(self) -> MarkovNet:
        """The same distribution as an undirected model, with one factor per table and Z = 1.

        >>> len(ss.examples.asia().to_markov_net().factors)
        8
        """
        return MarkovNet._of(replace(self._network, directed=False))

    def summary(self) -> dict[str, Any]:
        """The model's kind and size, as `sepset info` prints them.

        >>> ss.examples.asia().summary()["arcs"]
        8
        """
        parents = [len(self._network.parents(v)) for v in range(len(self.variables))]
        return {
            **super().summary(),
            "arcs": sum(parents),
            "most_parents": max(parents),
            "free_parameters": self.parameter_count,
        }

    def __repr__(self) -> str:
        def row(name: Hashable) -> tuple[Hashable, str, str]:
            parents = self.parents(name)
            return name, brief(self.states(name)), f"<- {brief(parents)}" if parents else ""

        facts = self.summary()
        sizes = [counted(facts[f"{noun}s"], noun) for noun in ("variable", "arc")]
        sizes.append(counted(facts["free_parameters"], "free parameter"))
        table = table_text(map(row, self.variables), len(self.variables))
        return f"BayesNet: {', '.join(sizes)}\n{table}"
