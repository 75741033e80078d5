"""A Bayesian network as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from sepset.cases.coding import coded
from sepset.cases.discovery import Reading, all_variables
from sepset.cases.partitions import partitions
from sepset.cases.table import Table, table_of_frame
from sepset.core.arrays import Floats
from sepset.core.errors import OptionError
from sepset.core.options import MAX_MEMORY
from sepset.learn.limits import Limits
from sepset.learn.scores import TableScorer
from sepset.learn.trees import best_tree
from sepset.models.bayes import BayesNet
from sepset.models.dag import DAG
from sepset.models.rows import DiscreteRows, Impossibles
from sepset.tasks.learning import learn_structure


class BayesNetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify by a network's posterior. Features may have gaps, and need no encoding.

    `structure` is "naive"; "tan", for a tree among the features as well; "learned", by
    `learn_structure`; or a DAG over the features and the target's name. Measurements are cut into
    `bins` ranges. A value that training never showed counts as a gap, so that cross-validation
    works on rare values. The fitted network is `model_`.

    >>> cases = ss.examples.asia().sample(2000, seed=0)
    >>> X, y = cases.drop(columns="dysp"), cases["dysp"]
    >>> ss.BayesNetClassifier("tan").fit(X, y).score(X, y) > 0.8
    True
    """

    def __init__(self, structure: Any = "naive", *, prior: float = 1.0, bins: Any = 5) -> None:
        self.structure, self.prior, self.bins = structure, prior, bins

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the network, which becomes `model_`.

        >>> model = ss.BayesNetClassifier().fit([["hot"], ["hot"], ["cold"]], ["no", "no", "yes"])
        >>> model.model_.graph
        DAG('class -> 0')
        """
        features = self._features(X, reset=True)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(features, labels)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.target_ = getattr(y, "name", None) or "class"
        while self.target_ in features.columns:
            self.target_ = f"{self.target_}_"
        cases = features.copy(deep=False)
        cases[self.target_] = pd.Categorical.from_codes(codes, pd.Index(self.classes_))
        weights = None if sample_weight is None else np.asarray(sample_weight)
        pieces, table = partitions(cases)
        declared = {self.target_: self.classes_}
        variables = all_variables(pieces, table, Reading(weights, declared, self.bins))
        names = variables.names.values
        states = dict(zip(names, variables.states, strict=True))
        options: dict[str, Any] = {"states": states, "weights": weights}
        if self.structure == "naive":
            graph = DAG([(self.target_, name) for name in names[:-1]], names)
        elif self.structure == "tan":
            scorer = TableScorer(
                coded(table, variables, weights), variables.sizes, "log_likelihood"
            )
            families = best_tree(scorer, Limits.none(len(names)), (len(names) - 1,))
            graph = DAG([(names[p], names[v]) for v, f in enumerate(families) for p in f], names)
        elif self.structure == "learned":
            graph = learn_structure(table, **options)
        elif isinstance(self.structure, str) and self.structure.isidentifier():
            raise OptionError(
                f"structure must be naive, tan, learned or a DAG, not {self.structure!r}"
            )
        else:
            graph = DAG(self.structure, names)
        self.model_ = BayesNet.fit(graph, table, prior=self.prior, **options)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`. An impossible row, with `prior=0`, gets equal ones.

        >>> model = ss.BayesNetClassifier().fit([["hot"], ["hot"], ["cold"]], ["no", "no", "yes"])
        >>> model.predict_proba([["cold"]]).round(2)
        array([[0.17, 0.83]])
        """
        check_is_fitted(self)
        table = Table(self._features(X, reset=False))
        rows, impossibles = DiscreteRows(self.model_._network, MAX_MEMORY, False), Impossibles()
        probs, barred = rows.posteriors(rows.names.variable(self.target_), table)
        impossibles.note(table, barred)
        impossibles.warn()
        return probs.fillna(1 / len(self.classes_)).to_numpy(copy=True)

    def predict(self, X: Any) -> Any:
        """Each row's most probable class.

        >>> model = ss.BayesNetClassifier().fit([["hot"], ["hot"], ["cold"]], ["no", "no", "yes"])
        >>> model.predict([["cold"], ["hot"]]).tolist()
        ['yes', 'no']
        """
        best = self.predict_proba(X).round(11).argmax(1)
        return self.classes_[best]

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        if hasattr(X, "columns"):
            frame = table_of_frame(X).frame
            if not reset and set(frame.columns) == set(self._names):
                frame = frame[self._names]
            validate_data(self, frame, reset=reset, skip_check_array=True)
        else:
            frame = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")
            )
        if reset:
            self._names: list[Any] = frame.columns.tolist()
        return frame.set_axis(pd.Index(self._names, dtype=object), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
