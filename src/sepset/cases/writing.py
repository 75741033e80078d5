"""Write tables to CSV, TSV or Parquet, one batch at a time."""

import math
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from sepset.cases.formulas import escaped
from sepset.core.errors import FormatError
from sepset.core.files import replacing
from sepset.core.threads import in_parallel

_ROWS_PER_PIECE = 8192


def write_table(batches: Iterable[pd.DataFrame], path: Path | None) -> None:
    """With no path, write CSV to standard output."""
    if path is None:
        sys.stdout.flush()
        _write_delimited(",", batches, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    if path.suffix.lower() not in _WRITERS:
        raise FormatError(f"{path}: a table's name must end in .csv, .tsv or .parquet")
    with replacing(path) as file:
        _WRITERS[path.suffix.lower()](batches, file)


def _arrow(batch: pd.DataFrame, spell: Callable[[Any], str]) -> Any:
    """Labels become text; numbers and dates stay as they are."""

    def converted(column: "pd.Series[Any]") -> Any:
        if column.dtype.kind != "O":
            return pa.array(column)
        labels = pd.Categorical(column)
        codes = pa.array(labels.codes, pa.int32(), mask=labels.codes < 0)
        texts = pa.array(list(map(spell, labels.categories)), pa.string())
        return pa.DictionaryArray.from_arrays(codes, texts)

    return pa.table([converted(c) for _, c in batch.items()], list(map(spell, batch.columns)))


def _write_delimited(delimiter: str, batches: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    from pyarrow import csv

    def text(table: Any, is_first: bool, piece: int) -> Any:
        options = csv.WriteOptions(include_header=is_first and not piece, delimiter=delimiter)
        sink = pa.BufferOutputStream()
        csv.write_csv(table.slice(piece * _ROWS_PER_PIECE, _ROWS_PER_PIECE), sink, options)
        return sink.getvalue()

    for number, batch in enumerate(batches):
        pieces = partial(text, _arrow(batch, escaped), number == 0)
        file.writelines(in_parallel(pieces, max(1, math.ceil(len(batch) / _ROWS_PER_PIECE))))


def _write_parquet(batches: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    from pyarrow import parquet

    tables = (_arrow(batch, str) for batch in batches)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


_WRITERS: dict[str, Callable[[Iterable[pd.DataFrame], BinaryIO], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".parquet": _write_parquet,
}
