"""Run each contender in a process of its own, on the same inputs, and compare them."""

import contextlib
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("SEPSET_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()

SECONDS_OF_CALLS = 1.0
FEWEST_CALLS, MOST_CALLS = 3, 500
MEMORY_LIMIT = 12 * 2**30


class Timed(NamedTuple):
    """What a call returns if it has timed itself, as a peer in another interpreter must."""

    seconds: float
    answer: object


@dataclass
class Contest:
    """One row of the report.

    A contender is a picklable function with no arguments that yields one call per case, for the
    harness to time; whatever it does between yields is not timed. A call returns its answer.
    The first call of each contender is a warm-up.
    """

    job: str
    subject: str
    ours: Callable
    peers: dict[str, Callable]  # "tool" or "tool, setting"; each tool counts at its best setting
    agree: Callable  # of our answer and a peer's
    timeout: float = 30
    digest: Callable | None = None  # makes an answer small, outside the timing
    target: float = 2  # the least ratio that counts as a success


@dataclass
class Outcome:
    contest: Contest
    ours: float
    peak_bytes: int  # of our process, with its inputs
    peers: dict[str, float] = field(default_factory=dict)  # seconds, by tool
    faults: list[str] = field(default_factory=list)
    disagrees: bool = False

    @property
    def ratio(self):
        return min(self.peers.values()) / self.ours


def run(contest):
    ours = _in_process(contest.ours, contest.digest, max(contest.timeout, 120))
    if isinstance(ours, str):
        raise RuntimeError(f"sepset failed on {contest.job}, {contest.subject}: {ours}")
    outcome = Outcome(contest, statistics.median(ours[0]), ours[2])
    for name, contender in contest.peers.items():
        theirs = _in_process(contender, contest.digest, contest.timeout)
        if isinstance(theirs, str):
            outcome.faults.append(f"{name}: {theirs}")
            continue
        if not all(map(contest.agree, ours[1], theirs[1])):
            outcome.faults.append(f"{name}: ANSWERS DIFFER")
            outcome.disagrees = True
        # A slow peer gets through fewer cases, so it is compared on those alone.
        shared = min(len(ours[0]), len(theirs[0]))
        ratio = statistics.median(theirs[0][:shared]) / statistics.median(ours[0][:shared])
        tool = name.partition(",")[0]
        outcome.peers[tool] = min(outcome.peers.get(tool, float("inf")), ratio * outcome.ours)
    return outcome


def _in_process(contender, digest, timeout):
    """The contender's times, answers and peak of memory, or why there are none."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_time_calls, args=(contender, digest, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(timeout) else f"no result in {timeout:g} s"
    except EOFError:
        return "crashed"
    finally:
        process.kill()
        process.join()


def _time_calls(contender, digest, sender):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    os.environ["SEPSET_JIT"] = "always"
    times, answers = [], []
    try:
        for call in contender():
            started = time.perf_counter()
            answer = call()
            times.append(time.perf_counter() - started)
            if isinstance(answer, Timed):
                times[-1], answer = answer
            answers.append(digest(answer) if digest else answer)
            del answer
            if len(times) > FEWEST_CALLS and sum(times[1:]) > SECONDS_OF_CALLS:
                break
        users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        peak = 1024 * max(resource.getrusage(user).ru_maxrss for user in users)
        sender.send((times[1:], answers, peak))
    except Exception as error:
        sender.send(f"{type(error).__name__}: {str(error)[:80]}")


def repeated(prepare, *arguments):
    """A contender from a function that prepares one call, which is then made again and again."""
    return partial(_repeat, prepare, arguments)


def _repeat(prepare, arguments):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield from [prepare(*arguments)] * MOST_CALLS
