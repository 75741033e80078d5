"""Undirected Gaussian models, from a sparse precision matrix."""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from sepset.core.arrays import NO_INTS, Floats, Ints, check_table_size, frozen_numbers
from sepset.core.errors import EvidenceError, ModelError
from sepset.core.explanation import Descent, Explanation, Minimum
from sepset.core.field_marginals import FieldMarginals
from sepset.core.labels import Labels
from sepset.core.lattice import Lattice
from sepset.core.normals import JointNormal
from sepset.core.options import MAX_MEMORY, check_count, check_exact, check_memory
from sepset.core.random import generator
from sepset.gaussian.sparse import Precision
from sepset.gaussian.triangle import LOG_TAU
from sepset.models.base import read_targets
from sepset.models.documents import Document
from sepset.models.gaussian_findings import read_numbers
from sepset.models.grid_inputs import as_finite
from sepset.models.undirected_graph import UndirectedGraph

_ROUNDING = 1e-12
_MOST_SOLVED = 20  # variances that are quicker one at a time than all together


class GaussianField(Document):
    """A Gaussian with this `precision` matrix, dense or sparse, whose zeros are its graph.

    Variables are `names`, or the cells of a `shape`, or else numbered from 0. Evidence is a dict,
    or an array with NaN where nothing was seen. A matrix whose rows sum to zero, such as a grid's
    without a `ridge`, fixes no level of its own, and so needs evidence.

    >>> field = ss.GaussianField([[2, -1, 0], [-1, 2, -1], [0, -1, 2]], names=["a", "b", "c"])
    >>> field.graph
    UndirectedGraph('a - b; b - c')
    >>> field.marginals(evidence={"b": 1}).mean
    array([0.5, 1. , 0.5])
    """

    _kept: Precision | None = None

    def __init__(
        self,
        precision: Any,
        mean: ArrayLike = 0.0,
        *,
        names: Iterable[Hashable] | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        given = (
            precision if sparse.issparse(precision) else frozen_numbers(precision, "the precision")
        )
        if given.ndim != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
            raise ModelError(f"the precision must be a square matrix, not of shape {given.shape}")
        matrix, size = sparse.csr_array(given, dtype=float), given.shape[0]
        self.shape = (size,) if shape is None else tuple(shape)
        self._given_names = None if names is None else Labels(names, "the variables")
        if math.prod(self.shape) != size or (names is not None and len(self._names) != size):
            raise ModelError(
                f"the precision has {size:,} rows, which the names or shape do not match"
            )
        diagonal = matrix.diagonal()
        if not np.isfinite(matrix.data).all() or diagonal.min() <= 0:
            name = self.variables[int(np.nan_to_num(diagonal, nan=0).argmin())]
            raise ModelError(f"the precision must be finite, with a diagonal above 0; see {name!r}")
        skew = (matrix - matrix.T).tocoo()
        if (np.abs(skew.data) > 1e-8 * np.sqrt(diagonal[skew.row] * diagonal[skew.col])).any():
            raise ModelError("the precision matrix is not symmetric")
        self._matrix = (matrix + matrix.T) / 2
        self._matrix.eliminate_zeros()
        try:
            self._mean = np.broadcast_to(frozen_numbers(mean, "the mean"), self.shape).ravel()
        except ValueError:
            raise ModelError(f"the mean must be a number, or have the shape {self.shape}") from None
        if not np.isfinite(self._mean).all():
            raise ModelError("the mean must be finite")
        self._is_dominant = bool(_slack(self._matrix).min() >= -_ROUNDING)
        if not self._is_dominant:
            self._whole(math.inf).log_determinant()

    @classmethod
    def grid(
        cls,
        shape: tuple[int, ...],
        weight: float = 1.0,
        ridge: float = 0.0,
        mean: ArrayLike = 0.0,
        *,
        neighbours: int | None = None,
    ) -> "GaussianField":
        """The field with energy `weight` (x_i - x_j)² / 2 on each edge, and `ridge` x_i² / 2.

        Here x is the distance from the `mean`.

        >>> ss.GaussianField.grid((1, 4)).marginals(evidence=[[0, np.nan, np.nan, 3]]).mean
        array([[0., 1., 2., 3.]])
        """
        lattice = Lattice.of(tuple(shape), neighbours)
        if min(as_finite(weight, "weight"), as_finite(ridge, "ridge")) < 0:
            raise ModelError("weight and ridge must not be negative")
        cells = np.arange(lattice.size).reshape(shape)
        tails, heads = (
            np.concatenate([cells[w] for w in ends], axis=None)
            for ends in zip(*lattice.ends(), strict=True)
        )
        edges = sparse.csr_array(
            (np.full(len(tails), float(weight)), (tails, heads)), (lattice.size,) * 2
        )
        edges = edges + edges.T
        return cls(sparse.diags_array(edges.sum(1) + ridge) - edges, mean, shape=shape)

    @cached_property
    def _names(self) -> Labels:
        if self._given_names is not None:
            return self._given_names
        return Labels(
            np.ndindex(self.shape) if len(self.shape) > 1 else range(self.shape[0]), "the variables"
        )

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The variables' names.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).variables
        (0, 1)
        """
        return self._names.values

    def states(self, name: Any) -> tuple[Hashable, ...]:
        """None, as every variable is continuous.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).states(0)
        ()
        """
        self._names.variable(name)
        return ()

    @property
    def precision(self) -> Any:
        """A copy of the precision matrix.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).precision.toarray().tolist()
        [[2.0, -1.0], [-1.0, 2.0]]
        """
        return self._matrix.copy()

    @cached_property
    def graph(self) -> UndirectedGraph:
        """The graph that joins two variables where the precision is not zero.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).graph.edges
        ((0, 1),)
        """
        edges = sparse.triu(self._matrix, 1).tocoo()
        return UndirectedGraph._of(
            self._names, np.column_stack([edges.row, edges.col]).astype(np.int64)
        )

    def marginals(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> FieldMarginals:
        """Each variable's moments; `.mean` and `.variance` have them all, the latter when read.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).marginals(0, {1: 3})[0]
        0  mean 1.5  sd 0.707107
        """
        values, hidden, rest = self._conditioned(evidence, check_exact(method, max_memory))
        chosen = None if variables is None else self._numbers(variables)

        def variances() -> Floats:
            found = np.zeros(len(values))
            if chosen is not None and len(chosen) <= _MOST_SOLVED:
                return self._covariances(chosen, hidden, rest).diagonal()
            found[hidden] = rest.variances()
            return found.reshape(self.shape) if chosen is None else found[chosen]

        means = values.reshape(self.shape) if chosen is None else values[chosen]
        return FieldMarginals(
            self,
            chosen,
            means,
            variances,
            lambda: self._log_peak(values, max_memory) - _log_height(rest),
        )

    def joint(
        self, variables: Any, evidence: Any = None, *, max_memory: float = MAX_MEMORY
    ) -> JointNormal:
        """The `.mean` and `.covariance` of some variables.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).joint([0, 1]).covariance.round(2).tolist()
        [[0.67, 0.33], [0.33, 0.67]]
        """
        chosen = self._numbers(variables)
        check_table_size([8, len(chosen), len(chosen)], "the covariance matrix")
        values, hidden, rest = self._conditioned(evidence, check_memory(max_memory))
        names = [self.variables[v] for v in chosen.tolist()]
        return JointNormal(names, values[chosen], self._covariances(chosen, hidden, rest))

    def most_probable(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Explanation:
        """The conditional means: an array, or a dict if variables are named.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).most_probable(evidence={1: 3}).assignment
        array([1.5, 3. ])
        """
        values = self._conditioned(evidence, check_exact(method, max_memory))[0]
        energy, best = self._energy(values), values.reshape(self.shape)
        if variables is not None:
            best = {self.variables[v]: values.item(v) for v in self._numbers(variables).tolist()}  # type: ignore[assignment]
        return Explanation(
            Minimum("exact", Descent(NO_INTS, [energy], True), energy), lambda _: best
        )

    def sample(
        self,
        n: int,
        evidence: Any = None,
        seed: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Any:
        """`n` draws: an array of shape `(n, *shape)` on a grid, and otherwise a DataFrame.

        >>> ss.GaussianField.grid((3, 4), ridge=1).sample(2, seed=0).shape
        (2, 3, 4)
        """
        check_table_size([check_count("n", n, 0), len(self._mean)], "the samples")
        values, hidden, rest = self._conditioned(evidence, check_exact(method, max_memory))
        draws = np.tile(values, (n, 1))
        draws[:, hidden] += rest.noise(n, generator(seed))
        if len(self.shape) > 1:
            return draws.reshape(n, *self.shape)
        import pandas as pd

        return pd.DataFrame(
            draws, columns=pd.Index(self.variables, tupleize_cols=False), copy=False
        )

    def log_determinant(self, *, max_memory: float = MAX_MEMORY) -> float:
        """ln of the precision's determinant.

        >>> round(ss.GaussianField([[2, -1], [-1, 2]]).log_determinant(), 4)
        1.0986
        """
        return self._whole(check_memory(max_memory)).log_determinant()

    def log_evidence(self, evidence: Any, *, max_memory: float = MAX_MEMORY) -> float:
        """ln of the evidence's density.

        >>> round(ss.GaussianField([[2, -1], [-1, 2]]).log_evidence({1: 3}), 3)
        -7.466
        """
        return self.marginals(None, evidence, max_memory=max_memory).log_evidence

    def log_partition(self, evidence: Any = None, *, max_memory: float = MAX_MEMORY) -> float:
        """ln of the integral of exp(-energy) over the variables that were not seen.

        >>> round(ss.GaussianField([[2, -1], [-1, 2]]).log_partition(), 3)
        1.289
        """
        values, _, rest = self._conditioned(evidence, check_memory(max_memory))
        return -self._energy(values) - _log_height(rest)

    def energy(self, assignment: Any) -> float:
        """Half of (x - mean)' precision (x - mean).

        >>> ss.GaussianField([[2, -1], [-1, 2]]).energy([1, 1])
        1.0
        """
        if np.isnan(values := self._read(assignment)).any():
            raise EvidenceError("an energy needs a value for every variable")
        return self._energy(values)

    def summary(self) -> dict[str, Any]:
        """The model's kind and size, as `sepset info` prints them.

        >>> ss.GaussianField([[2, -1], [-1, 2]]).summary()
        {'model': 'GaussianField', 'variables': 2, 'edges': 1}
        """
        size = len(self._mean)
        return {
            "model": "GaussianField",
            "variables": size,
            "edges": (self._matrix.nnz - size) // 2,
        }

    def __repr__(self) -> str:
        edges = self.summary()["edges"]
        return f"GaussianField: {' x '.join(map(str, self.shape))} variables, {edges:,} edges"

    def _parts(self) -> dict[str, Any]:
        matrix, names = self._matrix.tocoo(), self._given_names
        parts = {"rows": matrix.row, "columns": matrix.col, "values": matrix.data}
        return parts | {
            "mean": self._mean.reshape(self.shape),
            "names": names and list(names.values),
        }

    @classmethod
    def _of_parts(cls, parts: dict[str, Any]) -> "GaussianField":
        mean = parts["mean"]
        matrix = sparse.coo_array(
            (parts["values"], (parts["rows"], parts["columns"])), (mean.size,) * 2
        )
        return cls(matrix, mean, names=parts["names"], shape=mean.shape)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_kept"}

    def _whole(self, max_memory: float) -> Precision:
        """The precision with no evidence, whose factors are kept for later questions."""
        kept = self._kept
        if kept is None or (kept.max_memory != max_memory and not kept.is_factorised):
            kept = self._kept = self._part(self._matrix, np.arange(len(self._mean)), max_memory)
        return kept

    def _part(self, matrix: Any, numbers: Ints, max_memory: float) -> Precision:
        """A dominant matrix is definite if each connected piece has a row with slack."""
        part = Precision(matrix, max_memory)
        if self._is_dominant and len(numbers) and (slack := _slack(matrix)).min() <= _ROUNDING:
            count, pieces = csgraph.connected_components(matrix, directed=False)
            if not (is_held := np.bincount(pieces, slack > _ROUNDING, count) > 0).all():
                loose = int((pieces == is_held.argmin()).argmax())
                try:
                    part.log_determinant()
                except ModelError:
                    raise ModelError(
                        f"the precision is singular, so nothing fixes the level of "
                        f"{self.variables[numbers[loose]]!r}: give evidence near it, or add a ridge"
                    ) from None
        return part

    def _conditioned(self, evidence: Any, max_memory: float) -> tuple[Floats, Ints, Precision]:
        """Every conditional mean, the variables that were not seen, and their precision."""
        values = self._read(evidence)
        hidden = np.flatnonzero(np.isnan(values))
        if len(hidden) == len(values):
            return self._mean.copy(), hidden, self._whole(max_memory)
        values[hidden], rows = self._mean[hidden], self._matrix[hidden]
        rest = self._part(rows[:, hidden], hidden, max_memory)
        values[hidden] -= rest.solve(rows @ (values - self._mean))
        return values, hidden, rest

    def _covariances(self, chosen: Ints, hidden: Ints, rest: Precision) -> Floats:
        is_hidden, found = np.isin(chosen, hidden), np.zeros((len(chosen), len(chosen)))
        if is_hidden.any():
            block = rest.columns(hidden.searchsorted(chosen[is_hidden]))
            found[np.ix_(is_hidden, is_hidden)] = (block + block.T) / 2
        return found

    def _numbers(self, variables: Any) -> Ints:
        return read_targets(self._names, variables)

    def _read(self, evidence: Any) -> Floats:
        if evidence is not None and not isinstance(evidence, Mapping):
            return read_numbers("the field", evidence, self.shape).flatten()
        values = np.full(len(self._mean), np.nan)
        if evidence:
            values[self._numbers(list(evidence))] = read_numbers(
                "the field", list(evidence.values()), (len(evidence),)
            )
        return values

    def _energy(self, values: Floats) -> float:
        return float((values - self._mean) @ (self._matrix @ (values - self._mean)) / 2)

    def _log_peak(self, values: Floats, max_memory: float) -> float:
        return _log_height(self._whole(max_memory)) - self._energy(values)


def _log_height(precision: Precision) -> float:
    """ln of the density at its peak."""
    return (precision.log_determinant() - precision.size * LOG_TAU) / 2


def _slack(matrix: Any) -> Floats:
    """The share of each diagonal entry that the rest of its row does not use up."""
    return 2 - abs(matrix).sum(1) / matrix.diagonal()
