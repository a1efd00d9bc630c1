"""Where each part of a report lives. All of a report's pages are in one folder, so links are the same on each."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import TypeVar
from urllib.parse import quote

from benchproof.analysis.reduce.cells import Sweep
from benchproof.analysis.reduce.runs import Run
from benchproof.record.layout import MANIFEST, SUMS, slug
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.site.stamp import PublishedVersion
from benchproof.report.words.report import Report

T = TypeVar("T")

MOST_CELLS_ON_ONE_PAGE = 60  # a report with more, and several workloads, gets a page for each workload
CELLS_PER_ROUNDS_PAGE = 100
LARGE_FILE_BYTES = 256 * 1024

# A browser or MkDocs would treat any other file as a page, so its copy gets `.txt` added.
_INERT = frozenset({"", ".csv", ".gz", ".json", ".jsonl", ".txt", ".xlsx", ".yaml", ".yml"})


class Links:
    def __init__(self, report: Report, runs_folder: Path, published: PublishedVersion | None) -> None:
        self.split = len(report.cells) > MOST_CELLS_ON_ONE_PAGE and len(report.sweeps) > 1
        self.slugs = _unique({sweep: slug(" ".join(filter(None, sweep))) for sweep in report.sweeps})
        self.copies: dict[str, Path] = {}  # the raw files that were linked to, by their place in the report's folder
        self._name = report.file.report
        self._runs_folder = runs_folder  # the project's runs/
        self._files_url = published.files_url if published else None
        self._has_results = report.spec.page.has_section("results")
        self._used = set(report.selection.used)
        self._selection = report.selection
        self._anchors = _unique({cell.cell: slug(cell.cell.key) for cell in report.cells})
        self._rounds_pages = {
            cell.cell: f"rounds-{self.slugs[sweep]}{_part(index // CELLS_PER_ROUNDS_PAGE)}.md"
            for sweep, cells in report.sweeps.items()
            for index, cell in enumerate(cells)
        }

    def results_page(self, sweep: Sweep) -> str:
        return f"results-{self.slugs[sweep]}.md" if self.split else "index.md"

    def results(self, sweep: Sweep, label: object) -> md.Md:
        """A link to the workload's table, unless the page leaves Results out."""
        return (
            md.link(label, f"{self.results_page(sweep)}#results-{self.slugs[sweep]}")
            if self._has_results
            else md.text(label)
        )

    def rounds_page(self, cell: Cell) -> str:
        return self._rounds_pages[cell]

    def anchor(self, cell: Cell) -> str:
        return self._anchors[cell]

    def cell(self, cell: Cell, label: object = None) -> md.Md:
        """A link to the cell's rounds, or only its name if it has none."""
        label = cell if label is None else label
        return md.link(label, self.rounds(cell)) if cell in self._anchors else md.text(label)

    def rounds(self, cell: Cell) -> str:
        return f"{self.rounds_page(cell)}#{self.anchor(cell)}"

    def run(self, run: Run, label: object = None) -> md.Md:
        return md.link(label or self.run_name(run), self.run_section(self.run_name(run)))

    def run_section(self, run_name: str) -> str:
        return f"runs.md#{_run_anchor(run_name)}"

    def run_anchor(self, run: Run) -> str:
        return _run_anchor(self.run_name(run))

    def evidence(self, run: Run, name: str, label: object) -> md.Md:
        """A link to a file that a finding rests on. A manifest stands for its whole run, which has a page to read."""
        return self.run(run, label) if name == MANIFEST else self.raw(run, name, label)

    def run_name(self, run: Run) -> str:
        """Two reports can each have a run of one id."""
        return run.folder(self._name) if run.lender else run.id

    def path(self, run: Run) -> Path:
        return self._runs_folder / run.folder(self._name)

    def folder(self, run: Run) -> str:
        return f"runs/{run.folder(self._name)}/"

    def is_withheld(self, run: Run, name: str) -> bool:
        """Whether the site has only the file's hash: it holds private text, or belongs to a withdrawn import."""
        return name in run.withheld or (self._selection.is_withdrawn(run) and name != SUMS)

    def raw(self, run: Run, name: str, label: object = None) -> md.Md:
        """A link to a sealed file. A published version leaves large files and unshown runs in the repository."""
        label = PurePosixPath(name).name if label is None else label
        if (name not in run.sums and name != SUMS) or self.is_withheld(run, name):
            return md.text(label)
        path = self.path(run) / name
        if self._files_url and (run not in self._used or path.stat().st_size > LARGE_FILE_BYTES):
            return md.outside_link(label, self._files_url + quote(self.folder(run) + name))
        place = f"raw/{self.run_name(run)}/{name}{'' if path.suffix in _INERT else '.txt'}".replace("/.", "/_")
        self.copies[place] = path
        return md.link(label, quote(place))


def _run_anchor(run_name: str) -> str:
    return f"run-{slug(run_name)}"


def _part(index: int) -> str:
    return f"--{index + 1}" if index else ""


def _unique(names: dict[T, str]) -> dict[T, str]:
    """Different things can have one slug; the later ones get a number."""
    taken: set[str] = set()
    for key, name in names.items():
        names[key] = next(candidate for candidate in _numbered(name) if candidate not in taken)
        taken.add(names[key])
    return names


def _numbered(name: str) -> Iterable[str]:
    yield name
    number = 1
    while True:
        number += 1
        yield f"{name}_{number}"
