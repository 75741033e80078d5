"""The ways to make a grid field: from costs, from an image, by fitting, or from a file's parts."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import ModelError
from sepset.core.field import NO_LABELS, Arcs, Field, Labelling, make_costs
from sepset.core.lattice import Lattice
from sepset.models import grid_inputs
from sepset.models.grid_findings import Cells


class GridMaking:
    report: Any = None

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
