"""A table of cases as state numbers, which is all that scoring and learning see."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.core import jit
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import at

States = NDArray[np.int16]
GAP = -1
MOST_STATES = 2**15 - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_ROWS = 1024


class Cases(NamedTuple):
    states: States  # by variable and then by row, with GAP where nothing was seen
    weights: Floats

    @property
    def rows(self) -> int:
        return len(self.weights)

    def taken(self, rows: Ints | Bools | slice) -> "Cases":
        if isinstance(rows, slice):
            return Cases(np.ascontiguousarray(self.states[:, rows]), self.weights[rows])
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Cases(self.states.take(rows, 1), self.weights[rows])

    def complete_rows(self) -> Bools:
        return self.states.min(0, initial=0) != GAP

    def has_gaps(self) -> bool:
        return bool(self.states.min(initial=0) == GAP)

    def distinct(self) -> tuple["Cases", Ints]:
        """Each different row once, with its total weight; and where each row went."""
        firsts, weights, places = self.grouped()
        return Cases(self.states.take(firsts, 1), weights), places

    def grouped(self) -> tuple[Ints, Floats, Ints]:
        """`distinct`, with the number of each different row in place of its states."""
        jit.expect(3 * self.states.size)
        slots = np.zeros(2 << self.rows.bit_length(), np.int64)
        firsts, places = np.empty((2, self.rows), np.int64)
        count = _group(self.states, np.zeros(self.rows, np.uint64), slots, firsts, places)
        return firsts[:count], np.bincount(places, self.weights, count).astype(float), places


def stacked(parts: list[Cases]) -> Cases:
    if len(parts) == 1:
        return parts[0]
    return Cases(np.hstack([p.states for p in parts]), np.concatenate([p.weights for p in parts]))


@jit.kernel
def _group(
    states: States, hashes: NDArray[np.uint64], slots: Ints, firsts: Ints, places: Ints
) -> int:
    """Number the different rows in the order met. A slot holds one more than such a number."""
    for first in range(0, len(hashes), _BLOCK_ROWS):
        block = hashes[first : first + _BLOCK_ROWS]
        for v in range(len(states)):
            for i in range(len(block)):
                block[i] = (block[i] << at(5)) - block[i] + at(states[v, at(first + i)] + 1)
    count = 0
    for row in range(len(hashes)):
        slot = jit.wide((hashes[row] * _MIX) >> at(30)) & (len(slots) - 1)
        while slots[slot]:
            other = firsts[slots[slot] - 1]
            if hashes[other] == hashes[row] and _same(states, row, other):
                break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            firsts[count] = row
            count += 1
            slots[slot] = count
        places[row] = slots[slot] - 1
    return count


@jit.helper
def _same(states: States, row: int, other: int) -> bool:
    differences = 0
    for v in range(len(states)):
        differences |= states[v, at(row)] ^ states[v, at(other)]
    return differences == 0
