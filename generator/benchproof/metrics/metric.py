"""What is known about a metric."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["count", "speed", "latency", "engine", "power", "capacity", "quality"]
# Metrics of one family measure the same thing: as other statistics of it, or per GPU.
Family = Literal[
    "ttft", "first_answer", "tpot", "itl", "e2e", "user-speed", "prefill-speed", "throughput", "steady", "sustained",
    "total", "request-rate", "slo", "capacity", "energy", "cost", "output-tokens", "reasoning", "other",
]  # fmt: skip
# What a figure changes with: the time of prefill or of decode, a round's whole duration, or how tokens were counted.
Mover = Literal["prefill", "decode", "duration", "token-counts"]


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
    family: Family = "other"
    moved_by: tuple[Mover, ...] = ()
    over_all_gpus: str | None = None  # of a metric per GPU, the one for the whole variant
    is_fraction: bool = False  # it runs from 0 to 1

    @property
    def sign(self) -> int:
        """A change times this is a gain."""
        return -1 if self.better == "lower" else 1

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
