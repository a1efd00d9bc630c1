"""Launches `vllm serve`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from benchproof.engines.driver import CONTINUOUS_USAGE, Counters, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flags
from benchproof.engines.prometheus import read_samples
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

_CACHE_INFO = "vllm:cache_config_info"
_CACHE_SETTINGS = ("block_size", "cache_dtype", "gpu_memory_utilization", "num_gpu_blocks")
_CAPACITY = re.compile(r"^(?:.*EngineCore_DP(\d+))?.*KV cache size: ([\d,]+) tokens", re.MULTILINE)


class VllmDriver(Driver):
    applies = applied_by("portable") | {"executable"}
    aliases = {"-tp": "--tensor-parallel-size", "-sc": "--speculative-config"}
    counters = Counters(
        drafts="vllm:spec_decode_num_drafts_total",
        drafted_tokens="vllm:spec_decode_num_draft_tokens_total",
        accepted_tokens="vllm:spec_decode_num_accepted_tokens_total",
        prefix_hits="vllm:prefix_cache_hits_total",
        prefix_queries="vllm:prefix_cache_queries_total",
        preemptions="vllm:num_preemptions_total",
        waiting="vllm:num_requests_waiting",
    )
    needs_gpu = loads_from_hub = True
    running_count_fields = CONTINUOUS_USAGE
    install_hint = "Install vLLM, or set `executable` or `image`."

    @property
    def simulated(self) -> bool:
        return "synthetic_acceptance" in json.dumps([self.engine.args, self._speculation()]).replace("-", "_")

    def command(self, port: int) -> list[str]:
        engine = self.engine
        settings = {
            "--host": "127.0.0.1",
            "--port": port,
            "--revision": engine.revision,
            "--dtype": engine.dtype,
            "--tensor-parallel-size": engine.tensor_parallel,
            "--max-model-len": engine.max_model_len,
            "--max-num-seqs": engine.max_num_seqs,
            "--max-num-batched-tokens": engine.max_num_batched_tokens,
            "--enable-prefix-caching": engine.prefix_caching,
            # 0.35's help lists `--disable-prefix-caching`, which 0.32 doesn't know. Both take this spelling.
            "--no-enable-prefix-caching": engine.prefix_caching is False,
            "--speculative-config": json.dumps(self._speculation()) if engine.speculative else None,
        }
        return [engine.executable or "vllm", "serve", str(engine.model), *flags(settings)]

    def problems(self) -> Iterator[Problem]:
        if not self.engine.model:
            yield Problem((), "the vllm driver needs `model`.", at_key=True)

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        version = endpoint.read("/version").json()["version"]
        caches: list[dict[str, str]] = []
        settings: dict[str, Any] = {}
        with suppress(ConnectionError):  # `--disable-log-stats`, or a proxy, may hide either page
            caches = cache_configs(endpoint.read("/metrics").text)
        with suppress(ConnectionError):
            settings["max_model_len"] = endpoint.read("/v1/models").json()["data"][0].get("max_model_len")
        for cache in caches[:1]:
            settings |= {name: cache.get(name) for name in _CACHE_SETTINGS}
            settings["prefix_caching"] = {"True": True, "False": False}.get(cache.get("enable_prefix_caching", ""))
        return EngineReport(version, settings, kv_cache_tokens=logged_capacity(log) or configured_capacity(caches))

    def _speculation(self) -> dict[str, Any]:
        if not (speculative := self.engine.speculative):
            return {}
        config = {
            "method": {"draft": "draft_model"}.get(speculative.method, speculative.method),
            "model": speculative.model,
            "num_speculative_tokens": speculative.tokens,
        }
        return speculative.options | {key: value for key, value in config.items() if value is not None}


def logged_capacity(log: str) -> int | None:
    """Each data-parallel engine has a cache of its own, while tensor-parallel workers repeat one figure."""
    lines = "\n".join(line for line in log.split("\n") if "KV cache size: " in line)
    by_engine = {engine: int(tokens.replace(",", "")) for engine, tokens in _CAPACITY.findall(lines)}
    return sum(by_engine.values()) or None


def cache_configs(metrics: str) -> list[dict[str, str]]:
    return [labels for labels, _ in read_samples(metrics, [_CACHE_INFO]).get(_CACHE_INFO, [])]


def configured_capacity(caches: list[dict[str, str]]) -> int | None:
    """Blocks times their size is no substitute: it overstates the capacity of a model with several kinds of layer."""
    sizes = [cache.get("kv_cache_size_tokens", "") for cache in caches]
    return sum(map(int, sizes)) if sizes and all(map(str.isdecimal, sizes)) else None
