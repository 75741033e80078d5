"""From a question's options to a budget, and from a method's findings to results."""

from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from sepset.core.arrays import Ints
from sepset.core.deadline import Deadline
from sepset.core.errors import OptionError
from sepset.core.estimate import ApproximateMarginals, Estimate
from sepset.core.options import check_count, check_memory
from sepset.core.variables import Variables
from sepset.methods import marginals
from sepset.methods.budget import Budget

if TYPE_CHECKING:
    import pandas as pd


def budget_of(
    max_memory: float,
    time_limit: float | None = None,
    seed: Any = 0,
    samples: int | None = None,
    damping: float | None = None,
) -> Budget:
    if damping is not None and not (isinstance(damping, Real) and 0 <= damping < 1):
        raise OptionError(f"damping must be from 0 to below 1, not {damping!r}")
    count = None if samples is None else check_count("samples", samples)
    share = None if damping is None else float(damping)
    return Budget(check_memory(max_memory), Deadline(time_limit), seed, count, share)


def approximate_result(
    found: Estimate,
    variables: Variables,
    targets: Ints | None,
    model: Any,
    findings: Any,
    max_memory: float,
) -> ApproximateMarginals:
    marginals.warn_if_unconverged(found)
    log_evidence = partial(_log_evidence, model, findings, found.log_z, max_memory)
    return ApproximateMarginals(variables, targets, found, log_evidence)


def _log_evidence(model: Any, findings: Any, log_z: float | None, max_memory: float) -> float:
    """An estimate, from the method's own ln Z where the model's is known to be 0."""
    if findings is None or not len(findings):
        return 0.0
    if log_z is None or not model._network.directed:
        log_z = model.log_partition_bounds(findings, max_memory=max_memory).estimate
    return log_z - model.log_partition_bounds(max_memory=max_memory).estimate


class Frames:
    """Turns drawn states into frames of categoricals."""

    def __init__(self, variables: Variables, method: str) -> None:
        from sepset.cases.coding import categories

        self._names, self._method = variables.names.values, method
        types = {states: categories(states) for states in set(variables.states)}
        self._types = [types[states] for states in variables.states]

    def of(self, states: NDArray[Any], first: int) -> "pd.DataFrame":
        import pandas as pd

        columns = {
            number: pd.Categorical.from_codes(codes, dtype=kind, validate=False)
            for number, (codes, kind) in enumerate(zip(states, self._types, strict=False))
        }
        frame = pd.DataFrame(columns, pd.RangeIndex(first, first + states.shape[1]), copy=False)
        frame.columns = pd.Index(self._names, tupleize_cols=False)
        frame.attrs["method"] = self._method
        return frame
