"""Whether a joint table factorises over a graph, and has its three Markov properties."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import ModelError, TooLargeError
from sepset.core.factor import Factor
from sepset.core.labels import listed
from sepset.core.statements import Independence, Verdict
from sepset.graph.reach import DOWN, GO_DOWN, STOP, reach, uniform_moves
from sepset.models.dag import DAG
from sepset.models.discrete import DiscreteModel
from sepset.models.structure import Graph
from sepset.models.undirected_graph import UndirectedGraph
from sepset.tasks.independence import TOLERANCE, Table, cell_text

_MOST_GLOBAL_WORK = 2**30  # separators times cells
_MOST_FIT_ENTRIES = 2**25  # cells times cliques
_HOLDS = Verdict(True, "holds")


@dataclass(frozen=True, repr=False)
class MarkovProperties:
    """Four verdicts, each true or false in an `if`, and each implying the next.

    >>> ss.markov_properties(ss.examples.z18(), ss.UndirectedGraph("x1 - x2 - x3")).global_
    holds
    """

    factorizes: Verdict
    global_: Verdict
    local: Verdict
    pairwise: Verdict

    def __repr__(self) -> str:
        return "\n".join(f"{name.rstrip('_')}: {verdict}" for name, verdict in vars(self).items())


def markov_properties(
    joint: Factor | DiscreteModel, graph: Graph, *, tolerance: float = TOLERANCE
) -> MarkovProperties:
    """Check a table against a DAG or an undirected graph. A failure has a `counterexample`.

    >>> copies = np.zeros((2, 2, 2))
    >>> copies[0, 0, 0] = copies[1, 1, 1] = 0.5
    >>> joint = ss.Factor(["X", "Y", "Z"], copies)
    >>> report = ss.markov_properties(joint, ss.UndirectedGraph("X; Y - Z"))
    >>> bool(report.pairwise), bool(report.local)
    (True, False)
    >>> print(report.local.counterexample.statement)
    X ⊥ {Y, Z}
    """
    table = Table(joint, tolerance)
    if not isinstance(graph, Graph):
        raise ModelError(
            f"the graph must be a DAG or an UndirectedGraph, not {type(graph).__name__}"
        )
    found = [table.names.find(node) for node in graph.nodes]
    if None in found or sorted(found) != list(range(len(table.names))):  # type: ignore[type-var]
        raise ModelError(
            f"the graph's nodes ({listed(graph.nodes)}) must be the table's variables "
            f"({listed(table.names.values)}); give lone nodes as nodes=[...]"
        )
    # A counter-example to one property is one to each stronger property too.
    pairwise = _all_hold(table, graph.pairwise_independences())
    local = pairwise and _all_hold(table, graph.local_independences())
    # The local property implies the others on any DAG (Lauritzen and others, 1990), and on an
    # undirected graph if the table is positive (Hammersley and Clifford).
    if not local or isinstance(graph, DAG) or table.probs.min() > 0:
        return MarkovProperties(local, local, local, pairwise)
    assert isinstance(graph, UndirectedGraph)
    factorizes = _factorizes(table, graph)
    global_ = factorizes or _all_hold(table, _widest_separations(table, graph))
    return MarkovProperties(factorizes, global_, local, pairwise)


def _all_hold(table: Table, statements: Iterable[Independence]) -> Verdict:
    for statement in statements:
        if not (test := table.test(statement)):
            return Verdict(False, str(test), test)
    return _HOLDS


def _widest_separations(table: Table, graph: UndirectedGraph) -> Iterator[Independence]:
    """For each separator, each component against all the others. These imply every separation."""
    count = len(graph.nodes)
    if 2**count * table.probs.size > _MOST_GLOBAL_WORK:
        raise TooLargeError(
            f"the global property of this table with zeros needs all {2**count:,} separators "
            f"tried on its {table.probs.size:,} cells; the limit is {_MOST_GLOBAL_WORK:,} in all"
        )
    for size in range(count - 1):
        for given in itertools.combinations(range(count), size):
            moves = uniform_moves(count, GO_DOWN, STOP)
            moves[[2 * node + DOWN for node in given]] = STOP
            left = ~graph._mask(list(given))
            while True:
                part = left & reach(
                    *graph._adjacency, moves, np.array([left.argmax()]), DOWN
                ).entered(DOWN)
                left &= ~part
                if not left.any():
                    break
                first, second = (graph._named(np.flatnonzero(each)) for each in (part, left))
                yield Independence(first, second, graph._named(given))


def _factorizes(table: Table, graph: UndirectedGraph) -> Verdict:
    """Cliques must explain the zeros, and then the energy elsewhere must be a sum over them."""
    probs = table.probs
    cliques = [table.names.select(list(clique)) for clique in graph.maximal_cliques()]
    unexplained = probs == 0
    for clique in cliques:
        unexplained &= table.marginal(clique) > 0
    if unexplained.any():
        cell = table.cell(range(probs.ndim), np.argwhere(unexplained)[0])
        reason = "its part in each clique also occurs in a positive cell, so no factor can be zero"
        return Verdict(False, f"fails: the table is zero at {cell_text(cell)}, but {reason}.", cell)
    support = np.argwhere(probs > 0)
    misfit = np.abs(_residual(support, table.normalized.energy[probs > 0], cliques, probs.shape))
    if misfit.max() <= probs.ndim * max(table.tolerance, 1e-11):
        return _HOLDS
    cell = table.cell(range(probs.ndim), support[misfit.argmax()])
    reason = f"the best product over the cliques is off by a factor of {np.exp(misfit.max()):.6g}"
    return Verdict(False, f"fails: at {cell_text(cell)} {reason}.", cell)


def _residual(
    cells: np.ndarray, energy: Floats, cliques: list[list[int]], shape: tuple[int, ...]
) -> Floats:
    """What is left of the cells' energies after the least-squares fit of one term per clique."""
    from scipy import sparse
    from scipy.sparse.linalg import lsmr

    if len(cells) * len(cliques) > _MOST_FIT_ENTRIES:
        raise TooLargeError(
            f"fitting {len(cliques):,} cliques to {len(cells):,} cells is over the limit"
        )
    blocks = []
    for clique in cliques:
        setting = np.ravel_multi_index(tuple(cells[:, clique].T), [shape[axis] for axis in clique])
        _, columns, counts = np.unique(setting, return_inverse=True, return_counts=True)
        blocks.append(
            sparse.csr_array((counts[columns] ** -0.5, columns, np.arange(len(cells) + 1)))
        )
    design = sparse.hstack(blocks, format="csr")
    for _ in range(3):  # each round fits what the last one's rounding left
        energy = (
            energy
            - design @ lsmr(design, energy, atol=1e-13, btol=1e-13, conlim=0, maxiter=10_000)[0]
        )
    return energy
