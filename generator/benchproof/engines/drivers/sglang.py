"""Launches `sglang serve`."""

import os
import re
from collections.abc import Iterator
from typing import Any

from benchproof.engines.driver import CONTINUOUS_USAGE, Counters, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flags
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

_METHODS = {"MTP": "NEXTN", "DRAFT": "STANDALONE"}
# These draft a tree, whose depth and width must be given with its size.
_TREES = frozenset({"EAGLE", "EAGLE3", "NEXTN", "STANDALONE", "FROZEN_KV_MTP"})
# The server's names for settings, with the spec's. Nothing else is kept, since its answer may hold the API key.
_REPORTED = {
    "tp_size": "tensor_parallel",
    "context_length": "max_model_len",
    "max_running_requests": "max_num_seqs",
    "chunked_prefill_size": "max_num_batched_tokens",
    **{name: name for name in ("model_path", "dp_size", "ep_size", "pp_size", "quantization", "kv_cache_dtype")},
    **{name: name for name in ("attention_backend", "mem_fraction_static", "speculative_algorithm")},
}


class SglangDriver(Driver):
    applies = applied_by("portable") | {"executable"}
    aliases = {"--tp": "--tp-size", "--tensor-parallel-size": "--tp-size", "--model": "--model-path"}
    counters = Counters(
        drafts="spec_verify_ct",
        drafted_tokens="spec_num_proposed_drafts",
        accepted_tokens="spec_num_correct_drafts",
        prefix_hits="sglang:cached_tokens_total",
        prefix_queries="sglang:prompt_tokens_total",
        preemptions="sglang:num_retracted_requests_total",
        waiting="sglang:num_queue_reqs",
    )
    needs_gpu = loads_from_hub = True
    ready_path = "/ready"  # /health generates a token
    running_count_fields = CONTINUOUS_USAGE
    install_hint = "Install SGLang, or set `executable` or `image`."

    @property
    def simulated(self) -> bool:
        inherited = {} if self.engine.url or self.engine.image else dict(os.environ)
        return not (inherited | self.engine.env).get("SGLANG_SIMULATE_ACC_LEN", "-1").startswith(("-", "0"))

    @property
    def request_fields(self) -> dict[str, Any]:
        """Its metrics have only gauges of acceptance, so each reply is asked for its counts."""
        return {"return_spec_tokens_details": True} if self.engine.speculative else {}

    def command(self, port: int) -> list[str]:
        engine = self.engine
        settings = {
            "--model-path": engine.model,
            "--host": "127.0.0.1",
            "--port": port,
            "--enable-metrics": True,
            "--revision": engine.revision,
            "--dtype": engine.dtype,
            "--tp-size": engine.tensor_parallel,
            "--context-length": engine.max_model_len,
            "--max-running-requests": engine.max_num_seqs,
            "--chunked-prefill-size": engine.max_num_batched_tokens,
            "--disable-radix-cache": engine.prefix_caching is False,
        }
        return [engine.executable or "sglang", "serve", *flags(settings | self._speculation())]

    def problems(self) -> Iterator[Problem]:
        engine = self.engine
        if not engine.model:
            yield Problem((), "the sglang driver needs `model`.", at_key=True)
        if engine.prefix_caching and "--disable-radix-cache" in engine.args:
            yield Problem(("prefix_caching",), "`--disable-radix-cache` in `args` undoes it. Keep one.", at_key=True)
        if engine.speculative and engine.speculative.options:
            yield Problem(("speculative", "options"), "SGLang takes these in `args`.", at_key=True)

    def describe(self, endpoint: Endpoint, log: str) -> EngineReport:
        info = endpoint.read("/server_info").json()
        settings = {ours: info.get(theirs) for theirs, ours in _REPORTED.items()}
        if "disable_radix_cache" in info:
            settings["prefix_caching"] = not info["disable_radix_cache"]
        logged = re.findall(r"max_total_num_tokens=(\d+)", log)
        tokens = info.get("max_total_num_tokens") or (int(logged[-1]) if logged else None)
        # Each data-parallel rank has a cache of that size.
        ranks = (info.get("dp_size") or 1) * (info.get("attn_dp_size") or 1)
        return EngineReport(info["version"], settings, kv_cache_tokens=tokens and tokens * ranks)

    def _speculation(self) -> dict[str, object]:
        if not (speculative := self.engine.speculative):
            return {}
        method = _METHODS.get(speculative.method.upper(), speculative.method.upper())
        tokens = speculative.tokens
        chain = method in _TREES and tokens is not None
        return {
            "--speculative-algorithm": method,
            "--speculative-draft-model-path": speculative.model,
            "--speculative-num-steps": tokens if chain else None,
            "--speculative-eagle-topk": 1 if chain else None,
            # SGLang counts the token that the draft follows, and the spec doesn't.
            "--speculative-num-draft-tokens": tokens and tokens + 1,
        }
