"""What a file says of its nodes besides their probabilities."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Annotations:
    titles: Mapping[Hashable, str] = field(default_factory=dict)
    positions: Mapping[Hashable, tuple[float, float]] = field(default_factory=dict)
