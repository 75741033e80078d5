"""Collect the variables and tables that a file declares, with the checks that formats share."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.arrays import MOST_ENTRIES, Floats
from sepset.core.errors import EvidenceError, FormatError, ModelError
from sepset.core.labels import Labels
from sepset.core.nodes import CPT
from sepset.core.variables import state_labels
from sepset.formats.source import Parsed, Place, Source

MOST_PARENTS = 31
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_POSITION = re.compile(rf"\s*\(?\s*({NUMBER})[\s,]+({NUMBER})")
_PUNCTUATION = str.maketrans("(),", "   ")


class Declarations:
    """Declare all variables before any table."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.states: dict[str, Labels] = {}
        self.nodes: dict[Hashable, Any] = {}
        self.titles: dict[Hashable, str] = {}
        self.positions: dict[Hashable, tuple[float, float]] = {}
        self._places: dict[Hashable, Place] = {}
        self._names: Labels | None = None
        self._shared: dict[tuple[Hashable, ...], Labels] = {}
        self._entries = 0

    def refuse(self, place: Place, name: str, what: str) -> FormatError:
        return self.source.error(place, f"{name!r} is {what}, which sepset does not model")

    def variable(self, place: Place, name: str, states: Iterable[Hashable]) -> None:
        if name in self.states or not name:
            raise self.source.error(
                place, f"{name!r} is declared twice" if name else "a node has no name"
            )
        try:
            values = tuple(states)
            if values not in self._shared:
                self._shared[values] = state_labels(values, name)
            self.states[name] = self._shared[values]
        except ModelError as error:
            raise self.source.error(place, str(error)) from None
        self._places[name] = place

    def annotate(self, name: str, title: str | None = None, position: str | None = None) -> None:
        if title and title != name:
            self.titles[name] = title
        found = _POSITION.match(position or "")
        if found and math.isfinite(float(found[1]) + float(found[2])):
            self.positions[name] = float(found[1]), float(found[2])

    def family(self, place: Place, names: Sequence[str]) -> list[Any]:
        """The declared spellings of these names."""
        self._names = self._names or Labels(self.states, "the variables")
        try:
            return [self._names.values[self._names.variable(name)] for name in names]
        except EvidenceError as error:
            raise self.source.error(place, str(error)) from None

    def shape(self, place: Place, name: str, parents: Sequence[str]) -> list[int]:
        """Of the table, which is counted against the limits before anything is allocated."""
        shape = [len(self.states[variable]) for variable in (*parents, name)]
        self._entries += math.prod(shape[: MOST_PARENTS + 1])
        if self._entries > MOST_ENTRIES or len(parents) > MOST_PARENTS:
            limit = f"{MOST_PARENTS} parents, or {MOST_ENTRIES:,} entries in all tables"
            raise self.source.error(place, f"the table of {name!r} is over the limit of {limit}")
        return shape

    def numbers(self, place: Place, text: str, *counts: int) -> list[float]:
        """Those in `text`, which must be as many as one of `counts`."""
        try:
            numbers = list(map(float, text.translate(_PUNCTUATION).split()))
        except ValueError as error:
            raise self.source.error(
                place, f"{str(error).rpartition(': ')[2][:40]} is not a number"
            ) from None
        if counts and len(numbers) not in counts:
            raise self.source.error(
                place, f"expected {counts[0]:,} numbers, found {len(numbers):,}"
            )
        return numbers

    def array(self, place: Place, text: str, shape: Sequence[int]) -> Floats:
        """The numbers in `text`, with the last axis running fastest."""
        count = math.prod(shape)
        return np.fromiter(self.numbers(place, text, count), float, count).reshape(shape)

    def certain(self, place: Place, name: str, shape: list[int], outcomes: list[Any]) -> Floats:
        """The table of a node that takes these states, or those at these positions, for sure."""
        if len(outcomes) != math.prod(shape[:-1]):
            raise self.source.error(
                place, f"expected {math.prod(shape[:-1]):,} states, found {len(outcomes):,}"
            )
        table = np.zeros((len(outcomes), shape[-1]))
        table[np.arange(len(outcomes)), [self.state(place, name, each) for each in outcomes]] = 1
        return table.reshape(shape)

    def state(self, place: Place, name: str, outcome: str | int) -> int:
        if isinstance(outcome, int) and 0 <= outcome < len(self.states[name]):
            return outcome
        if isinstance(outcome, int):
            raise self.source.error(place, f"{name!r} has no state number {outcome}")
        try:
            return self.states[name].state(outcome, name)
        except EvidenceError as error:
            raise self.source.error(place, str(error)) from None

    def from_rows(
        self,
        place: Place,
        name: str,
        shape: list[int],
        rows: dict[int, list[float]],
        rest: Floats | None,
    ) -> Floats:
        """`rest` is a row or a table for whatever `rows` leave out."""
        count = math.prod(shape[:-1])
        if rest is None and len(rows) < count:
            raise self.source.error(
                place, f"the table of {name!r} has {len(rows):,} of its {count:,} rows"
            )
        table = np.empty((count, shape[-1]))
        table[:] = 0 if rest is None else rest
        if rows:
            table[list(rows)] = list(rows.values())
        return table.reshape(shape)

    def table(self, place: Place, name: str, parents: Sequence[str], table: Any) -> None:
        self.node(place, CPT(name, self.states[name], table, parents))

    def node(self, place: Place, node: Any) -> None:
        if self.nodes.setdefault(node.name, node) is not node:
            raise self.source.error(place, f"{node.name!r} has a second table")
        self._places[node.name] = place

    def _line_of(self, name: Hashable) -> int:
        return self.source.line_at(self._places.get(name, 0))

    def parsed(self, table_word: str = "table") -> Parsed:
        if not self.states:
            raise self.source.error(0, "the file declares no variable")
        for name in self.states:
            if name not in self.nodes:
                raise self.source.error(
                    len(self.source.text),
                    f"the file ends with no {table_word} for {name!r}, declared on line "
                    f"{self.source.line_at(self._places[name])}",
                )
        nodes = [self.nodes[name] for name in self.states]
        return Parsed(nodes, self._line_of, annotations=Annotations(self.titles, self.positions))
