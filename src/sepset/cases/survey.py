"""Find the states of columns that no model has declared, and refuse columns that have none."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.coding import factorize
from sepset.cases.column import all_numbers, as_labels, as_numbers, is_gap, not_a_number
from sepset.cases.intervals import bin_names
from sepset.cases.table import Table
from sepset.core.arrays import Floats
from sepset.core.errors import DataError
from sepset.core.labels import folded
from sepset.core.text import brief

MOST_NUMBERS = 20  # different ones in a column that is not a measurement
MOST_LABELS = 250
_FEWEST_TELLING_ROWS = 10


@dataclass
class Tally:
    """A column's different values, and the weight of the cells that have each."""

    values: Any
    weights: Floats | None  # None where they cannot matter
    rows: int
    is_declared: bool

    @cached_property
    def labels(self) -> list[Any]:
        return as_labels(self.values)

    def __add__(self, other: "Tally") -> "Tally":
        assert self.weights is not None and other.weights is not None
        codes, values = self.values.append(other.values).factorize()
        weights = np.bincount(codes, np.append(self.weights, other.weights), len(values))
        return Tally(values, weights.astype(float), self.rows + other.rows, self.is_declared)


def tallies(table: Table, positions: list[int], weights: Any, counted: bool) -> Any:
    """An array of them. Unless all are `counted`, a few plain labels are not."""
    factorize(table, positions)
    found = np.empty(len(positions), object)
    by_row = None if weights is None else table.weights(weights)
    for number, column in enumerate(table.columns[position] for position in positions):
        values = column.values
        if not isinstance(values, pd.Index):
            values = pd.Index(values, tupleize_cols=False)
        found[number] = tally = Tally(
            values, None, len(table), column.is_declared and not table.is_text
        )
        is_few = len(values) < _FEWEST_TELLING_ROWS
        if counted or not is_few or len(set(map(folded, tally.labels))) < len(values):
            cells = np.add(column.codes, 1, dtype=int)
            tally.weights = np.bincount(cells, by_row, len(values) + 1)[1:].astype(float)
    return found


def states_of(name: Hashable, tally: Tally, trusted: bool = False) -> list[Hashable]:
    """The order of a categorical column, or else a natural one. Spellings of a state are merged."""
    if not trusted and (fault := why_no_variable(name, tally)):
        raise DataError(fault)
    if is_empty(tally):
        raise DataError(f"the column {name!r} has no values; drop it, or declare its states")
    if tally.is_declared:
        return _spellings(tally)
    if tally.values.dtype.kind in "iu":
        return sorted(tally.values.tolist())
    if (numbers := all_numbers(tally.values)) is None or np.nanmax(np.abs(numbers)) >= 2**53:
        return sorted(_spellings(tally), key=_natural)
    found = np.unique(numbers[~np.isnan(numbers)])
    return (found if (found % 1).any() else found.astype(int)).tolist()


def _spellings(tally: Tally) -> list[Hashable]:
    """Each state as it is most often written."""
    groups: dict[str, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    weights = np.ones(len(tally.values)) if tally.weights is None else tally.weights
    for value, weight in zip(tally.labels, weights.tolist(), strict=True):
        if not is_gap(value):
            groups[folded(value)][value.strip() if isinstance(value, str) else value] += weight
    return [max(sorted(group, key=str), key=group.__getitem__) for group in groups.values()]


def is_empty(tally: Tally) -> bool:
    return len(tally.values) <= MOST_LABELS and all(map(is_gap, tally.labels))


def is_measurement(tally: Tally) -> bool:
    """Whether most values are numbers, and too many to be states."""
    if len(tally.values) < _FEWEST_TELLING_ROWS:
        return False
    if not _is_numerous(tally) and (tally.is_declared or len(tally.values) <= MOST_NUMBERS):
        return False
    numbers, faulty = as_numbers(tally.values)
    distinct = len(np.unique(numbers[~np.isnan(numbers)]))
    return distinct > int(faulty.sum()) and (distinct > MOST_NUMBERS or _is_numerous(tally))


def why_no_variable(name: Hashable, tally: Tally) -> str | None:
    if is_measurement(tally):
        advice = f"a measurement or an id: cut it into ranges with bins={{{name!r}: 4}} (--bins), "
        advice += "make it Gaussian with continuous=True (--continuous) or GaussianNet.fit, "
    elif _is_numerous(tally):
        advice = "an id or free text: "
    else:
        return None
    return (
        f"the column {name!r} has {len(tally.values):,} different values "
        f"({brief(tally.values[:4].tolist(), 3)}), so it looks like {advice}"
        f"leave it out with drop=[{name!r}] (--drop), or take each value as a state with "
        f"keep=[{name!r}] (--keep)"
    )


def binned_states(name: Hashable, tally: Tally, wish: Any) -> list[str]:
    """Cells that are not numbers are passed over here, and refused with their place when coded."""
    assert tally.weights is not None
    numbers, faulty = as_numbers(tally.values)
    seen = np.isfinite(numbers) & (tally.weights > 0)
    if not seen.any():
        cause = not_a_number(tally.values[faulty][0]) if faulty.any() else "it is empty"
        raise DataError(f"the column {name!r} cannot be put in bins: {cause}")
    distinct, places = np.unique(numbers[seen], return_inverse=True)
    return bin_names(name, wish, distinct, np.bincount(places, tally.weights[seen]).astype(float))


def _is_numerous(tally: Tally) -> bool:
    """Whether there are too many labels, or most rows have one of their own."""
    if len(tally.values) < _FEWEST_TELLING_ROWS or len(tally.values) > 20 * MOST_LABELS:
        return len(tally.values) > MOST_LABELS
    assert tally.weights is not None
    count = len(set(map(folded, tally.values[tally.weights > 0].tolist())))
    cells = (
        max(tally.rows / 2, tally.weights.sum()) if not (tally.weights % 1).any() else tally.rows
    )
    share = 0.5 if count > MOST_NUMBERS else 0.9
    return count > MOST_LABELS or (count >= _FEWEST_TELLING_ROWS and count > share * cells)


def _natural(value: Any) -> list[Any]:
    """So that "x2" comes before "x10"."""
    parts = re.split(r"(\d{1,30})", folded(value))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]
