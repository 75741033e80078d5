"""Microsoft's DSC format, as MSBN and bnlearn write it. Rows name parents by position."""

import re

import numpy as np

from sepset.formats.braces import STRING, Block, blocks, text_of
from sepset.formats.declarations import Declarations
from sepset.formats.source import Parsed, Source

C_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_PREAMBLE = re.compile(
    rf"(?:```\w*\s+)?(?:\w+\s+)?network\s*(?:{STRING}|(?!node\b)[\w.-]+)?\s*", re.I
)
_HEAD = re.compile(r"node\s+(.+)|probability\s*\((.*)\)", re.I | re.S)
_ROW = re.compile(r"(?:\(([^()]*)\)\s*:?|(default)\s*:?)?(.*)", re.I | re.S)


def read(source: Source) -> Parsed:
    found, tables = Declarations(source), []
    for block in blocks(source, C_COMMENT):
        preamble = _PREAMBLE.match(block.text)
        text = block.text[preamble.end() :] if preamble else block.text
        if head := _HEAD.fullmatch(text):
            if head[1]:
                _declare(found, block, head[1].strip('"'))
            else:
                tables.append((block, [name.strip(' \t\n"') for name in re.split("[|,]", head[2])]))
        elif text and not text.lower().startswith(("properties", "domain")):
            raise source.error(block.place, f"expected node or probability, not {text[:40]!r}")
    for block, names in tables:
        name, *parents = found.family(block.place, names)
        _add_table(found, block, name, parents)
    return found.parsed("probability block")


def _declare(found: Declarations, block: Block, name: str) -> None:
    fields = block.fields()
    kind = fields.get("type", Block(block.place, ""))
    if not (size := re.match(r"discrete\s*\[\s*(\d{1,6})\s*\]", kind.text, re.I)):
        if kind.text:
            raise found.refuse(kind.place, name, f"of the type {kind.text[:40]!r}")
        raise found.source.error(block.place, f"{name!r} needs a 'type : discrete' statement")
    labels = [label for each in kind.body or () for label in each.items()]
    if len(labels) != int(size[1]):
        raise found.source.error(
            kind.place, f"{name!r} declares {size[1]} states but lists {len(labels)}"
        )
    found.variable(block.place, name, labels)
    found.annotate(name, text_of(fields, "name"), text_of(fields, "position"))


def _add_table(found: Declarations, block: Block, name: str, parents: list[str]) -> None:
    shape, rows, default = found.shape(block.place, name, parents), dict[int, list[float]](), None
    for statement in block.body or ():
        if statement.text.lower().startswith("function"):
            raise found.refuse(statement.place, name, "given as a function")
        place, row = statement.place, _ROW.fullmatch(statement.text)
        assert row is not None
        numbers = found.numbers(place, row[3], shape[-1])
        if row[2]:
            default = np.array(numbers)
            continue
        words = [word.strip() for word in row[1].split(",")] if row[1] else []
        if len(words) != len(parents):
            raise found.source.error(
                place, f"this row needs a state for each of {len(parents)} parents"
            )
        index = 0
        for parent, size, word in zip(parents, shape, words, strict=False):
            is_position = word.isdecimal() and len(word) < 10
            index = index * size + found.state(
                place, parent, int(word) if is_position else word.strip('"')
            )
        if rows.setdefault(index, numbers) is not numbers:
            raise found.source.error(place, f"this row of {name!r} is given twice")
    found.table(
        block.place, name, parents, found.from_rows(block.place, name, shape, rows, default)
    )
