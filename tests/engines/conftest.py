import os
import sys
from pathlib import Path

import pytest

from tests.support import stand_in

LIBRARIES = Path(__file__).parents[1] / "support/gpu_libraries"


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    """Hides the machine's GPUs. Call it to give the machine some, such as `gpus(nvidia=8)`."""
    for name in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    monkeypatch.syspath_prepend(LIBRARIES)
    monkeypatch.setenv("PYTHONPATH", str(LIBRARIES), prepend=os.pathsep)

    def give(nvidia=0, amd=0, lack=""):
        for name, value in {"NVIDIA_GPUS": nvidia, "AMD_GPUS": amd, "GPUS_LACK": lack}.items():
            monkeypatch.setenv(f"TEST_{name}", str(value))

    forget_libraries()
    yield give
    forget_libraries()


def forget_libraries():
    for module in ("pynvml", "amdsmi"):
        sys.modules.pop(module, None)


@pytest.fixture
def vllm(workspace):
    """The keys of a vLLM engine whose program is a stand-in, and whose weights are a file in the project."""
    workspace.write("weights/model.safetensors", "weights")
    return {"driver": "vllm", "executable": stand_in.install(workspace), "model": "./weights", "tokenizer": "words"}
