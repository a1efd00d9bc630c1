"""How long reasoning keeps a reader from the answer, and how a conversation slows as it grows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchproof.analysis.assess import Judge
from benchproof.analysis.conclusions.mixes import heaviest
from benchproof.analysis.conclusions.trade_off import Figures, each_figure
from benchproof.analysis.reduce.cells import CellResult

MOST_WORKLOADS = 3
_LEAST_SHARE = 0.1
_TTFT, _FIRST_ANSWER = "ttft_p50_ms", "first_answer_p50_ms"


@dataclass(frozen=True, eq=False, kw_only=True)
class Reasoning(Figures):
    """The wait for the answer, at a workload's heaviest load."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TurnGrowth(Figures):
    """The wait for the first token in a conversation's first turn and in its last, at the heaviest load."""

    turns: dict[CellResult, tuple[int, int]]


def reply_conclusions(judge: Judge) -> Iterator[Figures]:
    for cells in _heaviest_loads(judge, lambda cell: cell.has_reasoning and _TTFT in cell.values):
        metric = _FIRST_ANSWER if all(_FIRST_ANSWER in cell.values for cell in cells) else _TTFT
        yield Reasoning(support=judge.stated_figures(cells, metric), cited=each_figure(cells, metric))
    for cells in _heaviest_loads(judge, lambda cell: len(_timed_turns(cell)) > 1):
        turns = {cell: (_timed_turns(cell)[0], _timed_turns(cell)[-1]) for cell in cells}
        ends = [cell.turns[number] for cell in cells for number in turns[cell]]
        yield TurnGrowth(support=judge.stated_figures(ends, _TTFT), cited=each_figure(ends, _TTFT), turns=turns)


def _heaviest_loads(judge: Judge, is_wanted: Callable[[CellResult], bool]) -> list[list[CellResult]]:
    sweeps = ([*filter(is_wanted, cells)] for cells in judge.experiment.sweeps.values())
    return [heaviest(cells) for cells in sweeps if cells][:MOST_WORKLOADS]


def _timed_turns(cell: CellResult) -> list[int]:
    """Where conversations differ in length, the last turns have too few requests to speak for them."""
    counts = {number: turn.get("completed") or 0 for number, turn in cell.turns.items() if _TTFT in turn.values}
    return [number for number, count in counts.items() if count >= _LEAST_SHARE * max(counts.values())]
