"""A sparse positive definite matrix as L D L', by SciPy's SuperLU.

SciPy frees a SuperLU object only on the thread that made it, so none is ever returned.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import linalg

from sepset.core import jit
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import ModelError
from sepset.core.jit import at

_SINGULAR = 1e-13  # a pivot, on a unit diagonal
_NOT_DEFINITE = "the precision matrix is not positive definite"
_SYMMETRIC: dict[str, Any] = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0.0,
    "options": {"SymmetricMode": True},
}


class Factorised(NamedTuple):
    """L is stored by column, and each column starts with its 1 on the diagonal."""

    ranks: Ints  # each variable's place in L
    pivots: Floats  # D
    starts: np.ndarray
    later: np.ndarray
    slopes: Floats

    def solve(self, rhs: Floats) -> Floats:
        values = np.empty((len(rhs), 1))
        values[self.ranks, 0] = rhs
        jit.in_one_call(_forward, 2 * len(self.slopes))(self, values[:, 0])
        return self._back(values / self.pivots[:, None])[:, 0]

    def correlated(self, noise: Floats) -> Floats:
        """Columns of standard normal `noise`, given this matrix as their precision."""
        return self._back(noise / self.pivots[:, None] ** 0.5)

    def _back(self, values: Floats) -> Floats:
        jit.in_one_call(_backward, len(self.slopes) * values.shape[1])(self, values)
        return values[self.ranks]


def factorise(matrix: Any) -> Factorised:
    """Without pivoting, the LU factors are L and D L'. Raises unless it is positive definite."""
    found = _super_lu(linalg.splu, matrix)
    pivots, lower = found.U.diagonal(), found.L
    if (found.perm_r != found.perm_c).any() or pivots.min() <= _SINGULAR:
        raise ModelError(_NOT_DEFINITE)
    lower.sort_indices()
    return Factorised(
        found.perm_c.astype(np.int64), pivots, lower.indptr, lower.indices, lower.data
    )


def factor_size(matrix: Any, most: int) -> int:
    """How many entries L would have, counted until they are over `most`."""
    # A factorisation that drops every entry is the quick way to SuperLU's order.
    ranks = _super_lu(linalg.spilu, matrix, 1e300, 1).perm_c.astype(np.int64)
    starts, items = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    jit.expect(10 * len(items))
    return _count_fill(starts, items, ranks, ranks.argsort(), np.full(2 * len(ranks), -1), most)


def _super_lu(method: Any, matrix: Any, *settings: float) -> Any:
    try:
        return method(matrix.T, *settings, **_SYMMETRIC)
    except RuntimeError:  # a pivot is zero
        raise ModelError(_NOT_DEFINITE) from None


@jit.kernel
def _forward(f: Factorised, values: Floats) -> None:
    for j in range(len(values)):
        known = values[j]
        for p in range(f.starts[j] + 1, f.starts[j + 1]):
            values[at(f.later[at(p)])] -= f.slopes[at(p)] * known


@jit.kernel
def _backward(f: Factorised, values: Floats) -> None:
    for j in range(len(values) - 1, -1, -1):
        for p in range(f.starts[j] + 1, f.starts[j + 1]):
            slope, i = f.slopes[at(p)], at(f.later[at(p)])
            for column in range(values.shape[1]):
                values[at(j), column] -= slope * values[i, column]


@jit.kernel
def _count_fill(starts: Ints, items: Ints, ranks: Ints, order: Ints, links: Ints, most: int) -> int:
    """The factor's entries, until over `most`. Each row is a subtree of the elimination tree."""
    parents, marks, count = links[: len(order)], links[len(order) :], 0
    for row in range(len(order)):
        for item in range(starts[order[row]], starts[order[row] + 1]):
            j = ranks[at(items[at(item)])]
            while j < row and marks[at(j)] != row:
                marks[at(j)], count = row, count + 1
                parents[at(j)] = row if parents[at(j)] < 0 else parents[at(j)]
                j = parents[at(j)]
        if count > most:
            break
    return count
