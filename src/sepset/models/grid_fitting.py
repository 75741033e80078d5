"""From a user's grid of labels to Ising or Potts parameters."""

import math
from numbers import Real
from typing import Any

import numpy as np

from sepset.core.arrays import Bools
from sepset.core.errors import DataError, OptionError
from sepset.core.lattice import Lattice
from sepset.core.options import check_count
from sepset.core.random import generator
from sepset.core.reports import GridReport, warn_unless_converged
from sepset.learn import noise as noise_model
from sepset.learn.potts import MOST_LABELS, estimate_potts
from sepset.models.grid_findings import Cells
from sepset.models.grid_inputs import as_numbers


def fit_grid(
    labels: Any, count: int | None, lattice: Lattice, mask: Bools | None, noise: Any, seed: Any
) -> GridReport:
    if count is None:
        values = np.ma.masked_array(as_numbers(labels, "the labels"), np.ma.getmaskarray(labels))
        shown = np.ma.masked_invalid(values if mask is None else values[mask]).compressed()
        count = max(2, int(shown.max(initial=0)) + 1)
        if (shown == -1).any() and np.isin(shown, (-1, 1)).all():
            raise DataError(
                "labels of -1 and 1 are ambiguous, since -1 marks a cell that was not seen: "
                "pass labels > 0 for spins, or else give label_count"
            )
    if check_count("label_count", count, 2) > MOST_LABELS:
        raise DataError(f"labels must be 0, 1, ... and at most {MOST_LABELS - 1}, not {count - 1}")
    if not isinstance(noise, bool) and not (
        isinstance(noise, Real) and 0 <= float(noise) < 1 - 1 / count
    ):
        raise OptionError(f"noise must be True, False or the share of wrong labels, not {noise!r}")
    cells = Cells(lattice, mask, count)
    seen = cells.read_array(labels, "the grid")
    if not (seen_cells := int((seen >= 0).sum())):
        raise DataError("no cell of the grid was seen")
    rate = None if noise is True else float(noise)
    fit = estimate_potts(seen, count, lattice, mask, rate, generator(seed))
    warn_unless_converged(fit.converged, "pseudolikelihood")
    eta = noise_model.fidelity(fit.rate, count, seen_cells) if fit.rate else math.inf
    field = tuple(fit.field.tolist())
    return GridReport(
        fit.beta, field, fit.rate, eta, cells.count, seen_cells, tuple(fit.trace), fit.converged
    )
