"""Gaussian and Dirichlet nodes, and plates, as users declare them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from sepset.core.arrays import frozen_numbers
from sepset.core.errors import ModelError
from sepset.core.labels import listed
from sepset.core.nodes import Node, PerCopy, PerState, numbers_or_rows, parent_names
from sepset.core.options import check_count


class LinearGaussian:
    """A node that is `intercept` + Σ coefficient @ parent + noise of the given `variance`.

    `parents` maps each continuous parent to its coefficient. The node is a vector if a parameter
    says so: then `variance` is a number, a diagonal or a covariance matrix. A vector parent's
    coefficient is a matrix, a vector for a dot product, or a number for each element alike.

    With `discrete_parents`, any parameter may be a dict keyed by their states, or `PerState`. In a
    `Plate`, any may be `PerCopy`.

    >>> ss.LinearGaussian("weight", {"height": 0.9}, intercept={"f": -90, "m": -80}, variance=60,
    ...                   discrete_parents=["sex"])
    LinearGaussian('weight', parents=['height', 'sex'])
    """

    def __init__(
        self,
        name: Hashable,
        parents: Mapping[Any, Any] | None = None,
        intercept: Any = 0.0,
        variance: Any = 1.0,
        *,
        discrete_parents: Any = (),
    ) -> None:
        if not isinstance(parents, Mapping | None):
            raise ModelError(f"the parents of {name!r} must map each to its coefficient", name)
        self.name = name
        self.coefficients = {
            parent: _parameter(value, f"the coefficient of {parent!r} in {name!r}")
            for parent, value in (parents or {}).items()
        }
        self.intercept = _parameter(intercept, f"the intercept of {name!r}")
        self.variance = _parameter(variance, f"the variance of {name!r}")
        self.discrete_parents = parent_names(name, discrete_parents)

    @property
    def parents(self) -> tuple[Hashable, ...]:
        """The continuous parents, and then the discrete ones.

        >>> ss.LinearGaussian("y", {"x": 2}).parents
        ('x',)
        """
        return (*self.coefficients, *self.discrete_parents)

    def __repr__(self) -> str:
        parents = f", parents=[{listed(self.parents)}]" if self.parents else ""
        return f"LinearGaussian({self.name!r}{parents})"


def _parameter(value: Any, what: str) -> Any:
    return value if isinstance(value, PerState) else numbers_or_rows(value, what)


class Dirichlet:
    """Unknown probabilities, for `Categorical` nodes, with this `concentration` for each state.

    >>> die = ss.GaussianNet([
    ...     ss.Dirichlet("p", [1, 1]), ss.Plate("N", 3, [ss.Categorical("toss", ["h", "t"], "p")])])
    >>> die.marginals("p", {"toss": ["h", "h", "t"]})["p"].mean
    array([0.6, 0.4])
    """

    parents = ()

    def __init__(self, name: Hashable, concentration: ArrayLike | PerCopy) -> None:
        self.name = name
        self.concentration: Any = concentration
        if not isinstance(concentration, PerCopy):
            self.concentration = frozen_numbers(concentration, f"the concentration of {name!r}")

    def __repr__(self) -> str:
        return f"Dirichlet({self.name!r})"


class Categorical(Node):
    """A discrete node whose probabilities are the `Dirichlet` node named by `probabilities`.

    >>> ss.Categorical("toss", ["heads", "tails"], "p")
    Categorical('toss', ['heads', 'tails'], parents=['p'])
    """

    def __init__(self, name: Hashable, states: Iterable[Hashable], probabilities: Hashable) -> None:
        super().__init__(name, states, [probabilities])
        self.probabilities = probabilities


class Plate:
    """`size` copies of some nodes and plates. Their parents are outside, or in the same copy.

    >>> ss.Plate("N", 100, [ss.LinearGaussian("x", {"mu": 1})])
    Plate('N', 100, ['x'])
    """

    def __init__(self, name: Hashable, size: int, nodes: Iterable[Any]) -> None:
        self.name, self.size = name, check_count(f"the size of the plate {name!r}", size, 0)
        if not isinstance(nodes, Iterable):
            raise ModelError(f"the plate {name!r} needs a list of nodes, not {nodes!r}")
        self.nodes = tuple(nodes)

    def __repr__(self) -> str:
        names = listed([getattr(node, "name", node) for node in self.nodes])
        return f"Plate({self.name!r}, {self.size}, [{names}])"
