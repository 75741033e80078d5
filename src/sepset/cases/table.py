"""Any frame as a table of columns that are found by name."""

import difflib
import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.column import Column
from sepset.core.arrays import Floats
from sepset.core.errors import DataError, DataWarning
from sepset.core.labels import Labels, listed

_LIKENESS = 0.82  # of a column's name to that of a variable without a column


class Table:
    """`place(row)` says where a row is, for a message: by default, by its label in the index.

    Categories declare a column's states, unless the table `is_text`, as read from CSV.
    """

    def __init__(
        self, frame: pd.DataFrame, place: Callable[[int], str] | None = None, is_text: bool = False
    ) -> None:
        self.frame, self.is_text = frame, is_text
        self.names: list[Any] = frame.columns.tolist()
        self.place = place or (lambda row: f"row {frame.index[row : row + 1].tolist()[0]!r}")

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def columns(self) -> list[Column]:
        return [Column(name, cells.array, self.place) for name, cells in self.frame.items()]

    @cached_property
    def is_numeric(self) -> list[bool]:
        return [
            isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in self.frame.dtypes.tolist()
        ]

    def numbers(self, positions: list[int]) -> Floats:
        """A row for each of these columns. Those of a numeric type are taken in one piece."""
        if all(map(self.is_numeric.__getitem__, positions)):
            is_all = positions == list(range(len(self.names)))
            block = (self.frame if is_all else self.frame.iloc[:, positions]).to_numpy(float).T
            if not np.isinf(block).any():
                return block
        return np.array([self.columns[position].numbers() for position in positions])

    def find(self, name: Any, purpose: str) -> int:
        """The position of the column that an option names."""
        wanted = Labels([name], purpose)
        found = [i for i, own in enumerate(self.names) if own == name] or [
            i for i, own in enumerate(self.names) if wanted.find(own) is not None
        ]
        if len(found) != 1:
            raise DataError(
                f"{purpose} names {name!r}, but the table has {len(found) or 'no'} such columns; "
                f"its columns are {listed(self.names)}"
            )
        return found[0]

    def match(self, variables: Labels, at_least_one: bool = True) -> dict[int, int]:
        """The column of each variable that has one, both by position. Exact names go first."""
        found: dict[int, int] = {}
        for position, name in enumerate(self.names):
            if (variable := variables.find(name)) is None:
                continue
            if variable in found:
                other, own = self.names[found[variable]], variables.values[variable]
                if (name == own) == (other == own):
                    raise DataError(f"the columns {other!r} and {name!r} both stand for {own!r}")
                if other == own:
                    continue
            found[variable] = position
        if at_least_one and self.names and not found:
            raise DataError(
                f"no column is named after a variable: the columns are {listed(self.names)}, "
                f"and the variables are {listed(variables.values)}"
            )
        return found

    def warn_of_near_misses(self, variables: Labels, *asked: int) -> None:
        """A misspelt column would otherwise be ignored in silence."""
        found = self.match(variables)
        spare = [name for name in self.names if variables.find(name) is None][:200]
        absent = {
            str(name).casefold(): name
            for variable, name in enumerate(variables.values[:5000] if spare else ())
            if variable not in found and variable not in asked
        }
        for name in spare:
            if close := difflib.get_close_matches(str(name).casefold(), absent, 1, _LIKENESS):
                message = f"the column {name!r} is ignored; did you mean {absent[close[0]]!r}?"
                warnings.warn(message, DataWarning, stacklevel=5)

    def weights(self, given: Any) -> Floats:
        """From None, a column's name, or a number for each row."""
        if given is None:
            return np.ones(len(self))
        if isinstance(given, Hashable):
            column = self.columns[self.find(given, "weights")]
        elif np.shape(given) != (len(self),):
            raise DataError(f"weights must be a column's name or {len(self):,} numbers")
        else:
            aligned = isinstance(given, pd.Series) and not given.index.equals(self.frame.index)
            if aligned:
                raise DataError("a Series of weights must have the same index as the cases")
            column = Column("weights", pd.Series(np.asarray(given)).array, self.place)
        weights = column.numbers()
        if not (valid := weights >= 0).all():
            raise column.error(int(valid.argmin()), "a weight must be a number from 0 up")
        return np.array(weights)


def table_of_frame(cases: Any) -> Table:
    if isinstance(cases, pd.DataFrame):
        return Table(cases)
    if hasattr(cases, "__arrow_c_stream__") and not isinstance(cases, pd.Series):
        import pyarrow as pa

        return Table(frame_of_arrow(pa.table(cases)))
    is_records = isinstance(cases, list) and all(isinstance(row, Mapping) for row in cases)
    if is_records or isinstance(cases, Mapping | np.ndarray):
        try:
            return Table(pd.DataFrame(cases))
        except ValueError as error:
            raise DataError(f"the cases do not form a table: {error}") from None
    raise DataError(
        "cases must be a pandas, Polars, Arrow or Dask frame, a file's path, a dict of columns "
        f"or a list of dicts, not {type(cases).__name__}"
    )


def frame_of_arrow(table: Any) -> pd.DataFrame:
    import pyarrow as pa

    for number, field in enumerate(table.schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if pa.types.is_string_view(kind):  # as Polars has them, which pandas does not take
            plain = pa.large_string()
            if kind != field.type:
                plain = pa.dictionary(pa.int32(), plain, field.type.ordered)
            table = table.set_column(number, field.name, table.column(number).cast(plain))
    return table.to_pandas()
