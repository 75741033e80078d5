"""A linear-Gaussian model as one scalar equation per scalar variable."""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints, Lists, offsets

INTERCEPT, VARIANCE, COEFFICIENTS = range(3)


class System(NamedTuple):
    """Scalar i is intercept + Σ coefficient * term + noise. Its family is its terms, then itself.

    Its numbers lie together in `pool`, from `bases[i]` plus, for each of its discrete `switches`,
    the state times that switch's stride. Copies share their numbers.
    """

    families: Lists
    bases: Ints
    switches: Lists
    strides: Ints
    pool: Floats

    @property
    def size(self) -> int:
        return len(self.bases)

    def extended(self, width: int, repeats: int) -> "System":
        """For a chain without switches: the last `width` scalars, `repeats` times over in all."""
        first = self.size - width
        starts, items = self.families
        lengths = self.families.lengths()
        later = items[starts[first] :] + width * np.arange(repeats)[:, None]
        families = Lists(
            offsets(np.append(lengths[:first], np.tile(lengths[first:], repeats))),
            np.append(items[: starts[first]], later),
        )
        bases = np.append(self.bases[:first], np.tile(self.bases[first:], repeats))
        switches = Lists(np.zeros(len(bases) + 1, np.int64), self.switches.items)
        return System(families, bases, switches, self.strides, self.pool)
