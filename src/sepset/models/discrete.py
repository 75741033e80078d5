"""The questions that every discrete model answers."""

from collections.abc import Hashable
from copy import copy
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.errors import EvidenceError, FormatError, OptionError
from sepset.core.evidence import Evidence, Findings
from sepset.core.explanation import Explanation, Minimum
from sepset.core.factor import Joint
from sepset.core.labels import listed
from sepset.core.options import MAX_MEMORY, check_choice, check_count, check_memory
from sepset.core.results import Cost, Marginals
from sepset.exact import sums
from sepset.formats import uai, write_text
from sepset.models.analyst import AnalystQuestions
from sepset.models.documents import Document
from sepset.models.sampled import SamplingQuestions
from sepset.models.scoring import ScoringQuestions
from sepset.models.structural import StructuralQuestions

if TYPE_CHECKING:
    from sepset.core.estimate import Bounds

_CANNOT_STOP = "an exact answer cannot stop early; use time_limit with method='auto'"


class DiscreteModel(
    StructuralQuestions, SamplingQuestions, ScoringQuestions, AnalystQuestions, Document
):
    """An immutable model over variables with finitely many states.

    In every question, `variables` is one name or several, and `evidence` maps names to findings.
    A finding is a state (`"empty"`), a set of allowed states (`{"low", "empty"}`), or a dict with
    a likelihood for each state (`{"empty": 0.9, "full": 0.2}`). A question whose tables do not fit
    `max_memory` bytes raises `TooLargeError`.
    """

    def marginals(
        self,
        variables: Any = None,
        evidence: Findings | None = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
        **options: Any,
    ) -> Marginals:
        """The distribution of each variable (by default, of all) given the evidence.

        `method` is "exact"; one of the approximations "bp", "gibbs", "swendsen_wang",
        "likelihood_weighting", "importance" and "mean_field"; or "auto", for an exact answer
        where one fits and otherwise the best of those. All but "exact" take the `options`
        `time_limit` (seconds), `seed`, `samples` and `damping`.

        >>> ss.examples.fuel_gauge().marginals(evidence={"G": "empty"})["F"]["empty"]
        0.257...
        """
        if method != "exact" or options:
            return self._approximate_marginals(variables, evidence, method, max_memory, options)
        if max_memory is not MAX_MEMORY:
            check_memory(max_memory)
        network, given = self._read(evidence)
        targets = None if variables is None else self._targets(variables)
        probs, log_total = sums.marginals(network, targets, given, max_memory)
        log_evidence = partial(sums.log_evidence, network, given, max_memory, log_total)
        return Marginals(network.variables, targets, probs, log_evidence)

    def _approximate_marginals(
        self,
        variables: Any,
        evidence: Findings | None,
        method: str,
        max_memory: float,
        options: dict[str, Any],
    ) -> Marginals:
        from sepset.methods import marginals
        from sepset.methods.budget import exactly
        from sepset.models.approximating import approximate_result, budget_of

        check_choice("method", method, marginals.METHODS)
        budget = budget_of(max_memory, **options)
        if method == "exact":
            if budget.deadline.is_set:
                raise OptionError(_CANNOT_STOP)
            return DiscreteModel.marginals(self, variables, evidence, max_memory=max_memory)
        network, given = self._read(evidence, exact=False)
        targets = None if variables is None else self._targets(variables)
        exact = partial(DiscreteModel.marginals, self, variables, evidence, max_memory=max_memory)
        if method == "auto" and (result := exactly(network, given, targets, budget, exact)):
            return result
        found = marginals.approximate(network, given, method, budget)
        return approximate_result(
            found, network.variables, targets, self, copy(evidence), max_memory
        )

    def log_partition_bounds(
        self,
        evidence: Findings | None = None,
        *,
        max_memory: float = MAX_MEMORY,
        time_limit: float | None = None,
        seed: Any = 0,
    ) -> "Bounds":
        """Sure bounds on `log_partition`, and an estimate. They close in as the budget grows.

        >>> bounds = ss.GridMRF(np.zeros((12, 12, 2))).log_partition_bounds(max_memory=1000)
        >>> bounds.lower < bounds.estimate < bounds.upper
        True
        """
        from sepset.methods import marginals
        from sepset.models.approximating import budget_of

        budget = budget_of(max_memory, time_limit, seed)
        return marginals.log_partition_bounds(*self._read(evidence, exact=False), budget)

    def joint(
        self, variables: Any, evidence: Findings | None = None, *, max_memory: float = MAX_MEMORY
    ) -> Joint:
        """The joint distribution of some variables, with its axes in the order given.

        >>> ss.examples.fuel_gauge().joint(["B", "F"]).probs.round(2)
        array([[0.01, 0.09],
               [0.09, 0.81]])
        """
        network, given = self._read(evidence)
        targets = self._targets(variables)
        table = sums.joint(network, targets, given, check_memory(max_memory))
        states = {self.variables[v]: network.variables.states[v] for v in targets.tolist()}
        return Joint(list(states), table, states=states)

    def log_evidence(self, evidence: Findings | None, *, max_memory: float = MAX_MEMORY) -> float:
        """ln P(evidence), which is `-inf` if the evidence is impossible.

        >>> float(np.exp(ss.examples.fuel_gauge().log_evidence({"G": "empty"})).round(3))
        0.315
        """
        return sums.log_evidence(*self._read(evidence), check_memory(max_memory))

    def log_partition(
        self, evidence: Findings | None = None, *, max_memory: float = MAX_MEMORY
    ) -> float:
        """ln of the sum of the factors' product, over the assignments that fit the evidence.

        >>> round(np.exp(ss.examples.z18().log_partition()))
        18
        """
        return sums.log_partition(*self._read(evidence), check_memory(max_memory))

    def energy(self, assignment: Findings) -> float:
        """-ln of the factors' product when every variable has the given state.

        >>> round(np.exp(-ss.examples.z18().energy({"x1": 0, "x2": 1, "x3": 0})))
        4
        """
        network, given = self._read(assignment)
        states = self._states(given, "an energy")
        if network.has_links:
            return 0.0 - sums.log_partition(network, given, MAX_MEMORY)
        return network.store.energy(states)

    def most_probable(
        self,
        variables: Any = None,
        evidence: Findings | None = None,
        *,
        method: str = "exact",
        start: Findings | None = None,
        time_limit: float | None = None,
        max_memory: float = MAX_MEMORY,
        seed: Any = 0,
    ) -> Explanation:
        """The most probable assignment to `variables` (by default, all), the rest summed out.

        `method` is "exact"; "icm" or "bp", for a local optimum; on pairs, "graphcut" (two
        states), "expansion" (metric costs), "swap" (semi-metric costs), "steps" (convex costs) or
        "trws" (any costs); or "auto", for an exact answer where one fits and otherwise the best of
        these. All but "exact" begin from `start`, if they can use one, and return the best so far
        after `time_limit` seconds.

        >>> ss.examples.sprinkler().most_probable("rain", {"wet": "yes"}).assignment
        {'rain': 'yes', 'wet': 'yes'}
        """
        from sepset.methods import most_probable
        from sepset.models.approximating import budget_of

        check_choice("method", method, most_probable.METHODS)
        if method == "exact" and time_limit is not None:
            raise OptionError(_CANNOT_STOP)
        network, given = self._read(evidence, exact=method == "exact" or variables is not None)
        targets = None if variables is None else self._targets(variables)
        first = None if start is None else self._states(self._read(start, exact=False)[1], "start")
        options = method, first, budget_of(max_memory, time_limit, seed)
        return self._explanation(most_probable.most_probable(network, targets, given, *options))

    def k_most_probable(
        self,
        k: int,
        variables: Any = None,
        evidence: Findings | None = None,
        *,
        max_memory: float = MAX_MEMORY,
    ) -> list[Explanation]:
        """The `k` most probable assignments, best first; fewer if fewer are possible.

        >>> [list(e.assignment.values()) for e in ss.examples.z18().k_most_probable(2)]
        [[0, 1, 0], [1, 0, 1]]
        """
        from sepset.methods import most_probable

        network, given = self._read(evidence)
        targets = None if variables is None else self._targets(variables)
        found = most_probable.exact(
            network, targets, given, check_count("k", k), check_memory(max_memory)
        )
        return [self._explanation(each) for each in found]

    def cost(self, variables: Any = None, evidence: Findings | None = None) -> Cost:
        """The size of the exact plan for these marginals, without running it.

        >>> ss.examples.asia().cost("xray", {"smoke": "yes"}).width
        2
        """
        network, given = self._read(evidence)
        return sums.cost(network, None if variables is None else self._targets(variables), given)

    def summary(self) -> dict[str, Any]:
        """The model's kind and size, as `sepset info` prints them.

        >>> ss.examples.z18().summary()["table_entries"]
        8
        """
        network = self._network
        return {
            "model": type(self).__name__,
            "variables": len(network.variables),
            "most_states": int(network.variables.sizes.max()),
            "factors": len(network.store),
            "table_entries": len(network.store.entries),
        }

    def load_evidence(self, path: str | PathLike[str]) -> dict[Hashable, Hashable]:
        """Read findings from a UAI `.evid` file, which numbers variables and states in order.

        >>> asia = ss.examples.asia()
        >>> asia.save_evidence("asia.evid", {"smoke": "no"})
        >>> asia.load_evidence("asia.evid")
        {'smoke': 'no'}
        """
        variables = self._network.variables
        findings = uai.read_findings(path, variables.sizes.tolist())
        return {self.variables[v]: variables.states[v].values[s] for v, s in findings.items()}

    def save_evidence(self, path: str | PathLike[str], evidence: Findings) -> None:
        """Write observed states as a UAI `.evid` file.

        >>> ss.examples.fuel_gauge().save_evidence("car.evid", {"G": "empty"})
        """
        _, given = self._read(evidence)
        if given.likelihoods:
            raise FormatError("an .evid file holds only observed states, not sets or likelihoods")
        write_text(path, uai.findings_text(given.observed()))

    def _scorer(self, max_memory: float) -> Any:
        from sepset.models.rows import DiscreteRows

        return DiscreteRows(self._network, max_memory)

    def _states(self, given: Evidence, what: str) -> Ints:
        """Each variable's observed state, which must be there."""
        variables = self._network.variables
        if len(given.codes) < len(variables):
            missing = np.setdiff1d(np.arange(len(variables)), list(given.observed()))
            names = listed([self.variables[variable] for variable in missing])
            raise EvidenceError(f"{what} needs one state for every variable, also for {names}")
        return np.sort(given.codes) - variables.starts[:-1]

    def _explanation(self, found: Minimum) -> Explanation:
        return Explanation(found, self._network.variables.assignment)
