"""The graph of a model with plates, which can tell one copy from another."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from sepset.core.arrays import check_table_size
from sepset.core.normals import element_name
from sepset.core.statements import Separation
from sepset.models.dag import DAG
from sepset.models.gaussian_findings import check_index, is_copy, locate

Copy = tuple[int, tuple[int, ...]]
_SPARE_COPIES = 2  # stand for all those that a question does not name


class PlateGraph(DAG):
    """A DAG with each node once. In a separation, "x" means all its copies, and "x[2]" one.

    `plates` maps each node to the names of its plates, outermost first, and `sizes` those to
    their sizes.

    >>> graph = ss.examples.unknown_mean(10).graph
    >>> graph.separated("x[0]", "x[1]"), graph.separated("x[0]", "x[1]", given="mu")
    (False, True)
    """

    plates: Mapping[Hashable, tuple[Hashable, ...]]
    sizes: Mapping[Hashable, int]

    def separated(self, a: Any, b: Any, given: Any = ()) -> bool:
        graph, sets = self._grounded(a, b, given)
        return graph.separated(*sets)

    def explain(self, a: Any, b: Any, given: Any = ()) -> Separation:
        graph, sets = self._grounded(a, b, given)
        return graph.explain(*sets)

    def unrolled(self) -> DAG:
        """The graph with a node for every copy.

        >>> ss.examples.unknown_mean(2).graph.unrolled()
        DAG('mu -> "x[0]"; mu -> "x[1]"')
        """
        return self._with_copies({plate: range(size) for plate, size in self.sizes.items()})[0]

    def _grounded(self, *sets: Any) -> tuple[DAG, list[list[Hashable]]]:
        named = [[self._copy(name) for name in self._several(each)] for each in sets]
        kept: dict[Hashable, set[int]] = {plate: set() for plate in self.sizes}
        for node, index in itertools.chain(*named):
            for plate, number in zip(self.plates[self.nodes[node]], index, strict=False):
                kept[plate].add(number)
        for plate, numbers in kept.items():
            spare = (n for n in range(self.sizes[plate]) if n not in numbers)
            numbers.update(list(itertools.islice(spare, _SPARE_COPIES)))
        graph, copies = self._with_copies({plate: sorted(each) for plate, each in kept.items()})
        return graph, [
            [
                element_name(self.nodes[node], each)
                for node, index in members
                for each in copies[node]
                if each[: len(index)] == index
            ]
            for members in named
        ]

    def _several(self, names: Any) -> list[Any]:
        is_one = isinstance(names, str) or not isinstance(names, Iterable) or is_copy(names)
        return [] if names is None else [names] if is_one else list(names)

    def _copy(self, name: Any) -> Copy:
        node, index = locate(self._names, name)
        check_index(
            self.nodes[node], index, tuple(self.sizes[p] for p in self.plates[self.nodes[node]])
        )
        return node, index

    def _with_copies(self, kept: Mapping[Hashable, Any]) -> tuple[DAG, list[list[tuple[int, ...]]]]:
        copies = []
        for node in self.nodes:
            check_table_size([32, *(len(kept[plate]) for plate in self.plates[node])], "the graph")
            copies.append(list(itertools.product(*(kept[plate] for plate in self.plates[node]))))
        edges = [
            (element_name(parent, index[: len(self.plates[parent])]), element_name(child, index))
            for parent, child in self.edges
            for index in copies[self._names.variable(child)]
        ]
        nodes = [
            element_name(n, index)
            for n, each in zip(self.nodes, copies, strict=True)
            for index in each
        ]
        return DAG(edges, nodes), copies
