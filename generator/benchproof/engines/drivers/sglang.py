"""Launches `sglang serve`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from benchproof.engines.driver import CONTINUOUS_USAGE, SPLITTING_KEYS, THINKING_OFF, Counters, Driver, EngineReport
from benchproof.engines.endpoint import Endpoint
from benchproof.engines.flags import flag_value, flags, unless_given
from benchproof.spec.engine import applied_by
from benchproof.spec.fields import Problem

_METHODS = {"MTP": "NEXTN", "DRAFT": "STANDALONE"}
# These draft a tree, whose depth and width must be given with its size.
_TREES = frozenset({"EAGLE", "EAGLE3", "NEXTN", "STANDALONE", "FROZEN_KV_MTP"})
# It loads these families from Mistral's own form of the weights, and any other model from the usual shards.
_MISTRAL_NATIVE = ("mistral-large-3", "mistral-small-4", "leanstral")
# The server's names for settings, with the spec's. Nothing else is kept, since its answer may hold the API key.
_REPORTED = {
    "tp_size": "tensor_parallel",
    "context_length": "max_model_len",
    "max_running_requests": "max_num_seqs",
    "chunked_prefill_size": "max_num_batched_tokens",
    **{name: name for name in ("model_path", "dp_size", "ep_size", "pp_size", "quantization", "kv_cache_dtype")},
    **{name: name for name in ("attention_backend", "mem_fraction_static", "speculative_algorithm")},
}

# It counts these when a reply ends: the first three in the reply itself.
_DRAFTS, _DRAFTED, _ACCEPTED = "spec_verify_ct", "spec_num_proposed_drafts", "spec_num_correct_drafts"
_HITS, _QUERIES = "sglang:cached_tokens_total", "sglang:prompt_tokens_total"
# Newer versions count these at each step.
_PREFILLED = "sglang:prefill_effective_tokens_total"
_COMPUTED = _PREFILLED + '{mode="input"}'
_DECODED = 'sglang:realtime_tokens_total{mode="decode"}'
_VERIFIED = "sglang:realtime_spec_verify_calls_total"
_WAITED, _RETRACTED = "sglang:queue_time_seconds_sum", "sglang:num_retracted_requests_total"
# This stage covers all of a prompt's chunks, which `chunked_prefill` counts again.
_PREFILL_S = 'sglang:per_stage_req_latency_seconds_sum{stage="prefill_forward"}'
_E2E_S, _TTFT_S = "sglang:e2e_request_latency_seconds_sum", "sglang:time_to_first_token_seconds_sum"
_DECODE_S = "decode_seconds"  # it has no such sample, so `interpret` works it out


class SglangDriver(Driver):
    applies = applied_by("portable") | {"executable"} | SPLITTING_KEYS
    key_flags = {
        "revision": "--revision",
        "dtype": "--dtype",
        "tensor_parallel": "--tp-size",
        "max_model_len": "--context-length",
        "max_num_seqs": "--max-running-requests",
        "max_num_batched_tokens": "--chunked-prefill-size",
    }
    aliases = {"--tp": "--tp-size", "--tensor-parallel-size": "--tp-size", "--model": "--model-path"}
    takes_abbreviations = True
    counters = Counters(
        drafts=_DRAFTS,
        drafted_tokens=_DRAFTED,
        accepted_tokens=_ACCEPTED,
        prefix_hits=_HITS,
        prefix_queries=_QUERIES,
        preemptions=_RETRACTED,
        kv_usage="sglang:token_usage",
        # Its gauges of the queue and of the batch are set only now and then, and go stale. These times give both.
        waited_s=_WAITED,
        prefill_s=_PREFILL_S,
        decode_s=_DECODE_S,
        finished="sglang:e2e_request_latency_seconds_count",
        others=(_PREFILLED, _COMPUTED, _DECODED, _VERIFIED, _E2E_S, _TTFT_S),
        of_prompts=(_PREFILLED, _COMPUTED),
    )
    needs_gpu = loads_from_hub = True
    ready_path = "/ready"  # /health generates a token
    running_count_fields = CONTINUOUS_USAGE
    no_reasoning_fields = THINKING_OFF
    api_key_flag = "--api-key"
    model_owner = "sglang"
    unforced_apis = frozenset({"responses"})
    install_hint = "Install SGLang, or set `executable` or `image`."

    @property
    def simulated(self) -> bool:
        inherited = {} if self.engine.url or self.engine.image else dict(os.environ)
        engines = self.engine.stages().values() or [self.engine]
        no_transfer = any(flag_value(engine.args, "--disaggregation-transfer-backend") == "fake" for engine in engines)
        accepts = (inherited | self.engine.env).get("SGLANG_SIMULATE_ACC_LEN", "-1")
        return no_transfer or not accepts.startswith(("-", "0"))

    @property
    def served_model(self) -> str | None:
        return flag_value(self.engine.args, "--served-model-name") or self.engine.model

    @property
    def request_fields(self) -> dict[str, Any]:
        """Its metrics have only gauges of acceptance, so each reply is asked for its counts."""
        return {"return_spec_tokens_details": True} if self.engine.speculative else {}

    def command(self, port: int) -> list[str]:
        engine = self.engine
        settings: dict[str, object] = {
            "--model-path": engine.model,
            "--host": self.place.host,
            "--port": port,
            "--enable-metrics": True,
            **self.key_values(),
            "--disable-radix-cache": engine.prefix_caching is False,
        }
        # With no parser, a call comes back as text.
        settings |= unless_given({"--tool-call-parser": "auto" if "tools" in self.checks else None}, engine.args)
        return [engine.executable or "sglang", "serve", *flags(settings | self._speculation() | self._splitting())]

    def interpret(self, counts: dict[str, float], cut: bool) -> dict[str, float]:
        late = (_DRAFTS, _DRAFTED, _ACCEPTED, _HITS, _QUERIES) if cut else ()
        counts = {name: value for name, value in counts.items() if name not in late}
        if _WAITED in counts:  # its page was read, and it lists a counter only once that is used
            counts.setdefault(_RETRACTED, 0)
        if _E2E_S in counts and _TTFT_S in counts:
            counts[_DECODE_S] = max(0, counts[_E2E_S] - counts[_TTFT_S])
        if _PREFILLED in counts:
            counts |= {_QUERIES: counts[_PREFILLED], _HITS: counts[_PREFILLED] - counts[_COMPUTED]}
        if _DRAFTS not in counts and (drafts := counts.get(_VERIFIED)) and _DECODED in counts:
            # Each step gives one token besides those that it accepts.
            counts |= {_DRAFTS: drafts, _ACCEPTED: counts[_DECODED] - drafts}
            if tokens := self.engine.speculative and self.engine.speculative.tokens:
                counts[_DRAFTED] = drafts * tokens
        return counts

    def why_unsupported(self, check: str, endpoint: Endpoint) -> str | None:
        with suppress(ConnectionError, ValueError, LookupError, TypeError):
            if check == "tools" and endpoint.read("/server_info").json()["tool_call_parser"] in (None, "auto"):
                return "SGLang has no parser for this model's calls, and gives them as text. Set `--tool-call-parser`."
        return None

    def problems(self) -> Iterator[Problem]:
        engine = self.engine
        if not engine.model:
            yield Problem((), "the sglang driver needs `model`.", at_key=True)
        if engine.prefix_caching and "--disable-radix-cache" in engine.args:
            yield Problem(("prefix_caching",), "`--disable-radix-cache` in `args` undoes it. Keep one.", at_key=True)
        if engine.speculative and engine.speculative.options:
            yield Problem(("speculative", "options"), "SGLang takes these in `args`.", at_key=True)

    def prefers_consolidated(self, model: str) -> bool:
        load_format = flag_value(self.engine.args, "--load-format") or "auto"
        is_native = any(family in model.lower() for family in _MISTRAL_NATIVE)
        return load_format == "mistral" or (load_format == "auto" and is_native)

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

    def _splitting(self) -> dict[str, object]:
        place, settings = self.place, dict[str, object]()
        if (self.engine.nodes or 1) > 1:
            meeting = f"{place.leader}:{place.leader_port}"
            settings |= {"--nnodes": self.engine.nodes, "--node-rank": place.rank, "--dist-init-addr": meeting}
        if place.role != "server":
            bootstrap = place.side_port if place.role == "prefill" else None
            settings |= {"--disaggregation-mode": place.role, "--disaggregation-bootstrap-port": bootstrap}
        return settings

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
        } | unless_given({"--speculative-draft-model-revision": self.engine.draft_revision}, self.engine.args)
