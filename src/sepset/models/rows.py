"""Answer a question for each row of a table, and put the answers in a frame."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.coding import categorical, code_column, coded, label_index
from sepset.cases.column import Column
from sepset.cases.partitions import is_dask
from sepset.cases.reading import as_table
from sepset.cases.table import Table
from sepset.core import progress
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.cases import Cases
from sepset.core.errors import DataWarning
from sepset.core.evidence import read_evidence
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.core.options import check_memory
from sepset.core.text import counted
from sepset.exact import sums
from sepset.exact.batch import Answers, Batch
from sepset.exact.conflict import impossible
from sepset.exact.per_case import BEST, MARGINAL, TOTALS

Answered = tuple[Any, Bools]  # a frame or series, and which rows are impossible

_CELLS_AT_ONCE = 1 << 23
_MOST_NAMED = 5
_TIE = 1e-11


class Impossibles:
    """Collects the impossible rows of one or many batches, for one warning."""

    def __init__(self) -> None:
        self.count, self.places = 0, list[str]()

    def note(self, table: Table, rows: Bools) -> None:
        numbers = np.flatnonzero(rows)
        self.count += len(numbers)
        self.places += map(table.place, numbers[: _MOST_NAMED - len(self.places)].tolist())

    def warn(self) -> None:
        if self.count:
            more = f" and {self.count - _MOST_NAMED:,} more" * (self.count > _MOST_NAMED)
            message = f"{counted(self.count, 'row')} cannot happen in this model"
            warnings.warn(f"{message}: {'; '.join(self.places)}{more}", DataWarning, stacklevel=6)


class Rows(ABC):
    """A model's answers for tables. Each question is a method from a `Table` to `Answered`."""

    names: Labels

    def answer(self, question: str, cases: Any, *variable: Any) -> Any:
        ask = partial(getattr(self, question), *map(self.names.variable, variable))
        table = Table(cases._meta) if is_dask(cases) else as_table(cases, self.names)
        table.warn_of_near_misses(self.names, *map(self.names.variable, variable))
        if is_dask(cases):
            return cases.map_partitions(_Asking(ask), meta=ask(table)[0])
        return _Asking(ask)(table)

    @abstractmethod
    def posteriors(self, target: int, table: Table) -> Answered: ...

    @abstractmethod
    def predictions(self, target: int, table: Table) -> Answered: ...

    @abstractmethod
    def summaries(self, target: int, table: Table) -> Answered:
        """The prediction, and then columns for the posterior, named for a file."""

    @abstractmethod
    def column(self, variable: int, column: Column) -> Any:
        """A variable's cells, checked and in the model's own labels."""

    @abstractmethod
    def completions(self, table: Table) -> Answered: ...

    @abstractmethod
    def log_likelihoods(self, table: Table) -> Answered: ...

    def with_columns(self, table: Table, by_variable: dict[int, Any]) -> pd.DataFrame:
        """The table with these variables' columns replaced, or added at the end."""
        names, columns = list(table.names), [column.cells for column in table.columns]
        places = table.match(self.names)
        for variable, cells in by_variable.items():
            if variable in places:
                columns[places[variable]] = cells
            else:
                names.append(self.names.values[variable])
                columns.append(cells)
        frame = pd.DataFrame(dict(enumerate(columns)), table.frame.index)
        frame.columns = label_index(names)
        return frame


def modes(name: Any, states: Labels, probs: Floats, table: Table) -> "pd.Series[Any]":
    best = (probs >= probs.max(1, keepdims=True) - _TIE).argmax(1)
    best[np.isnan(probs[:, 0])] = -1
    return pd.Series(categorical(best, states), table.frame.index, name=name)


class _Asking:
    def __init__(self, ask: Callable[[Table], Answered]) -> None:
        self._ask = ask

    def __call__(self, cases: Any) -> Any:
        table, impossibles = as_table(cases), Impossibles()
        result, rows = self._ask(table)
        impossibles.note(table, rows)
        impossibles.warn()
        return result


class DiscreteRows(Rows):
    def __init__(self, network: Network, max_memory: float, strict: bool = True) -> None:
        self.network, self.names = network, network.variables.names
        self.max_memory, self.strict = check_memory(max_memory), strict

    def posteriors(self, target: int, table: Table) -> Answered:
        probs, barred = self._posteriors(target, table)
        states = label_index(
            self.network.variables.states[target].values, self.names.values[target]
        )
        return pd.DataFrame(probs, table.frame.index, states, copy=False), barred

    def predictions(self, target: int, table: Table) -> Answered:
        probs, barred = self._posteriors(target, table)
        return modes(
            self.names.values[target], self.network.variables.states[target], probs, table
        ), barred

    def summaries(self, target: int, table: Table) -> Answered:
        probs, barred = self._posteriors(target, table)
        name, states = self.names.values[target], self.network.variables.states[target].values
        frame = pd.DataFrame(probs, table.frame.index, [f"P({name}={state})" for state in states])
        return pd.concat(
            [
                modes(
                    self.names.values[target], self.network.variables.states[target], probs, table
                ),
                frame,
            ],
            axis=1,
        ), barred

    def column(self, variable: int, column: Column) -> Any:
        states, codes = (
            self.network.variables.states[variable],
            np.empty(len(column.cells), np.int16),
        )
        code_column(column, states, codes)
        return categorical(codes, states)

    def completions(self, table: Table) -> Answered:
        cases, barred = self._coded(table), np.zeros(len(table), bool)
        for rows, answers, places in self._run(cases, BEST):
            barred[rows] = answers.log_totals[places] == -np.inf
            np.copyto(cases.states[:, rows], answers.filled[:, places], where=~barred[rows])
        columns = map(categorical, cases.states, self.network.variables.states)
        return self.with_columns(table, dict(enumerate(columns))), barred

    def log_likelihoods(self, table: Table) -> Answered:
        nothing = read_evidence(self.network, None)
        log_z = sums.log_partition(self.network, nothing, self.max_memory)
        if log_z == -np.inf:
            raise impossible(self.network, nothing)
        logs = np.empty(len(table))
        for rows, answers, places in self._run(self._coded(table), TOTALS):
            logs[rows] = answers.log_totals[places] - log_z
        return pd.Series(logs, table.frame.index, name="log_likelihood"), logs == -np.inf

    def _posteriors(self, target: int, table: Table) -> tuple[Floats, Bools]:
        probs = np.empty((len(table), self.network.variables.sizes[target]))
        for rows, answers, places in self._run(self._coded(table, target), MARGINAL, target):
            answers.posteriors[answers.log_totals == -np.inf] = np.nan
            probs[rows] = answers.posteriors[places]
        return probs, np.isnan(probs[:, 0])

    def _coded(self, table: Table, skipped: int | None = None) -> Cases:
        return coded(table, self.network.variables, None, skipped, self.strict)

    def _run(
        self, cases: Cases, job: int, target: int = 0
    ) -> Iterator[tuple[slice, Answers, Ints]]:
        """Stretches of rows, the answers to the different ones, and each row's place in those."""
        step = 1 + _CELLS_AT_ONCE // len(cases.states)
        for first in range(0, cases.rows, step):
            rows = slice(first, first + step)
            distinct, places = cases.taken(rows).distinct()
            with progress.within(first / cases.rows, min(1, (first + step) / cases.rows)):
                batch = Batch(self.network, distinct, job, self.max_memory, target)
                answers = batch.run(self.network)
            yield rows, answers, places
