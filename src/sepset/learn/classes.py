"""Greedy search over equivalence classes (Chickering, 2002).

A search over DAGs must guess each new arc's direction, and pays for a wrong guess with extra arcs.
This one adds or removes the best arc in any DAG that is equivalent to the present one.
"""

import heapq
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from sepset.core import progress
from sepset.graph.equivalence import compelled_at
from sepset.learn.climb import TIE
from sepset.learn.limits import Limits
from sepset.learn.scores import Parents, Scorer

_MOST_CLIQUES = 256  # of one node's undirected neighbours


def search_classes(scorer: Scorer, limits: Limits, families: Sequence[Parents]) -> list[Parents]:
    """The result respects `limits`, except that an arc may point either way."""
    search = _Search(scorer, limits, families)
    while search.improve():
        pass
    search.orient_by_number()
    return [tuple(sorted(parents)) for parents in search.above]


class _Search:
    """A DAG, its class, and a queue of changes.

    In some DAG of the class, a node's parents are its compelled ones and any clique of its
    undirected neighbours. Each such family waits in the queue with its changes, best last.
    """

    def __init__(self, scorer: Scorer, limits: Limits, families: Sequence[Parents]) -> None:
        self.scorer, self.most = scorer, limits.most_parents
        self.fixed = limits.joined() | limits.apart()
        self.above: list[set[int]] = [set() for _ in families]
        self.below: list[set[int]] = [set() for _ in families]
        self.compelled: list[set[int]] = [set() for _ in families]
        self.beside: list[set[int]] = [set() for _ in families]
        self.versions = [0] * len(families)
        self.queue: list[tuple[float, int, int, Parents, int, list[tuple[float, int]]]] = []
        for node, parents in enumerate(families):
            self._set_parents(node, set(parents))
        self._relabel(range(len(families)))

    def improve(self) -> bool:
        """Go through the queue once. A change that would close a cycle waits for the next time."""
        self._enqueue(range(len(self.above)))
        made = 0
        while self.queue:
            _, node, other, clique, version, changes = heapq.heappop(self.queue)
            if version != self.versions[node]:
                continue
            if other not in clique and other not in self.compelled[node]:
                downstream = self._downstream(node, clique)
                if other in downstream:
                    self._push(node, clique, [c for c in changes if -c[1] not in downstream])
                    continue
            self._orient([*clique, node])
            was_beside = self.beside[node] | self.beside[other]
            self._set_parents(node, self.above[node] ^ {other})
            changed = self._relabel([node, other, *self.below[node]])
            self._enqueue(
                changed | {node, other} | (was_beside & self.beside[node] & self.beside[other])
            )
            made += 1
            progress.report("Searching", made / (made + len(self.above)))
        return made > 0

    def orient_by_number(self) -> None:
        """Choose the class's DAG by the nodes' numbers alone, and not by the way to it."""
        done: set[int] = set()
        for node, beside in enumerate(self.beside):
            if beside and node not in done:
                done |= self._orient([node])

    def _enqueue(self, nodes: Iterable[int]) -> None:
        views = []
        for node in nodes:
            self.versions[node] += 1
            for clique in self._cliques(node):
                views.append((node, clique, tuple(sorted((*self.compelled[node], *clique)))))
        self.scorer.prepare((node, parents) for node, _, parents in views)
        for node, clique, parents in views:
            gains = self.scorer.gains(node, parents)
            others = np.flatnonzero((gains > TIE) > self.fixed[node]).tolist()
            if len(parents) >= self.most:
                others = [other for other in others if other in parents]
            self._push(node, clique, sorted((round(gains.item(v), 5), -v) for v in others))

    def _push(self, node: int, clique: Parents, changes: list[tuple[float, int]]) -> None:
        if changes:
            gain, other = changes[-1]
            heapq.heappush(self.queue, (-gain, node, -other, clique, self.versions[node], changes))

    def _cliques(self, node: int) -> list[Parents]:
        cliques: list[Parents] = [()]
        for other in sorted(self.beside[node]):
            joined = (each for each in cliques if self.beside[other].issuperset(each))
            room = max(1, _MOST_CLIQUES - len(cliques))
            cliques += [(*each, other) for each in itertools.islice(joined, room)]
        return cliques

    def _downstream(self, node: int, clique: Parents) -> set[int]:
        """The node's descendants once it comes straight after the clique."""
        found, fresh = {node, *clique}, {node}
        while fresh:
            fresh = set().union(*[self.below[v] for v in fresh], *[self.beside[v] for v in fresh])
            fresh -= found
            found |= fresh
        return found.difference(clique)

    def _orient(self, firsts: list[int]) -> set[int]:
        """Direct the undirected edges around these nodes, by maximum cardinality search."""
        done: set[int] = set()
        waiting = [(place - 2 * len(self.above), node) for place, node in enumerate(firsts)]
        while waiting:
            _, node = heapq.heappop(waiting)
            if node not in done:
                self._set_parents(node, self.compelled[node] | (self.beside[node] & done))
                done.add(node)
                for other in self.beside[node] - done:
                    heapq.heappush(waiting, (-len(self.beside[other] & done), other))
        return done

    def _set_parents(self, node: int, parents: set[int]) -> None:
        for parent in parents ^ self.above[node]:
            self.below[parent] ^= {node}
        self.above[node] = parents

    def _relabel(self, nodes: Iterable[int]) -> set[int]:
        """Bring the class up to date from these nodes down, and return those that changed."""
        waiting, touched, changed = set(nodes), set(), set()
        while waiting:
            touched.add(node := waiting.pop())
            compelled = compelled_at(node, self.above, self.compelled)
            if compelled != self.compelled[node]:
                self.compelled[node] = compelled
                changed.add(node)
                waiting |= self.below[node]
        for node in touched.union(*(self.above[node] for node in touched)):
            beside = {child for child in self.below[node] if node not in self.compelled[child]}
            beside |= self.above[node] - self.compelled[node]
            if beside != self.beside[node]:
                self.beside[node] = beside
                changed.add(node)
        return changed
