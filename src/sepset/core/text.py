"""Plain-text tables, bars and sizes, for printed results and for the command."""

import functools
from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import Any

MOST_ROWS = 60
_BAR_CELLS = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"


def shown(label: Any) -> str:
    """A user's label as text, with anything that would steer a terminal escaped."""
    text = str(label)
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


class Bar(str):
    """A probability as a cell of a table."""

    share: float


@functools.cache
def _bar_of(eighths: int) -> Bar:
    cell = Bar(("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip())
    cell.share = eighths / (8 * _BAR_CELLS)
    return cell


def bar(share: float) -> Bar:
    return _bar_of(round(8 * _BAR_CELLS * share))


def probability_text(probability: float) -> str:
    """Four decimals, but only an impossible event shows as 0."""
    return f"{probability:.0e}" if 0 < probability < 5e-5 else f"{probability:.4f}"


def size_text(size: float) -> str:
    """A number of bytes in decimal units."""
    for power, unit in enumerate(("bytes", "kB", "MB", "GB", "TB", "PB")):
        if size < 999.5 * 1000**power:
            return f"{size / 1000**power:.3g} {unit}"
    return f"1e{len(str(int(size))) - 1} bytes" if size < float("inf") else "unlimited"


def table_text(rows: Iterable[Sequence[Any]], count: int = 0, most: int | None = MOST_ROWS) -> str:
    """Align the first `most` of `count` rows in columns."""
    columns = [list(map(str, column)) for column in zip(*islice(rows, most), strict=True)]
    columns = [each if "".join(each).isprintable() else [*map(shown, each)] for each in columns]
    columns[:-1] = map(_padded, columns[:-1])
    lines = list(map(str.rstrip, map("  ".join, zip(*columns, strict=True))))
    if count > len(lines):
        lines.append(f"... and {count - len(lines):,} more rows")
    return "\n".join(lines)


def _padded(cells: list[str]) -> list[str]:
    if "".join(cells).isascii():
        return list(map(str.ljust, cells, repeat(max(map(len, cells)))))
    from rich.cells import cell_len

    width = max(map(cell_len, cells))
    return [cell + " " * (width - cell_len(cell)) for cell in cells]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def brief(labels: Sequence[Any], most: int = 6) -> str:
    """The first few labels, for one cell of a table."""
    return ", ".join(map(str, labels[:most])) + ", ..." * (len(labels) > most)
