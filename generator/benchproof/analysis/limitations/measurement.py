"""Rules on what went wrong while measuring."""

from collections import Counter
from collections.abc import Iterable, Iterator

from benchproof.analysis.limitations.rule import Instance, gather, rule
from benchproof.analysis.reduce.runs import Result, Run
from benchproof.analysis.report import Report
from benchproof.text import wording
from benchproof.text.terminal import shortened

TEMPLATE_TOKENS = 64  # what a chat template may add to a prompt, and share between prompts


@rule("simulated", "grave", "Simulated results", "Measure a real engine, with no synthetic setting.", at_plan=True)
def simulated(report: Report) -> Iterable[Instance]:
    """A variant used the `sim` driver, or a synthetic acceptance setting."""
    cells = [cell.cell for cell in report.cells if cell.simulated]
    if cells:
        names = wording.listing(cell.variant for cell in cells)
        yield Instance(f"The timings of {names} are simulated, and say nothing about a real model.", tuple(cells))


@rule(
    "failed-requests",
    "grave",
    "Requests failed",
    "Find the cause in the rounds' errors and the engine's log, mend it, and measure again.",
)
def failed_requests(report: Report) -> Iterator[Instance]:
    """A request failed. The entry gives each kind and its count."""
    cells = sorted((cell for cell in report.cells if cell.failures), key=lambda cell: -cell.bad_share_pct())
    if len(cells) > 1:
        total = sum((cell.failures for cell in cells), Counter[str]())
        yield Instance(
            f"{wording.number(total.total())} requests failed in {len(cells)} cells{_kinds(total)}. "
            "They earn no tokens, and latencies leave them out."
        )
    for cell in cells:
        error = next((r.reduced.first_error for r in cell.results if r.reduced.first_error), None)
        sent = f" of {wording.number(cell.get('requests'))}" if cell.get("requests") else ""
        text = f"{cell.cell}: {wording.number(cell.failures.total())}{sent} requests failed{_kinds(cell.failures)}."
        yield Instance(text + (f" The first error: {error[:200]}" if error else ""), (cell.cell,))


def _kinds(failures: Counter[str]) -> str:
    if set(failures) == {"unknown"}:
        return ""
    return f" ({', '.join(f'{count} {kind}' for kind, count in failures.most_common())})"


@rule(
    "short-outputs",
    "grave",
    "Replies ended early",
    "Use an engine that honours `ignore_eos`, and keep prompt and output within its context.",
)
def short_outputs(report: Report) -> Iterator[Instance]:
    """A valid request ended below its forced length."""
    for cell in report.cells:
        if short := cell.get("short"):
            text = f"{cell.cell}: {wording.count(short, 'valid request')} ended below the forced length."
            yield Instance(text, (cell.cell,))


@rule("incomplete-run", "grave", "A run is incomplete", "Finish it with `benchproof run --resume`, or measure again.")
def incomplete_run(report: Report) -> Iterator[Instance]:
    """A run that is shown, or the newest one, stopped early, or lost an engine or a worker."""
    selection = report.selection
    newest = selection.runs("shown", "superseded", "empty")[-1:]
    for run in dict.fromkeys((*selection.used, *newest)):
        if not run.finished:
            wanted = run.manifest.planned_rounds or 0
            short = [cell for cell in run.manifest.planned if len(run.results.get(cell, [])) < wanted]
            yield Instance(_stopped(run), tuple(cell for cell in short if cell in selection.cells))
        failed = (launch for launch in run.manifest.launches if launch.error)
        errors = Counter((one.variant, one.cause or shortened(" ".join(str(one.error).split()), 200)) for one in failed)
        for (variant, error), launches in errors.items():
            yield Instance(f"In run {run.id}, {wording.count(launches, 'launch')} of {variant} failed: {error}")
    for cell in report.cells:
        for header in (result.header for result in cell.timed):
            if lost := [worker for worker in header.workers if worker.lost]:
                text = f"{cell.cell}: round {header.number} is incomplete, as it lost {len(lost)} of its "
                yield Instance(f"{text}{len(header.workers)} workers ({lost[0].lost}).", (cell.cell,))


def _stopped(run: Run) -> str:
    manifest = run.manifest
    reason = manifest.stop_reason if run.closed and manifest.stop_reason else "it was killed, or is still going"
    planned = len(manifest.planned) * (manifest.planned_rounds or 0)
    done = f"{sum(map(len, run.results.values()))}{f' of {planned}' if planned else ''}"
    text = f"Run {run.id} did not finish: {reason}. It has {done} rounds."
    return text + (f" Unsealed files are ignored: {wording.listing(run.unsealed)}." if run.unsealed else "")


@rule(
    "cache-hits",
    "grave",
    "Unexpected prefix cache hits",
    "Check that the engine's cache setting took effect, and restart the engine between rounds.",
)
def cache_hits(report: Report) -> Iterator[Instance]:
    """The prefix hit rate is over 0.001 with caching off, or is 0.1 above what the prompts and a chat template
    could share."""
    for cell in report.cells:
        found = [
            (r.get("prefix_hit_rate") or 0, why) for r in cell.timed or cell.results if (why := _unexpected_hits(r))
        ]
        if found:
            rate, why = max(found)
            yield Instance(f"{cell.cell}: a prefix hit rate of {rate:.3f} {why}.", (cell.cell,))


def _unexpected_hits(result: Result) -> str | None:
    rate, shared = result.get("prefix_hit_rate") or 0, result.header.shared_prompt_share
    if result.settings.get("prefix_caching") is False:
        return "with caching off" if rate > 0.001 else None
    tokens, requests = result.get("input_tokens"), result.get("completed")
    if shared is None or not tokens or not requests:
        return None
    template = TEMPLATE_TOKENS * requests / tokens if result.workload.get("api") == "chat" else 0
    return f"where the prompts share {shared:.3f}" if rate > shared + template + 0.1 else None


@rule(
    "client-bound",
    "grave",
    "The client fell behind",
    "Give the client a core of its own, add `workers`, or lower the load.",
)
def client_bound(report: Report) -> Iterator[Instance]:
    """The client ran late by enough to distort a figure: at p50 by over 2 ms and 5% of TTFT p50; at p99 by over
    10 ms and 10% of TTFT p99 or ITL p99, where that tail shows it; or once by over 100 ms and 2% of the round."""
    for cell in report.cells:
        if found := [worst for result in cell.timed if (worst := max(_distortions(result), default=None))]:
            yield Instance(f"{cell.cell}: in {wording.count(len(found), 'round')}, {max(found)[1]}.", (cell.cell,))


def _distortions(result: Result) -> Iterator[tuple[float, str]]:
    """Each figure that the client's lag may have distorted: the share of it that the lag could be, and in words."""
    load, quantiles = result.header.client, result.reduced.ttft_quantiles_ms
    if not load or not quantiles:
        return
    late_ms = max(load.lag_p99_ms, result.get("send_delay_p99_ms") or 0)
    ttft_p99, itl_p99, itl_p50 = (result.get(name) or 0 for name in ("ttft_p99_ms", "itl_p99_ms", "itl_p50_ms"))
    # A lag that met no event distorts nothing, so a tail is at most as wrong as it stands above the rest.
    for figure, value_ms, lag_ms, least_ms, least_share in (
        ("TTFT p50", result.get("ttft_p50_ms") or 0, load.lag_p50_ms, 2, 0.05),
        ("TTFT p99", ttft_p99, min(late_ms, ttft_p99 - quantiles[0] + load.lag_p50_ms), 10, 0.1),
        ("ITL p99", itl_p99, min(load.lag_p99_ms, itl_p99 - itl_p50), 10, 0.1),
        ("duration", (result.get("duration_s") or 0) * 1e3, load.lag_max_ms, 100, 0.02),
    ):
        if value_ms and lag_ms > max(least_ms, least_share * value_ms):
            words = f"the client's own delay may be up to {min(lag_ms, value_ms):,.0f} ms of the {figure}"
            yield lag_ms / value_ms, f"{words}, which is {value_ms:,.0f} ms"


@rule(
    "estimated-tokens",
    "caution",
    "Tokens were not counted by the server",
    "Use a server that reports `usage` in its streams.",
)
def estimated_tokens(report: Report) -> list[Instance]:
    """A server gave no `usage`, so a tokenizer counted the reply's text, or nothing did."""
    texts = {
        "estimated": "For {}, a tokenizer counted the replies' text, which can differ from what was generated.",
        "uncounted": "For {}, there was no usage and no tokenizer, so token rates are unknown.",
    }
    return gather(
        (text.format(cell.cell.variant), cell.cell)
        for field, text in texts.items()
        for cell in report.cells
        if any(getattr(result.reduced, field) for result in cell.results)
    )


@rule(
    "length-drift",
    "caution",
    "Prompt lengths are not those asked for",
    "Set `tokenizer` to the one that the server uses.",
    minor=True,
)
def length_drift(report: Report) -> Iterator[Instance]:
    """The server's mean prompt length is off by over 2 tokens and 1%. Unless the API is `completions`, a chat
    template may add 64 tokens more."""
    for cell in report.cells:
        template = 0 if cell.workload.get("api") == "completions" else TEMPLATE_TOKENS
        for asked, counted in filter(None, (result.reduced.prompt_lengths for result in cell.results)):
            slack = max(2, asked / 100)
            if not -slack <= counted - asked <= slack + template:
                text = f"{cell.cell}: prompts of {asked:.0f} tokens were asked for, and {counted:.0f} were counted."
                yield Instance(text, (cell.cell,))
                break


@rule(
    "multi-token-events",
    "note",
    "Events hold several tokens",
    "Read TPOT for the pace of tokens, and ITL for the pauses that a reader sees.",
)
def multi_token_events(report: Report) -> Iterator[Instance]:
    """ITL p50 is over 1.5 times TPOT p50, so ITL is not a time per token."""
    pairs = {cell.cell: (cell.get("itl_p50_ms"), cell.get("tpot_p50_ms")) for cell in report.cells}
    ratios = {cell: itl / tpot for cell, (itl, tpot) in pairs.items() if itl and tpot and itl > 1.5 * tpot}
    if ratios:
        times = wording.span(ratios.values(), 1)
        text = f"In {wording.count(len(ratios), 'cell')}, ITL p50 is {times} times TPOT p50: it is not per token."
        yield Instance(text, tuple(ratios), ("itl_p50_ms",))
