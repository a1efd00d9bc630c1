"""What the analysis needs to know of how a cell was measured, read once from a run's workload and launch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchproof.analysis.reduce.loads import has_tokens
from benchproof.analysis.reduce.rounds import middle, pause_s
from benchproof.analysis.reduce.values import hourly_price
from benchproof.record.types import Launch, Settings, TraceShape


class Price(NamedTuple):
    usd: float
    per: Literal["hour", "gpu-hour"]


class Conversation(NamedTuple):
    turns: float  # on average
    pause_s: float  # the wait between a reply and the next turn


@dataclass(frozen=True, kw_only=True)
class Setup:
    is_measured: bool  # as opposed to imported
    api: str | None
    has_tokens: bool
    output_tokens: int | None  # the limit, if it is one number
    forces_length: bool
    has_forced_replies: bool  # its own, or those of any of its parts
    has_random_prompts: bool  # likewise
    slo: Mapping[str, float]
    is_search: bool
    is_trace: bool
    trace: TraceShape | None  # older runs kept none
    max_concurrency: int | None
    mix: Mapping[str, float]  # each part's weight
    conversations: list[Conversation]  # its own, or those of its parts
    has_pauses: bool
    expects_tool_calls: bool
    tolerance_pct: float  # for bad requests, as the workload was measured
    model: str | None
    gpus: int | None
    price: Price | None  # as the author gave it
    usd_per_hour: float | None
    replicas: int
    slots: int | None  # over all the replicas that decode
    is_disaggregated: bool
    prefix_caching: bool | None
    unrepresentative: str | None  # the author's reason why its speeds must not be compared

    @property
    def logged_req_s(self) -> float | None:
        """The mean rate of the request log that it replays."""
        return self.trace.mean_req_s if self.trace else None


def read_setup(
    workload: Settings,
    parts: Mapping[str, Settings],
    launch: Launch | None,
    is_measured: bool,
    trace: TraceShape | None,
) -> Setup:
    """`parts` are the settings of the workloads that it mixes."""
    engine, prompts = launch.settings if launch else {}, [*parts.values()] or [workload]
    decoding = engine | engine["decode"] if isinstance(engine.get("decode"), dict) else engine
    sequences = _whole_number(decoding.get("max_num_seqs"))
    disowned = str(engine.get("unrepresentative") or "").strip()
    return Setup(
        is_measured=is_measured,
        api=workload.get("api"),
        has_tokens=has_tokens(workload),
        output_tokens=_whole_number(workload.get("output_tokens")),
        forces_length=bool(workload.get("ignore_eos")),
        has_forced_replies=any(keys.get("ignore_eos") for keys in prompts),
        has_random_prompts=any(map(_has_random_words, prompts)),
        slo=workload.get("slo") or {},
        is_search="search" in workload,
        is_trace=bool(workload.get("trace")),
        trace=trace,
        max_concurrency=workload.get("max_concurrency"),
        mix=workload.get("mix") or {},
        conversations=[Conversation(middle(keys["turns"]), pause_s(keys)) for keys in prompts if keys.get("turns")],
        has_pauses=any(map(pause_s, prompts)),
        expects_tool_calls=any("tool_result_tokens" in keys or "tool_delay_s" in keys for keys in prompts),
        tolerance_pct=workload.get("tolerance_pct", 0) if is_measured else 0,
        model=str(engine["model"]) if engine.get("model") else None,
        gpus=launch.gpu_count if launch else None,
        price=_price(engine),
        usd_per_hour=hourly_price(launch) if launch else None,
        replicas=_replicas(engine),
        slots=sequences and sequences * _replicas(decoding),
        is_disaggregated=bool(engine.get("prefill")),
        prefix_caching=engine.get("prefix_caching"),
        unrepresentative=(disowned if disowned[-1] in ".!?" else f"{disowned}.") if disowned else None,
    )


def _has_random_words(workload: Settings) -> bool:
    has_own_text = workload.get("dataset") or workload.get("trace_bodies")
    return not has_own_text or bool(workload.get("prefix_tokens") or workload.get("depth"))


def _whole_number(value: object) -> int | None:
    """An import's setting can be anything."""
    return value if isinstance(value, int) else None


def _replicas(engine: Settings) -> int:
    urls = engine.get("url")
    return max(_whole_number(engine.get("replicas")) or 1, len(urls) if isinstance(urls, list) else 1)


def _price(engine: Settings) -> Price | None:
    if "usd_per_hour" in engine:
        return Price(engine["usd_per_hour"], "hour")
    return Price(engine["usd_per_gpu_hour"], "gpu-hour") if "usd_per_gpu_hour" in engine else None
