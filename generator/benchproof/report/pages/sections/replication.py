"""What a replication's page opens with: each of the original's findings, and what differed in the set-up."""

from benchproof.analysis.compare.setup_facts import Difference
from benchproof.analysis.conclusions.replication import Replication, Retest
from benchproof.record.layout import ORIGINAL
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.words import replication as words
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_DIFFERENCES = 12  # more than these are folded


def replication_section(folder: ReportFolder) -> Md:
    """Empty for a report that is no replication."""
    report = folder.report
    conclusion = next((found for found in report.conclusions if isinstance(found, Replication)), None)
    if conclusion is None:
        return Md("")
    parts = (
        _retests(report, conclusion.retests),
        md.strong("What differed from the original"),
        _differences(report, conclusion.differences),
        words.credit(conclusion.original),
        _fold("Its commit and hashes", _hashes(folder, conclusion)),
    )
    return md.join("\n\n", parts)


def _retests(report: Report, retests: list[Retest]) -> Md:
    def outcome(retest: Retest) -> Md:
        word, reason = words.outcome(retest)
        return md.stacked(md.strong(word), wording.capitalised(reason))

    figures = [words.found(report, retest) for retest in retests]
    headings = (md.stacked(words.heading(report, one), words.case_label(report, one)) for one in retests)
    return md.table(
        Column("What the original found", [*headings]),
        Column("They found", [theirs for theirs, _ in figures], numeric=True),
        Column("This run", [ours for _, ours in figures], numeric=True),
        Column("Outcome", [*map(outcome, retests)]),
    )


def _differences(report: Report, differences: list[Difference]) -> Md:
    def table(rows: list[Difference]) -> Md:
        return md.table(
            Column("Setting", [md.stacked(_long(row.key), words.whose(report, row)) for row in rows]),
            Column("The original", [_long(row.theirs or words.UNSTATED) for row in rows]),
            Column("This run", [_long(row.ours or words.UNSTATED) for row in rows]),
        )

    if not differences:
        return md.text("Nothing that either report records.")
    shown, rest = differences[:MOST_DIFFERENCES], differences[MOST_DIFFERENCES:]
    return md.join("\n\n", (table(shown), _fold(f"{len(rest)} more", table(rest)) if rest else ""))


def _long(text: str) -> Md:
    return Md(f'<span class="bp-long">{md.text(text)}</span>')


def _hashes(folder: ReportFolder, conclusion: Replication) -> Md:
    original, run = conclusion.original, conclusion.run
    rows: list[tuple[object, str | None]] = [
        *([("Commit", original.commit)] if original.commit else []),
        ("Spec", original.spec_sha256),
        *((f"Run {name}", digest) for name, digest in original.runs.items()),
        (folder.links.raw(run, ORIGINAL, "Its findings, as sealed before this run began"), run.sums.get(ORIGINAL)),
    ]
    return md.table(Column("What", [row[0] for row in rows]), Column("Hash", [md.digest(row[1]) for row in rows]))


def _fold(title: str, body: Md) -> Md:
    return Md(f'??? note "{title}"\n\n{md.indent(body)}')
