"""Split text into nested `head { statement; ... }` blocks, as Hugin, Netica and MSBN write it."""

import re
from dataclasses import dataclass, field

from sepset.formats.source import Source

MOST_DEPTH = 32
STRING = r'"(?:[^"\\]++|\\.)*+"'
_STATEMENT = re.compile(rf'\s*+((?:[^{{}};"]++|{STRING})*+)([{{}};"])', re.S)
_ITEM = re.compile(rf'({STRING})|([^\s,()"]+)', re.S)
_ESCAPE = re.compile(r"\\(\n[ \t]*|.)", re.S)
_FIELD = re.compile(r"(\w++)\s*+[=:]")


@dataclass(slots=True)
class Block:
    """A statement, or with `body` a block. `place` is where its text starts."""

    place: int
    text: str
    body: "list[Block] | None" = field(default=None)

    def fields(self) -> dict[str, "Block"]:
        """The `key = value` statements in its body, by lower-case key."""
        found = ((_FIELD.match(each.text), each) for each in self.body or ())
        return {
            m[1].lower(): Block(each.place, each.text[m.end() :].strip(), each.body)
            for m, each in found
            if m
        }

    def items(self) -> list[str]:
        """The strings and bare words of a list, however it is nested."""
        return [unquoted(quoted) if quoted else bare for quoted, bare in _ITEM.findall(self.text)]


def unquoted(text: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return (
            ""
            if found[1][0] == "\n"
            else {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}.get(found[1], found[0])
        )

    return _ESCAPE.sub(plain, text[1:-1]) if "\\" in text else text[1:-1]


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def text_of(fields: dict[str, Block], key: str) -> str | None:
    return " ".join(fields[key].items()) if key in fields else None


def blocks(source: Source, comment: str) -> list[Block]:
    text = source.text
    if re.search(comment, text, re.S):
        pattern = re.compile(f'({STRING}|".*)|{comment}', re.S)
        text = pattern.sub(lambda found: found[1] or " " * len(found[0]), text)
    stack, start = [Block(0, "", [])], 0
    while statement := _STATEMENT.match(text, start):
        (piece, mark), start = statement.groups(), statement.end()
        if mark == '"':
            raise source.error(start - 1, "a quote is not closed")
        found = Block(statement.start(1), piece.rstrip())
        if piece or mark == "{":
            stack[-1].body.append(found)  # type: ignore[union-attr]
        if mark == "{":
            found.body = []
            stack.append(found)
        elif mark == "}":
            stack.pop()
        if not 0 < len(stack) <= MOST_DEPTH:
            cause = (
                f"blocks are nested over {MOST_DEPTH} deep" if stack else "this } closes nothing"
            )
            raise source.error(start - 1, cause)
    if len(stack) > 1:
        line = source.line_at(stack[-1].place)
        raise source.error(len(text), f"the file ends inside the block from line {line}")
    if rest := text[start:].strip("` \t\n\x1a"):
        raise source.error(text.rindex(rest), f"the file ends in the middle of {rest[:40]!r}")
    return stack[0].body or []
