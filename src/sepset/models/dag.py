"""Directed acyclic graphs, and their equivalence classes."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.core.arrays import Bools, Ints, Lists
from sepset.core.statements import Blanket, Factorization, Independence, Names, Verdict, in_words
from sepset.formats.graph_text import spelled
from sepset.graph import equivalence
from sepset.graph.cycles import topological_order
from sepset.graph.reach import ancestors
from sepset.graph.separation import Adjacency
from sepset.models.structure import Graph
from sepset.models.undirected_graph import FactorGraph, UndirectedGraph

Edge = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False, repr=False)
class CPDAG:
    """An equivalence class: `arcs` point this way in all its DAGs, and `undirected` edges vary.

    >>> ss.DAG("a -> c <- b; c -> d; e -> a").cpdag()
    CPDAG('a -> c; b -> c; c -> d; e - a')
    """

    nodes: Names
    arcs: tuple[Edge, ...]
    undirected: tuple[Edge, ...]

    def _identity(self) -> tuple[frozenset[Any], ...]:
        return (
            frozenset(self.nodes),
            frozenset(self.arcs),
            frozenset(map(frozenset, self.undirected)),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CPDAG) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        kinds = {"->": self.arcs, "-": self.undirected}
        edges = [
            f"{spelled(a)} {mark} {spelled(b)}" for mark, pairs in kinds.items() for a, b in pairs
        ]
        return f"CPDAG({'; '.join(edges)!r})"


class DAG(Graph):
    """The structure of a Bayesian network, from (parent, child) pairs, text or a networkx graph.

    Text is chains with arrows, parted by semicolons or lines, or bnlearn's brackets.

    >>> ss.DAG("B -> G <- F") == ss.DAG("B, F -> G") == ss.DAG("[B][F][G|B:F]")
    True
    """

    directed = True

    def _connect(self, tails: Ints, heads: Ints) -> Adjacency:
        count = len(self.nodes)
        parents = Lists.grouping(heads, tails, count)
        self._order = topological_order(parents, self.nodes)
        return Adjacency(Lists.grouping(tails, heads, count), parents)

    def _scopes(self, among: Ints | None = None) -> Lists:
        """Each node after its parents. Only ancestors matter to a question."""
        tails, heads = self._ends.T
        nodes = np.arange(len(self.nodes))
        owners, members = np.append(heads, nodes), np.append(tails, nodes)
        kept = slice(None) if among is None else ancestors(self._adjacency.parents, among)[owners]
        return Lists.grouping(owners[kept], members[kept], len(nodes))

    def parents(self, node: Any) -> Names:
        """The nodes with an arrow to this one.

        >>> ss.DAG("a -> c <- b; c -> d").parents("c")
        ('a', 'b')
        """
        return self._named(self._adjacency.parents.at(self._names.variable(node)))

    def children(self, node: Any) -> Names:
        """The nodes with an arrow from this one.

        >>> ss.DAG("a -> c <- b; c -> d").children("c")
        ('d',)
        """
        return self._named(self._adjacency.children.at(self._names.variable(node)))

    def ancestors(self, nodes: Any) -> Names:
        """The other nodes from which arrows lead to any of these.

        >>> ss.DAG("a -> c <- b; c -> d").ancestors("d")
        ('a', 'c', 'b')
        """
        return self._named(
            np.flatnonzero(self._beyond(self._adjacency.parents, self._names.select(nodes)))
        )

    def descendants(self, nodes: Any) -> Names:
        """The other nodes to which arrows lead from any of these.

        >>> ss.DAG("a -> c <- b; c -> d").descendants("a")
        ('c', 'd')
        """
        return self._named(
            np.flatnonzero(self._beyond(self._adjacency.children, self._names.select(nodes)))
        )

    def topological_order(self) -> Names:
        """The nodes, each after its parents.

        >>> ss.DAG("c <- b <- a").topological_order()
        ('a', 'b', 'c')
        """
        return self._named(self._order)

    def markov_blanket(self, node: Any) -> Blanket:
        """The node's parents, its children, and its children's other parents.

        >>> ss.DAG("a -> c <- b; c -> d").markov_blanket("a").members
        ('c', 'b')
        """
        number = self._names.variable(node)
        children, parents = self._adjacency
        above, below = parents.at(number).tolist(), children.at(number).tolist()
        others = {other for child in below for other in parents.at(child).tolist()} - {number}
        blanket = self._blanket(number, [*above, *below, *others])
        blanket.parents, blanket.children = self._named(above), self._named(below)
        blanket.co_parents = self._named(sorted(others))
        return blanket

    def local_independences(self) -> list[Independence]:
        """Each node is independent of its other non-descendants, given its parents.

        >>> print(*ss.DAG("a -> c <- b; c -> d").local_independences(), sep="; ")
        a ⊥ b; b ⊥ a; d ⊥ {a, b} | c
        """
        statements = []
        for number, node in enumerate(self.nodes):
            excluded = self._beyond(self._adjacency.children, [number])
            excluded[number] = excluded[self._adjacency.parents.at(number)] = True
            if not excluded.all():
                statements.append(
                    Independence(
                        (node,), self._named(np.flatnonzero(~excluded)), self.parents(node)
                    )
                )
        return statements

    def pairwise_independences(self) -> list[Independence]:
        """Each node is independent of each non-descendant but its parents, given all the others.

        >>> print(*ss.DAG("a -> b -> c").pairwise_independences())
        c ⊥ a | b
        """
        return [
            Independence(node, (other,), (*parents, *(each for each in rest if each != other)))
            for node, rest, parents in self.local_independences()
            for other in rest
        ]

    def moral_graph(self) -> UndirectedGraph:
        """The graph without arrows, and with each node's parents joined.

        >>> ss.DAG("B -> G <- F").moral_graph() == ss.UndirectedGraph("B - G - F - B")
        True
        """
        return UndirectedGraph._joining(self._names, self._scopes())

    def skeleton(self) -> UndirectedGraph:
        """The graph without arrows.

        >>> ss.DAG("a -> c <- b; c -> d").skeleton()
        UndirectedGraph('a - c; b - c; c - d')
        """
        return UndirectedGraph._of(self._names, self._ends)

    def factor_graph(self) -> FactorGraph:
        """The factor graph with one factor for each node and its parents.

        >>> ss.DAG("a -> b").factor_graph().factors
        {'f1': ('a',), 'f2': ('a', 'b')}
        """
        return FactorGraph._from_scopes(
            self.nodes, list(map(self._named, self._scopes().as_lists()))
        )

    def factorization(self) -> Factorization:
        """The product of each node's distribution given its parents.

        >>> print(ss.DAG("a -> c <- b; c -> d").factorization())
        p(a) p(c|a,b) p(b) p(d|c)
        """
        return Factorization._of_families(map(self._named, self._scopes().as_lists()))

    def parameter_count(self, sizes: Any = 2) -> int:
        """The free parameters of full tables, with `sizes` states for all nodes or for each.

        >>> ss.DAG("a -> b -> c").parameter_count(3)
        14
        """
        counts = self._sizes(sizes).tolist()
        families = zip(counts, self._adjacency.parents.as_lists(), strict=True)
        return sum(
            (size - 1) * math.prod(counts[parent] for parent in above) for size, above in families
        )

    def v_structures(self) -> list[Names]:
        """Each (a, c, b) with a -> c <- b and no arc between a and b.

        >>> ss.DAG("a -> c <- b; c -> d").v_structures()
        [('a', 'c', 'b')]
        """
        return list(map(self._named, equivalence.v_structures(self._adjacency.parents)))

    def cpdag(self) -> CPDAG:
        """The class of DAGs that have the same independences as this one.

        >>> ss.DAG("a -> b -> c").cpdag()
        CPDAG('a - b; b - c')
        """
        compelled = equivalence.compelled_parents(self._adjacency.parents, self._order)
        kinds: tuple[list[Edge], list[Edge]] = [], []
        for (tail, head), edge in zip(self._ends.tolist(), self.edges, strict=True):
            kinds[tail not in compelled[head]].append(edge)
        return CPDAG(self.nodes, tuple(kinds[0]), tuple(kinds[1]))

    def equivalent(self, other: "DAG") -> bool:
        """Whether the two have the same independences.

        >>> ss.DAG("a -> b -> c").equivalent(ss.DAG("a <- b -> c"))
        True
        """
        return self.cpdag() == DAG(other).cpdag()

    def distance(self, other: Any) -> int:
        """The structural Hamming distance: how many pairs the two classes join differently.

        >>> chain = ss.DAG("a -> b -> c")
        >>> chain.distance("a <- b <- c"), chain.distance("a -> b <- c")
        (0, 2)
        """
        ours, theirs = (
            {*each.arcs, *map(frozenset, each.undirected)}
            for each in (self.cpdag(), other if isinstance(other, CPDAG) else DAG(other).cpdag())
        )
        return len({frozenset(edge) for edge in ours ^ theirs})

    def do(self, nodes: Any) -> "DAG":
        """The graph after an intervention on these nodes: the arcs into them are cut.

        >>> ss.DAG("a -> c <- b; c -> d").do("c")
        DAG('c -> d; a; b')
        """
        return self._without_arcs(1, self._names.select(nodes))

    def adjustment_sets(self, cause: Any, effect: Any, *, among: Any = None) -> Iterator[Names]:
        """Lazily, each minimal set that meets the back-door criterion, from the nodes `among`.

        >>> list(ss.DAG("x <- z -> y; x -> m -> y").adjustment_sets("x", "y"))
        [('z',)]
        """
        causes, _, _ = self._names.disjoint(cause, effect, ())
        allowed = ~self._beyond(self._adjacency.children, causes)
        if among is not None:
            allowed &= self._mask(self._names.select(among))
        candidates = list(self._named(np.flatnonzero(allowed)))
        return self._without_arcs(0, causes).minimal_separators(cause, effect, among=candidates)

    def check_adjustment(self, cause: Any, effect: Any, given: Any = ()) -> Verdict:
        """Whether `given` meets the back-door criterion, and why.

        >>> ss.DAG("x <- z -> y; x -> m -> y").check_adjustment("x", "y", ["z", "m"])
        The back-door criterion fails: m descends from the cause.
        """
        causes, _, adjusted = self._names.disjoint(cause, effect, given)
        below = self._beyond(self._adjacency.children, causes)
        if late := self._named([node for node in adjusted if below[node]]):
            verb = "descends" if len(late) == 1 else "descend"
            return Verdict(
                False,
                f"The back-door criterion fails: {in_words(late)} {verb} from the cause.",
                late,
            )
        back_doors = self._without_arcs(0, causes).explain(cause, effect, given)
        outcome = "holds" if back_doors else "fails"
        reason = f"The back-door criterion {outcome}. Without the arcs out of the cause,\n"
        return Verdict(
            bool(back_doors), f"{reason}{back_doors}", None if back_doors else back_doors
        )

    def _beyond(self, links: Lists, nodes: list[int]) -> Bools:
        found = ancestors(links, np.array(nodes, np.int64))
        found[nodes] = False
        return found

    def _without_arcs(self, end: int, nodes: list[int]) -> "DAG":
        return DAG._of(self._names, self._ends[~self._mask(nodes)[self._ends[:, end]]])
