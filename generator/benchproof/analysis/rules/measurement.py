"""Rules on what went wrong while measuring."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.runs import Result, Run
from benchproof.analysis.reduce.values import sped_up
from benchproof.analysis.rules.rule import COUNTS, MEASURED, gather, in_every_round, rule
from benchproof.metrics import METRICS
from benchproof.metrics.speed import PERCENTILES
from benchproof.record.lineage import latest_measured
from benchproof.record.types import Cell, ClientLoad
from benchproof.text import wording

TEMPLATE_TOKENS = 64  # what a chat template may add to a prompt, and share between prompts


@rule(
    "simulated",
    "grave",
    "Simulated results",
    "Measure a real engine, with no synthetic setting.",
    at_plan=True,
    bearing="confounds",
)
def simulated(experiment: Experiment) -> Iterable[Issue]:
    """A variant used the `sim` driver, or a synthetic acceptance setting."""
    cells = [cell.cell for cell in experiment.cells if cell.simulated]
    if cells:
        names = wording.listing(experiment.spec.variant_title(cell.variant) for cell in cells)
        yield Issue(f"The timings of {names} are simulated, and say nothing about a real model.", tuple(cells))


@rule(
    "unrepresentative",
    "grave",
    "The speeds must not be compared",
    "Measure the engines as they are deployed.",
    at_plan=True,
    bearing="confounds",
)
def unrepresentative(experiment: Experiment) -> Iterable[Issue]:
    """A variant was measured with `unrepresentative` set. Its author says that nobody would deploy it this way."""
    return gather(
        (f"By the author's word: {why}", cell.cell) for cell in experiment.cells if (why := cell.setup.unrepresentative)
    )


@rule(
    "failed-requests",
    "grave",
    "Requests failed",
    "Find the cause in the rounds' errors and the engine's log, fix it, and measure again.",
    is_measurement_artifact=False,
    needs=(COUNTS,),
)
def failed_requests(experiment: Experiment) -> Iterator[Issue]:
    """At least one request failed. The entry gives each kind of failure and its count. To size the effect, the failed
    requests are credited to throughput and ranked slowest in latency."""
    cells = sorted((cell for cell in experiment.cells if cell.failures), key=lambda cell: -cell.bad_share_pct())
    if len(cells) > 1:
        total = sum((cell.failures for cell in cells), Counter[str]())
        yield Issue(
            f"{wording.number(total.total())} requests failed in {len(cells)} cells{_kinds(total)}. "
            "They earn no tokens, and latencies leave them out."
        )
    for cell in cells:
        error = next((r.reduced.first_error for r in cell.results if r.reduced.first_error), None)
        sent = f" of {wording.number(cell.get('requests'))}" if cell.get("requests") else ""
        text = f"{cell.cell}: {wording.number(cell.failures.total())}{sent} requests failed{_kinds(cell.failures)}."
        if "rate-limited" in cell.failures:
            text += " A rate-limited one got HTTP 429: a quota or a full queue turned it away."
        yield Issue(
            text + (f" The first error: {error[:200]}" if error else ""),
            (cell.cell,),
            corrected_values=_with_the_failed,
            invalidates=hidden_tails(cell.failures.total(), cell.get("requests")),
            rounds=tuple(result for result in cell.timed if result.reduced.failures)[:1],
        )


def _with_the_failed(result: Result) -> dict[str, float]:
    requests, completed = result.get("requests") or 0, result.get("completed") or 0
    failed, corrected = requests - completed, credited(result)
    for family, ranked in result.reduced.ranked.items() if failed and completed else ():
        waited = max(failed * ranked.values[-1], result.reduced.failed_ms if family not in ("tpot", "itl") else 0)
        corrected |= {f"{family}_p{p}_ms": ranked.at(p / 100 * requests / completed) for p in PERCENTILES}
        corrected[f"{family}_mean_ms"] = ((result.get(f"{family}_mean_ms") or 0) * completed + waited) / requests
    if tpot := corrected.get("tpot_p50_ms"):
        corrected["user_tok_s"] = 1000 / tpot
    return corrected


def hidden_tails(untimed: float, requests: float | None) -> tuple[str, ...]:
    """The percentiles that lie among the requests with no time, if those are taken to be the slowest."""
    lost_pct = 100 * untimed / (requests or untimed)
    return tuple(name for name, metric in METRICS.items() if metric.percentile and lost_pct > 100 - metric.percentile)


def credited(result: Result) -> dict[str, float]:
    """The throughput had the failed requests been answered like the others, in no more time."""
    requests, completed = result.get("requests"), result.get("completed")
    return sped_up(result.reduced.values, requests / completed, ("steady_tok_s",)) if requests and completed else {}


def _kinds(failures: Counter[str]) -> str:
    if set(failures) == {"unknown"}:
        return ""
    return f" ({', '.join(f'{count} {kind}' for kind, count in failures.most_common())})"


@rule(
    "incomplete-run",
    "grave",
    "A run is incomplete",
    "Measure again, unless the entry says how to finish the run.",
    needs=(MEASURED,),
)
def incomplete_run(experiment: Experiment) -> Iterator[Issue]:
    """The newest run, or one that the page shows, stopped early or lost an engine or a worker."""
    selection = experiment.selection
    newest = selection.runs("shown", "superseded", "empty")[-1:]
    for run in dict.fromkeys((*selection.used, *newest)):
        if not run.finished:
            short = [cell for cell, wanted in _due(run).items() if len(run.results.get(cell, [])) < wanted]
            yield Issue(
                _stopped(run) + _way_on(experiment, run), tuple(cell for cell in short if cell in selection.cells)
            )
        failed = (launch for launch in run.manifest.launches if launch.error and launch not in run.made_good)
        errors = Counter((launch.variant, launch.cause) for launch in failed)
        for (variant, error), launches in errors.items():
            yield Issue(f"In run {run.id}, {wording.count(launches, 'launch')} of {variant} failed: {error}")
    for cell in experiment.cells:
        for result in cell.timed:
            header = result.header
            if lost := [worker for worker in header.workers if worker.lost]:
                text = f"{cell.cell}: round {header.number} is incomplete, as it lost {len(lost)} of its "
                yield Issue(f"{text}{len(header.workers)} workers ({lost[0].lost}).", (cell.cell,))
            if result.died:
                text = f"{cell.cell}: an engine died in round {header.number}, whose figures are counted."
                yield Issue(text, (cell.cell,), invalidates=tuple(METRICS.keys() - {"failed", "completed"}))


def _due(run: Run) -> Counter[Cell]:
    return sum(
        (Counter(dict.fromkeys(batch.cells, batch.last - batch.first + 1)) for batch in run.manifest.batches), Counter()
    )


def _way_on(experiment: Experiment, run: Run) -> str:
    """Only the latest run can be resumed, and only under its own spec. With `--set` or secrets, that is assumed."""
    latest = latest_measured([role.manifest for role in experiment.selection.roles if not role.lender])
    comparable = run.spec and not run.spec_masked and not run.manifest.overrides
    changed = not run.spec or (comparable and run.spec.measurement() != experiment.spec.measurement())
    if run.id not in latest or run.lender or changed:
        return ""
    return f" `benchproof run {shlex.quote(experiment.file.report)} --resume` finishes it."


def _stopped(run: Run) -> str:
    manifest = run.manifest
    reason = manifest.stop_reason if run.closed and manifest.stop_reason else "it was killed, or is still going"
    planned = _due(run).total()
    whole = sum(not (run.measured and result.header.is_lost) for results in run.results.values() for result in results)
    done = f"{whole}{f' of {planned}' if planned else ''}"
    text = f"Run {run.id} did not finish: {reason}. It has {done} rounds."
    return text + (f" Unsealed files are ignored: {wording.listing(run.unsealed)}." if run.unsealed else "")


@rule(
    "client-bound",
    "grave",
    "The client fell behind",
    "Run the client on a host with more free cores, set `workers` to a higher number, or lower the load.",
    needs=(in_every_round("the client's own delay was not recorded", lambda result: result.header.client),),
)
def client_bound(experiment: Experiment) -> Iterator[Issue]:
    """The client ran late by enough to distort a figure: at p50 by over 2 ms and 5% of TTFT p50; at p99 by over
    10 ms and 10% of TTFT p99 or ITL p99, where that tail shows it; or by over 100 ms and 2% of the round, at once
    or before a stream's next requests. With the kernel's clock, a late read counts only if it gave events a later
    segment's time, or held a request back."""
    for cell in experiment.cells:
        if found := [worst for result in cell.timed if (worst := max(_distortions(result), default=None))]:
            yield Issue(f"{cell.cell}: in {wording.count(len(found), 'round')}, {max(found)[1]}.", (cell.cell,))


def _delays_ms(result: Result, load: ClientLoad) -> tuple[float, float, float, float]:
    """The client's part in the first token's time at p50 and at p99, in a gap's at p99, and in the round's."""
    sending_ms = result.get("send_delay_p99_ms") or 0
    if load.clock != "kernel":
        return load.lag_p50_ms, max(load.lag_p99_ms, sending_ms), load.lag_p99_ms, load.lag_max_ms
    # A merged read's delay runs from its last segment only, so there the loop's lag bounds the wait of the others.
    usual_ms, tail_ms = max(load.read_delay_p50_ms, load.lag_p50_ms), max(load.read_delay_p99_ms, load.lag_p99_ms)
    streams = result.header.cell.concurrency
    turns = (result.get("requests") or 0) / streams - 1 if streams else 0
    return (
        max(usual_ms if load.merged_first_share > 0.25 else 0, min(load.lag_p50_ms, sending_ms)),
        max(tail_ms if load.merged_first_share > 0.01 else 0, sending_ms),
        tail_ms if load.merged_share > 0.01 else 0,
        max(load.lag_max_ms, load.end_delay_mean_ms * turns),
    )


def _distortions(result: Result) -> Iterator[tuple[float, str]]:
    """Each figure that the client's lag may have distorted: the share of it that the lag could be, and in words."""
    load, quantiles = result.header.client, result.reduced.ttft_quantiles_ms
    if not load or not quantiles:
        return
    first_p50_ms, first_p99_ms, gap_p99_ms, held_ms = _delays_ms(result, load)
    first = "ttft" if result.setup.has_tokens else "e2e"
    ttft_p99, itl_p99, itl_p50 = (result.get(name) or 0 for name in (f"{first}_p99_ms", "itl_p99_ms", "itl_p50_ms"))
    # A lag that met no event distorts nothing, so a tail is at most as wrong as it stands above the rest.
    for figure, value_ms, lag_ms, least_ms, least_share in (
        (f"{first.upper()} p50", result.get(f"{first}_p50_ms") or 0, first_p50_ms, 2, 0.05),
        (f"{first.upper()} p99", ttft_p99, min(first_p99_ms, ttft_p99 - quantiles[0] + first_p50_ms), 10, 0.1),
        ("ITL p99", itl_p99, min(gap_p99_ms, itl_p99 - itl_p50), 10, 0.1),
        ("duration", (result.get("duration_s") or 0) * 1e3, held_ms, 100, 0.02),
    ):
        if value_ms and lag_ms > max(least_ms, least_share * value_ms):
            words = f"the client's own delay may be up to {min(lag_ms, value_ms):,.0f} ms of the {figure}"
            yield lag_ms / value_ms, f"{words}, which is {value_ms:,.0f} ms"


@rule(
    "length-drift",
    "caution",
    "Prompt lengths are not those asked for",
    "Set `tokenizer` to the one that the server uses.",
    minor=True,
    needs=(
        in_every_round(
            "some prompts have no length that was asked for and counted", lambda result: result.reduced.prompt_lengths
        ),
    ),
)
def length_drift(experiment: Experiment) -> Iterator[Issue]:
    """The server's mean prompt length is off by over 2 tokens and 1%. Unless the API is `completions`, a chat
    template may add 64 tokens more."""
    for cell in (cell for cell in experiment.cells if not cell.replies.cut):  # `truncated-prompts` says more of those
        template = 0 if cell.setup.api == "completions" else TEMPLATE_TOKENS
        for asked, counted in filter(None, (result.reduced.prompt_lengths for result in cell.results)):
            slack = max(2, asked / 100)
            if not -slack <= counted - asked <= slack + template:
                text = f"{cell.cell}: prompts of {asked:.0f} tokens were asked for, and {counted:.0f} were counted."
                yield Issue(text, (cell.cell,))
                break
