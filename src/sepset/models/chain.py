"""Markov chains, hidden Markov models and other two-slice dynamic networks."""

from collections.abc import Hashable, Iterable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sepset.core.arrays import NO_INTS, check_table_size, frozen_numbers
from sepset.core.continuous import LinearGaussian
from sepset.core.errors import EvidenceError, ModelError
from sepset.core.explanation import Descent, Explanation, Minimum
from sepset.core.labels import Labels
from sepset.core.nodes import CPT, Previous
from sepset.core.normals import NodeMarginals, element_name
from sepset.core.options import MAX_MEMORY, check_count, check_exact, check_memory
from sepset.core.random import generator
from sepset.core.reports import FitReport, warn_unless_converged
from sepset.core.text import brief, counted, table_text
from sepset.gaussian.template import DiscreteBlock, Template
from sepset.methods.sequences import HiddenMarkov, LinearChain, Sequence
from sepset.models.base import read_targets
from sepset.models.bayes import BayesNet
from sepset.models.chain_findings import read_sequence
from sepset.models.dag import DAG
from sepset.models.documents import Document
from sepset.models.gaussian import GaussianNet
from sepset.models.templating import make_template, node_of


class Chain(Document):
    """A model that repeats at each step. It is stated once, and used at any length.

    `nodes` are `CPT` and `LinearGaussian` nodes, whose parents may be `Previous("name")`. `first`
    has the first step's version of each node with such a parent.

    Evidence maps nodes to sequences, with None or NaN for gaps, or is a frame with a row for each
    step. A `length` beyond it gives a forecast. Results have the steps on their first axis.

    >>> rain = ss.Chain(
    ...     [ss.CPT("rain", [True, False], [[0.7, 0.3], [0.3, 0.7]], [ss.Previous("rain")]),
    ...      ss.CPT("umbrella", [True, False], [[0.9, 0.1], [0.2, 0.8]], ["rain"])],
    ...     first=[ss.CPT("rain", [True, False], [0.5, 0.5])])
    >>> rain.marginals("rain", {"umbrella": [True, True]})["rain"][True].round(3)
    array([0.883, 0.883])
    """

    report: Any = None

    def __init__(self, nodes: Iterable[Any], first: Iterable[Any] = ()) -> None:
        self._later, firsts = [*map(_checked, nodes)], [*map(_checked, first)]
        self._names = Labels([node.name for node in self._later], "the variables")
        if unknown := [node.name for node in firsts if self._names.find(node.name) is None]:
            raise ModelError(f"{unknown[0]!r} is in the first step only", unknown[0])
        own = dict(zip(self._names.select([node.name for node in firsts]), firsts, strict=True))
        self._first = [own.get(b, node) for b, node in enumerate(self._later)]
        self._shared = set(range(len(self._later))) - set(own)
        for node in self._first:
            if any(isinstance(parent, Previous) for parent in node.parents):
                raise ModelError(
                    f"{node.name!r} has a Previous parent, so first= needs a version of it without",
                    node.name,
                )
        self._pair = make_template(self._unrolled(2))
        for b, name in enumerate(self.variables):
            one, other = self._pair.blocks[b], self._pair.blocks[len(self.variables) + b]
            if (one.event, _states(one)) != (other.event, _states(other)):
                raise ModelError(
                    f"{name!r} has other states or another shape in the first step", name
                )

    @classmethod
    def markov(cls, states: Iterable[Hashable], first: ArrayLike, transition: ArrayLike) -> "Chain":
        """A Markov chain of the node "state". Each row of `transition` is for one old state.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]])
        Chain: 1 variable a step
        state  a, b  <- Previous('state')
        """
        labels = Labels(states, "the states")
        return cls(
            [CPT("state", labels, transition, [Previous("state")])], [CPT("state", labels, first)]
        )

    @classmethod
    def hmm(cls, first: ArrayLike, transition: ArrayLike, emission: ArrayLike) -> "Chain":
        """A hidden Markov model of the nodes "state" and "symbol", both numbered from 0.

        >>> model = ss.Chain.hmm([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])
        >>> model.most_probable(evidence={"symbol": [0, 0, 1, 0, 0]}).assignment["state"]
        array([0, 0, 0, 0, 0])
        """
        table = np.atleast_2d(frozen_numbers(emission, "the emission table"))
        hidden = cls.markov(range(len(table)), first, transition)
        return cls(
            [*hidden.nodes, CPT("symbol", range(table.shape[1]), table, ["state"])], hidden.first
        )

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The names of one step's nodes.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).variables
        ('state',)
        """
        return self._names.values

    def states(self, name: Any) -> tuple[Hashable, ...]:
        """A discrete node's states. A continuous node has none.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).states("state")
        ('a', 'b')
        """
        return _states(self._pair.blocks[self._names.variable(name)])

    def node(self, name: Any) -> Any:
        """A copy of a node as it is after the first step, with its numbers as arrays.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).node("state")
        CPT('state', ['a', 'b'], parents=[Previous('state')])
        """
        return self._node(self._pair, len(self.variables) + self._names.variable(name))

    @property
    def nodes(self) -> tuple[Any, ...]:
        """Copies of the nodes after the first step.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).nodes
        (CPT('state', ['a', 'b'], parents=[Previous('state')]),)
        """
        return tuple(map(self.node, self.variables))

    @property
    def first(self) -> tuple[Any, ...]:
        """Copies of the nodes that differ in the first step.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).first
        (CPT('state', ['a', 'b']),)
        """
        return tuple(
            self._node(self._pair, b) for b in range(len(self.variables)) if b not in self._shared
        )

    @cached_property
    def graph(self) -> DAG:
        """The structure of the first two steps.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).graph
        DAG('"state[0]" -> "state[1]"')
        """
        return GaussianNet._of(self._pair).graph

    def unroll(self, length: int) -> Any:
        """An ordinary network of so many steps, with nodes such as "x[0]".

        >>> ss.Chain.markov([0, 1], [1, 0], np.eye(2)).unroll(3).variables
        ('state[0]', 'state[1]', 'state[2]')
        """
        check_table_size([64, check_count("length", length), len(self.variables)], "the network")
        return (GaussianNet if self._pair.gaussians else BayesNet)(self._unrolled(length))

    def marginals(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        length: int | None = None,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> NodeMarginals:
        """Smoothing: each step's distribution given the whole sequence.

        >>> hmm = ss.Chain.hmm([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])
        >>> hmm.marginals("state", {"symbol": [0, 1, 1]})["state"][1].round(2)
        array([0.56, 0.8 , 0.84])
        """
        return self._marginals(variables, evidence, length, False, check_exact(method, max_memory))

    def filtered(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        length: int | None = None,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> NodeMarginals:
        """Filtering: each step's distribution given the sequence up to that step.

        >>> hmm = ss.Chain.hmm([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])
        >>> hmm.filtered("state", {"symbol": [0, 1, 1]})["state"][1].round(2)
        array([0.2 , 0.58, 0.84])
        """
        return self._marginals(variables, evidence, length, True, check_exact(method, max_memory))

    def log_evidence(self, evidence: Any, *, max_memory: float = MAX_MEMORY) -> float:
        """ln of the sequence's probability or density, which is `-inf` if it is impossible.

        >>> hmm = ss.Chain.hmm([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])
        >>> round(hmm.log_evidence({"symbol": [0, 1]}), 3)
        -1.726
        """
        sequence = self._read(evidence, None)
        return float(self._engine.log_evidence(sequence, check_memory(max_memory)))

    def most_probable(
        self,
        variables: Any = None,
        evidence: Any = None,
        *,
        length: int | None = None,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Explanation:
        """The whole state's best path, shown for `variables`. Gaps in leaves are summed out.

        >>> hmm = ss.Chain.hmm([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])
        >>> hmm.most_probable("state", {"symbol": [1, 0, 1, 1]}).assignment
        {'state': array([1, 1, 1, 1])}
        """
        asked, sequence = self._asked(variables), self._read(evidence, length)
        found, log_best = self._engine.best(sequence, check_exact(method, max_memory))
        paths = {self.variables[b]: self._labelled(b, found.get(b, sequence[b])) for b in asked}
        minimum = Minimum("exact", Descent(NO_INTS, [-log_best], True), -log_best)
        return Explanation(minimum, lambda _: paths)

    def sample(
        self,
        n: int,
        evidence: Any = None,
        seed: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Any:
        """One sequence of `n` steps given the evidence, as a DataFrame with a row for each.

        >>> ss.Chain.markov(["on", "off"], [1, 0], [[0, 1], [1, 0]]).sample(3)["state"].tolist()
        ['on', 'off', 'on']
        """
        import pandas as pd

        from sepset.cases.coding import categorical, label_index

        sequence = self._read(evidence, n)
        [drawn] = self._engine.drawn(sequence, 1, generator(seed), check_exact(method, max_memory))
        columns = {}
        for name, block, cells in zip(self.variables, self._pair.blocks, drawn, strict=False):
            if isinstance(block, DiscreteBlock):
                columns[name] = categorical(cells, block.states)
            else:
                columns |= {
                    element_name(name, i): c
                    for i, c in zip(np.ndindex(block.event), cells.T, strict=True)
                }
        return pd.DataFrame(dict(enumerate(columns.values()))).set_axis(
            label_index(list(columns)), axis=1
        )

    def refit(self, sequences: Any, *, prior: float = 1.0, **schedule: Any) -> "Chain":
        """The chain with its parameters learned from one sequence or a list of them, by EM.

        EM starts from the present parameters, and any further `restarts` from random ones. The
        options are those of `BayesNet.fit`.

        >>> chain = ss.Chain.markov(["a", "b"], [0.5, 0.5], np.full((2, 2), 0.5))
        >>> chain.refit({"state": list("aaabb")}, prior=0).node("state").table.round(2)
        array([[0.67, 0.33],
               [0.  , 1.  ]])
        """
        from sepset.learn.chains import estimate_chain
        from sepset.models.fitting import check_amount, schedule_of

        several = sequences if isinstance(sequences, list | tuple) else [sequences]
        if not (read := [self._read(each, None) for each in several]):
            raise EvidenceError("there are no sequences to learn from")
        options = check_amount("prior", prior), schedule_of(**schedule)
        fit = estimate_chain(self._pair, self._engine_of, self._shared, read, *options)
        warn_unless_converged(fit.converged, "EM")
        nodes, count = (
            [self._node(fit.model, b) for b in range(len(fit.model.blocks))],
            len(self.variables),
        )
        chain = Chain(nodes[count:], [nodes[b] for b in range(count) if b not in self._shared])
        gaps = np.hstack(
            [[c < 0 if c.ndim == 1 else np.isnan(c).any(1) for c in each] for each in read]
        )
        facts = fit.log_likelihood, tuple(fit.trace), fit.converged
        states = {name: self.states(name) or ("continuous",) for name in self.variables}
        hidden = tuple(name for name, own in zip(self.variables, gaps, strict=True) if own.all())
        chain.report = FitReport(
            "EM", gaps.shape[1], int((~gaps.any(0)).sum()), *facts, states, hidden
        )
        return chain

    def summary(self) -> dict[str, Any]:
        """The model's kind and size, as `sepset info` prints them.

        >>> ss.Chain.markov(["a", "b"], [1, 0], [[0.5, 0.5], [0, 1]]).summary()
        {'model': 'Chain', 'variables': 1, 'arcs': 1}
        """
        arcs = sum(len(node.parents) for node in self._later)
        return {"model": "Chain", "variables": len(self.variables), "arcs": arcs}

    def __repr__(self) -> str:
        rows = (
            (
                node.name,
                brief(self.states(node.name)) or "Gaussian",
                f"<- {brief(node.parents)}" * bool(node.parents),
            )
            for node in self._later
        )
        count = len(self.variables)
        return f"Chain: {counted(count, 'variable')} a step\n{table_text(rows, count)}"

    @cached_property
    def _engine(self) -> Any:
        return self._engine_of(self._pair)

    def _engine_of(self, pair: Template) -> Any:
        return (
            HiddenMarkov(pair, self.variables, self._shared)
            if pair.discretes
            else LinearChain(pair, self.variables)
        )

    def _unrolled(self, length: int) -> list[Any]:
        def name_at(name: Any, step: int) -> Hashable:
            name, step = (name.name, step - 1) if isinstance(name, Previous) else (name, step)
            known = self._names.find(name)
            return name if known is None else element_name(self.variables[known], (step,))

        return [
            _renamed(node, lambda name, step=step: name_at(name, step))
            for step in range(length)
            for node in (self._later if step else self._first)
        ]

    def _node(self, pair: Template, b: int) -> Any:
        count = len(self.variables)

        def original(name: Hashable) -> Hashable:
            number = pair.names.variable(name)
            return (
                Previous(self.variables[number])
                if number < count <= b
                else self.variables[number % count]
            )

        return _renamed(node_of(pair, b), original)

    def _asked(self, variables: Any) -> list[int]:
        return (
            list(range(len(self.variables)))
            if variables is None
            else read_targets(self._names, variables).tolist()
        )

    def _marginals(
        self, variables: Any, evidence: Any, length: int | None, filtered: bool, max_memory: float
    ) -> NodeMarginals:
        asked, sequence = self._asked(variables), self._read(evidence, length)
        # Results are lazy, so they need their own copy of the evidence.
        sequence = [each.copy() if each.strides[0] else each for each in sequence]
        return NodeMarginals(
            self._names,
            asked,
            *self._engine.marginals(sequence, filtered, max_memory),
        )

    def _labelled(self, b: int, cells: Any) -> Any:
        block = self._pair.blocks[b]
        return (
            block.states.taken(cells)
            if isinstance(block, DiscreteBlock)
            else np.array(cells).reshape(-1, *block.event)
        )

    def _read(self, evidence: Any, length: int | None) -> Sequence:
        return read_sequence(self._names, self._pair, evidence, length)


def _checked(node: Any) -> Any:
    if not isinstance(node, CPT | LinearGaussian):
        raise ModelError(f"a chain's node must be a CPT or a LinearGaussian, not {node!r}")
    return copy(node)


def _states(block: Any) -> tuple[Hashable, ...]:
    return block.states.values if isinstance(block, DiscreteBlock) else ()


def _renamed(node: Any, rename: Any) -> Any:
    node = copy(node)
    node.name = rename(node.name)
    if isinstance(node, CPT):
        node.parents = tuple(map(rename, node.parents))
    else:
        node.coefficients = {rename(parent): value for parent, value in node.coefficients.items()}
        node.discrete_parents = tuple(map(rename, node.discrete_parents))
    return node
