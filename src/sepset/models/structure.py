"""What directed and undirected graphs have in common."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from sepset.core.arrays import Bools, Ints, Lists
from sepset.core.errors import ModelError
from sepset.core.labels import Labels
from sepset.core.options import check_count
from sepset.core.statements import Blanket, Independence, JunctionTree, Names, Separation, Step
from sepset.core.text import MOST_ROWS, shown
from sepset.formats import graph_text
from sepset.graph import cliques, separation
from sepset.graph.elimination import Elimination, Structure
from sepset.graph.ordering import improve_order, quick_order
from sepset.graph.separation import Adjacency, Passage
from sepset.graph.separators import minimal_separators


class Graph(ABC):
    """An immutable graph. Wherever a set of nodes is asked for, one name will do."""

    directed: ClassVar[bool]
    _names: Labels
    _ends: Ints
    _adjacency: Adjacency

    def __init__(self, edges: Any = (), nodes: Iterable[Hashable] = ()) -> None:
        met: Iterable[Hashable] = ()
        if isinstance(edges, str):
            met, edges = graph_text.parse(edges, self.directed)
        elif hasattr(edges, "nodes") and hasattr(edges, "edges"):
            if (
                edges.directed if isinstance(edges, Graph) else edges.is_directed()
            ) != self.directed:
                wanted = "a directed" if self.directed else "an undirected"
                raise ModelError(f"{type(self).__name__} needs {wanted} graph")
            met, edges = edges.nodes, edges.edges if isinstance(edges, Graph) else edges.edges()
        pairs = edges.tolist() if isinstance(edges, np.ndarray) else list(edges)
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ModelError(f"an edge must be a pair of nodes, not {pair!r}")
        ends = list(itertools.chain.from_iterable(pairs))
        try:
            names = Labels(
                dict.fromkeys([*Labels(nodes, "the nodes").values, *met, *ends]), "the nodes"
            )
        except TypeError as error:
            raise ModelError(f"nodes must be labels such as text or numbers: {error}") from None
        self._assemble(
            names, np.fromiter(map(names.positions.__getitem__, ends), np.int64, len(ends))
        )

    @classmethod
    def _of(cls, names: Labels, ends: Ints) -> Self:
        graph = cls.__new__(cls)
        graph._assemble(names, ends)
        return graph

    def _assemble(self, names: Labels, ends: Ints) -> None:
        ends = ends.reshape(-1, 2)
        keys = (ends if self.directed else np.sort(ends)) @ [len(names), 1]
        self._names, self._ends = names, ends[np.sort(np.unique(keys, return_index=True)[1])]
        self._adjacency = self._connect(*self._ends.T)

    @abstractmethod
    def _connect(self, tails: Ints, heads: Ints) -> Adjacency:
        """Check the edges, and list each node's neighbours."""

    @abstractmethod
    def _scopes(self, among: Ints | None = None) -> Lists:
        """The groups that factors join, or those that matter to a question about `among`."""

    @abstractmethod
    def markov_blanket(self, node: Any) -> Blanket: ...

    @abstractmethod
    def local_independences(self) -> list[Independence]: ...

    @abstractmethod
    def pairwise_independences(self) -> list[Independence]: ...

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        """The same nodes and edges as a networkx graph.

        >>> import networkx
        >>> ss.UndirectedGraph.from_networkx(networkx.path_graph(3)).edges
        ((0, 1), (1, 2))
        """
        return cls(graph)

    def to_networkx(self) -> Any:
        """A networkx `DiGraph` or `Graph`. networkx must be installed.

        >>> ss.DAG("a -> c <- b; c -> d").to_networkx().number_of_edges()
        3
        """
        try:
            import networkx
        except ImportError:
            raise ImportError("to_networkx needs networkx: pip install networkx") from None

        graph = networkx.DiGraph() if self.directed else networkx.Graph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.edges)
        return graph

    @property
    def nodes(self) -> Names:
        """The names, in the order first met.

        >>> ss.DAG("a -> c <- b; c -> d").nodes
        ('a', 'c', 'b', 'd')
        """
        return self._names.values

    @cached_property
    def edges(self) -> tuple[tuple[Hashable, Hashable], ...]:
        """Pairs of names; in a DAG, (parent, child).

        >>> ss.DAG("a -> c <- b; c -> d").edges
        (('a', 'c'), ('b', 'c'), ('c', 'd'))
        """
        return tuple(zip(*map(self._named, self._ends.T), strict=True))

    def separated(self, a: Any, b: Any, given: Any = ()) -> bool:
        """Whether `given` blocks every path between `a` and `b`; in a DAG, by d-separation.

        >>> graph = ss.DAG("B -> G <- F")
        >>> graph.separated("B", "F"), graph.separated("B", "F", given=["G"])
        (True, False)
        """
        return separation.separated(self._adjacency, *self._names.disjoint(a, b, given))

    def explain(self, a: Any, b: Any, given: Any = ()) -> Separation:
        """`separated`, with its reason: an open path, or the places that block all paths.

        >>> ss.UndirectedGraph("a - b - c").explain("a", "c", given="b")
        a and c are separated given b: every path between them is blocked.
        b is on the way (a - b - c) and is observed, so it blocks the path.
        """
        sets = self._names.disjoint(a, b, given)
        arrays = [np.array(nodes, np.int64) for nodes in sets]
        path: list[int] = []
        if apart := separation.separated(self._adjacency, *sets):
            passages = separation.blocks(self._adjacency, *arrays)
        else:
            path, passages = separation.open_path(self._adjacency, *arrays)
        statement = Independence(*map(self._named, sets))
        steps = tuple(map(self._step, passages))
        return Separation(
            statement, apart, self.directed, self._named(path), self._picture(path), steps
        )

    def minimal_separators(self, a: Any, b: Any, *, among: Any = None) -> Iterator[Names]:
        """Lazily, each set that separates `a` from `b` and has no node to spare.

        Only nodes `among` are used, if that is given. There are none if `a` and `b` are adjacent.

        >>> list(ss.UndirectedGraph("a - x - y - b").minimal_separators("a", "b"))
        [('x',), ('y',)]
        """
        first, second, _ = (np.array(nodes, np.int64) for nodes in self._names.disjoint(a, b, ()))
        allowed = (
            np.ones(len(self.nodes), bool)
            if among is None
            else self._mask(self._names.select(among))
        )
        return map(
            self._named,
            minimal_separators(self._scopes(np.append(first, second)), first, second, allowed),
        )

    def global_independences(self) -> Iterator[Independence]:
        """Lazily, every separation of one set from another by a third, early nodes first.

        >>> [str(each) for each in ss.DAG("a -> c <- b").global_independences()]
        ['a ⊥ b']
        """
        for count in range(2, len(self.nodes) + 1):
            # Which set each of the first `count` nodes is in. The last of them must be in one.
            for parts in itertools.product(*[(None, 0, 1, 2)] * (count - 1), range(3)):
                if 0 in parts and 1 in parts and parts.index(0) < parts.index(1):
                    sets = [[v for v, part in enumerate(parts) if part == i] for i in range(3)]
                    if separation.separated(self._adjacency, *sets):
                        yield Independence(*map(self._named, sets))

    def junction_tree(self, sizes: Any = 2) -> JunctionTree:
        """The junction tree that inference would find, for variables of these `sizes`.

        `sizes` is a number of states for all nodes, or a mapping with one for each.

        >>> ss.UndirectedGraph("a - b - c").junction_tree().separators
        (('b',),)
        """
        found, edges = cliques.junction_tree(self._elimination(sizes))
        return JunctionTree(tuple(map(self._named, found)), tuple(edges))

    def draw(self, path: Any = None, **options: Any) -> Any:
        """A picture, with the options of a model's `draw`; `evidence` lists the nodes to shade.

        >>> graph = ss.DAG("B -> G <- F")
        >>> _ = graph.draw("path.pdf", highlight=graph.explain("B", "F", given="G"))
        """
        from sepset.models.drawing import picture_of

        return picture_of(self, path, **options)

    def _repr_svg_(self) -> str:
        return self.draw().svg

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __str__(self) -> str:
        """Text that the constructor reads back."""
        return "; ".join(self._statements())

    def __repr__(self) -> str:
        statements = list(itertools.islice(self._statements(), MOST_ROWS + 1))
        statements[MOST_ROWS:] = ["..."] * (len(statements) > MOST_ROWS)
        return f"{type(self).__name__}({'; '.join(statements)!r})"

    def _statements(self) -> Iterator[str]:
        spelled, mark = graph_text.spelled, "->" if self.directed else "-"
        yield from (f"{spelled(tail)} {mark} {spelled(head)}" for tail, head in self.edges)
        yield from map(spelled, self._named(np.flatnonzero(~self._mask(self._ends.ravel()))))

    @cached_property
    def _identity(self) -> tuple[bool, frozenset[Any], frozenset[Any]]:
        edges = self.edges if self.directed else map(frozenset, self.edges)
        return self.directed, frozenset(self.nodes), frozenset(edges)

    def _elimination(self, sizes: Any, search: bool = True) -> Elimination:
        scopes = self._scopes()
        # A variable with one state would be left out of the cliques.
        structure = Structure(
            scopes, np.ones(scopes.length, bool), np.maximum(self._sizes(sizes), 2)
        )
        found = quick_order(structure, limit=math.inf)
        return improve_order(structure, found) if search else found

    def _sizes(self, sizes: Any) -> Ints:
        counts = (
            [sizes.get(node) for node in self.nodes]
            if hasattr(sizes, "get")
            else [sizes] * len(self.nodes)
        )
        return np.array([check_count("a number of states", count) for count in counts], np.int64)

    def _named(self, nodes: Sequence[int] | Ints) -> Names:
        names = self._names.values
        return tuple(
            [names[v] for v in (nodes.tolist() if isinstance(nodes, np.ndarray) else nodes)]
        )

    def _mask(self, nodes: Sequence[int] | Ints) -> Bools:
        mask = np.zeros(len(self.nodes), bool)
        mask[nodes] = True
        return mask

    def _blanket(self, node: int, members: list[int]) -> Blanket:
        named = self._named(sorted(set(members) - {node}))
        blanket = Blanket(named)
        blanket.node, blanket.members = self.nodes[node], named
        return blanket

    def _step(self, passage: Passage) -> Step:
        before, node, after, role, down = passage
        way_down = self._named(down)
        return Step(
            self.nodes[node],
            role,
            self._picture([before, node, after]),
            way_down[-1] if down else None,
            way_down,
        )

    def _picture(self, path: list[int]) -> str:
        words = [shown(self.nodes[node]) for node in path[:1]]
        for node, following in itertools.pairwise(path):
            is_parent = self.directed and node in self._adjacency.parents.at(following)
            words += (
                "->" if is_parent else "<-" if self.directed else "-",
                shown(self.nodes[following]),
            )
        return " ".join(words)
