"""Solves, draws, variances and the determinant of a sparse positive definite matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from sepset.core import jit, progress
from sepset.core.arrays import Floats, Lists
from sepset.core.errors import TooLargeError
from sepset.core.text import size_text
from sepset.core.threads import interruptible
from sepset.gaussian.factorised import Factorised, factor_size, factorise
from sepset.gaussian.triangle import Triangle, empty_triangle, find_pattern, spread

_FEWEST_FOR_ITERATION = 5_000
_RESIDUAL = 1e-13
_MOST_ITERATIONS = 1500
_GLANCE = 100  # iterations, after which their rate is judged
_CELLS_PER_SLICE = 50_000_000
_BYTES_PER_ENTRY = 80  # of the triangular factor, with SciPy's copies and the variances' arrays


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
    def factors(self) -> Factorised:
        most = int(min(self.max_memory / _BYTES_PER_ENTRY, 2**62))
        if (
            self.size**2 // 2 > most
            and interruptible(lambda: factor_size(self._matrix, most)) > most
        ):
            raise TooLargeError(
                f"the factors of this precision need more than max_memory, which is "
                f"{size_text(self.max_memory)}; raise that, or give more evidence"
            )
        return interruptible(lambda: factorise(self._matrix))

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
        return float(np.log(self.factors.pivots).sum() - 2 * np.log(self._scales).sum())

    def noise(self, count: int, random: "np.random.Generator") -> Floats:
        """Draws with a mean of zero, one in each row."""
        if not self.size or not count:
            return np.zeros((count, self.size))
        return self.factors.correlated(random.standard_normal((self.size, count))).T * self._scales

    def variances(self) -> Floats:
        if not self.size:
            return np.zeros(0)
        ranks, pivots, *lower = self.factors
        edges = sparse.tril(self._matrix, -1).tocoo()
        ends = np.column_stack([edges.row, edges.col]).astype(np.int64).ravel()
        pairs = Lists(np.arange(0, len(ends) + 1, 2), ends)
        pattern, _ = interruptible(lambda: find_pattern(pairs, ranks, self.size, np.inf))
        triangle = empty_triangle(pattern)
        triangle.noises[:] = 1 / pivots
        work = pattern.lengths().astype(float)[::-1] ** 2
        jit.expect(work.sum())
        _copy_slopes(triangle, *lower)
        cuts = np.flatnonzero(np.diff(work.cumsum() // _CELLS_PER_SLICE, prepend=-1)).tolist()
        for number, (first, last) in enumerate(zip(cuts, [*cuts[1:], self.size], strict=True)):
            progress.report("Variances", number / len(cuts))
            _spread_all(triangle, self.size - last, self.size - first)
        return triangle.variances[ranks] * self._scales**2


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
