"""What questions return. Results are light views that do their work when they are read."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Floats, Ints, ranges
from sepset.core.errors import UnknownLabelError
from sepset.core.html import table_html
from sepset.core.labels import Labels
from sepset.core.text import MOST_ROWS, bar, probability_text, size_text, table_text
from sepset.core.variables import Variables

if TYPE_CHECKING:
    import pandas as pd


def _rows(
    names: Sequence[Any], states: Sequence[Labels], probs: Floats
) -> Iterator[tuple[Any, ...]]:
    """A row for each state, with the name on each variable's first."""
    labels, chances = [each.values for each in states], probs.tolist()
    heads = [""] * len(chances)
    for name, row in zip(names, accumulate(map(len, labels), initial=0), strict=False):
        heads[row] = name
    cells = chain.from_iterable(labels), map(probability_text, chances), map(bar, chances)
    return zip(heads, *cells, strict=True)


class Distribution(Mapping[Any, float]):
    """One variable's probabilities: `d[state]`, or `d.probs` in the order of `d.states`.

    >>> ss.examples.fuel_gauge().marginals()["G"]
    G  empty  0.3150  ███████▌
       full   0.6850  ████████████████▌
    """

    __slots__ = ("_states", "name", "probs")

    def __init__(self, name: Hashable, states: Labels, probs: Floats) -> None:
        self.name = name
        self._states = states
        self.probs = probs

    @property
    def states(self) -> tuple[Hashable, ...]:
        """The labels, in the order of `probs`.

        >>> ss.examples.fuel_gauge().marginals()["G"].states
        ('empty', 'full')
        """
        return self._states.values

    def __getitem__(self, state: Any) -> float:
        return float(self.probs[self._states.state(state, self.name)])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.probs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.probs, dtype, copy=copy)

    def to_pandas(self) -> "pd.Series[float]":
        """A Series indexed by state.

        >>> ss.examples.fuel_gauge().marginals()["B"].to_pandas().round(3).to_dict()
        {'flat': 0.1, 'charged': 0.9}
        """
        import pandas as pd

        index = pd.Index(self.states, name=self.name, tupleize_cols=False)
        return pd.Series(self.probs, index, name="probability", copy=True)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        return _rows([self.name], [self._states], self.probs)

    def __repr__(self) -> str:
        return table_text(self._rows(), len(self))

    def _repr_html_(self) -> str:
        return table_html("", self._rows(), len(self))


class Marginals(Mapping[Any, Distribution]):
    """A `Distribution` for each variable asked about, and how they were obtained.

    >>> result = ss.examples.fuel_gauge().marginals(["B", "F"], {"G": "empty"})
    >>> result.exact, result.probs.round(3)
    (True, array([0.257, 0.743, 0.257, 0.743]))
    """

    __slots__ = ("_arrange", "_asked", "_by_code", "_chosen", "_log_evidence", "_variables")

    exact = True
    method = "exact"
    converged = True

    def __init__(
        self,
        variables: Variables,
        chosen: Ints | None,
        by_code: Floats,
        log_evidence: Callable[[], float],
    ) -> None:
        self._variables = variables
        self._chosen = chosen
        self._asked = None if chosen is None else frozenset(chosen.tolist())
        self._by_code = by_code
        self._arrange: Callable[[Floats], Floats] | None = None
        self._log_evidence: Callable[[], float] | float = log_evidence

    @property
    def probs(self) -> Floats:
        """All the probabilities in one array: variable after variable, or shaped like a grid.

        >>> ss.examples.fuel_gauge().marginals(["B", "G"]).probs
        array([0.1  , 0.9  , 0.315, 0.685])
        """
        return self._selected(self._by_code)

    def _selected(self, by_code: Floats) -> Floats:
        variables, chosen = self._variables, self._chosen
        if self._arrange is not None:
            return self._arrange(by_code)
        if chosen is None:
            return by_code[: variables.code_count]
        return by_code[ranges(variables.starts[chosen], variables.sizes[chosen])]

    @property
    def description(self) -> str:
        """How the result was obtained, in one line.

        >>> ss.examples.fuel_gauge().marginals().description
        'exact'
        """
        return self.method

    @property
    def log_evidence(self) -> float:
        """ln P(evidence), computed when it is first read.

        >>> round(ss.examples.fuel_gauge().marginals("F", {"G": "empty"}).log_evidence, 3)
        -1.155
        """
        if callable(pending := self._log_evidence):
            pending = self._log_evidence = pending()
        return pending

    def __getitem__(self, name: Any) -> Distribution:
        variables = self._variables
        variable = variables.names.variable(name)
        if self._asked is not None and variable not in self._asked:
            raise UnknownLabelError(f"{name!r} is not among the variables that were asked about")
        probs = self._by_code[variables.starts[variable] : variables.starts[variable + 1]]
        return Distribution(variables.names.values[variable], variables.states[variable], probs)

    def __iter__(self) -> Iterator[Hashable]:
        names = self._variables.names.values
        return iter(names) if self._chosen is None else (names[v] for v in self._chosen)

    def __len__(self) -> int:
        return len(self._variables if self._chosen is None else self._chosen)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.probs, dtype, copy=copy)

    def to_pandas(self) -> "pd.DataFrame":
        """A frame with one row per state, and the columns variable, state and probability.

        >>> ss.examples.fuel_gauge().marginals("G").to_pandas()
          variable  state  probability
        0        G  empty        0.315
        1        G   full        0.685
        """
        import pandas as pd

        variables = self._variables
        chosen = range(len(variables)) if self._chosen is None else self._chosen.tolist()
        names = [variables.names.values[v] for v in chosen for _ in variables.states[v].values]
        states = [state for v in chosen for state in variables.states[v].values]
        return pd.DataFrame({"variable": names, "state": states, "probability": self._flat()})

    def _flat(self) -> Floats:
        return self.probs if self._arrange is None else self._by_code

    def to_text(self, most_rows: int | None = None) -> str:
        """The table that `print` shows, with all its rows unless `most_rows` is given.

        >>> print(ss.examples.fuel_gauge().marginals().to_text(1))
        B  flat  0.1000  ██▍
        ... and 5 more rows
        """
        return table_text(self._rows(most_rows), self._flat().size, most_rows)

    def _rows(self, most: int | None) -> Iterator[tuple[Any, ...]]:
        variables = self._variables
        chosen = range(len(self))[:most] if self._chosen is None else self._chosen[:most].tolist()
        states = [variables.states[v] for v in chosen]
        names = [variables.names.values[v] for v in chosen]
        return _rows(names, states, self._flat()[: variables.sizes[chosen].sum()])

    def __repr__(self) -> str:
        return f"Marginals ({self.description})\n{self.to_text(MOST_ROWS)}"

    def _repr_html_(self) -> str:
        return table_html(
            f"Marginals ({self.description})", self._rows(MOST_ROWS), self._flat().size
        )


@dataclass(frozen=True)
class Cost:
    """The size of an exact plan: its `width`, the `cells` it visits and the `bytes` it holds.

    Counting stops at 1e17 cells; `at_least` then says that the real figures are larger.

    >>> ss.examples.asia().cost().width
    2
    """

    width: int
    cells: int
    bytes: int
    at_least: bool = False

    def __str__(self) -> str:
        cells = f"{self.cells:,}" if self.cells < 1e15 else f"{self.cells:.2g}"
        return (
            f"{'over ' * self.at_least}width {self.width}, {cells} cells, {size_text(self.bytes)}"
        )
