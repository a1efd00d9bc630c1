"""A report's folder while its pages are made: where things link to, and the charts and downloads so far."""

from collections.abc import Mapping
from copy import copy
from pathlib import Path

from benchproof.report import markdown as md
from benchproof.report.pages.links import Links
from benchproof.report.pages.pictures import Pictures, Saved
from benchproof.report.pages.search import only_sentences_indexed, with_search_entry
from benchproof.report.pages.tables import Tables
from benchproof.report.site.stamp import PublishedVersion
from benchproof.report.words.report import Report

Files = dict[str, bytes | Path]  # by place. A Path is a file to copy


class ReportFolder:
    def __init__(self, report: Report, runs_folder: Path, published: PublishedVersion | None) -> None:
        self.report = report
        self.runs_folder = runs_folder
        self.published = published
        self.links = Links(report, runs_folder, published)
        self.tables = Tables(report, self.links)
        self.pictures = Pictures(report, self.links, published)
        self._downloads: dict[str, bytes] = {}

    def emptied(self) -> "ReportFolder":
        """The same folder with no files yet, for a part of the report that is made by itself."""
        folder = copy(self)
        folder.links = copy(self.links)
        folder.links.copies, folder._downloads = {}, {}
        folder.pictures = Pictures(self.report, folder.links, self.published)
        return folder

    def attach(self, place: str, content: str | bytes) -> md.Md:
        self._downloads[place] = content.encode() if isinstance(content, str) else content
        return md.Md(place)

    def finished(self, pages: Mapping[str, str]) -> tuple[dict[str, bytes], list[Saved]]:
        """The pages with their charts in place and the downloads, and then the charts."""
        charts = self.pictures.draw()
        pages = {place: self._searchable(text) if place == "index.md" else text for place, text in pages.items()}
        return {place: self.pictures.placed(text).encode() for place, text in pages.items()} | self._downloads, charts

    def _searchable(self, page: str) -> str:
        report = self.report
        summary = ("Simulated." if report.simulated else None, report.spec.question, report.opening)
        return with_search_entry(only_sentences_indexed(page), report.file.report, md.join(" ", summary))
