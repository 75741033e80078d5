"""Plain-text tables, bars and sizes, for printed results and for the command."""

from collections.abc import Iterable, Sequence
from itertools import islice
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


class Bar:
    """A probability as a cell of a table."""

    def __init__(self, share: float) -> None:
        self.share = share

    def __str__(self) -> str:
        full, eighths = divmod(round(8 * _BAR_CELLS * self.share), 8)
        return ("█" * full + _EIGHTHS[eighths]).rstrip()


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
    from rich.cells import cell_len

    cells = [[shown(cell) for cell in row] for row in islice(rows, most)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    ]
    if count > len(lines):
        lines.append(f"... and {count - len(lines):,} more rows")
    return "\n".join(line.rstrip() for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def brief(labels: Sequence[Any], most: int = 6) -> str:
    """The first few labels, for one cell of a table."""
    return ", ".join(map(str, labels[:most])) + ", ..." * (len(labels) > most)
