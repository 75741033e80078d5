"""Probabilistic principal components (Tipping and Bishop, 1999): in closed form, or by EM."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from sepset.core.arrays import Floats
from sepset.learn.mixtures import MixedFit, climb
from sepset.learn.parameters import Schedule

_LEAST_NOISE = 1e-28  # as a share of the mean variance
_CANCELLED = 1e-6
_CHUNK_CELLS = 1 << 18


class Components(NamedTuple):
    """x = loadings z + mean + noise, where z is standard normal."""

    mean: Floats
    loadings: Floats
    noise: float


def closed_form(data: Floats, mean: Floats, count: int) -> Components:
    rows, size = data.shape
    values, vectors, total = _leading(data, mean, count)
    rest = total - float(values.sum())
    if rest < _CANCELLED * total:
        centred = data - mean
        rest = float(np.square(centred - centred @ vectors @ vectors.T).sum() / rows)
    noise = max(rest / (size - count), _LEAST_NOISE * (total / size or 1))
    return Components(mean, vectors * np.sqrt(np.maximum(values - noise, 0)), float(noise))


def _leading(data: Floats, mean: Floats, count: int) -> tuple[Floats, Floats, float]:
    """The covariance's largest eigenvalues, their vectors, and its trace."""
    rows, size = data.shape
    is_tall, side = rows >= size, min(rows, size)
    is_small_offset = is_tall and (mean**2 <= 100 * data[:: 1 + rows // 100].var(0)).all()
    centred = data if is_small_offset else data - mean
    if side > 400 * count:  # a few passes over the data then cost less than all its products
        centred = data - mean if is_small_offset else centred
        tall = centred if is_tall else centred.T
        products = LinearOperator((side, side), lambda v: tall.T @ (tall @ v) / rows, dtype=float)
        total = float(np.vdot(centred, centred) / rows)
    else:
        products = (centred.T @ centred if is_tall else centred @ centred.T) / rows
        products -= np.outer(mean, mean) if is_small_offset else 0
        total = float(products.trace())
    if side > max(200, 10 * count) and total:
        values, vectors = eigsh(
            products, count, which="LA", v0=np.random.default_rng(0).normal(size=side), tol=1e-12
        )
    else:
        values, vectors = linalg.eigh(
            products, subset_by_index=[side - count, side - 1], check_finite=False
        )
    vectors = vectors[:, ::-1] if is_tall else np.linalg.qr(centred.T @ vectors[:, ::-1])[0]
    return values[::-1].clip(0), vectors, total


def canonical(found: Components) -> tuple[Components, Floats]:
    """With orthogonal loadings, longest first, whose largest entries are above 0; and the axes."""
    axes, lengths, _ = np.linalg.svd(found.loadings, full_matrices=False)
    axes *= np.sign(axes[np.abs(axes).argmax(0), np.arange(len(lengths))])
    return found._replace(loadings=axes * lengths), axes


def posterior(model: Components, data: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's latent mean, its covariance (shared, if there are no gaps) and log density."""
    loadings, noise = model.loadings, model.noise
    size, count = loadings.shape
    centred, shown = data - model.mean, np.array([size])
    if has_gaps := bool(np.isnan(centred.sum())):
        is_shown = ~np.isnan(centred)
        centred[~is_shown], shown = 0, is_shown.sum(1)
        pairs = (loadings[:, :, None] * loadings[:, None]).reshape(size, -1)
        grams = (is_shown.astype(float) @ pairs).reshape(-1, count, count)
    else:
        grams = (loadings.T @ loadings)[None]
    precisions = grams / noise + np.eye(count)
    covariances = np.linalg.inv(precisions)
    pulls = centred @ loadings / noise
    latents = (covariances @ pulls[..., None])[..., 0] if has_gaps else pulls @ covariances[0]
    # As a sum of squares, which keeps its digits when the noise is tiny.
    centred -= latents @ loadings.T * is_shown if has_gaps else latents @ loadings.T
    squares = np.einsum("ij,ij->i", centred, centred) / noise + np.einsum(
        "ij,ij->i", latents, latents
    )
    logs = shown * math.log(2 * math.pi * noise) + np.linalg.slogdet(precisions)[1] + squares
    return latents, covariances, -0.5 * logs


def with_gaps(data: Floats, count: int, schedule: Schedule) -> MixedFit:
    """EM over the latents, whose mean and covariance are freed and folded back, for speed."""
    is_shown, size = ~np.isnan(data), data.shape[1]
    centre = np.nanmean(data, 0)
    centred = data - centre
    zeroed, shown = np.where(is_shown, centred, 0), is_shown.astype(float)
    least = _LEAST_NOISE * (float(np.vdot(zeroed, zeroed)) / zeroed.size or 1)
    step = 1 + _CHUNK_CELLS // (count + 1) ** 2

    def expect(model: Components) -> tuple[tuple[Floats, ...], float, float]:
        latents, total = np.ones((len(data), count + 1)), 0.0
        spreads, moments = np.zeros((2, size + 1, count + 1, count + 1))
        for rows in (slice(first, first + step) for first in range(0, len(data), step)):
            latents[rows, :count], covariances, logs = posterior(model, centred[rows])
            masks = np.vstack([shown[rows].T, np.ones(len(logs))])
            covariances = np.broadcast_to(covariances, (len(logs), count, count))
            spreads[:, :count, :count] += np.tensordot(masks, covariances, 1)
            moments += np.tensordot(masks, latents[rows, :, None] * latents[rows, None], 1)
            total += float(logs.sum())
        return (latents, spreads, moments + spreads), total, 0.0

    def maximize(_: Components, found: tuple[Floats, ...]) -> Components:
        latents, spreads, moments = found
        slopes = np.linalg.solve(moments[:size], (zeroed.T @ latents)[..., None])[..., 0]
        misses = (zeroed - latents @ slopes.T) * shown
        squares = np.vdot(misses, misses) + np.einsum("di,dij,dj->", slopes, spreads[:size], slopes)
        overall = moments[size] / len(data)
        shift, loadings = overall[count, :count], slopes[:, :count]
        root = np.linalg.cholesky(overall[:count, :count] - np.outer(shift, shift))
        return Components(
            slopes[:, count] + loadings @ shift,
            loadings @ root,
            max(float(squares / shown.sum()), least),
        )

    fit = climb(closed_form(zeroed, np.zeros(size), count), expect, maximize, schedule, len(data))
    fit.model = fit.model._replace(mean=fit.model.mean + centre)
    return fit
