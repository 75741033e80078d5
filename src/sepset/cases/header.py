"""Find the header among the first rows of a file, below any titles and notes."""

import functools
from collections import Counter
from collections.abc import Sequence

from sepset.core.labels import Labels

HEAD_ROWS = 200


def find_header(rows: Sequence[Sequence[str]], variables: Labels | None) -> tuple[int, float]:
    """The header's position, and a measure of how well these rows make a table.

    It is the row that names the most `variables`, or else the first that fills the table's width.
    """
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if variables is not None:
        find = functools.cache(variables.find)
        named = [len(set(map(find, row)) - {None}) for row in rows]
        # Numbered variables have the same names as states, so that cases can look like headers.
        best = max(named, default=0)
        for position, count in enumerate(named):
            if count and (count == best or count > filled[position] / 2 > 1):
                return position, 1 + count
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    if not widths:
        return 0, 0
    width = max(widths, key=lambda each: (widths[each], each))
    body = [i for i, row in enumerate(rows) if len(row) >= width and filled[i]]
    most = max(filled[i] for i in body)
    # The first name may be empty, as where pandas has written its index.
    position = next(
        i
        for i in body
        if filled[i] == most or (filled[i] == most - 1 > 1 and not rows[i][0].strip())
    )
    return position, widths[width] / widths.total() * (width > 1) * (1 - 0.1 / width)
