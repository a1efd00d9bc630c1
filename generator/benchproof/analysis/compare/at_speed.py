"""What a set-up delivers at a chosen speed per user, between the loads that were measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchproof.analysis.reduce.cells import CellResult

MOST_SPEEDS = 30
MOST_APART = 2.5  # times


@dataclass(frozen=True)
class AtSpeed:
    output_tok_s: float | None  # None between loads so far apart that the curve could bend anywhere
    per_gpu: float | None
    usd_per_mtok: float | None
    between: tuple[CellResult, CellResult]


def at_speed(sweep: Sequence[CellResult], user_tok_s: float) -> AtSpeed | None:
    """On the straight line between two neighbouring loads, with speed on a log scale as in the chart. Where
    several pairs span the speed, the best. None outside the speeds that were measured."""
    found = []
    for a, b in pairwise(sweep):
        here, there = a.values["user_tok_s"].value, b.values["user_tok_s"].value
        if min(here, there) <= user_tok_s <= max(here, there):
            if max(a.load, b.load) > MOST_APART * min(a.load, b.load):
                found.append(AtSpeed(None, None, None, (a, b)))
                continue
            share = math.log(user_tok_s / here) / math.log(there / here) if there != here else 0
            start = a.values["output_tok_s"].value
            total = start + share * (b.values["output_tok_s"].value - start)
            # The GPUs and their price are the same at every load.
            per_gpu, cost = a.get("output_tok_s_per_gpu"), a.get("usd_per_mtok")
            found.append(AtSpeed(total, per_gpu and per_gpu * total / start, cost and cost * start / total, (a, b)))
    return max(found, key=lambda option: option.output_tok_s or 0, default=None)


def speeds_to_offer(sweeps: Sequence[Sequence[CellResult]]) -> list[float]:
    """Round speeds, evenly spread on a log scale, at which some set-up has a figure. A set-up whose speeds lie so
    close together that none of those falls among them gets some of its own."""
    offered = _spanned(sweeps, MOST_SPEEDS)
    missed = [sweep for sweep in sweeps if not any(at_speed(sweep, speed) for speed in offered)]
    return sorted({*offered, *(speed for sweep in missed for speed in _spanned([sweep], 2))})


def _spanned(sweeps: Sequence[Sequence[CellResult]], steps: int) -> list[float]:
    measured = [cell.values["user_tok_s"].value for sweep in sweeps for cell in sweep]
    low, high = min(measured), max(measured)
    digits = 2 if high > 1.5 * low else 3
    spread = (low * (high / low) ** (step / steps) for step in range(steps + 1))
    rounded = dict.fromkeys(float(f"{speed:.{digits}g}") for speed in spread)
    return [speed for speed in rounded if any(at_speed(sweep, speed) for sweep in sweeps)]
