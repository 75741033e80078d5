"""Conditional independence in a joint table, and the graphs that a table implies."""

import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import EvidenceError, ModelError, OptionError, TooLargeError
from sepset.core.factor import Factor
from sepset.core.labels import Labels, listed
from sepset.core.statements import Independence
from sepset.core.text import shown
from sepset.models.dag import DAG
from sepset.models.discrete import DiscreteModel
from sepset.models.markov import MarkovNet
from sepset.models.undirected_graph import UndirectedGraph

# Two probabilities count as equal if they differ by at most this share of the larger one. Being
# relative, it means the same for any scale or size of table, and in its rarest cells.
TOLERANCE = 1e-9
MOST_CELLS = 2**22


@dataclass(frozen=True, repr=False)
class IndependenceTest:
    """Whether `statement` holds, which is also its truth value.

    `violation` is the largest |p(a, b | given) - p(a | given) p(b | given)| beyond the tolerance,
    and `worst` is where. If the statement holds, `factors` has f(a, given) and g(b, given), whose
    product is the joint distribution of the three sets.

    >>> round(ss.independent(ss.examples.z18(), "x1", "x3").violation, 4)
    0.0278
    """

    statement: Independence
    holds: bool
    violation: float = 0.0
    worst: dict[Hashable, Hashable] | None = None
    factors: tuple[Factor, Factor] | None = None

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        if self.worst is None:
            return f"{self.statement} holds."
        return (
            f"{self.statement} fails: at {cell_text(self.worst)} the joint probability differs "
            f"from the product by {self.violation:.3g}."
        )


def cell_text(cell: dict[Hashable, Hashable]) -> str:
    return ", ".join(f"{shown(name)}={shown(state)}" for name, state in cell.items())


class Table:
    """A normalised joint table, from a `Factor` or from a model's `variables` (by default, all)."""

    def __init__(
        self, source: Factor | DiscreteModel, tolerance: float, variables: Any = None
    ) -> None:
        if not 0 <= tolerance < 1:
            raise OptionError(f"tolerance must be from 0 to below 1, not {tolerance!r}")
        if isinstance(source, DiscreteModel):
            names = list(source.variables) if variables is None else variables
            _check_size(len(source.states(name)) for name in names)
            source = source.joint(names)
        if not isinstance(source, Factor):
            raise ModelError(
                f"a joint table must be a Factor or a model, not {type(source).__name__}"
            )
        _check_size(source.entries.shape)
        self.names = Labels(source.scope, "the variables")
        self.states = {name: source.states(name) for name in source.scope}
        self.normalized = source.normalize()
        self.probs, self.tolerance = self.normalized.table, tolerance

    def cell(self, axes: Iterable[int], index: Iterable[Any]) -> dict[Hashable, Hashable]:
        names = [self.names.values[axis] for axis in axes]
        return {name: self.states[name][state] for name, state in zip(names, index, strict=True)}

    def marginal(self, axes: Iterable[int], of: Floats | None = None) -> Floats:
        """With the other axes kept, at length 1."""
        rest = tuple(set(range(self.probs.ndim)) - set(axes))
        return (self.probs if of is None else of).sum(rest, keepdims=True)

    def test(self, statement: Independence, with_factors: bool = False) -> IndependenceTest:
        a, b, given = (self.names.select(list(names)) for names in statement)
        joint = self.marginal(a + b + given)
        weight = self.marginal(given, joint)
        joint = joint / np.where(weight > 0, weight, 1)
        first, second = self.marginal(a + given, joint), self.marginal(b + given, joint)
        product = first * second
        gaps = np.abs(joint - product)
        gaps[gaps <= self.tolerance * np.maximum(joint, product) + 1e-300] = 0
        if gaps.any():
            worst, axes = np.unravel_index(gaps.argmax(), gaps.shape), a + b + given
            cell = self.cell(axes, (worst[axis] for axis in axes))
            return IndependenceTest(statement, False, float(gaps.max()), cell)
        if not with_factors:
            return IndependenceTest(statement, True)
        return IndependenceTest(
            statement,
            True,
            factors=(self.factor(a + given, first * weight), self.factor(b + given, second)),
        )

    def factor(self, axes: list[int], values: Floats) -> Factor:
        """A factor over `axes`, in that order, from values whose other axes have length 1."""
        moved = np.moveaxis(values, axes, range(len(axes)))
        scope = [self.names.values[axis] for axis in axes]
        return Factor(scope, moved.reshape(moved.shape[: len(axes)]), states=self.states)


def _check_size(sizes: Iterable[int]) -> None:
    cells = 1
    for count, size in enumerate(sizes, 1):
        cells *= size
        if cells > MOST_CELLS or count > 32:
            raise TooLargeError(
                f"the joint table is too large to enumerate: the limit is {MOST_CELLS:,} cells "
                "and 32 variables; ask the graph instead"
            )


def independent(
    joint: Factor | DiscreteModel, a: Any, b: Any, given: Any = (), *, tolerance: float = TOLERANCE
) -> IndependenceTest:
    """Test whether `a` and `b` are independent given `given`, in a table or in a model.

    >>> ss.independent(ss.examples.z18(), "x1", "x3", given="x2")
    x1 ⊥ x3 | x2 holds.
    >>> ss.independent(ss.examples.z18(), "x1", "x3")
    x1 ⊥ x3 fails: at x1=0, x3=0 the joint probability differs from the product by 0.0278.
    """
    everyone = (
        joint.variables
        if isinstance(joint, DiscreteModel)
        else Table(joint, tolerance).names.values
    )
    names = Labels(everyone, "the variables")
    statement = Independence(
        *(tuple(everyone[v] for v in part) for part in names.disjoint(a, b, given))
    )
    return Table(joint, tolerance, list(itertools.chain(*statement))).test(
        statement, with_factors=True
    )


def minimal_graph(
    joint: Factor | DiscreteModel, *, tolerance: float = TOLERANCE
) -> UndirectedGraph:
    """The one smallest graph over which a strictly positive table factorises.

    >>> ss.minimal_graph(ss.examples.z18())
    UndirectedGraph('x1 - x2; x2 - x3')
    """
    return _minimal_graph(Table(joint, tolerance))


def _minimal_graph(table: Table) -> UndirectedGraph:
    energy, names = table.normalized.energy, table.names.values
    if energy.max() == np.inf:
        zero = table.cell(range(energy.ndim), np.unravel_index(energy.argmax(), energy.shape))
        raise ModelError(
            f"the table is zero at {cell_text(zero)}; without positivity the Hammersley-Clifford "
            "theorem does not hold, and there may be no one minimal graph"
        )

    def interact(first: int, second: int) -> bool:
        """Whether some odds ratio of the two, with the rest held, is not 1."""
        mixed = np.diff(np.diff(energy, axis=first), axis=second)
        return bool((np.abs(mixed) > 4 * table.tolerance + 1e-14 * energy.max()).any())

    pairs = itertools.combinations(range(len(names)), 2)
    return UndirectedGraph([(names[a], names[b]) for a, b in pairs if interact(a, b)], names)


def canonical_markov_net(
    joint: Factor | DiscreteModel, *, tolerance: float = TOLERANCE
) -> MarkovNet:
    """A field on `minimal_graph(joint)` that reproduces a strictly positive table.

    Its energies are the canonical ones of the Hammersley-Clifford theorem: one per clique that
    matters, zero wherever a variable is in its first state.

    >>> [factor.scope for factor in ss.canonical_markov_net(ss.examples.z18()).factors]
    [('x1',), ('x2',), ('x3',), ('x1', 'x2'), ('x2', 'x3')]
    """
    table = Table(joint, tolerance)
    graph, names = _minimal_graph(table), table.names.values
    # After Möbius inversion, a cell holds the energy of the variables not in their first state.
    terms = table.normalized.energy.copy()
    for axis in range(terms.ndim):
        along = np.moveaxis(terms, axis, 0)
        along[1:] -= along[0]
    cliques = {
        subset
        for clique in graph.maximal_cliques()
        for size in range(1, len(clique) + 1)
        for subset in itertools.combinations(table.names.select(list(clique)), size)
    }
    factors = []
    for axes in sorted(cliques, key=lambda axes: (len(axes), axes)):
        energy = terms[tuple(slice(1, None) if axis in axes else 0 for axis in range(terms.ndim))]
        if np.abs(energy).max(initial=0) > tolerance:
            padded = np.pad(energy, [(1, 0)] * len(axes))
            factors.append(Factor([names[axis] for axis in axes], energy=padded))
    return MarkovNet(table.states, factors)


def minimal_dag(
    joint: Factor | DiscreteModel, order: Any = None, *, tolerance: float = TOLERANCE
) -> DAG:
    """A DAG in this `order` over which the table factorises, and from which no arc can go.

    It is the only one if the table is strictly positive.

    >>> ss.minimal_dag(ss.examples.fuel_gauge(), ["G", "B", "F"])
    DAG('G -> B; G -> F; B -> F')
    """
    table = Table(joint, tolerance)
    names = table.names.values
    ordered = list(names) if order is None else [names[v] for v in table.names.select(order)]
    if len(ordered) < len(names):
        raise EvidenceError(f"the order must name every variable: {listed(names)}")
    edges = []
    for place, node in enumerate(ordered):
        parents = ordered[:place]
        dropped: list[Hashable] = []
        for candidate in ordered[:place]:
            rest = [parent for parent in parents if parent != candidate]
            if table.test(Independence((node,), (*dropped, candidate), tuple(rest))):
                parents = rest
                dropped.append(candidate)
        edges += [(parent, node) for parent in parents]
    return DAG(edges, ordered)
