"""What is known about a metric."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["count", "speed", "latency", "engine", "power", "capacity", "quality"]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: str
    kind: Kind
    better: Literal["higher", "lower"] | None
    definition: str
    can_be_zero: bool = False
    percentile: int | None = None

    @property
    def is_fraction(self) -> bool:
        """Whether it runs from 0 to 1. The other metrics with no unit are counts."""
        return not self.unit and self.name.endswith(("_rate", "_share", "_agreement", "_attainment"))

    @property
    def can_be_a_goal(self) -> bool:
        """Whether each round of a cell has it, and the best of them is worth having."""
        return self.better is not None and self.kind in ("speed", "latency", "power") and not self.is_fraction

    @property
    def comparable(self) -> bool:
        """Whether a ratio of two values means something, and has a good direction."""
        return self.better is not None and not self.can_be_zero

    @property
    def has_a_change(self) -> bool:
        """Whether a claim can set it against the baseline. A pass rate is compared case by case."""
        return self.comparable or self.name == "pass_rate"
