"""The Sources section: everything that the page was made from, with its hash."""

from dataclasses import dataclass

from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.select.selection import RunRole
from benchproof.record.layout import SUMS
from benchproof.record.types import Source
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.pictures import credit_lines
from benchproof.spec.secrets import public_copy

MOST_IN_VIEW = 2

ROLES: dict[RunRole, str] = {
    "shown": "shown",
    "bound": "shown, for a variant that is bound to it",
    "borrowed": "shown, from another report",
    "superseded": "left out: a newer run has its cells",
    "empty": "left out: it has no results",
    "replaced": "left out: a corrected import replaced it",
    "excluded": "left out: the spec excludes it",
    "not pinned": "left out: the spec pins other runs",
    "not judged": "left out",
}
_KINDS = {
    "dataset": "Dataset",
    "tokenizer": "Tokenizer",
    "import": "Imported file",
    "map": "Map",
    "outside": "Outside source",
}

SourceRow = tuple[object, object, str | None]


@dataclass(frozen=True)
class Sources:
    table: Md
    outside: Md
    outside_count: int
    fold_outside: bool
    left_out: Md
    left_out_count: int
    rounds: Md
    citation: str


def sources_section(folder: ReportFolder, templates: dict[str, str]) -> Sources:
    """`templates` are the project's own, with their hashes."""
    selection, links = folder.report.selection, folder.links
    rows: list[SourceRow] = [_spec(folder)]
    rows += [("Template", name, digest) for name, digest in templates.items()]
    outside: dict[tuple[str, str | None], SourceRow] = {}
    for run in selection.used:
        client = run.manifest.client
        rows.append(("Run", md.stacked(links.run(run), links.raw(run, SUMS)), run.digest))
        rows.append(("Client" if run.measured else "Importer", f"benchproof {client.version}", client.source_sha256))
        for source in run.manifest.sources:
            row = (_KINDS[source.kind], source_name(folder, run, source), source.sha256)
            if source.kind in ("import", "outside"):
                outside[source.name, source.sha256] = row
            else:
                rows.append(row)
    hidden = [run for run in reversed(selection.roles) if run not in selection.used]
    left_out: list[SourceRow] = [(ROLES[selection.roles[run]], links.run(run), run.digest) for run in hidden]
    left_out += [("deleted", run_id, None) for run_id in selection.deleted]
    return Sources(
        table=_table(list(dict.fromkeys(rows))),
        outside=_table(list(outside.values())),
        outside_count=len(outside),
        fold_outside=len(outside) > MOST_IN_VIEW,
        left_out=_table(left_out, "Why"),
        left_out_count=len(left_out),
        rounds=md.long_list(
            ", ",
            (
                md.link(folder.report.spec.sweep_title(*sweep), page)
                for sweep, cells in folder.report.sweeps.items()
                for page in dict.fromkeys(links.rounds_page(cell.cell) for cell in cells)
            ),
        ),
        citation=_citation(folder),
    )


def _spec(folder: ReportFolder) -> SourceRow:
    """The site has the file without its comments, unless something in it is, or once was, masked."""
    file, runs = folder.report.file, folder.report.selection.roles
    copy = public_copy(file)
    if copy is None or any(run.spec_masked for run in runs if not run.lender):
        return "Spec", md.stacked(file.document.name, "not on this site, as it may hold private text"), None
    link = md.link(file.document.name, folder.attach("data/spec.yml", copy))
    return "Spec", md.stacked(link, "" if copy == file.data else "the copy here lacks its comments"), file.sha256


def _citation(folder: ReportFolder) -> str:
    report, published = folder.report, folder.published
    runs = report.selection.used
    parts = (
        f"“{report.spec.title}”, a benchproof report{' on simulated results' if report.simulated else ''}.",
        runs and f"Newest run: {max(run.manifest.started for run in runs)[:10]}.",
        *credit_lines(report),
        *(published.citation(report.file.report) if published else ()),
    )
    return " ".join(part for part in parts if part)


def source_name(folder: ReportFolder, run: Run, source: Source) -> Md:
    name = Md(f'<span class="bp-long">{md.outside_link(source.name, source.url)}</span>')
    if source.stored and folder.links.is_withheld(run, source.stored):
        return md.stacked(name, "kept in the run, and not on this site")
    if source.stored:
        is_whole = run.sums.get(source.stored) == source.sha256
        kept = "its bytes are kept in the run" if is_whole else "the parts that were read are kept in the run"
        return md.stacked(name, folder.links.raw(run, source.stored, kept))
    absent = "its bytes are not kept" if source.kind in ("import", "outside") else ""
    return md.stacked(name, ": ".join(filter(None, (absent, source.withheld))))


def _table(rows: list[SourceRow], first: str = "What") -> Md:
    return md.table(
        Column(first, [row[0] for row in rows]),
        Column("Name", [row[1] for row in rows]),
        Column("SHA-256", [md.digest(row[2]) for row in rows]),
    )
