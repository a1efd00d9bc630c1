"""Reads the bytes of each tensor, and a GGUF file's shape, from the headers of a model's files."""

import json
import mmap
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchproof.engines.ceiling import NotUnderstood
from benchproof.engines.ceiling.configs import Config, unknown_architecture
from benchproof.engines.weights import weight_files
from benchproof.record.types import ModelShape

Tensors = dict[str, int]  # the bytes of each, by name

_MAX_HEADER_BYTES = 100 * 2**20
_LAYER = re.compile(r"(?:(?:model|language_model)\.)*(?:layers|blk)\.(\d+)\.")
_ROUTED = re.compile(r"\.experts\.|_exps\.")
_HEAD = re.compile(r"(?:language_model\.)?(?:lm_head|output)\.")
_EMBEDDING = re.compile(r"(?:(?:model|language_model)\.)*(?:embed_tokens|token_embd)\.")

# GGUF's names for architectures and for sizes, with those of a config.json.
_ARCHITECTURES = {name: name for name in ("llama", "qwen2", "qwen3", "gemma", "gemma2", "phi3", "olmo2", "smollm3")}
_ARCHITECTURES |= {"gemma3": "gemma3_text", "qwen3moe": "qwen3_moe", "gpt-oss": "gpt_oss"}
_SIZES = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.sliding_window": "sliding_window",
    "expert_count": "num_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_feed_forward_length": "moe_intermediate_size",
}
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}  # by GGUF type
_STRING, _ARRAY = 8, 9


def step_bytes(tensors: Mapping[str, int], shape: ModelShape) -> tuple[float, float]:
    """What every step reads, and one routed expert over all layers. A step reads only one row of the embedding, and
    nothing of a vision tower or of a drafter's layers. Raises NotUnderstood."""
    always = routed = 0
    layers = set()
    for name, size in tensors.items():
        if (match := _LAYER.match(name)) and int(match[1]) < shape.layers:
            layers.add(int(match[1]))
            if _ROUTED.search(name):
                routed += size
            else:
                always += size
    head, embedding = (sum(size for name, size in tensors.items() if kind.match(name)) for kind in (_HEAD, _EMBEDDING))
    if len(layers) < shape.layers or not (head or embedding) or bool(routed) != bool(shape.expert_parameters):
        raise NotUnderstood("the weights' files don't hold the tensors that the config describes")
    return always + (head or embedding), routed / max(1, shape.experts)


def read_safetensors(folder: Path) -> Tensors:
    """Empty if the folder has no such files. Raises NotUnderstood."""
    tensors: Tensors = {}
    with _reading():
        paths = sorted(path for path in folder.glob("*.safetensors") if not path.name.startswith("consolidated"))
        if paths and (index := folder / "model.safetensors.index.json").is_file():
            listed = set(json.loads(index.read_bytes())["weight_map"].values())
            paths = [path for path in paths if path.name in listed]
        for path in paths:
            with path.open("rb") as file:
                (length,) = struct.unpack("<Q", file.read(8))
                header = json.loads(file.read(min(length, _MAX_HEADER_BYTES)))
            header.pop("__metadata__", None)
            tensors |= {name: entry["data_offsets"][1] - entry["data_offsets"][0] for name, entry in header.items()}
    return tensors


def read_gguf(path: Path) -> tuple[dict[str, Any], Tensors]:
    """The metadata, and the tensors of all its shards. Raises NotUnderstood.

    The gguf package builds an array for each token of the vocabulary, which takes seconds before every launch.
    """
    metadata: dict[str, Any] = {}
    tensors: Tensors = {}
    with _reading():
        for shard in weight_files(path):
            with shard.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                own, starts = _gguf_header(data)
                alignment = own.get("general.alignment", 32)
                end = len(data) - (data.tell() + alignment - 1) // alignment * alignment
            metadata |= own
            edges = [*sorted(starts), (end, "")]
            tensors |= {name: following - start for (start, name), (following, _) in pairwise(edges)}
        if min(tensors.values()) <= 0:
            raise ValueError("the file is cut short")
    return metadata, tensors


def gguf_config(metadata: Mapping[str, Any]) -> Config:
    """The metadata under the names of a config.json. Raises NotUnderstood."""
    architecture = metadata.get("general.architecture")
    if architecture not in _ARCHITECTURES:
        raise unknown_architecture(architecture)
    config = {ours: metadata.get(f"{architecture}.{theirs}") for theirs, ours in _SIZES.items()}
    model_type = "mixtral" if architecture == "llama" and config["num_experts"] else _ARCHITECTURES[architecture]
    return config | {"model_type": model_type, "vocab_size": len(metadata.get("tokenizer.ggml.tokens", ()))}


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error):
        raise NotUnderstood("the headers of the weights' files could not be read") from None


def _gguf_header(data: mmap.mmap) -> tuple[dict[str, Any], list[tuple[int, str]]]:
    """The metadata, and where each tensor starts. Of an array only the length is kept, as a range."""

    def number(form: str) -> Any:
        return struct.unpack(f"<{form}", data.read(struct.calcsize(f"<{form}")))[0]

    def value(kind: int) -> Any:
        if kind == _STRING:
            return data.read(min(number("Q"), _MAX_HEADER_BYTES)).decode(errors="replace")
        if kind != _ARRAY:
            return number(_NUMBERS[kind])
        kind, count = number("I"), number("Q")
        if kind == _STRING:
            for _ in range(count):
                data.seek(number("Q"), 1)
        else:
            data.seek(count * struct.calcsize(f"<{_NUMBERS[kind]}"), 1)
        return range(count)

    if data.read(4) != b"GGUF" or number("I") not in (2, 3):
        raise ValueError("not a GGUF file")
    tensor_count, key_count = number("Q"), number("Q")
    metadata = {value(_STRING): value(number("I")) for _ in range(key_count)}
    starts = []
    for _ in range(tensor_count):
        name = value(_STRING)
        data.seek(8 * number("I") + 4, 1)  # past its dimensions and its type
        starts.append((number("Q"), name))
    return metadata, starts
