"""Factors as users write them, with their algebra."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Floats, check_table_size, frozen_numbers, weighted
from sepset.core.errors import EvidenceError, ModelError
from sepset.core.html import table_html
from sepset.core.labels import Labels, listed
from sepset.core.text import bar, probability_text, table_text
from sepset.core.variables import state_labels

if TYPE_CHECKING:
    import pandas as pd


def checked_entries(table: ArrayLike | None, energy: ArrayLike | None, what: str) -> Floats:
    """The potentials or the energies, whichever was given, as a frozen array."""
    if (table is None) == (energy is None):
        raise ModelError(f"{what} needs either a table or energy=, and not both")
    entries = frozen_numbers(energy if table is None else table, f"the entries of {what}")
    valid = entries > -np.inf if table is None else (entries >= 0) & (entries < np.inf)
    if not valid.all():
        rule = (
            "an energy must be a number or +inf"
            if table is None
            else ("a potential must be finite and not negative")
        )
        where = np.argwhere(~valid)[0].tolist()
        raise ModelError(f"{what} has {entries[tuple(where)]} at {where}; {rule}")
    return entries


class Factor:
    """A table over some variables, with one axis for each: potentials, or `energy` = -ln of them.

    States are 0, 1, ... unless `states` names them, or a model that holds the factor does.
    Results that would overflow or underflow as potentials are kept as energies.

    >>> f, g = ss.Factor(["a", "b"], [[1, 2], [2, 1]]), ss.Factor(["b"], [1, 3])
    >>> (f * g).sum_out("b").normalize().table.round(3)
    array([0.583, 0.417])
    """

    def __init__(
        self,
        scope: Iterable[Hashable],
        table: ArrayLike | None = None,
        *,
        energy: ArrayLike | None = None,
        states: Mapping[Any, Any] | None = None,
    ) -> None:
        self._names = Labels([scope] if isinstance(scope, str) else scope, "a factor's scope")
        what = f"the factor on ({listed(self.scope)})"
        self.entries = checked_entries(table, energy, what)
        self.is_energy = table is None
        if self.entries.ndim != len(self.scope) or not self.entries.size:
            raise ModelError(f"{what} needs one axis per variable, not shape {self.entries.shape}")
        self._declared: dict[Hashable, Labels] = {}
        for name, size in zip(self.scope, self.entries.shape, strict=True):
            if states and name in states:
                labels = self._declared[name] = state_labels(states[name], name)
                if len(labels) != size:
                    raise ModelError(f"{what} has {size} entries for {name!r}, not {len(labels)}")

    @property
    def scope(self) -> tuple[Hashable, ...]:
        """The variables' names, one for each axis.

        >>> ss.Factor(["a", "b"], [[1, 2], [3, 4]]).scope
        ('a', 'b')
        """
        return self._names.values

    @property
    def table(self) -> Floats:
        """The potentials.

        >>> ss.Factor("a", energy=[0, np.inf]).table
        array([1., 0.])
        """
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(-self.entries) if self.is_energy else self.entries

    @property
    def energy(self) -> Floats:
        """-ln of the potentials.

        >>> ss.Factor("a", [1, 0]).energy
        array([ 0., inf])
        """
        with np.errstate(divide="ignore"):
            return self.entries if self.is_energy else 0.0 - np.log(self.entries)

    def states(self, name: Any) -> tuple[Hashable, ...]:
        """The states of one of its variables.

        >>> ss.Factor(["a", "b"], [[1, 2], [3, 4]]).states("a")
        (0, 1)
        """
        return self._labels(self._names.variable(name)).values

    def _check_states(self, name: Hashable, labels: Labels) -> None:
        """Refuse if this factor names the states of `name` otherwise."""
        own = self._declared.get(name, labels)
        if own.values != labels.values:
            raise ModelError(
                f"{name!r} has the states {listed(labels.values)}, but the factor on "
                f"({listed(self.scope)}) gives it {listed(own.values)}"
            )

    def __mul__(self, other: "Factor") -> "Factor":
        """The product, over the union of the scopes."""
        if not isinstance(other, Factor):
            return NotImplemented
        sizes = dict(zip(self.scope, self.entries.shape, strict=True))
        for name, size in zip(other.scope, other.entries.shape, strict=True):
            if sizes.setdefault(name, size) != size:
                raise ModelError(
                    f"{name!r} has {sizes[name]} states in one factor and {size} in the other"
                )
        for name, labels in self._declared.items():
            other._check_states(name, labels)
        scope = list(sizes)
        check_table_size(sizes.values(), "the product")
        return self._derive(
            scope,
            lambda: self._along(scope, self.table) * other._along(scope, other.table),
            lambda: self._along(scope, self.energy) + other._along(scope, other.energy),
            other,
        )

    def sum_out(self, variables: Any) -> "Factor":
        """Sum over one variable or several.

        >>> ss.Factor(["a", "b"], [[1, 2], [3, 4]]).sum_out("a").table
        array([4., 6.])
        """
        axes, rest = self._split(variables)
        return self._derive(
            rest, lambda: self.table.sum(axes), lambda: _soft_min(self.energy, axes)
        )

    def max_out(self, variables: Any) -> "Factor":
        """Maximise over one variable or several.

        >>> ss.Factor(["a", "b"], [[1, 2], [3, 4]]).max_out("a").table
        array([3., 4.])
        """
        axes, rest = self._split(variables)
        return self._derive(rest, lambda: self.table.max(axes), lambda: self.energy.min(axes))

    def condition(self, evidence: Mapping[Any, Any]) -> "Factor":
        """Fix variables at the given states, and drop them from the scope.

        >>> ss.Factor(["a", "b"], [[1, 2], [3, 4]]).condition({"b": 0}).table
        array([1., 3.])
        """
        axes, rest = self._split(list(evidence))
        index: list[Any] = [slice(None)] * len(self.scope)
        for axis, state in zip(axes, evidence.values(), strict=True):
            index[axis] = self._labels(axis).state(state, self.scope[axis])
        return self._derive(rest, lambda: self.table[*index], lambda: self.energy[*index])

    def normalize(self) -> "Factor":
        """Divide by the sum.

        >>> ss.Factor("a", [1, 3]).normalize().table
        array([0.25, 0.75])
        """
        if (self.energy == np.inf).all():
            raise ModelError(f"the factor on ({listed(self.scope)}) is zero everywhere")
        return self._derive(
            self.scope,
            lambda: self.table / self.table.sum(),
            lambda: self.energy - _soft_min(self.energy, None),
        )

    def __getitem__(self, states: Any) -> float:
        """The potential at one state per variable, in a tuple or keyed by name."""
        if not isinstance(states, Mapping):
            states = states if isinstance(states, tuple) and len(self.scope) != 1 else (states,)
            states = (
                dict(zip(self.scope, states, strict=False))
                if len(states) == len(self.scope)
                else {}
            )
        if len(states) != len(self.scope):
            raise EvidenceError(f"give one state for each of {listed(self.scope)}")
        return float(self.condition(states).table)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.table, dtype, copy=copy)

    def to_pandas(self) -> "pd.Series[float]":
        """A Series of the potentials, with one index level per variable.

        >>> ss.Factor(["a", "b"], [[1, 2], [3, 4]]).to_pandas().to_dict()
        {(0, 0): 1.0, (0, 1): 2.0, (1, 0): 3.0, (1, 1): 4.0}
        """
        import pandas as pd

        index = None
        if self.scope:
            index = pd.MultiIndex.from_product([*map(self.states, self.scope)], names=self.scope)
        return pd.Series(self.table.ravel(), index, copy=True)

    def __repr__(self) -> str:
        heading, rows = self._rows()
        return table_text(itertools.chain([heading], rows), self.entries.size + 1)

    def _repr_html_(self) -> str:
        heading, rows = self._rows()
        return table_html("", rows, self.entries.size, heading)

    def _rows(self) -> tuple[list[Any], Iterable[list[Any]]]:
        settings = zip(
            itertools.product(*map(self.states, self.scope)), self.entries.flat, strict=True
        )
        return [*self.scope, *self._headings()], (
            [*s, *self._cells(value)] for s, value in settings
        )

    def _headings(self) -> list[str]:
        return ["energy" if self.is_energy else "potential"]

    def _cells(self, value: float) -> list[Any]:
        return [f"{value:.6g}"]

    def _labels(self, axis: int) -> Labels:
        declared = self._declared.get(self.scope[axis])
        return declared or Labels(range(self.entries.shape[axis]), "states")

    def _split(self, variables: Any) -> tuple[tuple[int, ...], list[Hashable]]:
        axes = tuple(self._names.select(variables))
        return axes, [name for axis, name in enumerate(self.scope) if axis not in axes]

    def _along(self, scope: Sequence[Hashable], values: Floats) -> Floats:
        """`values` with one axis per variable of the larger `scope`, ready to broadcast."""
        padded = values.reshape(values.shape + (1,) * (len(scope) - values.ndim))
        return np.moveaxis(padded, range(values.ndim), [scope.index(name) for name in self.scope])

    def _derive(
        self,
        scope: Sequence[Hashable],
        table: Callable[[], Floats],
        energy: Callable[[], Floats],
        other: "Factor | None" = None,
    ) -> "Factor":
        other = self if other is None else other
        states = other._declared | self._declared
        if not (self.is_energy or other.is_energy):
            try:
                with np.errstate(over="raise", under="raise"):
                    return Factor(scope, table(), states=states)
            except FloatingPointError:
                pass
        return Factor(scope, energy=energy(), states=states)


class Joint(Factor):
    """A normalised table over some variables, as `model.joint` returns it.

    >>> ss.examples.fuel_gauge().joint(["B", "F"], {"G": "empty"})["flat", "empty"]
    0.02857...
    """

    exact = True
    method = "exact"

    @property
    def probs(self) -> Floats:
        """The probabilities, with the axes in the order asked for.

        >>> ss.examples.fuel_gauge().joint(["G"]).probs
        array([0.315, 0.685])
        """
        return self.table

    def _headings(self) -> list[str]:
        return ["probability", ""]

    def _cells(self, value: float) -> list[Any]:
        return [probability_text(value), bar(value)]


class Factors:
    """Many factors of one shape, from arrays, with no Python object for each.

    `scopes` has one row of variable names per factor. The table, or `energy`, is either one
    for all of them to share, or has a first axis with one for each. `weights` multiplies one
    `energy` by a number for each factor.

    >>> edges = np.column_stack([np.arange(999), np.arange(1, 1000)])
    >>> alike = ss.Factors(edges, energy=[[0, 1], [1, 0]])
    >>> ss.MarkovNet(dict.fromkeys(range(1000), [0, 1]), [alike]).cost().width
    1
    """

    def __init__(
        self,
        scopes: Any,
        table: ArrayLike | None = None,
        *,
        energy: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        self.scopes = np.array(scopes, None if hasattr(scopes, "__array__") else object)
        self.scopes.flags.writeable = False
        if self.scopes.ndim != 2:
            raise ModelError("the scopes of Factors must be rows of equally many variable names")
        self.weights = None if weights is None else frozen_numbers(weights, "the weights")
        if self.weights is not None:
            least, energy = self.weights.min(initial=0), checked_entries(None, energy, "Factors")
            if (
                self.weights.shape != self.scopes.shape[:1]
                or np.isnan(least)
                or energy.ndim != self.scopes.shape[1]
            ):
                raise ModelError("weights need one energy table, and one number for each scope")
            if energy.ndim != 2 or least < 0 or (energy.min() < 0 and np.isinf(self.weights).any()):
                # Only plain edge weights are worth keeping apart from their table.
                energy = weighted(self.weights.reshape(-1, *[1] * energy.ndim), energy)
                self.weights = None
        self.entries = checked_entries(table, energy, "Factors")
        self.is_energy = table is None
        count, arity = self.scopes.shape
        self.shared = self.entries.ndim == arity
        if not self.shared and (self.entries.ndim != arity + 1 or len(self.entries) != count):
            raise ModelError(
                f"{count:,} factors of {arity} variables need one table with {arity} axes, or "
                f"{count:,} of them, not an array of shape {self.entries.shape}"
            )

    def __repr__(self) -> str:
        return f"Factors({len(self.scopes):,} scopes of {self.scopes.shape[1]} variables)"


def _soft_min(energy: Floats, axes: tuple[int, ...] | None) -> Floats:
    from scipy.special import logsumexp

    return -logsumexp(-energy, axes)
