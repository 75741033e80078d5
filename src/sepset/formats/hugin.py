"""Hugin's NET language. In a table the node's own state runs fastest, and rows may be counts."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.arrays import Floats
from sepset.core.network import Network
from sepset.formats import spelling
from sepset.formats.braces import Block, blocks, quoted, text_of
from sepset.formats.declarations import Declarations
from sepset.formats.source import Parsed, Source

_NODE = re.compile(
    r"(?:(discrete|continuous)\s+)?(node|decision|utility|function|instance|temporal)\s+([^:]+?)\s*(:.*)?",
    re.S,
)
_POTENTIAL = re.compile(r"potential\s*\(([^|]*)(?:\|(.*))?\)", re.S)


def read(source: Source) -> Parsed:
    found, top = Declarations(source), blocks(source, r"%[^\n]*")
    if len(top) == 1 and top[0].text.startswith("class"):
        top = [
            each
            for each in top[0].body or ()
            if each.body is not None or each.text.startswith(("instance", "temporal"))
        ]
    notes, potentials = {}, []
    for block in top:
        if family := _POTENTIAL.fullmatch(block.text):
            potentials.append((block, family))
        elif node := _NODE.fullmatch(block.text):
            name, fields = node[3], block.fields()
            if node[2] != "node" or node[1] == "continuous":
                raise found.refuse(
                    block.place, name, f"a Hugin {node[1] if node[2] == 'node' else node[2]} node"
                )
            found.variable(block.place, name, _states(fields))
            found.annotate(name, text_of(fields, "label"), text_of(fields, "position"))
            if note := text_of(fields, "sepset_names"):
                notes[name] = note
        elif not re.search(r"\bnet$", block.text):
            raise source.error(
                block.place, f"expected net, node or potential, not {block.text[:40]!r}"
            )
    for block, family in potentials:
        own, parents = (
            found.family(block.place, _names(found, part)) for part in family.groups("")
        )
        if len(own) != 1:
            raise source.error(block.place, "a potential must be for one node")
        found.table(block.place, own[0], parents, _table(found, block, own[0], parents))
    return spelling.renamed(source, found.parsed("potential"), notes)


def _names(found: Declarations, text: str) -> list[str]:
    """bnlearn writes names with spaces as they are."""
    words, names = text.split(), list[str]()
    if all(word in found.states for word in words):
        return words
    while words:
        length = next(
            (n for n in range(1, min(len(words), 8) + 1) if " ".join(words[:n]) in found.states), 1
        )
        names.append(" ".join(words[:length]))
        del words[:length]
    return names


def _states(fields: dict[str, Block]) -> list[str]:
    """Numbered and interval nodes may leave their labels empty."""
    labels, values = (
        fields[key].items() if key in fields else [] for key in ("states", "state_values")
    )
    if all(labels) and len(set(labels)) == len(labels):
        return labels
    if len(values) == len(labels) + 1:
        return [f"{low} to {high}" for low, high in itertools.pairwise(values)]
    if len(values) == len(labels):
        return values
    return [label or str(number) for number, label in enumerate(labels)]


def _table(found: Declarations, block: Block, name: str, parents: list[str]) -> Floats:
    fields, shape = block.fields(), found.shape(block.place, name, parents)
    if text_of(fields, "model_data"):
        raise found.refuse(fields["model_data"].place, name, "given by an expression")
    if "data" not in fields:  # Hugin takes that as all ones, but it must not hide a mistyped table
        for statement in block.body or ():
            if not statement.text.startswith("model_"):
                cause = f"expected 'data = (...)', not {statement.text[:40]!r}"
                raise found.source.error(statement.place, cause)
        return np.full(shape, 1 / shape[-1])
    data = fields["data"]
    table = found.array(data.place, data.text, shape)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = table.sum(-1, keepdims=True)
        return table / np.where((np.abs(sums - 1) > 1e-12) & (sums > 0), sums, 1)


def write(network: Network, annotations: Annotations) -> Iterator[str]:
    spelling.require_directed(network, "Hugin's format")
    variables = network.variables
    names = spelling.texts(variables.names, "Hugin's format")
    ids = spelling.identifiers(names, "node_")
    rows = spelling.RowTexts(" ")
    listed = functools.cache(
        lambda labels: " ".join(map(quoted, spelling.texts(labels, "Hugin's format")))
    )
    yield "net\n{\n}\n"
    for name, text, own, labels in zip(
        variables.names.values, names, ids, variables.states, strict=True
    ):
        yield f"\nnode {own}\n{{\n  states = ({listed(labels)});\n"
        yield f"  label = {quoted(annotations.titles.get(name, text))};\n"
        if position := annotations.positions.get(name):
            yield f"  position = ({round(position[0])} {round(position[1])});\n"
        if own != text:
            yield f'  sepset_names = "{spelling.real_names(text, [])}";\n'
        yield "}\n"
    for variable, own in enumerate(ids):
        parents = "".join(f" {ids[parent]}" for parent in network.parents(variable))
        yield f"\npotential ({own}{' |' * bool(parents)}{parents})\n{{\n"
        table = network.full_table(variable)
        yield f"  data = {_nested(rows.of(table), table.shape[:-1])};\n}}\n"


def _nested(rows: list[str], shape: tuple[int, ...]) -> str:
    for size in reversed(shape):
        rows = ["(" + ")\n    (".join(rows[i : i + size]) + ")" for i in range(0, len(rows), size)]
    return f"({rows[0]})"
