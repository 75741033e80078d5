"""Run a structure search on discrete cases: complete, with gaps, or resampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core import progress
from sepset.core.arrays import Floats, Ints
from sepset.core.cases import GAP, Cases, stacked
from sepset.core.options import MAX_MEMORY
from sepset.core.random import generator, new_key
from sepset.core.variables import Variables
from sepset.exact.batch import Batch
from sepset.exact.per_case import DRAW
from sepset.learn.limits import Limits
from sepset.learn.neighbourhoods import select_neighbourhoods
from sepset.learn.parameters import Schedule, blank_network, estimate
from sepset.learn.pc import pc_stable
from sepset.learn.scores import Parents, Scorer, TableScorer
from sepset.learn.tabu import tabu_search
from sepset.learn.trees import best_tree

# A fit's log-likelihood and free parameters, and what completes the cases from it.
Round = tuple[float, int, Callable[[], Scorer]]

ROUGHLY = Schedule(1, 30, 1e-4)
METHODS = ("tabu", "pc", "chow_liu", "neighbourhoods")
_MOST_ROUNDS = 20
_ROWS_TO_DRAW = 40_000
_MOST_DRAWS = 20  # of one row


@dataclass(frozen=True)
class Search:
    method: str
    limits: Limits
    score: str = "bic"
    prior: float = 1.0
    alpha: float = 0.05
    seed: int | None = 0

    def run(self, scorer: Scorer, start: Sequence[Parents] | None = None) -> list[Parents]:
        if self.method == "tabu":
            return tabu_search(scorer, self.limits, start)
        if self.method == "chow_liu":
            return best_tree(scorer, self.limits)
        if self.method == "pc":
            return pc_stable(scorer, self.limits, self.alpha)
        return select_neighbourhoods(scorer, self.limits)

    @property
    def own_score(self) -> str:
        return self.score if self.method in ("tabu", "neighbourhoods") else "log_likelihood"

    def on_cases(self, cases: Cases, variables: Variables) -> list[Parents]:
        scorer = TableScorer(cases, variables.sizes, self.own_score, self.prior)
        if self.method not in ("tabu", "chow_liu") or not scorer.counter.has_gaps.any():
            return self.run(scorer)
        cases = scorer.counter.cases
        cases = cases.taken(np.lexsort(cases.states))  # so that the rows' order is no matter
        whole = cases.taken(cases.complete_rows())
        gappy = cases.taken(~cases.complete_rows() & (cases.states.max(0) != GAP))
        rows, weights = copies_to_draw(gappy.weights)
        copies, random = Cases(gappy.states.take(rows, 1), weights), generator(self.seed)

        def fitted(families: Sequence[Parents]) -> Round:
            blank = blank_network(variables, families)
            fit = estimate(blank, Partitions([cases]), 1.0, ROUGHLY)
            free = int(
                (np.diff(blank.store.table_starts) // variables.sizes) @ (variables.sizes - 1)
            )

            def completed() -> Scorer:
                drawn = Batch(fit.network, copies, DRAW, MAX_MEMORY).run(
                    fit.network, new_key(random)
                )
                filled = Cases(np.ascontiguousarray(drawn.filled), weights)
                return TableScorer(
                    stacked([whole, filled]), variables.sizes, self.own_score, self.prior
                )

            return fit.log_likelihood, free, completed

        return self.structural_em(best_tree(scorer, self.limits), scorer, fitted)

    def structural_em(
        self, families: list[Parents], scorer: Scorer, fitted: Callable[[Sequence[Parents]], Round]
    ) -> list[Parents]:
        """Fit, fill the gaps with draws from the fit, and search again (Friedman, 1997).

        It ends when a round no longer raises the penalised likelihood of what was seen.
        """
        penalty = np.log(max(scorer.total, 1)) / 2 if self.score == "bdeu" else scorer.penalty
        best, record = families, -np.inf
        for number in range(_MOST_ROUNDS):
            progress.report("Structural EM", number / _MOST_ROUNDS)
            with progress.listening(None):
                log_likelihood, parameters, completed = fitted(families)
                if (score := log_likelihood - penalty * parameters) <= record + 1e-3:
                    break
                best, record = families, score
                families = self.run(completed(), families)
        return best


def copies_to_draw(weights: Floats) -> tuple[Ints, Floats]:
    """The row and weight of each. A row that stands for many needs more, lest chance mislead."""
    usual = max(1, min(_MOST_DRAWS, _ROWS_TO_DRAW // max(len(weights), 1)))
    draws = np.ceil(usual * np.maximum(weights, 1) / max(1, weights.sum() / 1e7)).astype(int)
    return np.arange(len(weights)).repeat(draws), (weights / draws).repeat(draws)


def resampled_weights(weights: np.ndarray, random: "np.random.Generator") -> np.ndarray:
    """Whole weights are counts of rows, which are drawn one by one. Others go with their rows."""
    if (weights % 1).any():
        return weights * random.multinomial(len(weights), np.full(len(weights), 1 / len(weights)))
    return random.multinomial(int(weights.sum()), weights / weights.sum()).astype(float)
