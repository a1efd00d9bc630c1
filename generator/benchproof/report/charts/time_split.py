"""The stacked bars of where a request's time went, for each change that has a cause."""

from benchproof.analysis.conclusions.causes import Cause
from benchproof.analysis.conclusions.time_split import PARTS, Part, TimeSplit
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
    rows = [row for cause, times in split for row in _rows(report, cause, times, names)]
    caption = "Means, by the engine's own clock." + (" Each pair has its own scale." if len(split) > 1 else "")
    return Chart("time-split", "Where the time went", caption, Stacks([names[part] for part in PARTS], rows))


def _rows(report: Report, cause: Cause, split: TimeSplit, names: dict[Part, str]) -> list[Stack]:
    """The baseline's, and then the variant's."""
    change, rows = cause.change, []
    heading = f"{wording.capitalised(phrases.plain(split.whole))} {phrases.place(report, change.cell)}"
    for end, side in enumerate((change.pair.baseline, change.pair.candidate)):
        times = {part: max(0, (time.before, time.after)[end]) for part, time in split.parts.items()}
        name, total = phrases.variant(report, side), (split.total.before, split.total.after)[end]
        lines = [f"{names[part]}: {wording.duration(ms, 3)}" for part, ms in times.items()]
        rows.append(
            Stack(
                heading="" if end else heading + phrases.in_group(report, change.cell.group),
                label=name,
                shares=[times.get(part, 0) / max(split.total.before, split.total.after) for part in PARTS],
                text=wording.duration(total, 3),
                tip=Tip([name, *lines], side.cell),
            )
        )
    return rows
