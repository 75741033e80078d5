"""Leaves of a hidden Markov model: what each step shows, given the state of its parents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import ModelError
from sepset.core.normals import Distributions, Moments
from sepset.gaussian.template import DiscreteBlock, GaussianBlock
from sepset.gaussian.triangle import LOG_TAU


class DiscreteEmission:
    """`table` has a row for each setting of the parents, and `seen` has -1 for a gap."""

    def __init__(self, block: DiscreteBlock, table: Floats, seen: Ints) -> None:
        self.block, self.table, self.seen = block, table, seen

    def logs(self) -> tuple[Floats, Ints]:
        """Rows by setting, and the row of each step; the last is for gaps."""
        with np.errstate(divide="ignore"):
            return np.vstack([np.log(self.table.T), np.zeros(len(self.table))]), self.seen

    def result(self, name: Any, shares: Any) -> Distributions:
        """`shares()` gives the posterior of the settings at each step."""

        def probs() -> Floats:
            if (is_seen := self.seen >= 0).all():
                return np.eye(self.table.shape[1])[self.seen]
            is_own = self.table.shape[0] == self.table.shape[1] and np.array_equal(
                self.table, np.eye(len(self.table))
            )
            found = shares() if is_own else shares() @ self.table
            found[is_seen] = np.eye(self.table.shape[1])[self.seen[is_seen]]
            return found

        return Distributions(name, self.block.states, probs)

    def counts(self, shares: Floats) -> Floats:
        size = self.table.shape[1]
        return np.array([np.bincount(self.seen + 1, each, size + 1)[1:] for each in shares.T])

    def drawn(self, settings: Ints, random: "np.random.Generator") -> Ints:
        totals = self.table.cumsum(1)
        chances, found = (
            random.random(len(settings)) * totals[settings, -1],
            np.zeros_like(settings),
        )
        for column in totals.T[:-1]:
            found += column[settings] <= chances
        return np.where(self.seen >= 0, self.seen, found)


class GaussianEmission:
    """`seen` has a row for each step, with NaN for a gap."""

    def __init__(self, block: GaussianBlock, count: int, seen: Floats) -> None:
        self.block, self.seen, size = block, seen, block.width
        self.means = np.broadcast_to(block.intercept[0], (count, size))
        spread = (
            block.variance[0]
            if block.is_correlated
            else block.variance[0, ..., None] * np.eye(size)
        )
        self.covariances = np.broadcast_to(spread, (count, size, size))
        self._patterns: list[tuple[Any, Any]] = [(slice(None), np.ones(size, bool))]
        if (gaps := np.isnan(seen)).any():
            packed = np.ascontiguousarray(np.packbits(gaps, 1))
            _, kinds = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)
            order = kinds.argsort(kind="stable")
            groups = np.split(order, np.bincount(kinds).cumsum()[:-1])
            self._patterns = [(steps, ~gaps[steps[0]]) for steps in groups]

    def _pieces(self) -> Iterator[tuple[Any, Any, int, Floats, float, Floats, Floats]]:
        """One for each pattern of gaps and each setting.

        It has the steps, what they show and the setting; those values whitened, and ln of that
        scale; and the gaps' slopes on them and remaining covariance.
        """
        for steps, shown in self._patterns:
            values = np.ascontiguousarray(self.seen[steps][:, shown].T)
            for setting, (mean, covariance) in enumerate(
                zip(self.means, self.covariances, strict=True)
            ):
                try:
                    root = np.linalg.cholesky(covariance[shown][:, shown])
                except np.linalg.LinAlgError:
                    raise ModelError(
                        f"{self.block.name!r} has a variance of zero, which a chain's steps cannot "
                        "weigh; ask its unrolled network"
                    ) from None
                unmix, centred = np.linalg.inv(root), values - mean[shown, None]
                white = centred * unmix if len(unmix) == 1 else unmix @ centred
                slopes = covariance[~shown][:, shown] @ unmix.T
                rest = covariance[~shown][:, ~shown] - slopes @ slopes.T
                yield (
                    steps,
                    shown,
                    setting,
                    white,
                    float(np.log(root.diagonal()).sum()),
                    slopes,
                    rest,
                )

    def completions(self) -> Iterator[tuple[Any, int, Floats, Floats]]:
        """Steps, a setting, their values with the gaps at their means, and the gaps' covariance."""
        for steps, shown, setting, white, _, slopes, rest in self._pieces():
            values, covariance = self.seen[steps].copy(), np.zeros((len(shown), len(shown)))
            values[:, ~shown] = self.means[setting, ~shown] + (slopes @ white).T
            covariance[np.ix_(~shown, ~shown)] = rest
            yield steps, setting, values, covariance

    def logs(self) -> tuple[Floats, Ints]:
        logs = np.empty((len(self.means), len(self.seen)))
        for steps, _, setting, white, log_scale, _, _ in self._pieces():
            squares = np.einsum("it,it->t", white, white)
            logs[setting, steps] = -0.5 * squares - (log_scale + len(white) * LOG_TAU / 2)
        return logs.T, np.arange(len(self.seen))

    def result(self, name: Any, shares: Any) -> Moments:
        shape, means = (len(self.seen), *self.block.event), self.seen
        if has_gaps := np.isnan(self.seen).any():
            means, weights = np.zeros(self.seen.shape), shares()
            for steps, setting, values, _ in self.completions():
                means[steps] += weights[steps, setting, None] * values
            means = np.where(np.isnan(self.seen), means, self.seen)

        def covariance() -> Floats:
            total = np.zeros((*self.seen.shape, self.block.width))
            for steps, setting, values, rest in self.completions() if has_gaps else ():
                gaps = values - means[steps]
                total[steps] += weights[steps, setting, None, None] * (
                    rest + gaps[:, None] * gaps[..., None]
                )
            return total

        def variance() -> Floats:
            return covariance().diagonal(0, 1, 2).reshape(shape) if has_gaps else np.zeros(shape)

        return Moments(
            name, means.reshape(shape), variance, covariance if self.block.event else None
        )

    def drawn(self, settings: Ints, random: "np.random.Generator") -> Floats:
        found = self.seen.copy()
        for steps, setting, values, covariance in self.completions():
            own = settings[steps] == setting
            noise = random.multivariate_normal(
                np.zeros(len(covariance)), covariance, own.sum(), "ignore", method="eigh"
            )
            found[np.arange(len(found))[steps][own]] = values[own] + noise * (
                covariance.diagonal() > 0
            )
        return found
