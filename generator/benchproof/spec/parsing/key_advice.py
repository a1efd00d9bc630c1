"""What to say of a key that a spec doesn't have. People bring names from vLLM, SGLang and OpenAI's API."""

from collections.abc import Collection

from benchproof.errors import suggest
from benchproof.spec.engine import Engine
from benchproof.spec.workload import Workload

_THEIRS = {
    "output_tokens": "max_tokens max_completion_tokens max_new_tokens max_output_tokens output_len osl "
    "random_output_len sharegpt_output_len custom_output_len",
    "input_tokens": "input_len random_input_len prompt_len prompt_tokens isl",
    "prefix_tokens": "prefix_len random_prefix_len",
    "requests": "num_prompts num_requests max_requests request_count",
    "concurrency": "users num_users",
    "rate": "request_rate qps rps",
    "dataset": "dataset_name dataset_path",
    "warmup": "num_warmups warmup_requests",
    "duration_s": "duration max_seconds",
    "slo": "goodput",
    "api": "endpoint endpoint_type",
    "url": "base_url api_base api_url server_url host port endpoint target",
    "api_key_env": "api_key openai_api_key",
    "headers": "header",
    "ca_file": "ca cacert ca_cert ca_bundle verify",
    "driver": "backend framework",
    "model": "model_name model_id model_path served_model_name",
    "tensor_parallel": "tensor_parallel_size tp tp_size",
    "replicas": "data_parallel_size dp dp_size",
    "max_model_len": "context_length ctx_size max_seq_len",
    "max_num_seqs": "max_running_requests max_batch_size",
    "prefix_caching": "enable_prefix_caching no_enable_prefix_caching disable_radix_cache",
    "speculative": "speculative_config speculative_model num_speculative_tokens",
}
_ENGINE_FLAGS = (
    "gpu_memory_utilization mem_fraction_static quantization kv_cache_dtype enforce_eager trust_remote_code "
    "pipeline_parallel_size enable_expert_parallel enable_chunked_prefill block_size swap_space chat_template"
)
_REQUEST_FIELDS = "min_p min_tokens stop frequency_penalty presence_penalty repetition_penalty"
_PLACES = {"under `engine`": Engine.__struct_fields__, "in a workload": Workload.__struct_fields__}


def key_advice(key: str, known: Collection[str]) -> str:
    """`known` are the keys of the section that it was found in."""
    name = key.lower().lstrip("-").replace("-", "_")
    meant = [name, *(ours for ours, theirs in _THEIRS.items() if name in theirs.split())]
    if ours := next((one for one in meant if one in known), None):
        return f"Did you mean '{ours}'?" + (
            " It names the variable that holds the key." if ours == "api_key_env" else ""
        )
    if not {"workloads", "driver", "dataset"}.isdisjoint(known):  # the top, an engine or a workload
        for place, keys in _PLACES.items():
            if ours := next((one for one in meant if one in keys), None):
                return f"Did you mean '{ours}', {place}?"
        if name in _ENGINE_FLAGS.split():
            return f"Give --{name.replace('_', '-')} in the engine's `args`."
        if name in ("proxy", "http_proxy", "https_proxy"):
            return "No proxy is used, as its delay would be timed as the server's."
        if name in _REQUEST_FIELDS.split():
            return "Give it in a workload's `extra_body`."
    return suggest(key, known)
