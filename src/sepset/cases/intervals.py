"""States that are ranges of numbers, such as "[30, 45)"."""

import itertools
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import OptionError
from sepset.core.options import check_count

_INTERVAL = re.compile(r"\s*([\[(])([^,]+),([^,]+)([\])])\s*")
_MOST_BINS = 1000


def bin_names(name: Hashable, wish: Any, numbers: Floats, counts: Floats) -> list[str]:
    """`wish` is the cuts, or how many bins to fill about equally with these sorted `numbers`."""
    if np.ndim(wish) == 0:
        if (bins := check_count(f"the bins of {name!r}", wish, 2)) > _MOST_BINS:
            raise OptionError(f"{name!r} may be cut into at most {_MOST_BINS:,} bins, not {bins:,}")
        shares = counts.cumsum() / counts.sum()
        lasts = np.unique(
            np.minimum(shares.searchsorted(np.arange(1, bins) / bins), len(shares) - 2)
        )
        cuts = [_round_cut(*numbers[last : last + 2]) for last in lasts if last >= 0]
    else:
        try:
            cuts = [cut for cut in map(float, wish) if not np.isinf(cut)]
        except (TypeError, ValueError):
            cuts = [np.nan]
        if np.isnan(cuts).any() or (np.diff(cuts) <= 0).any():
            raise OptionError(f"the cuts of {name!r} must be rising numbers, not {wish!r}")
    ends = [repr(float(cut)).removesuffix(".0") for cut in (-np.inf, *cuts, np.inf)]
    return [f"[{low}, {high})" for low, high in itertools.pairwise(ends)]


def _round_cut(below: float, above: float) -> float:
    """The number with the fewest digits that parts these two."""
    for digits in range(17):
        for near in ((below + above) / 2, above):
            if below < (cut := float(f"{near:.{digits}e}")) <= above:
                return cut
    return above


def is_interval(state: Any) -> bool:
    return _ends(state) is not None


def interval_of(numbers: Floats, states: Sequence[Hashable]) -> Ints:
    """The position of the interval that holds each number, or -1."""
    found = np.full(len(numbers), -1)
    for position, state in enumerate(states):
        if ends := _ends(state):
            found[(numbers >= ends[0]) & (numbers <= ends[1])] = position
    return found


def _ends(state: Any) -> tuple[float, float] | None:
    """The least and greatest doubles inside."""
    text = str(state)
    if " to " in text:  # as Netica, Hugin and GeNIe have them
        text = f"[{text.replace(' to ', ',')})"
    if not (match := _INTERVAL.fullmatch(text)):
        return None
    try:
        low, high = float(match[2]), float(match[3])
    except ValueError:
        return None
    return (
        low if match[1] == "[" else float(np.nextafter(low, np.inf)),
        high if match[4] == "]" else float(np.nextafter(high, -np.inf)),
    )
