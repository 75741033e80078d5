"""Results as HTML tables, for notebooks."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from sepset.core.text import MOST_ROWS, Bar, shown


def table_html(
    caption: str, rows: Iterable[Sequence[Any]], count: int, heading: Sequence[Any] = ()
) -> str:
    """The rows that `table_text` would align, with their bars drawn."""

    from html import escape

    def cell(value: Any, tag: str = "td") -> str:
        # Notebooks typeset what lies between dollar signs, unless those stand in separate elements.
        text = escape(shown(value)).replace("$", "<span>$</span>")
        if isinstance(value, Bar):
            text = (
                f'<div style="background:#3b6ea5;height:0.8em;width:{10 * value.share:.2f}em">'
                "</div>"
            )
        return f'<{tag} style="text-align:left">{text}</{tag}>'

    lines = ["".join(cell(each, "th") for each in heading)] * bool(heading)
    lines += ("".join(map(cell, row)) for row in islice(rows, MOST_ROWS))
    lines += [cell(f"... and {count - MOST_ROWS:,} more rows")] * (count > MOST_ROWS)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table>{cell(caption, 'caption') * bool(caption)}{body}</table>"
