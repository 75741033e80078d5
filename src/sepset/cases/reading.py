"""Open a table of cases, wherever it comes from. A file's suffix chooses its format."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
    [table] = batches(cases, variables, sheet, whole=True)
    return table


def batches(
    source: str | os.PathLike[str],
    variables: Labels | None = None,
    sheet: str | None = None,
    whole: bool = False,
) -> Iterator[Table]:
    """The file's rows, in at least one batch. A workbook is always read `whole`."""
    path = os.fspath(source)
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".pq"):
        yield from _parquet_batches(path, whole)
    elif suffix in (".xlsx", ".xlsm"):
        from sepset.cases.workbooks import read_workbook

        yield read_workbook(path, variables, sheet)
    else:
        from sepset.cases.delimited import read_batches

        yield from read_batches(path, variables, whole)


def _parquet_batches(path: str, whole: bool) -> Iterator[Table]:
    import pyarrow as pa
    from pyarrow import parquet

    with open(path, "rb") as file:
        try:
            stored, first = parquet.ParquetFile(file), 0
            total = stored.metadata.num_rows
            rows = 1 + _CELLS_PER_BATCH // max(1, len(stored.schema_arrow))
            for batch in stored.iter_batches(rows) if total and not whole else [stored.read()]:
                progress.report("Reading", first / max(total, 1))
                frame = frame_of_arrow(pa.table(batch))
                if isinstance(frame.index, pd.RangeIndex) and len(frame) < total:
                    frame.index = pd.RangeIndex(first, first + len(frame))
                yield Table(frame, lambda row, first=first: f"{path}, row {first + row + 1}")  # type: ignore[misc]
                first += len(frame)
        except (pa.ArrowException, OSError) as error:
            raise FormatError(f"{path}: this is not a whole Parquet file: {error}") from None
