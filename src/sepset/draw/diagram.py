"""A graph in the textbook's notation, as Graphviz source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sepset.core.text import probability_text
from sepset.draw.picture import ACCENT, BAR, FONT, GREY, INK, PALE, SHADE, Picture, label_text

_BAR_POINTS = 64
_MOST_BARS = 12
_BUSY_EDGES = 250
_DOT = '<td port="dot"><font point-size="12">●</font></td>'
_INDEXED = re.compile(r"([^\W\d_])(?:_?(\d{1,3})|_(\w{1,2}))|([^\W\d_]{1,2})\[([\d,]{1,5})\]")
_GREEK = {"alpha": "α", "beta": "β", "mu": "μ", "sigma": "σ", "theta": "θ", "pi": "π"}  # noqa: RUF001


@dataclass
class Node:
    label: Any
    kind: str = "variable"  # or factor, parameter, clique or separator
    observed: bool = False
    marked: bool = False
    central: bool = False
    plates: tuple[str, ...] = ()  # their labels, outermost first
    bars: list[tuple[Any, float]] = field(default_factory=list)
    note: str = ""
    position: tuple[float, float] | None = None


@dataclass
class Diagram:
    nodes: list[Node]
    edges: list[tuple[int, int]]
    directed: bool
    marked_edges: set[frozenset[int]] = field(default_factory=set)
    caption: str = ""
    rows: list[list[int]] = field(default_factory=list)  # nodes to put side by side
    ranked: bool = False  # whether to lay it out in layers although it has no arrows

    def picture(self) -> Picture:
        is_layered = self.directed or self.ranked
        is_placed = all(node.position for node in self.nodes)
        program = "dot" if is_layered and not is_placed else "neato"
        return Picture("".join(self._lines(program, is_placed)), program)

    def _lines(self, program: str, is_placed: bool) -> Iterator[str]:
        yield (
            f"{'digraph' if self.directed else 'graph'} {{\n  layout={program}; pad=0.1; "
            f'fontname="{FONT}";\n'
        )
        if program == "dot":
            yield "  nodesep=0.35; ranksep=0.45;\n"
            yield "  splines=line; nslimit=2; mclimit=0.3;\n" * (len(self.edges) > _BUSY_EDGES)
        else:
            yield (
                f'  overlap={"scale" if is_placed else "vpsc"}; sep="+10"; mode=sgd; start=1; '
                f"splines={str(len(self.edges) < 100).lower()};\n"
            )
        yield (
            f'  node [fontname="{FONT}", fontsize=13, color="{INK}", fontcolor="{INK}", '
            "penwidth=1.2];\n"
        )
        yield f'  edge [color="{INK}", penwidth=1.1, arrowsize=0.8, len=1.15];\n'
        if self.caption:
            yield (
                f'  label=<<font point-size="11" color="{GREY}">'
                f"{label_text(self.caption, 200)}</font>>;\n"
            )
        yield from self._within(list(range(len(self.nodes))), 0, is_placed)
        for row in self.rows:
            yield f"  {{ rank=same; {' '.join(f'n{number};' for number in row)} }}\n"
        for tail, head in self.edges:
            marked = f' [color="{ACCENT}", penwidth=2.6]' * (
                frozenset((tail, head)) in self.marked_edges
            )
            port = ":dot:c" * (self.nodes[tail].kind == "parameter")
            yield f"  n{tail}{port} {'->' if self.directed else '--'} n{head}{marked};\n"
        yield "}\n"

    def _within(self, members: list[int], depth: int, is_placed: bool) -> Iterator[str]:
        plates: dict[str, list[int]] = {}
        for number in members:
            node = self.nodes[number]
            if len(node.plates) > depth:
                plates.setdefault(node.plates[depth], []).append(number)
            else:
                place = (
                    ', pos="{:.4f},{:.4f}!"'.format(*node.position)
                    if is_placed and node.position
                    else ""
                )
                yield f"  n{number} [{_attributes(node)}{place}];\n"
        for label, inside in plates.items():
            yield (
                f'  subgraph cluster_{depth}_{inside[0]} {{ style=rounded; color="{BAR}"; '
                "penwidth=1.3; margin=12;\n"
            )
            yield (
                "  labelloc=b; labeljust=r; "
                f'label=<<font point-size="12" color="{BAR}">{label_text(label)}</font>>;\n'
            )
            yield from self._within(inside, depth + 1, is_placed)
            yield "  }\n"


def _symbol(label: Any) -> tuple[str, bool]:
    """The label as mathematics if it looks like a symbol, and whether it then fits a circle."""
    text = _GREEK.get(str(label), str(label))
    if found := _INDEXED.fullmatch(text):
        letter, index = found[1] or found[4], found[2] or found[3] or found[5]
        return (
            f'<font face="Times,serif" point-size="17"><i>{letter}</i><sub>'
            f'<font point-size="12">{index}</font></sub></font>',
            True,
        )
    if len(text) == 1 and text.isalpha():
        return f'<font face="Times,serif" point-size="17"><i>{text}</i></font>', True
    return label_text(text), len(text) <= 3


def _attributes(node: Node) -> str:
    fill = SHADE if node.observed else "#fde3d7" if node.central else "white"
    colour = f', color="{ACCENT}", penwidth=2.6' * node.marked
    if node.kind == "factor":
        return (
            f'shape=square, style=filled, fillcolor="{INK}", label="", width=0.15, '
            f"fixedsize=true{colour}"
        )
    if node.kind == "parameter":
        dot = (
            f'<table border="0" cellspacing="0" cellpadding="0"><tr><td></td>{_DOT}<td></td>'
            "</tr></table>"
        )
        rows = f"<tr><td>{_symbol(node.label)[0]}</td></tr><tr><td>{dot}</td></tr>"
        return f'shape=plain, label=<<table border="0" cellpadding="1">{rows}</table>>'
    if node.kind == "separator":
        return (
            f"shape=box, height=0.28, width=0.3, fontsize=11, label=<{label_text(node.label, 90)}>"
        )
    if node.kind == "clique":
        return (
            f'shape=ellipse, style=filled, fillcolor="{PALE}", '
            f"label=<{label_text(node.label, 90)}>{colour}"
        )
    style = f'style="rounded,filled", fillcolor="{fill}"{colour}'
    if node.bars or node.note:
        return f'shape=box, margin="0.08,0.04", {style}, label=<{_table(node)}>'
    symbol, is_short = _symbol(node.label)
    shape = (
        "circle, fixedsize=true, width=0.56"
        if is_short
        else 'ellipse, height=0.5, margin="0.06,0.03"'
    )
    return f'shape={shape}, style=filled, fillcolor="{fill}"{colour}, label=<{symbol}>'


def bar_cells(parts: list[tuple[int, str]], height: int = 9) -> str:
    """A strip of these widths and colours."""
    cells = "".join(
        f'<td fixedsize="true" width="{width}" height="{height}"'
        + f' bgcolor="{colour}"' * bool(colour)
        + "></td>"
        for width, colour in parts
        if width > 0
    )
    size = f'fixedsize="true" width="{sum(width for width, _ in parts)}" height="{height}"'
    return f'<table border="0" cellspacing="0" cellpadding="0" {size}><tr>{cells}</tr></table>'


def _table(node: Node) -> str:
    rows, bars = [f'<td colspan="3"><b>{label_text(node.label)}</b></td>'], node.bars
    if len(bars) > _MOST_BARS:
        kept = sorted(sorted(range(len(bars)), key=lambda i: -bars[i][1])[: _MOST_BARS - 1])
        rest = 1 - sum(bars[i][1] for i in kept)
        bars = [
            *(bars[i] for i in kept),
            (f"{len(bars) - len(kept)} others", round(max(rest, 0), 12)),
        ]
    for state, probability in bars:
        width = round(_BAR_POINTS * probability)
        text = (
            f"{probability:.3f}"
            if probability == 0 or probability >= 5e-4
            else probability_text(probability)
        )
        rows.append(
            f'<td align="right"><font point-size="10">{label_text(state, 24)}</font></td>'
            f"<td>{bar_cells([(width, BAR), (_BAR_POINTS - width, PALE)])}</td>"
            f'<td align="right"><font point-size="10">{text}</font></td>'
        )
    rows += [f'<td colspan="3"><font point-size="10">{label_text(node.note)}</font></td>'] * bool(
        node.note
    )
    return (
        '<table border="0" cellspacing="1" cellpadding="1">'
        f"{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
    )
