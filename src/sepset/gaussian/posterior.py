"""Exact answers on a template.

Each part of the Gaussian system gives the evidence's density for each setting of its switches.
Those tables join the discrete nodes' own as a discrete network, whose posteriors then weight the
parts' moments.
"""

from functools import cached_property

import numpy as np

from sepset.core.arrays import NO_INTS, Floats, Ints, Lists, offsets
from sepset.core.errors import ImpossibleEvidenceError
from sepset.core.evidence import Evidence
from sepset.core.labels import listed
from sepset.core.network import Network
from sepset.core.store import FactorStore
from sepset.core.variables import Variables
from sepset.exact import sums
from sepset.gaussian.findings import Given, conjugates
from sepset.gaussian.plan import NO_GROUPS, Plan, TooManySettings, groups_of, moments_in
from sepset.gaussian.solve import DENSITY, FILL, MOMENTS, PEAK
from sepset.gaussian.template import Template
from sepset.graph.reach import ancestors

_MOST_KEPT_SCALARS = 300
_MOST_KEPT_CELLS = 30_000
_ONE_CASE = np.zeros(1, np.int64)
_OUTWEIGHED = 1000.0  # in logarithms, how far a point mass is put above any density


def whole_plan(template: Template) -> Plan | None:
    """For every scalar of a small Gaussian network, whatever is seen: it beats planning afresh."""
    if "plan" not in template.cache:
        plan = None
        if not template.discretes and template.scalar_count <= _MOST_KEPT_SCALARS:
            everything = np.ones(template.scalar_count, bool)
            groups = groups_of(np.arange(template.scalar_count)[:, None])
            plan = Plan(template.system, template.order, everything, everything, groups, np.inf)
        template.cache["plan"] = plan if plan and plan.cost.cells <= _MOST_KEPT_CELLS else None
    return template.cache["plan"]


class Posterior:
    """About `members`, rows of scalars whose joint moments are wanted, and some `discretes`.

    With `peak`, the continuous variables are maximised over instead of integrated out.
    """

    def __init__(
        self,
        template: Template,
        given: Given,
        members: Ints,
        discretes: Ints,
        max_memory: float,
        peak: bool = False,
        plan: Plan | None = None,
    ) -> None:
        self.template, self.given, self.max_memory = template, given, max_memory
        self._size, self._job = members.shape[1], PEAK if peak else DENSITY
        self.conjugates = conjugates(template, given)
        if plan is not None:
            self.plan = plan
            return
        system, hidden = template.system, np.isnan(given.values)
        active = ancestors(system.families, np.append(np.flatnonzero(~hidden), members))
        free = given.states < 0 if template.discrete_count else None
        groups = NO_GROUPS if peak else groups_of(members)
        self.plan = Plan(
            system, template.order, active, hidden, groups, max_memory, template.sizes, free
        )
        self._seeds = (
            np.concatenate([discretes, system.switches.only(active).items])
            if free is not None
            else NO_INTS
        )

    def _run(self, job: int, weights: Floats | None = None) -> tuple[Floats, Ints, Floats]:
        slots, states = self.plan.slots(job == MOMENTS), self.given.states[None].copy()
        logs, masses, _ = self.plan.run(
            job, self.given.values[None], _ONE_CASE, states, weights, slots
        )
        return logs[0], masses[0], slots

    @cached_property
    def discrete(self) -> tuple[Network, Evidence, Floats, float]:
        """The network and its evidence, the handicap of each setting, and a constant in ln Z."""
        given, parts = self.given, self.plan.parts
        own = self.template.discrete_store(self.conjugates.tables)
        observed = given.states >= 0
        seeds = [self._seeds, np.flatnonzero(observed), np.array(list(given.likelihoods), np.int64)]
        needed = ancestors(own.scopes, np.concatenate(seeds))
        self._check_conjugacy(own, needed)
        logs, masses, _ = self._run(self._job)
        firsts, counts = parts.settings[:-1], np.diff(parts.settings)
        most = np.maximum.reduceat(np.where(logs > -np.inf, masses, 0), firsts).repeat(counts)
        finite = logs[np.isfinite(logs)]
        handicaps = (most - masses).clip(0) * (_OUTWEIGHED + (np.ptp(finite) if len(finite) else 0))
        is_table = parts.free.lengths() > 0
        kept = np.flatnonzero(needed)
        scopes = Lists(offsets(own.scopes.lengths()[kept]), own.scopes.gathered(kept))
        self._in_tables = is_table.repeat(counts)
        store = FactorStore(
            own.sizes,
            scopes.followed_by(Lists(offsets(parts.free.lengths()[is_table]), parts.free.items)),
            np.append(own.table_of[kept], len(own.is_energy) + np.arange(is_table.sum())),
            np.append(own.table_starts, len(own.entries) + counts[is_table].cumsum()),
            np.append(own.entries, (handicaps - logs)[self._in_tables]),
            np.append(own.is_energy, np.ones(is_table.sum(), bool)),
        )
        # A variable that is not needed has lost its table, and is held still so as to count once.
        fixed = np.flatnonzero(observed | ~needed)
        evidence = Evidence(
            store, store.starts[fixed] + given.states[fixed].clip(0), given.likelihoods
        )
        constant = float(logs[~self._in_tables].sum()) + self.conjugates.log_excess
        return Network(Variables.numbered(own.sizes), store, False), evidence, handicaps, constant

    def _check_conjugacy(self, own: FactorStore, needed: np.ndarray) -> None:
        if not self.conjugates.tables:
            return
        is_parent = np.zeros(len(needed), bool)
        is_parent[own.parents().only(needed).items] = is_parent[self.plan.parts.free.items] = True
        is_parent[list(self.given.likelihoods)] = True
        for b in self.conjugates.tables:
            if (is_parent & (self.given.states < 0))[self.template.spans[b]].any():
                raise TooManySettings(
                    f"unseen copies of {self.template.blocks[b].name!r} have children, so their "
                    "Dirichlet node ties them all together; sample with method='auto'"
                )

    def answers(self) -> tuple[Floats, Floats, Floats, float]:
        """The groups' means and covariances, the marginals by state code, and the log evidence."""
        probs, weights = np.zeros(0), None
        log_evidence = 0.0
        if self.template.discrete_count:
            network, evidence, handicaps, log_evidence = self.discrete
            try:
                probs, counts, log_total = sums.expected_counts(network, evidence, self.max_memory)
            except ImpossibleEvidenceError:
                raise self.impossible() from None
            weights = np.ones(len(handicaps))
            weights[self._in_tables] = counts[len(counts) - self._in_tables.sum() :]
            log_evidence += log_total + float(weights @ handicaps)
        logs, _, slots = self._run(MOMENTS, weights)
        if weights is None:
            log_evidence = float(logs.sum())
        if log_evidence == -np.inf:
            raise self.impossible()
        return *moments_in(slots, self._size), probs, log_evidence

    def check_possible(self) -> tuple[Network, Evidence]:
        network, evidence, _, constant = self.discrete
        if constant == -np.inf or sums.log_partition(network, evidence, self.max_memory) == -np.inf:
            raise self.impossible()
        return network, evidence

    def impossible(self) -> ImpossibleEvidenceError:
        return impossible(self.template, self.given)


def impossible(template: Template, given: Given) -> ImpossibleEvidenceError:
    seen = [b for b in template.gaussians if not np.isnan(given.values[template.spans[b]]).all()]
    seen += [b for b in template.discretes if (given.states[template.spans[b]] >= 0).any()]
    names = tuple(template.names.values[b] for b in sorted(seen))
    return ImpossibleEvidenceError(
        f"the evidence on {listed(names)} is impossible: it goes against a probability or a "
        "variance of zero",
        names,
    )


def filled(
    template: Template, given: Given, states: Ints, noise: Floats, max_memory: float
) -> Floats:
    """For each row of `states`, every scalar: its conditional mean, moved by standard `noise`."""
    hidden, system = np.isnan(given.values), template.system
    plan = Plan(system, template.order, np.ones(system.size, bool), hidden, NO_GROUPS, max_memory)
    owners = np.zeros(len(states), np.int64)
    logs, _, _ = plan.run(FILL, given.values[None], owners, states, None, noise.reshape(-1))
    if (logs == -np.inf).any():
        raise impossible(template, given)
    noise[:, ~hidden] = given.values[~hidden]
    return noise
