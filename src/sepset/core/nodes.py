"""The nodes of a Bayesian network, as users and file readers declare them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import Floats, frozen_numbers
from sepset.core.errors import ModelError
from sepset.core.labels import Labels, listed
from sepset.core.variables import state_labels


class _Varying:
    def __init__(self, values: ArrayLike) -> None:
        self.values = frozen_numbers(values, f"the values of {type(self).__name__}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape {self.values.shape})"


class PerCopy(_Varying):
    """A parameter with its own value in each copy. The first axes are those of the node's plates.

    >>> ss.PerCopy([1.5, 2.5, 3.5])
    PerCopy(shape (3,))
    """


class PerState(_Varying):
    """A parameter with a value for each setting of the discrete parents, on its first axes.

    >>> ss.PerState([[0, 0], [5, 5]])
    PerState(shape (2, 2))
    """


@dataclass(frozen=True, repr=False)
class Previous:
    """In a `Chain`, a parent in the step before.

    >>> ss.CPT("x", [0, 1], np.eye(2), parents=[ss.Previous("x")])
    CPT('x', [0, 1], parents=[Previous('x')])
    """

    name: Hashable

    def __repr__(self) -> str:
        return f"Previous({self.name!r})"


class Node:
    """What all nodes have: a name, states and parents."""

    def __init__(self, name: Hashable, states: Any, parents: Any) -> None:
        self.name = name
        self.labels: Labels = state_labels(states, name)
        self.parents = parent_names(name, parents)

    @property
    def states(self) -> tuple[Hashable, ...]:
        """The node's states.

        >>> ss.CPT("coin", ["h", "t"], [0.5, 0.5]).states
        ('h', 't')
        """
        return self.labels.values

    def __repr__(self) -> str:
        parents = f", parents=[{listed(self.parents)}]" if self.parents else ""
        return f"{type(self).__name__}({self.name!r}, [{listed(self.states)}]{parents})"


class CPT(Node):
    """A node with a conditional probability table.

    `table` is an array with one axis per parent, in order, and then the node's own; or it maps
    each combination of the parents' states to a row.

    >>> ss.CPT("wet", ["no", "yes"], {"no": [0.9, 0.1], "yes": [0.2, 0.8]}, parents=["rain"])
    CPT('wet', ['no', 'yes'], parents=['rain'])
    """

    def __init__(
        self,
        name: Hashable,
        states: Iterable[Hashable] | Labels,
        table: ArrayLike | Mapping[Any, ArrayLike] | PerCopy,
        parents: Iterable[Hashable] = (),
    ) -> None:
        super().__init__(name, states, parents)
        self.table = numbers_or_rows(table, f"the table of {name!r}")


class NoisyMax(Node):
    """A graded effect of many independent causes, which is never expanded to a full table.

    `states` go from lowest to highest. `causes` maps each parent to the distribution of the
    level that it alone would bring about, with one row for each of its states: an array, or rows
    keyed by state, where a state left out brings about the lowest level. `leak` is the same for
    all causes outside the model. The node takes the highest of these levels.

    >>> fever = ss.NoisyMax("fever", ["none", "mild", "high"], {"flu": {"yes": [0.2, 0.5, 0.3]}})
    >>> flu = ss.CPT("flu", ["no", "yes"], [0.9, 0.1])
    >>> ss.BayesNet([flu, fever]).marginals()["fever"].probs
    array([0.92, 0.05, 0.03])
    """

    def __init__(
        self,
        name: Hashable,
        states: Iterable[Hashable],
        causes: Mapping[Any, Any],
        leak: ArrayLike | None = None,
    ) -> None:
        if not isinstance(causes, Mapping):
            raise ModelError(f"the causes of {name!r} must map each parent to its effect", name)
        super().__init__(name, states, causes)
        self.causes = {
            parent: numbers_or_rows(effect, f"the effect of {parent!r} on {name!r}")
            for parent, effect in causes.items()
        }
        lowest = np.arange(len(self.labels)) == 0
        self.leak = frozen_numbers(lowest if leak is None else leak, f"the leak of {name!r}")


class NoisyOr(NoisyMax):
    """A binary effect of many independent causes. `states` are (off, on), in that order.

    `causes` maps each parent to its strengths: `{state: p}`, where p is the chance that this
    state alone turns the effect on. A bare p is for the second state of a parent with two, and
    is refused if that state reads as "off", as in `["yes", "no"]`. `leak` is the chance that the
    effect is on with no cause.

    >>> causes = [ss.CPT(i, ["off", "on"], [0.9, 0.1]) for i in range(40)]
    >>> effect = ss.NoisyOr("effect", ["off", "on"], dict.fromkeys(range(40), 0.2))
    >>> round(ss.BayesNet([*causes, effect]).marginals()["effect"]["off"], 6) == round(0.98**40, 6)
    True
    """

    def __init__(
        self,
        name: Hashable,
        states: Iterable[Hashable],
        causes: Mapping[Any, float | Mapping[Any, float]],
        leak: float = 0.0,
    ) -> None:
        def row(strength: Any) -> list[float]:
            chance = frozen_numbers(strength, f"a strength of {name!r}")
            if chance.ndim or not 0 <= chance <= 1:
                raise ModelError(f"{name!r} has the strength {strength!r}, not a probability", name)
            return [1 - float(chance), float(chance)]

        def rows(strengths: Any) -> Any:
            if isinstance(strengths, Mapping):
                return {state: row(strength) for state, strength in strengths.items()}
            return [row(0), row(strengths)]

        if isinstance(causes, Mapping):
            causes = {parent: rows(strengths) for parent, strengths in causes.items()}
        super().__init__(name, states, causes, row(leak))
        if len(self.labels) != 2 or looks_reversed(self.labels):
            raise ModelError(
                f"{name!r} needs two states, off and then on, not {listed(self.states)}",
                name,
            )


def raised_by(levels: Floats, effect: Any) -> Floats:
    """The distribution of the higher of two levels: `(..., K)` and `(S, K)` give `(..., S, K)`."""
    before = levels[..., None, :]
    below = np.zeros_like(before)
    below[..., 1:] = before[..., :-1].cumsum(-1)
    # Sums of products only, so that tiny chances do not cancel.
    return before * effect.cumsum(-1) + below * effect


def looks_reversed(states: Labels) -> bool:
    """Whether two states plainly read as (on, off), so that taking them by position would err."""
    first, second = (str(state).strip().casefold() for state in states.values)
    return first in {"1", "true", "t", "yes", "y", "on", "present"} and (
        second in {"0", "-1", "false", "f", "no", "n", "off", "absent"}
    )


def parent_names(name: Hashable, parents: Any) -> tuple[Hashable, ...]:
    if isinstance(parents, set | frozenset):
        raise ModelError(f"the parents of {name!r} need an order: give a list", name)
    is_one = isinstance(parents, str) or not isinstance(parents, Iterable)
    return (parents,) if is_one else tuple(parents)


def numbers_or_rows(table: Any, what: str) -> Any:
    if isinstance(table, PerCopy):
        return table
    if isinstance(table, Mapping):
        return {key: frozen_numbers(row, what) for key, row in table.items()}
    return frozen_numbers(table, what)
