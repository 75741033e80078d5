"""Number the nodes of a large graph so that neighbours are near each other in memory."""

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Ints, Lists
from sepset.core.jit import at, wide

Numbers = NDArray[np.int32]

FEWEST_NODES = 100_000  # worth numbering; fewer fit in the cache anyway
_GROWTH = 16  # of the clusters, from one pass over the edges to the next
_FEWEST_ON_CYCLES = 0.001


def local_numbers(scopes: Lists, count: int) -> Numbers | None:
    """New numbers for the nodes that scopes of two join, or None if they would not help.

    Clusters are merged along edges up to ever larger sizes, and each keeps its members together.
    """
    sample = np.arange(0, scopes.length, 1 + scopes.length // 1000)
    firsts = scopes.starts[sample[scopes.starts[sample + 1] - scopes.starts[sample] == 2]]
    gaps = np.abs(scopes.items[firsts] - scopes.items[firsts + 1])
    if not len(gaps) or np.median(gaps) < count / _GROWTH:
        return None
    jit.expect(20 * scopes.length)
    leaders, following = np.full(count, -1, np.int32), np.arange(count, dtype=np.int32)
    between, numbers = np.empty((scopes.length, 2), np.int32), np.empty(count, np.int32)
    edges = left = _list_pairs(*scopes, between)
    most = _GROWTH
    while most < count:
        left, most = _merge(between[:left], leaders, following, most), most * _GROWTH
        # Many edges but no short cycles: the graph is like a random one, which no order suits.
        on_cycles = edges - left - np.count_nonzero(leaders >= 0)
        if left > count and on_cycles < _FEWEST_ON_CYCLES * edges:
            return None
    _number(leaders, following, numbers)
    return numbers


@jit.kernel
def _list_pairs(starts: Ints, items: Ints, pairs: Numbers) -> int:
    count = 0
    for scope in range(len(starts) - 1):
        if starts[scope + 1] - starts[scope] == 2:
            pairs[count, 0], pairs[count, 1] = items[starts[scope]], items[starts[scope] + 1]
            count += 1
    return count


@jit.kernel
def _merge(between: Numbers, leaders: Numbers, following: Numbers, most: int) -> int:
    """Keep in `between` the edges that still join two clusters, and return how many they are.

    A cluster's leader holds minus its size, and its members form a ring in `following`.
    """
    left = 0
    for edge in range(len(between)):
        a, b = at(_leader(leaders, between[edge, 0])), at(_leader(leaders, between[edge, 1]))
        if a != b and leaders[a] + leaders[b] >= -most:
            a, b = (b, a) if leaders[a] > leaders[b] else (a, b)
            leaders[a], leaders[b] = leaders[a] + leaders[b], a
            following[a], following[b] = following[b], following[a]
        elif a != b:
            between[at(left), 0], between[at(left), 1] = a, b
            left += 1
    return left


@jit.helper
def _leader(leaders: Numbers, node: int) -> int:
    v = wide(node)
    while leaders[at(v)] >= 0:
        v = wide(leaders[at(v)])
    return v


@jit.kernel
def _number(leaders: Numbers, following: Numbers, numbers: Numbers) -> None:
    count = 0
    for leader in range(len(leaders)):
        v = leader
        for _ in range(-leaders[leader]):
            v = wide(following[at(v)])
            numbers[at(v)] = count
            count += 1
