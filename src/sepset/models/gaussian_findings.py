"""Read findings on the nodes of a template, and on their single copies and elements."""

import math
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints, check_table_size
from sepset.core.errors import EvidenceError
from sepset.core.evidence import read_finding
from sepset.core.labels import Labels
from sepset.core.normals import element_name
from sepset.gaussian.findings import Given
from sepset.gaussian.template import DiscreteBlock, GaussianBlock, Template

_ELEMENT = re.compile(r"(.+)\[(\d{1,12}(?:, ?\d{1,12})*)\]")


def locate(names: Labels, name: Any) -> tuple[int, tuple[int, ...]]:
    """A node's number and an index into it, from "x", "x[2]" or ("x", 2)."""
    if (found := names.find(name)) is not None:
        return found, ()
    if isinstance(name, str) and (match := _ELEMENT.fullmatch(name.strip())):
        return names.variable(match[1]), tuple(map(int, match[2].split(",")))
    if is_copy(name):
        return names.variable(name[0]), name[1:]
    return names.variable(name), ()


def is_copy(name: Any) -> bool:
    is_long = isinstance(name, tuple) and len(name) > 1
    return is_long and all(isinstance(i, int | np.integer) for i in name[1:])


def check_index(name: Hashable, index: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if len(index) > len(shape) or any(not 0 <= i < n for i, n in zip(index, shape, strict=False)):
        raise EvidenceError(f"{name!r} has the shape {shape}, and so no part {list(index)}")


def read_given(template: Template, findings: Any) -> Given:
    """On a plate or a vector a finding is an array, with NaN or None for what was not seen."""
    given = Given(np.full(template.scalar_count, np.nan), np.full(template.discrete_count, -1), {})
    if findings is None:
        return given
    if not hasattr(findings, "items"):
        raise EvidenceError(f"evidence must map variables to findings, not be {findings!r}")
    named: dict[int, tuple[int, ...]] = {}
    scalars = template.scalars_by_name
    for name, finding in findings.items():
        b = scalars.get(name, -1)
        if b >= 0 and b not in named and isinstance(finding, float) and math.isfinite(finding):
            named[b], given.values[template.spans[b].start] = (), finding
            continue
        b, index = locate(template.names, name)
        block, span = template.blocks[b], template.spans[b]
        if b in named and not (index and named[b]):
            raise EvidenceError(f"{block.name!r} is named twice")
        named[b] = index
        check_index(block.name, index, block.shape)
        shape = block.shape[len(index) :]
        if isinstance(block, GaussianBlock):
            given.values[span].reshape(block.shape)[index] = read_numbers(name, finding, shape)
        elif not isinstance(block, DiscreteBlock):
            raise EvidenceError(f"the Dirichlet node {name!r} cannot be observed; use a CPT")
        elif shape:
            given.states[span].reshape(block.shape)[index] = read_states(
                name, block.states, finding, shape
            )
        else:
            variable = int(template.ids(b).reshape(block.shape)[index]) if index else span.start
            if isinstance(found := read_finding(name, block.states, finding), int):
                given.states[variable] = found
            else:
                given.likelihoods[variable] = found
    return given


def read_numbers(name: Any, finding: Any, shape: tuple[int, ...]) -> Floats:
    try:
        if np.iscomplexobj(finding):
            raise TypeError
        if isinstance(finding, np.ma.MaskedArray):
            finding = np.ma.filled(finding.astype(float), np.nan)
        elif hasattr(finding, "iloc"):
            finding = finding.to_numpy(float, na_value=np.nan)
        numbers = np.asarray(finding, float)
    except (TypeError, ValueError):
        raise EvidenceError(
            f"{name!r} is continuous, and needs numbers, not {finding!r:.60}"
        ) from None
    _check_shape(name, numbers.shape, shape)
    if np.isinf(numbers).any():
        raise EvidenceError(f"the evidence on {name!r} is infinite")
    return numbers


def read_states(name: Any, states: Labels, finding: Any, shape: tuple[int, ...]) -> Ints:
    """Positions, with -1 for gaps."""
    if isinstance(finding, np.ndarray) and finding.dtype.kind in "iu" and finding.shape == shape:
        is_plain = type(finding) is np.ndarray and states.values == tuple(range(len(states)))
        if is_plain and finding.min(initial=0) >= 0 and finding.max(initial=0) < len(states):
            return finding.astype(np.int64, copy=False)
    import pandas as pd

    from sepset.cases.coding import code_column
    from sepset.cases.column import Column

    if isinstance(finding, np.ma.MaskedArray):
        finding = np.where(np.ma.getmaskarray(finding), np.array(None), finding.data)
    if not hasattr(finding, "shape"):
        finding = np.array(finding, object)
    _check_shape(name, finding.shape, shape)
    is_flat = isinstance(finding, pd.Series | pd.Categorical)
    cells = pd.Series(finding if is_flat else np.ravel(finding)).array
    codes = np.empty(len(cells), np.int16)
    code_column(Column(name, cells, lambda row: f"entry {row}"), states, codes)
    return codes.reshape(shape).astype(np.int64)


def _check_shape(name: Any, found: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if found != shape:
        raise EvidenceError(f"the evidence on {name!r} has the shape {found}, but needs {shape}")


def elements(template: Template, variables: Any) -> tuple[list[int], list[Hashable], Ints]:
    """For nodes and parts of nodes: each scalar's or discrete variable's block, name and number."""
    is_one = isinstance(variables, str) or not isinstance(variables, Iterable) or is_copy(variables)
    blocks, names, ids = list[int](), [], []
    for name in [variables] if is_one else variables:
        b, index = locate(template.names, name)
        block = template.blocks[b]
        check_index(block.name, index, block.shape)
        rest = block.shape[len(index) :]
        check_table_size([8, *rest, *rest], "the joint distribution")
        names += [element_name(block.name, index + each) for each in np.ndindex(rest)]
        ids.append(
            np.ravel(template.ids(b).reshape(block.shape)[index])
            if b not in template.dirichlets
            else [0]
        )
        blocks += [b] * (len(names) - len(blocks))
    if not names or len(set(names)) < len(names):
        raise EvidenceError("name at least one variable, and each only once")
    return blocks, names, np.concatenate(ids)


def value_of(template: Template, b: int, given: Given) -> Any:
    """A block's findings as the user would write them, or None if it has none."""
    block, span = template.blocks[b], template.spans[b]
    if isinstance(block, GaussianBlock) and not np.isnan(given.values[span]).all():
        return (
            given.values[span].reshape(block.shape)
            if block.shape
            else given.values.item(span.start)
        )
    if isinstance(block, DiscreteBlock) and (given.states[span] >= 0).any():
        labels = block.states.taken(given.states[span].reshape(block.shape))
        return labels if block.shape else block.states.values[given.states[span.start]]
    return None
