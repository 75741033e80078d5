"""Netica's DNET-1 format. Saved findings and beliefs are not part of the model."""

import itertools
import math
import re
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.formats.braces import Block, blocks, text_of
from sepset.formats.declarations import NUMBER, Declarations
from sepset.formats.dsc import C_COMMENT
from sepset.formats.source import Parsed, Source

Fields = dict[str, Block]
_NODE = re.compile(r"(define\s+)?node\s+(\w+)\s*(?:\(([^()]*)\))?")
_MOST_UNNAMED_STATES = 100_000


def read(source: Source) -> Parsed:
    found = Declarations(source)
    nets = [block for block in blocks(source, C_COMMENT) if re.search(r"\bbnet\b", block.text)]
    if len(nets) != 1:
        raise source.error(
            nets[1].place if nets else 0, f"expected one bnet, but there are {len(nets)}"
        )
    classes: dict[str, Fields] = {}
    nodes, constants = [], set()
    for block in nets[0].body or ():
        if not (head := _NODE.fullmatch(block.text)):
            if re.match(r"node\s", block.text):
                raise source.error(block.place, f"cannot read the node {block.text[:40]!r}")
            continue
        name, fields = head[2], dict[str, Block]()
        for inherited in (head[3] or "").replace(",", " ").split():
            if inherited not in classes:
                raise source.error(block.place, f"{name!r} inherits from the unknown {inherited!r}")
            fields |= classes[inherited]
        fields |= block.fields()
        kind = (text_of(fields, "kind") or "NATURE").upper()
        if head[1]:
            classes[name] = fields
        elif kind in ("CONSTANT", "ASSUME"):
            constants.add(name)
        elif kind != "NATURE":
            raise found.refuse(block.place, name, f"a {kind.lower()} node")
        else:
            found.variable(block.place, name, _states(found, block, name, fields))
            visual = next(
                (each for each in block.body or () if each.text.startswith("visual")), block
            )
            found.annotate(name, text_of(fields, "title"), text_of(visual.fields(), "center"))
            nodes.append((block, name, fields))
    for block, name, fields in nodes:
        named = _list(fields, "parents")
        if used := constants.intersection(named):
            raise found.refuse(block.place, min(used), "a constant with children")
        if set(_list(fields, "delays")) - {"0"}:
            raise found.refuse(block.place, name, "a node with time delays")
        parents = found.family(block.place, named)
        found.table(block.place, name, parents, _table(found, block, name, parents, fields))
    return found.parsed()


def _list(fields: Fields, key: str) -> list[str]:
    return fields[key].items() if key in fields else []


def _has_ranges(fields: Fields) -> bool:
    return (text_of(fields, "discrete") or "").upper() == "FALSE"


def _states(found: Declarations, block: Block, name: str, fields: Fields) -> list[Any]:
    levels, titles, count = (
        _list(fields, "levels"),
        _list(fields, "statetitles"),
        text_of(fields, "numstates") or "",
    )
    if states := _list(fields, "states") or (
        titles if all(titles) and len(set(titles)) == len(titles) else []
    ):
        return states
    if levels:
        return (
            [f"{a} to {b}" for a, b in itertools.pairwise(levels)]
            if _has_ranges(fields)
            else levels
        )
    if count.isdecimal() and len(count) < 10 and int(count) <= _MOST_UNNAMED_STATES:
        return list(range(int(count)))
    raise found.refuse(block.place, name, "a continuous node without levels")


def _table(
    found: Declarations, block: Block, name: str, parents: list[str], fields: Fields
) -> Floats:
    shape = found.shape(block.place, name, parents)
    given = fields.get("probs") or fields.get("functable")
    is_stale = (text_of(fields, "eqndirty") or "").upper() == "TRUE"
    if text_of(fields, "equation") and (given is None or is_stale):
        raise found.refuse(
            fields["equation"].place, name, "given by an equation without an up-to-date table"
        )
    if given is None:
        raise found.source.error(block.place, f"{name!r} has no table")
    if "probs" not in fields:
        outcomes = [_outcome(found, given.place, word, fields) for word in given.items()]
        return found.certain(given.place, name, shape, outcomes)
    rows = math.prod(shape[:-1])
    table = np.reshape(
        found.numbers(given.place, given.text, rows * shape[-1], rows * (shape[-1] - 1)), (rows, -1)
    )
    if table.shape[1] < shape[-1]:  # early versions leave out each row's last entry
        with np.errstate(over="ignore", invalid="ignore"):
            table = np.column_stack([table, (1 - table.sum(1)).round(15).clip(0)])
    return table.reshape(shape)


def _outcome(found: Declarations, place: int, word: str, fields: Fields) -> str | int:
    """A state's name, #position or level."""
    if re.fullmatch(r"#\d{1,9}", word):
        return int(word[1:])
    if re.fullmatch(NUMBER, word) and "levels" in fields:
        levels, value = found.numbers(place, fields["levels"].text), float(word)
        if not _has_ranges(fields):
            return levels.index(value) if value in levels else word
        ranges = [sorted(pair) for pair in itertools.pairwise(levels)]
        inside = [
            i for i, (low, high) in enumerate(ranges) if low <= value < high or low == value == high
        ]
        return next(
            iter(inside or [i for i, (_, high) in enumerate(ranges) if value == high]), word
        )
    return word
