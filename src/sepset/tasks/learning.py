"""Learn a graph from cases, and say how sure it is."""

from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sepset.cases.coding import coded
from sepset.cases.discovery import Reading, all_variables, named_variables
from sepset.cases.partitions import partitions
from sepset.core import progress
from sepset.core.arrays import Bools, Lists
from sepset.core.cases import Cases, stacked
from sepset.core.errors import DataError, ModelError, OptionError, TooLargeError
from sepset.core.labels import Labels, folded
from sepset.core.options import check_choice, check_count
from sepset.core.random import generator
from sepset.core.threads import in_parallel
from sepset.core.variables import Variables
from sepset.formats import graph_text
from sepset.graph.cycles import topological_order
from sepset.learn.limits import Limits
from sepset.learn.scores import SCORES, Parents, TableScorer
from sepset.learn.structure import METHODS, Search, resampled_weights
from sepset.models.dag import DAG
from sepset.models.fitting import check_amount
from sepset.models.undirected_graph import UndirectedGraph

_MOST_VARIABLES = 5_000


def learn_structure(cases: Any, method: str = "tabu", **options: Any) -> Any:
    """The `DAG` that the cases support, or for "neighbourhoods" an `UndirectedGraph`.

    `method` is "tabu", a search for the best `score` ("bic", "aic", or "bdeu" with a `prior` worth
    that many rows); "pc", PC-stable with tests at the level `alpha`; "chow_liu", the best tree; or
    "neighbourhoods", for a Markov field. `required` and `forbidden` are arcs, as pairs or text, and
    `max_parents` limits each node's parents. With gaps, the searches use structural EM, whose draws
    follow `seed`, and each test uses the rows that show its variables.

    Each column is a variable, but for those in `drop`. `weights`, `states`, `bins` and `keep` are
    as in `BayesNet.fit`. The order of the columns has no effect.

    >>> cases = ss.examples.fuel_gauge().sample(5000, seed=0)
    >>> ss.learn_structure(cases)
    DAG('B -> G; F -> G')
    """
    job = _Job(cases, method, **options)
    return job.graph(job.search.on_cases(job.cases, job.variables))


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
    job, resamples = _Job(cases, method, **options), check_count("resamples", resamples)
    rows = job.cases if (job.cases.weights % 1).any() else job.cases.distinct()[0]
    rows = rows.taken(np.lexsort((rows.weights, *rows.states)))
    randoms, limits = generator(job.search.seed).spawn(resamples), job.search.limits

    def votes(number: int) -> Counter[tuple[int, int]]:
        progress.report("Resampling", number / resamples)
        drawn = rows._replace(weights=resampled_weights(rows.weights, randoms[number]))
        with progress.listening(None):
            families = job.search.on_cases(drawn, job.variables)
        found = DAG._of(Labels(range(len(families)), "nodes"), _ends(families))
        halves: Counter[Any] = Counter(dict.fromkeys(found.edges, 2))
        is_field = method == "neighbourhoods"
        loose: Any = found.edges if is_field else found.cpdag().undirected
        for a, b in loose:
            if is_field or not (limits.required[b, a] or limits.forbidden[a, b]):
                halves[a, b] = halves[b, a] = 1
        return halves

    total, names = sum(in_parallel(votes, resamples), Counter()), job.variables.names.values
    records = [
        (names[a], names[b], (n + total[b, a]) / (2 * resamples), n / (n + total[b, a]))
        for (a, b), n in sorted(total.items())
        if (n, b) > (total[b, a], a)
    ]
    frame = pd.DataFrame(records, columns=["parent", "child", "strength", "direction"])
    return frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def structure_score(
    graph: Any, cases: Any, score: str = "bic", *, prior: float = 1.0, **reading: Any
) -> float:
    """A DAG's "bic", "aic", "bdeu" or "log_likelihood" on complete cases. Higher is better.

    BIC is the log-likelihood less ln(rows) / 2 for each free parameter, and AIC less 1.

    >>> cases = ss.examples.fuel_gauge().sample(5000, seed=0)
    >>> ss.structure_score("B -> G <- F", cases) > ss.structure_score("B -> G -> F", cases)
    True
    """
    _check_score(score, prior)
    dag, options = DAG(graph), Reading(**reading)
    pieces, table = partitions(cases, dag._names)
    variables = named_variables(pieces, table, options, dag._names)
    rows = stacked(pieces.gathered(coded, variables, options.weights))
    if rows.has_gaps():
        raise DataError(
            f"a score needs complete cases, but {dag.nodes[rows.states.min(1).argmin()]!r} has "
            "gaps; "
            "compare the log_likelihood of fitted models instead"
        )
    families = [tuple(sorted(parents)) for parents in dag._adjacency.parents.as_lists()]
    total = TableScorer(rows, variables.sizes, score, prior).score(families)
    if total == -np.inf:
        raise TooLargeError("a node has too many parents for its table to be counted")
    return total


class _Job:
    """A search and its cases, with the variables sorted by name so that ties fall alike."""

    names: Labels
    order: list[int]
    variables: Variables
    search: Search

    def __init__(
        self,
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
        **reading: Any,
    ) -> None:
        check_choice("method", method, METHODS)
        _check_score(score, prior)
        if not (isinstance(alpha, Real) and 0 < alpha < 1):
            raise OptionError(f"alpha must be between 0 and 1, not {alpha!r}")
        options = Reading(**reading)
        pieces, table = partitions(cases)
        if len(table.names) > _MOST_VARIABLES:
            raise TooLargeError(f"a structure search takes at most {_MOST_VARIABLES:,} columns")
        found = all_variables(pieces, table, options)
        self.names = names = found.names
        self.order = sorted(range(len(names)), key=lambda v: _name_key(names.values[v]))
        self.variables = Variables(
            [names.values[v] for v in self.order], [found.states[v] for v in self.order]
        )
        self.cases: Cases = stacked(pieces.gathered(coded, self.variables, options.weights))
        if not self.cases.weights.any():
            raise DataError("the table has no cases to learn from")
        limits = _limits(self.variables.names, required, forbidden, max_parents)
        self.search = Search(method, limits, score, prior, alpha, seed)

    def graph(self, families: Sequence[Parents]) -> Any:
        kind = UndirectedGraph if self.search.method == "neighbourhoods" else DAG
        return kind._of(self.names, np.array(self.order)[_ends(families)])


def _name_key(name: Hashable) -> tuple[str, str]:
    return folded(name), repr(name)


def _ends(families: Sequence[Parents]) -> Any:
    parents = Lists.of(families)
    return np.column_stack([parents.items, parents.owners()])


def _check_score(score: str, prior: float) -> None:
    check_choice("score", score, SCORES)
    if not check_amount("prior", prior) and score == "bdeu":
        raise OptionError("the score 'bdeu' needs a prior above 0")


def _limits(names: Labels, required: Any, forbidden: Any, max_parents: int | None) -> Limits:
    most = len(names) if max_parents is None else check_count("max_parents", max_parents, 0)
    limits = Limits(_arcs(names, required), _arcs(names, forbidden), most)
    topological_order(Lists.of(limits.least()), names.values)
    for child, parent in np.argwhere(limits.required & limits.forbidden)[:1]:
        arc = f"{names.values[parent]} -> {names.values[child]}"
        raise ModelError(f"the arc {arc} is both required and forbidden")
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
