"""How long `benchproof plan` takes on a log of a million requests, and how much memory. It needs no idle server."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec import json

REQUESTS = 1_000_000
_RATE = 50  # requests a second, so that the log lasts about six hours
_START_S = 1_796_000_000
_SPEC = "version: 1\ntitle: A log\nengine: {driver: sim}\nworkloads: {log: {trace: log}}\n"

Line = Callable[[int, float, int, int], str]  # from a request's number, its time and its two lengths


def _azure(number: int, seconds: float, prompt: int, reply: int) -> str:
    header = "" if number else "TIMESTAMP,ContextTokens,GeneratedTokens\n"
    return f"{header}{datetime.fromtimestamp(_START_S + seconds, UTC).isoformat(' ', 'microseconds')},{prompt},{reply}"


def _gateway(number: int, seconds: float, prompt: int, reply: int) -> str:
    usage = {"prompt_tokens": prompt, "completion_tokens": reply}
    ids = {"tenant": f"team-{reply % 20}", "session_id": f"{number // 2000}-{prompt % 500}"}
    return _json({"timestamp": round(_START_S + seconds, 6), "usage": usage, "status": 200} | ids)


def _mooncake(number: int, seconds: float, prompt: int, reply: int) -> str:
    blocks = [0, *range(number, number + prompt // 512)]
    return _json(
        {"timestamp": round(seconds * 1e3), "input_length": prompt, "output_length": reply, "hash_ids": blocks}
    )


def _bodies(number: int, seconds: float, prompt: int, reply: int) -> str:
    messages = [{"role": "user", "content": f"Question {number}:" + " word" * (prompt // 200)}]
    return _json({"timestamp": round(_START_S + seconds, 6), "messages": messages, "max_tokens": reply})


def _json(fields: dict[str, object]) -> str:
    return json.encode(fields).decode()


_LOGS: dict[str, Line] = {
    "Azure's CSV": _azure,
    "a gateway's JSON Lines, with tenants and sessions": _gateway,
    "Mooncake's JSON Lines, with blocks": _mooncake,
    "whole bodies": _bodies,
}


def trace_lines() -> Iterator[str]:
    for name, line in _LOGS.items():
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder)
            (project / "specs").mkdir()
            (project / "specs/log.yml").write_text(_SPEC)
            _write_log(project / "log", line)
            wall_s, cpu_s, memory_mb = _plan(project)
            size_mb = (project / "log").stat().st_size / 1e6
        yield f"{name}, {size_mb:.0f} MB: planned in {wall_s:.1f} s ({cpu_s:.1f} s of CPU) and {memory_mb:.0f} MB"


def _write_log(path: Path, line: Line) -> None:
    draw, seconds = random.Random(0), 0.0
    with path.open("w") as file:
        for number in range(REQUESTS):
            seconds += draw.expovariate(_RATE)
            file.write(line(number, seconds, 10 + int(8000 * draw.random()), 1 + int(500 * draw.random())) + "\n")


def _plan(project: Path) -> tuple[float, float, float]:
    """Its time on the clock and on the CPU, and its peak memory."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "benchproof", "plan", "log"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status or f"{REQUESTS:,} requests" not in said:
        raise RuntimeError(f"The log was not planned whole:\n{said}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
