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

from msgspec import structs

from bench.server import Paced, on_core
from benchproof.importers import SourceFile
from benchproof.importers.formats.vllm import VllmImporter
from benchproof.record.reader import open_runs
from benchproof.record.types import Cell, Round

TOKENS = 128  # in, and out
WAVES = 4  # requests for each stream
WORKLOAD = {"api": "completions", "input_tokens": TOKENS, "output_tokens": TOKENS, "ignore_eos": True}
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"  # vLLM's clients need one to make prompts
_QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

Reported = dict[str, Any]  # under benchproof's names for metrics
Client = Callable[[Paced, int], tuple[Reported, Round]]  # from a server and a number of streams


@dataclass(frozen=True)
class OwnRun:
    export: dict[str, Any]
    seconds: float
    peak_mb: float
    stored_bytes: int
    record: Round | None = None  # its first round, if that was asked for

    @property
    def round(self) -> Reported:
        return dict(self.export["rounds"][0])


def run_benchproof(
    url: str, rounds: int = 1, *, keep: bool = False, trusted: Path | None = None, **workload: Any
) -> OwnRun:
    """`benchproof run`, in a project of its own. With `workers` it may use every core."""
    engine = {"driver": "openai", "url": url, "model": "paced", "tokenizer": "words"}
    own = WORKLOAD | {"warmup": 0} | workload
    spec = {"version": 1, "title": "Bench", "engine": engine, "workloads": {"w": own}, "rounds": rounds}
    with tempfile.TemporaryDirectory() as folder:
        root, command = Path(folder), [sys.executable, "-m", "benchproof"]
        (root / "specs").mkdir()
        (root / "specs" / "r.yml").write_text(json.dumps(spec))
        began_s = time.monotonic()
        running = [*command, "run", "r"]
        peak_mb = _run(running if "workers" in workload else on_core(1, running), root, trusted)
        seconds = time.monotonic() - began_s
        export = json.loads(subprocess.check_output([*command, "export", "r", "--format", "json"], cwd=root))
        stored = sum(path.stat().st_size for path in (root / "runs").rglob("*") if path.is_file())
        [run] = open_runs(root / "runs" / "r")
        return OwnRun(export, seconds, peak_mb, stored, run.round(run.files("rounds")[0]) if keep else None)


def installed() -> dict[str, Client]:
    """By name, each client that is here."""
    clients: dict[str, Client] = {"benchproof": _own}
    for name, variable, options in (("vllm-rs", "VLLM_RS", ["--prompt-token-ids"]), ("vllm", "VLLM", [])):
        if program := shutil.which(os.environ.get(variable) or name):
            clients[name] = partial(_vllm, [str(Path(program).absolute()), "bench", "serve", *options])
        else:
            print(f"{name} is left out. Put it on PATH, or name it in {variable}.", file=sys.stderr)
    return clients


def _own(server: Paced, streams: int) -> tuple[Reported, Round]:
    run = run_benchproof(
        server.url, keep=True, trusted=server.certificate, concurrency=streams, requests=WAVES * streams
    )
    assert run.record
    return run.round, run.record


def _vllm(command: list[str], server: Paced, streams: int) -> tuple[Reported, Round]:
    """Its warm-up opens a connection for each stream, so that like benchproof it has them when the clock starts."""
    from huggingface_hub import hf_hub_download

    files = [hf_hub_download(TOKENIZER, name) for name in ("config.json", "tokenizer.json", "tokenizer_config.json")]
    options = {
        "--backend": "openai",
        "--base-url": server.url,
        "--model": "paced",
        "--tokenizer": Path(files[0]).parent,
        "--dataset-name": "random",
        "--random-input-len": TOKENS,
        "--random-output-len": TOKENS,
        "--max-concurrency": streams,
        "--num-prompts": WAVES * streams,
        "--num-warmups": streams,
        "--result-filename": "result.json",
    }
    with tempfile.TemporaryDirectory() as folder:
        words = [word for option in options.items() for word in option]
        flags = ("--ignore-eos", "--disable-tqdm", "--save-result", "--save-detailed")
        _run(on_core(1, [*command, *words, *flags]), Path(folder), server.certificate)
        [row] = VllmImporter().read(SourceFile.open(Path(folder) / "result.json", "result.json"))
    # The gaps between tokens would take 2 MB a round. Their percentiles stand as the client gave them.
    requests = [structs.replace(request, gaps_us=[]) for request in row.requests]
    record = Round(cell=Cell(variant="", workload=""), number=0, figures=row.figures, requests=requests)
    return {figure.metric: figure.value for figure in row.figures}, record


def _run(command: list[Any], folder: Path, trusted: Path | None = None) -> float:
    """Returns the peak of its memory in MB. `trusted` is the one certificate that it is to accept."""
    environment = os.environ | _QUIET | ({"SSL_CERT_FILE": str(trusted)} if trusted else {})
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read()[-3000:]}")
    return usage.ru_maxrss * 1024 / 1e6
