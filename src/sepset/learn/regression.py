"""A Gaussian node's parameters from the weighted moments of its families."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.gaussian.template import GaussianBlock, Template

_COLLINEAR = 1e-13
_EXACT = 1e-26  # a residual's square, as a share of the square of the value


class Sums(NamedTuple):
    """By state of the switches and by family: the weight, means and weighted covariances."""

    weights: Floats
    means: Floats
    scatters: Floats

    def __add__(self, other: "Sums") -> "Sums":  # type: ignore[override]
        return pooled(Sums(*(np.stack(pair) for pair in zip(self, other, strict=True))))


def pooled(sums: Sums) -> Sums:
    """Over the first axis."""
    weights = sums.weights.sum(0)
    means = (sums.weights[..., None] * sums.means).sum(0) / np.where(weights, weights, 1)[..., None]
    gaps = sums.means - means
    between = sums.weights[..., None, None] * gaps[..., None] * gaps[..., None, :]
    return Sums(weights, means, (sums.scatters + between).sum(0))


def families_of(template: Template, b: int) -> Ints:
    """By copy, the equations to regress: each element's, or the last, which has all the others."""
    ids = template.ids(b)
    return ids[:, -1:] if template.blocks[b].is_correlated else ids


def state_count(template: Template, b: int) -> int:
    return math.prod(len(template.blocks[s].states) for s in template.blocks[b].switches)


def sums_of(columns: Floats, states: Ints | None, count: int, weights: Floats) -> Sums:
    """`columns` is by family, member and then case."""
    if states is None:
        total = weights.sum()
        means = columns @ weights / (total or 1)
        centred = columns - means[..., None]
        scaled = (
            centred if weights.min(initial=1) == weights.max(initial=1) == 1 else centred * weights
        )
        return Sums(np.full((1, len(columns)), total), means[None], (scaled @ centred.mT)[None])
    totals, size = np.bincount(states, weights, count).astype(float), columns.shape[1]
    means, scatters = (
        np.zeros((count, len(columns), size)),
        np.zeros((count, len(columns), size, size)),
    )
    for family, rows in enumerate(columns):
        for i, row in enumerate(rows):
            means[:, family, i] = np.bincount(states, weights * row, count) / np.where(
                totals, totals, 1
            )
        centred = rows - means[states, family].T
        for i in range(size):
            for j in range(i + 1):
                moment = np.bincount(states, weights * centred[i] * centred[j], count)
                scatters[:, family, i, j] = scatters[:, family, j, i] = moment
    return Sums(totals[:, None].repeat(len(columns), 1), means, scatters)


class Regression(NamedTuple):
    """By state and family. The last members of a family are regressed on the others."""

    intercepts: Floats
    slopes: Floats
    noises: Floats  # covariance matrices

    def residuals(self, columns: Floats, states: Ints | None) -> Floats:
        """`columns`, with what this explains taken off the last members."""
        size, own = self.slopes.shape[-1], 0 if states is None else states
        result = columns.copy()
        result[:, size:] -= np.moveaxis(
            self.intercepts[own].reshape(-1, *self.intercepts.shape[1:]), 0, -1
        )
        slopes = self.slopes[own].reshape(-1, *self.slopes.shape[1:])
        result[:, size:] -= np.einsum(
            "...fts,fs...->ft...", slopes if states is not None else slopes[0], columns[:, :size]
        )
        return result

    def corrected(self, change: "Regression") -> "Regression":
        return Regression(
            self.intercepts + change.intercepts, self.slopes + change.slopes, change.noises
        )


def regress(sums: Sums, targets: int) -> Regression:
    """Maximum likelihood. A state with too few cases to show its noise takes that of all states."""
    size = sums.means.shape[-1] - targets
    inputs, cross = sums.scatters[..., :size, :size], sums.scatters[..., size:, :size]
    squares = inputs.diagonal(0, -2, -1)
    varies = squares > _EXACT * sums.weights[..., None] * sums.means[..., :size] ** 2
    scales = (varies / np.sqrt(np.where(varies, squares, 1)))[..., None, :]
    slopes = cross * scales
    if size > 1:
        values, vectors = np.linalg.eigh(inputs * scales * scales.mT)
        inverses = (values > _COLLINEAR) / np.maximum(values, _COLLINEAR)
        slopes = (slopes @ vectors * inverses[..., None, :]) @ vectors.mT
    slopes *= scales
    intercepts = sums.means[..., size:] - (slopes @ sums.means[..., :size, None])[..., 0]
    weights = sums.weights[..., None, None]
    noises = (sums.scatters[..., size:, size:] - slopes @ cross.mT) / np.where(weights, weights, 1)
    found = Regression(intercepts, slopes, noises)
    if len(weights) > 1 and (is_scant := sums.weights <= size + 1).any():
        overall = regress(Sums(*(each[None] for each in pooled(sums))), targets)
        for own, shared in zip(found, overall, strict=True):
            own[is_scant] = np.broadcast_to(shared, own.shape)[is_scant]
    return found


def with_parameters(block: GaussianBlock, found: Regression, means: Floats) -> GaussianBlock:
    """The noise keeps its form: one variance, a diagonal or a full covariance."""
    states = len(found.slopes)
    slopes = found.slopes.reshape(1, states, block.width, -1)
    coefficients, first = [], 0
    for old, matrix in zip(block.coefficients, block.matrices(), strict=True):
        part = slopes[..., first : (first := first + matrix.shape[3])]
        coefficients.append(part[..., 0] if old.ndim == 3 and not block.is_correlated else part)
    if block.is_correlated:
        values, vectors = np.linalg.eigh(noise := (found.noises + found.noises.mT)[None, :, 0] / 2)
        variance = (
            noise if values.min() >= 0 else vectors * values.clip(0)[..., None, :] @ vectors.mT
        )
    else:
        variance = found.noises.reshape(1, states, block.width)
        variance = variance * (variance > _EXACT * means[..., -1] ** 2)
        if block.variance.shape[2] == 1 < block.width:
            variance = variance.mean(2, keepdims=True)
    intercept = found.intercepts.reshape(1, states, block.width)
    return replace(block, intercept=intercept, coefficients=tuple(coefficients), variance=variance)
