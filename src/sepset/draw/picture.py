"""A picture: Graphviz source, or an image, that can be saved or shown in a notebook."""

import base64
import io
import threading
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Self

from sepset.core.errors import FormatError
from sepset.core.files import replacing
from sepset.core.text import shown

FONT = "Helvetica,Arial,sans-serif"
INK, GREY, SHADE, BAR, ACCENT, PALE = (
    "#222222",
    "#777777",
    "#c9ced6",
    "#3b6ea5",
    "#d1491f",
    "#e9ecf0",
)

_LONGEST = 48  # characters of a label
_MOST_PIXELS = 6000  # along a PNG's side
_graphviz = threading.Lock()  # it keeps its state in globals


def label_text(value: Any, longest: int = _LONGEST) -> str:
    """A user's text for an HTML-like label, where neither markup nor Graphviz's escapes act."""
    text = shown(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    # Graphviz passes on whatever looks like an entity, so an ampersand is parted from what follows.
    text = escape(text.replace("\\", "\\\\")).replace("&amp;", "&amp;&#8203;")
    return text.replace("]", "&#93;") if text.strip() else "&#160;"


def rendered(dot: str, program: str, kind: str) -> bytes:
    import pygraphviz

    with _graphviz:  # a graph that has been drawn once cannot safely be drawn again
        graph = pygraphviz.AGraph(string=dot)
        if kind == "png":
            graph.graph_attr.update(dpi=150, size=f"{_MOST_PIXELS / 150}")
        return bytes(graph.draw(format=kind, prog=program))


class Picture:
    """`.svg` and `.dot` are its text, and `save` writes SVG, PNG, PDF or DOT.

    >>> ss.DAG("a -> b").draw().dot.startswith("digraph")
    True
    """

    def __init__(self, dot: str, program: str = "dot") -> None:
        self.dot, self._program = dot, program

    @cached_property
    def svg(self) -> str:
        """The picture as an `<svg>` element.

        >>> ss.DAG("a -> b").draw().svg[:4]
        '<svg'
        """
        text = self._bytes("svg").decode()
        return text[text.index("<svg") :]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the format that the suffix names. A failure leaves any old file whole.

        >>> ss.DAG("a -> b").draw().save("graph.png")
        """
        kind = Path(path).suffix.lower()[1:]
        if kind not in ("svg", "png", "pdf", "dot", "gv"):
            raise FormatError(f"{path}: a picture's name must end in .svg, .png, .pdf or .dot")
        data = self.svg.encode() if kind == "svg" else self._bytes(kind)
        with replacing(path) as file:
            file.write(data)

    def _saved(self, path: str | PathLike[str] | None) -> Self:
        if path is not None:
            self.save(path)
        return self

    def _bytes(self, kind: str) -> bytes:
        return (
            self.dot.encode() if kind in ("dot", "gv") else rendered(self.dot, self._program, kind)
        )

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "Picture: show it in a notebook, or save it as .svg, .png, .pdf or .dot"


class GridPicture(Picture):
    """`pixels` are red, green and blue from 0 to 255, by row and column."""

    def __init__(self, pixels: Any) -> None:
        from PIL import Image

        scale = max(1, 400 // max(pixels.shape[:2]))
        self._image = Image.fromarray(pixels.repeat(scale, 0).repeat(scale, 1))

    def _bytes(self, kind: str) -> bytes:
        if kind in ("dot", "gv"):
            raise FormatError("an image has no DOT form; draw the grid with view='graph'")
        self._image.save(buffer := io.BytesIO(), "PDF" if kind == "pdf" else "PNG")
        if kind != "svg":
            return buffer.getvalue()
        size, data = (
            'width="{}" height="{}"'.format(*self._image.size),
            base64.b64encode(buffer.getvalue()),
        )
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} '
            f'style="image-rendering:pixelated" href="data:image/png;base64,{data.decode()}"/>'
            "</svg>"
        ).encode()
