"""Networks with Gaussian nodes, discrete nodes and plates."""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from sepset.core.arrays import NO_INTS, Lists, check_table_size
from sepset.core.errors import EvidenceError
from sepset.core.evidence import Findings
from sepset.core.explanation import Descent, Explanation, Minimum
from sepset.core.factor import Joint
from sepset.core.labels import listed
from sepset.core.normals import JointNormal, NodeMarginals
from sepset.core.options import MAX_MEMORY, check_choice, check_count, check_exact, check_memory
from sepset.core.results import Cost
from sepset.core.statements import Factorization
from sepset.core.text import brief, counted, table_text
from sepset.exact import sums
from sepset.gaussian.findings import Given, summarised
from sepset.gaussian.posterior import Posterior
from sepset.gaussian.template import DiscreteBlock, GaussianBlock, Template
from sepset.methods import mixed
from sepset.models import templating
from sepset.models.base import read_targets
from sepset.models.dag import DAG
from sepset.models.documents import Document
from sepset.models.gaussian_findings import elements, read_given, value_of
from sepset.models.gaussian_sampling import GaussianSampling
from sepset.models.plate_graph import PlateGraph


class GaussianNet(GaussianSampling, Document):
    """A directed model of `LinearGaussian`, `CPT`, `Dirichlet`, `Categorical` and `Plate`.

    A finding on a continuous node is a number. On a vector or in a plate it is an array, with NaN
    or None where nothing was seen; results have the same axes. "x[2]" names one copy or element.

    >>> ss.GaussianNet([
    ...     ss.LinearGaussian("mu", variance=100),
    ...     ss.Plate("N", 3, [ss.LinearGaussian("x", {"mu": 1})]),
    ... ]).marginals("mu", {"x": [4, 5, 6]})
    Marginals (exact)
    mu  mean 4.98339  sd 0.57639
    """

    def __init__(self, nodes: Iterable[Any]) -> None:
        self._template = templating.make_template(nodes)

    @classmethod
    def _of(cls, template: Template, report: Any = None) -> Self:
        model = cls.__new__(cls)
        model._template, model.report = template, report
        return model

    @classmethod
    def fit(
        cls,
        graph: Any,
        cases: Any,
        *,
        prior: float = 1.0,
        hidden: Mapping[Any, Any] | None = None,
        weights: Any = None,
        states: Mapping[Any, Any] | None = None,
        bins: Any = None,
        keep: Any = (),
        **schedule: Any,
    ) -> "GaussianNet":
        """A network on `graph`, with its Gaussian nodes at their greatest likelihood.

        Columns of numbers are continuous, unless they are categorical or named in `states`, `bins`
        or `keep`. In `hidden`, a continuous node has the value "continuous". The rest, including
        the `prior` of the discrete nodes' tables, is as in `BayesNet.fit`.

        >>> model = ss.GaussianNet.fit("x -> y", {"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]})
        >>> float(model.node("y").coefficients["x"])
        2.0
        """
        from sepset.models import fitting, gaussian_fitting

        reading = fitting.Reading(weights, states, bins, keep)
        options = hidden, prior, fitting.schedule_of(**schedule)
        return cls._of(*gaussian_fitting.fit_template(graph, cases, reading, *options))

    def refit(
        self, cases: Any, *, prior: float = 1.0, weights: Any = None, **schedule: Any
    ) -> "GaussianNet":
        """This network with its parameters learned anew. EM starts from the present ones.

        With plates, `cases` may be one dict of evidence. A node with a `PerCopy` parameter is kept.

        >>> model = ss.GaussianNet([ss.Plate("N", 4, [ss.LinearGaussian("x")])])
        >>> float(model.refit({"x": [1, 2, 3, 6]}).node("x").intercept)
        3.0
        """
        from sepset.models import fitting, gaussian_fitting

        options = weights, prior, fitting.schedule_of(**schedule)
        return self._of(*gaussian_fitting.refit_template(self._template, cases, *options))._noted(
            self._annotations
        )

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The nodes' names.

        >>> ss.examples.unknown_mean(2).variables
        ('mu', 'x')
        """
        return self._template.names.values

    def states(self, name: Any) -> tuple[Hashable, ...]:
        """A discrete node's states. A continuous node has none.

        >>> ss.examples.scene().states("object")
        ('L', 'T', 'F')
        """
        block = self._block(name)
        return block.states.values if isinstance(block, DiscreteBlock) else ()

    def shape(self, name: Any) -> tuple[int, ...]:
        """The sizes of the node's plates, and then its length if it is a vector.

        >>> ss.examples.unknown_mean(5).shape("x")
        (5,)
        """
        return self._block(name).shape

    def parents(self, name: Any) -> tuple[Hashable, ...]:
        """A node's continuous parents, and then its discrete ones.

        >>> ss.examples.unknown_mean(2).parents("x")
        ('mu',)
        """
        above = self._template.above(self._template.names.variable(name))
        return tuple(self.variables[parent] for parent in above)

    def node(self, name: Any) -> Any:
        """A copy of one node, with its numbers as arrays.

        >>> ss.examples.unknown_mean(2).node("mu").variance
        array(1.)
        """
        return templating.node_of(self._template, self._template.names.variable(name))

    @property
    def nodes(self) -> tuple[Any, ...]:
        """Copies of the nodes, in their plates, from which a changed network can be built.

        >>> [node.name for node in ss.examples.unknown_mean(2).nodes]
        ['mu', 'N']
        """
        return tuple(templating.nodes_of(self._template))

    @cached_property
    def graph(self) -> DAG:
        """The structure, with each node once. With plates, its questions can name single copies.

        >>> ss.examples.unknown_mean(2).graph.separated("x[0]", "x[1]", given="mu")
        True
        """
        template = self._template
        parents = Lists.of([template.above(b) for b in range(len(template.blocks))])
        ends = np.column_stack([parents.items, parents.owners()])
        if not any(block.plates for block in template.blocks):
            return DAG._of(template.names, ends)
        graph = PlateGraph._of(template.names, ends)
        graph.plates = {block.name: block.plates for block in template.blocks}
        graph.sizes = {
            p: n for b in template.blocks for p, n in zip(b.plates, b.copies, strict=True)
        }
        return graph

    def factorization(self) -> Factorization:
        """The joint density as a product, with one factor for each node.

        >>> print(ss.examples.unknown_mean(2).factorization())
        p(mu) p(x|mu)
        """
        return self.graph.factorization()

    def marginals(
        self,
        variables: Any = None,
        evidence: Findings | None = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
        samples: int | None = None,
        seed: Any = 0,
    ) -> NodeMarginals:
        """Each node's `.mean` and `.variance`, or its probabilities, given the evidence.

        Where the discrete parents have too many settings, "exact" refuses. "likelihood_weighting"
        then draws so many `samples` of the discrete nodes, and "auto" does so only if it must.

        >>> ss.examples.unknown_mean(2).marginals("mu", {"x": [1, 2]})["mu"]
        mu  mean 1  sd 0.57735
        """
        check_choice("method", method, mixed.METHODS)
        count = samples and check_count("samples", samples)
        options = method, check_memory(max_memory), count, seed
        return mixed.marginals(
            self._template, self._read(evidence), self._asked(variables), *options
        )

    def joint(
        self, variables: Any, evidence: Findings | None = None, *, max_memory: float = MAX_MEMORY
    ) -> JointNormal | Joint:
        """The `.mean` and `.covariance` of continuous variables, or the table of discrete ones.

        >>> ss.examples.unknown_mean(2).joint(["mu", "x[0]"]).covariance.tolist()
        [[1.0, 1.0], [1.0, 2.0]]
        """
        template, given = self._template, self._read(evidence)
        blocks, names, ids = elements(template, variables)
        mixed.refuse_tied_copies(
            template, given, ids if set(blocks) <= set(template.discretes) else NO_INTS
        )
        if set(blocks) <= set(template.gaussians):
            check_table_size([8, len(ids), len(ids)], "the covariance matrix")
            small, seen, _ = summarised(template, given, blocks, kept=blocks)
            ids = elements(small, variables)[2]
            means, covariances, _, _ = Posterior(
                small, seen, ids[None], NO_INTS, check_memory(max_memory)
            ).answers()
            return JointNormal(names, means[0], covariances[0])
        if not set(blocks) <= set(template.discretes):
            raise EvidenceError("a joint is over Gaussian nodes or over discrete ones, not both")
        posterior = Posterior(template, given, NO_INTS.reshape(0, 1), ids, check_memory(max_memory))
        network, found = posterior.check_possible()
        states = {name: template.blocks[b].states for name, b in zip(names, blocks, strict=True)}
        return Joint(names, sums.joint(network, ids, found, max_memory), states=states)

    def log_evidence(self, evidence: Findings | None, *, max_memory: float = MAX_MEMORY) -> float:
        """ln of the evidence's density, which is `-inf` if it is impossible.

        >>> round(ss.GaussianNet([ss.LinearGaussian("a")]).log_evidence({"a": 0}), 4)
        -0.9189
        """
        return mixed.log_evidence(self._template, self._read(evidence), check_memory(max_memory))

    def log_partition(
        self, evidence: Findings | None = None, *, max_memory: float = MAX_MEMORY
    ) -> float:
        """The same as `log_evidence`, since a directed model's total is 1.

        >>> ss.examples.unknown_mean(2).log_partition()
        0.0
        """
        return self.log_evidence(evidence, max_memory=max_memory)

    def energy(self, assignment: Findings) -> float:
        """-ln of the density when every Gaussian and discrete node has the given value.

        >>> round(ss.examples.unknown_mean(2).energy({"mu": 0, "x": [0, 0]}), 3)
        2.757
        """
        given = self._read(assignment)
        if np.isnan(given.values).any() or (given.states < 0).any():
            raise EvidenceError(f"an energy needs a value for each of {listed(self.variables)}")
        return 0.0 - mixed.log_evidence(self._template, given, MAX_MEMORY)

    def most_probable(
        self,
        variables: Any = None,
        evidence: Findings | None = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Explanation:
        """The values of greatest density for `variables` (by default, all), the rest summed out.

        >>> ss.examples.unknown_mean(2).most_probable("mu", {"x": [1, 2]}).assignment["mu"]
        1.0
        """
        template, asked = self._template, self._asked(variables)
        best = mixed.most_probable(
            template, self._read(evidence), asked, check_exact(method, max_memory)
        )
        energy = 0.0 - mixed.log_evidence(template, best, max_memory)
        values = (
            (block.name, value_of(template, b, best)) for b, block in enumerate(template.blocks)
        )
        assignment = {name: value for name, value in values if value is not None}
        return Explanation(
            Minimum("exact", Descent(best.states, [energy], True), energy), lambda _: assignment
        )

    def do(self, settings: Findings) -> "GaussianNet":
        """The network after these nodes are set by force, in all their copies.

        >>> ss.examples.unknown_mean(2).do({"mu": 3}).marginals()["x"].mean
        array([3., 3.])
        """
        template, given = self._template, self._read(settings)
        forced = (
            {b: templating.forced_node(template, b, given) for b in self._asked(list(settings))}
            if settings
            else {}
        )
        return GaussianNet(templating.nodes_of(template, forced))

    def cost(self, variables: Any = None, evidence: Findings | None = None) -> Cost:
        """The size of the Gaussian part of the exact plan, without running it.

        >>> ss.examples.unknown_mean(2).cost().width
        1
        """
        asked = self._asked(variables)
        small, seen, _ = summarised(self._template, self._read(evidence), asked)
        return mixed.exact_posterior(small, seen, asked, math.inf)[0].plan.cost

    def summary(self) -> dict[str, Any]:
        """The model's kind and size, as `sepset info` prints them.

        >>> ss.examples.unknown_mean(2).summary()["continuous_values"]
        3
        """
        template = self._template
        return {
            "model": "GaussianNet",
            "variables": len(template.blocks),
            "arcs": len(self.graph.edges),
            "continuous_values": template.scalar_count,
            "discrete_values": template.discrete_count,
        }

    def __repr__(self) -> str:
        def row(block: Any) -> tuple[Any, ...]:
            kind = (
                brief(block.states.values)
                if isinstance(block, DiscreteBlock)
                else "Gaussian"
                if isinstance(block, GaussianBlock)
                else "Dirichlet"
            )
            plates = [
                f"{plate}={size:,}" for plate, size in zip(block.plates, block.copies, strict=True)
            ]
            parents = self.parents(block.name)
            return (
                block.name,
                kind + f"({block.width})" * len(block.event),
                f"in {brief(plates)}" * bool(plates),
                f"<- {brief(parents)}" * bool(parents),
            )

        sizes = counted(len(self.variables), "variable"), counted(len(self.graph.edges), "arc")
        return f"GaussianNet: {', '.join(sizes)}\n" + table_text(
            map(row, self._template.blocks), len(self.variables)
        )

    def _block(self, name: Any) -> Any:
        return self._template.blocks[self._template.names.variable(name)]

    def _read(self, evidence: Findings | None) -> Given:
        return read_given(self._template, evidence)

    def _asked(self, variables: Any) -> list[int]:
        if variables is None:
            return list(range(len(self.variables)))
        return read_targets(self._template.names, variables).tolist()

    def _scorer(self, max_memory: float) -> Any:
        from sepset.models.gaussian_rows import GaussianRows

        if max_memory is not MAX_MEMORY:
            return GaussianRows(self._template, max_memory)
        if "rows" not in self._template.cache:
            self._template.cache["rows"] = GaussianRows(self._template, max_memory)
        return self._template.cache["rows"]
