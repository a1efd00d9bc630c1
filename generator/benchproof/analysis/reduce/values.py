"""A metric's value with its evidence, and the metrics that follow from others."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from benchproof.metrics import METRICS
from benchproof.record.types import Evidence, Figure, Launch

_STRENGTH: tuple[Evidence, ...] = ("stated", "summary", "requests")


class Value(Struct, frozen=True, omit_defaults=True, array_like=True, gc=False):
    value: float
    evidence: Evidence = "requests"
    resolution: float | None = None
    definition: str | None = None

    @classmethod
    def of(cls, figure: Figure) -> "Value":
        assert figure.value is not None
        return cls(figure.value, figure.evidence, figure.resolution, figure.definition)


Values = dict[str, Value]

# Each row is a metric, the metrics that give it, and how. `gpus` and `usd_per_hour` come from the launch.
FORMULAS: tuple[tuple[str, tuple[str, ...], Callable[..., float]], ...] = (
    ("completed", ("requests", "failed"), lambda requests, failed: requests - failed),
    ("requests", ("completed", "failed"), lambda completed, failed: completed + failed),
    ("failed", ("requests", "completed"), lambda requests, completed: requests - completed),
    ("output_tok_s", ("output_tokens", "duration_s"), lambda tokens, seconds: tokens / seconds),
    ("output_tok_s_per_gpu", ("output_tok_s", "gpus"), lambda rate, gpus: rate / gpus),
    ("output_tok_s", ("output_tok_s_per_gpu", "gpus"), lambda rate, gpus: rate * gpus),
    ("total_tok_s_per_gpu", ("total_tok_s", "gpus"), lambda rate, gpus: rate / gpus),
    ("user_tok_s", ("tpot_p50_ms",), lambda tpot: 1000 / tpot),
    (
        "outside_engine_ms",
        ("e2e_mean_ms", "server_queue_ms", "server_prefill_ms", "server_decode_ms"),
        lambda whole, *parts: whole - sum(parts),
    ),
    (
        "running_batch",
        ("req_s", "server_prefill_ms", "server_decode_ms"),
        lambda rate, prefill, decode: rate * (prefill + decode) / 1000,
    ),
    ("tok_s_per_kw", ("output_tok_s", "power_w"), lambda rate, watts: rate / watts * 1000),
    ("joules_per_token", ("power_w", "output_tok_s"), lambda watts, rate: watts / rate),
    ("usd_per_mtok", ("usd_per_hour", "steady_tok_s"), lambda price, rate: price / (rate * 3600) * 1e6),
    ("usd_per_mtok", ("usd_per_hour", "output_tok_s"), lambda price, rate: price / (rate * 3600) * 1e6),
)


def weakest(evidence: Iterable[Evidence]) -> Evidence:
    return min(evidence, key=_STRENGTH.index, default="summary")


def hourly_price(launch: Launch) -> float | None:
    whole, each = (launch.settings.get(key) for key in ("usd_per_hour", "usd_per_gpu_hour"))
    if isinstance(whole, int | float):
        return whole
    return each * launch.gpu_count if isinstance(each, int | float) and launch.gpu_count else None


def launch_values(launch: Launch | None) -> Values:
    given = {"gpus": launch.gpu_count, "usd_per_hour": hourly_price(launch)} if launch else {}
    return {name: Value(value) for name, value in given.items() if value}


def with_derived(values: Values, launch: Launch | None) -> Values:
    """Adds what the formulas give and the source didn't. A derived value is as weak as its weakest part."""
    context = launch_values(launch)
    known = values | context
    for metric, names, formula in FORMULAS:
        if metric not in known and all(name in known for name in names):
            parts = [known[name] for name in names]
            try:
                value = formula(*(part.value for part in parts))
            except ZeroDivisionError:
                continue
            definition = next((part.definition for part in parts if part.definition), None)
            known[metric] = Value(value, weakest(part.evidence for part in parts), None, definition)
    return {name: value for name, value in known.items() if name not in context}


def sped_up(values: Values, factor: float, also: tuple[str, ...] = ()) -> dict[str, float]:
    """The figures that would change, had the same work been done so many times as fast. A cost falls by as much."""
    names = (name for name in values if "duration" in METRICS[name].moved_by or name in also)
    return {name: values[name].value * factor ** METRICS[name].sign for name in names if factor}
