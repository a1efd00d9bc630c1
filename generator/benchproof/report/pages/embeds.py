"""An author's references on a page: figures that lead to their rounds, claims with their certainty, charts, tables."""

from collections.abc import Callable
from functools import partial

from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.hashes import sha256
from benchproof.report import markdown as md
from benchproof.report.authored import markup
from benchproof.report.authored.charts import by_sweep, charts_for
from benchproof.report.authored.cited import NOT_MEASURED, Amount, Exhibit, Origin, Statement
from benchproof.report.authored.filling import Filler, is_supported, standing
from benchproof.report.authored.lookup import no_metric
from benchproof.report.authored.markup import Piece
from benchproof.report.markdown import Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.words import claims
from benchproof.report.words.citations import answer_within
from benchproof.text import wording


class PageFiller(Filler):
    """A subclass says where each report's folder is, and what becomes of links into it."""

    def folder(self, analysis: Analysis) -> ReportFolder:
        raise NotImplementedError

    def from_here(self, analysis: Analysis, markdown: Md) -> Md:
        """`markdown` has links as the report's own page would."""
        return markdown

    def amount(self, amount: Amount) -> Md:
        if not amount.origins:
            return md.text(amount)
        first, *others = amount.origins
        title = first.description
        if others:
            title = f"Worked out from: {'; '.join(origin.description for origin in amount.origins)}"
        link = self.from_here(first.analysis, self._link(first, amount.text, title))
        note = Md(f'<span class="bp-beside">({md.text(amount.note)})</span>') if amount.note else ""
        return md.join(" ", (Md(f'<span class="bp-figure">{link}</span>'), note))

    def statement(self, statement: Statement, sentence: Piece) -> Md:
        """A badge that began a line would seem to belong to the next sentence, so no line breaks before it."""
        certainty = statement.result.support.certainty if statement.result and is_supported(statement) else "very-low"
        badge = f'<span class="bp-badge bp-{certainty}">{self.badge(statement, sentence)}</span>'
        return Md(f'<span class="bp-claim">{sentence.markdown}</span>&nbsp;{badge}')

    def badge(self, statement: Statement, sentence: Piece) -> Md:
        """It tells what was tested, and leads to the first rounds that show it."""
        result, analysis = statement.result, statement.analysis
        if result is None or analysis is None:
            return md.text(standing(statement))
        tested = f"Tested: {claims.statement(analysis.spec, result.claim)}. Found: {claims.evidence(analysis, result)}."
        cell = next((case.cell for case in result.deciding if case.cell in analysis.selection.cells), None)
        target = self.folder(analysis).links.rounds(cell) if cell else "index.md#limitations"
        return md.link(standing(statement), target, tested)

    def exhibit(self, exhibit: Exhibit) -> Md:
        if exhibit.analysis is None:
            return md.text(f"A {exhibit.function} belongs here {NOT_MEASURED}.")
        return self.embedded(self.folder(exhibit.analysis), exhibit)

    def embedded(self, folder: ReportFolder, exhibit: Exhibit) -> Md:
        """A chart is a token until the folder is finished."""
        if exhibit.function == "table":
            return _tables(folder, exhibit)
        charts, pictures = charts_for(folder.report, exhibit), folder.pictures
        cells = None if exhibit.keys.get("name") == "quality" else [cell.cell for cell in exhibit.cells]
        prefix = f"cited_{sha256(repr((folder.report.file.report, sorted(exhibit.keys.items()))).encode())[:6]}"
        added = [
            pictures.add(chart, f"{prefix}{index or ''}", pictures.certainty_of(cells))
            for index, chart in enumerate(charts)
        ]
        return Md(f'<div class="bp-pictures{"".join(f"-{picture.number}" for picture in added)}"></div>')

    def _link(self, origin: Origin, text: str, title: str) -> Md:
        links = self.folder(origin.analysis).links
        if isinstance(origin.record, CellResult):
            return md.link(text, links.rounds(origin.record.cell), title)
        return md.link(text, f"runs.md#{links.run_anchor(origin.record.run)}", title)


class Embeds(PageFiller):
    """For a report's own page."""

    def __init__(self, folder: ReportFolder, place: Callable[[int], str] | None = None) -> None:
        self._folder, self._key = folder, ""
        in_spec = f"{folder.report.file.document.name}:"
        super().__init__(partial(answer_within, folder.report), place or (lambda _: f"{in_spec} {self._key}"))

    def folder(self, analysis: Analysis) -> ReportFolder:
        return self._folder

    def answer(self) -> Md:
        """One line, or nothing if the spec has no `answer`."""
        self._key, text = "answer", self._folder.report.spec.answer
        return markup.convert_line(text, self).markdown if text else Md("")

    def about(self) -> Piece:
        self._key = "about"
        return markup.convert(self._folder.report.spec.about or "", self)


def _tables(folder: ReportFolder, exhibit: Exhibit) -> Md:
    """The main table of each workload, with only the rows and columns that were asked for."""
    report, keys = folder.report, exhibit.keys
    asked = keys.get("metrics", keys.get("metric", []))
    metrics = [*map(str, asked if isinstance(asked, list) else [asked])]
    for name in metrics:
        if name not in METRICS:
            raise no_metric(name)
        if not any(name in cell.values for cell in exhibit.cells):
            raise LookupError(f"none of these results has {name}.")
    if not exhibit.cells:
        raise LookupError("the report has no table of results.")
    parts: list[object] = []
    for sweep, cells in by_sweep(exhibit.cells).items():
        simulated = Md('<strong class="bp-worse">Simulated.</strong>') if any(c.simulated for c in cells) else ""
        baseline = report.spec.variant_title(report.spec.baseline or "")
        has_changes = any(cell.cell in report.changes.cells for cell in cells)
        note = f"Under a figure is its change against {baseline}." if has_changes else ""
        title, workload = keys.get("title"), report.spec.sweep_title(*sweep)
        heading = (md.strong(title), f"{wording.capitalised(workload)}.") if title else (md.strong(workload),)
        caption = md.join(" ", (*heading, note, simulated))
        parts += [Md(f"{caption}\n{{.bp-caption}}"), folder.tables.main(cells, metrics or report.main_metrics[sweep])]
    return md.join("\n\n", parts)
