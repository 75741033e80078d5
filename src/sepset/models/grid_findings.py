"""A grid's cells as variables: their names, and evidence and assignments on them."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepset.core.arrays import Bools, Floats
from sepset.core.errors import EvidenceError, UnknownLabelError
from sepset.core.evidence import read_finding
from sepset.core.field import Field, Labelling, edge_at, head, linked, pair_cost, unary_cost
from sepset.core.labels import Labels
from sepset.core.lattice import Lattice
from sepset.core.variables import Variables

OUTSIDE = -1  # the label of a cell that is outside the mask, or not observed


class Cells:
    """Cells are numbered over the whole lattice; only those inside the mask are variables."""

    def __init__(self, lattice: Lattice, mask: Bools | None, label_count: int) -> None:
        self.lattice = lattice
        self.mask = mask
        self.labels = Labels(range(label_count), "the labels")
        self.count = lattice.size if mask is None else int(np.count_nonzero(mask))

    def names(self) -> tuple[Hashable, ...]:
        shape = self.lattice.shape
        names: Any = range(shape[0]) if len(shape) == 1 else itertools.product(*map(range, shape))
        return tuple(names if self.mask is None else itertools.compress(names, self.mask.flat))

    def variables(self) -> Variables:
        return Variables.numbered(np.full(self.count, len(self.labels)), self.names)

    def number(self, name: Any) -> int:
        try:
            cell = name if isinstance(name, tuple) else (name,)
            number = int(np.ravel_multi_index(cell, self.lattice.shape))
        except (TypeError, ValueError):
            raise UnknownLabelError(
                f"{name!r} is not a cell of a grid of shape {self.lattice.shape}"
            ) from None
        if self.mask is not None and not self.mask.flat[number]:
            raise UnknownLabelError(f"the cell {name!r} is outside the mask")
        return number

    def shaped(self, labels: Labelling) -> Labelling:
        """A solver's labels as an array like the grid."""
        labels = labels.reshape(self.lattice.shape)
        if self.mask is not None:
            labels[~self.mask] = OUTSIDE
        return labels

    def spread(self, values: NDArray[Any], outside: float = 0) -> NDArray[Any]:
        """Values end to end, one or K for each variable, as an array like the grid."""
        is_label = values.dtype.kind == "i"
        shape = self.lattice.shape if is_label else (*self.lattice.shape, len(self.labels))
        if self.mask is None:
            return values.reshape(shape)
        array = np.full(shape, outside, values.dtype)
        array[self.mask] = values if is_label else values.reshape(self.count, -1)
        return array

    def inside(self, by_code: Floats) -> Floats:
        """Of K values for each cell of the lattice, those of the variables."""
        return (
            by_code
            if self.mask is None
            else by_code.reshape(self.mask.size, -1)[self.mask.ravel()].ravel()
        )

    def complete(self, assignment: Any, what: str) -> Labelling:
        """A label for every cell, from an array or a dict; 0 outside the mask."""
        labels, likelihoods = self._read(assignment, what)
        missing = labels == OUTSIDE
        if likelihoods or (missing if self.mask is None else missing & self.mask.ravel()).any():
            raise EvidenceError(
                f"{what} needs a label from 0 to {len(self.labels) - 1} for every cell"
            )
        return np.maximum(labels, 0)

    def given(self, field: Field, evidence: Any) -> Field:
        """The field with the evidence added to its unary costs."""
        if evidence is None:
            return field
        labels, likelihoods = self._read(evidence, "the evidence")
        unary = field.dense_unary()
        for label in range(len(self.labels)):
            np.copyto(unary[:, label], np.inf, where=(labels != label) & (labels != OUTSIDE))
        with np.errstate(divide="ignore"):
            for cell, likelihood in likelihoods.items():
                unary[cell] -= np.log(likelihood)
        return field.with_unary(unary)

    def local_energies(self, field: Field, name: Any, states: Any) -> Floats:
        """The energy of each label at one cell, with its neighbours as in `states`."""
        arcs, costs, cell = field.arcs, field.costs, self.number(name)
        labels = self._read(states, "the states")[0]
        every = range(len(self.labels))
        energies = np.array([unary_cost(costs, cell, label) for label in every])
        for slot in (slot for slot in range(len(arcs.slots)) if linked(arcs, cell, slot)):
            other = head(arcs, cell, slot)
            if labels[other] == OUTSIDE:
                missing = tuple(map(int, np.unravel_index(other, self.lattice.shape)))
                raise EvidenceError(
                    f"the Markov blanket of {name!r} also needs a label at {missing}"
                )
            edge = edge_at(arcs, costs, cell, slot, other)
            with np.errstate(invalid="ignore"):
                energies += [pair_cost(costs, edge, label, labels[other]) for label in every]
        return energies

    def findings(self, evidence: Any) -> Any:
        """The evidence as a mapping by name, as on any other model."""
        if evidence is None or isinstance(evidence, Mapping):
            return evidence
        labels = self._read(evidence, "the evidence")[0].reshape(self.lattice.shape)
        cells = np.argwhere(labels != OUTSIDE).tolist()
        return {tuple(cell) if len(cell) > 1 else cell[0]: labels[tuple(cell)] for cell in cells}

    def _read(self, findings: Any, what: str) -> tuple[Labelling, dict[int, NDArray[Any]]]:
        if not isinstance(findings, Mapping):
            return self.read_array(findings, what), {}
        labels, likelihoods = np.full(self.lattice.size, OUTSIDE, np.int32), {}
        for name, finding in findings.items():
            if isinstance(found := read_finding(name, self.labels, finding), int):
                labels[self.number(name)] = found
            else:
                likelihoods[self.number(name)] = found
        return labels, likelihoods

    def read_array(self, findings: Any, what: str) -> Labelling:
        try:
            values = np.asarray(findings)
        except ValueError:
            values = np.array(None)
        if values.shape != self.lattice.shape or values.dtype.kind not in "biuf":
            raise EvidenceError(
                f"{what} must be a dict, or an array of labels of shape {self.lattice.shape}"
            )
        unseen = np.ma.getmaskarray(findings) | (values != values) | (values == OUTSIDE)
        if self.mask is not None:
            unseen |= ~self.mask
        with np.errstate(invalid="ignore"):
            labels = values.astype(np.int32, order="C")
        wrong = ~unseen & ((labels != values) | (labels < 0) | (labels >= len(self.labels)))
        if wrong.any():
            cell = tuple(np.argwhere(wrong)[0].tolist())
            raise EvidenceError(
                f"{what} has {values[cell]} at {cell}, but labels are 0 to {len(self.labels) - 1}"
            )
        labels[unseen] = OUTSIDE
        return labels.ravel()
