"""Weighted counts of cases: of a model's tables, or of one family against every other variable."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Bytes, Floats, Ints, offsets
from sepset.core.cases import GAP, Cases, States
from sepset.core.errors import TooLargeError
from sepset.core.jit import at
from sepset.core.options import MAX_MEMORY
from sepset.core.store import FactorStore
from sepset.core.text import size_text
from sepset.core.threads import check_wanted, in_parallel

Cells = NDArray[np.int32]
Words = NDArray[np.uint64]

_BLOCK_ROWS = 2048
_TURNS = 4
_SHARED_ROWS = 1 << 14
_CROSSED_ROWS = 1 << 18
_KEPT_BYTES = 100_000_000
_FULL = np.uint64(255)


def table_counts(store: FactorStore, cases: Cases) -> Floats:
    """For each entry of the pool, the weight of the rows that show its whole scope."""
    jit.expect(cases.rows * len(store.scopes.items))
    step = max(_SHARED_ROWS, 4 * len(store.entries), cases.rows // 64)

    def part(number: int) -> Floats:
        counts, last = np.zeros(len(store.entries) + _TURNS), min(cases.rows, (number + 1) * step)
        _count_tables(
            *cases, store.sizes, *store.scopes, store.offsets, number * step, last,
            np.empty((_TURNS, _BLOCK_ROWS), np.int32), counts,
        )  # fmt: skip
        return counts[:-_TURNS]

    return sum(in_parallel(part, math.ceil(cases.rows / step)), np.zeros(len(store.entries)))


@jit.kernel
def _count_tables(
    states: States,
    weights: Floats,
    sizes: Ints,
    scope_starts: Ints,
    scope_items: Ints,
    table_starts: Ints,
    first: int,
    last: int,
    spare: Cells,
    counts: Floats,
) -> None:
    for start in range(first, last, _BLOCK_ROWS):
        rows = min(_BLOCK_ROWS, last - start)
        # Additions to one table wait for each other, so several tables take turns.
        for group in range(0, len(table_starts), _TURNS):
            for k in range(_TURNS):
                cells, f = spare[k, :rows], min(group + k, len(table_starts) - 1)
                scope = scope_items[scope_starts[f] : scope_starts[f + 1]]
                _find_cells(states, sizes, scope, start, cells)
                base, spilt = table_starts[f], len(counts) - 1 - k
                for i in range(rows):
                    cells[i] = base + cells[i] if cells[i] >= 0 and f == group + k else spilt
            for i in range(rows):
                weight = weights[at(start + i)]
                for k in range(_TURNS):
                    counts[at(spare[k, i])] += weight


@jit.helper
def _find_cells(states: States, sizes: Ints, members: Ints, first: int, cells: Cells) -> None:
    """Where the rows from `first` on fall in the members' table, or GAP."""
    for i in range(len(cells)):
        cells[i] = 0
    for v in members:
        size, column = np.int32(sizes[v]), states[v, first:]
        for i in range(len(cells)):
            cell, state = cells[i], np.int32(column[i])
            moved = np.int32(cell * size + state)
            cells[i] = moved if np.int32(cell | state) >= 0 else np.int32(GAP)


class Counter:
    """Counts a family's cells against all the variables' states in one pass.

    Each different row is a string of bytes, one for each state that it could show, so that adding
    a 64-bit word counts eight states. Byte 0 counts rows. Variable v has the bytes from
    `starts[v]`: its states from 1 on and then, if it has any, its gaps. State 0 is what is left.
    """

    def __init__(self, cases: Cases, sizes: Ints) -> None:
        firsts, weights, _ = cases.grouped()
        order = np.argsort(weights, kind="stable")[np.count_nonzero(weights == 0) :]
        self.cases = cases = Cases(cases.states.take(firsts[order], 1), weights[order])
        self.sizes, self.total = sizes, float(cases.weights @ (cases.states.max(0) != GAP))
        self.has_gaps = cases.states.min(1, initial=0) == GAP
        self.starts = 1 + offsets(sizes - 1 + self.has_gaps)
        self.width = 8 * math.ceil(self.starts[-1] / 8)
        if (size := cases.rows * self.width) > 2 * MAX_MEMORY:
            raise TooLargeError(
                f"searching {cases.rows:,} different rows over {sizes.sum():,} states needs "
                f"{size_text(size)}, and the limit is {size_text(2 * MAX_MEMORY)}; "
                "use a sample of the rows, or fewer states"
            )
        jit.expect(20 * cases.states.size * len(sizes))
        self._bytes = np.zeros((cases.rows, self.width), np.uint8)
        jit.in_one_call(_spell_out, cases.states.size)(
            cases.states, sizes, self.starts, self._bytes
        )
        self._words = self._bytes.view(np.uint64)
        # Rows of equal weight are counted together, in whole numbers.
        self._runs = np.append(np.flatnonzero(np.diff(cases.weights, prepend=0)), cases.rows)
        self._known: dict[tuple[int, ...], Floats] = {}
        self._room = _KEPT_BYTES
        self._totals = self._crossed(np.zeros(0, np.int64), 1, False)[1]

    def crossed(self, members: Sequence[int], cells: int) -> Floats:
        """A row of counts for each of the members' `cells`. The same set is counted only once."""
        key = tuple(sorted(members))
        if (table := self._known.get(key)) is None:
            check_wanted()
            table = self._crossed(np.array(key, np.int64), cells, True)[1:]
            table = table.reshape(*[self.sizes[v] for v in key if self.sizes[v] > 1], self.width)
            if table.nbytes < self._room // 100:
                self._known[key] = table
                self._room -= table.nbytes
        axes = [v for v in key if self.sizes[v] > 1]
        order = [axes.index(v) for v in members if v in axes]
        return np.ascontiguousarray(table.transpose(*order, -1)).reshape(cells, self.width)

    def _crossed(self, members: Ints, cells: int, skips: bool) -> Floats:
        """Row 0 is for the gaps. If it `skips`, the commonest cell is found from the totals."""
        rows = self.cases.rows

        def part(number: int) -> Floats:
            table = np.zeros((cells + 1, self.width))
            tally = np.zeros(table.shape, np.uint8)
            _cross(
                *self.cases, self.sizes, members, self._words, self._runs, skips,
                number * _CROSSED_ROWS, min(rows, (number + 1) * _CROSSED_ROWS),
                np.empty((2, _BLOCK_ROWS), np.int32), np.empty(cells + 2, np.int32),
                tally.view(np.uint64), tally, table, skipped,
            )  # fmt: skip
            return table

        skipped = np.zeros(1, np.int64)
        if rows <= _CROSSED_ROWS:
            table = part(0)
        else:
            table = sum(in_parallel(part, math.ceil(rows / _CROSSED_ROWS)), np.zeros((1, 1)))
        if skips:
            table[skipped[0]] = self._totals - table.sum(0)
        return table


@jit.kernel
def _spell_out(states: States, sizes: Ints, starts: Ints, out: Bytes) -> None:
    for first in range(0, len(out), 256):
        block = out[first : first + 256]
        for v in range(len(states)):
            before, gap, column = starts[v] - 1, sizes[v], states[v, first:]
            for i in range(len(block)):
                state = jit.wide(column[i])
                block[i, at(0 if state == 0 else before + (state if state > 0 else gap))] = 1
        for i in range(len(block)):
            block[i, 0] = 1


@jit.kernel
def _cross(
    states: States,
    weights: Floats,
    sizes: Ints,
    members: Ints,
    words: Words,
    runs: Ints,
    skips: bool,
    first: int,
    last: int,
    spare: Cells,
    touched: Cells,
    tally: Words,
    tally_bytes: Bytes,
    table: Floats,
    skipped: Ints,
) -> None:
    common = GAP - 1
    if skips:
        sample = spare[0, : min(len(weights), 200)]
        _find_cells(states, sizes, members, 0, sample)
        for cell in sample:
            touched[cell + 1] = 0
        common = sample[0]
        for cell in sample:
            touched[cell + 1] += 1
            common = cell if touched[cell + 1] > touched[common + 1] else common
        skipped[0] = common + 1
    run = used = 0
    while first < last:
        while runs[run + 1] <= first:
            run += 1
        end, weight = min(last, runs[run + 1]), weights[first]
        cells, rows, kept = spare[0, : end - first], spare[1], 0
        _find_cells(states, sizes, members, first, cells)
        for i in range(len(cells)):
            rows[at(kept)] = i
            kept += cells[i] != common
        for k in range(kept):
            cell, row = at(cells[at(rows[k])] + 1), at(first + rows[k])
            count = tally[cell, 0] & _FULL
            if count == 0:
                touched[at(used)] = cell
                used += 1
            elif count == _FULL:
                _flush(tally_bytes[cell], weight, table[cell])
            for w in range(words.shape[1]):
                tally[cell, w] += words[row, w]
        first += len(cells)
        if first == end:
            for k in range(used):
                _flush(tally_bytes[touched[k]], weight, table[touched[k]])
            used = 0


@jit.helper
def _flush(tally: Bytes, weight: float, counts: Floats) -> None:
    for i in range(len(tally)):
        counts[i] += weight * tally[i]
    for i in range(len(tally)):
        tally[i] = 0
