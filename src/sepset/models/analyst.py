"""The questions that an analyst asks about one target of a discrete model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core.errors import EvidenceError
from sepset.core.evidence import Evidence, Findings
from sepset.core.network import Network
from sepset.core.options import MAX_MEMORY, check_memory
from sepset.models.base import ModelBase

if TYPE_CHECKING:
    import pandas as pd

_CONFLICTING = np.log(2)


class AnalystQuestions(ModelBase):
    def next_observation(
        self,
        target: Any,
        evidence: Findings | None = None,
        *,
        among: Any = None,
        max_memory: float = MAX_MEMORY,
    ) -> "pd.DataFrame":
        """The unobserved variables, or those `among`, ranked by what they would tell of `target`.

        `information` is the mutual information given the evidence, in nats, and `share` is the part
        of the target's entropy that it would remove.

        >>> asia = ss.examples.asia()
        >>> asia.next_observation("lung", {"dysp": "yes"}, among=["xray", "smoke"]).round(2)
                  information  share
        variable
        xray             0.21   0.63
        smoke            0.02   0.07
        """
        import pandas as pd

        from sepset.analysis.findings import informations

        network, given, number = self._about(target, evidence)
        pool = np.arange(len(network.variables)) if among is None else self._targets(among)
        candidates = pool[~np.isin(pool, [number, *given.observed()])]
        found, entropy = informations(network, number, candidates, given, check_memory(max_memory))
        order = np.argsort(-found.round(12), kind="stable")
        index = pd.Index(
            [self.variables[v] for v in candidates[order]], name="variable", tupleize_cols=False
        )
        return pd.DataFrame(
            {"information": found[order], "share": found[order] / (entropy or 1)}, index
        )

    def finding_effects(
        self, target: Any, evidence: Findings, state: Any = None, *, max_memory: float = MAX_MEMORY
    ) -> "pd.DataFrame":
        """What each finding does to the chance of the target's `state`, by default its likeliest.

        `without` is that chance given the other findings, and `effect` what this one adds.
        `conflict` is ln of how much less likely the others make the finding, and `conflicting`
        marks where that is over ln 2. `.attrs` has the `state` and its `probability`.

        >>> effects = ss.examples.asia().finding_effects("lung", {"smoke": "yes", "xray": "yes"})
        >>> effects["effect"].round(2).to_dict()
        {'xray': 0.55, 'smoke': 0.16}
        """
        import pandas as pd

        from sepset.analysis.findings import effects, posterior

        network, given, number = self._about(target, evidence)
        chances, states = (
            posterior(network, number, given, check_memory(max_memory)),
            network.variables.states[number],
        )
        chosen = int(chances.round(11).argmax()) if state is None else states.state(state, target)
        found, variables = effects(network, number, given, max_memory), given.variables().tolist()
        columns = {
            "finding": [given.describe(network.variables, v) for v in variables],
            "without": found.without[:, chosen],
            "effect": chances[chosen] - found.without[:, chosen],
            "conflict": found.conflicts,
            "conflicting": found.conflicts > _CONFLICTING,
        }
        index = pd.Index(
            [self.variables[v] for v in variables], name="variable", tupleize_cols=False
        )
        frame = pd.DataFrame(columns, index).sort_values(
            "effect", key=lambda e: -e.abs().round(12), kind="stable"
        )
        frame.attrs = {"state": states.values[chosen], "probability": float(chances[chosen])}
        return frame

    def _about(self, target: Any, evidence: Findings | None) -> tuple[Network, Evidence, int]:
        network, given = self._read(evidence)
        number = network.variables.names.variable(target)
        if number in given.observed():
            raise EvidenceError(
                f"the target {target!r} is observed, so nothing else can tell of it"
            )
        return network, given, number
