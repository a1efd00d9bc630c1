"""The Sources section: everything that the page was made from, with its hash."""

from dataclasses import dataclass

from benchproof.analysis.compare.selection import RunRole
from benchproof.analysis.reduce.runs import Run
from benchproof.record.layout import SUMS
from benchproof.record.types import Source
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder

MOST_IN_VIEW = 12

ROLES: dict[RunRole, str] = {
    "shown": "shown",
    "bound": "shown, for a variant that is bound to it",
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


def sources_section(folder: ReportFolder, templates: dict[str, str]) -> Sources:
    """`templates` are the project's own, with their hashes."""
    selection, links = folder.report.selection, folder.links
    rows: list[SourceRow] = [("Spec", folder.report.file.document.name, folder.report.file.sha256)]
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
                md.link(" / ".join(filter(None, sweep)), page)
                for sweep, cells in folder.report.sweeps.items()
                for page in dict.fromkeys(links.rounds_page(cell.cell) for cell in cells)
            ),
        ),
    )


def source_name(folder: ReportFolder, run: Run, source: Source) -> Md:
    name = Md(f'<span class="bp-long">{md.outside_link(source.name, source.url)}</span>')
    if source.stored:
        return md.stacked(name, folder.links.raw(run, source.stored, "its bytes are kept in the run"))
    absent = "its bytes are not kept" if source.kind in ("import", "outside") else ""
    return md.stacked(name, ": ".join(filter(None, (absent, source.withheld))))


def _table(rows: list[SourceRow], first: str = "What") -> Md:
    return md.table(
        Column(first, [row[0] for row in rows]),
        Column("Name", [row[1] for row in rows]),
        Column("SHA-256", [md.digest(row[2]) for row in rows]),
    )
