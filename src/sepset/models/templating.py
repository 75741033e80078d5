"""Check Gaussian, discrete and Dirichlet nodes and their plates, and make a template of them."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np

from sepset.core.arrays import MOST_ENTRIES, Floats, Lists
from sepset.core.continuous import Categorical, Dirichlet, LinearGaussian, Plate
from sepset.core.errors import EvidenceError, ModelError, TooLargeError
from sepset.core.labels import Labels
from sepset.core.nodes import CPT, PerCopy, PerState
from sepset.core.rows import normalized_rows
from sepset.gaussian.findings import Given
from sepset.gaussian.template import DirichletBlock, DiscreteBlock, GaussianBlock, Template
from sepset.graph.cycles import topological_order
from sepset.models.directed import checked_table, parent_numbers, row_index

_MOST_DEPTH = 16
_ASYMMETRY = 1e-8  # in a correlation, and how far below zero an eigenvalue may be


def flattened(nodes: Iterable[Any], plates: tuple[Plate, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """Each node, with the plates that it is in."""
    if len(plates) > _MOST_DEPTH:
        raise ModelError(f"plates may be nested {_MOST_DEPTH} deep at most")
    for node in nodes:
        if isinstance(node, Plate):
            yield from flattened(node.nodes, (*plates, node))
        elif isinstance(node, LinearGaussian | CPT | Dirichlet | Categorical):
            yield node, plates
        else:
            raise ModelError(
                "a node must be a LinearGaussian, CPT, Dirichlet, Categorical or Plate, not "
                f"{node!r}"
            )


def make_template(declared: Iterable[Any]) -> Template:
    placed = list(flattened(declared))
    if not placed:
        raise ModelError("a model needs at least one variable")
    names = Labels([node.name for node, _ in placed], "the variables")
    plates = {id(plate): plate.name for _, around in placed for plate in around}
    Labels(plates.values(), "the plates")
    parents = [parent_numbers(names, node) for node, _ in placed]
    blocks: list[Any] = [None] * len(placed)
    for b in topological_order(Lists.of(parents), names.values).tolist():
        blocks[b] = _Builder(placed[b], [blocks[p] for p in parents[b]], parents[b]).block()
    if (size := sum(block.count * block.width for block in blocks)) > MOST_ENTRIES:
        raise TooLargeError(f"the model has {size:,} numbers; the limit is {MOST_ENTRIES:,}")
    return Template(blocks, names)


class _Builder:
    def __init__(self, placed: tuple[Any, Any], above: list[Any], numbers: list[int]) -> None:
        node, plates = placed
        self.node, self.above, self.numbers = node, above, tuple(numbers)
        self.plates = tuple(plate.name for plate in plates)
        self.copies = tuple(plate.size for plate in plates)
        self.switches: list[Any] = []
        for parent in above:
            if self.plates[: len(parent.plates)] != parent.plates:
                raise self.error(
                    f"is outside the plate {parent.plates[-1]!r} of its parent {parent.name!r}; "
                    "a parent must be in the same copy, or outside"
                )

    def error(self, fault: str) -> ModelError:
        return ModelError(f"{self.node.name!r} {fault}", self.node.name)

    def block(self) -> Any:
        node, place = self.node, (self.node.name, self.plates, self.copies)
        if isinstance(node, LinearGaussian):
            return self._gaussian(node)
        if isinstance(node, Dirichlet):
            values = self._parameter(node.concentration, "concentration")[:, 0]
            if values.ndim != 2 or not values.shape[1] or (values <= 0).any():
                raise self.error("needs a concentration above 0 for each state")
            return DirichletBlock(*place, values.shape[1:], (), values)
        if isinstance(node, Categorical):
            self._require(self.above, DirichletBlock, "its probabilities must be a Dirichlet node")
            if self.above[0].width != len(node.labels):
                raise self.error(
                    f"has {len(node.labels)} states, but its parent {self.above[0].width}"
                )
            return DiscreteBlock(*place, (), self.numbers, node.labels, None)
        self._require(self.above, DiscreteBlock, "the parents of a discrete node must be discrete")
        return DiscreteBlock(*place, (), self.numbers, node.labels, self._table(node))

    def _require(self, parents: list[Any], kind: type, rule: str) -> None:
        for parent in parents:
            if not isinstance(parent, kind):
                raise self.error(f"has the parent {parent.name!r}, but {rule}")

    def _table(self, node: CPT) -> Floats:
        above = {parent.name: parent.states for parent in self.above}
        if not isinstance(node.table, PerCopy):
            return checked_table(node, above)[None]
        tables, first = self._parameter(node.table, "table")[:, 0], copy(node)
        first.table = np.full(tables.shape[1:], 1 / len(node.labels))
        checked_table(first, above)
        lengths = np.full(tables.size // len(node.labels), len(node.labels))
        rows = normalized_rows(
            tables.ravel(), lengths, lambda _, fault: self.error(f"has a row that {fault}")
        )
        return rows.reshape(tables.shape)

    def _gaussian(self, node: LinearGaussian) -> GaussianBlock:
        count = len(node.coefficients)
        parents, self.switches = self.above[:count], self.above[count:]
        self._require(
            parents,
            GaussianBlock,
            "one with a coefficient must be Gaussian; list a discrete one in discrete_parents",
        )
        self._require(self.switches, DiscreteBlock, "those in discrete_parents must be discrete")
        intercept = self._parameter(node.intercept, "intercept")
        variance = self._parameter(node.variance, "variance")
        slopes = [
            self._parameter(value, f"coefficient of {name!r}")
            for name, value in node.coefficients.items()
        ]
        claims = {"intercept": intercept.shape[2:], "variance": variance.shape[2:3]}
        for parent, slope in zip(parents, slopes, strict=True):
            claims[f"coefficient of {parent.name!r}"] = self._claim(parent, slope.shape[2:])
        event = next((shape for shape in claims.values() if shape), ())
        for what, shape in claims.items():
            if len(shape) > 1 or shape not in ((), event) or shape == (0,):
                raise self.error(
                    f"has the shape {event or '()'}, but its {what} gives it {shape}{self._hint()}"
                )
        width = event[0] if event else 1
        for i, (parent, slope) in enumerate(zip(parents, slopes, strict=True)):
            lead = slope.shape[:2]
            if parent.event and slope.ndim == 2:
                slopes[i] = np.broadcast_to(slope[..., None], (*lead, width))
            elif parent.event and slope.ndim == 3 and width > 1:
                raise self.error(
                    f"is a vector, so the coefficient of {parent.name!r} must be a matrix or a "
                    "number"
                )
            else:
                matrix = slope.reshape(
                    *lead, math.prod(slope.shape[2:]) // parent.width, parent.width
                )
                slopes[i] = matrix if matrix.shape[2] == width else matrix.repeat(width, 2)
        if intercept.ndim == 2:
            intercept = intercept[..., None].repeat(width, 2)
        return GaussianBlock(
            node.name, self.plates, self.copies, event, self.numbers[:count], self.numbers[count:],
            intercept, tuple(slopes), self._checked_variance(variance),
        )  # fmt: skip

    def _hint(self) -> str:
        return "; wrap an array with an entry for each copy in PerCopy" * bool(self.plates)

    def _claim(self, parent: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The node's shape, if a coefficient of this shape gives it one."""
        if not parent.event:
            return shape
        if shape and shape[-1] != parent.width:
            raise self.error(
                f"has a coefficient of shape {shape} for {parent.name!r}, which has "
                f"{parent.width} elements{self._hint()}"
            )
        return shape[:-1] if shape else parent.event

    def _checked_variance(self, variance: Floats) -> Floats:
        if variance.ndim < 4:
            if variance.min(initial=0) < 0:
                raise self.error(f"has the negative variance {variance.min()}")
            return variance if variance.ndim == 3 else variance[..., None]
        if variance.ndim > 4 or variance.shape[2] != variance.shape[3]:
            raise self.error(f"needs a square covariance matrix, not shape {variance.shape[2:]}")
        sds = np.sqrt(np.abs(variance.diagonal(0, 2, 3)))
        scales = sds[..., None] * sds[..., None, :]
        correlations = variance / np.where(scales > 0, scales, 1e-150)
        if np.abs(correlations - correlations.mT).max(initial=0) > _ASYMMETRY:
            raise self.error("has a covariance matrix that is not symmetric")
        if np.linalg.eigvalsh(correlations).min(initial=0) < -_ASYMMETRY:
            raise self.error("has a covariance matrix that is not positive semi-definite")
        return (variance + variance.mT) / 2

    def _parameter(self, value: Any, what: str) -> Floats:
        """With an axis for copies and one for the switches' states."""
        if isinstance(value, PerCopy):
            array = self._by_copy(value.values, what)[:, None]
        elif isinstance(value, PerState | Mapping):
            array = self._by_state(value, what)[None]
        else:
            array = value[None, None]
        if not math.isfinite(array.sum()) and not np.isfinite(array).all():
            raise self.error(f"has a {what} that is not finite")
        return array

    def _by_copy(self, values: Floats, what: str) -> Floats:
        """The first axes are those of all the plates, or that of the one plate of its size."""
        copies, depth = self.copies, len(self.copies)
        if not depth:
            raise self.error(f"has a PerCopy {what}, but is in no plate")
        if values.shape[:depth] != copies:
            if not values.ndim or copies.count(len(values)) != 1:
                raise self.error(
                    f"has a PerCopy {what} of shape {values.shape}, which does not start with "
                    f"{copies}, the size of its plate "
                    f"{self.plates[-1]!r}{' and those around it' * (depth > 1)}"
                )
            lead = [size if size == len(values) else 1 for size in copies]
            values = np.broadcast_to(
                values.reshape(*lead, *values.shape[1:]), copies + values.shape[1:]
            )
        return values.reshape(math.prod(copies), *values.shape[depth:])

    def _by_state(self, value: Any, what: str) -> Floats:
        sizes = tuple(len(switch.states) for switch in self.switches)
        if not sizes:
            raise self.error(f"has a {what} for each state, but no discrete_parents")
        if isinstance(value, PerState):
            if value.values.shape[: len(sizes)] != sizes:
                raise self.error(f"needs a PerState {what} whose shape starts with {sizes}")
            return value.values.reshape(math.prod(sizes), *value.values.shape[len(sizes) :])
        names: list[Hashable] = [switch.name for switch in self.switches]
        states = [switch.states for switch in self.switches]
        rows = {row_index(self.node, names, states, key): row for key, row in value.items()}
        if not len(rows) == len(value) == math.prod(sizes):
            raise self.error(f"needs its {what} once for each of {math.prod(sizes):,} settings")
        try:
            return np.array(np.broadcast_arrays(*(rows[index] for index in range(len(rows)))))
        except ValueError:
            raise self.error(f"has a {what} whose shape differs between states") from None


def node_of(template: Template, b: int) -> Any:
    """The node that would make this block."""
    block = template.blocks[b]
    parents, switches = (
        [template.blocks[p] for p in each]
        for each in (block.parents, getattr(block, "switches", ()))
    )

    def declared(array: Floats, shape: tuple[int, ...]) -> Any:
        if len(array) != 1:
            return PerCopy(array.reshape(block.copies + shape))
        if array.size > math.prod(shape):
            return PerState(array.reshape(*(len(switch.states) for switch in switches), *shape))
        return array.reshape(shape)

    names = [parent.name for parent in parents]
    if isinstance(block, DirichletBlock):
        return Dirichlet(block.name, declared(block.concentration, block.event))
    if isinstance(block, DiscreteBlock):
        if block.table is None:
            return Categorical(block.name, block.states.values, names[0])
        return CPT(block.name, block.states, declared(block.table, block.table.shape[1:]), names)
    slopes = {}
    for parent, slope in zip(parents, block.coefficients, strict=True):
        if slope.ndim == 3 and (slope == slope[..., :1]).all():
            slopes[parent.name] = declared(slope[..., 0], ())
        else:
            matrix = slope if slope.ndim == 4 else slope[..., None] * np.eye(block.width)
            slopes[parent.name] = declared(matrix, block.event + parent.event)
    noise = block.variance.shape[2:] if block.variance.shape[2:] != (1,) else ()
    return LinearGaussian(
        block.name,
        slopes,
        declared(block.intercept, block.event),
        declared(block.variance, noise),
        discrete_parents=[switch.name for switch in switches],
    )


def nodes_of(template: Template, replaced: Mapping[int, Any] | None = None) -> list[Any]:
    """All the nodes, in their plates."""

    def within(members: list[int], depth: int) -> list[Any]:
        groups: dict[Hashable, list[int]] = {}
        for b in members:
            groups.setdefault(template.blocks[b].plates[depth : depth + 1] or b, []).append(b)
        return [
            Plate(key[0], template.blocks[inside[0]].copies[depth], within(inside, depth + 1))
            if isinstance(key, tuple)
            else (replaced or {}).get(inside[0]) or node_of(template, inside[0])
            for key, inside in groups.items()
        ]

    return within(list(range(len(template.blocks))), 0)


def forced_node(template: Template, b: int, given: Given) -> Any:
    """A node without parents that is sure of the block's findings."""
    block, span = template.blocks[b], template.spans[b]
    is_gaussian = isinstance(block, GaussianBlock)
    if np.isnan(given.values[span]).any() if is_gaussian else (given.states[span] < 0).any():
        raise EvidenceError(f"an intervention sets every copy of {block.name!r} to one value")
    wrap: Any = PerCopy if block.plates else np.asarray
    if is_gaussian:
        return LinearGaussian(block.name, None, wrap(given.values[span].reshape(block.shape)), 0)
    rows = np.eye(len(block.states))[given.states[span].reshape(block.shape)]
    return CPT(block.name, block.states, wrap(rows))
