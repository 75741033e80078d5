"""One column of a table: its different values, its gaps, and its cells as numbers."""

import re
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sepset.core.arrays import Floats
from sepset.core.errors import DataError

GAP_TEXTS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "<na>", "null"})
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+)(?:,\d+(?:[eE][-+]?\d+)?)?")
_GLANCE = 200
_MOST_CODES = 63  # one bit each


def is_gap(value: Any) -> bool:
    return isinstance(value, str) and value.strip().casefold() in GAP_TEXTS


def as_labels(values: Any) -> list[Any]:
    """`values.tolist()`, which pandas is slow at for text."""
    return (np.asarray(values) if values.dtype.kind == "O" else values).tolist()


def _count_of_codes(cells: Any) -> int | None:
    """n if the cells are the numbers 0 to n - 1, each at least once, which need no hashing."""
    if not isinstance(cells, pd.arrays.NumpyExtensionArray) or cells.dtype.kind != "i":
        return None
    numbers = np.asarray(cells)
    if not len(numbers) or numbers.min() != 0 or numbers.max() >= _MOST_CODES:
        return None
    seen = int(np.bitwise_or.reduce(np.left_shift(1, numbers, dtype=np.int64)))
    return seen.bit_length() if seen & (seen + 1) == 0 else None


class Column:
    """`place(row)` says where a cell is, for a message."""

    def __init__(self, name: Hashable, cells: Any, place: Callable[[int], str]) -> None:
        self.name, self.cells, self._place = name, cells, place
        self.is_declared = isinstance(cells, pd.Categorical)

    @cached_property
    def _factors(self) -> tuple[NDArray[Any], Any]:
        if self.is_declared:
            return self.cells.codes, self.cells.categories
        if (count := _count_of_codes(self.cells)) is not None:
            return np.asarray(self.cells), type(self.cells)(np.arange(count))
        try:
            return self.cells.factorize()
        except (TypeError, NotImplementedError) as error:
            raise DataError(f"the column {self.name!r} must hold labels: {error}") from None

    @property
    def codes(self) -> NDArray[Any]:
        """For each cell, its place among `values`, or -1 if it is null."""
        return self._factors[0]

    @property
    def values(self) -> Any:
        return self._factors[1]

    def is_padding(self) -> bool:
        """Whether it has neither a name nor values, as after a separator that ends each line."""
        return self.name == "" and all(map(is_gap, self.values[:_GLANCE].tolist()))

    def mapped(self, by_value: NDArray[Any], null: Any, out: Any = None) -> NDArray[Any]:
        return np.append(by_value, by_value.dtype.type(null)).take(self.codes, out=out, mode="wrap")

    def error(self, row: int, cause: str) -> DataError:
        return DataError(f"{self._place(row)}, column {self.name!r}: {cause}")

    def first_with(self, faulty: NDArray[Any]) -> int | None:
        """The first row that has one of the `faulty` values."""
        if not faulty.any() or not (rows := self.mapped(faulty, False)).any():
            return None
        return int(rows.argmax())

    def numbers(self) -> Floats:
        """The cells as finite numbers, with NaN for gaps."""
        if self.cells.dtype.kind in "iuf":
            numbers = self.cells.to_numpy(float, na_value=np.nan)
        else:
            by_value, faulty = as_numbers(self.values)
            if (row := self.first_with(faulty)) is not None:
                raise self.error(row, not_a_number(self.cells[row]))
            numbers = self.mapped(by_value, np.nan)
        if (infinite := np.isinf(numbers)).any():
            raise self.error(int(infinite.argmax()), "the number is infinite")
        return numbers


def as_numbers(values: Any) -> tuple[Floats, NDArray[np.bool_]]:
    """Each value as a number or NaN, and whether it is neither a number nor a gap.

    Decimal commas and marks between thousands are read where the values allow only one reading.
    """
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan), np.zeros(len(values), bool)
    texts: Any = pd.Series(values).astype("string[pyarrow]").str.strip()
    gaps = texts.str.lower().isin(GAP_TEXTS).to_numpy(bool)
    plain = texts.str.fullmatch(_PLAIN).to_numpy(bool)
    if len(others := texts[~(gaps | plain)]) and "," in others.iloc[0]:
        written = texts[~gaps].tolist()
        is_grouped = all(map(_GROUPED.fullmatch, others))
        if is_grouped != all(map(_DECIMAL_COMMA.fullmatch, written)):
            if not is_grouped:
                texts = texts.str.replace("[. \u00a0\u202f]", "", regex=True)
            texts = texts.str.replace(",", "" if is_grouped else ".")
            plain = texts.str.fullmatch(_PLAIN).to_numpy(bool)
    numbers = texts.where(plain).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    return numbers, ~(gaps | plain)


def all_numbers(values: Any) -> Floats | None:
    """The values as numbers, if all but the gaps are numbers and none is a code such as 007."""
    if values.dtype.kind in "iuf":
        return as_numbers(values)[0]
    for value in values[:_GLANCE].tolist():
        if not (is_gap(value) or re.match(r"\s*[-+]?(?!0\d)\.?\d[\d.,\seE+-]*$", str(value))):
            return None
    numbers, faulty = as_numbers(values)
    return None if faulty.any() or np.isnan(numbers).all() else numbers


def not_a_number(value: Any) -> str:
    if _GROUPED.fullmatch(str(value).strip()):
        return f"the comma in {value!r} could mark decimals or thousands; write it without one"
    return f"{value!r} is not a number"
