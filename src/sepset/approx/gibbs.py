"""Markov chains on any factor graph: by single variables and by blocks."""

import numpy as np

from sepset.approx.blocks import Block, Blocks
from sepset.approx.sequential import gibbs_sweep
from sepset.core import jit
from sepset.core.arrays import Floats, Ints
from sepset.core.local import local_factors
from sepset.core.random import new_key
from sepset.core.store import FactorStore


class SiteChain:
    """Gibbs sampling, one variable at a time. Zeros can trap it, so it is for models with none."""

    def __init__(self, store: FactorStore, random: np.random.Generator) -> None:
        self.factors, self.random = local_factors(store), random
        self.states = random.integers(store.sizes)
        self.weights = np.empty(store.sizes.max())

    def run(self, sweeps: int) -> Floats:
        tally = np.zeros(self.factors.starts[-1])
        jit.expect(1000 * len(tally))
        for _ in range(sweeps):
            gibbs_sweep(self.factors, self.states, new_key(self.random), tally, self.weights)
        return tally / sweeps

    def current(self) -> Ints:
        return self.states


class BlockChain:
    """Gibbs sampling of large blocks. Each step counts the block's exact marginals."""

    def __init__(
        self, maker: Blocks, blocks: list[Block], states: Ints, random: np.random.Generator
    ) -> None:
        self.maker, self.blocks, self.states, self.random = maker, blocks, states, random
        sizes = maker.store.sizes
        self.free = [
            (block.plan.problem.structure.sizes == sizes).repeat(sizes) for block in blocks
        ]

    def run(self, sweeps: int) -> Floats:
        tally = np.zeros(len(self.free[0]))
        if not len(self.blocks[0].held):  # then a draw owes nothing to those before it
            sweeps = 1
        for _ in range(sweeps):
            for block, free in zip(self.blocks, self.free, strict=True):
                log_total, marginals = self.maker.resample(block, self.states, self.random)
                tally += free * marginals
            self._try_mirror(block, log_total)
        return tally / (sweeps * sum(self.free))

    def _try_mirror(self, block: Block, log_total: float) -> None:
        """A Metropolis move to the held variables' opposite states, with the block summed out.

        Strongly coupled fields have pairs of mirrored valleys that no block can cross between.
        """
        if len(block.held):
            mirrored = self.maker.store.sizes - 1 - self.states
            gain = self.maker.resample(block, mirrored, self.random)[0] - log_total
            if gain > -self.random.exponential():
                self.states = mirrored

    def current(self) -> Ints:
        return self.states
