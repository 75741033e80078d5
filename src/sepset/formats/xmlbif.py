"""XMLBIF. In version 0.3 a node's own state runs fastest in its table; in 0.2, slowest."""

import math
from collections.abc import Iterator
from html import escape

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.formats import markup, spelling, xdsl
from sepset.formats.declarations import Declarations
from sepset.formats.source import Parsed, Source


def read(source: Source) -> Parsed:
    root, found = markup.parse(source), Declarations(source)
    if root.tag == "smile":
        return xdsl.read(source)
    networks = [root] if root.tag == "network" else root.all("network")
    if len(networks) != 1:
        raise source.error(
            root.place, f"expected one XMLBIF <NETWORK>, but there are {len(networks)}"
        )
    for variable in networks[0].all("variable"):
        name = variable.text_of("name")
        kind = (variable.attributes.get("type") or variable.text_of("type")).lower()
        if kind in ("decision", "utility", "continuous"):
            raise found.refuse(variable.place, name, f"a {kind} node")
        found.variable(
            variable.place, name, [each.text for each in variable.all("outcome", "value")]
        )
        pairs = (each.text.partition("=") for each in variable.all("property"))
        properties = {key.strip().lower(): value.strip() for key, _, value in pairs}
        found.annotate(name, properties.get("description"), properties.get("position"))
    for definition in networks[0].all("definition", "probability"):
        place, tables = definition.place, definition.all("table")
        name, *parents = found.family(
            place, [definition.text_of("for"), *(e.text for e in definition.all("given"))]
        )
        if len(tables) != 1 or definition.all("entry", "default"):
            raise source.error(place, f"{name!r} needs one <TABLE> with all its entries")
        shape = found.shape(place, name, parents)
        table = np.array(found.numbers(tables[0].place, tables[0].text, math.prod(shape)))
        if definition.tag == "probability":
            table = table.reshape(shape[-1], -1).T
        found.table(place, name, parents, table.reshape(shape))
    return found.parsed("<DEFINITION>")


def write(network: Network, annotations: Annotations) -> Iterator[str]:
    spelling.require_directed(network, "XMLBIF")
    variables = network.variables

    def spelled(labels: Labels) -> list[str]:
        return [
            escape(text, False)
            for text in spelling.texts(labels, "XMLBIF", lambda t: t and t == t.strip())
        ]

    names = spelled(variables.names)
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n'
        "<NAME>unknown</NAME>\n"
    )
    for name, text, labels in zip(variables.names.values, names, variables.states, strict=True):
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{text}</NAME>\n'
        yield from (f"  <OUTCOME>{state}</OUTCOME>\n" for state in spelled(labels))
        if title := annotations.titles.get(name):
            yield f"  <PROPERTY>description = {xdsl.title_text(title)}</PROPERTY>\n"
        if position := annotations.positions.get(name):
            yield (
                "  <PROPERTY>position = "
                f"({', '.join(map(spelling.number_text, position))})</PROPERTY>\n"
            )
        yield "</VARIABLE>\n"
    for variable, text in enumerate(names):
        yield f"<DEFINITION>\n  <FOR>{text}</FOR>\n"
        yield from (f"  <GIVEN>{names[parent]}</GIVEN>\n" for parent in network.parents(variable))
        yield f"  <TABLE>{spelling.row_text(network.full_table(variable))}</TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
