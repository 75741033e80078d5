"""Solves, draws, variances and the determinant of a sparse positive definite matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from sepset.core import jit, progress
from sepset.core.arrays import Floats, Ints, Lists
from sepset.core.errors import ModelError, TooLargeError
from sepset.core.jit import at
from sepset.core.text import size_text
from sepset.core.threads import interruptible
from sepset.gaussian.triangle import Triangle, empty_triangle, find_pattern, spread

_FEWEST_FOR_ITERATION = 5_000
_RESIDUAL = 1e-13
_MOST_ITERATIONS = 1500
_GLANCE = 100  # iterations, after which their rate is judged
_SINGULAR = 1e-13  # a pivot, on a unit diagonal
_CELLS_PER_SLICE = 50_000_000
_BYTES_PER_ENTRY = 80  # of the triangular factor, with SciPy's copies and the variances' arrays
_SYMMETRIC: dict[str, Any] = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0.0,
    "options": {"SymmetricMode": True},
}


class Precision:
    """`matrix` is symmetric with a diagonal above zero. It is factorised when need be."""

    def __init__(self, matrix: Any, max_memory: float) -> None:
        self.max_memory = max_memory
        self.size, self._scales = matrix.shape[0], matrix.diagonal() ** -0.5
        self._matrix = sparse.csr_array(matrix, copy=True)
        self._matrix.data *= self._scales[self._matrix.indices]
        self._matrix.data *= self._scales.repeat(np.diff(self._matrix.indptr))

    @property
    def is_factorised(self) -> bool:
        return "factors" in vars(self)

    @cached_property
    def factors(self) -> Any:
        """Without pivoting, the LU factors of a symmetric matrix are L and D L'."""
        refusal = ModelError("the precision matrix is not positive definite")
        try:
            self._check_memory()
            factors = interruptible(lambda: linalg.splu(self._matrix.T, **_SYMMETRIC))
        except RuntimeError:
            raise refusal from None
        self._pivots: Floats = factors.U.diagonal()
        if (factors.perm_r != factors.perm_c).any() or self._pivots.min() <= _SINGULAR:
            raise refusal
        return factors

    def _check_memory(self) -> None:
        most = int(min(self.max_memory / _BYTES_PER_ENTRY, 2**62))
        if self.size**2 // 2 <= most:
            return
        # A factorisation that drops every entry is the quick way to SuperLU's order.
        trial = interruptible(lambda: linalg.spilu(self._matrix.T, 1e300, 1, **_SYMMETRIC))
        ranks = trial.perm_c.astype(np.int64)
        rows = Lists(
            *(each.astype(np.int64) for each in (self._matrix.indptr, self._matrix.indices))
        )
        jit.expect(10 * len(rows.items))
        if _count_fill(*rows, ranks, ranks.argsort(), np.full(2 * self.size, -1), most) > most:
            raise TooLargeError(
                f"the factors of this precision need more than max_memory, which is "
                f"{size_text(self.max_memory)}; raise that, or give more evidence"
            )

    def solve(self, rhs: Floats) -> Floats:
        """By conjugate gradients while they promise to be quicker than factorising."""
        if not rhs.any():
            return np.zeros(self.size)
        scaled = rhs * self._scales
        if self.size >= _FEWEST_FOR_ITERATION and not self.is_factorised:
            found, status = linalg.cg(self._matrix, scaled, rtol=_RESIDUAL, maxiter=_GLANCE)
            left = np.linalg.norm(self._matrix @ found - scaled) / np.linalg.norm(scaled)
            if status and left ** (_MOST_ITERATIONS / _GLANCE) < _RESIDUAL**2:
                progress.report("Solving", 0.2)
                found, status = linalg.cg(
                    self._matrix, scaled, found, rtol=_RESIDUAL, maxiter=_MOST_ITERATIONS
                )
            if not status:
                return found * self._scales
        return self.factors.solve(scaled) * self._scales

    def columns(self, chosen: np.ndarray) -> Floats:
        """The covariances among a few variables."""
        return np.array([self.solve(np.eye(1, self.size, each)[0])[chosen] for each in chosen])

    def log_determinant(self) -> float:
        if not self.size:
            return 0.0
        return float(self.factors and np.log(self._pivots).sum() - 2 * np.log(self._scales).sum())

    def noise(self, count: int, random: "np.random.Generator") -> Floats:
        """Draws with a mean of zero, one in each row."""
        if not self.size or not count:
            return np.zeros((count, self.size))
        factors = self.factors
        pushes = factors.L @ (random.standard_normal((count, self.size)) * self._pivots**0.5).T
        return factors.solve(pushes[factors.perm_r]).T * self._scales

    def variances(self) -> Floats:
        if not self.size:
            return np.zeros(0)
        ranks, lower = self.factors.perm_c.astype(np.int64), self.factors.L
        edges = sparse.tril(self._matrix, -1).tocoo()
        ends = np.column_stack([edges.row, edges.col]).astype(np.int64).ravel()
        pairs = Lists(np.arange(0, len(ends) + 1, 2), ends)
        pattern, _ = interruptible(lambda: find_pattern(pairs, ranks, self.size, np.inf))
        triangle = empty_triangle(pattern)
        triangle.noises[:] = 1 / self._pivots
        lower.sort_indices()
        work = pattern.lengths().astype(float)[::-1] ** 2
        jit.expect(work.sum())
        _copy_slopes(triangle, lower.indptr, lower.indices, lower.data)
        cuts = np.flatnonzero(np.diff(work.cumsum() // _CELLS_PER_SLICE, prepend=-1)).tolist()
        for number, (first, last) in enumerate(zip(cuts, [*cuts[1:], self.size], strict=True)):
            progress.report("Variances", number / len(cuts))
            _spread_all(triangle, self.size - last, self.size - first)
        return triangle.variances[ranks] * self._scales**2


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


@jit.kernel
def _copy_slopes(t: Triangle, starts: np.ndarray, later: np.ndarray, slopes: Floats) -> None:
    """SciPy leaves out the entries that came to zero, which the pattern keeps."""
    for j in range(len(starts) - 1):
        item = starts[j]
        for p in range(t.starts[j], t.starts[j + 1]):
            while item < starts[j + 1] and later[item] < t.later[p]:
                item += 1
            if item < starts[j + 1] and later[item] == t.later[p]:
                t.slopes[p] = slopes[item]


@jit.kernel
def _spread_all(t: Triangle, first: int, last: int) -> None:
    for j in range(last - 1, first - 1, -1):
        spread(t, j)
