"""What a conclusion says, as fields. Logic, scripts and tests read these, and never its sentence."""

from dataclasses import dataclass
from typing import Literal

Direction = Literal["better", "worse", "mixed", "level", "unclear", "withheld"]
# Where a change shows: in every case, only at the heavier loads, in some other part of the cases, or each way in some.
Pattern = Literal["uniform", "under-load", "some-cases", "crossover"]


@dataclass(frozen=True)
class Winner:
    metric: str
    best: str | None  # None if no variant qualifies, or if the lead goes to different ones
    ties: list[str]


@dataclass(frozen=True)
class Change:
    variant: str
    metric: str
    direction: Direction
    pattern: Pattern | None  # None if no case is shown to have changed
    change_pct: float | None  # from the geometric mean of the cases' ratios


@dataclass(frozen=True)
class UsableLoad:
    usable_users: int | None  # the most that every workload of the sweep serves; None if one serves none
    sweep_ended: bool  # no heavier load was tried, so the real limit may be higher


Facts = Winner | Change | UsableLoad
