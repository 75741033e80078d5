"""The variables that a table holds, as the user's options shape them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.cases import survey
from sepset.cases.column import all_numbers
from sepset.cases.partitions import DaskPartitions, Partitions
from sepset.cases.table import Table
from sepset.core.errors import DataError, OptionError
from sepset.core.labels import Labels, folded, listed
from sepset.core.options import check_count
from sepset.core.variables import Variables

_TELLING_ROWS = 2000
_TOTALS = ("total", "totals", "sum", "grand total")


@dataclass(frozen=True)
class Reading:
    """The options that say how columns become variables."""

    weights: Any = None
    states: Mapping[Any, Any] | None = None
    bins: Any = None
    keep: Any = ()
    drop: Any = ()

    def positions(self, table: Table) -> list[int]:
        """The columns that stand for variables when all of them are to be learned from."""
        left_out = {table.find(name, "drop") for name in several(self.drop)}
        if self.weights is not None and isinstance(self.weights, Hashable):
            left_out.add(table.find(self.weights, "weights"))
        return [position for position in range(len(table.names)) if position not in left_out]


def several(names: Any) -> list[Any]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def continuous_columns(
    pieces: Partitions,
    table: Table,
    positions: list[int],
    reading: Reading,
    continuous: bool | None,
) -> list[int]:
    """The columns of numbers whose states no option declares, if they are to be `continuous`.

    By default they are if every column is a measurement, and none counts the rows.
    """
    usual, by_column = _bins(reading)
    declared = {*_mapping(reading.states, "states"), *several(reading.keep), *by_column}
    taken = Labels(list(declared), "the options")
    positions = [p for p in positions if table.names[p] != "" or not table.columns[p].is_padding()]
    numeric = [
        p for p in positions if taken.find(table.names[p]) is None and _has_numbers(table, p)
    ]
    if continuous is not None or not numeric:
        return numeric if continuous else []
    if usual is not None or numeric != positions:
        return []
    is_measured = pieces.gathered(_are_measured, numeric)
    return numeric if any(is_measured) else []


def _has_numbers(table: Table, position: int) -> bool:
    if table.is_numeric[position]:
        return True
    column = table.columns[position]
    if column.cells.dtype.kind != "O" or (column.is_declared and not table.is_text):
        return column.cells.dtype.kind in "iuf"
    if all_numbers(column.values) is not None:
        return True
    return len(column.values) > survey.MOST_NUMBERS and survey.is_measurement(
        survey.tallies(table, [position], None, True)[0]
    )


def _are_measured(table: Table, positions: list[int]) -> bool:
    _refuse_totals(table)
    head = Table(table.frame.iloc[:_TELLING_ROWS], table.place, table.is_text)
    for position in positions:
        if not survey.is_measurement(survey.tallies(head, [position], None, True)[0]):
            return False
        numbers = head.columns[position].numbers()
        if (np.diff(np.sort(numbers)) == 1).all():
            return False
    return True


def _bins(reading: Reading) -> tuple[Any, dict[Any, Any]]:
    """The wish for all measurements, and those for single columns."""
    if not isinstance(reading.bins, Mapping):
        return reading.bins, {}
    return reading.bins.get(...), {name: w for name, w in reading.bins.items() if name is not ...}


def all_variables(
    pieces: Partitions, table: Table, reading: Reading, positions: list[int] | None = None
) -> Variables:
    """A variable for each column but those that are dropped, or have neither name nor values."""
    positions = reading.positions(table) if positions is None else positions
    found = _states(pieces, table, reading, positions)
    names = [table.names[position] for position in found]
    if not names:
        raise DataError("the table has no columns to learn from")
    if "" in names:
        raise DataError(
            f"column {list(found)[names.index('')] + 1} has no name; name it, or leave it out "
            "with drop=[''] (--drop '')"
        )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DataError(f"two columns are named {twice!r}")
    return Variables(names, list(found.values()))


def named_variables(
    pieces: Partitions, table: Table, reading: Reading, names: Labels, hidden: Any = None
) -> Variables:
    """Each of `names` needs a column, unless it is `hidden` with its states or their number."""
    columns = table.match(names, at_least_one=False)
    declared = {}
    for name, states in _mapping(hidden, "hidden").items():
        if (variable := names.variable(name)) in columns:
            raise DataError(f"{name!r} is declared hidden, but has a column; leave that out")
        is_count = not isinstance(states, Iterable)
        declared[variable] = range(check_count(f"hidden[{name!r}]", states)) if is_count else states
    own = {}
    for name, states in _mapping(reading.states, "states").items():
        if (variable := names.variable(name)) in columns:
            own[table.names[columns[variable]]] = states
        else:
            declared[variable] = states
    if absent := [n for v, n in enumerate(names.values) if v not in columns and v not in declared]:
        raise DataError(
            f"there is no column for {listed(absent)}; the columns are {listed(table.names)}. "
            f"If it is never seen, give its number of states: hidden={{{absent[0]!r}: 2}} "
            "(--hidden)"
        )
    reading = Reading(reading.weights, own, reading.bins, reading.keep)
    found = _states(pieces, table, reading, list(columns.values()))
    states = [declared[v] if v in declared else found[columns[v]] for v in range(len(names))]
    return Variables(names.values, states)


def _states(
    pieces: Partitions, table: Table, reading: Reading, positions: list[int]
) -> dict[int, Any]:
    _refuse_totals(table)
    given = {table.find(n, "states"): s for n, s in _mapping(reading.states, "states").items()}
    kept = {table.find(name, "keep") for name in several(reading.keep)}
    usual, by_column = _bins(reading)
    bins = {table.find(name, "bins"): wish for name, wish in by_column.items()}
    open_ones = [position for position in positions if position not in given]
    counted = bool(bins) or isinstance(pieces, DaskPartitions)
    tallies = pieces.total(survey.tallies, open_ones, reading.weights, counted)
    for position, tally in zip(open_ones, tallies, strict=True):
        name = table.names[position]
        if not tally.rows:
            raise DataError("the table has no rows to learn from")
        is_default = usual is not None and position not in kept
        if position in bins or (is_default and survey.is_measurement(tally)):
            given[position] = survey.binned_states(name, tally, bins.get(position, usual))
        elif name != "" or not survey.is_empty(tally):
            given[position] = survey.states_of(name, tally, position in kept)
    return {position: given[position] for position in positions if position in given}


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of totals would pass for a case with a state of its own."""
    for column in table.columns[:3] if table.is_text and len(table) > 1 else ():
        last = column.cells[-1]
        if folded(last).rstrip(":") in _TOTALS and (column.codes == column.codes[-1]).sum() == 1:
            raise column.error(len(table) - 1, f"{last!r} marks a row of totals; remove that row")


def _mapping(option: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(option, Mapping | None):
        raise OptionError(f"{name} must be a dict keyed by variable, not {option!r}")
    return option or {}
