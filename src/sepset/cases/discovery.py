"""The variables that a table holds, as the user's options shape them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sepset.cases import survey
from sepset.cases.partitions import DaskPartitions, Partitions
from sepset.cases.table import Table
from sepset.core.errors import DataError, OptionError
from sepset.core.labels import Labels, folded, listed
from sepset.core.options import check_count
from sepset.core.variables import Variables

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


def all_variables(pieces: Partitions, table: Table, reading: Reading) -> Variables:
    """A variable for each column but those that are dropped, or have neither name nor values."""
    positions = reading.positions(table)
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
    columns = table.match(names)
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
    by_column = reading.bins if isinstance(reading.bins, Mapping) else {}
    bins = {table.find(name, "bins"): wish for name, wish in by_column.items() if name is not ...}
    usual = by_column.get(...) if isinstance(reading.bins, Mapping) else reading.bins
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
