"""Run kernels, which release the GIL, side by side on Python threads."""

import functools
import os
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

R = TypeVar("R")

_SECONDS_BETWEEN_CHECKS = 0.1

# The failures of each parallel job that this thread is working within.
_watched: ContextVar[tuple[list[BaseException], ...]] = ContextVar("watched", default=())


def thread_count() -> int:
    """`SEPSET_THREADS` if set, else the number of cores that this process may use."""
    setting = os.environ.get("SEPSET_THREADS", "")
    if setting.isdecimal():
        return max(1, int(setting))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(task: Callable[[int], R], count: int) -> list[R]:
    """Return `task(0)` to `task(count - 1)`. The calling thread takes a share of them.

    After an error or Ctrl-C, tasks on other threads end at their next `check_wanted`.
    """
    if count == 1:
        return [task(0)]
    results: dict[int, R] = {}
    waiting, failures = iter(range(count)), list[BaseException]()
    watched = (*_watched.get(), failures)

    def work() -> None:
        token = _watched.set(watched)
        try:
            for index in waiting:
                check_wanted()
                results[index] = task(index)
        except BaseException as error:
            failures.append(error)
        finally:
            _watched.reset(token)

    others = [_pool().submit(work) for _ in range(min(count, thread_count()) - 1)]
    try:
        work()
        for other in others:
            if not other.cancel() and not failures:
                other.result()
    except BaseException as error:
        failures.append(error)
    if failures:
        raise failures[0]
    return [results[index] for index in range(count)]


def check_wanted() -> None:
    """End this task if the job that it is part of has failed, or was interrupted."""
    if any(_watched.get()):
        raise KeyboardInterrupt


def interruptible(task: Callable[[], R]) -> R:
    """Run one long call that releases the GIL and cannot be cut up, so that Ctrl-C need not wait.

    The call is then left to end by itself, so it must write to nothing that is used later.
    """
    from concurrent.futures import Future, wait

    outcome: Future[R] = Future()

    def work() -> None:
        try:
            outcome.set_result(task())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], _SECONDS_BETWEEN_CHECKS).done:
        check_wanted()
    return outcome.result()


@functools.cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="sepset")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
