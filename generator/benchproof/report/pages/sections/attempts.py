"""The table of every run and import, with its claims as they stood."""

from benchproof.analysis.rules.corrections import mended
from benchproof.analysis.rules.history import is_only_corrected
from benchproof.analysis.select.attempts import Attempt
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.links import Links
from benchproof.report.words.claims import STATUSES
from benchproof.report.words.report import Report


def attempts_table(report: Report, links: Links | None) -> Md:
    """Newest first."""
    attempts = report.attempts[::-1]

    def name(attempt: Attempt) -> Md:
        if attempt.report != report.file.report:
            return md.text(f"runs/{attempt.report}/{attempt.run.id}")
        return links.run(attempt.run) if links else md.text(attempt.run.id)

    def role(attempt: Attempt) -> str:
        if is_only_corrected(report, attempt.run):
            return f"imported, then corrected: {mended(report.revisions[attempt.run])}"
        return (
            f"{attempt.run.manifest.kind}, {'judged here' if attempt.run is report.selection.judged else attempt.role}"
        )

    return md.table(
        Column("Run", [*map(name, attempts)]),
        Column("Use", [md.prose(role(attempt)) if links else role(attempt) for attempt in attempts]),
        Column(
            "The claims that it had, as judged today",
            [md.prose(_claims(attempt)) if links else _claims(attempt) for attempt in attempts],
        ),
    )


def _claims(attempt: Attempt) -> Md:
    if not attempt.claims:
        return md.text("Unknown: its spec can't be judged any more." if attempt.claims is None else "None.")
    lines = (
        md.join(" ", (md.strong(f"{STATUSES[result.status]}:"), f"{result.text}. Found: {result.evidence}."))
        for result in attempt.claims
    )
    return md.join(Md("<br>"), lines)
