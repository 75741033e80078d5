"""What approximate methods return, and the results that show it to the user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sepset.core.arrays import Floats, Ints
from sepset.core.results import Marginals
from sepset.core.variables import Variables


class ConvergenceWarning(UserWarning):
    """An approximate method's own diagnostics say that its answer should not be trusted.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=ss.ConvergenceWarning):
    ...     ss.examples.asia().marginals(method="gibbs", samples=40).converged
    True
    """


@dataclass
class Estimate:
    """Marginals by state code, with their standard errors if they were sampled."""

    method: str
    probs: Floats
    converged: bool
    diagnostics: dict[str, Any]
    errors: Floats | None = None
    log_z: float | None = None

    @property
    def facts(self) -> str:
        """The diagnostics in one line."""
        facts = self.diagnostics.copy()
        if self.errors is not None:
            facts["largest_standard_error"] = float(self.errors.max())
        return ", ".join(
            f"{name.replace('_', ' ')} {value:{',' if isinstance(value, int) else '.5g'}}"
            for name, value in facts.items()
        )


class ApproximateMarginals(Marginals):
    """Marginals that say how far to trust them: `converged`, `diagnostics`, `standard_errors`.

    >>> result = ss.examples.asia().marginals(method="likelihood_weighting", samples=10_000)
    >>> result.exact, result.converged, round(result.diagnostics["effective_samples"])
    (False, True, 10000)
    """

    exact = False

    def __init__(
        self,
        variables: Variables,
        chosen: Ints | None,
        estimate: Estimate,
        log_evidence: Callable[[], float],
    ) -> None:
        super().__init__(variables, chosen, estimate.probs, log_evidence)
        self._errors, self._facts = estimate.errors, estimate.facts
        self.method = estimate.method
        self.converged = estimate.converged
        self.diagnostics = estimate.diagnostics

    @property
    def standard_errors(self) -> Floats | None:
        """Shaped like `probs`; None for a method that does not sample.

        >>> asia = ss.examples.asia()
        >>> result = asia.marginals("smoke", method="likelihood_weighting", samples=100)
        >>> result.standard_errors.round(2)
        array([0.05, 0.05])
        """
        return None if self._errors is None else self._selected(self._errors)

    @property
    def description(self) -> str:
        """How the result was obtained, with its diagnostics.

        >>> ss.examples.z18().marginals(method="bp").description[:10]
        'bp: sweeps'
        """
        return f"{self.method}{'' if self.converged else ', NOT CONVERGED'}: {self._facts}"


@dataclass(frozen=True)
class Bounds:
    """Sure bounds on ln Z, and the best `estimate` between them. All three are equal if `exact`.

    >>> bounds = ss.examples.z18().log_partition_bounds()
    >>> bounds.exact, round(np.exp(bounds.estimate))
    (True, 18)
    """

    lower: float
    upper: float
    estimate: float
    exact: bool = False
