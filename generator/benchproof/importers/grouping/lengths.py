"""Tells workloads apart by the lengths that were counted, where a file does not say which were asked for."""

import math
from statistics import fmean

from benchproof.importers.facts import WORKLOAD
from benchproof.importers.importer import Row
from benchproof.record.types import Record

# Fixed lengths may differ by this share and these tokens, which a tokenizer or a template can add.
_FIXED_SHARE, _FIXED_TOKENS = 0.01, 8
# Means of drawn lengths may differ by this share, and by 1 / sqrt(requests) more, up to the cap.
_DRAWN_SHARE, _DRAWN_CAP = 0.1, 0.4
# Another model, given the same prompts, can be this much more talkative.
_OTHER_SETUP_SHARE = 0.7
_FEWEST_TO_BE_FIXED = 2


class Length(Record, frozen=True):
    mean: float
    requests: int | None = None
    fixed: bool = False

    def near(self, other: "Length", least_share: float = 0) -> bool:
        low, high = sorted((self.mean, other.mean))
        if self.fixed and other.fixed:
            return high - low <= min(_FIXED_TOKENS, low / 8) + _FIXED_SHARE * low
        noise = max(1 / math.sqrt(side.requests) if side.requests else 0 for side in (self, other))
        return high <= low * (1 + max(least_share, min(_DRAWN_SHARE + noise, _DRAWN_CAP)))


class Lengths(Record, frozen=True):
    """A side is None if it is unknown, or if the file says what was asked for."""

    input: Length | None = None
    output: Length | None = None

    def near(self, other: "Lengths", same_setup: bool) -> bool:
        sides = ((self.input, other.input, 0), (self.output, other.output, 0 if same_setup else _OTHER_SETUP_SHARE))
        return all(ours is None or theirs is None or ours.near(theirs, share) for ours, theirs, share in sides)

    @property
    def known(self) -> int:
        return (self.input is not None) + (self.output is not None)


def counted_lengths(row: Row) -> Lengths:
    if row.names_workload:
        return Lengths()
    prompts = [request.prompt_tokens for request in row.requests if request.prompt_tokens]
    replies = [request.output_tokens for request in row.requests if request.output_tokens and not request.failure]
    return Lengths(_side(row, "input", prompts), _side(row, "output", replies))


def _side(row: Row, side: str, counts: list[int]) -> Length | None:
    stated = (f"{WORKLOAD}{side}_tokens", f"{WORKLOAD}most_{side}_tokens", *(("length",) if side == "input" else ()))
    if any(key in row.facts for key in stated):
        return None
    if isinstance(mean := row.facts.get(f"{WORKLOAD}mean_{side}_tokens"), int | float) and mean > 0:
        return Length(mean)
    if counts:
        return Length(fmean(counts), len(counts), len(counts) >= _FEWEST_TO_BE_FIXED and len(set(counts)) == 1)
    tokens, requests = row.value(f"{side}_tokens"), row.value("completed")
    if not tokens or not requests:
        return None
    # A total divides evenly by chance once in `requests`, so it shows a fixed length only among many.
    return Length(tokens / requests, int(requests), requests >= 8 and tokens % requests == 0)
