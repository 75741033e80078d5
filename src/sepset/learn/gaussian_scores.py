"""Scores of Gaussian and conditional Gaussian families."""

import math
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.cases import Cases
from sepset.gaussian.cases import MixedCases
from sepset.learn.regression import sums_of
from sepset.learn.scores import Parents, Scorer, TableScorer

_LEAST_SHARE = 1e-13  # of a variance that a regression can be seen to leave
_MOST_STATES = 100_000


class GaussianScorer(Scorer):
    """For complete cases. The continuous variables come first, and then the discrete ones.

    A continuous child has a regression for each setting of its discrete parents.
    """

    def __init__(self, cases: MixedCases, sizes: Ints, score: str) -> None:
        self._cases, self._sizes, self._first = cases, sizes, cases.values.shape[1]
        self.count, self.total = self._first + len(sizes), float(cases.weights.sum())
        self.is_equivalent = not len(sizes)
        self._columns = np.ascontiguousarray(cases.values.T)
        self._overall = sums_of(self._columns[None], None, 1, cases.weights).scatters[0, 0]
        self._floors = _LEAST_SHARE * self._overall.diagonal() / self.total + 1e-300
        if len(sizes):
            states = np.ascontiguousarray(cases.states.T, np.int16)
            self._tables = TableScorer(Cases(states, cases.weights), sizes, score)
        super().__init__(score)

    def fits(
        self, child: int, parents: Parents, among: Ints | None = None
    ) -> tuple[Floats, Floats]:
        first = self._first
        fits, parameters = np.full(self.count, -np.inf), np.zeros(self.count)
        inputs = [v for v in parents if v < first]
        switches = [v - first for v in parents if v >= first]
        if child >= first:
            fits[first:], parameters[first:] = self._tables.fits(child - first, tuple(switches))
            return fits, parameters
        settings = math.prod(self._sizes[switches].tolist())
        own, fits[:first] = self._regressions(child, inputs, switches, True)
        parameters[:first], parameters[inputs] = settings, -settings
        fits[child], parameters[child] = own, settings * (len(inputs) + 2)
        for switch, size in enumerate(self._sizes.tolist()):
            others = sorted({switch}.symmetric_difference(switches))
            fits[first + switch] = self._regressions(child, inputs, others, False)[0] - own
            parameters[first + switch] = parameters[child] * (
                1 / size - 1 if switch in switches else size - 1
            )
        return fits, parameters

    def _regressions(
        self, child: int, inputs: list[int], switches: list[int], with_changes: bool
    ) -> tuple[float, Floats]:
        """The family's fit, and its change with each continuous variable added or removed."""
        barred = -np.inf, np.full(self._first, -np.inf)
        counts, scatters, places = np.array([self.total]), self._overall[None], [*inputs, child]
        if switches:
            if math.prod(self._sizes[switches].tolist()) > min(_MOST_STATES, self.total):
                return barred
            states: Any = np.ravel_multi_index(
                self._cases.states.T[switches], self._sizes[switches]
            )
            columns = self._columns if with_changes else self._columns[places]
            places = places if with_changes else list(range(len(places)))
            weights, _, scatters = sums_of(
                columns[None], states, states.max() + 1, self._cases.weights
            )
            counts, scatters = weights[weights > 0], scatters[weights > 0]
            if counts.min() <= len(places):
                return barred
        *chosen, target = places
        inverse = (
            np.linalg.pinv(
                scatters[:, chosen][:, :, chosen] / (scales := _scales(scatters, chosen)),
                hermitian=True,
            )
            / scales
            if chosen
            else np.zeros((len(counts), 0, 0))
        )
        slopes = inverse @ scatters[:, chosen]
        cross = scatters[:, target] - (scatters[:, None, target, chosen] @ slopes)[:, 0]

        def fit(squares: Floats) -> Floats:
            variances = np.maximum(squares / counts[:, None], self._floors[child])
            return -0.5 * counts @ np.log(2 * math.pi * math.e * variances)

        left = cross[:, target, None]
        own = float(fit(left)[0])
        if not with_changes:
            return own, barred[1]
        whole = scatters.diagonal(0, 1, 2)
        unexplained = whole - (scatters[:, chosen] * slopes).sum(1)
        squares = left - cross**2 / np.where(
            unexplained > _LEAST_SHARE * whole, unexplained, np.inf
        )
        squares[:, chosen] = left + slopes[:, :, target] ** 2 / np.maximum(
            inverse.diagonal(0, 1, 2), 1e-300
        )
        changes = fit(squares) - own
        if counts.min() <= len(places) + 1:  # one more input would fit exactly
            changes[np.setdiff1d(np.arange(self._first), chosen)] = -np.inf
        return own, changes


def _scales(scatters: Floats, chosen: list[int]) -> Floats:
    sds = np.sqrt(scatters[:, chosen, chosen])
    sds[sds == 0] = 1
    return sds[:, :, None] * sds[:, None, :]
