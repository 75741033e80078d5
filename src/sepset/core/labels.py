"""Names and states are labels, never positions. This is the one place that matches them."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core.errors import EvidenceError, ModelError, UnknownLabelError

_MOST_LISTED = 20
_AMBIGUOUS = -1


class Labels:
    """Distinct labels in order, such as one variable's states or a model's variable names."""

    def __init__(self, values: Iterable[Hashable], what: str) -> None:
        if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
            raise ModelError(f"{what} must be a list of labels, not {values!r}")
        self.values: tuple[Hashable, ...] = tuple(values)
        if any(issubclass(kind, np.generic) for kind in set(map(type, self.values))):
            self.values = tuple(v.item() if isinstance(v, np.generic) else v for v in self.values)
        try:
            self.positions = dict(zip(self.values, range(len(self.values)), strict=True))
        except TypeError as error:
            raise ModelError(f"{what} must be labels such as text or numbers: {error}") from None
        if len(self.positions) < len(self.values):
            twice = next(v for i, v in enumerate(self.values) if self.positions[v] != i)
            raise ModelError(f"{twice!r} appears twice in {what}", twice)

    def __len__(self) -> int:
        return len(self.values)

    def find(self, value: Any) -> int | None:
        """The position of the label equal to `value`, or else of the only one with its text."""
        try:
            position = self.positions.get(value)
        except TypeError:
            return None
        if position is not None:
            return position
        matches = {self._by_text[text] for text in _texts(value) if text in self._by_text}
        return matches.pop() if len(matches) == 1 and _AMBIGUOUS not in matches else None

    def state(self, value: Any, variable: Hashable) -> int:
        """Like `find`, for a state of `variable` that must exist."""
        position = self.find(value)
        if position is None:
            raise UnknownLabelError(
                f"{variable!r} has no state {value!r}; its states are {listed(self.values)}"
            )
        return position

    def variable(self, name: Any) -> int:
        """Like `find`, for a variable that must exist."""
        position = self.find(name)
        if position is None:
            raise UnknownLabelError(f"there is no variable {name!r}; {self.suggestion(name)}")
        return position

    def select(self, names: Any) -> list[int]:
        """The positions of one variable or of several, each named once."""
        if type(names) is not list:
            if isinstance(names, str) or not isinstance(names, Iterable):
                return [self.variable(names)]
            if isinstance(names, tuple) and names and (position := self.find(names)) is not None:
                return [position]
            if isinstance(names, set | frozenset):
                return sorted(self.select(list(names)))
            names = list(names)
        try:
            chosen = list(map(self.positions.__getitem__, names))
        except (KeyError, TypeError):
            chosen = [self.variable(name) for name in names]
        if len(set(chosen)) < len(chosen):
            ordered = np.sort(chosen)
            twice = ordered[1:][np.diff(ordered) == 0][0]
            raise EvidenceError(f"{self.values[twice]!r} is named twice")
        return chosen

    def disjoint(self, a: Any, b: Any, given: Any) -> tuple[list[int], list[int], list[int]]:
        """The three sets of a question about independence."""
        first = self.select(a)
        second = self.select(b)
        third = self.select(() if given is None else given)
        if not first or not second:
            raise EvidenceError("name at least one variable on each side")
        if len({*first, *second, *third}) < len(first) + len(second) + len(third):
            shared = self.values[min(set(first) & set(second) or set(first + second) & set(third))]
            raise EvidenceError(f"the three sets must not overlap, but {shared!r} is in two")
        return first, second, third

    def taken(self, positions: Any) -> Any:
        """An array of the labels at these positions, with None for -1."""
        is_plain = set(map(type, self.values)) in ({int}, {float}, {bool})
        if is_plain and positions.min(initial=0) >= 0:
            return np.array(self.values)[positions]
        return np.fromiter([*self.values, None], object)[positions]

    def suggestion(self, name: Any) -> str:
        import difflib

        texts = {str(value).casefold(): value for value in self.values[:10_000]}
        if close := difflib.get_close_matches(str(name).casefold(), texts, n=1):
            return f"did you mean {texts[close[0]]!r}?"
        return f"the variables are {listed(self.values)}"

    @cached_property
    def _by_text(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, value in enumerate(self.values):
            for text in _texts(value):
                positions[text] = _AMBIGUOUS if text in positions else position
        return positions


def listed(values: Sequence[Any]) -> str:
    """Labels for a message, cut short when there are many."""
    text = ", ".join(map(repr, values[:_MOST_LISTED]))
    rest = len(values) - _MOST_LISTED
    return f"{text} and {rest:,} more" if rest > 0 else text


def folded(value: Any) -> str:
    """What the spellings of one label have in common."""
    text = str(value).strip().casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _texts(value: Any) -> set[str]:
    texts = {folded(value)}
    if isinstance(value, float | np.floating) and float(value).is_integer():
        texts.add(str(int(value)))
    return texts
