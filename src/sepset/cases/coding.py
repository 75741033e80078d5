"""From a table's cells to a model's state numbers, and back."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sepset.cases.column import Column, as_labels, as_numbers, is_gap
from sepset.cases.intervals import interval_of, is_interval
from sepset.cases.table import Table
from sepset.core.arrays import Ints
from sepset.core.cases import GAP, MOST_STATES, Cases, States
from sepset.core.errors import TooLargeError
from sepset.core.labels import Labels, listed
from sepset.core.threads import in_parallel
from sepset.core.variables import Variables

_UNKNOWN = -2
_FEWEST_SHARED_ROWS = 5_000
_MOST_KEPT_STATES = 100


def coded(
    table: Table,
    variables: Variables,
    weights: Any = None,
    skipped: int | None = None,
    strict: bool = True,
) -> Cases:
    """Gaps stand for absent columns, the variable `skipped` and, unless `strict`, wrong cells."""
    states = np.empty((len(variables), len(table)), np.int16)
    columns = table.match(variables.names)
    if skipped is not None:
        columns.pop(skipped, None)
    factorize(table, list(columns.values()))
    for variable, row in enumerate(states):
        if variable in columns:
            code_column(table.columns[columns[variable]], variables.states[variable], row, strict)
        else:
            row[:] = GAP
    return Cases(states, table.weights(weights))


def factorize(table: Table, positions: list[int]) -> None:
    """Find the columns' different values on all threads, ahead of their use."""
    plain = [column for p in positions if not (column := table.columns[p]).is_declared]
    if len(table) >= _FEWEST_SHARED_ROWS:
        in_parallel(lambda i: plain[i].codes, len(plain))


def code_column(column: Column, states: Labels, out: States, strict: bool = True) -> None:
    if len(states) > MOST_STATES:
        raise TooLargeError(f"in a table, {column.name!r} may have at most {MOST_STATES:,} states")
    if len(column.values) == len(states) and tuple(as_labels(column.values)) == states.values:
        out[:] = column.codes
        return
    positions = _positions(column.values, states)
    if not strict:
        positions = np.maximum(positions, GAP)
    elif (row := column.first_with(positions == _UNKNOWN)) is not None:
        value = column.values[column.codes[row] :][:1].tolist()[0]
        cause = f"there is no state {value!r}; the states are {listed(states.values)}"
        if all(map(is_interval, states.values)):
            cause = f"{value!r} is not a number in {listed(states.values)}"
        raise column.error(row, cause)
    column.mapped(positions.astype(np.int16), GAP, out)


def _positions(values: Any, states: Labels) -> Ints:
    def position(value: Any) -> int:
        found = states.find(value)
        return found if found is not None else GAP if is_gap(value) else _UNKNOWN

    if all(map(is_interval, states.values)):
        numbers, faulty = as_numbers(values)
        positions = interval_of(numbers, states.values)
        positions[(positions < 0) & ~np.isnan(numbers)] = _UNKNOWN
        positions[faulty] = list(map(position, values[faulty].tolist()))
        return positions
    positions = np.fromiter(map(position, as_labels(values)), np.int64, len(values))
    if (unknown := positions == _UNKNOWN).any():
        # A number may be spelt otherwise than its state, as 1.0 or 1,5 for 1 or 1.5.
        own, _ = as_numbers(pd.Index(list(map(str, states.values))))
        by_number = {
            number: i for i, number in enumerate(own.tolist()) if (own == number).sum() == 1
        }
        numbers = as_numbers(values)[0][unknown].tolist()
        positions[unknown] = [by_number.get(number, _UNKNOWN) for number in numbers]
    return positions


def label_index(labels: Sequence[Hashable], name: Hashable = None) -> Any:
    return pd.Index(labels, name=name, tupleize_cols=False)


def categories(states: Labels) -> pd.CategoricalDtype:
    """pandas takes long to make one, so the types of short lists of states are kept."""
    make = _kept_categories if len(states) <= _MOST_KEPT_STATES else _categories
    return make(*states.values)


def _categories(*states: Hashable) -> pd.CategoricalDtype:
    """pandas would take the state None for a gap, so that one goes by its text."""
    return pd.CategoricalDtype(
        label_index(["None" if state is None else state for state in states])
    )


_kept_categories = functools.lru_cache(4096, typed=True)(_categories)


def categorical(codes: NDArray[Any], states: Labels) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=categories(states), validate=False)
