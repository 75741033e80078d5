"""The counts that a model expects of cases with gaps, added up over partitions."""

from typing import NamedTuple

import numpy as np

from sepset.cases.partitions import Partitions
from sepset.core.arrays import Floats
from sepset.core.cases import GAP, Cases
from sepset.core.errors import DataError
from sepset.core.network import Network
from sepset.core.options import MAX_MEMORY
from sepset.exact.batch import Batch
from sepset.exact.per_case import COUNTS
from sepset.learn.counts import table_counts


class _Prepared(NamedTuple):
    whole: Floats  # the counts of the complete rows
    rest: Batch | None


class Expectations:
    """`cases` holds `Cases` of all the network's variables. No factors may share a table."""

    def __init__(self, network: Network, cases: Partitions) -> None:
        self._network, self._cases = network, cases
        sizes, self.shown, seen = cases.total(_summary, network)
        self.rows, self.complete_rows, self.weight = int(sizes[0]), int(sizes[1]), float(sizes[2])
        self.hidden = seen == 0
        self.is_complete = self.rows == self.complete_rows
        self._prepared: Partitions | None = None
        if not self.weight or self.hidden.all():
            raise DataError("the table has no cases to learn from, or every weight is zero")

    def under(self, network: Network) -> tuple[Floats, float]:
        """The expected count of each entry, and the sum of the cases' log totals."""
        if self._prepared is None:
            self._prepared = self._cases.mapped(_prepare, self._network)
        sums = self._prepared.total(_expect, network)
        return sums[:-1], float(sums[-1])

    @staticmethod
    def require_possible(log_likelihood: float) -> None:
        if not log_likelihood > -np.inf:
            raise DataError(
                "the model's zeros, which fitting keeps, make some cases impossible; "
                "log_likelihood(cases) shows which"
            )


def _summary(cases: Cases, network: Network) -> np.ndarray:
    complete = cases.complete_rows().sum() if cases.has_gaps() else cases.rows
    parts = np.empty(3, object)
    parts[0] = np.array([cases.rows, complete, cases.weights.sum()])
    parts[1] = table_counts(network.store, cases)
    parts[2] = (cases.states.max(1, initial=GAP) != GAP).astype(int)
    return parts


def _prepare(cases: Cases, network: Network) -> _Prepared:
    is_complete = cases.complete_rows()
    rest, _ = cases.taken(~is_complete & (cases.weights > 0)).distinct()
    batch = Batch(network, rest, COUNTS, MAX_MEMORY) if rest.rows else None
    return _Prepared(table_counts(network.store, cases.taken(is_complete)), batch)


def _expect(prepared: _Prepared, network: Network) -> Floats:
    counts = prepared.whole
    log_total = -counts[counts > 0] @ network.store.energies[counts > 0]
    if prepared.rest is not None:
        answers = prepared.rest.run(network)
        counts = counts + answers.counts
        log_total += answers.log_totals @ prepared.rest.cases.weights
    return np.append(counts, log_total)
