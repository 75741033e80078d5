"""XMLBIF. In version 0.3 a node's own state runs fastest in its table; in 0.2, slowest."""

import functools
from collections.abc import Iterator
from html import escape

from sepset.core.annotations import Annotations
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.formats import markup, spelling, xdsl
from sepset.formats.declarations import Declarations
from sepset.formats.markup import attribute, text_of
from sepset.formats.source import Parsed, Source


def read(source: Source) -> Parsed:
    root, found = markup.parse(source), Declarations(source)
    if root.tag == "smile":
        return xdsl.read(source)
    networks = [root] if root.tag == "network" else root.findall("network")
    if len(networks) != 1:
        raise source.error(root, f"expected one XMLBIF <NETWORK>, but there are {len(networks)}")
    for variable in networks[0].findall("variable"):
        name = text_of(variable, "name")
        kind = (attribute(variable, "type") or text_of(variable, "type")).lower()
        if kind in ("decision", "utility", "continuous"):
            raise found.refuse(variable, name, f"a {kind} node")
        states = [text_of(each) for each in variable if each.tag in ("outcome", "value")]
        found.variable(variable, name, states)
        pairs = (text_of(each).partition("=") for each in variable.findall("property"))
        properties = {key.strip().lower(): value.strip() for key, _, value in pairs}
        found.annotate(name, properties.get("description"), properties.get("position"))
    for definition in (each for each in networks[0] if each.tag in ("definition", "probability")):
        names = [text_of(definition, "for"), *map(text_of, definition.findall("given"))]
        (name, *parents), tables = found.family(definition, names), definition.findall("table")
        if len(tables) != 1 or any(each.tag in ("entry", "default") for each in definition):
            raise source.error(definition, f"{name!r} needs one <TABLE> with all its entries")
        shape = found.shape(definition, name, parents)
        table = found.array(tables[0], text_of(tables[0]), shape)
        if definition.tag == "probability":
            table = table.reshape(shape[-1], -1).T.reshape(shape)
        found.table(definition, name, parents, table)
    return found.parsed("<DEFINITION>")


def write(network: Network, annotations: Annotations) -> Iterator[str]:
    spelling.require_directed(network, "XMLBIF")
    variables = network.variables

    @functools.cache
    def spelled(labels: Labels) -> list[str]:
        return [
            escape(text, False)
            for text in spelling.texts(labels, "XMLBIF", lambda t: t and t == t.strip())
        ]

    names, rows = spelled(variables.names), spelling.RowTexts(" ")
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
        yield f"  <TABLE>{rows.whole(network.full_table(variable))}</TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
