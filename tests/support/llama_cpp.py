"""A real llama.cpp and real weights for it, under .cache/. `python -m tests.support.llama_cpp` prepares both."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache"
BUILD = "9222"
PREFIX = CACHE / "llama.cpp"
SERVER = PREFIX / "bin" / "llama-server"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = (
    "config.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
)
MODELS = {kind: CACHE / "models" / f"smollm2-{kind}.gguf" for kind in ("f16", "q8_0", "q4_0")}


def install():
    if SERVER.exists() and list(PREFIX.glob(f"conda-meta/llama.cpp-{BUILD}-*")):
        return
    if not shutil.which("micromamba"):
        sys.exit("llama.cpp is installed from conda-forge with micromamba, which is not on PATH. Install micromamba.")
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run(["micromamba", "create", "-yq", "-p", PREFIX, *channel, f"llama.cpp={BUILD}=cpu*"], check=True)


def make_models():
    """A model gets its name only once it is whole, so an interrupted call leaves nothing that looks done."""
    for kind, path in MODELS.items():
        if path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".tmp")
        if kind == "f16":
            convert(draft)
        else:
            subprocess.run([PREFIX / "bin/llama-quantize", MODELS["f16"], draft, kind], check=True, capture_output=True)
        draft.replace(path)


def download():
    """Puts the original model in the Hugging Face cache, and gives its folder."""
    from huggingface_hub import hf_hub_download

    paths = [hf_hub_download(REPOSITORY, name) for name in FILES]
    return Path(paths[0]).parent


def convert(path):
    import gguf

    folder = download()
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(REPOSITORY.partition("/")[2])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    _add_shape(writer, config)
    _add_vocabulary(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _tensors(folder / "model.safetensors", config):
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_vocabulary(writer, folder, config):
    from gguf import TokenType

    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])


def _tensors(path, config):
    import numpy as np
    from safetensors import deserialize

    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in sorted(deserialize(path.read_bytes()), key=lambda item: item[0]):
        assert tensor["dtype"] == "BF16"
        # NumPy has no bfloat16, which is the upper half of a float32.
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        weights = bits.view(np.float32).reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # RoPE pairs neighbouring rows in llama.cpp, and rows half a head apart in transformers.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        yield name, weights.astype(np.float16) if weights.ndim == 2 else weights


if __name__ == "__main__":
    install()
    make_models()
    print(f"llama.cpp {BUILD} and {len(MODELS)} models are in .cache/")
