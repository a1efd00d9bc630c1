"""The one sentence that a report opens with, and what its picture must show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.conclusions import change, phrases, ranking, trade_off
from benchproof.analysis.conclusions.conclusion import CERTAINTIES, Conclusion, foremost, lowest
from benchproof.analysis.conclusions.drawbacks import drawbacks
from benchproof.analysis.contests import matrix_of
from benchproof.analysis.history import shifts
from benchproof.analysis.rank import Ranking, serves
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.stats.steps import SHORTEST
from benchproof.analysis.traffic.mixes import Crowding
from benchproof.analysis.traffic.replies import without_answers
from benchproof.metrics import METRICS
from benchproof.spec.slo import ATTAINMENT
from benchproof.text import wording

MOST_BARS = 6
View = Literal["bars", "forest", "frontier", "matrix", "sweep", "unlike", "race", "history", "mix"]


@dataclass(frozen=True)
class Headline:
    lead: str
    rest: str
    conclusion: Conclusion  # what it rests on, and so how certain it is
    view: View
    metric: str | None = None
    cells: Sequence[CellResult] = ()  # those that its picture shows
    marked: dict[CellResult, str] = field(default_factory=dict)  # and points out
    rankings: Sequence[Ranking] = ()  # those that its picture shows, if it names a winner

    def __str__(self) -> str:
        return f"{self.lead}: {self.rest}"


def headline(
    report: Report, by_load: ranking.LoadRankings, curves: list[trade_off.Curve], crowding: list[Crowding]
) -> Headline | None:
    """The first of these that the report has: a recommendation, a shift in a watched set-up, the best setting within
    an SLO, a ranking, a change, what a mix does to its parts, a trade-off."""
    found = _foremost(report, by_load) or _of_one_set_up(report, curves, crowding)
    return found and replace(found, rest=found.rest + without_answers(report))


def _foremost(report: Report, by_load: ranking.LoadRankings) -> Headline | None:
    if report.cells and all(cell.unrepresentative for cell in report.cells):
        return _unranked(report)
    if advice := report.recommendation:
        said = advice.conclusion
        return _chosen(report, advice.ranking, said.subject, wording.lowered(said.text), said)
    if report.shifts and (report.spec.following_variants or len(report.variants) == 1):
        return _shifted(report)
    if report.contests.within_slo:
        return _within_slo(report, report.contests.within_slo[0])
    if by_load:
        every = [one for rankings in by_load.values() for one in rankings]
        return _surest(_ranked(report, rankings, every) for rankings in by_load.values())
    if by_variant := change.comparisons_by_variant(report):
        return _surest(_changed(report, own) for own in by_variant.values())
    if unranked := [found for found in report.answer if found.kind == "ranking"]:
        return _as_it_stands(report, unranked[0])
    return None


def _of_one_set_up(report: Report, curves: list[trade_off.Curve], crowding: list[Crowding]) -> Headline | None:
    if crowding:
        worst = min(crowding, key=lambda one: min(comparison.gain_pct for comparison in one.comparisons))
        found, cells = worst.conclusion, [one.pair.candidate for one in worst.comparisons]
        most = min(worst.comparisons, key=lambda one: one.gain_pct)
        part, mix = map(report.spec.workload_title, (worst.part, most.cell.workload))
        lead = f"{part} is slower within {mix} than alone" if change.state(report, most) == "worse" else found.subject
        return Headline(lead, wording.lowered(found.text), found, "mix", most.metric, cells)
    if curves:
        return _traded(report, curves[0])
    return _as_it_stands(report, (report.answer or report.conclusions)[0]) if report.conclusions else None


def _unranked(report: Report) -> Headline:
    cells = next(iter(report.sweeps.values()))
    metric, reasons = cells[0].headline or "output_tok_s", dict.fromkeys(cell.unrepresentative for cell in report.cells)
    basis = trade_off.on_cells(report, "", "", [cell for cell in cells if metric in cell.values], metric)
    return Headline(
        "These speeds rank nothing", wording.lowered(" ".join(map(str, reasons))), basis, "sweep", metric, cells
    )


def _chosen(report: Report, choice: Ranking, lead: str, rest: str, basis: Conclusion) -> Headline:
    """The picture is a heat map if one matrix is too large for bars, and each of its settings has the best's load."""
    point = choice.entrants[0].cell.cell.point
    at_point = [cell for cell in report.cells if cell.cell in choice.of and cell.cell.point == point]
    if len(at_point) == len(choice.by_variant) > MOST_BARS and _is_one_matrix(report, at_point):
        return Headline(lead, rest, basis, "matrix", choice.metric, at_point, rankings=[choice])
    cells = [entrant.cell for entrant in choice.by_variant]
    return Headline(lead, rest, basis, "race", choice.metric, cells, rankings=[choice])


def _shifted(report: Report) -> Headline:
    """The latest shift. A loss in the last run alone is too new to be one, so it is said beside it."""
    latest, *earlier = shifts.together(report)
    lead, rest = shifts.sentence(report, latest)
    rest += f" The history has {wording.count(len(earlier), 'earlier shift')}." * bool(earlier)
    cases = [one for own in change.comparisons_by_variant(report).values() for one in change.telling_changes(own)]
    if worse := [one for one in cases if change.state(report, one) == "worse" and len(latest[0].after) > SHORTEST]:
        rest += f" The latest run has {_amounts(report, worse)}"
    basis = next(found for found in report.conclusions if found.kind == "shift")
    return Headline(lead, rest, basis, "history", latest[0].metric, [report.selection.cells[latest[0].track.cell]])


def _surest(candidates: Iterator[Headline]) -> Headline:
    return max(candidates, key=lambda one: CERTAINTIES.index(one.conclusion.certainty))


def _as_it_stands(report: Report, found: Conclusion) -> Headline:
    if not found.cited:
        return Headline(found.subject, wording.lowered(found.text), found, "sweep")
    first = found.cited[0]
    cells = report.sweeps[first.cell.cell.group, first.cell.cell.workload]
    if all(cell.get("completed") == 0 for cell in report.cells):
        return Headline("Every request failed", "there is nothing to conclude.", found, "sweep", first.metric, cells)
    view: View = "unlike" if found.kind == "ranking" else "sweep"
    return Headline(found.subject, wording.lowered(found.text), found, view, first.metric, cells)


def _within_slo(report: Report, choice: Ranking) -> Headline:
    basis, cells = ranking.across_loads(report, choice), [entrant.cell for entrant in choice.entrants]
    bar = f"at least {ATTAINMENT:.0%} of requests within the SLO"
    if limits := cells[0].workload.get("slo"):
        bar += f" ({wording.setting(limits)})"
    tolerance_pct = max(cell.tolerance_pct(report.spec.tolerance_pct) for cell in cells)
    flaws = f"at most {tolerance_pct:g}%" if tolerance_pct else "no"
    bar += f" in every round, with {flaws} failed, short or long replies"
    if any(entrant.exclusion == "quality" for entrant in choice.entrants):
        bar += " and no failed claim on quality"
    if choice.best is None:
        lead = f"No setting qualifies on {phrases.workloads(report, cells)}"
        return _chosen(report, choice, lead, f"none had {bar}.", basis)
    best, metric = choice.best.cell, choice.metric
    figure = phrases.figure(best, metric)
    sentences = [f"{figure} per GPU." if metric.endswith("_per_gpu") else f"{figure}."]
    if tied := [entrant.variant for entrant in choice.ties]:
        sentences.append(f"It is not clearly ahead of {phrases.variants(report, tied)}.")
    qualifying = sum(entrant.qualifies for entrant in choice.by_variant)
    sentences.append(f"Of {len(choice.by_variant)} settings, {qualifying} had {bar}.")
    its_cells = (cell for cell in report.cells if cell.cell.variant == best.cell.variant)
    if missed := [cell.cell for cell in its_cells if not serves(report, cell)]:
        sentences.append(f"But it falls short of that {phrases.places(report, missed)}.")
    verb = "is among the best settings" if tied else "is the best setting"
    lead = f"{phrases.variant(report, best)} {verb} within the SLO {phrases.place(report, best.cell)}"
    return _chosen(report, choice, lead, " ".join(sentences), basis)


def _is_one_matrix(report: Report, cells: Sequence[CellResult]) -> bool:
    matrices = {matrix_of(report, cell) for cell in cells}
    return len(matrices) == 1 and None not in matrices


def _ranked(report: Report, rankings: list[Ranking], every: list[Ranking]) -> Headline:
    """`rankings` are those of one group and metric, and `every` all that the report has."""
    metric, basis, wins = rankings[0].metric, ranking.best(report, "", rankings), ranking.outright_wins(rankings)
    if len(wins) == 1:
        [(name, cited)] = wins.items()
        places = phrases.places(report, (won.cells[0].cell for won in cited))
        lead = f"{report.spec.variant_title(name)} {_verb(metric, 'best')} {places}"
        margins = [_margin(report, won) for won in cited]
        basis = replace(_together(change.on_comparisons(report, "ranking", "", "", margins), basis), facts=basis.facts)
        rest = _amounts(report, margins, with_places=len(margins) > 1)
        rest += _elsewhere(report, name, [other for other in every if other not in cited])
        rest += drawbacks(report, [margin.pair for margin in margins]) + ranking.left_out(report, rankings, but=name)
    else:
        lead, rest = "No variant wins everywhere" if wins else "There is no clear winner", basis.text
        if ranking.is_last_everywhere(report, rankings):
            steps = ranking.last_steps(report, rankings)
            rest += f" {phrases.variant(report, steps[0].pair.candidate)} is last, with {_amounts(report, steps)}"
            basis = _together(basis, change.on_comparisons(report, "ranking", "", "", steps))
        cited = [won[0] for won in wins.values()] or rankings
    # The picture has the two ends of what the sentence cites, or else a load at which nobody wins.
    ends = sorted(cited, key=lambda won: _margin(report, won).gain_pct)
    is_grid = len(ends[-1].cells) > MOST_BARS and _is_one_matrix(report, ends[-1].cells)
    view: View = "matrix" if is_grid and METRICS[metric].kind == "speed" else "bars"
    chosen = ends[-1:] if view == "matrix" else [*dict.fromkeys((ends[0], ends[-1], *rankings))][:2]
    shown = [candidate for candidate in rankings if candidate in chosen]
    cells = [cell for cell in report.cells if any(cell.cell in one.of for one in shown)]
    return Headline(lead, rest, basis, view, metric, cells, rankings=shown)


def _elsewhere(report: Report, name: str, others: list[Ranking]) -> str:
    """A sentence on the loads, workloads and groups that the headline has not spoken of."""
    if not others:
        return ""
    trailing = (
        change.weighed(report, entrant.cell, other.cells[0], other.metric)
        for other in others
        for entrant in other.entrants
        if entrant.variant == name and entrant.standing == "behind"
    )
    if behind := list(trailing):
        return f" Elsewhere it trails, with {_amounts(report, behind)}"
    if led := [other.cells[0].cell for other in others if not other.ties]:
        if all(cell.variant == name for cell in led):
            return f" It also leads {phrases.places(report, led)}."
        names = phrases.variants(report, (cell.variant for cell in led))
        return f" Elsewhere the lead goes to {names}, {phrases.places(report, led)}."
    return " Elsewhere no variant is clearly ahead."


def _margin(report: Report, won: Ranking) -> Comparison:
    """The best against the baseline, or else against the runner-up."""
    best, *rivals = won.cells
    rival = next((cell for cell in rivals if cell.cell.variant == report.spec.baseline), rivals[0])
    return change.weighed(report, best, rival, won.metric)


def _changed(report: Report, comparisons: list[Comparison]) -> Headline:
    cases = change.telling_changes(comparisons)
    summary, states = change.summarise(report, cases), {case: change.state(report, case) for case in cases}
    name, baseline = (phrases.variant(report, side) for side in (cases[0].pair.candidate, cases[0].pair.baseline))
    metric, direction = summary.metric, summary.direction
    moved = [case for case in cases if states[case] in ("better", "worse")]
    if direction == "mixed":
        lead = f"{name} beats {baseline} in some cases, and trails it in others"
        rest = _amounts(report, [end(moved, key=lambda case: case.gain_pct) for end in (max, min)])
    elif direction == "better" or direction == "worse":
        extents = {"under-load": " under load", "some-cases": f" in {len(moved)} of {len(cases)} cases"}
        lead = f"{name} {_verb(metric, direction)} than {baseline}{extents.get(summary.pattern or '', '')}"
        rest = _amounts(report, moved, with_name=False) + _remainder(report, cases, states)
    elif direction == "withheld":
        lead, rest = f"{name} can't be compared with {baseline}", f"{change.why_withheld(report, cases)}."
    else:
        lead = f"{name} {'is level with' if direction == 'level' else 'is not shown to differ from'} {baseline}"
        rest = wording.lowered(change.sentences(report, cases))
    rest += _contrary(report, cases, {*states.values()})
    if direction != "withheld":
        rest += drawbacks(report, [case.pair for case in cases], metric, "Also," if direction == "worse" else "But")
    basis = change.on_comparisons(report, "change", "", "", cases)
    return Headline(lead, rest, basis, "forest", metric, [case.pair.candidate for case in cases])


def _remainder(report: Report, cases: list[Comparison], states: dict[Comparison, change.State]) -> str:
    words = {"level": "It is level", "unclear": "No difference is proven", "withheld": "There is no ratio"}
    own = {said: [one.cell for one in cases if states[one] == state] for state, said in words.items()}
    return "".join(f" {said} {phrases.places(report, cells)}." for said, cells in own.items() if cells)


def _contrary(report: Report, cases: list[Comparison], said: set[change.State]) -> str:
    """Another group's cases that go against the sentence, and other variants that it does not speak of."""
    first, text = cases[0].cell, ""
    by_variant = change.comparisons_by_variant(report)
    for (group, name), own in by_variant.items():
        if name == first.variant and group != first.group:
            for word in ("worse", "better"):
                if word not in said and (
                    n := sum(change.state(report, one) == word for one in change.telling_changes(own))
                ):
                    where = report.spec.group_title(group) if group else "the main results"
                    text += f" In {where} it is {word} in {wording.count(n, 'case')}."
    others = {name: None for _, name in by_variant if name != first.variant}
    return text + f" The findings also cover {phrases.variants(report, others)}." * bool(others)


def _traded(report: Report, curve: trade_off.Curve) -> Headline:
    best, peak = curve.usable_cells, curve.peak.cited[0].cell
    is_one = len({cell.cell.workload for cell in curve.cells}) == 1
    bar, marked = trade_off.usable_bar(curve.cells), {peak: "peak"}
    if best:
        names = {cell.cell.variant for cell in best}
        who = phrases.variant(report, best[0]) if len(names) == 1 < len(report.variants) else "The server"
        users = phrases.amounts(cell.cell.concurrency or 1 for cell in best)
        only = len(best) < len({cell.work for cell in curve.cells})
        lead = f"{who} serves {users} {'user' if users == '1' else 'users'} at a usable speed"
        lead += f" on {phrases.workloads(report, best)}" * only
        rates = phrases.amounts(cell.values["output_tok_s"].value for cell in best)
        wait = trade_off.waits(best)
        rest = f"{bar}{f' after a wait of {wait} for the first token' * bool(wait)}, and {rates} tokens/s in all."
        marked = {max(best, key=lambda cell: cell.values["output_tok_s"].value): "usable"} | marked
    else:
        lead, rest = "No load that was tried is served at a usable speed", f"none gave {bar}, with whole replies."
    if curve.one_user:
        rest += f" One user gets {curve.one_user.text}"
        marked.setdefault(
            max((one.cell for one in curve.one_user.cited), key=lambda c: c.values["user_tok_s"].value), "one user"
        )
    if failing := [cell.cell for cell in curve.cells if cell.failures]:
        rest += f" Requests failed {phrases.places(report, failing)}."
    if peak not in best:
        rest += (
            f" The peak of {phrases.figure(peak, 'output_tok_s')}, {phrases.load(report, peak.cell)}"
            + f" with {phrases.variant(report, peak)}" * (len(report.variants) > 1)
            + f", leaves each {phrases.figure(peak, 'user_tok_s')}."
        )
    rest += f" The ranges are over the {'prompt lengths' if is_one else 'workloads'}." * (len(best) > 1)
    basis = _together(*filter(None, (curve.usable, curve.one_user, curve.peak)))
    return Headline(lead, rest, basis, "frontier", "output_tok_s", curve.cells, marked)


def _together(first: Conclusion, *others: Conclusion) -> Conclusion:
    every = (first, *others)
    return replace(
        first,
        certainty=lowest(one.certainty for one in every),
        cells=list(dict.fromkeys(cell for one in every for cell in one.cells)),
        reasons=foremost(reason for one in every for reason in one.reasons),
    )


def _amounts(report: Report, cases: list[Comparison], with_name: bool = True, with_places: bool = True) -> str:
    """`2.3× the throughput of A for one user, and 14% more at 16 users.` Of more than two cases, the extremes."""
    ends = sorted(cases, key=lambda one: abs(one.gain_pct))
    chosen = cases if len(cases) <= 2 else [ends[0], ends[-1]]
    parts, before = [], None
    for one in chosen:
        pct, about = one.change_pct or 0, (one.metric, one.pair.baseline.cell.variant)
        other, noun = phrases.variant(report, one.pair.baseline), _noun(one)
        size = wording.change(pct).lstrip("+-")
        if pct >= 99.5:
            text = size + (f" the {noun}" + f" of {other}" * with_name) * (about != before)
        else:
            text = f"{size} {'more' if pct > 0 else 'less'}" + (f" {noun}" + f" than {other}" * with_name) * (
                about != before
            )
        alike = len({case.cell.workload for case in cases}) == 1 and with_name
        where = (phrases.load if alike or len(report.sweeps) == 1 else phrases.place)(report, one.cell)
        parts.append(f"{text} {where * with_places}".strip())
        before = about
    return ("from {} to {}." if len(cases) > 2 else "{}, and {}." if len(cases) == 2 else "{}.").format(*parts)


def _noun(comparison: Comparison) -> str:
    """Between equal numbers of GPUs, a ratio per GPU is the ratio in all."""
    counts = {side.gpu_count for side in (comparison.pair.candidate, comparison.pair.baseline)}
    return phrases.plain(comparison.metric).removesuffix(" per GPU" * (len(counts) == 1))


def _verb(metric: str, degree: Literal["best", "better", "worse"]) -> str:
    index = ("best", "better", "worse").index(degree)
    if metric.startswith("capacity_"):
        return f"has {('the most', 'more', 'less')[index]} capacity"
    if METRICS[metric].kind in ("speed", "latency"):
        return f"is {('fastest', 'faster', 'slower')[index]}" + " per GPU" * metric.endswith("_per_gpu")
    return f"is {degree} in {wording.title(metric)}"
