"""Fills in an article's text, from whichever reports it cites, and gathers the files that its page needs."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from benchproof.analysis.pipeline import Analysis
from benchproof.errors import InputError
from benchproof.record.hashes import sha256
from benchproof.report import markdown as md
from benchproof.report.articles.shelf import Shelf
from benchproof.report.articles.source import Article
from benchproof.report.authored import markup
from benchproof.report.authored.cited import Cited, Exhibit, Statement
from benchproof.report.authored.expressions import Call
from benchproof.report.authored.filling import standing
from benchproof.report.authored.lookup import look_up
from benchproof.report.authored.markup import Piece
from benchproof.report.markdown import Md
from benchproof.report.pages.embeds import PageFiller
from benchproof.report.pages.folder import Files, ReportFolder
from benchproof.report.site.stamp import PublishedVersion
from benchproof.text import textfile

MOST_IMAGE_MB = 10
# An SVG file can run a script when it is opened by itself.
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# In Markdown that benchproof made, where every other bracket is escaped.
_OWN_LINK = re.compile(r"\]\((?!https?://|#)", re.IGNORECASE)


class Body(PageFiller):
    def __init__(self, article: Article, shelf: Shelf, published: PublishedVersion | None) -> None:
        super().__init__(self._look_up, article.place)
        self._article, self._shelf, self._published = article, shelf, published
        self.folders: dict[str, ReportFolder] = {}  # of the reports that it cites, in that order
        self.files: Files = {}
        self.images: dict[str, str] = {}  # each one's hash, by its name in the project
        self.claims: list[tuple[Statement, Piece]] = []  # each with its sentence
        if article.report:
            self._open(article.report)
        self.blocks = markup.convert_blocks(article.text, self, article.title)

    def folder(self, analysis: Analysis) -> ReportFolder:
        return self.folders[analysis.file.report]

    def from_here(self, analysis: Analysis, markdown: Md) -> Md:
        return Md(_OWN_LINK.sub(f"](../../{quote(analysis.file.report)}/", markdown))

    def badge(self, statement: Statement, sentence: Piece) -> Md:
        """It leads to the claim's entry at the end."""
        self.claims.append((statement, sentence))
        return md.link(standing(statement), f"#claim-{len(self.claims)}")

    def embedded(self, folder: ReportFolder, exhibit: Exhibit) -> Md:
        report, own = folder.report, folder.emptied()
        name = quote(report.file.report)
        pages, charts = own.finished({"": self.from_here(report, super().embedded(own, exhibit))})
        self.files |= {chart.place: chart.as_svg() for chart in charts}
        # The script finds a mark's rounds from the folder of any one report.
        shown = Md(pages[""].decode().replace(' data-to="', f' data-to="../{name}/'))
        source = md.link(report.spec.title, f"../../{name}/index.md")
        is_imported = any(not run.measured for run in report.selection.used)
        caption = f"From {source}{', imported results' if is_imported else ''}.\n{{.bp-source}}"
        return Md(f'<div class="bp-exhibit" markdown="block">\n\n{shown}\n\n{caption}\n\n</div>')

    def address(self, relative: str, line: int, is_image: bool) -> str:
        """A link is to a file of the project, as an editor or GitHub takes it. It leads to the page made from that."""
        project, (place, mark, anchor) = self._shelf.project, relative.partition("#")
        if not place:
            return relative
        path = Path(os.path.normpath(self._article.path.parent / unquote(place)))
        pages = {file: f"../../{quote(name)}/index.md" for name, file in project.reports().items()}
        pages |= {file: f"../{quote(name)}/index.md" for name, file in project.articles().items()}
        where = f"{self.place(line)}: {unquote(relative)}"
        if not path.is_file():
            raise InputError(
                f"{where}: there is no such file. Give its path from specs/articles/, as in ../NAME.yml for a report."
            )
        if path.suffix.lower() in _IMAGES and any(map(path.is_relative_to, (project.specs, project.docs))):
            return self._image(project.inside(path))
        if path in pages and not is_image:
            return pages[path] + mark + anchor
        if path.is_relative_to(project.docs) and not path.is_relative_to(project.pages) and not is_image:
            return f"../../../{quote(path.relative_to(project.docs).as_posix())}{mark}{anchor}"
        raise InputError(
            f"{where} is not on the site. A link can lead to a spec, an article or a file in docs/, "
            "and a picture in specs/ or docs/ can be a PNG, JPEG, GIF or WebP."
        )

    def _image(self, path: Path) -> str:
        name = self._shelf.project.show(path)
        data = textfile.read_bytes(path, name, MOST_IMAGE_MB)
        self.images[name] = sha256(data)
        place = f"images/{self.images[name][:12]}{path.suffix.lower()}"
        self.files[place] = data
        return place

    def _look_up(self, call: Call) -> Cited:
        reports = self._shelf.project.reports()
        name = call.keys.get("report") or self._article.report or (next(iter(reports)) if len(reports) == 1 else None)
        if name is None:
            raise LookupError("say which report, with report='NAME' here or `report: NAME` in the front matter.")
        report = self._open(name).report
        if not report.selection.used:
            raise LookupError(f"{name} has no results yet.")
        return look_up(report, call)

    def _open(self, name: str) -> ReportFolder:
        if name not in self.folders:
            self.folders[name] = ReportFolder(self._shelf.report(name), self._shelf.project.runs, self._published)
        return self.folders[name]
