"""Kernels: one Python source, interpreted while the work is tiny and compiled after that.

Importing Numba takes longer than a small query does in plain Python, so a process starts with
an allowance of interpreted time, and switches for good once it is spent or about to be.
Kernels allocate nothing (their callers do), which lets Numba drop reference counting.
"""

import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from sepset.core.threads import interruptible

P = ParamSpec("P")
R = TypeVar("R")

_ALLOWANCE_SECONDS = 0.15
_SECONDS_PER_STEP = 5e-7
_LONG_STEPS = 2e7

# `array[at(i)]` promises that i is not negative. Without that, Numba allows for counting from the
# end, which costs a test for each access and keeps loops from vectorising.
at: Callable[[Any], Any] = np.uint64
# `wide(i)` is i in 64 bits, so that arithmetic on it is the same interpreted as compiled.
wide: Callable[[Any], Any] = np.int64

_seconds_left = {"always": 0.0, "never": float("inf")}.get(
    os.environ.get("SEPSET_JIT", "").lower(), _ALLOWANCE_SECONDS
)
seconds_compiling = 0.0  # so far in this process, which time limits do not count
_unregistered: list[tuple[Callable[..., Any], bool]] = []  # and whether each is inlined
_lock = threading.Lock()


def expect(steps: float) -> None:
    """Announce about this many loop steps of kernel work, so that a big job starts compiled."""
    global _seconds_left
    if steps * _SECONDS_PER_STEP > _seconds_left:
        _seconds_left = 0.0


def in_one_call(kernel: Callable[P, R], steps: float) -> Callable[P, R]:
    """`expect`, for a kernel whose work cannot be sliced. If it is long, Ctrl-C does not wait."""
    expect(steps)
    if steps < _LONG_STEPS:
        return kernel
    return lambda *args, **named: interruptible(lambda: kernel(*args, **named))


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function that kernels call. It stays an ordinary Python function."""
    _unregistered.append((function, True))
    return function


class Kernel(functools.partial[Any]):
    """A function over arrays and numbers that Python calls and Numba may compile.

    It is a `partial` so that, once pointed at the compiled code, it adds no Python call.
    """

    source: Callable[..., Any]
    uncompiled: Callable[..., Any]
    ahead: Sequence[tuple["Kernel", tuple[Any, ...]]] = ()

    def warm_up(self, *args: Any) -> Any:
        global _seconds_left
        if _seconds_left <= 0:
            # On this thread, Ctrl-C could land in a callback from LLVM, which would discard it.
            interruptible(lambda: self.compile(args))
            return self(*args)
        started = time.perf_counter()
        with np.errstate(all="ignore"):
            result = self.source(*args)
        _seconds_left -= time.perf_counter() - started
        return result

    def compile(self, args: tuple[Any, ...]) -> None:
        global seconds_compiling
        before, started = seconds_compiling, time.perf_counter()
        from sepset.core import compiler

        def start_others() -> None:
            for other, example in self.ahead:
                if other.func is other.uncompiled:
                    compiler.compile_elsewhere(other, example)

        with _lock:
            while _unregistered:
                compiler.register(*_unregistered.pop())
            if self.func is self.uncompiled:
                self.point_at(compiler.compiled(self.source, args, start_others))
            seconds_compiling = before + time.perf_counter() - started

    def __reduce__(self) -> str:
        return self.source.__name__

    def point_at(self, function: Callable[..., Any]) -> None:
        self.__setstate__((function, (), {}, self.__dict__))  # type: ignore[attr-defined]


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function as a kernel. Call it with positional arguments of fixed types."""
    wrapper = Kernel(function)
    wrapper.__module__ = function.__module__
    wrapper.source, wrapper.uncompiled = function, wrapper.warm_up
    wrapper.point_at(wrapper.uncompiled)
    return wrapper


def inside(other: Callable[P, R]) -> Callable[P, R]:
    """A kernel in the form that another kernel can call."""
    source: Callable[P, R] = other.source  # type: ignore[attr-defined]
    _unregistered.append((source, False))
    return source


def compile_ahead(slow: Any, args: tuple[Any, ...], during: Any) -> None:
    """Whenever `during` has to be compiled, compile `slow` for such `args` on another core."""
    during.ahead = [*during.ahead, (slow, args)]
