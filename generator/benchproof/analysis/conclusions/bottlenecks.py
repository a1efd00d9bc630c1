"""What limits each set-up: where more load stops giving more throughput, and what the server ran out of there."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Support
from benchproof.analysis.conclusions.change import MOST_VARIANTS
from benchproof.analysis.conclusions.conclusion import Cited, Conclusion
from benchproof.analysis.issues import log_ratio
from benchproof.analysis.reduce.cells import CellResult

Bound = Literal["slots", "kv-cache", "prefill", "bandwidth", "power", "client", "unknown"]

NEAR_THE_PEAK = 0.9  # of the highest throughput. The knee is the lightest load that reaches this
_STILL_SCALING = 0.8  # throughput that grows as at least this power of the load has met no limit
_BATCHING_PAYS = 0.1  # likewise, with the batch. Below it, more requests at once would gain nothing
_QUEUED = 0.1  # of a request's time
_PREEMPTED = 0.02  # of the requests
_FULL = 0.9  # of the KV cache, of the slots, or of the client's core
_OVERLAPPING = 1.5  # prefills that add up to so much of the time run side by side, so their sum is no limit
_MOSTLY = 0.5  # of the time, or of the memory's bandwidth, of which good decoding reaches little more
_SAME_PACE = 1.5  # times the TPOT at the load before
_UNSLOWED = 1.1  # times a step's time with nothing beside it
_UNTESTED = Support("moderate")  # it is read from signs, and only an experiment could show it


@dataclass(frozen=True, eq=False, kw_only=True)
class Bottleneck(Conclusion):
    kind = "bottleneck"
    sweep: list[CellResult]  # the lightest load first. For a search, its one cell
    knee: CellResult | None  # None for a search, and if throughput was still growing with the load
    past: CellResult  # where the limit shows: just past the knee, or in the probes that ended the search
    metric: str
    bound_by: Bound
    slots: int | None  # over all replicas, by the spec's word or the engine's
    prefill_share: float | None  # of the server's time
    outside_ms: float | None  # the time that load adds outside the engine, if that is much of a request's
    is_from_client: bool  # the engine told nothing of its queue, so it is inferred from the client's times
    ended_by: str | None  # of a search: the SLO's limit that most requests missed, or `failures`

    @property
    def variant(self) -> str:
        return self.past.cell.variant

    @property
    def is_explained(self) -> bool:
        return self.bound_by != "unknown" or bool(self.ended_by or self.outside_ms)


def bottlenecks(judge: Judge) -> Iterator[Bottleneck]:
    """For each variant, in its first search or sweep of loads. An import has one only if it tells of its server."""
    sweeps: dict[tuple[str | None, str], dict[object, list[CellResult]]] = {}
    for cell in judge.experiment.cells:
        is_told = cell.setup.is_measured or not {"server_decode_ms", "kv_usage", "mbu"}.isdisjoint(cell.values)
        if is_told and not cell.is_spoilt(judge.spec.tolerance_pct) and not cell.results[-1].run.lender:
            sweeps.setdefault((cell.cell.group, cell.cell.variant), {}).setdefault(cell.work, []).append(cell)
    earlier = judge.spec.following_variants
    for by_work in [own for (_, variant), own in sweeps.items() if variant not in earlier][:MOST_VARIANTS]:
        found = (
            _of_search(judge, own[0]) if own[0].setup.is_search else _of_sweep(judge, own) for own in by_work.values()
        )
        if first := next(filter(None, found), None):
            yield first


def _of_sweep(judge: Judge, cells: list[CellResult]) -> Bottleneck | None:
    metric = cells[0].headline or ""
    sweep = sorted((cell for cell in cells if cell.load and cell.get(metric)), key=lambda cell: cell.load)
    if len({cell.load for cell in sweep}) < 2:
        return None
    speeds = [_speed(cell, metric) for cell in sweep]
    index = next(index for index, speed in enumerate(speeds) if speed >= NEAR_THE_PEAK * max(speeds))
    last = min(index + 1, len(sweep) - 1)
    server = _Server(sweep[0], sweep[last - 1], sweep[last], metric)
    growth = _power(speeds[-2], speeds[-1], sweep[-2].load, sweep[-1].load)
    is_scaling = index == last and growth >= _STILL_SCALING and not server.is_preempting
    bound_by = "unknown" if is_scaling else _bound(judge, server, server.is_queueing)
    knee = None if is_scaling else sweep[index]
    return _bottleneck(judge, sweep, knee, server, bound_by, None)


def _of_search(judge: Judge, cell: CellResult) -> Bottleneck | None:
    searches = [(result.search, result.probes) for result in cell.rounds if result.search]
    failing = [
        probe
        for search, probes in searches
        for probe, outcome in zip(probes, search.probes, strict=True)
        if outcome.load == search.lowest_failed
    ]
    misses = Counter[str]()
    for probe in failing:
        misses.update({**probe.reduced.over_limit, "failures": sum(probe.reduced.failures.values())})
    if not misses.total() or not cell.headline or cell.headline not in cell.values:
        return None
    [(ended_by, _)] = misses.most_common(1)
    lightest = CellResult(searches[0][1][0].header.cell, [probes[0] for _, probes in searches])
    server = _Server(lightest, lightest, CellResult(failing[0].header.cell, failing), "req_s")
    # A burst is enough to miss a limit, however short the mean wait is.
    is_queueing = ended_by not in ("tpot_ms", "failures") and (server.is_queueing or server.has_had_a_queue)
    return _bottleneck(judge, [cell], None, server, _bound(judge, server, is_queueing, cell), ended_by)


def _bottleneck(
    judge: Judge,
    sweep: list[CellResult],
    knee: CellResult | None,
    server: "_Server",
    bound_by: Bound,
    ended_by: str | None,
) -> Bottleneck:
    cited, metric = knee or sweep[-1], sweep[0].headline or ""
    is_from_client = bound_by == "slots" and not server.tells_of_its_queue
    return Bottleneck(
        support=support([judge.stated_figures([cited], metric), _UNTESTED], is_open=is_from_client),
        cited=[Cited(cited, metric)],
        sweep=sweep,
        knee=knee,
        past=server.past,
        metric=metric,
        bound_by=bound_by,
        slots=server.slots,
        prefill_share=server.prefill_share,
        outside_ms=server.outside_ms,
        is_from_client=is_from_client,
        ended_by=ended_by,
    )


def _bound(judge: Judge, server: "_Server", is_queueing: bool, search: CellResult | None = None) -> Bound:
    past = server.past
    cpu_shares = [result.header.client.cpu_share for result in past.rounds if result.header.client]
    if (search or past).cell in judge.doubts.cells_with("client-bound") and min(cpu_shares, default=0) >= _FULL:
        return "client"
    if server.is_preempting or (is_queueing and server.has_no_room and not server.has_full_slots):
        return "kv-cache"
    is_prefilling = (server.prefill_share or 0) >= _MOSTLY
    has_no_slot = server.has_full_slots if server.slots else not is_prefilling
    if is_queueing and has_no_slot and server.gains_from_batching:
        return "slots"
    if (past.get("power_capped_share") or 0) >= _MOSTLY:
        return "power"
    if is_prefilling and not server.outside_ms:
        return "prefill"
    return "bandwidth" if (past.get("mbu") or 0) >= _MOSTLY else "unknown"


@dataclass(frozen=True)
class _Server:
    """One set-up at three loads."""

    lightest: CellResult
    before: CellResult  # the one before `past`
    past: CellResult
    metric: str

    @property
    def tells_of_its_queue(self) -> bool:
        return not {"server_queue_ms", "queue_depth"}.isdisjoint(self.past.values)

    @property
    def is_queueing(self) -> bool:
        past = self.past
        if (queue_ms := past.get("server_queue_ms")) is not None and (e2e_ms := past.get("e2e_mean_ms")):
            return queue_ms >= _QUEUED * e2e_ms
        if (depth := past.get("queue_depth")) is not None:
            return depth >= _QUEUED * (depth + (past.get("running_batch") or past.load))
        # Requests that wait get their first token later, and the rest at the same pace.
        added_ms = (past.get("ttft_mean_ms") or 0) - (self.before.get("ttft_mean_ms") or 0)
        pace, usual = past.get("tpot_mean_ms"), self.before.get("tpot_mean_ms")
        return added_ms > _QUEUED * (past.get("e2e_mean_ms") or 0) and bool(
            pace and usual and pace < _SAME_PACE * usual
        )

    @property
    def has_had_a_queue(self) -> bool:
        added_ms = (self.past.get("server_queue_ms") or 0) - (self.lightest.get("server_queue_ms") or 0)
        return bool(self.past.get("queue_depth_max")) or added_ms > _QUEUED * (self.past.get("ttft_mean_ms") or 0)

    @property
    def outside_ms(self) -> float | None:
        added_ms = (self.past.get("outside_engine_ms") or 0) - (self.lightest.get("outside_engine_ms") or 0)
        return added_ms if added_ms > _MOSTLY / 2 * (self.past.get("e2e_mean_ms") or 0) else None

    @property
    def slots(self) -> int | None:
        launch = self.past.launch
        reported = launch.engine_settings.get("max_num_seqs") if launch else None
        return self.past.setup.slots or (reported * self.past.setup.replicas if isinstance(reported, int) else None)

    @property
    def has_full_slots(self) -> bool:
        if not self.slots:
            return False
        if (most := self.past.get("running_batch_max")) is not None:
            return most >= _FULL * self.slots
        # A mean lies well below the peak, with the ramp, the drain and random arrivals in it.
        return (self.past.get("running_batch") or self.past.load) >= _MOSTLY * self.slots

    @property
    def is_preempting(self) -> bool:
        return (self.past.get("preemptions") or 0) >= _PREEMPTED * (self.past.fewest_in_a_round("requests") or 1)

    @property
    def has_no_room(self) -> bool:
        """Whether one more request would not have fitted into the KV cache."""
        batch = self.past.get("running_batch_max") or self.past.get("running_batch")
        each = max(1, (batch or 0) / self.past.setup.replicas)
        return (self.past.get("kv_usage_max") or 0) * (1 + 1 / each if batch else 1) >= _FULL

    @property
    def gains_from_batching(self) -> bool:
        """False only if its batch has grown to no purpose, so that a larger one would not help either."""
        first, last = self.lightest.get("running_batch"), self.past.get("running_batch")
        if not first or not last or last < _SAME_PACE * first:
            return True
        before, after = _speed(self.lightest, self.metric), _speed(self.past, self.metric)
        return _power(before, after, first, last) >= _BATCHING_PAYS

    @property
    def has_time_to_spare(self) -> bool:
        """True if several requests run at once, and neither their prefill nor their decode is slower than alone.
        Separate prefill workers can be full and leave both as they were."""
        batch_each = (self.past.get("running_batch") or 0) / self.past.setup.replicas
        if batch_each < _SAME_PACE or self.past.setup.is_disaggregated:
            return False
        paces = ((self.past.get(name), self.lightest.get(name)) for name in ("server_prefill_ms", "tpot_mean_ms"))
        return all(loaded and alone and loaded < _UNSLOWED * alone for loaded, alone in paces)

    @property
    def prefill_share(self) -> float | None:
        """By what a prefill takes with nothing beside it, less a step's fixed cost, which a batch shares. Under load,
        its time includes other requests' work."""
        step_ms, rate = self.lightest.get("tpot_p50_ms") or 0, self.past.get("req_s")
        alone_ms = max(0, (self.lightest.get("server_prefill_ms") or 0) - step_ms)
        is_alone = (self.lightest.get("running_batch") or 0) <= _SAME_PACE * self.past.setup.replicas
        if not (alone_ms and rate and is_alone) or self.has_time_to_spare:
            return None
        share = rate * alone_ms / 1000 / self.past.setup.replicas
        return share if share < _OVERLAPPING else None


def _speed(cell: CellResult, metric: str) -> float:
    """The ramp and the drain grow with the load, and would bend the curve."""
    return (metric == "output_tok_s" and cell.get("steady_tok_s")) or cell.get(metric) or 0


def _power(before: float, after: float, lighter: float, heavier: float) -> float:
    """The power of the load as which a throughput grew. It is 1 if they grew alike."""
    return log_ratio(after, before) / log_ratio(heavier, lighter) if heavier > lighter else 0
