"""Read a file of cases into a frame."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases import survey
from sepset.cases.coding import categorical, code_column, label_index
from sepset.cases.column import all_numbers, is_gap
from sepset.cases.reading import as_table
from sepset.cases.table import Table
from sepset.core.labels import Labels
from sepset.core.options import MAX_MEMORY


def read_cases(
    path: str | PathLike[str], model: Any = None, *, sheet: str | None = None
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or .xlsx file, finding its separator and header.

    Empty cells, `?` and `NA` become gaps, and spellings such as `Yes` and ` yes` one category. With
    a `model`, its variables' columns get its names and states, and any other value is an error.

    >>> from pathlib import Path
    >>> _ = Path("cases.csv").write_text("Survey\\nid;g\\n1;Empty\\n2;?\\n")
    >>> ss.read_cases("cases.csv", ss.examples.fuel_gauge())
       id      G
    0   1  empty
    1   2    NaN
    """
    rows = None if model is None else model._scorer(MAX_MEMORY)
    table = as_table(path, rows and rows.names, sheet)
    known = {p: v for v, p in table.match(rows.names).items()} if rows else {}
    columns, labels = [], []
    for position, column in enumerate(table.columns):
        if rows and position in known:
            columns.append(rows.column(known[position], column))
            labels.append(rows.names.values[known[position]])
        elif not column.is_padding():
            columns.append(_tidied(table, position))
            labels.append(column.name)
    frame = pd.DataFrame(dict(enumerate(columns)), table.frame.index, copy=False)
    frame.columns = label_index(labels)
    return frame


def _tidied(table: Table, position: int) -> Any:
    """Numbers as numbers; labels as categories; and ids and free text as they are."""
    column = table.columns[position]
    if column.cells.dtype.kind != "O" or (column.is_declared and not table.is_text):
        return column.cells
    [tally] = survey.tallies(table, [position], None, True)
    if survey.is_empty(tally):
        return np.full(len(table), np.nan)
    numbers = all_numbers(tally.values)
    if numbers is not None and np.nanmax(np.abs(numbers)) < 2**53:
        cells = column.mapped(numbers, np.nan)
        if (np.nan_to_num(numbers) % 1).any():
            return cells
        return pd.array(cells, "Int64") if np.isnan(cells).any() else cells.astype(np.int64)
    if survey.why_no_variable(column.name, tally):
        texts = pd.Series(tally.values.array.take(column.codes, allow_fill=True))
        return texts.mask(column.mapped(np.array(list(map(is_gap, tally.values))), True)).array
    states, codes = Labels(survey.states_of(column.name, tally), ""), np.empty(len(table), np.int16)
    code_column(column, states, codes)
    return categorical(codes, states)
