"""What Markov-equivalent DAGs have in common."""

import itertools
from collections.abc import Iterator

from sepset.core.arrays import Ints, Lists


def v_structures(parents: Lists) -> Iterator[tuple[int, int, int]]:
    """Each (a, c, b) with a -> c <- b and no arc between a and b."""
    above = [set(members) for members in parents.as_lists()]
    for child, members in enumerate(above):
        for a, b in itertools.combinations(sorted(members), 2):
            if a not in above[b] and b not in above[a]:
                yield a, child, b


def compelled_parents(parents: Lists, order: Ints) -> list[set[int]]:
    """Each node's parents whose arcs point the same way in every equivalent DAG.

    `order` is topological. The method is Chickering's (1995).
    """
    above = [set(members) for members in parents.as_lists()]
    compelled: list[set[int]] = [set() for _ in above]
    for node in order.tolist():
        compelled[node] = compelled_at(node, above, compelled)
    return compelled


def compelled_at(node: int, above: list[set[int]], compelled: list[set[int]]) -> set[int]:
    """The node's compelled parents, given those of its parents."""
    for last in above[node]:
        if above[node] - above[last] == {last} and compelled[last] <= above[node]:
            return compelled[last]
    return above[node]
