"""What `marginals` returns on a Gaussian field."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sepset.core.arrays import Floats
from sepset.core.labels import Labels
from sepset.core.normals import Moments
from sepset.core.text import MOST_ROWS, table_text

if TYPE_CHECKING:
    import pandas as pd


class FieldMarginals(Mapping[Any, Moments]):
    """A Gaussian field's `Moments` by name. `mean` and `variance` have them all in one array."""

    exact = converged = True
    method = description = "exact"

    def __init__(
        self,
        field: Any,
        chosen: Any,
        mean: Floats,
        variance: Callable[[], Floats],
        log_evidence: Callable[[], float],
    ) -> None:
        self.mean, self._variance, self._log_evidence = mean, variance, log_evidence
        self._field, self._chosen = field, chosen

    @cached_property
    def variance(self) -> Floats:
        return self._variance()

    @cached_property
    def log_evidence(self) -> float:
        return self._log_evidence()

    @cached_property
    def _names(self) -> Labels:
        names = self._field._names
        return (
            names if self._chosen is None else Labels([names.values[v] for v in self._chosen], "")
        )

    def __getitem__(self, name: Any) -> Moments:
        v = self._names.variable(name)
        return Moments(self._names.values[v], self.mean.flat[v], lambda: self.variance.flat[v])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names.values)

    def __len__(self) -> int:
        return self.mean.size

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each variable, with its mean and variance."""
        import pandas as pd

        columns = {"mean": self.mean.ravel(), "variance": self.variance.ravel()}
        return pd.DataFrame({"variable": list(self), **columns})

    def to_text(self, most_rows: int | None = None) -> str:
        rows = (row for each in self.values() for row in each._rows())
        return table_text(rows, len(self), most_rows)

    def __repr__(self) -> str:
        if len(self) > MOST_ROWS:  # the variances may take long
            return f"Marginals (exact), with the means\n{self.mean}"
        return f"Marginals (exact)\n{self.to_text()}"
