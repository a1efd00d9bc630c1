"""A model's shape from its config.json, for the architectures whose work is known."""

import re
from typing import Any

from benchproof.engines.ceiling import NotUnderstood
from benchproof.record.types import ModelShape

Config = dict[str, Any]

# By `model_type`. Each has softmax attention and a gated feed-forward network in every layer.
DENSE = (
    *("llama", "mistral", "ministral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text"),
    *("phi3", "granite", "olmo2", "smollm3", "glm4"),
)
WITH_EXPERTS = ("mixtral", "qwen2_moe", "qwen3_moe", "olmoe", "gpt_oss", "glm4_moe")
WITH_LATENT_ATTENTION = ("deepseek_v2", "deepseek_v3", "kimi_k2")
_WITH_TEXT_CONFIG = ("gemma3", "mistral3")
_SPARSE_ATTENTION = ("index_topk", "sparse_attention_config", "dual_chunk_attention_config", "attention_chunk_size")
_FULL_LAYER_EVERY = {"gemma2": 2, "gpt_oss": 2, "gemma3_text": 6}
_WEIGHT_ONLY_METHODS = ("awq", "gptq")
_LARGEST_SIZE = 10**9


def shape_of(config: Config) -> ModelShape:
    """Raises NotUnderstood. Norms, biases and routers are left out, which only lowers the floor."""
    if config.get("model_type") in _WITH_TEXT_CONFIG and isinstance(config.get("text_config"), dict):
        config = config["text_config"]
    architecture = config.get("model_type")
    if architecture not in (*DENSE, *WITH_EXPERTS, *WITH_LATENT_ATTENTION):
        raise unknown_architecture(architecture)
    if any(config.get(key) for key in _SPARSE_ATTENTION):
        raise NotUnderstood("the model's attention is sparse")
    layers, hidden, heads = (_size(config, key) for key in ("num_hidden_layers", "hidden_size", "num_attention_heads"))
    if architecture in WITH_LATENT_ATTENTION:
        kv_heads = 1
        attention, kv_elements, pair_flops = _latent_attention(config, hidden, heads)
    else:
        kv_heads = _size(config, "num_key_value_heads", default=heads if architecture == "llama" else None)
        head_size = _size(config, "head_dim", default=None if "gemma" in architecture else hidden // heads)
        attention = hidden * (heads + 2 * kv_heads) * head_size + heads * head_size * hidden
        kv_elements, pair_flops = 2 * kv_heads * head_size, 4 * heads * head_size

    experts = per_token = expert_layers = expert_size = shared_size = 0
    if architecture not in DENSE:
        experts = _size(config, "n_routed_experts", "num_local_experts", "num_experts")
        per_token = min(experts, _size(config, "num_experts_per_tok", "experts_per_token"))
        expert_size = _size(config, "moe_intermediate_size", "intermediate_size")
        shared_size = _size(config, "n_shared_experts", default=0) * expert_size
        shared_size += _size(config, "shared_expert_intermediate_size", default=0)
        expert_layers = _expert_layers(config, layers)
    feed_forward = expert_layers * shared_size
    if expert_layers < layers:
        feed_forward += (layers - expert_layers) * _size(config, "intermediate_size")
    windowed_layers = _windowed_layers(config, layers)
    return ModelShape(
        architecture=architecture,
        layers=layers,
        dense_parameters=layers * attention + 3 * hidden * feed_forward,
        head_parameters=hidden * _size(config, "vocab_size"),
        expert_parameters=expert_layers * 3 * hidden * expert_size,
        experts=experts,
        experts_per_token=per_token,
        kv_heads=kv_heads,
        kv_elements=kv_elements,
        pair_flops=pair_flops,
        windowed_layers=windowed_layers,
        window=_size(config, "sliding_window") if windowed_layers else 0,
    )


def unknown_architecture(name: object) -> NotUnderstood:
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,40}", name):
        return NotUnderstood("the model's config names no architecture")
    return NotUnderstood(f"the architecture {name} is not among those that are understood")


def quantisation(config: Config) -> Config:
    found = config.get("quantization_config") or config.get("quantization")
    return found if isinstance(found, dict) else {}


def is_weight_only(config: Config) -> bool:
    """Whether its quantised weights are known to be multiplied in 16 bits."""
    scheme = quantisation(config)
    if isinstance(groups := scheme.get("config_groups"), dict) and scheme.get("quant_method") == "compressed-tensors":
        return all(isinstance(group, dict) and not group.get("input_activations") for group in groups.values())
    return scheme.get("quant_method") in _WEIGHT_ONLY_METHODS


def _latent_attention(config: Config, hidden: int, heads: int) -> tuple[int, int, int]:
    """One layer's parameters, its KV elements for a token, and its FLOPs for a query and a key."""
    keys = ("kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
    rank, plain, rotary, value = (_size(config, key) for key in keys)
    query_size = heads * (plain + rotary)
    query_rank = _size(config, "q_lora_rank", default=0)
    query = query_rank * (hidden + query_size) if query_rank else hidden * query_size
    parameters = query + hidden * (rank + rotary) + rank * heads * (plain + value) + heads * value * hidden
    return parameters, rank + rotary, 2 * heads * (plain + rotary + value)


def _expert_layers(config: Config, layers: int) -> int:
    first = _size(config, "first_k_dense_replace", default=0)
    every, step = (_size(config, key, default=1) for key in ("moe_layer_freq", "decoder_sparse_step"))
    dense = config.get("mlp_only_layers")
    chosen = (layer for layer in range(first, layers) if layer % every == 0 and (layer + 1) % step == 0)
    return sum(not isinstance(dense, list) or layer not in dense for layer in chosen)


def _windowed_layers(config: Config, layers: int) -> int:
    """Where the config doesn't say which layers have the window, all are taken to."""
    if kinds := config.get("layer_types"):
        if not isinstance(kinds, list) or any(kind not in ("full_attention", "sliding_attention") for kind in kinds):
            raise NotUnderstood("some of the model's layers have neither full nor sliding attention")
        return kinds[:layers].count("sliding_attention")
    if config["model_type"] in _FULL_LAYER_EVERY:
        every = _size(config, "sliding_window_pattern", default=_FULL_LAYER_EVERY[config["model_type"]])
        return layers - layers // every
    return layers if config.get("sliding_window") and config.get("use_sliding_window") is not False else 0


def _size(config: Config, *names: str, default: int | None = None) -> int:
    """The first of these keys that it has. Without a default, one of them is needed."""
    name = next((name for name in names if config.get(name)), None)
    if name is None and default is not None:
        return default
    value = config.get(name or names[0])
    if type(value) is not int or not 0 < value <= (10_000 if name == "num_hidden_layers" else _LARGEST_SIZE):
        raise NotUnderstood(f"the model's config has no usable {name or names[0]}")
    return value
