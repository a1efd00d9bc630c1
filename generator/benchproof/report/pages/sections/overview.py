"""The top of a report, which is also its entry in the list of reports."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from benchproof.analysis.assessment import Support
from benchproof.analysis.compare.setups import launch_settings
from benchproof.analysis.conclusions.conclusion import Claimed
from benchproof.analysis.conclusions.recommendation import Recommendation
from benchproof.analysis.reduce.cells import failed_of_sent
from benchproof.record.types import Host, Launch
from benchproof.report.retractions import Retracted, retractions_in_words
from benchproof.report.words.quality import failed_checks
from benchproof.report.words.report import Finding, Report
from benchproof.report.words.sentences import joined
from benchproof.report.words.terms import departures, terms, what_varies
from benchproof.report.words.verdicts import certainty_words
from benchproof.text import wording

MOST_CHECKS = 2
_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
MOST_FAILED_CLAIMS = 2
_OUTCOMES = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "not-shown": ("is not shown to hold", "are not shown to hold"),
}


@dataclass(frozen=True)
class Overview:
    title: str
    question: str | None
    has_results: bool
    simulated: bool
    credits: list[str]  # for imports: whose measurements these are
    facts: list[str]  # hardware, date and strength of evidence
    findings: list[Finding]
    terms: str
    limitation_count: int
    opening: Finding | None
    support: Support | None  # of the opening, if it has a grade
    description: str | None  # for a search engine, and a shared link
    answer: str  # the author's
    has_failed_claim: bool
    alerts: list[str]  # how the claims came out, what failed, and what the author changed
    varies: str
    subject: str
    retractions: list[Retracted]  # its own, and those of reports that lend to it
    is_retracted: bool


def overview(report: Report) -> Overview:
    spec = report.spec
    imports = [run.manifest for run in report.selection.used if not run.measured]
    support = report.headline.support if report.headline and report.headline.is_graded else None
    return Overview(
        title=spec.title,
        question=spec.question,
        has_results=bool(report.cells or report.figures or report.checks),
        simulated=report.simulated,
        credits=list(
            dict.fromkeys(manifest.credit or "The source does not say who measured them." for manifest in imports)
        ),
        facts=[_hardware(report), _dates(report), _strength(report)] if report.cells or report.checks else [],
        findings=report.findings,
        terms=terms(report),
        limitation_count=sum(not each.rule.is_footnote for each in report.limitations) + len(report.prose.limitations),
        opening=report.opening,
        support=support,
        description=_description(report, support),
        answer=report.prose.answer,
        has_failed_claim=report.has_failed_claim,
        subject=_subject(report),
        varies=what_varies(report),
        alerts=_alerts(report),
        retractions=retractions_in_words(report),
        is_retracted=report.file.retraction is not None,
    )


def _description(report: Report, support: Support | None) -> str | None:
    if retractions := retractions_in_words(report):
        return str(retractions[0])
    grade = f"{certainty_words(support.certainty)}." if support else None
    return joined("Simulated." if report.simulated else None, str(report.opening), grade) if report.opening else None


def _alerts(report: Report) -> list[str]:
    alerts = (
        _failures(report),
        *_claims(report),
        *list(failed_checks(report).values())[:MOST_CHECKS],
        departures(report),
    )
    return [alert for alert in alerts if alert]


def _failures(report: Report) -> str | None:
    """How many requests failed, and on which variants."""
    failed, sent = failed_of_sent(report.cells)
    if not failed:
        return None
    by_variant: Counter[str] = Counter()
    for cell in report.cells:
        by_variant[report.spec.variant_title(cell.cell.variant)] += cell.failures.total()
    failing = (+by_variant).most_common()
    total = f"In all, {failed:,} of {sent:,.0f} requests failed"
    if len(by_variant) == 1:
        return f"{total}."
    if len(failing) == 1:
        return f"{total}, only on {failing[0][0]}."
    return f"{total}: {wording.listing((f'{count:,} on {name}' for name, count in failing), 3)}."


def _claims(report: Report) -> Iterator[str]:
    """Those that the opening does not tell of. Any that fail are named, and the rest are counted."""
    opening = report.headline and report.headline.conclusion
    others = [
        (f, f.conclusion.result)
        for f in report.findings
        if isinstance(f.conclusion, Claimed) and f.conclusion is not opening
    ]
    failing = [finding.subject for finding, result in others if result.status == "fails"]
    ruled_out = "Ruled out: " if isinstance(opening, Recommendation) else ""  # any other failure would be the opening
    yield from (f"{ruled_out}{subject}." for subject in dict.fromkeys(failing[:MOST_FAILED_CLAIMS]))
    counts = Counter(result.status for _, result in others)
    counts["fails"] = len(failing[MOST_FAILED_CLAIMS:])
    outcomes = {status: _OUTCOMES[status][count > 1] for status, count in counts.items() if count}
    whose = "The author's other" if counts.total() < len(report.claims) else "The author's"
    if len(outcomes) == 1:
        claims = f"{counts.total()} claims" if counts.total() > 1 else "claim"
        yield f"{whose} {claims} {next(iter(outcomes.values()))}."
    elif outcomes:
        listed = wording.listing(f"{counts[status]} {words}" for status, words in outcomes.items())
        yield f"Of {wording.lowered(whose)} claims, {listed}."


def _subject(report: Report) -> str:
    """The model and the hardware, where the title doesn't name them."""
    models = dict.fromkeys(cell.setup.model for cell in report.cells if cell.setup.model)
    hardware = dict.fromkeys(name.partition(",")[0] for c in report.cells if c.launch and (name := _ran_on(c.launch)))
    names = (own[0] for own in ([model.rpartition("/")[2] for model in models], [*hardware]) if len(own) == 1)
    return " on ".join(name for name in names if name.rpartition(" ")[2] not in report.spec.title)


def describe_host(host: Host) -> str:
    cores = wording.count(host.cores, "core") if host.cores else None
    memory = f"{host.memory_gib:.0f} GiB" if host.memory_gib else None
    return ", ".join(filter(None, (host.cpu, cores, memory, host.system)))


def _hardware(report: Report) -> str:
    launches = [cell.launch for cell in report.cells] or [check.launch for check in report.checks]
    names = [name for launch in launches if launch and (name := _ran_on(launch))]
    return wording.listing(names, 3) or "Hardware not stated"


def _ran_on(launch: Launch) -> str | None:
    if hardware := launch_settings(launch).get("hardware"):
        return str(hardware)
    return describe_host(launch.host) if launch.host else None


def _dates(report: Report) -> str:
    dates: dict[str, list[str]] = {}
    for run in report.selection.used:
        days = run.measured_days
        dates.setdefault("Measured" if days else "Imported", []).extend(days or [run.manifest.started[:10]])
    return "; ".join(f"{verb} {_span_of_days(min(days), max(days))}" for verb, days in dates.items())


def _span_of_days(first: str, last: str) -> str:
    """`2 to 3 November 2026`, in English whatever the locale is."""
    ends = ((day.day, _MONTHS[day.month - 1], day.year) for day in map(date.fromisoformat, (first, last)))
    start, end = ([*map(str, parts)] for parts in ends)
    differing = max((index + 1 for index in range(3) if start[index] != end[index]), default=0)
    return joined(*start[:differing], "to" if differing else None, *end)


def _strength(report: Report) -> str:
    cells = report.cells
    grave = sum(found.severity == "grave" for found in report.limitations)
    flaws = wording.count(grave, "grave limitation") if grave else "no grave limitation"
    if not cells:
        return f"Quality checks alone, {flaws}"
    recorded = {result.reduced.evidence == "requests" for cell in cells for result in cell.results}
    basis = (
        "Per-request records" if recorded == {True} else "Records and summaries" if True in recorded else "Summaries"
    )
    counts = [len(cell.rounds) or 1 for cell in cells]
    rounds = f"{wording.span(counts)} {'round' if max(counts) == 1 else 'rounds'}"
    return f"{'Simulated' if report.simulated else basis}, {rounds}, {flaws}"
