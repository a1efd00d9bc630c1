"""`python -m tests.support.serving COMMAND...` installs the engines, and runs the command in a network of its own.

That network has only loopback, since SGLang's scheduler opens a port on every interface whatever it is told.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.support import llama_cpp
from tests.support.serving import FOLDER

HERE = Path(__file__).parent
NEEDED_GB = 30
UV = Path(sysconfig.get_path("scripts"), "uv")
STEPS = {
    "vllm": [["vllm==0.36.0", "PLUGIN"]],
    "sglang": [
        ["--no-deps", "sglang==1.0.1", "mooncake-transfer-engine-non-cuda==0.3.13.post1"],
        ["--requirement", HERE / "sglang-requirements.txt"],
    ],
    "router": [["sglang-router==0.3.2"]],
}
OLLAMA = "ollama=0.24=cpu*"
# Slurm wants a second address, or it finds none for the host.
ISOLATE = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'


def install():
    for name, steps in STEPS.items():
        subprocess.run([UV, "venv", "--quiet", "--clear", "--python", "3.11", FOLDER / name], check=True)
        for words in steps:
            with tempfile.TemporaryDirectory() as scratch:  # building the plug-in leaves files beside it
                plugin = shutil.copytree(HERE / "vllm_plugin", Path(scratch, "plugin"))
                words = [plugin if word == "PLUGIN" else word for word in words]
                subprocess.run([UV, "pip", "install", "--quiet", "--python", FOLDER / name, *words], check=True)
    shutil.copy(HERE / "sgl_kernel.py", FOLDER / "sglang/lib/python3.11/site-packages")
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run(["micromamba", "create", "-yq", "-p", FOLDER / "ollama", *channel, OLLAMA], check=True)


def recipe():
    files = [HERE / "sgl_kernel.py", HERE / "sglang-requirements.txt", *sorted(HERE.glob("vllm_plugin/*.*"))]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, files)) + f"{STEPS}{OLLAMA}".replace(str(HERE), "").encode()
    ).hexdigest()


def main(command):
    FOLDER.mkdir(parents=True, exist_ok=True)
    done = FOLDER / "installed"
    if not done.exists() or done.read_text() != recipe():
        if (free_gb := shutil.disk_usage(FOLDER).free / 1e9) < NEEDED_GB:
            rule = "!" * 100
            print(f"{rule}\nSKIPPED: vLLM and SGLang need {NEEDED_GB} GB of disk, and {free_gb:.0f} are free.\n{rule}")
            return
        install()
        done.write_text(recipe())
    llama_cpp.install()
    llama_cpp.make_models()
    llama_cpp.download()
    # Without compiled bytecode, each of an engine's processes takes half a minute longer to start.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    if command:
        os.execvpe(
            "unshare", ["unshare", *user, "--net", "sh", "-c", ISOLATE, "sh", *command], env | {"HF_HUB_OFFLINE": "1"}
        )


if __name__ == "__main__":
    main(sys.argv[1:])
