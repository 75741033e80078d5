"""Run a structure search on discrete cases: complete, with gaps, or resampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core import progress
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

    def scorer(self, cases: Cases, variables: Variables) -> TableScorer:
        score = self.score if self.method in ("tabu", "neighbourhoods") else "log_likelihood"
        return TableScorer(cases, variables.sizes, score, self.prior)

    def on_cases(self, cases: Cases, variables: Variables) -> list[Parents]:
        scorer = self.scorer(cases, variables)
        if self.method in ("tabu", "chow_liu") and scorer.counter.has_gaps.any():
            return self._structural_em(scorer, variables)
        return self.run(scorer)

    def _structural_em(self, scorer: TableScorer, variables: Variables) -> list[Parents]:
        """Fit, fill the gaps with draws from the fit, and search again (Friedman, 1997).

        It ends when a round no longer raises the penalised likelihood of what was seen.
        """
        cases = scorer.counter.cases
        cases = cases.taken(np.lexsort(cases.states))  # so that the rows' order is no matter
        whole = cases.taken(cases.complete_rows())
        gappy = cases.taken(~cases.complete_rows() & (cases.states.max(0) != GAP))
        usual = max(1, min(_MOST_DRAWS, _ROWS_TO_DRAW // max(gappy.rows, 1)))
        # A row that stands for many needs more draws, or chance would look like dependence.
        draws = np.ceil(usual * np.maximum(gappy.weights, 1) / max(1, gappy.weights.sum() / 1e7))
        draws = draws.astype(int)
        copies = Cases(gappy.states.repeat(draws, 1), (gappy.weights / draws).repeat(draws))
        penalty = np.log(max(scorer.total, 1)) / 2 if self.score == "bdeu" else scorer.penalty
        random = generator(self.seed)
        families = best = best_tree(scorer, self.limits)
        record = -np.inf
        for number in range(_MOST_ROUNDS):
            progress.report("Structural EM", number / _MOST_ROUNDS)
            with progress.listening(None):
                blank = blank_network(variables, families)
                fit = estimate(blank, Partitions([cases]), 1.0, Schedule(1, 30, 1e-4))
                rows = np.diff(blank.store.table_starts) // variables.sizes
                score = fit.log_likelihood - penalty * int(rows @ (variables.sizes - 1))
                if score <= record + 1e-3:
                    break
                best, record = families, score
                filled = Batch(fit.network, copies, DRAW, MAX_MEMORY).run(
                    fit.network, new_key(random)
                )
                completed = stacked(
                    [whole, Cases(np.ascontiguousarray(filled.filled), copies.weights)]
                )
                families = self.run(self.scorer(completed, variables), families)
        return best


def resampled_weights(weights: np.ndarray, random: "np.random.Generator") -> np.ndarray:
    """Whole weights are counts of rows, which are drawn one by one. Others go with their rows."""
    if (weights % 1).any():
        return weights * random.multinomial(len(weights), np.full(len(weights), 1 / len(weights)))
    return random.multinomial(int(weights.sum()), weights / weights.sum()).astype(float)
