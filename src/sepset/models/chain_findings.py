"""Read the evidence on a chain: a sequence for each of some nodes, or a table of steps."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from sepset.core.arrays import check_table_size
from sepset.core.errors import EvidenceError
from sepset.core.labels import Labels
from sepset.core.normals import element_name
from sepset.core.options import check_count
from sepset.gaussian.template import DiscreteBlock, Template
from sepset.methods.sequences import Sequence
from sepset.models.gaussian_findings import read_numbers, read_states


def read_sequence(nodes: Labels, pair: Template, evidence: Any, length: int | None) -> Sequence:
    """Each node's cells at every step. `pair` is the chain's first two steps."""
    is_table = evidence is not None and not isinstance(evidence, Mapping)
    findings = _columns(nodes, pair, evidence) if is_table else evidence or {}
    given = dict(zip(nodes.select(list(findings)), findings.values(), strict=True))
    if any(isinstance(each, str) or not hasattr(each, "__len__") for each in given.values()):
        raise EvidenceError("a finding on a chain is a sequence, with an entry for each step")
    if len(lengths := set(map(len, given.values()))) > 1:
        raise EvidenceError(f"the sequences must be equally long, not {sorted(lengths)}")
    seen = max(lengths, default=0)
    if length is None and not seen:
        raise EvidenceError("give a sequence as evidence, or a length")
    steps = seen if length is None else check_count("length", length, max(seen, 1))
    check_table_size([steps, len(nodes.values)], "the sequence")
    sequence = []
    for b, (name, block) in enumerate(zip(nodes.values, pair.blocks, strict=False)):
        gap, shape = (-1, ()) if isinstance(block, DiscreteBlock) else (np.nan, (block.width,))
        cells: Any = np.broadcast_to(gap, (steps - seen * (b in given), *shape))
        if b in given:
            found = (
                read_numbers(name, given[b], (seen, *block.event)).reshape(seen, *shape)
                if shape
                else read_states(name, block.states, given[b], (seen,))
            )
            cells = np.concatenate([found, cells]) if len(cells) else found
        sequence.append(cells)
    return sequence


def _columns(nodes: Labels, pair: Template, cases: Any) -> dict[Hashable, Any]:
    """A table's columns by node, with those of a vector's elements side by side."""
    from sepset.cases.reading import as_table

    blocks = dict(zip(nodes.values, pair.blocks, strict=False))
    parts = {
        name: [element_name(name, i) for i in np.ndindex(b.event)] for name, b in blocks.items()
    }
    names = Labels([each for own in parts.values() for each in own], "the variables")
    table = as_table(cases, names)
    table.warn_of_near_misses(names)
    found = {names.values[v]: table.columns[position] for v, position in table.match(names).items()}
    findings: dict[Hashable, Any] = {}
    for name, own in parts.items():
        if isinstance(blocks[name], DiscreteBlock):
            findings |= (
                {name: table.frame.iloc[:, table.find(found[name].name, "")]}
                if name in found
                else {}
            )
        elif any(each in found for each in own):
            cells = [
                found[each].numbers() if each in found else np.full(len(table), np.nan)
                for each in own
            ]
            findings[name] = np.column_stack(cells).reshape(len(table), *blocks[name].event)
    return findings
