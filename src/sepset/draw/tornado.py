"""A tornado plot: how far each parameter moves a probability, the widest first."""

from typing import Any

from sepset.draw.diagram import bar_cells
from sepset.draw.picture import ACCENT, BAR, FONT, GREY, INK, Picture, label_text

_HALF_WIDTH = 130


def tornado(
    question: str, probability: float, rows: list[dict[str, Any]], spread: float
) -> Picture:
    reach = max(abs(row[end] - probability) for row in rows for end in ("lowered", "raised")) or 1.0

    def small(text: str, colour: str = GREY) -> str:
        return f'<font point-size="10" color="{colour}">{text}</font>'

    lines = [
        f'<td colspan="4" cellpadding="6"><b>{label_text(question, 90)} = {probability:.4g}</b>'
        "</td>"
    ]
    for row in rows:
        (low, left_colour), (high, right_colour) = sorted(
            [(row["lowered"], BAR), (row["raised"], ACCENT)]
        )
        left, right = (round(_HALF_WIDTH * abs(end - probability) / reach) for end in (low, high))
        strip = [
            (_HALF_WIDTH - left, ""),
            (left, left_colour),
            (1, INK),
            (right, right_colour),
            (_HALF_WIDTH - right, ""),
        ]
        entry = f"{label_text(row['entry'], 80)} = {row['value']:.3g}&#160;&#160;&#160;"
        lines.append(
            f'<td align="right">{small(entry, INK)}</td>'
            f'<td align="right">{small(f"{low:.4g}")}</td>'
            f'<td>{bar_cells(strip, 14)}</td><td align="left">{small(f"{high:.4g}")}</td>'
        )
    key = (
        f"{small('■ lowered', BAR)}  {small('■ raised', ACCENT)}  "
        f"{small(f'by {spread:.0%} of the way to the nearer of 0 and 1')}"
    )
    lines.append(f'<td colspan="4" cellpadding="6">{key}</td>')
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return Picture(
        f'graph {{ pad=0.1; node [shape=plain, fontname="{FONT}", fontsize=13, '
        f'fontcolor="{INK}"];\n'
        f'  plot [label=<<table border="0" cellspacing="3" cellpadding="1">{table}</table>>]; }}\n'
    )
