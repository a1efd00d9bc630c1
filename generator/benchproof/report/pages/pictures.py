"""Puts charts on a page: inline SVG, a legend, and a spot over each mark that tells its figures.

A template writes only a token for them. It is replaced afterwards, so no template can write SVG or a style of its own.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct, json, structs

from benchproof.analysis.assessment import lowest
from benchproof.analysis.reduce.cells import CellResult
from benchproof.record.hashes import sha256
from benchproof.record.layout import slug
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.cache import Cached
from benchproof.report.charts.palette import VARIABLES, colour, dash, outline
from benchproof.report.charts.shapes import (
    Chart,
    Dots,
    Drawing,
    Framing,
    Heat,
    Lines,
    Series,
    Shape,
    SpeedTable,
    Spot,
    Stacks,
    Tip,
)
from benchproof.report.cores import on_all_cores
from benchproof.report.pages.links import Links
from benchproof.report.pages.subject import subject_of
from benchproof.report.site.stamp import PublishedVersion
from benchproof.report.words.report import Report
from benchproof.report.words.verdicts import certainty_words

# In points. A chart that is mostly words is drawn twice, and the page shows the one that fits.
WIDE, NARROW, PANEL, PLOT = 860, 350, 400, 520
THUMBNAIL_ROWS = 6
_TOKEN = re.compile(r'^( *)<div class="bp-pictures((?:-\d+)+)"></div>$', re.MULTILINE)


@dataclass(frozen=True)
class Picture:
    """Stands for a chart in a template."""

    number: int


@dataclass(frozen=True)
class _Drawn:
    chart: Chart
    place: str
    frame: Framing
    widths: dict[str, int]  # by their class on the page, the widest first
    cells: Sequence[CellResult]
    drawings: dict[str, Drawing] = field(default_factory=dict)  # by the same classes


class Saved(Struct):
    """A chart as a file of its own."""

    place: str
    drawing: Drawing
    frame: Framing

    def as_svg(self, certainty: str = "") -> bytes:
        """`certainty` is for a chart that was added with none."""
        from benchproof.report.charts.layout import as_file  # late: matplotlib is slow to import

        return as_file(self.drawing, structs.replace(self.frame, certainty=self.frame.certainty or certainty)).encode()


class Pictures:
    def __init__(self, report: Report, links: Links, published: PublishedVersion | None) -> None:
        self._report, self._links, self._published = report, links, published
        self._drawn: list[_Drawn] = []

    def add(
        self,
        chart: Chart,
        prefix: str,
        certainty: str = "",
        panel: bool = False,
        about: str = "",
        cells: Sequence[CellResult] = (),
    ) -> Picture:
        """A `panel` stands beside another. The rest is for the saved picture: `certainty` is a sentence, `about` names
        its workload, and `cells` are what it shows, if its marks don't lead to them."""
        title = ": ".join(filter(None, (chart.full_title or chart.title, about)))
        in_words = isinstance(chart.shape, Dots | Heat | Stacks)
        widths = (
            {"bp-panel": PANEL} if panel else {"bp-wide": WIDE, "bp-narrow": NARROW} if in_words else {"bp-lines": PLOT}
        )
        frame = self._frame(title, chart.caption, certainty)
        self._drawn.append(_Drawn(chart, f"charts/{prefix}-{chart.name}.svg", frame, widths, cells))
        return Picture(len(self._drawn) - 1)

    @property
    def added(self) -> list[Picture]:
        return [*map(Picture, range(len(self._drawn)))]

    def draw(self) -> list[Saved]:
        """Draws all that were added. It comes before `placed`."""
        wanted = [(one, kind) for one in self._drawn for kind in one.widths]
        drawings = _drawings([(one.chart.shape, one.widths[kind]) for one, kind in wanted])
        for (one, kind), drawing in zip(wanted, drawings, strict=True):
            one.drawings[kind] = drawing
        return [*map(self._saved, self._drawn)]

    def certainty_of(self, cells: Iterable[Cell] | None) -> str:
        """That of the least certain finding on those cells, or with None, on quality."""
        conclusions = [finding.conclusion for finding in self._report.data_findings if finding.conclusion.is_graded]
        if cells is None:
            grades = [conclusion.support.certainty for conclusion in conclusions if conclusion.kind == "quality"]
        else:
            shown = set(cells)
            grades = [one.support.certainty for one in conclusions if self._rests_on(one.cells, shown)]
        if not grades:
            return "No graded finding rests on this chart."
        which = "the least certain finding" if len(set(grades)) > 1 else "the findings"
        return f"{certainty_words(lowest(grades))}, for {which} on these results."

    def placed(self, page: str) -> str:
        def replace(token: re.Match[str]) -> str:
            own = [self._drawn[n] for n in map(int, token[2].split("-")[1:]) if n < len(self._drawn)]
            figures = "".join(map(self._figure, own))
            panels = " bp-panels" if all("bp-panel" in one.drawings for one in own) else ""
            # MkDocs resolves only a link that is Markdown.
            saves = md.join(", ", (md.link(one.chart.tab or one.chart.title, one.place) for one in own))
            lines = (
                f'<div class="bp-charts{panels}">{figures}</div>',
                "",
                f"Save as SVG: {saves}.",
                "{.bp-save data-search-exclude}",
            )
            return "\n".join(token[1] + line for line in lines)

        return _TOKEN.sub(replace, page)

    def thumbnail(self, picture: Picture) -> md.Md:
        """Small, and with nothing to ask. Of many rows it has the first few, which are those of the answer."""
        chart, size, width = self._drawn[picture.number].chart, "bp-panel", PANEL
        shape, caption = chart.shape, chart.caption
        if isinstance(shape, Lines):
            size, width = "bp-lines", PLOT
        elif isinstance(shape, Dots) and len(shape.rows) > THUMBNAIL_ROWS:
            cut = next((n for n, row in enumerate(shape.rows[:THUMBNAIL_ROWS]) if n and row.heading), THUMBNAIL_ROWS)
            caption = f"The first {cut} cases. The report has the others."
            shape = structs.replace(shape, rows=shape.rows[:cut])
        svg = self._named(_drawings([(shape, width)])[0], "thumbnail")
        plot = f'{_legend(shape)}<div class="bp-plot {size}">{svg}</div>'
        words = f"<strong>{md.text(chart.title)}</strong> {md.text(caption)}"
        return md.Md(f'<figure class="bp-chart" data-search-exclude><figcaption>{words}</figcaption>{plot}</figure>')

    def preview(
        self, charts: list[Chart], certainty: str, title: str | None = None, caption: str | None = None
    ) -> bytes:
        """The picture that a shared link shows. By default it has the report's title and opening."""
        caption = str(self._report.opening or "") if caption is None else caption
        frame = self._frame(title or self._report.spec.title, caption, certainty)
        shapes = [
            (f"{chart.title}. {chart.caption}", chart.shape, PANEL if len(charts) > 1 else 760) for chart in charts
        ]

        def paint() -> bytes:
            from benchproof.report.charts.layout import preview  # late: matplotlib is slow to import

            return preview(shapes, frame)

        return Cached(bytes, shapes, frame).get_or(paint)

    def _rests_on(self, found: Sequence[Cell], shown: set[Cell]) -> bool:
        """Whether a finding on the cells `found` is one on a chart. It is not if the chart leaves out one of its
        variants, other than the baseline."""
        sweeps = {(cell.group, cell.workload) for cell in shown}
        variants = {cell.variant for cell in found if (cell.group, cell.workload) in sweeps}
        return not shown.isdisjoint(found) and variants <= {self._report.spec.baseline, *(c.variant for c in shown)}

    def _frame(self, title: str, caption: str, certainty: str) -> Framing:
        report, published = self._report, self._published
        parts = (
            f"Source: “{report.spec.title}”, a benchproof report.",
            *credit_lines(report),
            *(published.citation(report.file.report, 12) if published else ()),
        )
        source = " ".join(map(str, parts))
        return Framing(title=title, caption=caption, source=source, certainty=certainty, simulated=report.simulated)

    def _saved(self, drawn: _Drawn) -> Saved:
        drawing = next(iter(drawn.drawings.values()))
        cells = drawn.cells or self._cells_behind([spot.tip for spot in drawing.spots]) or self._report.cells
        return Saved(drawn.place, drawing, structs.replace(drawn.frame, subject=subject_of(cells) if cells else ""))

    def _cells_behind(self, tips: list[Tip]) -> list[CellResult]:
        """In a history, those of every run. Otherwise the marks' variants, and the baseline of their changes."""
        if tracked := {tip.cell for tip in tips if tip.run}:
            tracks = (track for track in self._report.tracks if track.cell in tracked)
            return [measurement.cell for track in tracks for measurement in track.measurements]
        sweeps = dict.fromkeys((tip.cell.group, tip.cell.workload) for tip in tips if tip.cell)
        variants = {self._report.spec.baseline, *(tip.cell.variant for tip in tips if tip.cell)}
        return [
            cell for sweep in sweeps for cell in self._report.sweeps.get(sweep, ()) if cell.cell.variant in variants
        ]

    def _figure(self, drawn: _Drawn) -> str:
        chart = drawn.chart
        plots = "".join(
            f'<div class="bp-plot {kind}">{self._named(one, drawn.place + kind)}'
            f"{''.join(map(self._spot, one.spots))}</div>"
            for kind, one in drawn.drawings.items()
        )
        speeds = _speeds(chart.speeds, drawn.drawings["bp-lines"].stops) if chart.speeds else ""
        simulated = ' <strong class="bp-worse">Simulated.</strong>' if self._report.simulated else ""
        caption = f"<strong>{md.text(chart.title)}</strong> {md.text(chart.caption)}{simulated}"
        name = drawn.place.removeprefix("charts/").removesuffix(".svg")
        file = "-".join(map(slug, (self._report.file.report, *drawn.frame.title.split(": "))))
        return (
            f'<figure class="bp-chart" data-tab="{md.text(chart.tab or chart.title)}" data-name="{name}" '
            f'data-file="{file}" data-search-exclude>'
            f"<figcaption>{caption}</figcaption>{_legend(chart.shape)}{plots}{speeds}</figure>"
        )

    def _named(self, drawing: Drawing, name: str) -> str:
        return drawing.inline.replace("@", f"m{sha256(f'{self._report.file.report}/{name}'.encode())[:6]}")

    def _spot(self, spot: Spot) -> str:
        box = "left:{:g}%;top:{:g}%;width:{:g}%;height:{:g}%".format(*spot.box)
        series = "" if spot.series is None else f' data-series="{spot.series}"'
        cell, run = spot.tip.cell, spot.tip.run
        target = self._links.run_section(run) if run else self._links.rounds(cell) if cell else None
        to = f' data-to="{target}"' if target else ""
        return f'<a class="bp-spot" style="{box}" title="{md.join("&#10;", spot.tip.lines)}"{series}{to}></a>'


def credit_lines(report: Report) -> list[str]:
    credits = dict.fromkeys(run.manifest.credit for run in report.selection.used if run.manifest.credit)
    return (["The measurements are imported."] if any(not run.measured for run in report.selection.used) else []) + [
        *credits
    ]


def _drawings(wanted: list[tuple[Shape, int]]) -> list[Drawing]:
    """Each is a shape, with its width."""
    from benchproof.report.charts.layout import draw  # late: matplotlib is slow to import

    entries = [Cached(Drawing, *one) for one in wanted]
    found = {index: drawing for index, entry in enumerate(entries) if (drawing := entry.get())}
    new = [index for index in range(len(wanted)) if index not in found]
    for index, drawing in zip(new, on_all_cores(lambda index: draw(*wanted[index]), new, least=8), strict=True):
        entries[index].put(drawing)
        found[index] = drawing
    return [found[index] for index in range(len(wanted))]


def _legend(shape: Shape) -> str:
    return f'<div class="bp-legend">{"".join(map(_key, shape.legend))}</div>' if isinstance(shape, Lines) else ""


def _key(series: Series) -> str:
    ink = f"var(--bp-{VARIABLES[colour(series.look)]})"
    sample = f'<path class="bp-{dash(series.dash)}" d="M-16 0h32"></path><path d="{outline(series.look)}"></path>'
    svg = f'<svg viewBox="-16 -6 32 12" style="stroke:{ink}" aria-hidden="true">{sample}</svg>'
    return f'<span class="bp-key">{svg}{md.text(series.label)}</span>'


def _aside(note: str) -> str:
    return f", {note}" if note else ""


def _speeds(table: SpeedTable, places: list[float | None]) -> str:
    """Every stop is worked out here, so the script only shows one."""
    stops = [(stop.speed, _aside(stop.note), place, stop.rows) for stop, place in zip(table.stops, places, strict=True)]
    first = table.stops[table.first]
    head = "".join(f"<th>{md.text(title)}</th>" for title in table.columns)
    rows = "".join(f"<tr>{''.join(f'<td>{md.text(words)}</td>' for words in row)}</tr>" for row in first.rows)
    return (
        f'<div class="bp-speed" data-first="{table.first}" data-stops="{md.text(json.encode(stops).decode())}">'
        f"<p>At <output>{first.speed}</output> tokens/s for each user<span>{md.text(_aside(first.note))}</span>. "
        "A figure with ≈ is interpolated, not measured.</p>"
        f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )
