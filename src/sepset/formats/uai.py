"""The UAI competitions' files: models, evidence, queries and solutions.

All are whitespace-separated numbers. Variables and states are numbered from 0, and in a table
the last variable of the scope runs fastest.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from os import PathLike

import numpy as np

from sepset.core.annotations import Annotations
from sepset.core.arrays import MOST_ENTRIES, Floats, Lists
from sepset.core.errors import FormatError
from sepset.core.network import Network
from sepset.core.store import FactorStore
from sepset.core.variables import Variables
from sepset.formats.source import Parsed, Source
from sepset.formats.spelling import RowTexts

MOST_STATES = 1_000_000  # of the distinct sizes added up, as each needs its own labels

_COMMENT = re.compile(r"#[^\n]*")


class Numbers:
    """A cursor over a file's words, which finds the line only when it has an error to report."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = _COMMENT.sub(lambda found: " " * len(found[0]), source.text)
        self.words = self.text.split()
        self.next = 0

    def take(self, count: int, what: str) -> list[str]:
        self.next += count
        if self.next > len(self.words):
            raise self.source.error(len(self.text), f"the file ends before {what} is complete")
        return self.words[self.next - count : self.next]

    def integer(self, what: str, least: int = 0, most: float = MOST_ENTRIES) -> int:
        word = self.take(1, what)[0]
        if not (word.isdecimal() and len(word) < 19 and least <= int(word) <= most):
            allowed = f"{least:,}" if least == most else f"from {least:,} to {most:,}"
            raise self.error(self.next - 1, f"{what} must be {allowed}, not {word[:40]!r}")
        return int(word)

    def potentials(self, count: int, what: str) -> Floats:
        words = self.take(count, what)
        values = [_potential(word) for word in words]
        if -1.0 in values:
            at = values.index(-1.0)
            cause = f"{what} has {words[at][:40]!r}, which is not a finite number from 0 up"
            raise self.error(self.next - count + at, cause)
        return np.array(values)

    def finish(self) -> None:
        if self.next < len(self.words):
            raise self.error(
                self.next, f"{self.words[self.next][:40]!r} follows the end of the data"
            )

    def error(self, word: int, cause: str) -> FormatError:
        found = next(itertools.islice(re.finditer(r"\S+", self.text), word, None))
        return self.source.error(found.start(), cause)


def _potential(word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        return -1.0
    return value if 0 <= value < math.inf else -1.0


def read(source: Source) -> Parsed:
    numbers = Numbers(source)
    kind = numbers.take(1, "the preamble")[0].upper()
    if kind not in ("BAYES", "MARKOV"):
        raise numbers.error(
            0, f"a UAI model starts with BAYES or MARKOV, not {numbers.words[0][:40]!r}"
        )
    count = numbers.integer("the number of variables", 1)
    sizes = [numbers.integer("a variable's number of states", 1, MOST_STATES) for _ in range(count)]
    if sum(set(sizes)) > MOST_STATES or sum(sizes) > MOST_ENTRIES:
        raise numbers.error(numbers.next - 1, "the variables have too many states in all")
    scopes = []
    for _ in range(numbers.integer("the number of factors")):
        arity = numbers.integer("the size of a scope", 0, 32)
        scopes.append([numbers.integer("a scope's variable", 0, count - 1) for _ in range(arity)])
        if len(set(scopes[-1])) < arity:
            raise numbers.error(numbers.next - 1, "this scope names a variable twice")
    tables = []
    for factor, scope in enumerate(scopes):
        entries = math.prod([sizes[variable] for variable in scope])
        numbers.integer(f"the size of table {factor}", entries, entries)
        tables.append(numbers.potentials(entries, f"table {factor}"))
    numbers.finish()

    variables = Variables.numbered(np.array(sizes, np.int64))
    store = FactorStore.of_potentials(variables.sizes, Lists.of(scopes), tables)
    return Parsed(network=Network(variables, store, False), may_be_directed=kind == "BAYES")


def write(network: Network, _: Annotations) -> Iterator[str]:
    count, rows = len(network.variables), RowTexts(" ")
    scopes = network.named_scopes.as_lists()
    tables = (potentials(network, factor) for factor in range(len(scopes)))
    yield f"{'BAYES' if network.directed else 'MARKOV'}\n{count}\n"
    yield f"{_joined(network.variables.sizes.tolist())}\n{len(scopes)}\n"
    for scope in scopes:
        yield f"{_joined([len(scope), *scope])}\n"
    for table in tables:
        yield f"\n{table.size}\n{rows.whole(table)}\n"


def potentials(network: Network, factor: int) -> Floats:
    store, table = network.store, network.full_table(factor)
    if not store.is_energy[store.table_of[factor]]:
        return table
    if (np.abs(table[table < np.inf]) > 708).any():
        raise FormatError(
            f"this format holds potentials, and factor {factor} has an energy beyond ±708, "
            "whose potential no double can hold"
        )
    return np.exp(-table)


def read_findings(path: str | PathLike[str], sizes: list[int]) -> dict[int, int]:
    """An `.evid` file: the number of findings, then each one's variable and state.

    The older form starts with a number of samples, which must be 1, and so has an even length.
    """
    numbers = Numbers(Source(path))
    if numbers.words and len(numbers.words) % 2 == 0:
        numbers.integer("the number of samples (or a number is missing)", 1, 1)
    findings: dict[int, int] = {}
    for _ in range(numbers.integer("the number of findings")):
        variable = numbers.integer("a finding's variable", 0, len(sizes) - 1)
        state = numbers.integer(f"the state of variable {variable}", 0, sizes[variable] - 1)
        if findings.setdefault(variable, state) != state:
            raise numbers.error(numbers.next - 1, f"variable {variable} is given two states")
    numbers.finish()
    return findings


def findings_text(findings: dict[int, int]) -> str:
    """The content of an `.evid` file."""
    return f"{_joined([len(findings), *itertools.chain(*findings.items())])}\n"


def read_query(path: str | PathLike[str], count: int) -> list[int]:
    """A `.query` file: the number of variables to maximise over, then those variables."""
    numbers = Numbers(Source(path))
    length = numbers.integer("the number of query variables", 1, count)
    query = [numbers.integer("a query variable", 0, count - 1) for _ in range(length)]
    numbers.finish()
    return query


def solution_text(task: str, numbers: Iterable[float]) -> str:
    """The competition's output: the task on one line, and its numbers on the next."""
    return f"{task}\n{_joined(numbers)}"


def _joined(numbers: Iterable[float]) -> str:
    return " ".join(map(repr, numbers))
