"""A report's folder while its pages are made: where things link to, and the charts and downloads so far."""

from pathlib import Path

from benchproof.report import markdown as md
from benchproof.report.pages.links import Links
from benchproof.report.pages.pictures import Pictures
from benchproof.report.pages.tables import Tables
from benchproof.report.site.stamp import PublishedVersion
from benchproof.report.words.report import Report


class ReportFolder:
    def __init__(self, report: Report, runs_folder: Path, published: PublishedVersion | None) -> None:
        self.report = report
        self.published = published
        self.links = Links(report, runs_folder, published)
        self.tables = Tables(report, self.links)
        self.pictures = Pictures(report, self.links, published)
        self.files: dict[str, bytes] = {}  # downloads, by their place in the folder

    def attach(self, place: str, content: str | bytes) -> md.Md:
        self.files[place] = content.encode() if isinstance(content, str) else content
        return md.Md(place)
