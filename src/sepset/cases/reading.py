"""Open a table of cases, wherever it comes from. A file's suffix chooses its format."""

import os
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.table import Table, frame_of_arrow, table_of_frame
from sepset.core import progress
from sepset.core.errors import FormatError
from sepset.core.labels import Labels

_CELLS_PER_BATCH = 1 << 21


def as_table(cases: Any, variables: Labels | None = None, sheet: str | None = None) -> Table:
    """The `variables` that are expected help to find a file's header."""
    if isinstance(cases, Table):
        return cases
    if not isinstance(cases, str | os.PathLike):
        return table_of_frame(cases)
    parts = list(batches(cases, variables, sheet))
    if len(parts) == 1:
        return parts[0]
    columns = zip(*([column.cells for column in part.columns] for part in parts), strict=True)
    index = parts[0].frame.index.append([part.frame.index for part in parts[1:]])
    frame = pd.DataFrame(dict(enumerate(map(_joined, columns))), index, copy=False)
    frame.columns = parts[0].frame.columns
    firsts, places = [0, *accumulate(map(len, parts))], [part.place for part in parts]

    def place(row: int) -> str:
        part = int(np.searchsorted(firsts, row, "right")) - 1
        return places[part](row - firsts[part])

    return Table(frame, place, parts[0].is_text)


def batches(
    source: str | os.PathLike[str], variables: Labels | None = None, sheet: str | None = None
) -> Iterator[Table]:
    """The file's rows, in at least one batch. Only a workbook is held in memory whole."""
    path = os.fspath(source)
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".pq"):
        yield from _parquet_batches(path)
    elif suffix in (".xlsx", ".xlsm"):
        from sepset.cases.workbooks import read_workbook

        yield read_workbook(path, variables, sheet)
    else:
        from sepset.cases.delimited import read_batches

        yield from read_batches(path, variables)


def _parquet_batches(path: str) -> Iterator[Table]:
    import pyarrow as pa
    from pyarrow import parquet

    with open(path, "rb") as file:
        try:
            stored, first = parquet.ParquetFile(file), 0
            total = stored.metadata.num_rows
            rows = 1 + _CELLS_PER_BATCH // max(1, len(stored.schema_arrow))
            for batch in stored.iter_batches(rows) if total else [stored.read()]:
                progress.report("Reading", first / max(total, 1))
                frame = frame_of_arrow(pa.table(batch))
                if isinstance(frame.index, pd.RangeIndex) and len(frame) < total:
                    frame.index = pd.RangeIndex(first, first + len(frame))
                yield Table(frame, lambda row, first=first: f"{path}, row {first + row + 1}")  # type: ignore[misc]
                first += len(frame)
        except (pa.ArrowException, OSError) as error:
            raise FormatError(f"{path}: this is not a whole Parquet file: {error}") from None


def _joined(pieces: tuple[Any, ...]) -> Any:
    if isinstance(pieces[0], pd.Categorical) and len({p.categories.dtype for p in pieces}) == 1:
        return pd.api.types.union_categoricals(list(pieces), ignore_order=True)
    return pd.concat(map(pd.Series, pieces), ignore_index=True).array
