"""Each client's reported figures, beside the server's true ones."""

import csv
from collections.abc import Iterator
from datetime import UTC, datetime
from statistics import median

from bench.clients import WAVES, Reported, installed, run_benchproof
from bench.server import FOLDER, OWN, YARDSTICK, Truth, paced

TTFT_MS, GAP_MS = 50, 20
STREAMS = (512, 2048)
RESULTS = FOLDER / "clients.csv"


def compare_clients(rounds: int, resume: bool) -> Iterator[str]:
    """The clients take turns within each round, and the first of them rotates."""
    clients = installed()
    rows: list[Reported] = [*csv.DictReader(RESULTS.read_text().splitlines())] if resume and RESULTS.exists() else []
    done = {(row["client"], int(row["streams"]), int(row["round"])) for row in rows}
    names = list(clients)
    for number in range(1, rounds + 1):
        first = (number - 1) % len(names)
        for name, streams in ((name, streams) for name in names[first:] + names[:first] for streams in STREAMS):
            if (name, streams, number) not in done:
                started = datetime.now(UTC).isoformat(timespec="seconds")
                with paced(TTFT_MS, GAP_MS) as server:
                    figures = _beside(clients[name](server.url, streams), server.truth())
                rows.append({"client": name, "streams": streams, "round": number, "started": started} | figures)
                _save(rows)
    yield f"Medians over rounds. Each round is in {RESULTS.relative_to(FOLDER.parents[1])}."
    for streams in STREAMS:
        for name in names:
            own = [row for row in rows if (row["client"], int(row["streams"])) == (name, streams)]
            yield _line(name, streams, {key: median(float(row[key]) for row in own) for key in list(own[0])[4:]})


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
    for streams, gap_ms in ((64, 20), (512, 20), (1024, 20), (2048, 20), (4096, 20), (2048, 5)):
        with paced(TTFT_MS, gap_ms) as server:
            run = run_benchproof(server.url, concurrency=streams, requests=2 * streams)
            line = _line(f"gap {gap_ms} ms", streams, _beside(run.round, server.truth()))
        yield f"{line}; {'client-bound' if 'client-bound' in run.codes else 'no warning'}"


def _beside(reported: Reported, truth: Truth) -> Reported:
    figures = {key: reported[key] for key in ("requests", "completed", "output_tok_s", "ttft_p50_ms", "ttft_p99_ms")}
    figures["true_tok_s"] = truth.tok_s
    for p in (50, 99):
        figures[f"true_ttft_p{p}_ms"] = truth.ttft_ms(p)
        figures[f"ttft_error_p{p}_ms"] = reported[f"ttft_p{p}_ms"] - truth.ttft_ms(p)
    return {key: round(value, 3) for key, value in figures.items()}


def _line(name: str, streams: int, figures: Reported) -> str:
    return (
        "{name:<11} {streams:>5} streams: TTFT p50 {ttft_p50_ms:.2f} ms ({ttft_error_p50_ms:+.2f} from the truth), "
        "p99 {ttft_p99_ms:.2f} ms ({ttft_error_p99_ms:+.2f}); {output_tok_s:,.0f} tokens/s"
    ).format(name=name, streams=streams, **figures)


def _save(rows: list[Reported]) -> None:
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
