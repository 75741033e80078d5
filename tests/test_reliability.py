"""Ctrl-C, other processes, and an installation or a terminal that gets in the way."""

import contextlib
import gc
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import long_jobs
import numpy as np
import pytest
import specimens
from command import python

import sepset as ss
from sepset.core import threads

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")

# A shell that starts the tests in the background has them ignore Ctrl-C.
COMMAND = [
    sys.executable,
    "-c",
    "import signal as s, sepset.__main__ as m; s.signal(s.SIGINT, s.default_int_handler); m.run()",
]
ENERGY = "import sepset; print(sepset.examples.z18().energy({'x1': 0, 'x2': 0, 'x3': 0}))"


@pytest.mark.filterwarnings("ignore::sepset.ConvergenceWarning")
@pytest.mark.parametrize("prepare", long_jobs.ALL, ids=lambda job: job.__name__)
def test_ctrl_c_stops_every_thread_within_a_second(prepare):
    prepare(0.04)()  # compiles
    gc.collect()  # Python discards an interrupt that lands in one of the compiler's finalisers
    job, delay = prepare(1), 0.4
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    started = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, delay)
            while time.monotonic() - started < 10:
                job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    threads._pool().shutdown()
    threads._pool.cache_clear()
    assert time.monotonic() - started < delay + 1


def test_ctrl_c_stops_compiling():
    cold = {**os.environ, "SEPSET_CACHE_DIR": "cache"}
    command = [*COMMAND, "query", "asia"]
    with subprocess.Popen(command, env=cold, stderr=subprocess.PIPE, text=True) as process:
        assert "compiling" in process.stderr.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 130
        assert "Traceback" not in process.stderr.read()


def test_ctrl_c_while_writing_leaves_the_old_file():
    Path("out.csv").write_text("old")
    arguments = ["sample", "asia", "-n", "1000000000", "-o", "out.csv"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not any(p.stat().st_size for p in Path().glob(".*")):
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(5) == 130
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out.csv": "old"}


@pytest.mark.parametrize("arguments", ["sample asia -n 10000000", "query asia", "draw asia"])
def test_a_closed_pipe_ends_the_command_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*COMMAND, *arguments.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert ran.returncode == 141
    assert b"Error" not in ran.stderr


def cut_and_answer(model):
    """The cut is large enough to use the pool of threads."""
    grid = ss.GridMRF(np.random.default_rng(0).random((200, 200, 2)), weights=0.2)
    return grid.most_probable().energy, specimens.facts(model)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_get_the_parents_answers(start):
    models = [make() for make in specimens.ALL]
    expected = list(map(cut_and_answer, models))
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        assert list(pool.map(cut_and_answer, models, timeout=120)) == expected


@pytest.mark.parametrize("make", specimens.ALL)
def test_many_threads_ask_a_new_model_at_once(make):
    model, together = make(), threading.Barrier(8)

    def ask(_):
        together.wait()
        return [specimens.facts(model) for _ in range(10)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [[specimens.facts(make())] * 10] * 8


def test_first_runs_race_to_compile():
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: python(ENERGY, SEPSET_CACHE_DIR="cache"), range(3)))
    later = python(ENERGY, SEPSET_CACHE_DIR="cache")
    assert [float(ran.out) for ran in (*runs, later)] == [0] * 4
    assert later.err == ""


def test_nothing_is_written_into_the_installation():
    """Checked by looking, since permissions do not stop root."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ss.__file__).parent, "site/sepset", ignore=ignored)
    files = sorted(Path("site").rglob("*"))
    with contextlib.ExitStack() as undo:
        for path in filter(Path.is_dir, files):
            path.chmod(0o555)
            undo.callback(path.chmod, 0o755)
        settings = {
            "PYTHONPATH": "site",
            "PYTHONDONTWRITEBYTECODE": "1",
            "SEPSET_CACHE_DIR": "kept",
        }
        energy, place = python(f"{ENERGY}; print(sepset.__file__)", **settings).out.split()
    assert float(energy) == 0
    assert Path(place).resolve().is_relative_to(Path("site").resolve())
    assert sorted(Path("site").rglob("*")) == files
    assert any(Path("kept").rglob("*.nbi"))
