"""De-noise binary images, label maps and grey images with a grid field."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sepset.core import progress
from sepset.core.deadline import Deadline
from sepset.core.errors import OptionError
from sepset.core.field import Labelling
from sepset.core.options import check_choice
from sepset.learn import noise
from sepset.methods.labelling import METHODS
from sepset.models.grid import GridMRF
from sepset.models.grid_inputs import as_finite
from sepset.tasks.pixels import KINDS, Pixels

_PULL = 2.3  # beta times the neighbours, where all fine detail is noise; tuned on photographs
_FEWEST_OUTLIERS = 0.002
_KNEE = 0.55  # of the pull: removes specks of up to three cells, but keeps thin lines
_LEAST_SIGMA = 0.05


@dataclass(frozen=True, eq=False)
class Denoised:
    """A cleaned `image`, and the parameters that gave it.

    `noise` is the estimated share of wrong cells or, for the `kind` "grey", the noise's standard
    deviation in the image's units.

    >>> ss.denoise_report([0, 0, 1, 0, 0], beta=1, eta=1).changed
    0.2
    """

    image: NDArray[Any]
    kind: str
    method: str
    noise: float
    beta: float
    eta: float
    h: float
    changed: float  # the share of cells that differ from the input
    converged: bool
    colour: bool = False  # whether the last axis was taken as colour

    def probabilities(self, image: ArrayLike) -> NDArray[Any]:
        """For the binary `image` that was cleaned, each pixel's chance of the higher value.

        >>> noisy = [0, 0, 1, 0, 0]
        >>> ss.denoise_report(noisy, beta=1, eta=1).probabilities(noisy).round(2)
        array([0.04, 0.04, 0.18, 0.04, 0.04])
        """
        if self.kind != "binary":
            raise OptionError(f"probabilities are for binary images, not for {self.kind!r}")
        bits = Pixels(image, "binary", self.colour).planes[0] > 0
        return GridMRF.ising(bits, self.h, self.beta, self.eta).marginals(method="bp").probs[..., 1]

    def __str__(self) -> str:
        level = f"sd {self.noise:.3g}" if self.kind == "grey" else f"{self.noise:.1%}"
        return (
            f"{self.kind}: noise {level}, beta {self.beta:.3g}, eta {self.eta:.3g}, "
            f"h {self.h:.3g}; {self.method} changed {self.changed:.2%} of the pixels"
            f"{'' if self.converged else ' before the time limit'}"
        )


def denoise(image: ArrayLike, **options: Any) -> NDArray[Any]:
    """A cleaned copy of `image`, of the same shape and type. The options are `denoise_report`'s.

    >>> ss.denoise([[0, 0, 0], [0, 255, 0], [0, 0, 0]], beta=1, eta=2.1).max()
    np.int64(0)
    """
    return denoise_report(image, **options).image


def denoise_report(
    image: ArrayLike,
    *,
    method: str = "auto",
    beta: float | None = None,
    eta: float | None = None,
    h: float = 0.0,
    kind: str = "auto",
    colour: bool | None = None,
    time_limit: float | None = None,
) -> Denoised:
    """De-noise an array of 1 to 3 dimensions, and say how.

    `beta` is how much neighbours like to agree, `eta` how much a pixel trusts its own value, and
    `h` a bias towards the lower of two values. Those not given are estimated. `kind` is "binary",
    "labels" or "grey", and by default is judged from the values. A last axis of 3 or 4 in a 3-D
    array holds `colour`, unless that is set to False.

    >>> image = np.zeros((60, 60), bool)
    >>> image[20:40] = True
    >>> noisy = image ^ (np.random.default_rng(0).random(image.shape) < 0.1)
    >>> report = ss.denoise_report(noisy)
    >>> round(report.noise, 1), bool((report.image == image).mean() > 0.99)
    (0.1, True)
    """
    check_choice("method", method, ("auto", *METHODS))
    check_choice("kind", kind, ("auto", *KINDS))
    for name, value in {"beta": beta, "eta": eta}.items():
        if value is not None and as_finite(value, name) < 0:
            raise OptionError(f"{name} must not be negative, but is {value}")
    deadline = Deadline(time_limit)
    pixels = Pixels(image, kind, colour)
    if as_finite(h, "h") and pixels.kind != "binary":
        raise OptionError(f"h is for binary images, but this one is taken as {pixels.kind!r}")
    clean = _clean_grey if pixels.kind == "grey" else _clean_labels
    runs = [clean(plane, pixels.count, method, beta, eta, h, deadline) for plane in pixels.planes]
    result = pixels.restored([run.image for run in runs])
    changed = np.mean([run.image != plane for run, plane in zip(runs, pixels.planes, strict=True)])
    level, beta, eta = np.mean([(run.noise, run.beta, run.eta) for run in runs], axis=0).tolist()
    converged = all(run.converged for run in runs)
    return Denoised(
        result,
        pixels.kind,
        runs[0].method,
        level * pixels.unit,
        beta,
        eta,
        h,
        float(changed),
        converged,
        pixels.colour,
    )


def _clean_labels(
    labels: Labelling,
    count: int,
    method: str,
    beta: float | None,
    eta: float | None,
    h: float,
    deadline: Deadline,
) -> Denoised:
    """The Ising model, or for more labels the Potts model that it is a case of."""
    differ = 2 * (1 - np.eye(count))
    if method == "auto":
        method = "graphcut" if count == 2 else "expansion"

    def solve(noisy: Labelling, beta: float, eta: float, h: float = 0.0) -> Any:
        model = GridMRF.from_observations(
            noisy, eta * differ + 2 * h * np.arange(count), differ, beta
        )
        return model.most_probable(method=method, time_limit=max(0.0, deadline.seconds_left))

    rate = noise.flip_rate(labels, count)
    if beta is None or eta is None:
        with progress.listening(None):
            ratio = noise.best_ratio(
                labels, count, rate, lambda noisy, ratio: solve(noisy, 1, ratio).assignment
            )
        if eta is None:
            eta = noise.fidelity(rate, count, labels.size) if beta is None else beta * ratio or 1.0
        beta = eta / ratio if beta is None else beta
    found = solve(labels, beta, eta, h)
    return Denoised(found.assignment, "", method, rate, beta, eta, h, 0, found.converged)


def _clean_grey(
    levels: Labelling,
    count: int,
    method: str,
    beta: float | None,
    eta: float | None,
    h: float,
    deadline: Deadline,
) -> Denoised:
    """Total variation, with a data term that stops growing faster where there are outliers.

    In units of the noise's sigma, the energy is eta Σ r(x_i - y_i) + beta Σ |x_i - x_j|, where
    r(d) is d² / 2 or Huber's function.
    """
    sigma, share, outliers = noise.grey_noise(levels)
    has_specks = outliers >= _FEWEST_OUTLIERS
    pull = _PULL * (1.0 if has_specks else share)
    eta = 1.0 if eta is None else eta
    beta = pull / noise.neighbour_count(levels) if beta is None else beta
    gaps = np.abs(np.arange(count)[:, None] - np.arange(count)) / max(sigma, _LEAST_SIGMA)
    knee = np.minimum(gaps, _KNEE * _PULL) if has_specks else gaps
    model = GridMRF.from_observations(levels, eta * knee * (gaps - knee / 2), gaps, beta)
    method = "steps" if method == "auto" else method
    found = model.most_probable(
        method=method, start=levels, time_limit=max(0.0, deadline.seconds_left)
    )
    return Denoised(found.assignment, "", method, sigma, beta, eta, h, 0, found.converged)
