"""BIF, the Bayesian Interchange Format, as Cozman specified it and as tools write it.

Commas and bars between words are optional, and text between blocks is a comment. A `table`
lists its entries with the node's own state slowest and the last parent's fastest.
"""

import functools
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.errors import FormatError
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.formats import spelling
from sepset.formats.declarations import Declarations
from sepset.formats.source import Parsed, Source

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_BLOCK = re.compile(
    r"""\b(?: (network|variable)\b \s*+ ("[^"\n]*+" | [^{};\n]{0,500}+)
            | probability \s*+ \( ((?: "[^"\n]*+" | [^"(){};]++ )*+) \) ) \s*+ \{""",
    re.I | re.X,
)
_STATEMENT = re.compile(
    r"""[\s;]*+ (?:
          \( (?P<states> (?: "[^"\n]*+" | [^"(){};]++ )*+ ) \) (?P<row> [^;{}()]*+ ) ;
        | (?P<end> \} )
        | (?P<keyword> table | default ) \b (?P<numbers> [^;{}()]*+ ) ;
        | type \s++ discrete \s*+ \[ \s*+ (?P<size> \d{1,9} ) \s*+ \] \s*+
            \{ (?P<labels> (?: "[^"\n]*+" | [^"{}]++ )*+ ) \}
        | property \b (?P<property> (?: "[^"]*+" | [^;}\n] | \}(?=[^\n]*;)
            | \n (?! \s*+ (?: property | type | table | default | [(}] )) )*+ )
        )""",
    re.I | re.X,
)
_WORD = re.compile(r'"([^"\n]*)"|([^\s,|"]+)')
_BARE = re.compile(r'(?:[^\s,|"(){}\[\];/]|/(?![/*]))+')


def read(source: Source) -> Parsed:
    return _Reader(source).read()


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        if "//" in self.text or "/*" in self.text:
            self.text = _COMMENT.sub(lambda found: found[1] or " " * len(found[0]), self.text)
        self.found = Declarations(source)

    def read(self) -> Parsed:
        tables = []
        position = 0
        while block := _BLOCK.search(self.text, position):
            statements = list(self._statements(block))
            position = statements.pop().end()
            if block[1] is None:
                tables.append((block, statements))
            elif block[1].lower() == "variable":
                self._declare(block, statements)
        for block, statements in tables if self.found.states else ():
            self._add_table(block, statements)
        return self.found.parsed("probability block")

    def _statements(self, block: re.Match[str]) -> Iterator[re.Match[str]]:
        """The block's statements, and last its closing brace."""
        position = block.end()
        while statement := _STATEMENT.match(self.text, position):
            yield statement
            if statement.lastgroup == "end":
                return
            position = statement.end()
        rest = self.text[position:].lstrip("; \t\n")
        if "}" not in rest:
            line = self.source.line_at(block.start())
            raise self.source.error(
                len(self.text), f"the file ends inside the block from line {line}"
            )
        found = rest.partition("\n")[0][:40]
        cause = f"cannot read {found!r}: expected a type, table, row or property, ended by ';'"
        raise self.source.error(len(self.text) - len(rest), cause)

    def _declare(self, block: re.Match[str], statements: list[re.Match[str]]) -> None:
        name = block[2].strip().strip('"')
        types = [statement for statement in statements if statement.lastgroup != "property"]
        if [statement.lastgroup for statement in types] != ["labels"]:
            raise self.source.error(block.start(), f"{name!r} needs one 'type discrete' statement")
        size = int(types[0]["size"])
        labels = _words(types[0]["labels"], size)
        if len(labels) != size:
            raise self._error(types[0], f"{name!r} declares {size} states but lists {len(labels)}")
        self.found.variable(block.start(), name, labels)
        pairs = (
            s["property"].strip(' \t\n"').partition("=")
            for s in statements
            if s.lastgroup == "property"
        )
        properties = {key.strip().lower(): value.strip() for key, _, value in pairs}
        self.found.annotate(name, unquote(properties.get("title", "")), properties.get("position"))

    def _add_table(self, block: re.Match[str], statements: list[re.Match[str]]) -> None:
        found, place, words = self.found, block.start(), _phrases(block[3])
        if not all(word in found.states for word in words):
            words = _words(block[3])
        name, *parents = found.family(place, words or [""])
        shape = found.shape(place, name, parents)
        size, count = shape[-1], math.prod(shape[:-1])
        labels = [found.states[parent] for parent in parents]
        rows: dict[int, list[float]] = {}
        rest: Any = None
        for statement in statements:
            if statement.lastgroup == "row":
                index = self._row_index(statement, parents, labels)
                if index in rows:
                    raise self._error(statement, f"this row of {name!r} is given twice")
                rows[index] = found.numbers(statement.start("row"), statement["row"], size)
            elif statement.lastgroup == "numbers":
                is_whole = statement["keyword"].lower() == "table"
                numbers = found.numbers(
                    statement.start("keyword"), statement["numbers"], size * count**is_whole
                )
                rest = np.reshape(numbers, (size, -1)).T if is_whole or rest is None else rest
            elif statement.lastgroup == "labels":
                raise self._error(statement, "a type belongs in a variable block")
            elif statement["property"].lower().split()[:1] == ["function"]:
                raise found.refuse(statement.start("property"), name, "given as a function")
        found.table(place, name, parents, found.from_rows(place, name, shape, rows, rest))

    def _row_index(self, statement: re.Match[str], parents: list[str], labels: list[Labels]) -> int:
        words = _words(statement["states"], len(parents))
        if len(words) != len(parents):
            raise self._error(
                statement, f"this row needs a state for each of {len(parents)} parents"
            )
        index = 0
        for parent, states, word in zip(parents, labels, words, strict=True):
            position = states.positions.get(word)
            if position is None:
                position = self.found.state(statement.start("states"), parent, word)
            index = index * len(states.values) + position
        return index

    def _error(self, statement: re.Match[str], cause: str) -> FormatError:
        return self.source.error(statement.end() - len(statement[0].lstrip("; \t\n")), cause)


def _words(text: str, count: int | None = None) -> list[str]:
    """Split at spaces and commas; or only at commas if that gives `count` names."""
    if '"' in text:
        return [quoted or bare for quoted, bare in _WORD.findall(text)]
    words = text.replace(",", " ").replace("|", " ").split()
    return words if count in (None, len(words)) or len(_phrases(text)) != count else _phrases(text)


def _phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.replace("|", ",").split(",")]


def write(network: Network, annotations: Annotations) -> Iterator[str]:
    spelling.require_directed(network, "BIF")
    variables = network.variables
    names = _spelled(variables.names)
    states, texts = list(map(functools.cache(_spelled), variables.states)), spelling.RowTexts(", ")
    yield "network unknown {\n}\n"
    for own, name, labels in zip(variables.names.values, names, states, strict=True):
        yield f"variable {name} {{\n"
        yield f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};\n"
        if title := annotations.titles.get(own):
            yield f"  property title = {quote(title, safe='')} ;\n"
        if position := annotations.positions.get(own):
            yield f"  property position = ({', '.join(map(spelling.number_text, position))}) ;\n"
        yield "}\n"
    for variable, name in enumerate(names):
        parents, rows = network.parents(variable), texts.of(network.full_table(variable))
        if not parents:
            yield f"probability ( {name} ) {{\n  table {rows[0]};\n}}\n"
            continue
        yield f"probability ( {name} | {', '.join(names[parent] for parent in parents)} ) {{\n"
        settings = map(", ".join, itertools.product(*(states[parent] for parent in parents)))
        yield from (f"  ({setting}) {row};\n" for setting, row in zip(settings, rows, strict=True))
        yield "}\n"


def _spelled(labels: Labels) -> list[str]:
    texts = spelling.texts(labels, "BIF", lambda text: text and '"' not in text)
    return [text if _BARE.fullmatch(text) else f'"{text}"' for text in texts]
