"""Probabilistic PCA as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sepset.core.arrays import Floats
from sepset.core.continuous import LinearGaussian, Plate
from sepset.core.errors import DataError
from sepset.core.options import check_count
from sepset.core.random import generator
from sepset.core.reports import warn_unless_converged
from sepset.learn import components
from sepset.models.fitting import schedule_of
from sepset.models.gaussian import GaussianNet


class PPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """x = W z + mean + noise, with `n_components` standard normal latents z. NaN is a gap.

    Fitting maximises the likelihood: in closed form on complete data, and by EM with gaps. It sets
    `mean_`, `loadings_` (W), `noise_variance_`, and as in PCA `components_` and
    `explained_variance_`, which divide by N and not by N - 1.

    >>> X = np.random.default_rng(0).normal(size=(2000, 3)) * [5, 1, 1]
    >>> model = ss.PPCA(1).fit(X)
    >>> round(model.noise_variance_), model.transform(X).shape
    (1, (2000, 1))
    """

    def __init__(
        self, n_components: int = 2, *, max_iterations: int = 1000, tolerance: float = 1e-9
    ) -> None:
        self.n_components, self.max_iterations, self.tolerance = (
            n_components,
            max_iterations,
            tolerance,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean, the loadings and the noise from the rows of `X`.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.mean_
        array([1.5, 1.5])
        """
        data, count = self._data(X, reset=True), check_count("n_components", self.n_components)
        if count >= min(data.shape):
            raise DataError(
                f"n_components must be below both n_samples = {len(data)} and n_features = "
                f"{data.shape[1]}, so that some noise is left, but is {count}"
            )
        mean = np.ones(len(data)) @ data / len(data)
        self.trace_: tuple[float, ...] = ()
        if np.isfinite(mean).all():
            found = components.closed_form(data, mean, count)
        else:
            _check_finite(data)
            if (is_empty := np.isnan(data).all(0)).any():
                raise DataError(f"column {is_empty.argmax()} has no values")
            fit = components.with_gaps(
                data, count, schedule_of(1, self.max_iterations, self.tolerance)
            )
            warn_unless_converged(fit.converged, "EM")
            found, self.trace_ = fit.model, tuple(fit.trace)
        self._model, axes = components.canonical(found)
        self.mean_, self.loadings_, self.noise_variance_ = self._model
        self.components_, self._n_features_out = axes.T, count
        self.explained_variance_ = np.square(self.loadings_).sum(0) + self.noise_variance_
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's posterior mean of the latents.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.transform([[3, 3]]).round(2)
        array([[1.37]])
        """
        data = self._data(X)
        weights = self.loadings_ / self.explained_variance_
        with np.errstate(invalid="ignore"):
            latents = (data - self.mean_) @ weights
        if not (is_whole := np.isfinite(latents).all(1)).all():
            latents[~is_whole] = self._posterior(data[~is_whole])[0]
        return latents

    def inverse_transform(self, Z: Any) -> Floats:
        """The mean of x for each row of latents.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.inverse_transform([[0]])
        array([[1.5, 1.5]])
        """
        check_is_fitted(self)
        return np.asarray(Z, float) @ self.loadings_.T + self.mean_

    def score_samples(self, X: Any) -> Floats:
        """The log density of what each row shows.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.score_samples([[1, 1], [1, np.nan]]).round(2)
        array([ 0.34, -1.13])
        """
        return self._posterior(self._data(X))[2]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> round(model.score([[1, 1]]), 2)
        0.34
        """
        return float(self.score_samples(X).mean())

    def impute(self, X: Any) -> Any:
        """A copy with each gap at its conditional mean. A pandas frame keeps its labels.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.impute([[2, np.nan]]).round(1)
        array([[2., 2.]])
        """
        data = self._data(X)
        filled = np.where(np.isnan(data), self.inverse_transform(self._posterior(data)[0]), data)
        return type(X)(filled, X.index, X.columns) if hasattr(X, "iloc") else filled

    def sample(self, n: int, seed: Any = None) -> Floats:
        """`n` draws of x.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.sample(5, seed=0).shape
        (5, 2)
        """
        random, n = generator(seed), check_count("n", n, 0)
        means = self.inverse_transform(random.standard_normal((n, self.n_components)))
        return means + random.normal(0, self.noise_variance_**0.5, means.shape)

    def get_covariance(self) -> Floats:
        """That of x.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.get_covariance().round(2).tolist()
        [[1.25, 1.2], [1.2, 1.16]]
        """
        check_is_fitted(self)
        return self.loadings_ @ self.loadings_.T + self.noise_variance_ * np.eye(len(self.mean_))

    def network(self, size: int | None = None) -> GaussianNet:
        """The fitted model as the nodes "z" and "x", in a plate "N" if it has a `size`.

        >>> model = ss.PPCA(1).fit([[0, 0.1], [1, 0.9], [2, 2.1], [3, 2.9]])
        >>> model.network(100).shape("x")
        (100, 2)
        """
        check_is_fitted(self)
        nodes = [
            LinearGaussian("z", intercept=np.zeros(self.n_components)),
            LinearGaussian("x", {"z": self.loadings_}, self.mean_, self.noise_variance_),
        ]
        return GaussianNet(nodes if size is None else [Plate("N", size, nodes)])

    def _data(self, X: Any, reset: bool = False) -> Floats:
        if not reset:
            check_is_fitted(self)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)

    def _posterior(self, data: Floats) -> tuple[Floats, Floats, Floats]:
        _check_finite(data)
        return components.posterior(self._model, data)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _check_finite(data: Floats) -> None:
    if (infinite := np.isinf(data)).any():
        row, column = np.argwhere(infinite)[0]
        raise DataError(f"row {row}, column {column}: the number is infinite")
