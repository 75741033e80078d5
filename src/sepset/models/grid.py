"""Markov random fields on grids: images, volumes and sequences."""

import math
from collections.abc import Hashable, Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.approx.ising import as_ising
from sepset.core.arrays import Bools, Floats, check_table_size
from sepset.core.errors import ModelError, TooLargeError
from sepset.core.explanation import Explanation, Minimum
from sepset.core.field import NO_LABELS, Arcs, Field, Labelling, make_costs
from sepset.core.labels import Labels
from sepset.core.lattice import Lattice
from sepset.core.network import Network
from sepset.core.options import MAX_MEMORY, check_choice, check_count
from sepset.core.results import Cost, Distribution, Marginals
from sepset.core.text import counted
from sepset.methods import labelling, marginals, most_probable, sampling
from sepset.models import grid_inputs
from sepset.models.approximating import approximate_result, budget_of
from sepset.models.base import read_targets
from sepset.models.discrete import DiscreteModel
from sepset.models.grid_findings import OUTSIDE, Cells
from sepset.models.grid_network import grid_network, least_cost, variable_edges
from sepset.models.locality import from_energies
from sepset.models.undirected_graph import UndirectedGraph

_MOST_PLANNED_CELLS = 20_000


class GridMRF(DiscreteModel):
    """An energy on a grid: `unary[cell][label]`, plus `weight * pairwise[a][b]` for each edge.

    `unary` has the shape `(*shape, K)`, in 1, 2 or 3 dimensions. `pairwise` is `(K, K)`, indexed
    by the earlier cell first; by default it is 1 where labels differ (Potts). `weights` is a
    number, or a list with a number or array for each of `directions`, where an array is as large
    as the grid or as its edges in that direction. In 2-D, `neighbours` is 4 or 8. Cells where
    `mask` is false are outside the model.

    Variables are named by their cells, such as `(2, 5)`, and states are 0 to K - 1. Evidence may
    also be an array of labels, with -1, NaN or a masked entry for each cell that is not observed.

    >>> unary = [[[0, 2], [0, 2], [1, 0], [0, 2]]]
    >>> ss.GridMRF(unary, weights=0.8).most_probable()
    Explanation (graphcut): energy 1, optimal
    [[0 0 0 0]]
    """

    def __init__(
        self,
        unary: ArrayLike,
        pairwise: ArrayLike | None = None,
        weights: Any = 1.0,
        *,
        neighbours: int | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        costs = grid_inputs.as_numbers(unary, "unary")
        if not 2 <= costs.ndim <= 4 or not costs.size:
            raise ModelError(f"unary must have the shape (*grid shape, labels), not {costs.shape}")
        lattice = Lattice.of(costs.shape[:-1], neighbours)
        inside = grid_inputs.read_mask(mask, lattice)
        self._assemble(
            lattice, inside, grid_inputs.read_unary(costs, inside), NO_LABELS, pairwise, weights
        )

    @classmethod
    def from_observations(
        cls,
        observed: ArrayLike,
        costs: ArrayLike,
        pairwise: ArrayLike | None = None,
        weights: Any = 1.0,
        *,
        neighbours: int | None = None,
        mask: ArrayLike | None = None,
    ) -> Self:
        """The model whose `unary` is `costs[observed]`, without making that array.

        `observed` holds a whole number per cell, and `costs` a row of K costs for each number.

        >>> model = ss.GridMRF.from_observations([0, 0, 2, 0, 0], 1.5 * (1 - np.eye(3)))
        >>> model.most_probable().assignment.tolist()
        [0, 0, 0, 0, 0]
        """
        lattice = Lattice.of(np.shape(observed), neighbours)
        inside = grid_inputs.read_mask(mask, lattice)
        model = cls.__new__(cls)
        model._assemble(
            lattice, inside, *grid_inputs.read_rows(observed, costs, inside), pairwise, weights
        )
        return model

    @classmethod
    def ising(
        cls,
        noisy: ArrayLike,
        h: float = 0.0,
        beta: Any = 1.0,
        eta: float = 2.1,
        *,
        neighbours: int | None = None,
        mask: ArrayLike | None = None,
    ) -> Self:
        """The energy h Σ x_i - beta Σ x_i x_j - eta Σ x_i y_i, for a binary image y.

        `noisy` may be bool, 0/1, 0/255 or -1/+1. Label 0 stands for x = -1, and label 1 for +1.

        >>> ss.GridMRF.ising([[1, 1, 1], [1, -1, 1], [1, 1, 1]]).most_probable().energy
        -26.7...
        """
        spins = np.array([-1.0, 1.0])
        field, fidelity = (grid_inputs.as_finite(*each) for each in ((h, "h"), (eta, "eta")))
        costs = np.outer(field - fidelity * spins, spins)
        observed, alike = grid_inputs.as_bits(noisy), -np.outer(spins, spins)
        return cls.from_observations(observed, costs, alike, beta, neighbours=neighbours, mask=mask)

    @classmethod
    def fit(
        cls,
        labels: ArrayLike,
        *,
        noise: bool | float = False,
        label_count: int | None = None,
        neighbours: int | None = None,
        mask: ArrayLike | None = None,
        seed: Any = 0,
    ) -> Self:
        """The Ising or Potts field that a grid of `labels` comes from; see its `.report`.

        Cells that were not surveyed are -1, NaN or masked. `noise` is the share of labels that are
        wrong, or True to estimate it. The model has no data term: give it a survey as evidence.

        >>> survey = np.where(np.eye(8), -1, np.arange(8) > 3)
        >>> ss.GridMRF.fit(survey).marginals(evidence=survey).probs[7, 7].round(1)
        array([0., 1.])
        """
        from sepset.models.grid_fitting import fit_grid

        lattice = Lattice.of(np.shape(labels), neighbours)
        inside = grid_inputs.read_mask(mask, lattice)
        report = fit_grid(labels, label_count, lattice, inside, noise, seed)
        alike, rows = 1 - np.eye(len(report.field)), np.zeros(lattice.shape, np.uint8)
        model = cls.from_observations(
            rows, [report.field], 2 * report.beta * alike, neighbours=neighbours, mask=mask
        )
        model.report = report
        return model

    def refit(self, labels: ArrayLike, *, noise: bool | float = False, seed: Any = 0) -> Self:
        """`fit`, with this grid's number of labels, neighbours and mask.

        >>> stripes = np.arange(400).reshape(20, 20) // 100 % 2
        >>> ss.GridMRF(np.zeros((20, 20, 2))).refit(stripes).report.beta > 1
        True
        """
        return self.fit(
            labels,
            noise=noise,
            label_count=self._field.label_count,
            neighbours=2 * len(self.directions),
            mask=self._cells.mask,
            seed=seed,
        )

    @staticmethod
    def contrast_weights(
        image: ArrayLike,
        strength: float = 1.0,
        *,
        sigma: float | None = None,
        neighbours: int | None = None,
        channel_axis: int | None = None,
    ) -> list[Floats]:
        """Weights that let labels change where the image does: one array per direction.

        An edge across a difference d gets `strength * exp(-d² / 2 sigma²)`, divided by its length.
        By default sigma² is the mean of d². Give `channel_axis=-1` for a colour image.

        >>> [w.round(2).tolist() for w in ss.GridMRF.contrast_weights([0, 0, 9, 9])]
        [[1.0, 0.22, 1.0]]
        """
        return grid_inputs.contrast_weights(image, strength, sigma, neighbours, channel_axis)

    def _assemble(
        self,
        lattice: Lattice,
        mask: Bools | None,
        unary: Floats,
        rows: Labelling,
        pairwise: Any,
        weights: Any,
    ) -> None:
        table = grid_inputs.read_pairwise(pairwise, unary.shape[1])
        by_edge, least = grid_inputs.read_weights(weights, lattice, mask, table)
        arcs = Arcs((0,) * 2 * len(lattice.directions), lattice.steps(), lattice.links(mask))
        self._cells = Cells(lattice, mask, unary.shape[1])
        self._field = Field(
            arcs, make_costs(unary, table[None], by_edge, rows), lattice.size, 0.0, least
        )

    @cached_property
    def _network(self) -> Network:  # type: ignore[override]
        return grid_network(self._field, self._cells)

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid's shape, without the labels.

        >>> ss.GridMRF(np.zeros((1, 3, 2))).shape
        (1, 3)
        """
        return self._cells.lattice.shape

    @property
    def directions(self) -> tuple[tuple[int, ...], ...]:
        """The step along each kind of edge, in the order that `weights` takes.

        >>> ss.GridMRF(np.zeros((3, 3, 2)), neighbours=8).directions
        ((1, 0), (0, 1), (1, 1), (1, -1))
        """
        return self._cells.lattice.directions

    @cached_property
    def variables(self) -> tuple[Hashable, ...]:
        """The cells inside the mask, in C order.

        >>> ss.GridMRF(np.zeros((1, 3, 2))).variables
        ((0, 0), (0, 1), (0, 2))
        """
        return self._cells.names()

    @cached_property
    def graph(self) -> UndirectedGraph:
        """The cells, joined to their neighbours.

        >>> ss.GridMRF(np.zeros((1, 3, 2))).graph.neighbours((0, 1))
        ((0, 0), (0, 2))
        """
        return UndirectedGraph._of(
            Labels(self.variables, "the cells"), variable_edges(self._field, self._cells)[0]
        )

    @property
    def parameter_count(self) -> int:
        """The number of free parameters of a field with any costs on this grid.

        >>> ss.GridMRF(np.zeros((1, 3, 2))).parameter_count
        5
        """
        free = self._field.label_count - 1
        return self._cells.count * free + len(self._field.edges()[0]) * free**2

    def given_blanket(self, name: Any, states: Any) -> Distribution:
        """A cell's distribution given its neighbours' labels, from an array or a dict.

        >>> ss.GridMRF(np.zeros((1, 3, 2))).given_blanket((0, 1), [[1, -1, 1]]).probs.round(2)
        array([0.12, 0.88])
        """
        energies = self._cells.local_energies(self._field, name, states)
        return Distribution(name, self._cells.labels, from_energies(energies))

    def states(self, name: Any) -> tuple[Hashable, ...]:
        self._cells.number(name)
        return self._cells.labels.values

    def marginals(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        method: str = "auto",
        max_memory: float = MAX_MEMORY,
        **options: Any,
    ) -> Marginals:
        """Each cell's distribution. `.probs` has the shape `(*shape, K)`, with 0 outside the mask.

        The methods and options are those of `MarkovNet.marginals`, but the default is "auto".

        >>> ss.GridMRF(np.zeros((1, 2, 2))).marginals(evidence={(0, 0): 1}).probs.round(2)
        array([[[0.  , 1.  ],
                [0.27, 0.73]]])
        """
        cells, budget = self._cells, budget_of(max_memory, **options)
        found = None
        result: Marginals | None = None
        if method != "exact" and not (method == "auto" and self._may_fit(evidence, max_memory)):
            # Cells outside the mask are free in the field, and must not count towards Z.
            spare = (self._field.size - cells.count) * math.log(self._field.label_count)
            field = cells.given(self._field, evidence)._replace(constant=spare)
            found = marginals.on_field(field, method, budget)
        if found is not None:
            named = cells.variables()
            targets = None if variables is None else read_targets(named.names, variables)
            found = marginals.select(found, cells.inside)
            result = approximate_result(found, named, targets, self, copy(evidence), max_memory)
        result = result or super().marginals(
            variables, evidence, method=method, max_memory=max_memory, **options
        )
        if variables is None:
            result._arrange = cells.spread
        return result

    def sample_batches(
        self,
        n: int,
        evidence: Any = None,
        seed: Any = None,
        *,
        method: str = "auto",
        max_memory: float = MAX_MEMORY,
        rows: int | None = None,
    ) -> Iterator[Labelling]:
        """`sample` in batches of `rows`, to bound memory.

        >>> [batch.shape for batch in ss.GridMRF(np.zeros((1, 3, 2))).sample_batches(3, rows=2)]
        [(2, 1, 3), (1, 1, 3)]
        """
        check_choice("method", method, sampling.METHODS)
        cells, budget = self._cells, budget_of(max_memory, seed=seed)
        n = check_count("n", n)
        step = max(1, 2**22 // self._field.size) if rows is None else check_count("rows", rows)
        check_table_size((min(n, step), self._field.size), "the samples")
        field = cells.given(self._field, evidence)
        by_chains = method == "gibbs" or (
            method == "auto" and not self._may_fit(evidence, max_memory)
        )
        if by_chains and (form := as_ising(field)):
            draw = sampling.from_chains(marginals.ising_chains(field, form, budget))
            arrange = cells.shaped
        else:
            network, given = self._read(evidence, exact=method == "exact")
            _, draw = sampling.sampler(network, given, method, budget)
            arrange = partial(cells.spread, outside=OUTSIDE)
        for first in range(0, n, step):
            yield np.array(
                [arrange(states) for states in draw(first, min(step, n - first)).T], np.int32
            )

    def sample(
        self,
        n: int,
        evidence: Any = None,
        seed: Any = None,
        *,
        method: str = "auto",
        max_memory: float = MAX_MEMORY,
    ) -> Labelling:
        """`n` labellings, in an array of shape `(n, *shape)`; by Markov chains on a wide grid.

        >>> ss.GridMRF(np.zeros((4, 5, 3))).sample(2, seed=0).shape
        (2, 4, 5)
        """
        return super().sample(n, evidence, seed, method=method, max_memory=max_memory)

    def energy(self, assignment: Any) -> float:
        """The energy of an array of labels, or of a dict with a label for each cell.

        >>> ss.GridMRF(np.zeros((1, 3, 2))).energy([[0, 1, 0]])
        2.0
        """
        return self._field.energy(self._cells.complete(assignment, "the assignment"))

    def most_probable(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        method: str = "auto",
        start: Any = None,
        time_limit: float | None = None,
        max_memory: float = MAX_MEMORY,
        seed: Any = 0,
    ) -> Explanation:
        """The labelling of least energy, as an array with -1 outside the mask.

        The methods are those of `MarkovNet.most_probable`, but the default is "auto".

        >>> model = ss.GridMRF(np.zeros((2, 3, 4)))
        >>> model.most_probable(evidence={(0, 0): 3}, method="expansion").assignment.tolist()
        [[3, 3, 3], [3, 3, 3]]
        """
        check_choice("method", method, most_probable.METHODS)
        budget = budget_of(max_memory, time_limit, seed)
        has_time = budget.deadline.is_set and budget.affords_buckets(self._cells.count)
        searches = method == "auto" and has_time
        if method in ("exact", "bp") or variables is not None or searches:
            first = None if start is None else self._cells.findings(start)
            return super().most_probable(
                variables,
                evidence,
                method=method,
                start=first,
                time_limit=time_limit,
                max_memory=max_memory,
                seed=seed,
            )
        field = self._cells.given(self._field, evidence)
        labels = None if start is None else self._cells.complete(start, "start")
        if (
            method == "auto"
            and not labelling.one_cut_solves(field)
            and self._may_fit(evidence, max_memory)
        ):
            network, given = self._read(evidence, exact=False)
            if found := most_probable.exact_if_it_fits(network, given, budget):
                return self._explanation(found)
        found = labelling.minimize(field, method, labels, max_memory, budget.deadline)
        return _on_grid(found, self._cells.shaped(found.descent.labels))

    def cost(self, variables: Any = None, evidence: Any = None) -> Cost:
        return self._least_cost(evidence) or super().cost(variables, evidence)

    def summary(self) -> dict[str, Any]:
        return {
            "model": "GridMRF",
            "shape": self.shape,
            "variables": self._cells.count,
            "labels": self._field.label_count,
            "neighbours": 2 * len(self.directions),
        }

    def __repr__(self) -> str:
        facts = self.summary()
        inside = "" if self._cells.mask is None else f" ({facts['variables']:,} inside the mask)"
        return (
            f"GridMRF: {' x '.join(map(str, self.shape))} cells{inside}, "
            f"{counted(facts['labels'], 'label')}, {facts['neighbours']} neighbours"
        )

    def _parts(self) -> dict[str, Any]:
        """The arguments that would make this model again."""
        costs, shape = self._field.costs, self.shape
        weights = costs.weights.reshape((len(costs.weights), *shape * (costs.weights.shape[1] > 1)))
        own = (
            {"observed": costs.rows.reshape(shape), "costs": costs.unary[:-1]}
            if len(costs.rows)
            else {"unary": costs.unary.reshape(*shape, -1)}
        )
        return own | {"pairwise": costs.tables[0], "weights": weights, "mask": self._cells.mask}

    @classmethod
    def _of_parts(cls, parts: dict[str, Any]) -> Self:
        own = [parts["unary"]] if "unary" in parts else [parts["observed"], parts["costs"]]
        make: Any = cls if "unary" in parts else cls.from_observations
        weights = list(parts["weights"])
        return make(
            *own, parts["pairwise"], weights, neighbours=2 * len(weights), mask=parts["mask"]
        )

    def _least_cost(self, evidence: Any) -> Cost | None:
        """A cost so large that planning would only waste time; None if planning is worthwhile."""
        if self._cells.count <= _MOST_PLANNED_CELLS:
            return None
        cost = least_cost(self._cells.given(self._field, evidence), self._cells)
        return cost if cost.cells > 1e15 else None

    def _may_fit(self, evidence: Any, max_memory: float) -> bool:
        return least_cost(self._cells.given(self._field, evidence), self._cells).bytes <= max_memory

    def _read(self, evidence: Any, exact: bool = True) -> Any:
        if exact and (cost := self._least_cost(evidence)):
            raise TooLargeError(
                f"an exact answer on this grid needs {cost}; "
                "approximate with method='auto', or with log_partition_bounds"
            )
        return super()._read(self._cells.findings(evidence))

    def _explanation(self, found: Minimum) -> Explanation:
        return _on_grid(found, self._cells.spread(found.descent.labels.astype(np.int32), OUTSIDE))


def _on_grid(found: Minimum, labels: Labelling) -> Explanation:
    return Explanation(found._replace(descent=found.descent._replace(labels=labels)), np.asarray)
