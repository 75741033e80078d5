"""Swendsen and Wang's (1987) Markov chain, which relabels clusters of an Ising or Potts field."""

import numpy as np

from sepset.core import jit
from sepset.core.arrays import Floats, Ints
from sepset.core.random import new_key, pick, to_chances, uniform


class ClusterChain:
    """For edges that cost `gaps` more when their ends differ."""

    def __init__(
        self, unary: Floats, ends: Ints, gaps: Floats, random: np.random.Generator
    ) -> None:
        self.unary, self.random = np.require(unary, float, ["C", "W"]), random
        self.ends, self.chances = np.require(ends, np.int64, ["C", "W"]), -np.expm1(-gaps)
        drawn = random.integers(unary.shape[1], size=len(unary))
        self.states = np.where(unary[np.arange(len(unary)), drawn] < np.inf, drawn, unary.argmin(1))

    def run(self, sweeps: int) -> Floats:
        tally, shares = np.zeros(self.unary.shape), np.empty(self.unary.shape)
        leaders = np.empty_like(self.states)
        jit.expect(100 * sweeps * tally.size)
        for _ in range(sweeps):
            _bond(self.ends, self.chances, self.states, new_key(self.random), leaders)
            _relabel(self.unary, leaders, new_key(self.random), self.states, shares, tally)
        return tally.ravel() / sweeps

    def current(self) -> Ints:
        return self.states


@jit.kernel
def _bond(ends: Ints, chances: Floats, states: Ints, key: int, leaders: Ints) -> None:
    """Bond agreeing neighbours by chance. Each node's leader is the first node of its cluster."""
    for node in range(len(leaders)):
        leaders[node] = node
    for edge in range(len(ends)):
        tail, head = ends[edge, 0], ends[edge, 1]
        if (states[tail] == states[head]) & (uniform(key, edge) < chances[edge]):
            tail, head = _leader(leaders, tail), _leader(leaders, head)
            leaders[max(tail, head)] = min(tail, head)
    for node in range(len(leaders)):
        leaders[node] = leaders[leaders[node]]


@jit.helper
def _leader(leaders: Ints, node: int) -> int:
    while leaders[node] != node:
        leaders[node] = leaders[leaders[node]]
        node = leaders[node]
    return node


@jit.kernel
def _relabel(
    unary: Floats, leaders: Ints, key: int, states: Ints, shares: Floats, tally: Floats
) -> None:
    """Draw a label for each cluster, and tally the chances that it was drawn by."""
    count, labels = unary.shape
    for node in range(count):
        leader = leaders[node]
        for label in range(labels):
            shares[leader, label] = unary[node, label] + (
                shares[leader, label] if leader != node else 0.0
            )
    for node in range(count):
        leader = leaders[node]
        if leader == node:
            to_chances(shares[node], labels, 1.0)
            states[node] = pick(shares[node], labels, 1.0, uniform(key, node))
        states[node] = states[leader]
        for label in range(labels):
            tally[node, label] += shares[leader, label]
