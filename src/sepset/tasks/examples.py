"""Small textbook models. The command takes their names in place of a file.

>>> len(ss.examples.asia().variables)
8
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.factor import Factor
from sepset.core.nodes import CPT
from sepset.models.bayes import BayesNet
from sepset.models.markov import MarkovNet

if TYPE_CHECKING:
    from sepset.models.gaussian import GaussianNet


def fuel_gauge() -> BayesNet:
    """A battery B, a fuel tank F and an unreliable gauge G (Bishop 2006, chapter 8).

    >>> ss.examples.fuel_gauge().variables
    ('B', 'F', 'G')
    """
    gauge = {
        ("flat", "empty"): [0.9, 0.1],
        ("flat", "full"): [0.8, 0.2],
        ("charged", "empty"): [0.8, 0.2],
        ("charged", "full"): [0.2, 0.8],
    }
    return BayesNet(
        [
            CPT("B", ["flat", "charged"], [0.1, 0.9]),
            CPT("F", ["empty", "full"], [0.1, 0.9]),
            CPT("G", ["empty", "full"], gauge, parents=["B", "F"]),
        ]
    )


def asia() -> BayesNet:
    """The chest clinic (Lauritzen and Spiegelhalter 1988).

    >>> ss.examples.asia().parents("dysp")
    ('bronc', 'either')
    """
    return BayesNet(
        [
            _yes_no("asia", 0.01),
            _yes_no("tub", [0.05, 0.01], "asia"),
            _yes_no("smoke", 0.5),
            _yes_no("lung", [0.1, 0.01], "smoke"),
            _yes_no("bronc", [0.6, 0.3], "smoke"),
            _yes_no("either", [[1, 1], [1, 0]], "lung", "tub"),
            _yes_no("xray", [0.98, 0.05], "either"),
            _yes_no("dysp", [[0.9, 0.8], [0.7, 0.1]], "bronc", "either"),
        ]
    )


def sprinkler() -> BayesNet:
    """Grass made wet by rain or by a sprinkler, both depending on cloud (Russell and Norvig).

    >>> ss.examples.sprinkler().variables
    ('cloudy', 'sprinkler', 'rain', 'wet')
    """
    return BayesNet(
        [
            _yes_no("cloudy", 0.5),
            _yes_no("sprinkler", [0.1, 0.5], "cloudy"),
            _yes_no("rain", [0.8, 0.2], "cloudy"),
            _yes_no("wet", [[0.99, 0.9], [0.9, 0]], "sprinkler", "rain"),
        ]
    )


def z18() -> MarkovNet:
    """The binary chain x1 - x2 - x3 whose neighbours like to differ. Its Z is 18.

    >>> round(np.exp(ss.examples.z18().log_partition()))
    18
    """
    differ = [[1, 2], [2, 1]]
    return MarkovNet(
        {"x1": [0, 1], "x2": [0, 1], "x3": [0, 1]},
        [Factor(["x1", "x2"], differ), Factor(["x2", "x3"], differ)],
    )


def unknown_mean(count: int = 10) -> "GaussianNet":
    """A standard normal mean `mu`, and `count` observations `x` of it with unit noise.

    >>> ss.examples.unknown_mean(2).shape("x")
    (2,)
    """
    from sepset.core.continuous import LinearGaussian, Plate
    from sepset.models.gaussian import GaussianNet

    return GaussianNet([LinearGaussian("mu"), Plate("N", count, [LinearGaussian("x", {"mu": 1})])])


def scene(side: int = 12, noise: float = 0.3) -> "GaussianNet":
    """An object, its position and its orientation make a noisy image of `side` x `side` pixels.

    >>> ss.examples.scene(side=8).shape("image")
    (64,)
    """
    from sepset.core.continuous import LinearGaussian
    from sepset.core.nodes import PerState
    from sepset.models.gaussian import GaussianNet

    shapes = {"L": ["x..", "x..", "xxx"], "T": ["xxx", ".x.", ".x."], "F": ["xxx", "xx.", "x.."]}
    places = range(side - 2)
    means = np.zeros((len(shapes), len(places), len(places), 4, side, side))
    for kind, row, column, turns in np.ndindex(means.shape[:4]):
        sprite = [[cell == "x" for cell in line] for line in list(shapes.values())[kind]]
        means[kind, row, column, turns, row : row + 3, column : column + 3] = np.rot90(
            sprite, turns
        )
    causes: dict[str, Any] = {
        "object": list(shapes),
        "position": [f"{row},{column}" for row in places for column in places],
        "orientation": [0, 90, 180, 270],
    }
    pictures = PerState(means.reshape(*map(len, causes.values()), side * side))
    return GaussianNet(
        [
            *(
                CPT(name, states, np.full(len(states), 1 / len(states)))
                for name, states in causes.items()
            ),
            LinearGaussian("image", None, pictures, noise**2, discrete_parents=list(causes)),
        ]
    )


BY_NAME: dict[str, Callable[[], Any]] = {
    example.__name__: example for example in (fuel_gauge, asia, sprinkler, z18, unknown_mean)
}


def _yes_no(name: str, chance_of_yes: ArrayLike, *parents: str) -> CPT:
    yes = np.asarray(chance_of_yes, float)
    return CPT(name, ["yes", "no"], np.stack([yes, (1 - yes).round(2)], axis=-1), parents)
