"""GeNIe's XDSL format. In a table a node's own state runs fastest, and its first parent slowest."""

import math
import re
from collections.abc import Iterator
from functools import reduce
from html import escape

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.arrays import Lists
from sepset.core.errors import FormatError
from sepset.core.network import Network
from sepset.core.nodes import NoisyMax, raised_by
from sepset.formats import markup, spelling
from sepset.formats.declarations import Declarations
from sepset.formats.markup import Element
from sepset.formats.source import Parsed, Source
from sepset.graph.cycles import topological_order

_MOST_EXPANDED = 1 << 16  # entries of a noisy-MAX node that becomes a table
_HALF_BOX = 40, 20


def read(source: Source) -> Parsed:
    root, found = markup.parse(source), Declarations(source)
    if root.tag != "smile":
        raise source.error(root.place, f"an XDSL file starts with <smile>, not <{root.tag}>")
    for dynamic in root.all("dynamic"):
        raise found.refuse(dynamic.place, root.attributes.get("id", ""), "a dynamic network")
    nodes, notes = (
        [node for group in root.all("nodes") for node in group.children],
        dict[str, str](),
    )
    for node in nodes:
        name = node.attributes.get("id", "")
        if node.tag not in ("cpt", "deterministic", "noisymax"):
            raise found.refuse(node.place, name, f"a GeNIe <{node.tag}> node")
        found.variable(node.place, name, _states(node))
        for note in node.all("property"):
            if note.attributes.get("id") == "sepset_names":
                notes[name] = note.text
    for node in nodes:
        name, place = node.attributes["id"], node.place
        parents = found.family(place, node.text_of("parents").split())
        if node.tag == "noisymax":
            _add_noisy(found, node, name, parents)
            continue
        shape = found.shape(place, name, parents)
        if node.tag == "cpt":
            table = np.reshape(
                found.numbers(place, node.text_of("probabilities"), math.prod(shape)), shape
            )
        else:
            table = found.certain(place, name, shape, [*node.text_of("resultingstates").split()])
        found.table(place, name, parents, table)
    waiting, shown = root.all("extensions"), []
    while waiting:  # nodes may be inside submodels
        waiting += (element := waiting.pop()).children
        if element.tag == "node" and (name := element.attributes.get("id", "")) in found.states:
            shown.append((element.place, name))
            box = re.findall(r"-?\d{1,9}", element.text_of("position"))
            centre = " ".join(
                str((int(a) + int(b)) / 2) for a, b in zip(box, box[2:4], strict=False)
            )
            found.annotate(name, element.text_of("name"), centre)
    if (
        len(shown) == len(found.states) and 'app="sepset"' in source.text
    ):  # in the model's own order
        found.states = {name: found.states[name] for _, name in sorted(shown)} | found.states
    return spelling.renamed(source, found.parsed(), notes)


def _states(node: Element) -> list[str]:
    """States that are intervals or numbers may have no ids."""
    ids = [state.attributes.get("id", "") for state in node.all("state")]
    bounds = node.text_of("intervals").split()
    if len(bounds) == len(ids) + 1:
        return [own or f"{bounds[i]} to {bounds[i + 1]}" for i, own in enumerate(ids)]
    return [own or str(number) for number, own in enumerate(ids)]


def _add_noisy(found: Declarations, node: Element, name: str, parents: list[str]) -> None:
    """States go from strongest to absent. A parent's rows are in the order of its strengths."""
    place, states = node.place, found.states[name].values
    sizes = [len(found.states[parent]) for parent in parents]
    strengths = found.numbers(place, node.text_of("strengths"), sum(sizes))
    numbers = found.numbers(place, node.text_of("parameters"), (sum(sizes) + 1) * len(states))
    rows, effects, first = np.reshape(numbers, (-1, len(states)))[:, ::-1], {}, 0
    if not ((rows >= 0) & (rows <= 1)).all():
        raise found.source.error(place, f"the parameters of {name!r} must be probabilities")
    for parent, size in zip(parents, sizes, strict=True):
        order = strengths[first : first + size]
        if sorted(order) != list(range(size)) or parent in effects:
            raise found.source.error(
                place, f"the strengths of {name!r} must order each parent's states once"
            )
        effects[parent] = rows[first : (first := first + size)][np.argsort(order)]
    if math.prod(sizes[:32]) * len(states) > _MOST_EXPANDED or len(sizes) > 16:
        found.node(place, NoisyMax(name, states[::-1], effects, rows[-1]))
    else:
        found.shape(place, name, parents)
        found.table(place, name, parents, reduce(raised_by, effects.values(), rows[-1])[..., ::-1])


def title_text(title: str) -> str:
    if not title.replace("\n", "").replace("\t", "").isprintable():
        raise FormatError(f"XML cannot hold the title {title!r}; save the model as .json")
    return escape(title, False)


def write(network: Network, annotations: Annotations) -> Iterator[str]:
    spelling.require_directed(network, "XDSL")
    variables = network.variables
    names = spelling.texts(variables.names, "XDSL")
    ids = spelling.identifiers(names, "node_")
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<smile version="1.0" id="Network" numsamples="10000">\n<nodes>\n'
    )
    # GeNIe needs each node after its parents.
    for variable in topological_order(
        Lists.of([network.parents(v) for v in range(len(names))]), names
    ).tolist():
        states = spelling.texts(variables.states[variable], "XDSL")
        state_ids = spelling.identifiers(states, "state_")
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
            f"{spelling.row_text(network.full_table(variable))}</probabilities>\n  </cpt>\n"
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
