"""What a run decided as it went, and how each setting fared against the goal."""

from dataclasses import dataclass
from typing import get_args

from benchproof.analysis.ranking import Entrant, Ranking
from benchproof.record.types import Cell, Dropped, Stop
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.tables import heading
from benchproof.report.words import phrases, recommendation, standings
from benchproof.report.words.report import Report
from benchproof.text import wording

MOST_IN_VIEW = 12  # rows


@dataclass(frozen=True)
class Decisions:
    commands: list[Md]
    no_command: bool  # there is a best setting, and benchproof did not start it
    savings: list[str]
    settings: Md
    fold_settings: bool
    stops: Md


def decisions_section(folder: ReportFolder) -> Decisions:
    report, race = folder.report, folder.report.contests.for_goal
    commands = recommendation.commands(report.recommendation)
    stops = {cell: stop for run in report.selection.current for cell, stop in run.manifest.stops.items()}
    stops = {cell: stop for cell, stop in stops.items() if _is_shown(report, cell)}
    return Decisions(
        commands=[*map(md.code, commands)],
        no_command=bool(race and race.best and not commands),
        savings=_savings(report),
        settings=_settings(folder, race, stops) if race else Md(""),
        fold_settings=bool(race and len(race.by_variant) > MOST_IN_VIEW),
        stops=_stops(folder, stops),
    )


def _is_shown(report: Report, cell: Cell) -> bool:
    """A later run may have measured it again."""
    found = report.selection.cells.get(cell)
    return found is None or any(cell in result.run.manifest.stops for result in found.results)


def _savings(report: Report) -> list[str]:
    found = []
    for run in report.selection.current:
        stopping = run.manifest.stopping
        if stopping and not stopping.extends:
            taken, most = sum(map(len, run.results.values())), len(run.manifest.planned) * stopping.looks[-1]
            looks = wording.listing((look.after for look in run.manifest.looks), 20)
            found.append(
                f"Run {run.id} took {taken} of at most {most} rounds."
                + (f" It looked at its results after round {looks}." if looks else "")
            )
    return found


def _settings(folder: ReportFolder, race: Ranking, stops: dict[Cell, tuple[int, Stop]]) -> Md:
    report, entrants, metric = folder.report, race.by_variant, race.metric
    cells = [entrant.cell for entrant in entrants]
    has_loads = len({cell.point for cell in race.of}) > 1

    def outcome(entrant: Entrant) -> Md:
        after, stop = stops.get(entrant.cell.cell, (None, None))
        was_dropped = stop and stop.cause in get_args(Dropped) and not entrant.is_contending
        word = wording.capitalised(standings.OUTCOMES[entrant.outcome])
        name = md.strong(word) if entrant is race.best else word
        return md.stacked(name, f"dropped after round {after}" if was_dropped else "")

    def why(entrant: Entrant) -> str:
        if entrant is race.best:
            return ""
        if entrant.gap and entrant.rival is race.cells[0] and not entrant.obstacle:
            return f"Against the best, {standings.gap_in_words(entrant.gap, metric)}."
        return f"It {standings.why(report, entrant, metric)}."

    return md.table(
        Column("Setting", [folder.links.cell(cell.cell, phrases.variant(report, cell)) for cell in cells]),
        Column("At its best load", [phrases.point(cell.cell) if has_loads else "" for cell in cells]),
        Column(heading(metric), [entrant.value and phrases.amount(entrant.value) for entrant in entrants], True),
        Column("Rounds", [len(cell.rounds) for cell in cells], True),
        Column("Outcome", [*map(outcome, entrants)]),
        Column("Why", [md.prose(why(entrant)) for entrant in entrants]),
    )


def _stops(folder: ReportFolder, stops: dict[Cell, tuple[int, Stop]]) -> Md:
    report, ordered = folder.report, sorted(stops.values(), key=lambda pair: pair[0])
    return md.table(
        Column("After round", [after for after, _ in ordered], True),
        Column("Result", [folder.links.cell(stop.cell, report.spec.titled(stop.cell)) for _, stop in ordered]),
        Column("Why it got no more", [md.prose(f"It {stop.text}.") for _, stop in ordered]),
    )
