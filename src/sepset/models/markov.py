"""Markov random fields and factor graphs."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from sepset.core.factor import Factor, Factors
from sepset.core.text import brief, counted, table_text
from sepset.models import locality
from sepset.models.discrete import DiscreteModel
from sepset.models.undirected import undirected_network
from sepset.models.undirected_graph import UndirectedGraph


class MarkovNet(DiscreteModel):
    """An undirected model: the product of its factors, divided by their total Z.

    `states` maps each name to its states. For a very large model it may instead be an array of
    sizes, for variables and states that are both numbered from 0.

    >>> ss.MarkovNet(
    ...     {"a": [0, 1], "b": [0, 1], "c": ["low", "high"]},
    ...     [ss.Factor(["a", "b"], [[1, 2], [2, 1]]), ss.Factor(["b", "c"], energy=np.eye(2))],
    ... )
    MarkovNet: 3 variables, 2 factors, 8 table entries
    a  0, 1
    b  0, 1
    c  low, high
    """

    def __init__(
        self, states: Mapping[Any, Any] | NDArray[Any], factors: Iterable[Factor | Factors]
    ) -> None:
        self._network = undirected_network(states, factors)

    @classmethod
    def fit(
        cls,
        graph: Any,
        cases: Any,
        *,
        tied: Any = False,
        method: str = "auto",
        prior: float = 1.0,
        hidden: Mapping[Any, Any] | None = None,
        weights: Any = None,
        states: Mapping[Any, Any] | None = None,
        bins: Any = None,
        keep: Any = (),
        **schedule: Any,
    ) -> "MarkovNet":
        """A field learned from `cases`, with a factor on each maximal clique of `graph`.

        `graph` may also be a list of scopes. `tied` lists groups of scopes that share one table, or
        is True to tie all factors on the same states. `method` is "likelihood", "pseudolikelihood"
        or "auto", which takes the first where exact inference is quick. Each energy has a Gaussian
        prior of variance 100 / `prior`. The other options are those of `BayesNet.fit`.

        >>> cases = ss.examples.z18().sample(20_000, seed=0)
        >>> ss.MarkovNet.fit("x1 - x2 - x3", cases, tied=True).joint(["x1", "x2"]).probs.round(1)
        array([[0.2, 0.3],
               [0.3, 0.2]])
        """
        from sepset.models import fitting

        reading = fitting.Reading(weights, states, bins, keep)
        options = hidden, tied, method, prior, fitting.schedule_of(**schedule)
        return cls._of(*fitting.fit_undirected(graph, cases, reading, *options))

    def refit(
        self,
        cases: Any,
        *,
        method: str = "auto",
        prior: float = 1.0,
        weights: Any = None,
        **schedule: Any,
    ) -> "MarkovNet":
        """These factors, learned anew as by `fit`. Shared tables stay shared, and zeros stay zeros.

        >>> chain = ss.examples.z18()
        >>> chain.refit(chain.sample(100, seed=0)).report.method
        'likelihood'
        """
        from sepset.models import fitting

        options = weights, method, prior, fitting.schedule_of(**schedule)
        return self._of(*fitting.refit_undirected(self._network, cases, *options))

    @property
    def factors(self) -> tuple[Factor, ...]:
        """Copies of the factors, one object each, with the model's states.

        >>> ss.examples.z18().factors[0].scope
        ('x1', 'x2')
        """
        count = self._network.named_scopes.length
        return tuple(locality.named_factor(self._network, factor) for factor in range(count))

    @cached_property
    def graph(self) -> UndirectedGraph:
        """The graph that joins the variables of each factor.

        >>> ss.examples.z18().graph
        UndirectedGraph('x1 - x2; x2 - x3')
        """
        return UndirectedGraph._joining(self._network.variables.names, self._network.named_scopes)

    @property
    def parameter_count(self) -> int:
        """The number of free parameters, counting once what overlapping factors share.

        >>> ss.examples.z18().parameter_count
        5
        """
        return locality.field_parameter_count(self._network)

    def summary(self) -> dict[str, Any]:
        return {**super().summary(), "free_parameters": self.parameter_count}

    def __repr__(self) -> str:
        store = self._network.store
        rows = ((name, brief(self.states(name))) for name in self.variables)
        return (
            f"MarkovNet: {counted(len(self.variables), 'variable')}, "
            f"{counted(len(store), 'factor')}, {len(store.entries):,} table entries\n"
            + table_text(rows, len(self.variables))
        )
