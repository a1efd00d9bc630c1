"""The slider under a trade-off's chart: what each set-up delivers at a speed per user that the reader chooses."""

from itertools import compress

from benchproof.analysis.compare.at_speed import at_speed, speeds_to_offer
from benchproof.analysis.conclusions.trade_off import FEWEST_LOADS, USABLE_TOK_S
from benchproof.report.charts.series import Line
from benchproof.report.charts.shapes import SpeedStop, SpeedTable
from benchproof.report.words import phrases
from benchproof.text import wording

_COLUMNS = {"output_tok_s": "Tokens/s", "output_tok_s_per_gpu": "Per GPU", "usd_per_mtok": "USD per million tokens"}


def speed_control(lines: list[Line]) -> tuple[list[float], SpeedTable | None]:
    """The slider's speeds, and its table. With fewer than two speeds to choose from, there is no slider."""
    offered = speeds_to_offer([line.cells for line in lines])
    if len(offered) < 2:
        return [], None
    thresholds = _thresholds(lines)
    # Of two speeds that read alike, the threshold stays.
    speeds = sorted({phrases.amount(speed): speed for speed in (*offered, *thresholds)}.values())
    kept = [any(name in cell.values for line in lines for cell in line.cells) for name in _COLUMNS]
    stops = [
        SpeedStop(phrases.amount(speed), thresholds.get(speed, ""), [_row(line, speed, kept) for line in lines])
        for speed in speeds
    ]
    covered = [sum(at_speed(line.cells, speed) is not None for line in lines) for speed in speeds]
    widest = [index for index, count in enumerate(covered) if count == max(covered)]
    judged = (index for index, speed in enumerate(speeds) if speed in thresholds and covered[index])
    columns = ["Variant", *compress(_COLUMNS.values(), kept), "Source"]
    return speeds, SpeedTable(columns, stops, first=next(judged, widest[len(widest) // 2]))


def _thresholds(lines: list[Line]) -> dict[float, str]:
    """The speeds by which the page judges these cells, each with its name."""
    cells = [cell for line in lines for cell in line.cells]
    if any(cell.setup.slo for cell in cells):
        limits_ms = (cell.setup.slo.get("tpot_ms") for cell in cells)
        return {1000 / ms: f"the SLO's {wording.duration(ms)} a token" for ms in limits_ms if ms}
    is_sweep = len({cell.cell.concurrency for cell in cells}) >= FEWEST_LOADS
    if is_sweep or any(at_speed(line.cells, USABLE_TOK_S) for line in lines):
        return {USABLE_TOK_S: "the usable speed"}
    return {}


def _row(line: Line, speed: float, kept: list[bool]) -> list[str]:
    """`kept` says which of the columns are shown."""
    found = at_speed(line.cells, speed)
    if not found:
        measured = phrases.amounts(cell.values["user_tok_s"].value for cell in line.cells)
        return [line.label, *[wording.MISSING] * sum(kept), f"not measured here, only at {measured} tokens/s"]
    loads = " and ".join(phrases.point(cell.cell) for cell in found.between)
    if found.output_tok_s is None:
        ends = ([cell.get(name) for cell in found.between] for name in compress(_COLUMNS, kept))
        words = [phrases.amounts(filter(None, both)) if all(both) else wording.MISSING for both in ends]
        return [line.label, *words, f"as measured at {loads}"]
    values = compress((found.output_tok_s, found.per_gpu, found.usd_per_mtok), kept)
    return [
        line.label,
        *(f"≈ {phrases.amount(value)}" if value else wording.MISSING for value in values),
        f"interpolated between {loads}",
    ]
