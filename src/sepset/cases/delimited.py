"""Read CSV and its kin in batches, as people and spreadsheets save them."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from sepset.cases.coding import categorical
from sepset.cases.formulas import unescaped
from sepset.cases.header import HEAD_ROWS, find_header
from sepset.cases.table import Table
from sepset.core import progress
from sepset.core.errors import FormatError
from sepset.core.labels import Labels
from sepset.core.threads import in_parallel
from sepset.formats.source import decoded, unzipped

_DELIMITERS = ",;\t|"
_HEAD_BYTES = 1 << 21
_BLOCK_BYTES = 1 << 22  # also the limit on one row
_BLOCKS_PER_BATCH = 4
_MOST_COLUMNS = 100_000


class _Layout(NamedTuple):
    path: str
    encoding: str
    delimiter: str
    header_line: int  # counted from 1
    names: list[str]
    spaced: bool  # whether a space comes between a delimiter and a quote


def read_batches(path: str, variables: Labels | None, whole: bool) -> Iterator[Table]:
    layout, first = _layout(path, variables), 0
    for parts in [_batches(layout)] if whole else ([each] for each in _batches(layout)):
        batch = pa.concat_tables(parts).unify_dictionaries().combine_chunks()
        columns = dict(enumerate(map(partial(_labels, layout), batch.columns)))
        frame = pd.DataFrame(columns, pd.RangeIndex(first, first + len(batch)), copy=False)
        frame.columns = pd.Index(layout.names)
        yield Table(frame, partial(_place, layout, first), is_text=True)
        first += len(batch)


def _layout(path: str, variables: Labels | None) -> _Layout:
    with unzipped(path) as (stream, _):
        head = stream.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:  # end on a whole character
        head = head[: next((n for n in range(len(head), 0, -2) if head[n - 1] < 128), 0)]
    guess = decoded(head)
    lines = io.StringIO(guess.unicode_markup or "", newline=None).readlines()[: 5 * HEAD_ROWS]
    if "\0" in "".join(lines[:1]):
        raise FormatError(f"{path}: this is not a text file; save it as CSV, Parquet or .xlsx")
    # Notes above the table are blanked, so that their punctuation does not count.
    for number, line in enumerate(lines):
        if line.strip() and not re.match(r"sep=.$|```|# ", line):
            break
        lines[number] = "\n"
    best: tuple[float, _Layout] | None = None
    text = "".join(lines)
    absent = [each for each in _DELIMITERS if each not in text]  # these all give one column
    for delimiter in (each for each in _DELIMITERS if each not in absent[1:]):
        try:
            records = list(itertools.islice(_records(lines, delimiter), HEAD_ROWS))
        except csv.Error as error:  # a wide row is one huge field under the wrong delimiter
            fault = error
            continue
        if not records:
            raise FormatError(f"{path}: the file is empty")
        position, fit = find_header([row for _, row in records], variables)
        if best is None or fit > best[0]:
            line_number, names = records[position]
            spaced = f'{delimiter} "' in text and f'{delimiter}"' not in text
            names = [unescaped(name.strip()) for name in names]
            encoding = guess.original_encoding or "utf-8"
            encoding = "utf-8" if encoding == "ascii" else encoding
            best = fit, _Layout(path, encoding, delimiter, line_number, names, spaced)
    if best is None:
        raise FormatError(f"{path}: this does not read as CSV: {fault}")
    if len(best[1].names) > _MOST_COLUMNS:
        raise FormatError(f"{path}: the table has over {_MOST_COLUMNS:,} columns")
    return best[1]


def _records(lines: Any, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it ends."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader if row and row != ["```"] and row != [""])


@contextmanager
def _text(layout: _Layout) -> Iterator[tuple[io.TextIOWrapper, Any]]:
    with unzipped(layout.path) as (stream, file):
        try:
            with io.TextIOWrapper(stream, layout.encoding, newline="") as text:
                yield text, file
        except UnicodeError:
            raise FormatError(
                f"{layout.path}: the file starts as {layout.encoding} but does not go on so; "
                "save it as UTF-8"
            ) from None


def _batches(layout: _Layout) -> Iterator[Any]:
    """Arrow tables of dictionary-coded text: at least one, which may have no rows."""
    numbered = list(map(str, range(len(layout.names))))
    kind = pa.dictionary(pa.int32(), pa.string())
    options = (
        # Arrow must not cut a block again: it drops a quoted line feed that falls on its cut.
        arrow_csv.ReadOptions(column_names=numbered, block_size=16 * _BLOCK_BYTES),
        arrow_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(numbered, kind), check_utf8=False),
    )

    def parsed(number: int) -> Any:
        try:
            try:
                return arrow_csv.read_csv(pa.py_buffer(group[number].encode()), *options)
            except pa.ArrowInvalid:
                return arrow_csv.read_csv(pa.py_buffer(_squared(layout, group[number])), *options)
        except pa.ArrowInvalid as error:
            raise FormatError(f"{layout.path}: this does not read as CSV: {error}") from None

    blocks = _blocks(layout)
    if not (group := list(itertools.islice(blocks, _BLOCKS_PER_BATCH))):
        yield pa.schema(dict.fromkeys(numbered, kind)).empty_table()
    while group:
        yield pa.concat_tables(in_parallel(parsed, len(group)))
        group = list(itertools.islice(blocks, _BLOCKS_PER_BATCH))


def _blocks(layout: _Layout) -> Iterator[str]:
    """The text below the header, in pieces that end with a row, and without padding at its end."""
    size, padding = os.path.getsize(layout.path), layout.delimiter + ' \r\n`"'
    with _text(layout) as (text, file):
        for _ in range(layout.header_line):
            text.readline(_BLOCK_BYTES)
        block = ""
        while more := text.read(_BLOCK_BYTES):
            if len(block) > _BLOCK_BYTES // 2 and len(more) == _BLOCK_BYTES:
                progress.report("Reading", file.tell() / max(size, 1))
                end = _last_row_end(block)
                if not end:
                    raise FormatError(
                        f"{layout.path}: a row is over {_BLOCK_BYTES:,} characters long, "
                        "or a quote is not closed"
                    )
                yield block[:end]
                block = block[end:]
            block += more
    # Spreadsheets pad a table with rows of bare separators. A single one is a case of gaps.
    body = len(block.rstrip(padding))
    rest = block[body:].splitlines(keepends=True)
    last, below = (rest[:1], rest[1:]) if body else ([], rest)
    if any(line.count('"') % 2 for line in below):  # a cell that spans lines
        last, below = rest, []
    below = [line for line in below if layout.delimiter in line]
    if block := "".join([block[:body], *last, *(below if len(below) == 1 else ())]):
        if block.count('"') % 2:
            _check_quotes(layout)
        yield block


def _last_row_end(block: str) -> int:
    """A line ends a row if an even number of quotes come before it, or no field opens with one."""
    end = max(block.rfind("\n"), block.rfind("\r")) + 1
    if '"' not in block or block.count('"', 0, end) % 2 == 0:
        return end
    quoted = re.compile(r'(?:^|(?<=[,;\t|\r\n]))"(?:[^"]++|"")*+("?)')
    last = next((m for m in quoted.finditer(block, 0, end) if not m[1]), None)
    if last is None:
        return end
    return _last_row_end(block[: last.start()])


def _check_quotes(layout: _Layout) -> None:
    with _text(layout) as (text, _):
        reader, line = csv.reader(text, delimiter=layout.delimiter, strict=True), 0
        while True:
            try:
                if next(reader, None) is None:
                    return
            except csv.Error as error:
                if "expected after" not in str(error):
                    raise FormatError(
                        f"{layout.path}, line {line + 1}: a quote is not closed"
                    ) from None
            line = reader.line_num


def _squared(layout: _Layout, block: str) -> bytes:
    """The block without lines of spaces and spare empty fields. Other ragged rows are refused."""
    width, out = len(layout.names), io.StringIO()
    writer = csv.writer(out, delimiter=layout.delimiter)

    def fits(row: list[str]) -> bool:
        named = max((i + 1 for i, name in enumerate(layout.names) if name), default=0)
        return len(row) == width or (len(row) >= named and not "".join(row[width:]).strip())

    try:
        for _, row in _records(io.StringIO(block, newline=""), layout.delimiter):
            if not fits(row):
                line, row = next(each for each in _rows(layout) if not fits(each[1]))
                raise FormatError(
                    f"{layout.path}, line {line}: the row has {len(row)} fields, but the header "
                    f"on line {layout.header_line} has {width}"
                )
            writer.writerow([*row, *[""] * width][:width])
    except csv.Error as error:
        raise FormatError(f"{layout.path}: this does not read as CSV: {error}") from None
    return out.getvalue().encode() or b"\n"


def _rows(layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, read again slowly to place a fault."""
    with _text(layout) as (text, _):
        yield from (row for row in _records(text, layout.delimiter) if row[0] > layout.header_line)


def _place(layout: _Layout, first: int, row: int) -> str:
    line, _ = next(itertools.islice(_rows(layout), first + row, None), (0, None))
    return f"{layout.path}, line {line}" if line else f"{layout.path}, case {first + row + 1}"


def _labels(layout: _Layout, column: Any) -> pd.Categorical:
    cells = column.chunk(0)
    codes, texts = cells.indices.to_numpy(), cells.dictionary
    if re.search(b"'| \"", texts.buffers()[2] or b""):
        plain = [
            unescaped(_unquoted(text) if layout.spaced else text) for text in texts.to_pylist()
        ]
        merged = pa.array(plain).dictionary_encode()
        codes, texts = merged.indices.to_numpy()[codes], merged.dictionary
    if 0 < len(texts) <= HEAD_ROWS:
        return categorical(codes, Labels(texts.to_pylist(), "the cells"))
    return pd.Categorical.from_codes(codes, pd.Index(texts.to_pandas()), validate=False)


def _unquoted(text: str) -> str:
    return next(csv.reader([text], skipinitialspace=True))[0] if text.startswith(' "') else text
