"""What a reader who stopped at the winner's speed would be sorry to have missed."""

from collections.abc import Iterator, Sequence

from benchproof.analysis.compare.comparisons import Pair
from benchproof.analysis.conclusions import change, phrases
from benchproof.analysis.reduce.cells import failed_of_sent
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording


def drawbacks(report: Report, pairs: Sequence[Pair], told: str = "", joint: str = "But") -> str:
    """Of the variant that is each pair's candidate. Empty, or sentences that start with a space. `told` is the
    metric that has been spoken of."""
    ours, theirs = (side.gpu_count for side in (pairs[0].candidate, pairs[0].baseline))
    gpus = f" It uses {wording.count(ours, 'GPU')} against {theirs}." if ours and theirs and ours != theirs else ""
    found = [
        *_in_serving(report, pairs),
        *_in_quality(report, pairs[0].candidate.cell.variant),
        *_losses(report, pairs, told),
    ]
    return gpus + f" {joint} {wording.listing(found, 6)}." * bool(found)


def _in_serving(report: Report, pairs: Sequence[Pair]) -> Iterator[str]:
    first = pairs[0].candidate.cell
    own = [cell for cell in report.cells if (cell.cell.group, cell.cell.variant) == (first.group, first.variant)]
    if failing := [cell for cell in own if cell.failures]:
        failed, sent = failed_of_sent(failing)
        yield f"{failed:,} of its {sent:,.0f} requests failed {phrases.places(report, (c.cell for c in failing))}"
    shares = [share for pair in pairs if (share := pair.candidate.get("slo_attainment")) is not None]
    if shares and min(shares) < ATTAINMENT:
        yield f"as few as {wording.share(min(shares))} of its requests met the SLO"


def weaker_checks(report: Report, name: str) -> Iterator[str]:
    passes = {(one.check.variant, one.check.name): one.check.passed or 0 for one in report.checks if one.interval}
    most = {check: max(n for (_, other), n in passes.items() if other == check) for _, check in passes}
    weaker = [check for (who, check), passed in passes.items() if who == name and passed < most[check]]
    pairs = [pair for pair in report.check_pairs if pair.candidate.check.variant == name]
    if worse := {pair.name: pair.difference.value for pair in pairs if pair.difference and pair.verdict == "worse"}:
        losses = wording.listing(f"{-points:.1f} points lower in {check}" for check, points in worse.items())
        yield f"its pass rate is {losses} than that of {report.spec.variant_title(report.spec.baseline or '')}"
    open_ = [p.name for p in pairs if p.verdict == "inconclusive" and p.baseline.check.passed == most[p.name]]
    if doubted := [check for check in weaker if check in open_]:
        yield f"it passed fewer cases of the {wording.listing(doubted)} check than the baseline, which may be chance"
    if weaker := [check for check in weaker if check not in (*worse, *open_)]:
        yield f"it passed fewer cases of the {wording.listing(weaker)} check than another variant"


def _in_quality(report: Report, name: str) -> Iterator[str]:
    yield from weaker_checks(report, name)
    if any(one.claim.metric == "kl" and one.claim.variant == name and one.status == "fails" for one in report.claims):
        yield "its KL divergence is over the limit"


def _losses(report: Report, pairs: Sequence[Pair], told: str) -> Iterator[str]:
    """Its gravest loss in another figure, if that is large enough to matter."""
    comparisons = [
        change.weighed(report, pair.candidate, pair.baseline, metric)
        for pair in pairs
        for metric in pair.baseline.values
        if METRICS[metric].comparable and metric in pair.candidate.values
    ]
    others = change.other_changes(report, comparisons) if comparisons else []
    for loss in [one for one in others if one.gain_pct < -change.NOTABLE_PCT and one.metric != told][:1]:
        verb = "goes" if loss.estimate else "seems to go"
        yield f"{phrases.plain(loss.metric)} {verb} {change.from_to(loss)} {phrases.place(report, loss.cell)}"
