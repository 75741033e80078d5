"""Drawing samples from a network with Gaussian nodes or plates."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from sepset.core.errors import TooLargeError
from sepset.core.evidence import Findings
from sepset.core.normals import element_name
from sepset.core.options import MAX_MEMORY, check_choice, check_count, check_memory
from sepset.core.random import generator
from sepset.gaussian.template import DiscreteBlock, Template
from sepset.methods import mixed
from sepset.models.gaussian_findings import read_given
from sepset.models.scoring import ScoringQuestions


class GaussianSampling(ScoringQuestions):
    _template: Template

    def sample(
        self,
        n: int,
        evidence: Findings | None = None,
        seed: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Any:
        """`n` draws given the evidence, as a DataFrame with a column for each copy and element.

        >>> list(ss.examples.unknown_mean(2).sample(5, seed=0))
        ['mu', 'x[0]', 'x[1]']
        """
        return next(
            self.sample_batches(
                n, evidence, seed, method=method, max_memory=max_memory, rows=n or 1
            )
        )

    def sample_batches(
        self,
        n: int,
        evidence: Findings | None = None,
        seed: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
        rows: int | None = None,
    ) -> Iterator[Any]:
        """`sample` in batches of `rows`, by default a few million cells each, to bound memory.

        >>> [len(batch) for batch in ss.examples.unknown_mean(2).sample_batches(5, rows=2)]
        [2, 2, 1]
        """
        import pandas as pd

        from sepset.gaussian.cases import MixedCases

        step = 1 + 2**22 // self._size() if rows is None else check_count("rows", rows)
        used, draw = self._sampler(
            min(check_count("n", n, 0), step), evidence, seed, method, max_memory
        )
        tables = self._scorer(max_memory)
        for first in range(0, n or 1, step):
            values, states, shares = draw(first, count := min(step, n - first))
            frame = tables.frame(
                MixedCases(values, states, np.ones(count)), pd.RangeIndex(first, first + count)
            )
            for b, drawn in shares.items():
                block = self._template.blocks[b]
                names = [element_name(block.name, index) for index in np.ndindex(block.shape)]
                frame = frame.join(
                    pd.DataFrame(drawn.reshape(count, len(names)), frame.index, names)
                )
            frame.attrs["method"] = used
            yield frame

    def sample_arrays(
        self,
        n: int,
        evidence: Findings | None = None,
        seed: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> dict[Hashable, Any]:
        """`sample` as one array for each node, with the draws on its first axis.

        >>> ss.examples.unknown_mean(1000).sample_arrays(2, seed=0)["x"].shape
        (2, 1000)
        """
        _, draw = self._sampler(check_count("n", n, 0), evidence, seed, method, max_memory)
        values, states, shares = draw(0, n)
        arrays = {}
        for b, (block, span) in enumerate(
            zip(self._template.blocks, self._template.spans, strict=True)
        ):
            if isinstance(block, DiscreteBlock):
                drawn = block.states.taken(states[:, span])
            else:
                drawn = shares[b] if b in shares else values[:, span]
            arrays[block.name] = drawn.reshape(n, *block.shape)
        return arrays

    def _size(self) -> int:
        return 1 + self._template.scalar_count + int(self._template.sizes.sum())

    def _sampler(
        self, n: int, evidence: Findings | None, seed: Any, method: str, max_memory: float
    ) -> Any:
        check_choice("method", method, mixed.METHODS)
        if 8 * n * self._size() > check_memory(max_memory) + 2**26:
            raise TooLargeError(f"{n:,} samples do not fit max_memory at once; use sample_batches")
        return mixed.sampler(
            self._template,
            read_given(self._template, evidence),
            method,
            generator(seed),
            max_memory,
        )
