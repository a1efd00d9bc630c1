"""Launches `vllm serve`."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from benchproof.engines.driver import CONTINUOUS_USAGE, SPLITTING_KEYS, THINKING_OFF, Counters, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flag_names, flag_value, flags, unless_given
from benchproof.engines.prometheus import read_samples
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

_CACHE_INFO = "vllm:cache_config_info"
_CACHE_SETTINGS = ("block_size", "cache_dtype", "gpu_memory_utilization", "num_gpu_blocks")
_LOGPROBS = 128  # twice what the fidelity check keeps of its reference; vLLM allows 20
_CAPACITY = re.compile(r"^(?:.*EngineCore_DP(\d+))?.*KV cache size: ([\d,]+) tokens", re.MULTILINE)


class VllmDriver(Driver):
    applies = applied_by("portable") | {"executable"} | SPLITTING_KEYS
    key_flags = {
        "revision": "--revision",
        "dtype": "--dtype",
        "tensor_parallel": "--tensor-parallel-size",
        "max_model_len": "--max-model-len",
        "max_num_seqs": "--max-num-seqs",
        "max_num_batched_tokens": "--max-num-batched-tokens",
    }
    aliases = {"-tp": "--tensor-parallel-size", "-sc": "--speculative-config"}
    takes_abbreviations = True
    counters = Counters(
        drafts="vllm:spec_decode_num_drafts_total",
        drafted_tokens="vllm:spec_decode_num_draft_tokens_total",
        accepted_tokens="vllm:spec_decode_num_accepted_tokens_total",
        prefix_hits="vllm:prefix_cache_hits_total",
        prefix_queries="vllm:prefix_cache_queries_total",
        preemptions="vllm:num_preemptions_total",
        waiting="vllm:num_requests_waiting",
        running="vllm:num_requests_running",
        kv_usage="vllm:kv_cache_usage_perc",
        waited_s="vllm:request_queue_time_seconds_sum",
        prefill_s="vllm:request_prefill_time_seconds_sum",
        decode_s="vllm:request_decode_time_seconds_sum",
        finished="vllm:request_queue_time_seconds_count",
    )
    needs_gpu = loads_from_hub = True
    running_count_fields = CONTINUOUS_USAGE
    no_reasoning_fields = THINKING_OFF
    api_key_variable = "VLLM_API_KEY"
    model_owner = "vllm"
    install_hint = "Install vLLM, or set `executable` or `image`."

    @property
    def simulated(self) -> bool:
        return "synthetic_acceptance" in json.dumps([self.engine.args, self._speculation()]).replace("-", "_")

    @property
    def served_model(self) -> str | None:
        """With `--served-model-name` it answers to no other."""
        return flag_value(self.engine.args, "--served-model-name") or self.engine.model

    def command(self, port: int) -> list[str]:
        engine = self.engine
        settings = {
            "--host": self.place.host,
            "--port": port,
            **self.key_values(),
            "--enable-prefix-caching": engine.prefix_caching,
            # From 0.35 its help lists `--disable-prefix-caching`, which 0.32 doesn't know. All take this spelling.
            "--no-enable-prefix-caching": engine.prefix_caching is False,
            "--speculative-config": json.dumps(self._speculation()) if engine.speculative else None,
        }
        needed = {
            "--max-logprobs": _LOGPROBS if "fidelity" in self.checks else None,
            "--enable-auto-tool-choice": "tools" in self.checks,
        }
        settings |= unless_given(needed, engine.args)
        return [engine.executable or "vllm", "serve", str(engine.model), *flags(settings | self._nodes())]

    def environment(self, port: int) -> dict[str, str]:
        """With data parallelism or its Rust front end, it would give up on its own engines after 600 s."""
        place = self.place
        env = {"VLLM_ENGINE_READY_TIMEOUT_S": str(math.ceil(self.engine.startup_timeout_s))}
        if place.role != "server":
            env |= {"VLLM_NIXL_SIDE_CHANNEL_HOST": place.host, "VLLM_NIXL_SIDE_CHANNEL_PORT": str(place.side_port)}
        env |= {"VLLM_HOST_IP": place.host} if (self.engine.nodes or 1) > 1 else {}
        return {name: value for name, value in env.items() if name not in os.environ or "PORT" in name}

    def problems(self) -> Iterator[Problem]:
        if not self.engine.model:
            yield Problem((), "the vllm driver needs `model`.", at_key=True)
        engines, has_file = self.engine.stages().values() or [self.engine], "--config" in flag_names(self.engine.args)
        if (
            "tools" in self.checks
            and not has_file
            and not all(flag_value(e.args, "--tool-call-parser") for e in engines)
        ):
            message = "the tools check needs your model's parser, such as `--tool-call-parser hermes`, in `args`."
            yield Problem(("args",), message, at_key=True)
        most = flag_value(self.engine.args, "--max-logprobs") or ""
        if "fidelity" in self.checks and most.isdecimal() and int(most) < _LOGPROBS // 2:
            yield Problem(
                ("args",), f"the fidelity check needs `--max-logprobs {_LOGPROBS // 2}` or more. Leave it out."
            )
        for stage, engine in self.engine.stages().items():
            if not has_file and not any(name.startswith("--kv-transfer-config") for name in flag_names(engine.args)):
                message = "vLLM needs `--kv-transfer-config` in its `args`, with the connector that your cluster has."
                yield Problem((stage,), message, at_key=True)

    def prefers_consolidated(self, model: str) -> bool:
        return flag_value(self.engine.args, "--load-format") in (None, "auto", "mistral")

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        version = endpoint.read("/version").json()["version"]
        caches: list[dict[str, str]] = []
        settings: dict[str, Any] = {}
        with suppress(ConnectionError):  # `--disable-log-stats`, or a proxy, may hide either page
            caches = cache_configs(endpoint.read("/metrics").text)
        with suppress(ConnectionError):
            settings["max_model_len"] = endpoint.read("/v1/models").json()["data"][0].get("max_model_len")
        for cache in caches[:1]:
            settings |= {name: cache[name] for name in _CACHE_SETTINGS if cache.get(name, "None") != "None"}
            settings["prefix_caching"] = {"True": True, "False": False}.get(cache.get("enable_prefix_caching", ""))
        return EngineReport(version, settings, kv_cache_tokens=logged_capacity(log) or configured_capacity(caches))

    def _nodes(self) -> dict[str, object]:
        if (self.engine.nodes or 1) == 1:
            return {}
        place = self.place
        meeting = {"--master-addr": place.leader, "--master-port": place.leader_port}
        return {"--nnodes": self.engine.nodes, "--node-rank": place.rank, **meeting, "--headless": place.rank > 0}

    def _speculation(self) -> dict[str, Any]:
        if not (speculative := self.engine.speculative):
            return {}
        config = {
            "method": {"draft": "draft_model"}.get(speculative.method, speculative.method),
            "model": speculative.model,
            # Its drafter has a revision of its own, by default `main`.
            "revision": speculative.options.get("revision") or self.engine.draft_revision,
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
