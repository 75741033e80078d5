"""XML as an element tree, with tags in lower case and without namespaces.

Nothing outside the file is read. An element serves as a place in the source, and its line is found
only if there is a fault to report.
"""

import functools
import io
import re
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, iterparse
from xml.parsers import expat

from sepset.formats.source import Source

MOST_DEPTH = 64
_PIECE = 1 << 16
# JavaBayes writes an XML declaration in capitals, and aGrUM comments with single dashes.
_SKIPPED = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)"
    r"|(\?[xX][mM][lL][^>]*+>|!-[^>]*+>)|!ENTITY[\s%]*(\S{1,40}))",
    re.S,
)


def text_of(element: Element, tag: str = ".") -> str:
    """That of the element's first child with this tag, or by default its own."""
    return ((element.text if tag == "." else element.findtext(tag)) or "").strip()


def parse(source: Source) -> Element:
    def blanked(found: re.Match[str]) -> str:
        if found[2]:
            cause = f"the file has its own XML entity {found[2]!r}, and none is allowed"
            raise source.error(found.start(), cause)
        return re.sub(".", " ", found[0]) if found[1] else found[0]

    text, elements, stack = _SKIPPED.sub(blanked, source.text), list[Element](), list[Element]()
    source.locate = functools.partial(_position, text, elements)
    plain = functools.cache(lambda tag: tag.rpartition("}")[2].lower())
    try:
        for event, element in iterparse(io.StringIO(text), ("start", "end")):
            if event == "end":
                stack.pop()
                continue
            element.tag = plain(element.tag)
            elements.append(element)
            stack.append(element)
            if len(stack) > MOST_DEPTH:
                raise source.error(element, f"elements are nested over {MOST_DEPTH} deep")
    except (ParseError, UnicodeError) as error:
        line, cause = getattr(error, "position", (1,))[0], str(error).partition(": line")[0]
        if stack and "no element" in cause:
            cause = f"the file ends inside <{stack[-1].tag}>"
        raise source.error(
            _line_start(text, line), f"this is not well-formed XML: {cause}"
        ) from None
    return elements[0]


def attribute(element: Element, name: str) -> str:
    return element.get(name) or next((v for k, v in element.items() if k.lower() == name), "")


def _position(text: str, elements: list[Element], wanted: Element) -> int:
    parser, lines, number = expat.ParserCreate(), list[int](), elements.index(wanted)
    parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
    with suppress(expat.ExpatError):  # a later fault
        for start in range(0, len(text), _PIECE):
            if len(lines) <= number:
                parser.Parse(text[start : start + _PIECE])
        parser.Parse("", True)
    return _line_start(text, lines[number])


def _line_start(text: str, line: int) -> int:
    return len(text) - len(text.split("\n", line - 1)[-1])
