"""A table in one piece or in many, so that learning is written once for memory and for Dask."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from sepset.cases.reading import as_table
from sepset.cases.table import Table
from sepset.core.labels import Labels


def is_dask(cases: Any) -> bool:
    return hasattr(cases, "map_partitions") and hasattr(cases, "to_delayed")


class Partitions:
    """One piece, in memory."""

    def __init__(self, pieces: list[Any]) -> None:
        self._pieces = pieces

    def mapped(self, function: Callable[..., Any], *args: Any) -> "Partitions":
        """`function(piece, *args)` of each piece, kept where the piece is."""
        return Partitions(self.gathered(function, *args))

    def gathered(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return [function(piece, *args) for piece in self._pieces]

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        return functools.reduce(operator.add, self.gathered(function, *args))


class DaskPartitions(Partitions):
    """Pieces on the user's cluster. Dask makes again any that a lost worker held."""

    def mapped(self, function: Callable[..., Any], *args: Any) -> Partitions:
        import dask

        return DaskPartitions(list(dask.persist(*self._tasks(function, args))))

    def gathered(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        import dask

        return list(dask.compute(*self._tasks(function, args)))

    def _tasks(self, function: Callable[..., Any], args: tuple[Any, ...]) -> list[Any]:
        import dask

        # Dask would look inside the arguments, and rebuild records that it finds there.
        call = dask.delayed(_Call(function, args), traverse=False)
        return [dask.delayed(operator.call)(call, piece) for piece in self._pieces]


class _Call:
    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def __call__(self, piece: Any) -> Any:
        return self.function(as_table(piece) if hasattr(piece, "iloc") else piece, *self.args)


def partitions(cases: Any, variables: Labels | None = None) -> tuple[Partitions, Table]:
    """The pieces, each a `Table`, and a table that has their columns."""
    if is_dask(cases):
        return DaskPartitions(cases.to_delayed()), Table(cases._meta)
    table = as_table(cases, variables)
    return Partitions([table]), table
