"""Array types, and lists of lists packed into two arrays."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepset.core.errors import ModelError, TooLargeError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Records = NDArray[Any]  # a structured array
Record = Any  # one of its rows

NO_INTS: Ints = np.zeros(0, np.int64)
MOST_ENTRIES = 2**27  # in a table that is made from a smaller description


class Lists(NamedTuple):
    """Lists of integers, end to end: list i is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Lists":
        starts = offsets(np.fromiter(map(len, lists), np.int64, len(lists)))
        return cls(starts, np.fromiter(chain.from_iterable(lists), np.int64, starts[-1]))

    @classmethod
    def grouping(cls, owners: Ints, items: Ints, count: int) -> "Lists":
        """Put each item in its owner's list, keeping their order."""
        starts = offsets(np.bincount(owners, minlength=count))
        return cls(starts, items[np.argsort(owners, kind="stable")])

    @property
    def length(self) -> int:
        return len(self.starts) - 1

    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def at(self, index: int) -> Ints:
        return self.items[self.starts[index] : self.starts[index + 1]]

    def owners(self) -> Ints:
        """For each item, the list that holds it."""
        return np.arange(self.length).repeat(self.lengths())

    def transposed(self, count: int) -> "Lists":
        """For each value below `count`, the lists that hold it."""
        return Lists.grouping(self.items, self.owners(), count)

    def as_lists(self) -> list[list[int]]:
        items = self.items.tolist()
        return [items[first:last] for first, last in pairwise(self.starts.tolist())]

    def gathered(self, indices: Ints) -> Ints:
        """These lists, end to end."""
        firsts = self.starts[indices]
        return self.items[ranges(firsts, self.starts[indices + 1] - firsts)]

    def only(self, kept: Bools) -> "Lists":
        """With the other lists emptied."""
        return Lists(offsets(self.lengths() * kept), self.items[kept.repeat(self.lengths())])

    def pairs(self) -> Ints:
        """Each two items of a list, as a row."""
        places = np.arange(len(self.items))
        later = self.starts[1:].repeat(self.lengths()) - places - 1
        check_table_size([later.sum()], "the list of edges")
        return np.column_stack([self.items.repeat(later), self.items[ranges(places + 1, later)]])

    def followed_by(self, other: "Lists") -> "Lists":
        starts = np.concatenate([self.starts, self.starts[-1] + other.starts[1:]])
        return Lists(starts, np.concatenate([self.items, other.items]))

    def with_list(self, items: Ints) -> "Lists":
        return self.followed_by(Lists(np.array([0, len(items)]), items))


def offsets(lengths: Ints) -> Ints:
    """Where pieces of these lengths start when laid end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def ranges(firsts: Ints, lengths: Ints) -> Ints:
    """The ranges with these first numbers and lengths, end to end."""
    places = offsets(lengths)
    return np.arange(places[-1]) + (firsts - places[:-1]).repeat(lengths)


def weighted(weights: Floats, costs: Floats) -> Floats:
    """Their product, where 0 times infinity is 0."""
    with np.errstate(invalid="ignore"):
        products = weights * costs
    if np.isinf(weights).any() or np.isinf(costs).any():
        products[np.isnan(products)] = 0
    return products


def check_table_size(shape: Iterable[int], what: str) -> None:
    """Refuse, before allocating it, a table with more than `MOST_ENTRIES` entries."""
    if (entries := math.prod(map(int, shape))) > MOST_ENTRIES:
        raise TooLargeError(
            f"{what} would have about 1e{math.log10(entries):.0f} entries; "
            f"the limit is {MOST_ENTRIES:,}"
        )


def frozen_numbers(values: Any, what: str) -> Floats:
    """A read-only float copy of what the user gave as `what`."""
    try:
        if getattr(values, "dtype", np.dtype(float)).kind == "c":
            raise TypeError("they are complex")
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{what} must be a regular array of numbers: {error}") from None
    array.flags.writeable = False
    return array
