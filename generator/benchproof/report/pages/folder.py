"""A report's folder while its pages are made: where things link to, and the charts and downloads so far."""

from dataclasses import dataclass
from pathlib import Path

from benchproof.analysis.report import Report
from benchproof.report import markdown as md
from benchproof.report.cache import Cached
from benchproof.report.charts.palette import darken
from benchproof.report.charts.shapes import Chart, Shape
from benchproof.report.pages.links import Links
from benchproof.report.pages.tables import Tables
from benchproof.report.site.stamp import PublishedVersion


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    light: md.Md
    dark: md.Md


class ReportFolder:
    def __init__(self, report: Report, runs_folder: Path, published: PublishedVersion | None) -> None:
        self.report = report
        self.links = Links(report, runs_folder, published)
        self.tables = Tables(report, self.links)
        self.files: dict[str, bytes] = {}  # charts and downloads, by their place in the folder

    def attach(self, place: str, content: str) -> md.Md:
        self.files[place] = content.encode()
        return md.Md(place)

    def picture(self, chart: Chart, prefix: str) -> Picture:
        simulated = self.report.simulated
        light = Cached(str, chart.shape, simulated).get_or(lambda: _draw(chart.shape, simulated))
        stem = f"charts/{prefix}-{chart.name}"
        return Picture(
            chart.title,
            chart.caption,
            self.attach(f"{stem}.svg", light),
            self.attach(f"{stem}.dark.svg", darken(light)),
        )


def _draw(shape: Shape, simulated: bool) -> str:
    from benchproof.report.charts.draw import draw  # late: matplotlib is slow to import

    return draw(shape, simulated)
