"""What questions about continuous and repeated variables return."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import UnknownLabelError
from sepset.core.html import table_html
from sepset.core.labels import Labels
from sepset.core.text import MOST_ROWS, bar, probability_text, table_text

if TYPE_CHECKING:
    import pandas as pd


def element_name(name: Hashable, index: tuple[int, ...]) -> Hashable:
    """The name of one copy or element, such as "x[2]" or "x[2,0]"."""
    return f"{name}[{','.join(map(str, index))}]" if index else name


class Moments:
    """A continuous variable's `mean` and `variance`: numbers, or arrays of the same shape.

    Their axes are those of its plates and then, for a vector, its own. `covariance` has the
    vector's axis twice.

    >>> model = ss.GaussianNet([ss.LinearGaussian("a"), ss.LinearGaussian("b", {"a": 1})])
    >>> model.marginals("a", {"b": 2})["a"]
    a  mean 1  sd 0.707107
    """

    def __init__(
        self,
        name: Hashable,
        mean: Any,
        variance: Any,
        covariance: Callable[[], Floats] | None = None,
    ) -> None:
        self.name, self._variance, self._covariance = name, variance, covariance
        self.mean: Any = mean if np.ndim(mean) else float(mean)

    @cached_property
    def variance(self) -> Any:
        """In the shape of `mean`.

        >>> ss.examples.unknown_mean(2).marginals()["x"].variance
        array([2., 2.])
        """
        variance = self._variance() if callable(self._variance) else self._variance
        return variance if np.ndim(variance) else float(variance)

    @property
    def sd(self) -> Any:
        """The square root of `variance`.

        >>> round(ss.examples.unknown_mean(2).marginals("mu", {"x": [1, 2]})["mu"].sd, 3)
        0.577
        """
        return self.variance**0.5

    @cached_property
    def covariance(self) -> Any:
        """Among a vector's elements; of a scalar, its variance.

        >>> vector = ss.LinearGaussian("v", variance=[[2, 1], [1, 2]])
        >>> ss.GaussianNet([vector]).marginals()["v"].covariance.round(3).tolist()
        [[2.0, 1.0], [1.0, 2.0]]
        """
        return self._covariance() if self._covariance else self.variance

    def _size(self) -> int:
        return int(np.size(self.mean))

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        means, sds = np.asarray(self.mean), np.asarray(self.sd)
        for index in np.ndindex(means.shape):
            yield (
                element_name(self.name, index),
                f"mean {means[index]:.6g}",
                f"sd {sds[index]:.6g}",
                "",
            )

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each copy and element, with the columns mean and variance.

        >>> ss.examples.unknown_mean(2).marginals()["x"].to_pandas()
              mean  variance
        x[0]   0.0       2.0
        x[1]   0.0       2.0
        """
        import pandas as pd

        index = [element_name(self.name, each) for each in np.ndindex(np.shape(self.mean))]
        return pd.DataFrame(
            {"mean": np.ravel(self.mean), "variance": np.ravel(self.variance)}, index
        )

    def __repr__(self) -> str:
        return table_text(self._rows(), self._size())

    def _repr_html_(self) -> str:
        return table_html("", self._rows(), self._size())


class DirichletMoments(Moments):
    """The moments of a Dirichlet distribution, and its `concentration`."""

    def __init__(self, name: Hashable, concentration: Floats) -> None:
        self.concentration = concentration
        total = concentration.sum(-1, keepdims=True)
        mean = concentration / total
        super().__init__(name, mean, mean * (1 - mean) / (total + 1))

    @cached_property
    def covariance(self) -> Any:
        spread = np.eye(self.mean.shape[-1]) - self.mean[..., None, :]
        return (self.mean / (self.concentration.sum(-1, keepdims=True) + 1))[..., None] * spread


class JointNormal(Moments):
    """The `mean` vector and `covariance` matrix of the scalars named in `scope`.

    >>> model = ss.GaussianNet([ss.LinearGaussian("a"), ss.LinearGaussian("b", {"a": 2})])
    >>> model.joint(["a", "b"]).covariance
    array([[1., 2.],
           [2., 5.]])
    """

    exact = True
    method = "exact"

    def __init__(self, scope: list[Hashable], mean: Floats, covariance: Floats) -> None:
        super().__init__("joint", mean, covariance.diagonal().copy())
        self.scope, self.covariance = tuple(scope), covariance

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each scalar: its mean, and then its covariance with each.

        >>> ss.examples.unknown_mean(2).joint(["mu", "x[0]"]).to_pandas()
              mean   mu  x[0]
        mu     0.0  1.0   1.0
        x[0]   0.0  1.0   2.0
        """
        import pandas as pd

        names = pd.Index(self.scope, tupleize_cols=False)
        frame = pd.DataFrame(self.covariance, names, names)
        frame.insert(0, "mean", self.mean, allow_duplicates=True)
        return frame

    def _repr_html_(self) -> str:
        return self.to_pandas()._repr_html_()  # type: ignore[operator]

    def __repr__(self) -> str:
        rows = zip(self.scope, self.mean, self.covariance[:, :8], strict=True)
        lines = ([name, *(f"{x:.6g}" for x in (mean, *row))] for name, mean, row in rows)
        return table_text([["", "mean", *self.scope[:8]], *lines], len(self.scope) + 1)


class Distributions(Mapping[Any, Any]):
    """A discrete variable's probabilities in each of its copies or steps. States are the last axis.

    >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).marginals(length=3)["state"]["a"]
    array([1.  , 0.5 , 0.25])
    """

    def __init__(self, name: Hashable, states: Labels, probs: Any) -> None:
        self.name, self._states, self._probs = name, states, probs

    @cached_property
    def probs(self) -> Floats:
        """An axis for each plate, or for the steps, and then one for the states.

        >>> chain = ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]])
        >>> chain.marginals(length=3)["state"].probs.shape
        (3, 2)
        """
        return self._probs() if callable(self._probs) else self._probs

    @property
    def states(self) -> tuple[Hashable, ...]:
        """The labels, in the order of the last axis.

        >>> chain = ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]])
        >>> chain.marginals(length=3)["state"].states
        ('a', 'b')
        """
        return self._states.values

    def __getitem__(self, state: Any) -> Any:
        chances = self.probs[..., self._states.state(state, self.name)]
        return chances if chances.ndim else float(chances)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self._states)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.probs, dtype, copy=copy)

    def _size(self) -> int:
        return self.probs.size

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for *index, state in np.ndindex(self.probs.shape):
            name, p = element_name(self.name, tuple(index)), self.probs[*index, state]
            yield "" if state else name, self.states[state], probability_text(p), bar(p)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each copy, and a column for each state.

        >>> chain = ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]])
        >>> chain.marginals(length=2)["state"].to_pandas()
        state    a    b
        0      1.0  0.0
        1      0.5  0.5
        """
        import pandas as pd

        columns = pd.Index(self.states, name=self.name, tupleize_cols=False)
        return pd.DataFrame(self.probs.reshape(-1, len(self)), columns=columns)

    def __repr__(self) -> str:
        return table_text(self._rows(), self._size())

    def _repr_html_(self) -> str:
        return table_html("", self._rows(), self._size())


class NodeMarginals(Mapping[Any, Any]):
    """`Moments` or `Distributions` for each node asked about, and how they were obtained.

    >>> ss.GaussianNet([ss.LinearGaussian("a", intercept=3, variance=4)]).marginals()
    Marginals (exact)
    a  mean 3  sd 2
    """

    def __init__(
        self,
        names: Labels,
        asked: list[int],
        make: Callable[[int], Any],
        log_evidence: Callable[[], float] | float,
        method: str = "exact",
        diagnostics: dict[str, Any] | None = None,
        converged: bool = True,
    ) -> None:
        self._names, self._make, self._log_evidence = names, make, log_evidence
        self._made: dict[int, Any] = dict.fromkeys(asked)
        self.method, self.exact = method, method == "exact"
        self.diagnostics, self.converged = diagnostics or {}, converged

    @cached_property
    def log_evidence(self) -> float:
        """ln of the evidence's probability, or of its density if it has numbers.

        >>> round(ss.examples.unknown_mean(2).marginals("mu", {"x": [1, 2]}).log_evidence, 3)
        -3.387
        """
        return self._log_evidence() if callable(self._log_evidence) else self._log_evidence

    @property
    def description(self) -> str:
        """How the result was obtained, in one line.

        >>> ss.examples.unknown_mean(2).marginals().description
        'exact'
        """
        facts = [f"{key.replace('_', ' ')} {value:,.0f}" for key, value in self.diagnostics.items()]
        return ", ".join([self.method, *facts, *["NOT converged"] * (not self.converged)])

    def __getitem__(self, name: Any) -> Any:
        if (node := self._names.variable(name)) not in self._made:
            raise UnknownLabelError(f"{name!r} is not among the variables that were asked about")
        if self._made[node] is None:
            self._made[node] = self._make(node)
        return self._made[node]

    def __iter__(self) -> Iterator[Hashable]:
        return (self._names.values[node] for node in self._made)

    def __len__(self) -> int:
        return len(self._made)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = dict(zip(self._made, map(_settled, self.values()), strict=True))
        facts = self.log_evidence, self.method, self.diagnostics, self.converged
        return NodeMarginals, (self._names, list(parts), parts.get, *facts)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each continuous scalar, and for each state of a discrete one.

        >>> ss.examples.unknown_mean(2).marginals("mu").to_pandas()
          variable  mean  variance
        0       mu   0.0       1.0
        """
        import pandas as pd

        frames = []
        for each in self.values():
            if isinstance(each, Moments):
                frames.append(each.to_pandas().reset_index(names="variable"))
            else:
                names = [element_name(each.name, i[:-1]) for i in np.ndindex(each.probs.shape)]
                states = each.states * (len(names) // len(each))
                frames.append(
                    pd.DataFrame(
                        {"variable": names, "state": states, "probability": each.probs.ravel()}
                    )
                )
        return pd.concat(frames, ignore_index=True)

    def to_text(self, most_rows: int | None = None) -> str:
        """The table that `print` shows, with all its rows unless `most_rows` is given.

        >>> print(ss.examples.unknown_mean(2).marginals("mu").to_text())
        mu  mean 0  sd 1
        """
        rows = (row for each in self.values() for row in each._rows())
        return table_text(rows, sum(each._size() for each in self.values()), most_rows)

    def __repr__(self) -> str:
        return f"Marginals ({self.description})\n{self.to_text(MOST_ROWS)}"

    def _repr_html_(self) -> str:
        rows = (row for each in self.values() for row in each._rows())
        return table_html(
            f"Marginals ({self.description})", rows, sum(each._size() for each in self.values())
        )


def _settled(result: Any) -> Any:
    """The result with nothing left to compute, so that it pickles."""
    if isinstance(result, Distributions):
        return Distributions(result.name, result._states, result.probs)
    if type(result) is not Moments:
        return result
    settled = Moments(result.name, result.mean, result.variance)
    settled.covariance = result.covariance
    return settled
