"""Runs each client's whole command on one core, and reads what it reported."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.server import on_core

TOKENS = 128  # in, and out
WAVES = 4  # requests for each stream
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"  # vLLM's clients need one to make prompts
_QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

Reported = dict[str, Any]  # under benchproof's names for metrics


@dataclass(frozen=True)
class OwnRun:
    export: dict[str, Any]
    seconds: float
    peak_mb: float
    stored_bytes: int

    @property
    def round(self) -> Reported:
        return dict(self.export["rounds"][0])


def run_benchproof(url: str, rounds: int = 1, **workload: Any) -> OwnRun:
    """`benchproof run`, in a project of its own."""
    keys = {"api": "completions", "input_tokens": TOKENS, "output_tokens": TOKENS, "ignore_eos": True, "warmup": 0}
    engine = {"driver": "openai", "url": url, "model": "paced", "tokenizer": "words"}
    spec = {"version": 1, "title": "Bench", "engine": engine, "workloads": {"w": keys | workload}, "rounds": rounds}
    with tempfile.TemporaryDirectory() as folder:
        root, command = Path(folder), [sys.executable, "-m", "benchproof"]
        (root / "specs").mkdir()
        (root / "specs" / "r.yml").write_text(json.dumps(spec))
        began_s = time.monotonic()
        peak_mb = _run([*command, "run", "r"], root)
        seconds = time.monotonic() - began_s
        export = json.loads(subprocess.check_output([*command, "export", "r", "--format", "json"], cwd=root))
        stored = sum(path.stat().st_size for path in (root / "runs").rglob("*") if path.is_file())
        return OwnRun(export, seconds, peak_mb, stored)


def installed() -> dict[str, Callable[[str, int], Reported]]:
    """By name, each client that is here. It takes a server's URL and a number of streams."""
    clients: dict[str, Callable[[str, int], Reported]] = {"benchproof": _own}
    for name, variable, options in (("vllm-rs", "VLLM_RS", ["--prompt-token-ids"]), ("vllm", "VLLM", [])):
        if program := shutil.which(os.environ.get(variable) or name):
            clients[name] = partial(_vllm, [str(Path(program).absolute()), "bench", "serve", *options])
        else:
            print(f"{name} is left out. Put it on PATH, or name it in {variable}.", file=sys.stderr)
    return clients


def _own(url: str, streams: int) -> Reported:
    return run_benchproof(url, concurrency=streams, requests=WAVES * streams).round


def _vllm(command: list[str], url: str, streams: int) -> Reported:
    from huggingface_hub import hf_hub_download

    files = [hf_hub_download(TOKENIZER, name) for name in ("config.json", "tokenizer.json", "tokenizer_config.json")]
    options = {
        "--backend": "openai",
        "--base-url": url,
        "--model": "paced",
        "--tokenizer": Path(files[0]).parent,
        "--dataset-name": "random",
        "--random-input-len": TOKENS,
        "--random-output-len": TOKENS,
        "--max-concurrency": streams,
        "--num-prompts": WAVES * streams,
        "--result-filename": "result.json",
    }
    with tempfile.TemporaryDirectory() as folder:
        words = [word for option in options.items() for word in option]
        _run([*command, *words, "--ignore-eos", "--disable-tqdm", "--save-result"], Path(folder))
        result = json.loads((Path(folder) / "result.json").read_text())
    return {
        "requests": result["num_prompts"],
        "completed": result["completed"],
        "output_tok_s": result["output_throughput"],
        "ttft_p50_ms": result["median_ttft_ms"],
        "ttft_p99_ms": result["p99_ttft_ms"],
    }


def _run(command: list[Any], folder: Path) -> float:
    """Returns the peak of its memory in MB."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(on_core(1, command), cwd=folder, env=os.environ | _QUIET, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read()[-3000:]}")
    return usage.ru_maxrss * 1024 / 1e6
