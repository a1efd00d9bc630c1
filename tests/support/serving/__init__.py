"""The real vLLM, SGLang, sglang-router and Ollama on a CPU, under .cache/serving.

PyPI has only the GPU builds of the first two, so the files here restate their compiled kernels in PyTorch. The servers,
schedulers, metrics and logs are the real ones, and the speeds mean nothing.
"""

import pytest

from tests.support.llama_cpp import CACHE, REPOSITORY

FOLDER = CACHE / "serving"
ROUTER = FOLDER / "router/bin/sglang-router"
OLLAMA = FOLDER / "ollama/bin/ollama"
# The tests run side by side in two lanes, which take about as long as each other.
FIRST_LANE, SECOND_LANE = map(pytest.mark.xdist_group, ("first", "second"))

# Few CPUs compute in bfloat16, and the others take three times as long to imitate it.
_SMALL = {"model": REPOSITORY, "gpus": 0, "max_model_len": 512, "max_num_seqs": 2, "dtype": "float32"}
VLLM = _SMALL | {
    "driver": "vllm",
    "executable": str(FOLDER / "vllm/bin/vllm"),
    "args": ["--kv-cache-memory-bytes", "64M"],
    "env": {"OMP_NUM_THREADS": "1"},
}
VLLM_SPECULATING = {
    "speculative": {"method": "ngram", "tokens": 3, "options": {"prompt_lookup_min": 2, "prompt_lookup_max": 3}},
    "env": VLLM["env"] | {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""},
}
SGLANG = _SMALL | {
    "driver": "sglang",
    "executable": str(FOLDER / "sglang/bin/sglang"),
    "args": [
        *("--device", "cpu", "--attention-backend", "torch_native"),
        *("--max-total-tokens", "2048", "--disable-overlap-schedule"),
    ],
    "env": {
        "OMP_NUM_THREADS": "1",
        "SGLANG_USE_CPU_ENGINE": "1",
        "TORCHDYNAMO_DISABLE": "1",
        "SGLANG_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    },
}
