"""GeNIe's XDSL format. In a table a node's own state runs fastest, and its first parent slowest."""

import math
import re
from collections.abc import Iterator
from functools import cache, reduce
from html import escape
from xml.etree.ElementTree import Element

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.arrays import Lists
from sepset.core.errors import FormatError
from sepset.core.labels import Labels
from sepset.core.network import Network
from sepset.core.nodes import NoisyMax, raised_by
from sepset.formats import markup, spelling
from sepset.formats.declarations import Declarations
from sepset.formats.markup import attribute, text_of
from sepset.formats.source import Parsed, Source
from sepset.graph.cycles import topological_order

_MOST_EXPANDED = 1 << 16  # entries of a noisy-MAX node that becomes a table
_HALF_BOX = 40, 20
_WHOLE = re.compile(r"-?\d{1,9}")


def read(source: Source) -> Parsed:
    root, found = markup.parse(source), Declarations(source)
    if root.tag != "smile":
        raise source.error(root, f"an XDSL file starts with <smile>, not <{root.tag}>")
    for dynamic in root.findall("dynamic"):
        raise found.refuse(dynamic, attribute(root, "id"), "a dynamic network")
    nodes, notes = (
        [node for group in root.findall("nodes") for node in group],
        dict[str, str](),
    )
    for node in nodes:
        name = attribute(node, "id")
        if node.tag not in ("cpt", "deterministic", "noisymax"):
            raise found.refuse(node, name, f"a GeNIe <{node.tag}> node")
        found.variable(node, name, _states(node))
        for note in node.findall("property"):
            if attribute(note, "id") == "sepset_names":
                notes[name] = text_of(note)
    for node in nodes:
        name = attribute(node, "id")
        parents = found.family(node, text_of(node, "parents").split())
        if node.tag == "noisymax":
            _add_noisy(found, node, name, parents)
            continue
        shape = found.shape(node, name, parents)
        if node.tag == "cpt":
            table = found.array(node, text_of(node, "probabilities"), shape)
        else:
            table = found.certain(node, name, shape, [*text_of(node, "resultingstates").split()])
        found.table(node, name, parents, table)
    # Nodes may be inside submodels.
    shown = (each for extensions in root.findall("extensions") for each in extensions.iter("node"))
    boxes = {name: each for each in shown if (name := attribute(each, "id")) in found.states}
    for name, element in boxes.items():
        box = _WHOLE.findall(text_of(element, "position"))
        centre = [str((int(a) + int(b)) / 2) for a, b in zip(box, box[2:4], strict=False)]
        found.annotate(name, text_of(element, "name"), " ".join(centre))
    if len(boxes) == len(found.states) and 'app="sepset"' in source.text:
        found.states = {name: found.states[name] for name in boxes}  # the model's own order
    return spelling.renamed(source, found.parsed(), notes)


def _states(node: Element) -> list[str]:
    """States that are intervals or numbers may have no ids."""
    ids = [attribute(state, "id") for state in node.findall("state")]
    bounds = text_of(node, "intervals").split()
    if len(bounds) == len(ids) + 1:
        return [own or f"{bounds[i]} to {bounds[i + 1]}" for i, own in enumerate(ids)]
    return [own or str(number) for number, own in enumerate(ids)]


def _add_noisy(found: Declarations, node: Element, name: str, parents: list[str]) -> None:
    """States go from strongest to absent. A parent's rows are in the order of its strengths."""
    states = found.states[name].values
    sizes = [len(found.states[parent]) for parent in parents]
    strengths = found.numbers(node, text_of(node, "strengths"), sum(sizes))
    numbers = found.numbers(node, text_of(node, "parameters"), (sum(sizes) + 1) * len(states))
    rows, effects, first = np.reshape(numbers, (-1, len(states)))[:, ::-1], {}, 0
    if not ((rows >= 0) & (rows <= 1)).all():
        raise found.source.error(node, f"the parameters of {name!r} must be probabilities")
    for parent, size in zip(parents, sizes, strict=True):
        order = strengths[first : first + size]
        if sorted(order) != list(range(size)) or parent in effects:
            raise found.source.error(
                node, f"the strengths of {name!r} must order each parent's states once"
            )
        effects[parent] = rows[first : (first := first + size)][np.argsort(order)]
    if math.prod(sizes[:32]) * len(states) > _MOST_EXPANDED or len(sizes) > 16:
        found.node(node, NoisyMax(name, states[::-1], effects, rows[-1]))
    else:
        found.shape(node, name, parents)
        found.table(node, name, parents, reduce(raised_by, effects.values(), rows[-1])[..., ::-1])


def title_text(title: str) -> str:
    if not title.replace("\n", "").replace("\t", "").isprintable():
        raise FormatError(f"XML cannot hold the title {title!r}; save the model as .json")
    return escape(title, False)


def write(network: Network, annotations: Annotations) -> Iterator[str]:
    spelling.require_directed(network, "XDSL")
    variables = network.variables
    names = spelling.texts(variables.names, "XDSL")
    ids, rows = spelling.identifiers(names, "node_"), spelling.RowTexts(" ")

    @cache
    def spelled(labels: Labels) -> tuple[list[str], list[str]]:
        states = spelling.texts(labels, "XDSL")
        return states, spelling.identifiers(states, "state_")

    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<smile version="1.0" id="Network" numsamples="10000">\n<nodes>\n'
    )
    # GeNIe needs each node after its parents.
    for variable in topological_order(
        Lists.of([network.parents(v) for v in range(len(names))]), names
    ).tolist():
        states, state_ids = spelled(variables.states[variable])
        yield f'  <cpt id="{ids[variable]}">\n'
        yield from (f'    <state id="{state}" />\n' for state in state_ids)
        if (ids[variable], state_ids) != (names[variable], states):
            yield (
                '    <property id="sepset_names">'
                f"{spelling.real_names(names[variable], states)}</property>\n"
            )
        if parents := network.parents(variable):
            yield f"    <parents>{' '.join(ids[parent] for parent in parents)}</parents>\n"
        yield (
            "    <probabilities>"
            f"{rows.whole(network.full_table(variable))}</probabilities>\n  </cpt>\n"
        )
    yield '</nodes>\n<extensions>\n<genie version="1.0" app="sepset" name="Network">\n'
    for number, (name, text, own) in enumerate(
        zip(variables.names.values, names, ids, strict=True)
    ):
        x, y = annotations.positions.get(name, (60 + 120 * (number % 8), 40 + 80 * (number // 8)))
        (left, right), (top, bottom) = (
            (math.floor(c) - h, math.ceil(c) + h) for c, h in zip((x, y), _HALF_BOX, strict=True)
        )
        yield (
            f'  <node id="{own}">\n    <name>'
            f"{title_text(annotations.titles.get(name, text))}</name>\n"
        )
        yield '    <interior color="e5f6f7" />\n    <outline color="000080" />\n'
        yield '    <font color="000000" name="Arial" size="8" />\n'
        yield f"    <position>{left} {top} {right} {bottom}</position>\n  </node>\n"
    yield "</genie>\n</extensions>\n</smile>\n"
