"""The top of a report, which is also its entry in the list of reports."""

from collections import Counter
from dataclasses import dataclass

from benchproof.analysis.assessment import Support
from benchproof.analysis.compare.setups import launch_settings
from benchproof.analysis.reduce.cells import failed_of_sent
from benchproof.record.types import Host, Launch
from benchproof.report.words.quality import failed_checks
from benchproof.report.words.report import Finding, Report
from benchproof.report.words.terms import departures, terms, what_varies
from benchproof.text import wording

MOST_CHECKS = 2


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
    support: Support | None  # of the opening
    alerts: list[str]  # how the claims came out, what failed, and what the author changed
    varies: str
    subject: str


def overview(report: Report) -> Overview:
    spec = report.spec
    imports = [run.manifest for run in report.selection.used if not run.measured]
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
        support=report.headline.support if report.headline else None,
        subject=_subject(report),
        varies=what_varies(report),
        alerts=_alerts(report),
    )


def _alerts(report: Report) -> list[str]:
    counts = Counter[str](result.status for result in report.claims)
    words = {"holds": "held", "fails": "failed", "not-shown": "unproven"}
    outcomes = ", ".join(f"{counts[status]} {word}" for status, word in words.items() if counts[status])
    failed, sent = failed_of_sent(report.cells)
    alerts = (
        failed and f"In all, {failed:,} of {sent:,.0f} requests failed.",
        *list(failed_checks(report).values())[:MOST_CHECKS],
        outcomes and f"The author's own claims, below: {outcomes}.",
        departures(report),
    )
    return [alert for alert in alerts if alert]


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
    return "; ".join(f"{verb} {' to '.join(dict.fromkeys((min(days), max(days))))}" for verb, days in dates.items())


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
