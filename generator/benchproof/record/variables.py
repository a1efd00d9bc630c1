"""Which environment variables have a value that a reader needs, and that may therefore be published.

A variable's name says little about whether its value is private: `SSHPASS` and `SLACK_HOOK` look like any other. So
this is a list of what is public, and every other value is hidden.
"""

import re

# The engines, and the libraries that they compute and communicate with.
_OWNERS = (
    "VLLM SGLANG SGL TRTLLM TLLM LLAMA_ARG GGML OLLAMA TRANSFORMERS TOKENIZERS HF_HUB LMCACHE FLASHINFER "
    "CUDA CUBLAS CUDNN NVIDIA NCCL NVSHMEM NIXL UCX GLOO FI HIP HSA ROCR ROCM RCCL AITER MIOPEN "
    "TORCH PYTORCH TORCHINDUCTOR TORCHDYNAMO TRITON XLA OMP KMP MKL OPENBLAS ONEDNN OMPI_MCA_BTL OMPI_MCA_OOB"
)
# An import spells its keys in lower case.
_PUBLIC_NAME = re.compile(rf"(?:{'|'.join(_OWNERS.split())})_\w+|HF_HOME", re.IGNORECASE)
_PUBLIC_VALUE = re.compile(r"|-?\d{1,5}|-?\d{1,3}\.\d{1,3}|true|false|yes|no|on|off", re.IGNORECASE | re.ASCII)


def is_public_variable(name: str, value: str) -> bool:
    """True for an engine's or a library's own variable, and for any that holds a small number or a boolean.

    Such a value is still masked if it is taken for a secret, as that of `VLLM_API_KEY` is.
    """
    return bool(_PUBLIC_NAME.fullmatch(name) or _PUBLIC_VALUE.fullmatch(value))
