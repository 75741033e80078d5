"""How long jobs tell a front end where they are."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from sepset.core.threads import check_wanted

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, fraction: float) -> None:
    """Say that `stage` is this far done, from 0 to 1."""
    check_wanted()
    if listener := _listener.get():
        listener(stage, fraction)


def within(start: float, end: float) -> AbstractContextManager[None]:
    """A block whose whole work is this stretch of a larger job."""
    outer = _listener.get()
    return listening(outer and (lambda stage, done: outer(stage, start + done * (end - start))))


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's reports to `listener` for the length of the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
