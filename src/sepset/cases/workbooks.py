"""Read the table in an Excel workbook."""

import re
import zipfile
import zlib
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from sepset.cases.header import HEAD_ROWS, find_header
from sepset.cases.table import Table
from sepset.core.errors import FormatError
from sepset.core.labels import Labels, listed
from sepset.core.text import size_text

_MOST_BYTES = 2_000_000_000  # unzipped
_MOST_CELLS = 100_000_000  # in the rectangle that a sheet uses
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def read_workbook(path: str, variables: Labels | None, sheet: str | None) -> Table:
    try:
        _check_size(path)
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = Labels(book.sheet_names, "the sheets")
        if sheet is not None and names.find(sheet) is None:
            raise FormatError(f"{path}: there is no sheet {sheet!r}, only {listed(names.values)}")
        wanted = book.sheet_names if sheet is None else [book.sheet_names[names.variable(sheet)]]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in wanted
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise FormatError(f"{path}: this is not a whole .xlsx workbook: {error}") from None
    headers = {
        name: find_header([list(map(_text, row)) for row in rows[:HEAD_ROWS]], variables)
        for name, rows in sheets.items()
        if rows
    }
    if not headers:
        raise FormatError(f"{path}: the workbook is empty")
    ranks = {name: (fit > 1) + (fit > 0) for name, (_, fit) in headers.items()}
    tables = [name for name in ranks if ranks[name] == max(ranks.values())]
    if len(tables) > 1:
        raise FormatError(f"{path}: {listed(tables)} each hold a table; choose the sheet to read")
    [name] = tables
    top, rows = headers[name][0], sheets[name]
    numbers = [n for n in range(top + 1, len(rows)) if any(cell != "" for cell in rows[n])]
    columns = zip(*(rows[n] for n in numbers), strict=True) if numbers else [()] * len(rows[top])
    frame = pd.DataFrame({i: pd.Categorical(list(map(_text, c))) for i, c in enumerate(columns)})
    frame.columns = pd.Index([_text(cell).strip() for cell in rows[top]])
    return Table(frame, lambda row: f"{path}, sheet {name!r}, row {numbers[row] + 1}", True)


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_size(path: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise FormatError(f"{path}: unzipped, it is over the limit of {size_text(_MOST_BYTES)}")
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent:
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
                if columns * int(extent[2]) > _MOST_CELLS:
                    raise FormatError(
                        f"{path}: a sheet reaches to {(extent[1] + extent[2]).decode()}, past the "
                        f"limit of {_MOST_CELLS:,} cells; clear the cells outside the table"
                    )
