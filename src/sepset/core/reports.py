"""What a fitted model says of how it was fitted."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from sepset.core.estimate import ConvergenceWarning
from sepset.core.text import brief, counted, shown, table_text

_MOST_UNSEEN = 10


def warn_unless_converged(converged: bool, method: str) -> None:
    if not converged:
        message = f"the fit by {method} has not converged; see the model's report"
        warnings.warn(message, ConvergenceWarning, stacklevel=5)


@dataclass(frozen=True, repr=False)
class FitReport:
    """How a model was fitted; a fitted model has it as `.report`.

    `unseen` maps a variable to the settings of its parents that no row shows, whose rows come from
    the prior. `trace` is the objective, the log-likelihood plus the log prior, at each iteration.

    >>> cases = {"rain": ["no", "no", "yes"], "wet": ["no", "yes", "?"]}
    >>> ss.BayesNet.fit("rain -> wet", cases).report
    Fitted by EM to 3 rows (1 with gaps): log-likelihood -3.3..., converged after ...
    rain  no, yes
    wet   no, yes
    No row shows wet with rain=yes.
    """

    method: str
    rows: int
    complete_rows: int
    log_likelihood: float
    trace: tuple[float, ...]
    converged: bool
    states: Mapping[Hashable, tuple[Hashable, ...]] = field(default_factory=dict)
    hidden: tuple[Hashable, ...] = ()
    unseen: Mapping[Hashable, Sequence[dict[Hashable, Hashable]]] = field(default_factory=dict)

    def __repr__(self) -> str:
        gaps = self.rows - self.complete_rows
        kind = "log-pseudolikelihood" if self.method == "pseudolikelihood" else "log-likelihood"
        head = (
            f"Fitted by {self.method} to {counted(self.rows, 'row')}"
            f"{f' ({gaps:,} with gaps)' * bool(gaps)}: {kind} {self.log_likelihood:.6g}"
        )
        if len(self.trace) > 1 or not self.converged:
            outcome = "converged" if self.converged else "NOT converged"
            head += f", {outcome} after {counted(len(self.trace) - 1, 'iteration')}"
        rows = (
            (name, brief(states) + " (hidden)" * (name in self.hidden))
            for name, states in self.states.items()
        )
        lines = [head, table_text(rows, len(self.states))]
        for name, settings in list(self.unseen.items())[:_MOST_UNSEEN]:
            first = ", ".join(f"{parent}={state}" for parent, state in settings[0].items())
            more = f", or with {counted(len(settings) - 1, 'other setting')}" * (len(settings) > 1)
            lines.append(shown(f"No row shows {name} with {first}{more}."))
        if len(self.unseen) > _MOST_UNSEEN:
            lines.append(f"... and likewise for {len(self.unseen) - _MOST_UNSEEN:,} more variables")
        return "\n".join(filter(None, lines))


@dataclass(frozen=True, repr=False)
class GridReport:
    """A fitted grid's parameters, in the units of `GridMRF.ising` and `ss.denoise`.

    Neighbours that differ cost 2 `beta`, and each cell costs `field[label]`. `noise` is the share
    of wrong labels, and `eta` the trust in a label that goes with it. `trace` follows beta.

    >>> stripes = np.arange(400).reshape(20, 20) // 100 % 2
    >>> ss.GridMRF.fit(stripes).report.beta > 1
    True
    """

    beta: float
    field: tuple[float, ...]
    noise: float
    eta: float
    cells: int
    seen_cells: int
    trace: tuple[float, ...]
    converged: bool

    @property
    def h(self) -> float:
        """For two labels, the bias towards label 0.

        >>> mostly_zeros = np.random.default_rng(0).random((30, 30)) < 0.2
        >>> ss.GridMRF.fit(mostly_zeros).report.h > 0
        True
        """
        return (self.field[-1] - self.field[0]) / 2

    def __repr__(self) -> str:
        noise = f", noise {self.noise:.1%}" * bool(self.noise)
        return (
            f"Fitted to {self.seen_cells:,} of {counted(self.cells, 'cell')}: beta "
            f"{self.beta:.3g}, "
            f"field {brief([f'{each:.3g}' for each in self.field])}"
            f"{noise}{'' if self.converged else '; NOT converged'}"
        )
