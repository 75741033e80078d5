"""XML as a small tree that remembers where each element was. Nothing outside the file is read."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from sepset.formats.source import Source

MOST_DEPTH = 64
# JavaBayes writes an XML declaration in capitals, and aGrUM comments with single dashes.
_SKIPPED = re.compile(
    r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|(<\?xml[^>]*+>|<!-[^>]*+>)", re.I | re.S
)


@dataclass
class Element:
    tag: str  # in lower case and without a namespace, as are the keys of `attributes`
    place: int
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def text_of(self, tag: str) -> str:
        return next((child.text for child in self.all(tag)), "")


def parse(source: Source) -> Element:
    text = _SKIPPED.sub(
        lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], source.text
    )
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
    parser, stack = expat.ParserCreate(), [Element("", 0, {})]

    def here() -> int:
        return line_starts[min(parser.CurrentLineNumber, len(line_starts)) - 1]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MOST_DEPTH:
            raise source.error(here(), f"elements are nested over {MOST_DEPTH} deep")
        element = Element(
            tag.rpartition(":")[2].lower(), here(), {k.lower(): v for k, v in attributes.items()}
        )
        stack[-1].children.append(element)
        stack.append(element)

    def entity(name: str, *_: object) -> None:
        raise source.error(here(), f"the file has its own XML entity {name!r}, and none is allowed")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    parser.CharacterDataHandler = lambda data: stack[-1].pieces.append(data)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(text, True)
    except (expat.ExpatError, UnicodeError) as error:
        cause = expat.ErrorString(parser.ErrorCode) if parser.ErrorCode else str(error)
        cause = (
            f"the file ends inside <{stack[-1].tag}>"
            if len(stack) > 1 and "no element" in cause
            else cause
        )
        raise source.error(here(), f"this is not well-formed XML: {cause}") from None
    return stack[0].children[0]
