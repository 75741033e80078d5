"""Time limits that do not count compiling."""

import math
import time
from numbers import Real

from sepset.core import jit
from sepset.core.errors import OptionError
from sepset.core.threads import check_wanted


class Deadline:
    """Long jobs ask `passed()` between slices of work."""

    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
            raise OptionError(f"time_limit must be a number of seconds, not {seconds!r}")
        self._start = _clock()
        self._end = math.inf if seconds is None else self._start + seconds

    def part(self, share: float) -> "Deadline":
        """A deadline after this share of the time left."""
        return Deadline(share * max(self.seconds_left, 0) if self.is_set else None)

    @property
    def is_set(self) -> bool:
        return self._end < math.inf

    @property
    def fraction(self) -> float:
        """Of the time that has gone; 0 if there is no limit."""
        return 1.0 if self.passed() else (_clock() - self._start) / (self._end - self._start)

    @property
    def seconds_left(self) -> float:
        return self._end - _clock()

    def passed(self) -> bool:
        check_wanted()
        return self.seconds_left <= 0


def _clock() -> float:
    return time.perf_counter() - jit.seconds_compiling
