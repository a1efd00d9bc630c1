"""Tables of cells and of changes, with the markers that lead to their limitations."""

from collections.abc import Sequence
from functools import cached_property
from statistics import median_low

from benchproof.analysis.assessment import Change
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.values import Value
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.links import Links
from benchproof.report.pages.markers import Markers
from benchproof.report.table_figures import table_figure
from benchproof.report.words import phrases, verdicts
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_TURNS = 10
TURN_METRICS = ("ttft_p50_ms", "tpot_p50_ms", "e2e_p50_ms", "prefix_hit_rate")
_POINT_COLUMNS = {
    "length": md.stacked("Length", "tokens"),
    "depth": md.stacked("Depth", "tokens"),
    "rate": md.stacked("Rate", "req/s"),
    "concurrency": Md("Users"),
}


def heading(metric: str, markers: str = "") -> Md:
    return md.stacked(METRICS[metric].title, md.join("", (METRICS[metric].unit, markers)))


def _short_heading(metric: str, markers: str = "") -> Md:
    """For rounded figures, where a time has its unit beside it."""
    unit = "" if METRICS[metric].unit == "ms" else METRICS[metric].unit
    return md.stacked(METRICS[metric].title, md.join("", (unit, markers)))


def part_metrics(cells: list[CellResult]) -> list[str]:
    """The columns of a table of their parts."""
    present = {name for cell in cells for part in cell.parts.values() for name in part.values if part.supports(name)}
    first = ("ttft_p50_ms", "ttft_p99_ms") if "ttft_p50_ms" in present else ("e2e_p50_ms", "e2e_p99_ms")
    answers = ["first_answer_p50_ms"] if any(cell.has_reasoning for cell in cells) else []
    return [name for name in ("slo_attainment", *first, *answers, "tpot_p50_ms", "itl_p99_ms") if name in present]


def some_turns(cell: CellResult) -> list[int]:
    """Evenly spread, with the first and the last."""
    every = list(cell.turns)
    return list(
        dict.fromkeys(every[round(i * (len(every) - 1) / (MOST_TURNS - 1))] for i in range(MOST_TURNS) if every)
    )


def numbers(metric: str, values: Sequence[Value | None]) -> list[str]:
    """A column's values, with the same decimals wherever that leaves two digits and invents none."""
    own = [wording.decimals(value.value, metric, value.resolution) if value else 0 for value in values]
    common = median_low([places for places, value in zip(own, values, strict=True) if value and value.value] or [0])
    grouped = any(value and abs(value.value) >= wording.GROUPED_FROM for value in values)
    texts = []
    for places, value in zip(own, values, strict=True):
        shown = min(common, places) if value and value.resolution and not float(value.value).is_integer() else common
        too_few = value is not None and abs(value.value) * 10**shown < 10
        texts.append(wording.fixed(value.value if value else None, max(places, shown) if too_few else shown, grouped))
    return texts


def valid(requests: float | None, completed: float | None) -> str | None:
    if requests is None and completed is None:
        return None
    return "/".join("?" if count is None else f"{count:.0f}" for count in (completed, requests))


def valid_share(requests: float | None, completed: float | None) -> object:
    """As `valid`, and sorted by the share."""
    counts = valid(requests, completed)
    return md.sorted_as(completed / requests, counts) if requests and completed is not None else counts


def _cancelled(cell: CellResult) -> str | None:
    count = cell.get("cancelled")
    return None if count is None else f"{count:.0f}"


class Tables:
    """Without `links` the tables have no links and no markers, for Markdown that is read outside the site."""

    def __init__(self, report: Report, links: Links | None) -> None:
        self._report = report
        self._links = links

    @cached_property
    def markers(self) -> Markers:
        return Markers(self._report)

    def main(self, cells: list[CellResult], metrics: list[str]) -> Md:
        """On the site, figures are rounded and their changes stand with them."""
        count = valid_share if self._links else valid
        column = self._with_changes if self._links else self._exact
        return md.table(
            *self._names(cells, marked=bool(self._links)),
            *(column(cells, metric, index == 0) for index, metric in enumerate(metrics)),
            Column("Cancelled", [_cancelled(cell) for cell in cells], numeric=True),
            Column("Valid", [count(cell.get("requests"), cell.get("completed")) for cell in cells], numeric=True),
            Column("Rounds", [self._cell_link(c.cell, len(c.rounds) or "median") for c in cells], numeric=True),
        )

    def by_part(self, cells: list[CellResult]) -> Md:
        rows = [(cell, name, part) for cell in cells for name, part in cell.parts.items()]
        parts = [part for _, _, part in rows]
        return md.table(
            *self._names(parts),
            Column("Part", [self._report.spec.workload_title(name) for _, name, _ in rows]),
            *(
                Column(_short_heading(metric), [self._part_figure(cell, name, metric) for cell, name, _ in rows], True)
                for metric in part_metrics(cells)
            ),
            Column("Valid", [valid_share(part.get("requests"), part.get("completed")) for part in parts], numeric=True),
        )

    def by_turn(self, cells: list[CellResult]) -> Md:
        rows = [(number, cell.turns[number]) for cell in cells for number in some_turns(cell)]
        turns = [turn for _, turn in rows]
        calling = [sum(result.reduced.calling for result in turn.rounds) for turn in turns]
        return md.table(
            *self._names(turns),
            Column("Turn", [number for number, _ in rows], numeric=True),
            Column(md.stacked("Prompt", "tokens"), [(n := turn.prompt_tokens) and f"{n:,.0f}" for turn in turns], True),
            *(
                Column(
                    _short_heading(m),
                    [(v := turn.values.get(m)) and table_figure(m, v) for turn in turns],
                    numeric=True,
                )
                for m in TURN_METRICS
            ),
            Column("Called a tool", calling if any(calling) else [None] * len(turns), numeric=True),
            Column("Valid", [valid_share(turn.get("requests"), turn.get("completed")) for turn in turns], numeric=True),
        )

    def _part_figure(self, cell: CellResult, part: str, metric: str) -> Md | None:
        if (value := cell.parts[part].values.get(metric)) is None:
            return None
        figure = md.sorted_as(value.value, table_figure(metric, value))
        changes = self._report.part_changes[cell.cell, part]
        alone = changes.against_alone.get(metric)
        crowded = md.join(" ", ("against alone:", self._brief(alone, False))) if alone else ""
        return md.stacked(figure, self._brief(changes.against_baseline.get(metric), False), crowded)

    def details(self, cells: list[CellResult], metrics: list[str]) -> Md:
        columns = (self._exact(cells, metric, as_median=True) for metric in metrics)
        return md.table(*self._names(cells), *columns)

    def changes(self, cells: list[CellResult], metrics: list[str]) -> Md:
        found = self._report.changes
        cells = [cell for cell in cells if any((cell.cell, metric) in found for metric in metrics)]
        grid = [[found.get((cell.cell, metric)) for metric in metrics] for cell in cells]
        # Where no change has an interval, the headings say so once.
        bare = {comparison.verdict for row in grid for comparison in row if comparison} == {"indicative"}
        rows = [self._changes(row, bare) for row in grid]
        titles = (md.stacked(METRICS[metric].title, ("indicative" if bare else "")) for metric in metrics)
        columns = (Column(title, [row[index] for row in rows], numeric=True) for index, title in enumerate(titles))
        return md.table(*self._names(cells), *columns)

    def _names(self, cells: list[CellResult], marked: bool = False) -> list[Column]:
        common, own = self.markers.of(cells, None) if marked else (Md(""), {})
        names = [md.join("", (self._name(cell), own.get(cell), self._load(cell))) for cell in cells]
        columns = [Column(md.join("", ("Variant", common)), names)]
        for key, title in _POINT_COLUMNS.items():
            values = (getattr(cell.cell, key) for cell in cells)
            columns.append(Column(title, [None if v is None else wording.setting(v) for v in values], numeric=True))
        return columns

    def _name(self, cell: CellResult) -> Md:
        return self._cell_link(cell.cell, phrases.variant(self._report, cell))

    def _load(self, cell: CellResult) -> Md:
        """On a phone the columns of the load scroll away, so the pinned one repeats it."""
        point = phrases.point(cell.cell)
        return Md(f'<small class="bp-load">{md.text(point)}</small>' if point and self._links else "")

    def _exact(self, cells: list[CellResult], metric: str, with_range: bool = False, as_median: bool = False) -> Column:
        common, own = self._marks(cells, metric)
        figures = [(cell.medians if as_median else cell.values).get(metric) for cell in cells]
        values: list[object] = []
        for cell, number in zip(cells, numbers(metric, figures), strict=True):
            rounds = cell.by_round(metric) if with_range else []
            places = len(number.partition(".")[2])
            ends = " to ".join(wording.fixed(end(rounds), places) for end in (min, max)) if len(rounds) > 1 else ""
            # The marker goes in front, so that digits stay in line.
            values.append(md.stacked(md.join(" ", (own.get(cell), number)), ends) if metric in cell.values else None)
        return Column(heading(metric, common), values, numeric=True)

    def _with_changes(self, cells: list[CellResult], metric: str, is_first: bool) -> Column:
        common, own = self._marks(cells, metric)
        values: list[object] = []
        for cell in cells:
            rounds, value = (cell.by_round(metric) if is_first else []), cell.values.get(metric)
            extremes = {table_figure(metric, Value(end(rounds))): None for end in (min, max) if rounds}
            ends = " to ".join(extremes) if len(extremes) > 1 else ""
            figure = md.sorted_as(value.value, table_figure(metric, value)) if value else wording.MISSING
            change = self._brief(self._report.changes.get((cell.cell, metric)), is_first)
            values.append(md.stacked(md.join(" ", (own.get(cell), figure)), ends, change) if value or change else None)
        return Column(_short_heading(metric, common), values, numeric=True)

    def _marks(self, cells: list[CellResult], metric: str) -> tuple[Md, dict[CellResult, Md]]:
        return (
            self.markers.of([cell for cell in cells if metric in cell.values], metric) if self._links else (Md(""), {})
        )

    def _brief(self, comparison: Change | None, with_interval: bool) -> Md:
        if comparison is None or comparison.change_pct is None:
            return self._withheld(comparison) if comparison else Md("")
        low, high = comparison.low_pct, comparison.high_pct
        interval = (
            f"({wording.change_range(low, high)})" if with_interval and low is not None and high is not None else ""
        )
        change = md.join(" ", (wording.change(comparison.change_pct), interval))
        return md.join("<br>", (change, self._verdict(comparison) if comparison.log_ratio else ""))

    def _changes(self, comparisons: list[Change | None], bare: bool) -> list[Md | None]:
        """A row of changes. A reason for withholding stands once, at the first cell that it applies to."""
        row: list[Md | None] = []
        given: set[str | None] = set()
        for change in comparisons:
            if change and change.change_pct is None:
                why = verdicts.reason(change)
                reason = Md(f'<span class="bp-reason">{md.text(why)}</span>') if self._links else why
                row.append(md.stacked(self._withheld(change), reason if why not in given else ""))
                given.add(why)
            elif change and bare:
                row.append(md.text(wording.percent(change.change_pct or 0)))
            else:
                row.append(self._change(change) if change else None)
        return row

    def _change(self, comparison: Change) -> Md:
        low, high = comparison.low_pct, comparison.high_pct
        places = max(wording.decimals(mean, comparison.metric) for mean in comparison.means or (0,))
        means = " / ".join(wording.fixed(mean, places) for mean in comparison.means or ())
        spread = () if low is None or high is None else (wording.interval(low, high), f"means {means}")
        return md.stacked(wording.percent(comparison.change_pct or 0), self._verdict(comparison), *spread)

    def _verdict(self, comparison: Change) -> Md:
        word = comparison.verdict
        return Md(f'<span class="bp-{word}">{word}</span>' if self._links else word)

    def _withheld(self, comparison: Change) -> Md:
        """It leads to the limitation that caused it, or else to the rounds."""
        span = f"({wording.change_range(*comparison.range_pct)}, by how failures count)" if comparison.range_pct else ""
        if not self._links:
            return md.join(" ", ("withheld", span))
        code = comparison.invalidated_by.code if comparison.invalidated_by else None
        target = (
            f"index.md#{code}"
            if self.markers.touches(comparison.pair.sides, code)
            else self._links.rounds(comparison.cell)
        )
        return md.join(" ", (md.link("withheld", target, verdicts.reason(comparison) or ""), span))

    def _cell_link(self, cell: Cell, label: object) -> Md:
        return self._links.cell(cell, label) if self._links else md.text(label)
