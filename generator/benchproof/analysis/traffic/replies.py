"""How long reasoning keeps a reader from the answer, and how a conversation slows as it grows."""

from collections.abc import Iterator

from benchproof.analysis.conclusions import phrases, trade_off
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.limitations.tokens import unanswered
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.traffic.mixes import heaviest
from benchproof.text import wording

MOST_WORKLOADS = 3


def reasoning_conclusions(report: Report) -> Iterator[Conclusion]:
    sweeps = [
        (sweep, [c for c in cells if c.reasons and "ttft_p50_ms" in c.values]) for sweep, cells in report.sweeps.items()
    ]
    for sweep, cells in [(sweep, heaviest(cells)) for sweep, cells in sweeps if cells][:MOST_WORKLOADS]:
        text = _each(report, cells, [*map(_reasoned, cells)])
        metric = "first_answer_p50_ms" if all("first_answer_p50_ms" in cell.values for cell in cells) else "ttft_p50_ms"
        yield trade_off.on_cells(report, f"Reasoning in {report.spec.sweep_title(*sweep)}", text, cells, metric)


def without_answers(report: Report) -> str:
    """For the opening sentence, whose speeds may be those of nothing but reasoning. Empty, or starts with a space."""
    counts = [unanswered(cell) for cell in report.cells if cell.reasons]
    count, valid = sum(count for count, _ in counts), sum(valid for _, valid in counts)
    if not count:
        return ""
    where = "" if len(counts) == len(report.cells) else " of the models that reason"
    if count == valid:
        return f" No reply{where} reached an answer."
    return f" Of {valid:,} replies{where}, {count:,} never reached an answer."


def turn_conclusions(report: Report) -> Iterator[Conclusion]:
    sweeps = [(sweep, [cell for cell in cells if len(_timed(cell)) > 1]) for sweep, cells in report.sweeps.items()]
    for sweep, cells in [(sweep, heaviest(cells)) for sweep, cells in sweeps if cells][:MOST_WORKLOADS]:
        text = _each(report, cells, [*map(_grown, cells)])
        ends = [cell.turns[number] for cell in cells for number in (_timed(cell)[0], _timed(cell)[-1])]
        yield trade_off.on_cells(report, f"By turn in {report.spec.sweep_title(*sweep)}", text, ends, "ttft_p50_ms")


def prompt_tokens(cell: CellResult) -> float | None:
    """The mean for a valid request."""
    counts = [(result.get("input_tokens"), result.get("completed")) for result in cell.rounds]
    known = [(tokens, valid) for tokens, valid in counts if tokens and valid]
    return sum(tokens for tokens, _ in known) / sum(valid for _, valid in known) if known else None


def _each(report: Report, cells: list[CellResult], texts: list[str]) -> str:
    names = (f"on {phrases.variant(report, cell)}, " * (len(report.variants) > 1) for cell in cells)
    said = "; ".join(name + text for name, text in zip(names, texts, strict=True))
    return wording.capitalised(", ".join(filter(None, (phrases.load(report, cells[0].cell), said)))) + "."


def _reasoned(cell: CellResult) -> str:
    count, valid = unanswered(cell)
    if count == valid:
        return "no reply reached an answer"
    first, share = phrases.figure(cell, "ttft_p50_ms"), cell.get("reasoning_share")
    text = f"the answer starts after {phrases.figure(cell, 'first_answer_p50_ms')} and the first token after {first}"
    text += f", with {wording.share(share)} of the tokens spent on reasoning" if share else ""
    return text + f", leaving out {count:,} of {valid:,} replies that reached no answer" * bool(count)


def _timed(cell: CellResult) -> list[int]:
    return [number for number, turn in cell.turns.items() if "ttft_p50_ms" in turn.values]


def _grown(cell: CellResult) -> str:
    numbers = _timed(cell)
    first, last = cell.turns[numbers[0]], cell.turns[numbers[-1]]
    waits = [phrases.figure(turn, "ttft_p50_ms") for turn in (first, last)]
    text = f"the first token takes {waits[0]} in turn {numbers[0]} and {waits[1]} in turn {numbers[-1]}"
    if tokens := prompt_tokens(last):
        text += f", whose prompts have {tokens:,.0f} tokens"
    hits = last.get("prefix_hit_rate")
    return text if hits is None else f"{text}, {wording.share(hits)} of them cached"
