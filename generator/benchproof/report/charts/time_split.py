"""The stacked bars of where a request's time went, for each change that has a cause."""

from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.time_split import PARTS, Part
from benchproof.analysis.reduce.cells import CellResult
from benchproof.report.charts.shapes import Chart, Stack, Stacks, Tip
from benchproof.report.words import phrases
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_CHANGES = 6
_NAMES: dict[Part, str] = {
    "queue": "Queue",
    "prefill": "Prefill",
    "decode": "Decode",
    "outside-engine": "Outside the engine",
}


def time_split_chart(report: Report) -> Chart | None:
    causes = (conclusion for conclusion in report.conclusions if isinstance(conclusion, Cause))
    split = [(cause, cause.split) for cause in causes if cause.split and not cause.is_overcounted][:MOST_CHANGES]
    if not split or report.spec.page.charts == []:
        return None
    names = dict(_NAMES)
    if any(times.lacks_queue for _, times in split):
        names["outside-engine"] = "Outside, or an untimed queue"
    # Changes in one time at one load stand under one heading, with their baseline once.
    groups: dict[tuple[str, CellResult], dict[CellResult, dict[Part, float]]] = {}
    for cause, times in split:
        candidate, baseline = cause.change.pair.sides
        bars = groups.setdefault((times.whole, baseline), {})
        bars.setdefault(baseline, {part: time.before for part, time in times.parts.items()})
        bars[candidate] = {part: time.after for part, time in times.parts.items()}
    rows = [row for (whole, _), bars in groups.items() for row in _rows(report, whole, bars, names)]
    caption = "The mean over all requests." + (" Each group of bars has its own scale." if len(groups) > 1 else "")
    return Chart("time-split", "Where the time went", caption, Stacks([names[part] for part in PARTS], rows))


def _rows(report: Report, whole: str, bars: dict[CellResult, dict[Part, float]], names: dict[Part, str]) -> list[Stack]:
    first, longest, rows = next(iter(bars)), max(sum(times.values()) for times in bars.values()), []
    heading = f"{wording.capitalised(phrases.plain(whole))} {phrases.place(report, first.cell)}"
    for side, times in bars.items():
        name = phrases.variant(report, side)
        lines = [f"{names[part]}: {wording.duration(max(0, ms), 3)}" for part, ms in times.items()]
        rows.append(
            Stack(
                heading=heading + phrases.in_group(report, side.cell.group) if side is first else "",
                label=name,
                shares=[max(0, times.get(part, 0)) / longest for part in PARTS],
                text=wording.duration(sum(times.values()), 3),
                tip=Tip([name, *lines], side.cell),
            )
        )
    return rows
