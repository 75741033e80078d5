"""Checks and defaults for the options that questions share."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from sepset.core.errors import OptionError
from sepset.core.labels import listed

MAX_MEMORY = 4_000_000_000


def check_memory(max_memory: float) -> float:
    if max_memory is not MAX_MEMORY and not (isinstance(max_memory, Real) and max_memory > 0):
        raise OptionError(f"max_memory must be a positive number of bytes, not {max_memory!r}")
    return max_memory


def check_count(name: str, count: Any, least: int = 1) -> int:
    if not isinstance(count, int | Integral) or int(count) < least:
        raise OptionError(f"{name} must be a whole number, at least {least}, not {count!r}")
    return int(count)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise OptionError(f"{name} must be one of {listed(list(choices))}, not {value!r}")


def check_exact(method: str, max_memory: float) -> float:
    """For a model that has no approximations, where "auto" is the same as "exact"."""
    check_choice("method", method, ("exact", "auto"))
    return check_memory(max_memory)
