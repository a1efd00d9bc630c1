"""What a run decided as it went, and how each setting fared against the goal."""

from dataclasses import dataclass
from typing import get_args

from benchproof.analysis.conclusions import phrases
from benchproof.analysis.goal.race import OUTCOMES, Entrant, Race, in_words
from benchproof.analysis.report import Report
from benchproof.record.types import Cell, Dropped, Stop
from benchproof.report import markdown as md
from benchproof.report.markdown import Column, Md
from benchproof.report.pages.folder import ReportFolder
from benchproof.report.pages.tables import heading
from benchproof.text import wording

MOST_IN_VIEW = 12  # rows


@dataclass(frozen=True)
class Decisions:
    commands: list[Md]
    no_command: bool  # there is a best setting, and benchproof did not start it
    luck: str
    savings: list[str]
    settings: Md
    fold_settings: bool
    stops: Md


def decisions_section(folder: ReportFolder) -> Decisions:
    report, race = folder.report, folder.report.race
    commands = report.recommendation.commands if report.recommendation else []
    stops = {cell: stop for run in report.selection.current for cell, stop in run.manifest.stops.items()}
    stops = {cell: stop for cell, stop in stops.items() if _is_shown(report, cell)}
    return Decisions(
        commands=[*map(md.code, commands)],
        no_command=bool(race and race.best and not commands),
        luck=_luck(race) if race else "",
        savings=_savings(report),
        settings=_settings(folder, race, stops) if race else Md(""),
        fold_settings=bool(race and len(race.by_variant) > MOST_IN_VIEW),
        stops=_stops(folder, stops),
    )


def _is_shown(report: Report, cell: Cell) -> bool:
    """A later run may have measured it again."""
    found = report.selection.cells.get(cell)
    return found is None or any(cell in result.run.manifest.stops for result in found.results)


def _luck(race: Race) -> str:
    pct = (race.luck - 1) * 100
    text = (
        f"The best of {race.close} close results looks {wording.rounded(pct, 2)}% better than it is, if they are equal."
    )
    return f"{text} The answer takes that off, and the tables don't." * (pct >= 0.05)


def _savings(report: Report) -> list[str]:
    found = []
    for run in report.selection.current:
        stopping = run.manifest.stopping
        if stopping and not stopping.extends:
            taken, most = sum(map(len, run.results.values())), len(run.manifest.planned) * stopping.looks[-1]
            looks = wording.listing((look.after for look in run.manifest.looks), 20)
            found.append(
                f"Run {run.id} took {taken} of at most {most} rounds."
                + f" It looked at its results after round {looks}." * bool(looks)
            )
    return found


def _settings(folder: ReportFolder, race: Race, stops: dict[Cell, tuple[int, Stop]]) -> Md:
    report, entrants, metric = folder.report, race.by_variant, race.goal.metric
    several = len({one.cell.cell.point for one in race.entrants}) > 1

    def outcome(one: Entrant) -> Md:
        after, stop = stops.get(one.cell.cell, (None, None))
        when = f"dropped after round {after}" if stop and stop.cause in get_args(Dropped) and not one.is_in else ""
        word = wording.capitalised(OUTCOMES[one.outcome])
        return md.stacked(md.strong(word) if one.outcome == "best" else word, when)

    def why(one: Entrant) -> str:
        if one.gap and race.best and one.rival is race.best.cell and (one.outcome == "beaten" or not one.why):
            return f"Against the best, {in_words(one.gap, metric)}."
        return one.why and f"It {one.why}."

    return md.table(
        Column("Setting", [folder.links.cell(one.cell.cell, phrases.variant(report, one.cell)) for one in entrants]),
        Column("At its best load", [phrases.point(one.cell.cell) * several for one in entrants]),
        Column(heading(metric), [one.value and phrases.amount(one.value) for one in entrants], True),
        Column("Rounds", [len(one.cell.rounds) for one in entrants], True),
        Column("Outcome", [*map(outcome, entrants)]),
        Column("Why", [md.prose(why(one)) for one in entrants]),
    )


def _stops(folder: ReportFolder, stops: dict[Cell, tuple[int, Stop]]) -> Md:
    report, ordered = folder.report, sorted(stops.values(), key=lambda pair: pair[0])
    return md.table(
        Column("After round", [after for after, _ in ordered], True),
        Column("Result", [folder.links.cell(stop.cell, report.spec.titled(stop.cell)) for _, stop in ordered]),
        Column("Why it got no more", [md.prose(f"It {stop.text}.") for _, stop in ordered]),
    )
