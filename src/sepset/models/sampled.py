"""Drawing samples from a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sepset.core.errors import TooLargeError
from sepset.core.evidence import Findings
from sepset.core.options import MAX_MEMORY, check_choice, check_count, check_memory
from sepset.models.base import ModelBase


class SamplingQuestions(ModelBase):
    def sample(
        self,
        n: int,
        evidence: Findings | None = None,
        seed: Any = None,
        *,
        method: str = "exact",
        max_memory: float = MAX_MEMORY,
    ) -> Any:
        """`n` draws given the evidence, as a DataFrame of categoricals.

        They are exact and independent. `method="gibbs"` takes them from Markov chains instead,
        and "auto" does so if exact draws do not fit; `.attrs["method"]` says which it was.

        >>> ss.examples.fuel_gauge().sample(1000, {"G": "empty"}, seed=0)["G"].unique().tolist()
        ['empty']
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

        >>> [len(batch) for batch in ss.examples.fuel_gauge().sample_batches(5, rows=2)]
        [2, 2, 1]
        """
        from sepset.methods import sampling
        from sepset.models.approximating import Frames, budget_of

        check_choice("method", method, sampling.METHODS)
        n, size = check_count("n", n, 0), len(self._network.store.sizes)
        step = max(1, 2**22 // size) if rows is None else check_count("rows", rows)
        if 4 * min(n, step) * size > check_memory(max_memory) + 2**24:
            raise TooLargeError(f"{n:,} samples do not fit max_memory at once; use sample_batches")
        network, given = self._read(evidence, exact=False)
        used, draw = sampling.sampler(network, given, method, budget_of(max_memory, seed=seed))
        frames = Frames(network.variables, used)
        if not n:
            return iter([frames.of(np.zeros((size, 0), np.int8), 0)])
        return (frames.of(draw(first, min(step, n - first)), first) for first in range(0, n, step))
