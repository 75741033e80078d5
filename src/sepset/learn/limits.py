"""What the user already knows of a structure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Lists
from sepset.graph.reach import ancestors
from sepset.learn.scores import Parents


class Limits(NamedTuple):
    """The arrays are indexed by child, then by parent."""

    required: Bools
    forbidden: Bools
    most_parents: int

    @classmethod
    def none(cls, count: int) -> "Limits":
        return cls(np.zeros((count, count), bool), np.zeros((count, count), bool), count)

    def least(self) -> list[Parents]:
        """The required arcs alone."""
        return [tuple(np.flatnonzero(row).tolist()) for row in self.required]

    def joined(self) -> Bools:
        return self.required | self.required.T

    def apart(self) -> Bools:
        return (self.forbidden & self.forbidden.T) | np.eye(len(self.required), dtype=bool)

    def imposed_on(self, proposed: Sequence[Parents]) -> list[Parents]:
        """The required arcs, and as many proposed ones as may join them, either way round."""
        fits = max(map(len, proposed)) <= self.most_parents
        if fits and not (self.required.any() or self.forbidden.any()):
            return list(proposed)
        families = [list(parents) for parents in self.least()]
        arcs = [(parent, child) for child, parents in enumerate(proposed) for parent in parents]
        for parent, child in [*arcs, *(arc[::-1] for arc in arcs)]:
            if not self.forbidden[child, parent] and len(families[child]) < self.most_parents:
                add_unless_cyclic(families, parent, child)
        return [tuple(sorted(parents)) for parents in families]


def add_unless_cyclic(families: list[list[int]], parent: int, child: int) -> None:
    if parent not in families[child] and not is_above(families, child, parent):
        families[child].append(parent)


def is_above(families: Sequence[Sequence[int]], upper: int, lower: int) -> bool:
    return bool(ancestors(Lists.of(families), np.array([lower]))[upper])
