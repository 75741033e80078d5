"""Markov random fields on grids: images, volumes and sequences."""

import math
from collections.abc import Hashable, Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from sepset.approx.ising import as_ising
from sepset.core.arrays import check_table_size
from sepset.core.errors import TooLargeError
from sepset.core.explanation import Explanation, Minimum
from sepset.core.field import Labelling
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.core.options import MAX_MEMORY, check_choice, check_count
from sepset.core.results import Cost, Distribution, Marginals
from sepset.core.text import counted
from sepset.methods import labelling, marginals, most_probable, sampling
from sepset.models.approximating import approximate_result, budget_of
from sepset.models.base import read_targets
from sepset.models.discrete import DiscreteModel
from sepset.models.grid_findings import OUTSIDE
from sepset.models.grid_making import GridMaking
from sepset.models.grid_network import grid_network, least_cost, variable_edges
from sepset.models.locality import from_energies
from sepset.models.undirected_graph import UndirectedGraph

_MOST_PLANNED_CELLS = 20_000


class GridMRF(GridMaking, DiscreteModel):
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

    @cached_property
    def _network(self) -> Network:  # type: ignore[override]
        return grid_network(self._field, self._cells)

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
