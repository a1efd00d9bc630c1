"""Each client's reported figures, beside the server's true ones."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import msgspec

from bench.busy import idle_s, watching_the_client
from bench.clients import WAVES, Client, Reported, installed, run_benchproof
from bench.server import CORES, FOLDER, OWN, YARDSTICK, Truth, on_core, paced
from benchproof.engines.hosts.facts import this_host
from benchproof.record.types import Round

TTFT_MS, GAP_MS = 50, 20
STREAMS = (512, 2048)
MOST_OTHERS_SHARE = 0.1  # of one core
MOST_TRIES = 3
RESULTS = FOLDER / "clients.json"


class Case(NamedTuple):
    streams: int
    tls: bool = False

    def __str__(self) -> str:
        return f"{self.streams}-tls" if self.tls else str(self.streams)


FULLEST, UNDER_TLS = Case(4096), Case(1024, tls=True)
CASES = (*map(Case, STREAMS), FULLEST, UNDER_TLS)
_HELD_TO = (
    (
        "TTFT error under TLS at 1,024 streams, p50 / p99",
        UNDER_TLS,
        "{ttft_error_p50_ms:z.2f} / {ttft_error_p99_ms:z.2f} ms",
    ),
    ("ITL p99 at 2,048 streams, of a true 20 ms", Case(2048), "{itl_p99_ms:.0f} ms"),
    ("Tokens a second at 4,096 streams", FULLEST, "{output_tok_s:,.0f}"),
    ("How busy the client's core was then", FULLEST, "{client_busy_share:.0%}"),
    ("The server's mean gap then, of an intended 20 ms", FULLEST, "{true_gap_ms:.0f} ms"),
)


def compare_clients(rounds: int, resume: bool) -> Iterator[str]:
    """The clients take turns at each case, and the first of them rotates from round to round. vLLM's Python client is
    left out of the last two cases, as it is far behind at the first two."""
    clients = installed()
    rows: list[Reported] = json.loads(RESULTS.read_text())["rounds"] if resume and RESULTS.exists() else []
    done = {(row["client"], case_of(row), row["round"]) for row in rows}
    names = list(clients)
    for number in range(1, rounds + 1):
        first = (number - 1) % len(names)
        for case, name in product(CASES, names[first:] + names[:first]):
            if (name, case, number) not in done and (name != "vllm" or case not in (FULLEST, UNDER_TLS)):
                figures, record = _undisturbed(clients[name], case)
                record_path(name, case, number).write_bytes(msgspec.json.encode(record))
                rows.append({"client": name, **case._asdict(), "round": number} | figures)
                _save(rows)
    yield f"Medians over rounds. Each round is in {RESULTS.relative_to(FOLDER.parents[1])}."
    medians = list(_medians(rows))
    for row in medians:
        line = _line(row["client"] + (", TLS" if row["tls"] else ""), row["streams"], row)
        yield f"{line}; the client's core {row['client_busy_share']:.0%} busy"
    yield from _side_by_side(medians)


def _side_by_side(medians: list[Reported]) -> Iterator[str]:
    """The figures that the client is held to, for the tables in docs/validation/client.md."""
    names = list(dict.fromkeys(row["client"] for row in medians if case_of(row) == FULLEST))
    by_case = {(case_of(row), row["client"]): row for row in medians}
    yield f"| | {' | '.join(names)} |"
    yield f"|---|{'--:|' * len(names)}"
    for title, case, form in _HELD_TO:
        yield f"| {title} | {' | '.join(form.format_map(by_case[case, name]) for name in names)} |"


def case_of(row: Reported) -> Case:
    return Case(row["streams"], row["tls"])


def record_path(client: str, case: Case, number: int) -> Path:
    return FOLDER / f"{client}-{case}-{number}.json"


def on_a_busy_core(rounds: int) -> Iterator[str]:
    """Another process wants all of the client's core."""
    for _ in range(rounds):
        with subprocess.Popen(on_core(1, ["sh", "-c", "while :; do :; done"])) as busy:
            try:
                yield _with_warning("busy core", STREAMS[0])
            finally:
                busy.kill()


def more_workers(rounds: int) -> Iterator[str]:
    """At a load that one process can't read in time. The workers may use the server's core too."""
    for _ in range(rounds):
        for workers in (1, 2):
            yield _with_warning(f"workers: {workers}", STREAMS[-1], workers=workers)


def against_yardstick() -> Iterator[str]:
    """Two servers that share no code should tell the same story about the client."""
    if not YARDSTICK.exists():
        yield "There is no second server to compare with."
        return
    for streams in STREAMS:
        for name, source in (("own server", OWN), ("yardstick", YARDSTICK)):
            with paced(TTFT_MS, GAP_MS, source=source) as server:
                run = run_benchproof(server.url, concurrency=streams, requests=WAVES * streams)
                yield _line(name, streams, _beside(run.round, server.truth()))


def lag_warnings() -> Iterator[str]:
    """`client-bound` beside the true error, at loads up to more than one core can read."""
    return (_with_warning("one core", streams) for streams in (64, 512, 1024, 2048, 4096))


def _with_warning(name: str, streams: int, **keys: Any) -> str:
    with paced(TTFT_MS, GAP_MS) as server:
        run = run_benchproof(server.url, concurrency=streams, requests=WAVES * streams, **keys)
        line = _line(name, streams, _beside(run.round, server.truth()))
    warnings = {found["code"]: found["text"] for found in run.export["limitations"]}
    return f"{line}; {warnings.get('client-bound', 'no warning')}"


def _undisturbed(client: Client, case: Case) -> tuple[Reported, Round]:
    """Measures again if other processes took much CPU meanwhile. The result has no say in that."""
    for tries in range(1, MOST_TRIES + 1):
        started, began_s, others_s = datetime.now(UTC).isoformat(timespec="seconds"), time.monotonic(), _others_cpu_s()
        with paced(TTFT_MS, GAP_MS, tls=case.tls) as server, watching_the_client() as looks:
            opened = _connections_opened()
            reported, record = client(server, case.streams)
            figures = _beside(reported, truth := server.truth(WAVES * case.streams))
            figures["connections"] = _connections_opened() - opened
        figures["client_busy_share"] = round(looks.busy_share(truth.arrived.min(), truth.last.max()), 3)
        others = round((_others_cpu_s() - others_s) / (time.monotonic() - began_s), 3)
        figures |= {"started": started, "tries": tries, "others_cpu_share": others}
        if others <= MOST_OTHERS_SHARE:
            break
    return figures, record


def _connections_opened() -> int:
    """On this machine, so far. More than a client has streams would mean that it connected while it was timed."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines() if line[:4] == "Tcp:")
    return int(values[names.index("PassiveOpens")])


def _others_cpu_s() -> float:
    """The time that the two cores were not idle, less that of this process and its ended children."""
    return len(CORES) * time.monotonic() - sum(idle_s()) - sum(os.times()[:4])


def _beside(reported: Reported, truth: Truth) -> Reported:
    keys = ("requests", "completed", "output_tok_s", "ttft_p50_ms", "ttft_p99_ms", "itl_p99_ms")
    figures = {key: reported[key] for key in keys}
    figures["true_tok_s"], figures["true_gap_ms"] = truth.tok_s, truth.gap_ms
    for p in (50, 99):
        figures[f"true_ttft_p{p}_ms"] = truth.ttft_ms(p)
        figures[f"ttft_error_p{p}_ms"] = reported[f"ttft_p{p}_ms"] - truth.ttft_ms(p)
    return {key: round(value, 3) for key, value in figures.items()}


def _line(name: str, streams: int, figures: Reported) -> str:
    return (
        "{name:<15} {streams:>5} streams: TTFT p50 {ttft_p50_ms:.2f} ms ({ttft_error_p50_ms:+.2f} from the truth), "
        "p99 {ttft_p99_ms:.2f} ms ({ttft_error_p99_ms:+.2f}); ITL p99 {itl_p99_ms:.1f} ms; "
        "{output_tok_s:,.0f} tokens/s; the server's mean gap {true_gap_ms:.1f} ms"
    ).format_map(figures | {"name": name, "streams": streams})


def _medians(rows: list[Reported]) -> Iterator[Reported]:
    for case, name in sorted({(case_of(row), row["client"]) for row in rows}):
        own = [row for row in rows if (case_of(row), row["client"]) == (case, name)]
        keys = (key for key in own[0] if key.endswith(("_ms", "_tok_s", "_busy_share")))
        figures = {key: round(median(row[key] for row in own), 2) for key in keys}
        yield {"client": name, **case._asdict()} | figures


def _save(rows: list[Reported]) -> None:
    results = {"cpu": this_host().cpu, "rounds": rows, "medians": list(_medians(rows))}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
