"""The sizes of well-known models under a config.json's keys, and weights' files that hold only headers."""

import json
import struct
import tempfile
from pathlib import Path

from benchproof.engines.ceiling.roofline import find_roofline
from benchproof.record.types import Gpu, Launch
from benchproof.spec.engine import GpuPeak


def _config(model_type, layers, hidden, heads, kv_heads, intermediate, vocabulary, **others):
    return {
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": intermediate,
        "vocab_size": vocabulary,
    } | others


LLAMA_8B = _config("llama", 32, 4096, 32, 8, 14336, 128256)
TINY = _config("llama", 2, 64, 4, 2, 128, 96)
QWEN3_30B = _config("qwen3_moe", 48, 2048, 32, 4, 6144, 151936, head_dim=128)
QWEN3_30B |= {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
DEEPSEEK_V3 = _config("deepseek_v3", 61, 7168, 128, 128, 18432, 129280, first_k_dense_replace=3, n_shared_experts=1)
DEEPSEEK_V3 |= {"n_routed_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 2048}
DEEPSEEK_V3 |= {"kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64}
DEEPSEEK_V3 |= {"v_head_dim": 128}
H100 = "NVIDIA H100 80GB HBM3"


def write_safetensors(path, sizes):
    header, start = {}, 0
    for name, size in sizes.items():
        header[name] = {"dtype": "U8", "shape": [size], "data_offsets": [start, start + size]}
        start += size
    text = json.dumps(header | {"__metadata__": {"format": "pt"}}).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text)


def roofline(config, gpu=H100, gpus=1, tensors=None, settings=(), reported=(), **peak):
    """That of a launch with this model, whose weights have the `tensors` of these sizes."""
    launch = Launch(
        id="a",
        variant="a",
        mode="launched",
        gpus=[Gpu(name=gpu)] * gpus,
        gpu_count=gpus,
        settings=dict(settings),
        engine_settings=dict(reported),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.json").write_text(json.dumps(config))
        if tensors:
            write_safetensors(folder / "model.safetensors", tensors)
        return find_roofline(launch, None, GpuPeak(**peak) if peak else None, folder)
