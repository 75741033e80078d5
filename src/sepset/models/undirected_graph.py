"""Undirected graphs, and factor graphs as a kind of them."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from sepset.core.arrays import Ints, Lists
from sepset.core.errors import ModelError
from sepset.core.labels import Labels
from sepset.core.statements import Blanket, Factorization, Independence, Names
from sepset.graph.cliques import maximal_cliques
from sepset.graph.separation import Adjacency
from sepset.models.structure import Graph


class UndirectedGraph(Graph):
    """The structure of a Markov field, from pairs, text or a networkx graph.

    >>> graph = ss.UndirectedGraph("a - b - c - a; c - d", nodes=["alone"])
    >>> graph.maximal_cliques()
    [('alone',), ('a', 'b', 'c'), ('c', 'd')]
    """

    directed = False

    @classmethod
    def _joining(cls, names: Labels, scopes: Lists) -> "UndirectedGraph":
        """The graph in which each scope is a clique."""
        return cls._of(names, scopes.pairs())

    def _connect(self, tails: Ints, heads: Ints) -> Adjacency:
        if (tails == heads).any():
            raise ModelError(f"{self.nodes[tails[tails == heads][0]]!r} is joined to itself")
        around = Lists.grouping(np.append(tails, heads), np.append(heads, tails), len(self.nodes))
        return Adjacency(around, around)

    def _scopes(self, among: Ints | None = None) -> Lists:
        return Lists(np.arange(0, self._ends.size + 1, 2), self._ends.ravel())

    def neighbours(self, node: Any) -> Names:
        """The nodes joined to this one.

        >>> ss.UndirectedGraph("a - b - c").neighbours("b")
        ('a', 'c')
        """
        return self.markov_blanket(node).members

    def markov_blanket(self, node: Any) -> Blanket:
        """The node's neighbours.

        >>> ss.UndirectedGraph("a - b - c").markov_blanket("b")
        The Markov blanket of b is a and c.
        """
        number = self._names.variable(node)
        return self._blanket(number, self._adjacency.parents.at(number).tolist())

    def local_independences(self) -> list[Independence]:
        """Each node is independent of the rest, given its neighbours.

        >>> print(*ss.UndirectedGraph("a - b - c").local_independences(), sep="; ")
        a ⊥ c | b; c ⊥ a | b
        """
        statements = []
        for node in self.nodes:
            blanket = self.markov_blanket(node)
            if rest := tuple(
                other for other in self.nodes if other != node and other not in blanket
            ):
                statements.append(Independence((node,), rest, blanket.members))
        return statements

    def pairwise_independences(self) -> list[Independence]:
        """Two nodes with no edge are independent, given all the others.

        >>> print(*ss.UndirectedGraph("a - b - c").pairwise_independences())
        a ⊥ c | b
        """
        return [
            Independence((a,), (b,), tuple(node for node in self.nodes if node not in (a, b)))
            for a, b in itertools.combinations(self.nodes, 2)
            if frozenset((a, b)) not in self._identity[2]
        ]

    def maximal_cliques(self) -> list[Names]:
        """The sets of nodes that are all joined, and to which no node can be added.

        >>> ss.UndirectedGraph("a - b - c").maximal_cliques()
        [('a', 'b'), ('b', 'c')]
        """
        return list(map(self._named, sorted(maximal_cliques(self._adjacency.parents))))

    def is_chordal(self) -> bool:
        """Whether every cycle of four or more nodes has a chord.

        >>> ss.UndirectedGraph("a - b - c - d - a").is_chordal()
        False
        """
        return len(self._elimination(2, search=False).separators.items) == len(self._ends)

    def triangulated(self, sizes: Any = 2) -> "UndirectedGraph":
        """This graph with the edges that `junction_tree` adds to make it chordal.

        >>> len(ss.UndirectedGraph("a - b - c - d - a").triangulated().edges)
        5
        """
        order, separators, _, _ = self._elimination(sizes)
        filled = np.column_stack([order[separators.owners()], separators.items])
        return UndirectedGraph._of(self._names, np.vstack([self._ends, filled]))

    def factor_graph(self) -> "FactorGraph":
        """The factor graph with one factor for each maximal clique.

        >>> ss.UndirectedGraph("a - b - c").factor_graph().factors
        {'f1': ('a', 'b'), 'f2': ('b', 'c')}
        """
        return FactorGraph._from_scopes(self.nodes, self.maximal_cliques())

    def factorization(self) -> Factorization:
        """The product with one factor for each maximal clique.

        >>> print(ss.UndirectedGraph("a - b - c").factorization())
        (1/Z) f1(a,b) f2(b,c)
        """
        return Factorization._of_scopes(self.maximal_cliques())


class FactorGraph(UndirectedGraph):
    """A bipartite graph of `variables` and factors. `factors` maps each factor's node to its scope.

    >>> ss.examples.z18().factor_graph().factors
    {'f1': ('x1', 'x2'), 'f2': ('x2', 'x3')}
    """

    variables: Names
    factors: Mapping[Hashable, Names]

    @classmethod
    def _from_scopes(cls, variables: Names, scopes: list[Names]) -> "FactorGraph":
        prefix, taken = "f", set(variables)
        while any(f"{prefix}{number}" in taken for number in range(1, len(scopes) + 1)):
            prefix += "f"
        factors: dict[Hashable, Names] = {
            f"{prefix}{number}": scope for number, scope in enumerate(scopes, 1)
        }
        edges = [(factor, variable) for factor, scope in factors.items() for variable in scope]
        graph = cls(edges, [*variables, *factors])
        graph.variables, graph.factors = variables, factors
        return graph
