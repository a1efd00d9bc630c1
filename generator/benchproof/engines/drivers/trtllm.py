"""Launches TensorRT-LLM's `trtllm-serve`, which takes some settings only from a config file."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from benchproof.engines.driver import CONTINUOUS_USAGE, THINKING_OFF, Counters, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import as_words, flag_names, flag_value, flag_values, flags
from benchproof.engines.hosts import slurm
from benchproof.record.hashes import sha256
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

_DEFAULT_STEP_TOKENS = 8192
_METHODS = {"ngram": "NGram", "draft": "DraftTarget", "mtp": "MTP", "eagle3": "Eagle3"}
# Config keys that would compete with one of the spec's.
_PORTABLE = {
    "tensor_parallel_size": "tensor_parallel",
    "max_seq_len": "max_model_len",
    "max_batch_size": "max_num_seqs",
    "max_num_tokens": "max_num_batched_tokens",
    "speculative_config": "speculative",
    "dtype": "dtype",
}
_MPI_HOST_FLAGS = frozenset({"-H", "-host", "--host", "-hostfile", "--hostfile", "-machinefile", "--machinefile"})


class TrtllmDriver(Driver):
    applies = applied_by("portable") | {"executable", "options"}
    key_flags = {
        "revision": "--revision",
        "tensor_parallel": "--tp_size",
        "max_model_len": "--max_seq_len",
        "max_num_seqs": "--max_batch_size",
        "max_num_batched_tokens": "--max_num_tokens",
    }
    aliases = {"--tensor-parallel-size": "--tp-size", "--hf-revision": "--revision"}
    counters = Counters(
        path="/prometheus/metrics",
        drafted_tokens="trtllm_spec_decode_num_draft_tokens_total",
        accepted_tokens="trtllm_spec_decode_num_accepted_tokens_total",
        prefix_hits="trtllm_prompt_cached_tokens_total",
        prefix_queries="trtllm_prompt_tokens_total",
        waiting="trtllm_num_requests_waiting",
    )
    needs_gpu = loads_from_hub = keeps_entrypoint = True
    running_count_fields = CONTINUOUS_USAGE
    no_reasoning_fields = THINKING_OFF
    model_owner = "tensorrt_llm"
    takes_api_key = False
    install_hint = "Install TensorRT-LLM, or set `executable` or `image`."

    @property
    def simulated(self) -> bool:
        return "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS" in self.engine.env

    @property
    def served_model(self) -> str | None:
        return flag_value(self.engine.args, "--served-model-name") or self.engine.model

    @property
    def longest_prompt(self) -> tuple[int, Problem] | None:
        """Unless prefill is chunked, a prompt must fit one step."""
        engine = self.engine
        overrides = dict(self._overrides().values())
        given = overrides.get("max_num_tokens") or flag_value(engine.args, "--max-num-tokens") or ""
        chunked = (
            engine.options.get("enable_chunked_prefill")
            or "--enable-chunked-prefill" in flag_names(engine.args)
            or overrides.get("enable_chunked_prefill", "").lower() in ("true", "yes", "on", "1")
        )
        most = engine.max_num_batched_tokens or (int(given) if given.isdecimal() else _DEFAULT_STEP_TOKENS)
        message = (
            f"TensorRT-LLM refuses one over {most:,}. "
            "Raise `max_num_batched_tokens`, or set `options: {enable_chunked_prefill: true}`."
        )
        return None if chunked or engine.url else (most, Problem(("max_num_batched_tokens",), message, at_key=True))

    def command(self, port: int) -> list[str]:
        engine = self.engine
        [config] = self.files()
        settings = {
            "--host": self.place.host,
            "--port": port,
            **self.key_values(),
            "--extra_llm_api_options": config,
        }
        return [engine.executable or "trtllm-serve", str(engine.model), *flags(settings)]

    def environment(self, port: int) -> dict[str, str]:
        """Open MPI starts its workers, even for one GPU, and can hang on a host's bridge or fabric. Loopback does."""
        if self._wrap_picks_hosts():
            return {}
        chosen = self.engine.env.keys() | (() if self.engine.image else os.environ.keys())
        # Open MPI refuses to start if it has both a list of interfaces to use and a list to avoid.
        return {
            f"{prefix}_include": "lo"
            for prefix in ("OMPI_MCA_btl_tcp_if", "OMPI_MCA_oob_tcp_if")
            if chosen.isdisjoint({f"{prefix}_include", f"{prefix}_exclude"})
        }

    def files(self) -> dict[str, str]:
        text = json.dumps(self._config())  # JSON is YAML too
        return {f".cache/benchproof/trtllm-{sha256(text.encode())[:12]}.yml": text}

    def problems(self) -> Iterator[Problem]:
        engine = self.engine
        if not engine.model:
            yield Problem((), "the trtllm driver needs `model`.", at_key=True)
        if {"--config", "--extra-llm-api-options"} & set(flag_names(engine.args)):
            yield Problem(("args",), "benchproof writes the config file. Put its keys under `options`.")
        for theirs in engine.options.keys() & _PORTABLE.keys():
            yield Problem(("options", theirs), f"set `{_PORTABLE[theirs]}` in its place.", at_key=True)
        if engine.speculative and engine.speculative.revision:
            yield Problem(("speculative", "revision"), "TensorRT-LLM can't pin it. Give a folder.", at_key=True)
        cache = engine.options.get("kv_cache_config", {})
        if not isinstance(cache, dict) or "enable_block_reuse" in cache:
            message = "give keys with values, and `prefix_caching` in place of `enable_block_reuse`."
            yield Problem(("options", "kv_cache_config"), message)
        else:
            yield from self._override_problems()
        if "tools" in self.checks and not flag_value(engine.args, "--tool-parser"):
            message = "the tools check needs your model's parser, such as `--tool_parser qwen3`, in `args`."
            yield Problem(("args",), message, at_key=True)

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        # The first such line is from a trial allocation.
        sizes = re.findall(r"max tokens in paged KV cache \((\d+)\)", log)
        version = endpoint.read("/version").json()["version"]
        is_old = re.match(r"v?(0\.|1\.[012](?!\d))", str(version))
        notes = ("Before 1.3, TensorRT-LLM counts no speculation, cache hits or queue.",) if is_old else ()
        return EngineReport(version, kv_cache_tokens=int(sizes[-1]) if sizes else None, notes=notes)

    def _overrides(self) -> dict[int, tuple[str, str]]:
        """The dotted key and the value of each `--set KEY=VALUE`, by its position in `args`."""
        parts = {index: text.partition("=") for index, text in flag_values(self.engine.args, "--set").items()}
        return {index: (key, value) for index, (key, _, value) in parts.items()}

    def _override_problems(self) -> Iterator[Problem]:
        """`--set` overrules both the flags and the config file, so the record would show a value that wasn't used."""
        recorded = [
            theirs for theirs, ours in _PORTABLE.items() if getattr(self.engine, ours) and ours != "speculative"
        ]
        recorded += _dotted_keys(self._config())
        if self.engine.revision:
            recorded.append("revision")
        for index, (key, _) in self._overrides().items():
            if any(f"{key}.".startswith(f"{other}.") or other.startswith(f"{key}.") for other in recorded):
                message = f"`--set {key}` would overrule what benchproof sets, by itself or from another key. Keep one."
                yield Problem(("args", index), message)

    def _wrap_picks_hosts(self) -> bool:
        """Then its ranks may be on several."""
        with suppress(ValueError):  # quotes that don't close are reported elsewhere
            wrap = as_words(self.engine.wrap)
            is_mpirun = any(word.endswith(("mpirun", "mpiexec")) for word in wrap)
            return slurm.places_tasks(wrap) or (is_mpirun and not _MPI_HOST_FLAGS.isdisjoint(flag_names(wrap)))
        return False

    def _config(self) -> dict[str, Any]:
        engine = self.engine
        # Without these two it serves no metrics.
        config = {"return_perf_metrics": True, "enable_iter_perf_stats": True} | engine.options
        if engine.dtype:
            config["dtype"] = engine.dtype
        if engine.prefix_caching is not None:
            cache = engine.options.get("kv_cache_config", {})
            config["kv_cache_config"] = cache | {"enable_block_reuse": engine.prefix_caching}
        if speculative := engine.speculative:
            method = _METHODS.get(speculative.method.lower(), speculative.method)
            own = {
                "decoding_type": method,
                "max_draft_len": speculative.tokens,
                "num_nextn_predict_layers": speculative.tokens if method == "MTP" else None,
                "speculative_model": speculative.model,
            }
            config["speculative_config"] = speculative.options | {k: v for k, v in own.items() if v is not None}
        return config


def _dotted_keys(config: dict[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _dotted_keys(value))
        else:
            yield key
