"""How one posterior depends on each entry of a Bayesian network's tables."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.analysis.derivatives import Slopes
from sepset.core.arrays import Floats
from sepset.core.errors import OptionError
from sepset.core.network import Network
from sepset.core.options import check_count
from sepset.core.text import shown, table_text

if TYPE_CHECKING:
    import pandas as pd

    from sepset.draw.picture import Picture


class Sensitivity(Mapping[Any, Floats]):
    """For each node, the derivatives of `probability`, in the shape of its table.

    When an entry rises, the rest of its row shrinks in proportion.

    >>> found = ss.examples.fuel_gauge().sensitivity("F", "empty", {"G": "empty"})
    >>> found["F"].round(2)
    array([ 2.12, -2.12])
    """

    def __init__(self, network: Network, slopes: Slopes, question: str) -> None:
        self._network, self._slopes, self.question = network, slopes, question
        self.probability = slopes.probability

    @cached_property
    def _derivatives(self) -> Floats:
        return self._slopes.derivatives

    def __getitem__(self, name: Any) -> Floats:
        store, variable = self._network.store, self._network.variables.names.variable(name)
        own = self._derivatives[store.table_starts[variable] : store.table_starts[variable + 1]]
        return own.reshape(store.table(variable).shape)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._network.variables.names.values)

    def __len__(self) -> int:
        return len(self._network.variables)

    def top(self, count: int | None = 10, spread: float = 0.1) -> list[dict[str, Any]]:
        """The entries that move the posterior most, each changed by `spread` of its way to 0 or 1.

        The nearer of those counts. `lowered` and `raised` are the exact posteriors then. Of a row
        of two, only the first entry is listed.

        >>> found = ss.examples.fuel_gauge().sensitivity("G", "empty")
        >>> [row["entry"] for row in found.top(1)]
        ['P(G=empty | B=charged, F=full)']
        """
        if not 0 < spread < 1:
            raise OptionError(f"spread must be between 0 and 1, not {spread!r}")
        store, variables = self._network.store, self._network.variables
        steps = spread * np.minimum(store.entries, 1 - store.entries)
        lowered, raised = self._slopes.after(-steps), self._slopes.after(steps)
        owners = np.arange(len(store)).repeat(np.diff(store.table_starts))
        cells = np.arange(len(owners)) - store.table_starts[owners]
        listed = np.flatnonzero((store.sizes[owners] > 2) | (cells % 2 == 0))
        swings = np.abs(raised - lowered)[listed].round(13)
        rows = []
        for entry in listed[np.argsort(-swings, kind="stable")][
            : count and check_count("count", count)
        ].tolist():
            scope = store.scopes.at(owners[entry])
            *given, own = map(
                variables.describe,
                scope.tolist(),
                np.unravel_index(cells[entry], store.sizes[scope]),
            )
            numbers = (store.entries, self._derivatives, lowered, raised)
            rows.append(
                {"entry": f"P({own}{' | ' * bool(given)}{', '.join(given)})"}
                | dict(
                    zip(
                        ("value", "derivative", "lowered", "raised"),
                        (each.item(entry) for each in numbers),
                        strict=True,
                    )
                )
            )
        return rows

    def to_pandas(self, spread: float = 0.1) -> "pd.DataFrame":
        """`top` for all the entries.

        >>> found = ss.examples.fuel_gauge().sensitivity("G", "empty")
        >>> list(found.to_pandas())
        ['entry', 'value', 'derivative', 'lowered', 'raised']
        """
        import pandas as pd

        return pd.DataFrame(self.top(None, spread))

    def draw(
        self, path: str | PathLike[str] | None = None, *, count: int = 10, spread: float = 0.1
    ) -> "Picture":
        """A tornado plot of `top`.

        >>> found = ss.examples.fuel_gauge().sensitivity("G", "empty")
        >>> _ = found.draw("tornado.svg", count=3)
        """
        from sepset.draw.tornado import tornado

        return tornado(self.question, self.probability, self.top(count, spread), spread)._saved(
            path
        )

    def to_text(self, count: int = 10, spread: float = 0.1) -> str:
        """`top` as a table, under the posterior.

        >>> found = ss.examples.fuel_gauge().sensitivity("G", "empty")
        >>> found.to_text().splitlines()[0]
        'P(G=empty) = 0.315'
        """
        rows = self.top(count, spread)
        cells = [
            [cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row.values()]
            for row in rows
        ]
        return (
            f"{shown(self.question)} = {self.probability:.4g}\n"
            f"{table_text([list(rows[0]), *cells], most=None)}"
        )

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_svg_(self) -> str:
        return self.draw().svg
