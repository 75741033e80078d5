"""The questions that a model answers for each row of a table."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from sepset.core.options import MAX_MEMORY

if TYPE_CHECKING:
    import pandas as pd


class ScoringQuestions(ABC):
    """`cases` is a pandas, Polars, Arrow or Dask frame, or a file's path.

    Columns are matched to variables by name, and others are ignored. A gap, or a variable without a
    column, is unobserved. The answers are exact, and keep the frame's index. Those of an impossible
    row are empty, and one `DataWarning` names such rows.
    """

    report: Any = None  # of a fitted model, how it was fitted

    def predict_proba(
        self, cases: Any, variable: Any, *, max_memory: float = MAX_MEMORY
    ) -> "pd.DataFrame":
        """Each row's posterior of `variable`, with a column per state. Its own cell is not used.

        For a continuous variable, the columns are its mean and variance.

        >>> ss.examples.fuel_gauge().predict_proba({"G": ["empty", "?"]}, "F").round(3)
        F  empty   full
        0  0.257  0.743
        1  0.100  0.900
        """
        return self._answer("posteriors", cases, max_memory, variable)

    def predict(
        self, cases: Any, variable: Any, *, max_memory: float = MAX_MEMORY
    ) -> "pd.Series[Any]":
        """Each row's most probable state of `variable`, or its mean. Its own cell is not used.

        >>> ss.examples.fuel_gauge().predict({"B": ["flat", "charged"]}, "G").tolist()
        ['empty', 'full']
        """
        return self._answer("predictions", cases, max_memory, variable)

    def impute(self, cases: Any, *, max_memory: float = MAX_MEMORY) -> "pd.DataFrame":
        """The table with each row's most probable completion, and a column for every variable.

        >>> ss.examples.fuel_gauge().impute({"id": [7], "B": ["flat"], "G": [None]})
           id     B      G     F
        0   7  flat  empty  full
        """
        return self._answer("completions", cases, max_memory)

    def log_likelihood(self, cases: Any, *, max_memory: float = MAX_MEMORY) -> "pd.Series[float]":
        """ln of the probability of what each row shows, which is `-inf` if that is impossible.

        >>> np.exp(ss.examples.fuel_gauge().log_likelihood({"G": ["empty"]})).round(3).tolist()
        [0.315]
        """
        return self._answer("log_likelihoods", cases, max_memory)

    @abstractmethod
    def _scorer(self, max_memory: float) -> Any:
        """The model's `Rows`."""

    def _answer(self, question: str, cases: Any, max_memory: float, *variable: Any) -> Any:
        return self._scorer(max_memory).answer(question, cases, *variable)
