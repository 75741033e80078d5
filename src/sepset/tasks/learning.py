"""Learn a graph from cases, and say how sure it is."""

from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.coding import coded
from sepset.cases.discovery import Reading, all_variables, continuous_columns, named_variables
from sepset.cases.partitions import partitions
from sepset.core import progress
from sepset.core.arrays import Bools, Lists
from sepset.core.cases import stacked
from sepset.core.errors import DataError, ModelError, OptionError, TooLargeError
from sepset.core.labels import Labels, folded
from sepset.core.options import MAX_MEMORY, check_choice, check_count
from sepset.core.random import generator
from sepset.core.threads import in_parallel
from sepset.core.variables import Variables
from sepset.formats import graph_text
from sepset.gaussian.cases import stacked_mixed
from sepset.gaussian.template import Template
from sepset.graph.cycles import topological_order
from sepset.learn.gaussian_scores import GaussianScorer
from sepset.learn.limits import Limits
from sepset.learn.mixed_structure import search_mixed
from sepset.learn.mixtures import blank_template
from sepset.learn.scores import SCORES, Parents, TableScorer
from sepset.learn.structure import METHODS, Search, resampled_weights
from sepset.models.dag import DAG
from sepset.models.fitting import check_amount
from sepset.models.gaussian_rows import GaussianRows
from sepset.models.undirected_graph import UndirectedGraph

_MOST_VARIABLES = 5_000


def learn_structure(cases: Any, method: str = "tabu", **options: Any) -> Any:
    """The `DAG` that the cases support, or for "neighbourhoods" an `UndirectedGraph`.

    `method` is "tabu", a search for the best `score` ("bic", "aic", or "bdeu" with a `prior` worth
    that many rows); "pc", PC-stable with tests at the level `alpha`; "chow_liu", the best tree; or
    "neighbourhoods", for a Markov field. `required` and `forbidden` are arcs, as pairs or text, and
    `max_parents` limits each node's parents. With gaps, the searches use structural EM, whose draws
    follow `seed`, and each test uses the rows that show its variables.

    If all columns are measurements, they are Gaussian variables. With `continuous=True`, every
    column of numbers is, and none becomes a parent of a discrete one.

    Each column is a variable, but for those in `drop`. `weights`, `states`, `bins` and `keep` are
    as in `BayesNet.fit`. The order of the columns has no effect.

    >>> cases = ss.examples.fuel_gauge().sample(5000, seed=0)
    >>> ss.learn_structure(cases)
    DAG('B -> G; F -> G')
    """
    data, search = _prepared(cases, method, **options)
    kind = UndirectedGraph if method == "neighbourhoods" else DAG
    return kind._of(data.names, np.array(data.order)[_ends(data.search(search))])


def arc_confidence(
    cases: Any, method: str = "tabu", *, resamples: int = 100, **options: Any
) -> pd.DataFrame:
    """How often `learn_structure` joins each pair, over bootstrap resamples of the rows.

    `strength` is the share of resamples that join `parent` and `child`, and `direction` the share
    of those that point this way; an arc that the data cannot direct counts a half each way.

    >>> cases = ss.examples.fuel_gauge().sample(5000, seed=0)
    >>> ss.arc_confidence(cases, resamples=20)
      parent child  strength  direction
    0      B     G       1.0        1.0
    1      F     G       1.0        1.0
    """
    data, search = _prepared(cases, method, **options)
    randoms = generator(search.seed).spawn(check_count("resamples", resamples))
    limits = search.limits
    data.sort_rows()

    def votes(number: int) -> Counter[tuple[int, int]]:
        progress.report("Resampling", number / resamples)
        with progress.listening(None):
            families = data.search(search, resampled_weights(data.rows.weights, randoms[number]))
        found = DAG._of(Labels(range(len(families)), "nodes"), _ends(families))
        halves: Counter[Any] = Counter(dict.fromkeys(found.edges, 2))
        is_field = method == "neighbourhoods"
        loose: Any = found.edges if is_field else found.cpdag().undirected
        for a, b in loose:
            if is_field or not (limits.required[b, a] or limits.forbidden[a, b]):
                halves[a, b] = halves[b, a] = 1
        return halves

    total, names = sum(in_parallel(votes, resamples), Counter()), data.sorted.values
    records = [
        (names[a], names[b], (n + total[b, a]) / (2 * resamples), n / (n + total[b, a]))
        for (a, b), n in sorted(total.items())
        if (n, b) > (total[b, a], a)
    ]
    frame = pd.DataFrame(records, columns=["parent", "child", "strength", "direction"])
    return frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def structure_score(
    graph: Any,
    cases: Any,
    score: str = "bic",
    *,
    prior: float = 1.0,
    continuous: bool | None = None,
    **reading: Any,
) -> float:
    """A DAG's "bic", "aic", "bdeu" or "log_likelihood" on complete cases. Higher is better.

    BIC is the log-likelihood less ln(rows) / 2 for each free parameter, and AIC less 1.

    >>> cases = ss.examples.fuel_gauge().sample(5000, seed=0)
    >>> ss.structure_score("B -> G <- F", cases) > ss.structure_score("B -> G -> F", cases)
    True
    """
    _check_score(score, prior)
    dag = DAG(graph)
    data = _Cases(cases, dag._names, continuous, Reading(**reading))
    if not data.rows.complete_rows().all():
        raise DataError(
            "a score needs complete cases; compare fitted models' log_likelihood instead"
        )
    families = [tuple(sorted(data.sorted.select(list(dag.parents(v))))) for v in data.sorted.values]
    if data.blank:
        check_choice("the score of continuous cases", score, ("bic", "aic", "log_likelihood"))
        blank_template(
            data.sorted, [getattr(b, "states", None) for b in data.blank.blocks], families
        )
        total = GaussianScorer(data.rows, data.blank.sizes, score).score(families)
    else:
        total = TableScorer(data.rows, data.variables.sizes, score, prior).score(families)
    if total == -np.inf:
        raise TooLargeError("a node has too many parents for its table to be counted")
    return total


class _Cases:
    """A table's variables and rows. Continuous ones come first, and each kind is sorted by name, so
    that ties fall alike whatever the order of the columns. `order` maps back to that in `names`.
    """

    names: Labels
    order: list[int]
    variables: Variables
    blank: Template | None = None

    def __init__(
        self, cases: Any, wanted: Labels | None, continuous: bool | None, reading: Reading
    ) -> None:
        pieces, table = partitions(cases, wanted)
        if wanted is None and len(table.names) > _MOST_VARIABLES:
            raise TooLargeError(f"a structure search takes at most {_MOST_VARIABLES:,} columns")
        positions = (
            reading.positions(table) if wanted is None else list(table.match(wanted).values())
        )
        numeric = continuous_columns(pieces, table, positions, reading, continuous)
        if wanted is None:
            states: dict[Any, Any] = {table.names[p]: None for p in numeric}
            rest = [p for p in positions if p not in numeric]
            if not numeric or not all(table.columns[p].is_padding() for p in rest):
                found = all_variables(pieces, table, reading, rest)
                states |= zip(found.names.values, found.states, strict=True)
            self.names = Labels([name for name in table.names if name in states], "the columns")
        else:
            self.names, columns = wanted, table.match(wanted)
            states = {wanted.values[v]: None for v, p in columns.items() if p in numeric}
            if others := [name for name in wanted.values if name not in states]:
                found = named_variables(pieces, table, reading, Labels(others, "the nodes"))
                states |= zip(others, found.states, strict=True)
        ordered = sorted(states, key=lambda name: (states[name] is not None, *_name_key(name)))
        self.order, self.sorted = self.names.select(ordered), Labels(ordered, "the variables")
        self.rows: Any
        if numeric:
            self.blank = blank_template(
                self.sorted, [states[n] for n in ordered], [()] * len(ordered)
            )
            self.rows = stacked_mixed(
                pieces.gathered(GaussianRows(self.blank, MAX_MEMORY).read, reading.weights)
            )
        else:
            self.variables = Variables(ordered, [states[name] for name in ordered])
            self.rows = stacked(pieces.gathered(coded, self.variables, reading.weights))
        if not self.rows.weights.any():
            raise DataError("the table has no cases to learn from")

    def search(self, search: Search, weights: Any = None) -> list[Parents]:
        rows = self.rows if weights is None else self.rows._replace(weights=weights)
        return (
            search_mixed(search, rows, self.blank)
            if self.blank
            else search.on_cases(rows, self.variables)
        )

    def sort_rows(self) -> None:
        if not (self.blank or (self.rows.weights % 1).any()):
            self.rows = self.rows.distinct()[0]
        cells = (*self.rows.values.T, *self.rows.states.T) if self.blank else self.rows.states
        self.rows = self.rows.taken(np.lexsort((self.rows.weights, *cells)))


def _prepared(
    cases: Any,
    method: str,
    *,
    score: str = "bic",
    prior: float = 1.0,
    alpha: float = 0.05,
    required: Any = (),
    forbidden: Any = (),
    max_parents: int | None = None,
    seed: Any = 0,
    continuous: bool | None = None,
    **reading: Any,
) -> tuple[_Cases, Search]:
    check_choice("method", method, METHODS)
    _check_score(score, prior)
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise OptionError(f"alpha must be between 0 and 1, not {alpha!r}")
    data = _Cases(cases, None, continuous, Reading(**reading))
    limits = _limits(
        data.sorted, required, forbidden, max_parents, data.blank.scalar_count if data.blank else 0
    )
    return data, Search(method, limits, score, prior, alpha, seed)


def _name_key(name: Hashable) -> tuple[str, str]:
    return folded(name), repr(name)


def _ends(families: Sequence[Parents]) -> Any:
    parents = Lists.of(families)
    return np.column_stack([parents.items, parents.owners()])


def _check_score(score: str, prior: float) -> None:
    check_choice("score", score, SCORES)
    if not check_amount("prior", prior) and score == "bdeu":
        raise OptionError("the score 'bdeu' needs a prior above 0")


def _limits(
    names: Labels, required: Any, forbidden: Any, max_parents: int | None, continuous: int
) -> Limits:
    most = len(names) if max_parents is None else check_count("max_parents", max_parents, 0)
    limits = Limits(_arcs(names, required), _arcs(names, forbidden), most)
    limits.forbidden[continuous:, :continuous] = True
    topological_order(Lists.of(limits.least()), names.values)
    for child, parent in np.argwhere(limits.required & limits.forbidden)[:1]:
        arc = f"{names.values[parent]} -> {names.values[child]}"
        raise ModelError(
            f"the arc {arc} is required but forbidden, or from a continuous node to a discrete one"
        )
    for child in np.flatnonzero(limits.required.sum(1) > most)[:1]:
        raise ModelError(f"{names.values[child]!r} has more required parents than max_parents")
    return limits


def _arcs(names: Labels, given: Any) -> Bools:
    pairs = graph_text.parse(given, True)[1] if isinstance(given, str) else given or ()
    arcs = np.zeros((len(names), len(names)), bool)
    for pair in getattr(pairs, "edges", pairs):
        if isinstance(pair, str) or len(pair) != 2:
            raise ModelError(f"an arc must be a pair (parent, child), not {pair!r}")
        arcs[names.variable(pair[1]), names.variable(pair[0])] = True
    return arcs
