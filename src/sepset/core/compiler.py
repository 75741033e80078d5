"""Everything that touches Numba: flags, the cache folder, the notice, and a second process."""

import atexit
import functools
import hashlib
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import config, event
from numba.extending import register_jitable

from sepset.core.threads import thread_count

# Not fastmath=True: infinities are routine here, and these two are enough to vectorise sums.
_FLAGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_SECOND_PROCESS = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "kernel, args = pickle.load(sys.stdin.buffer); kernel.compile(args)"
)
_PATIENCE_SECONDS = 30

_on_cache_miss: dict[Callable[..., Any], Callable[[], None]] = {}
_elsewhere: dict[Callable[..., Any], subprocess.Popen[bytes]] = {}


def register(helper: Callable[..., Any], inlined: bool) -> None:
    register_jitable(**_FLAGS, forceinline=inlined)(helper)


def compiled(
    source: Callable[..., Any], args: tuple[Any, ...], on_cache_miss: Callable[[], None]
) -> Callable[..., Any]:
    """`source` compiled for arguments like these, or loaded from the cache."""
    if config.DISABLE_JIT:
        return source
    if process := _elsewhere.pop(source, None):
        with suppress(subprocess.TimeoutExpired):
            process.wait(_PATIENCE_SECONDS)
    _on_cache_miss[source] = on_cache_miss
    # Numba reads the folder when it wraps a function; the user's own setting is put back.
    folder, users_folder = _cache_folder(), config.CACHE_DIR
    config.CACHE_DIR = folder or users_folder
    try:
        dispatcher = numba.njit(source, cache=folder is not None, **_FLAGS)
    finally:
        config.CACHE_DIR = users_folder
    dispatcher.compile(tuple(map(numba.typeof, args)))
    return dispatcher


def compile_elsewhere(kernel: Any, args: tuple[Any, ...]) -> None:
    """Have another core fill the cache for `kernel`. If that fails, it is compiled here later."""
    if _cache_folder() is None or thread_count() < 2 or getattr(sys, "frozen", False):
        return
    with suppress(OSError):
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-P", "-c", _SECOND_PROCESS]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
        atexit.register(process.wait)
        atexit.register(process.kill)
        _elsewhere[kernel.source] = process
        assert process.stdin is not None
        with process.stdin as pipe:
            pipe.write(pickle.dumps(sys.path) + pickle.dumps((kernel, args)))


class _CacheMisses(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: event.Event) -> None:
        if action := _on_cache_miss.get(compiling.data["dispatcher"].py_func):
            _announce()
            action()

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CacheMisses())


@functools.cache
def _announce() -> None:
    kept = "only once" if _cache_folder() else "in every run, as the cache folder is not writable"
    logging.getLogger("sepset").warning(f"sepset: compiling, which takes a few seconds, {kept}")


@functools.cache
def _cache_folder() -> str | None:
    """A folder named by all kernel sources, because Numba watches only a kernel's own file."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        text = path.read_bytes()
        if b"jit" in text or b"NamedTuple" in text:
            digest.update(text)
    root = os.environ.get("SEPSET_CACHE_DIR") or platformdirs.user_cache_dir("sepset")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder) if os.access(folder, os.W_OK) else None
