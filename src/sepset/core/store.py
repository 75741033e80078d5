"""The factor store: every discrete model as integer scopes and one pool of tables."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, Lists, offsets, ranges, weighted

TINIEST = 5e-324  # stands for a positive number too small for a double, so that zeros stay exact


class ScaledTables(NamedTuple):
    """The pool as potentials of at most 1, and what inference needs to know of each factor."""

    potentials: Floats
    log_scales: Floats  # ln of what the factor's table was divided by
    floors: Floats  # its smallest entry above zero
    has_zero: Bools


class FactorStore:
    """Factors over variables numbered from 0. Factors may share a table.

    A table lies in `entries` in C order (the last variable of the scope runs fastest), as the
    user gave it: as potentials, or as energies where `is_energy`.
    """

    def __init__(
        self,
        sizes: Ints,
        scopes: Lists,
        table_of: Ints,
        table_starts: Ints,
        entries: Floats,
        is_energy: Bools,
    ) -> None:
        self.sizes = sizes
        self.starts = offsets(sizes)
        self.scopes = scopes
        self.table_of = table_of
        self.table_starts = table_starts
        self.entries = entries
        self.is_energy = is_energy

    @classmethod
    def of_potentials(cls, sizes: Ints, scopes: Lists, tables: list[Floats]) -> "FactorStore":
        """A store in which each factor has a table of its own."""
        count = len(tables)
        starts = offsets(np.fromiter((table.size for table in tables), np.int64, count))
        entries = np.concatenate([np.empty(0), *tables], axis=None)
        return cls(sizes, scopes, np.arange(count), starts, entries, np.zeros(count, bool))

    def __len__(self) -> int:
        return self.scopes.length

    def table(self, factor: int) -> Floats:
        """The factor's entries as given, with one axis per variable."""
        shape = self.sizes[self.scopes.at(factor)]
        table = self.table_of[factor]
        return self.entries[self.table_starts[table] : self.table_starts[table + 1]].reshape(shape)

    @cached_property
    def offsets(self) -> Ints:
        """Where each factor's table starts in the pool."""
        return self.table_starts[self.table_of]

    def parents(self) -> Lists:
        """Each scope without its last variable, where none is empty."""
        starts, items = self.scopes
        return Lists(starts - np.arange(len(starts)), np.delete(items, starts[1:] - 1))

    def with_entries(self, entries: Floats) -> "FactorStore":
        """The same factors with other numbers."""
        parts = self.sizes, self.scopes, self.table_of, self.table_starts
        return FactorStore(*parts, entries, self.is_energy)

    def unweighted(self) -> tuple["FactorStore", Floats | None]:
        """A store, and a weight for each factor's energies (or None), that come to this one."""
        return self, None

    @cached_property
    def factors_of(self) -> Lists:
        """For each variable, the factors that mention it."""
        return self.scopes.transposed(len(self.sizes))

    @cached_property
    def largest_arity(self) -> int:
        return int(self.scopes.lengths().max(initial=0))

    @cached_property
    def variable_of(self) -> Ints:
        """For each state code, its variable."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def ones(self) -> Floats:
        """A weight of 1 for each state code. Copy it before changing it."""
        return np.ones(self.starts[-1])

    @cached_property
    def energies(self) -> Floats:
        """The pool as energies."""
        if self.is_energy.all():
            return self.entries
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self._spread(self.is_energy), self.entries, -np.log(self.entries))

    @cached_property
    def scaled(self) -> ScaledTables:
        firsts = self.table_starts[:-1]
        potentials, log_scales = self._scaling
        lowest = np.minimum.reduceat(potentials, firsts)
        has_zero = lowest == 0
        if has_zero.any():
            lowest = np.minimum.reduceat(potentials + (potentials == 0), firsts)
        shared = self.table_of
        return ScaledTables(potentials, log_scales[shared], lowest[shared], has_zero[shared])

    @cached_property
    def scaled_logs(self) -> Floats:
        """ln of `scaled.potentials`, right even where those are too small for a double."""
        with np.errstate(over="ignore"):
            return -self.energies - self._spread(self._scaling[1])

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        firsts = self.table_starts[:-1]
        if not self.is_energy.any() and self.entries.max(initial=0.0) <= 1:
            return self.entries, np.zeros(len(firsts))
        lowest = np.minimum.reduceat(self.energies, firsts)
        lowest[lowest == np.inf] = 0.0
        with np.errstate(under="ignore", over="ignore"):
            potentials = np.exp(self._spread(lowest) - self.energies)
        return np.maximum(potentials, TINIEST * (self.energies < np.inf)), -lowest

    @cached_property
    def strides(self) -> Ints:
        """For each item of `scopes`, how far one step of its variable moves in the table."""
        strides = np.ones(len(self.scopes.items), np.int64)
        ends, arities = self.scopes.starts[1:], self.scopes.lengths()
        for back in range(2, self.largest_arity + 1):
            item = ends[arities >= back] - back
            strides[item] = strides[item + 1] * self.sizes[self.scopes.items[item + 1]]
        return strides

    def energy(self, states: Ints) -> float:
        """The total energy when each variable is in the given state."""
        steps = offsets(states[self.scopes.items] * self.strides)
        return float(self.energies[self.offsets + np.diff(steps[self.scopes.starts])].sum())

    def floor(self) -> float:
        """The sum of each factor's least energy, below which no assignment can be."""
        return float(
            np.minimum.reduceat(self.energies, self.table_starts[:-1])[self.table_of].sum()
        )

    def best_states(self, costs: Floats) -> Ints:
        """Each variable's first state of least cost, from costs by state code."""
        firsts = self.starts[:-1]
        return np.lexsort((costs, self.variable_of))[firsts] - firsts

    def _spread(self, per_table: Floats | Bools) -> Floats:
        return np.repeat(per_table, np.diff(self.table_starts))


class WeightedStore(FactorStore):
    """Factors whose energies are a shared table times a weight each, of 0 or more.

    Labelling solvers take them as they are. They are multiplied out when anything else asks.
    """

    def __init__(self, plain: FactorStore, weights: Floats) -> None:
        self.sizes, self.starts, self.scopes = plain.sizes, plain.starts, plain.scopes
        self._plain, self._weights = plain, weights

    def unweighted(self) -> tuple[FactorStore, Floats]:
        return self._plain, self._weights

    def __getattr__(self, name: str) -> Any:
        if name not in ("table_of", "table_starts", "entries", "is_energy"):
            raise AttributeError(name)
        plain = self._plain
        scaled = np.flatnonzero(self._weights != 1)
        lengths = np.diff(plain.table_starts)[plain.table_of[scaled]]
        copies = plain.entries[ranges(plain.offsets[scaled], lengths)]
        table_of = plain.table_of.copy()
        table_of[scaled] = len(plain.is_energy) + np.arange(len(scaled))
        self.table_of = table_of
        self.table_starts = np.append(plain.table_starts, len(plain.entries) + lengths.cumsum())
        self.entries = np.append(
            plain.entries, weighted(self._weights[scaled].repeat(lengths), copies)
        )
        self.is_energy = np.append(plain.is_energy, np.ones(len(scaled), bool))
        return getattr(self, name)
