"""Builds and runs the paced server on a core of its own, and reads its log."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CORES = sorted(os.sched_getaffinity(0))[:2] if sys.platform == "linux" else []  # the server's, and the client's
ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".cache" / "bench"
OWN = Path(__file__).with_name("paced_server.c")
YARDSTICK = ROOT.parent / "shared" / "yardstick" / "paced_server.c"  # an independent server, where there is one


@dataclass(frozen=True)
class Truth:
    """For each request, in seconds on the server's clock."""

    arrived: NDArray[np.float64]
    first: NDArray[np.float64]
    last: NDArray[np.float64]
    tokens: NDArray[np.float64]

    def ttft_ms(self, percentile: int) -> float:
        return float(np.percentile(self.first - self.arrived, percentile)) * 1e3

    @property
    def gap_ms(self) -> float:
        """The mean. It is longer than was asked for where the server's own core is full."""
        return float((self.last - self.first).sum() / (self.tokens - 1).sum()) * 1e3

    @property
    def tok_s(self) -> float:
        return float(self.tokens.sum() / (self.last.max() - self.arrived.min()))


@dataclass(frozen=True)
class Paced:
    url: str
    log: Path
    certificate: Path | None = None  # under TLS. It is its own authority

    def truth(self, last: int = 0) -> Truth:
        """With `last`, of only so many requests, which leaves a warm-up out."""
        time.sleep(0.2)  # the log is flushed once the server is idle
        lines = self.log.read_text().splitlines()
        rows = [[*json.loads(line).values()] if line[0] == "{" else line.split(",") for line in lines]
        return Truth(*np.array(sorted(rows, key=lambda row: float(row[0]))[-last:], dtype=np.float64).T)


def on_core(index: int, command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", str(CORES[index]), *map(str, command)]


@contextmanager
def paced(ttft_ms: float, gap_ms: float, *more: float, source: Path = OWN, tls: bool = False) -> Iterator[Paced]:
    """`more` are the server's further arguments: slots, and a stall's request and length."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "truth.log"
        certificate, pem = _certify(Path(folder)) if tls else (None, None)
        leading = [0] if source == YARDSTICK else ["--tls", pem] if tls else []
        command = on_core(0, [_built(source), *leading, ttft_ms, gap_ms, log, *more])
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout
                url = f"{'https' if tls else 'http'}://127.0.0.1:{int(process.stdout.readline())}"
                yield Paced(url, log, certificate)
            finally:
                process.kill()


def _certify(folder: Path) -> tuple[Path, Path]:
    """Returns a new certificate for the loopback address, and a file that has its key as well."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=paced "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    key.write_text(key.read_text() + certificate.read_text())
    return certificate, key


@cache
def _built(source: Path) -> Path:
    program = FOLDER / f"{source.parent.name}-server"
    FOLDER.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-o", program, source, "-lssl", "-lcrypto"], check=True)
    return program
