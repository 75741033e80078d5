"""What `most_probable` returns, and what its solvers hand back."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.core.arrays import Bools
from sepset.core.html import table_html
from sepset.core.text import table_text

if TYPE_CHECKING:
    import pandas as pd


class Descent(NamedTuple):
    """A solver's labels, its energy at the start and after each round, and whether it ended."""

    labels: NDArray[Any]
    energies: list[float]
    converged: bool


class Minimum(NamedTuple):
    """What a method found. The bound may be a function, if it takes time to work out."""

    method: str
    descent: Descent
    lower_bound: float | Callable[[], float]
    certain: Bools | None = None

    @property
    def energy(self) -> float:
        return self.descent.energies[-1]

    def bound(self) -> float:
        return self.lower_bound() if callable(self.lower_bound) else self.lower_bound


def proves_optimal(energies: Sequence[float], lower_bound: float) -> bool:
    """Whether the last energy meets the bound, but for rounding. The first shows their scale."""
    scale = max(abs(energies[-1]), min(abs(energies[0]), 1.0))
    return bool(energies[-1] - lower_bound <= 1e-13 * scale < np.inf)


class Explanation:
    """An assignment, its `energy`, and how it was found.

    `energies` is the energy at the start and after each sweep or cycle. `converged` is false if
    a limit stopped the method early.

    >>> ss.examples.fuel_gauge().most_probable(evidence={"G": "empty"})
    Explanation (exact): energy 1.82016, optimal
    B  charged
    F  full
    G  empty
    """

    def __init__(self, found: Minimum, labelled: Callable[[NDArray[Any]], Any]) -> None:
        self._found = found
        self._labelled = labelled
        self.method = found.method
        self.energy = float(found.energy)
        self.energies: Sequence[float] = tuple(found.descent.energies)
        self.converged = found.descent.converged

    @cached_property
    def assignment(self) -> Any:
        """A dict from names to states, with the evidence included; on a grid, an array.

        >>> ss.examples.fuel_gauge().most_probable().assignment
        {'B': 'charged', 'F': 'full', 'G': 'full'}
        """
        return self._labelled(self._found.descent.labels)

    @property
    def positions(self) -> NDArray[Any]:
        """Each variable's state as its position among its states, in the model's order.

        A variable that was summed out has -1.

        >>> ss.examples.fuel_gauge().most_probable().positions.tolist()
        [1, 1, 1]
        """
        return self._found.descent.labels

    @cached_property
    def lower_bound(self) -> float:
        """No assignment has a lower energy.

        >>> round(ss.examples.fuel_gauge().most_probable().lower_bound, 3)
        0.434
        """
        return min(float(self._found.bound()), self.energy)

    @property
    def optimal(self) -> bool:
        """True only if it is proved that no assignment is better.

        >>> ss.examples.fuel_gauge().most_probable().optimal
        True
        """
        return proves_optimal(self.energies, self.lower_bound)

    @property
    def certain(self) -> Bools:
        """For each of `positions`, whether it is proved; one optimum has all that are.

        >>> ss.examples.fuel_gauge().most_probable().certain
        array([ True,  True,  True])
        """
        shape, certain = self.positions.shape, self._found.certain
        return (
            np.full(shape, self.optimal)
            if certain is None or self.optimal
            else certain.reshape(shape)
        )

    def to_pandas(self) -> "pd.Series[Any]":
        """A Series of states, indexed by variable.

        >>> ss.examples.fuel_gauge().most_probable().to_pandas()["G"]
        'full'
        """
        import pandas as pd

        if isinstance(self.assignment, dict):
            return pd.Series(self.assignment, dtype=object, name="state")
        index = pd.MultiIndex.from_product([range(length) for length in self.assignment.shape])
        return pd.Series(self.assignment.ravel(), index, name="state", copy=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if isinstance(self.assignment, dict):
            return np.array(list(self.assignment.values()), dtype)
        return np.array(self.assignment, dtype, copy=copy)

    def _repr_html_(self) -> str | None:
        if not isinstance(self.assignment, dict):
            return None
        return table_html(
            repr(self).partition("\n")[0], self.assignment.items(), len(self.assignment)
        )

    def __repr__(self) -> str:
        quality = "optimal" if self.optimal else f"lower bound {self.lower_bound:.6g}"
        body = (
            str(self.assignment)
            if isinstance(self.assignment, np.ndarray)
            else (table_text(self.assignment.items(), len(self.assignment)))
        )
        stopped = "" if self.converged else ", stopped early"
        return f"Explanation ({self.method}): energy {self.energy:.6g}, {quality}{stopped}\n{body}"
