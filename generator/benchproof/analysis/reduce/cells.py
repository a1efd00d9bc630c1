"""A cell: what its rounds come to, failed ones included."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from statistics import fmean, median

from msgspec import structs

from benchproof.analysis.reduce.capacity import pooled_rate
from benchproof.analysis.reduce.estimate import Estimate, average, geometric_interval, has_geometric_mean
from benchproof.analysis.reduce.order_statistics import SAMPLES_NEEDED, pooled_percentile
from benchproof.analysis.reduce.replies import Replies
from benchproof.analysis.reduce.rounds import K, Reduced
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.reduce.setup import Setup
from benchproof.analysis.reduce.values import Value, Values, weakest
from benchproof.analysis.stats.intervals import CONFIDENCE, share_interval
from benchproof.metrics import METRICS, REQUEST_COUNTS
from benchproof.record.types import Cell, Launch, LoadName, Settings

Sweep = tuple[str | None, str]  # a group and a workload

# The first of these that a cell has is the one that sentences, markers and history are about.
_HEADLINES = (
    "capacity_req_s",
    "capacity_streams",
    "sustained_tok_s",
    "output_tok_s",
    "output_tok_s_per_gpu",
    "offline_decode_tok_s",
    "offline_prefill_tok_s",
    "prefill_tok_s",
    "total_tok_s",
    "req_s",
    "user_tok_s",
)


@dataclass(frozen=True, eq=False)
class CellResult:
    cell: Cell
    results: list[Result]

    @property
    def sweep(self) -> Sweep:
        return self.cell.group, self.cell.workload

    @property
    def load(self) -> float:
        """Its users or its rate, by which the cells of one sweep can be put in order."""
        return self.cell.concurrency or self.cell.rate or 0

    @cached_property
    def work(self) -> Cell:
        """What is asked of each request: the cell less its variant and its load."""
        return structs.replace(self.cell, variant="", concurrency=None, rate=None)

    @cached_property
    def rounds(self) -> list[Result]:
        return [result for result in self.results if result.is_round]

    @cached_property
    def timed(self) -> list[Result]:
        """The rounds in which requests were sent: for a search, its probes."""
        return [sent for result in self.rounds for sent in result.probes or [result]]

    @cached_property
    def simulated(self) -> bool:
        return any(result.simulated for result in self.results)

    @cached_property
    def confidence(self) -> float | None:
        """What its intervals need, where its number of rounds depended on results."""
        rules = (result.run.manifest.stopping for result in self.results)
        return max((rule.confidence for rule in rules if rule), default=None)

    @property
    def setup(self) -> Setup:
        return self.results[-1].setup

    @cached_property
    def unbracketed(self) -> list[Result]:
        """Searches that found no load on one side of the capacity."""
        return [result for result in self.rounds if result.search and result.header.status != "found"]

    @cached_property
    def log_step(self) -> float:
        """A search finds the capacity only to within its step. This is the log of that step, or 0."""
        steps = [math.log(result.search.step) for result in self.results if result.search]
        return math.fsum(steps) / len(self.results)

    @cached_property
    def values(self) -> Values:
        """The value of its estimate in each metric."""
        if len(self.rounds) < 2:
            return self.medians
        return {
            metric: structs.replace(value, value=self._pooled_tails.get(metric) or self._average(metric, rounds))
            if METRICS[metric].comparable and (rounds := self.by_round(metric))
            else value
            for metric, value in self.medians.items()
        }

    def _average(self, metric: str, rounds: list[float]) -> float:
        return average(metric, rounds) * self._borne_out ** METRICS[metric].sign

    @cached_property
    def _borne_out(self) -> float:
        """Of a search over rates: the share of its rounds' mean that their probes bear out. Its cost moves with it."""
        rounds = self.by_round("capacity_req_s")
        rate = pooled_rate([result.search for result in self.rounds if result.search]) if len(set(rounds)) > 1 else None
        return rate / average("capacity_req_s", rounds) if rate else 1

    @cached_property
    def _pooled_tails(self) -> dict[str, float]:
        return {metric: tail for metric in self.medians if (tail := self._pooled_tail(metric))}

    def _pooled_tail(self, metric: str) -> float | None:
        """A tail percentile over all the requests, if they support it and a round's own don't. A short round seldom has
        the rare slow request, so the mean of the rounds' tails would be far too low."""
        family, percentile = METRICS[metric].family, METRICS[metric].percentile
        completed = self.medians.get("completed")
        if percentile is None or percentile <= 50 or not completed or completed.value < SAMPLES_NEEDED[percentile]:
            return None
        ranked = [result.reduced.ranked[family] for result in self.rounds if family in result.reduced.ranked]
        if not ranked or len(ranked) < len(self.rounds):
            return None
        if min(each.ranks[-1] for each in ranked) >= SAMPLES_NEEDED[percentile]:
            return None
        return pooled_percentile(ranked, percentile)

    def estimate(self, metric: str, confidence: float | None = None) -> Estimate:
        value, rounds = self.values[metric], self.by_round(metric)
        confidence = confidence or self.confidence or CONFIDENCE
        if not rounds or value.evidence == "stated":
            return Estimate(value.value, "reported", is_stated=value.evidence == "stated")
        if metric in REQUEST_COUNTS:
            return Estimate(value.value, "total")
        if metric == "slo_attainment":
            counts = [result.reduced.judged for result in self.rounds if result.get(metric) is not None]
            return Estimate(
                value.value, "pooled", *share_interval(rounds, counts, confidence) if all(counts) else (None, None)
            )
        if len(rounds) > 1 and metric in self._pooled_tails:
            return Estimate(value.value, "pooled")
        if not has_geometric_mean(metric, rounds):
            return Estimate(value.value, "median")
        if (interval := geometric_interval(rounds, confidence)) is None:
            return Estimate(value.value, "geometric-mean")
        # A capacity may be a step higher than a search found, and so its cost a step lower.
        (low, high), step = interval, math.exp(self.log_step)
        if METRICS[metric].better == "higher":
            return Estimate(value.value, "geometric-mean", low * self._borne_out, high * step)
        return Estimate(value.value, "geometric-mean", low / step, high / self._borne_out)

    @cached_property
    def medians(self) -> Values:
        """Totals of the counts, the pooled SLO, and medians of the rest. A source's own median fills in for rounds."""
        values = {}
        sources = [[result.reduced.values for result in results] for results in (self.rounds, self.results)]
        present = set[str]().union(*sources[-1])
        for metric in filter(present.__contains__, METRICS):
            for results in sources:
                parts = [own[metric] for own in results if metric in own]
                # A total that lacks some rounds would be a wrong one.
                if parts and (metric not in REQUEST_COUNTS or len(parts) == len(results)):
                    values[metric] = _combine(metric, parts)
                    break
        counted = [
            (r.get("slo_attainment"), r.reduced.judged) for r in self.rounds if r.get("slo_attainment") is not None
        ]
        if counted and all(requests for _, requests in counted):  # a median would hide a round in which many missed it
            pooled = fmean([share or 0 for share, _ in counted], [requests for _, requests in counted])
            values["slo_attainment"] = structs.replace(values["slo_attainment"], value=pooled)
        return values

    def get(self, metric: str) -> float | None:
        return self.values[metric].value if metric in self.values else None

    def by_round(self, metric: str) -> list[float]:
        return [value for result in self.rounds if (value := result.get(metric)) is not None]

    @cached_property
    def failures(self) -> Counter[str]:
        return sum((Counter(result.reduced.failures) for result in self.rounds or self.results), Counter())

    @cached_property
    def replies(self) -> Replies:
        return Replies.pooled([result.reduced.replies for result in self.timed])

    @cached_property
    def long(self) -> int:
        return sum(result.reduced.long for result in self.timed)

    @cached_property
    def short(self) -> float:
        return self.get("short") or self._in_probes("short")

    def _in_probes(self, count: str) -> float:
        return sum(probe.get(count) or 0 for result in self.rounds for probe in result.probes)

    @property
    def launch(self) -> Launch | None:
        return self.results[-1].launch

    @property
    def settings(self) -> Settings:
        return self.results[-1].settings

    @property
    def workload(self) -> Settings:
        return self.results[-1].workload

    @cached_property
    def parts(self) -> dict[str, "CellResult"]:
        """Of a mix or a trace: the cell as each part's requests alone make it."""
        names = self.setup.trace.parts if self.setup.trace else self.results[-1].parts
        found = {name: self._sliced(name, attrgetter("parts")) for name in names}
        return {name: part for name, part in found.items() if part.results}

    @cached_property
    def turns(self) -> dict[int, "CellResult"]:
        numbers = sorted({number for result in self.rounds for number in result.reduced.turns})
        return {number: self._sliced(number, attrgetter("turns")) for number in numbers}

    def _sliced(self, key: K, slices: Callable[[Reduced], Mapping[K, Reduced]]) -> "CellResult":
        own = ((result, slices(result.reduced).get(key)) for result in self.rounds)
        return CellResult(self.cell, [replace(result, reduced=reduced) for result, reduced in own if reduced])

    @cached_property
    def has_reasoning(self) -> bool:
        """True if any reply reasoned, so that its first answer is not simply its first token."""
        return any(result.get("reasoning_share") or result.get("unanswered") for result in self.timed)

    @property
    def at_capacity(self) -> list[Result]:
        """The rounds that show it at work: for a search, each round's highest probe that passed."""
        found = ((result, result.search) for result in self.rounds)
        passed = (
            probe
            for result, search in found
            if search and search.highest_passed
            for probe in result.probes
            if probe.file == result.file
        )
        return list(passed) if self.results[-1].search else self.rounds or self.results

    @property
    def load_kind(self) -> LoadName | None:
        """None for a search, whose probes each have one."""
        return self.results[-1].header.load_kind

    @cached_property
    def headline(self) -> str | None:
        if search := self.results[-1].search:
            return search.metric
        if not self.setup.has_tokens and "req_s" in self.values:
            return "req_s"
        if self.setup.output_tokens == 1 and "prefill_tok_s" in self.values:
            return "prefill_tok_s"
        comparable = (name for name in self.values if METRICS[name].comparable)
        return next((name for name in (*_HEADLINES, *comparable) if name in self.values), None)

    def bad_share_pct(self) -> float:
        """Failed, short and long requests, as a share of all. Counts that are not known are taken as none."""
        bad = sum(self.failures.values()) + self.short + self.long
        return 100 * bad / max(self.get("requests") or self._in_probes("requests"), bad, 1)

    def is_spoilt(self, tolerance_pct: float) -> bool:
        """True if it has more bad requests than the spec tolerates, and than its workload did when it was measured.

        Such a cell gives no ratio, wins no ranking, bears out no claim and joins no history.
        """
        return self.bad_share_pct() > max(tolerance_pct, self.setup.tolerance_pct)

    def supports(self, metric: str) -> bool:
        """False for a tail percentile that its requests, over all its rounds, are known to be too few for."""
        percentile, count = METRICS[metric].percentile, self.get("completed") or self.get("requests")
        if percentile is None or percentile <= 50 or count is None:
            return True
        return count - sum(result.reduced.chosen_to_cancel for result in self.rounds) >= SAMPLES_NEEDED[percentile]

    @property
    def unanswered(self) -> tuple[int, int]:
        """How many valid replies reached no answer, and how many valid replies there are."""
        count, valid = (sum(int(r.get(name) or 0) for r in self.timed) for name in ("unanswered", "completed"))
        return count, valid

    @property
    def prompt_tokens(self) -> float | None:
        """The mean for a valid request."""
        counts = [(result.get("input_tokens"), result.get("completed")) for result in self.rounds]
        known = [(tokens, valid) for tokens, valid in counts if tokens and valid]
        return sum(tokens for tokens, _ in known) / sum(valid for _, valid in known) if known else None

    def fewest_in_a_round(self, *counts: str) -> float | None:
        """The smallest value of the first of these counts that it has. With no rounds it has only its total."""
        for name in counts:
            if values := [count for result in self.rounds or self.results if (count := result.get(name))]:
                return min(values)
        return None


def failed_of_sent(cells: Sequence[CellResult]) -> tuple[int, float]:
    """Over all the cells. Where the requests are not counted, at least the failed ones were sent."""
    failed = sum(cell.failures.total() for cell in cells)
    return failed, max(failed, sum(cell.get("requests") or 0 for cell in cells))


def _combine(metric: str, parts: list[Value]) -> Value:
    numbers, evidence, resolutions, definitions = zip(*map(structs.astuple, parts), strict=True)
    return Value(
        sum(numbers) if metric in REQUEST_COUNTS else median(numbers),
        weakest(evidence),
        min(resolutions) if all(resolutions) else None,
        next(filter(None, definitions), None),
    )
