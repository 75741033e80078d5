"""Make a `Field` on an explicit graph, from a list of edges or from a network's factors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Floats, Ints, Lists, check_table_size, offsets
from sepset.core.errors import ModelError
from sepset.core.evidence import Evidence
from sepset.core.field import ARC_BACK, HEAD, SLOT_BACK, TABLE, Arcs, Field, make_costs
from sepset.core.jit import at
from sepset.core.labels import listed
from sepset.core.network import Network
from sepset.core.store import FactorStore
from sepset.core.threads import in_parallel

_CHUNK = 1 << 17


def graph_field(unary: Floats, ends: Ints, tables: Floats) -> Field:
    """A field in which edge e joins `ends[e]`, at the costs `tables[e]`."""
    scopes = Lists(np.arange(0, ends.size + 1, 2), ends.ravel())
    return _field(unary, scopes, np.arange(len(ends)), np.arange(len(ends)), tables, None, 0.0)


def is_pairwise(network: Network) -> bool:
    return not network.has_links and network.store.largest_arity <= 2


def field_of(network: Network, evidence: Evidence) -> Field:
    """The network's energy given the evidence. Missing labels cost infinity, up to a common K."""
    return _field(*_parts(network, evidence))


def renumbered_field(
    network: Network, evidence: Evidence, numbering: Callable[[], Any]
) -> tuple[Field, Any]:
    """Also returns each variable's node, which `numbering` finds meanwhile, or None for its own."""
    jobs: list[Callable[[], Any]] = [numbering, lambda: _parts(network, evidence)]
    numbers, (unary, scopes, *rest) = in_parallel(lambda i: jobs[i](), 2)
    if numbers is not None:
        unary[numbers] = unary.copy()
        scopes = scopes._replace(items=numbers.astype(np.int64).take(scopes.items))
    return _field(unary, scopes, *rest), numbers


def _parts(network: Network, evidence: Evidence) -> tuple[Any, ...]:
    """The arguments of `_field`."""
    store, weights = network.store.unweighted()
    if not is_pairwise(network):
        scope = store.scopes.at(int(store.scopes.lengths().argmax()))
        names = listed(
            [network.variables.names.values[v] for v in scope if v < len(network.variables)]
        )
        cause = "noisy nodes" if network.has_links else f"a factor on {len(scope)}: {names}"
        raise ModelError(
            f"this method needs factors on one or two variables, but the model has {cause}"
        )
    count, labels = len(store.sizes), int(store.sizes.max())
    check_table_size((count, labels), "the variables' costs, padded to one size,")
    jit.expect(5 * len(store))
    unary = np.empty((count, labels))
    pair_of_table = np.full(len(store.is_energy), -1)
    constant = _add_unary(
        *store.scopes,
        store.table_starts,
        store.table_of,
        store.energies,
        store.sizes,
        unary,
        pair_of_table,
    )
    if evidence:
        unary[np.arange(labels) < store.sizes[:, None]] -= evidence.log_weights()
    used = np.flatnonzero(pair_of_table >= 0)
    tables = _square_tables(store, used, pair_of_table, labels)
    pair_of_table[used] = np.arange(len(used))
    constant -= evidence.log_scale
    return unary, store.scopes, store.table_of, pair_of_table, tables, weights, constant


def _square_tables(store: FactorStore, used: Ints, a_factor_of: Ints, labels: int) -> Floats:
    """The used tables as one (T, K, K) array; smaller ones repeat their last row and column."""
    if not len(used):
        return np.zeros((0, labels, labels))
    first, last = store.table_starts[[used[0], used[-1] + 1]]
    if used[-1] - used[0] + 1 == len(used) and last - first == len(used) * labels**2:
        return store.energies[first:last].reshape(-1, labels, labels)
    check_table_size((len(used), labels, labels), "the pairwise tables, padded to one size,")
    scopes = store.scopes.starts[a_factor_of[used]]
    heights, widths = (store.sizes[store.scopes.items[scopes + axis], None] for axis in (0, 1))
    rows, columns = (np.minimum(np.arange(labels), sizes - 1) for sizes in (heights, widths))
    cells: Any = (store.table_starts[used, None] + rows * widths)[:, :, None] + columns[:, None, :]
    return store.energies[cells]


def _field(
    unary: Floats,
    scopes: Lists,
    table_of: Ints,
    renumbered: Ints,
    tables: Floats,
    weights: Floats | None,
    constant: float,
) -> Field:
    jit.expect(10 * scopes.length)
    degrees, slots = np.zeros(len(unary), np.int32), np.empty(len(scopes.items), np.int32)
    _count_arcs(*scopes, degrees, slots)
    starts = offsets(degrees.astype(np.int64))
    joins = np.empty((starts[-1], 4), np.int32)
    by_arc = np.ones((1, 1)) if weights is None else np.empty((1, starts[-1]))
    job = (
        *scopes,
        table_of,
        renumbered,
        np.zeros(0) if weights is None else weights,
        slots,
        starts,
        joins,
        by_arc[0],
    )
    chunks = range(0, scopes.length, _CHUNK)
    in_parallel(
        lambda i: _place_arcs(*job, chunks[i], min(chunks[i] + _CHUNK, scopes.length)), len(chunks)
    )
    return Field(
        Arcs((0,), starts=starts, joins=joins),
        make_costs(unary, tables, weights=by_arc),
        len(unary),
        constant,
    )


@jit.kernel
def _add_unary(
    starts: Ints,
    items: Ints,
    table_starts: Ints,
    table_of: Ints,
    energies: Floats,
    sizes: Ints,
    unary: Floats,
    a_factor_of: Ints,
) -> float:
    """Fill `unary`, note one factor for each pairwise table, and return the constants' sum."""
    for v in range(len(sizes)):
        for label in range(unary.shape[1]):
            unary[v, label] = 0.0 if label < sizes[v] else np.inf
    constant = 0.0
    for factor in range(len(table_of)):
        arity, place = starts[factor + 1] - starts[factor], table_starts[table_of[factor]]
        if arity == 0:
            constant += energies[place]
        elif arity == 1:
            v = items[starts[factor]]
            for label in range(sizes[v]):
                unary[v, label] += energies[place + label]
        else:
            a_factor_of[table_of[factor]] = factor
    return constant


@jit.kernel
def _count_arcs(
    starts: Ints, items: Ints, degrees: NDArray[np.int32], slots: NDArray[np.int32]
) -> None:
    """Give each end of each edge the next slot of its node."""
    for factor in range(len(starts) - 1):
        if starts[factor + 1] - starts[factor] == 2:
            for side in range(2):
                item = at(starts[factor] + side)
                slots[item] = degrees[at(items[item])]
                degrees[at(items[item])] += 1


@jit.kernel
def _place_arcs(
    starts: Ints,
    items: Ints,
    table_of: Ints,
    renumbered: Ints,
    weights: Floats,
    slots: NDArray[np.int32],
    arc_starts: Ints,
    joins: NDArray[np.int32],
    by_arc: Floats,
    first: int,
    last: int,
) -> None:
    for factor in range(first, last):
        if starts[factor + 1] - starts[factor] == 2:
            item = starts[factor]
            v, u, out, back = items[item], items[item + 1], slots[item], slots[item + 1]
            there, here = arc_starts[at(v)] + out, arc_starts[at(u)] + back
            for side in range(2):
                arc = at(here if side else there)
                joins[arc, HEAD], joins[arc, SLOT_BACK] = (v, out) if side else (u, back)
                joins[arc, ARC_BACK] = there if side else here
                joins[arc, TABLE] = 2 * renumbered[at(table_of[factor])] + side
                if len(weights):
                    by_arc[arc] = weights[factor]
