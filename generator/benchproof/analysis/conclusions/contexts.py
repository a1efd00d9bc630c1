"""How speed changes as the context grows, in a sweep of depths or of prompt lengths."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from benchproof.analysis.assess import NOTABLE_PCT, Judge
from benchproof.analysis.conclusions.conclusion import Cited
from benchproof.analysis.conclusions.ranking import Ranked
from benchproof.analysis.conclusions.trade_off import Figures, Peak, each_figure
from benchproof.analysis.contests import is_comparable
from benchproof.analysis.rank import rank
from benchproof.analysis.ranking import Ranking
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS

FEWEST_CONTEXTS = 3
MOST_CURVES = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class ContextCurve(Figures):
    """One variant's figure from its shortest context to its longest, at its lightest load."""

    metric: str
    first: CellResult
    last: CellResult
    turn: CellResult | None  # a context between them, at which the figure is well beyond both
    is_level: bool  # the two ends are within the noise band of each other


@dataclass(frozen=True, eq=False, kw_only=True)
class Crossover(Ranked):
    """At every load, one variant leads on the shortest context and is behind another on the longest."""

    early: list[tuple[CellResult, CellResult]]  # the first's cells on those two contexts, for each load
    late: list[tuple[CellResult, CellResult]]  # the other's
    level_with_late: list[str]  # variants that are not shown to be behind the other, on the longest
    behind_from: CellResult  # the context from which the first is behind at every load


def context(cell: CellResult) -> int:
    return cell.cell.context


def with_context_curves(judge: Judge, trade_offs: Iterable[Figures]) -> Iterator[Figures]:
    """A curve stands in place of its workload's peak, unless that also tells which load is best."""
    curves = list(_context_curves(judge))
    told = {c.first.sweep for c in curves if len({cell.load for cell in judge.experiment.sweeps[c.first.sweep]}) == 1}
    yield from curves
    yield from (other for other in trade_offs if not (isinstance(other, Peak) and other.results[0].sweep in told))


def _context_curves(judge: Judge) -> Iterator[ContextCurve]:
    """For the workloads that only one variant ran. Of several, rankings and changes tell."""
    alone = [cells for cells in judge.experiment.sweeps.values() if len({cell.cell.variant for cell in cells}) == 1]
    for metric, curves in [found for cells in alone if (found := _curves(judge, cells))][:MOST_CURVES]:
        cells = [at_context[0] for at_context in curves[0]]
        values = {cell: cell.values[metric].value for cell in cells}
        first, last, margin = cells[0], cells[-1], 1 + NOTABLE_PCT / 100
        low, high = sorted((values[first], values[last]))
        beyond = {cell: max(value / high, low / value) for cell, value in values.items()}
        turn = max((cell for cell in cells if beyond[cell] > margin), key=beyond.__getitem__, default=None)
        told = [first, *filter(None, [turn]), last]
        yield ContextCurve(
            support=judge.stated_figures(told, metric),
            cited=each_figure(told, metric),
            metric=metric,
            first=first,
            last=last,
            turn=turn,
            is_level=high <= low * (1 + judge.spec.noise_band_pct / 100),
        )


def crossovers(judge: Judge) -> Iterator[Crossover]:
    experiment = judge.experiment
    for cells in (rivals for sweep in experiment.sweeps.values() for rivals in experiment.by_model(sweep)):
        if len({cell.cell.variant for cell in cells}) > 1 and (found := _curves(judge, cells)):
            metric, curves = found
            among = sum(map(len, curves))
            rankings = [[rank(judge, rivals, metric, among=among) for rivals in curve] for curve in curves]
            yield from filter(None, [_crossover(judge, metric, rankings)])


def _curves(judge: Judge, cells: Sequence[CellResult]) -> tuple[str, list[list[list[CellResult]]]] | None:
    """The main speed, and the cells that have it: by load, the lightest first, and then by context."""
    metric = next((cell.headline for cell in cells if cell.headline in cell.values), None)
    if metric is None or METRICS[metric].kind != "speed" or any("slo_attainment" in cell.values for cell in cells):
        return None
    loads: dict[tuple[int | None, float | None], dict[int, list[CellResult]]] = {}
    for cell in sorted(cells, key=lambda cell: (cell.load, context(cell))):
        if cell.get(metric) and not cell.is_spoilt(judge.spec.tolerance_pct):
            loads.setdefault((cell.cell.concurrency, cell.cell.rate), {}).setdefault(context(cell), []).append(cell)
    curves = [list(contexts.values()) for contexts in loads.values() if len(contexts) >= FEWEST_CONTEXTS]
    is_one_sweep = len({cell.cell.depth for cell in cells}) == 1 or len({cell.cell.length for cell in cells}) == 1
    return (metric, curves) if curves and is_one_sweep else None


def _crossover(judge: Judge, metric: str, curves: list[list[Ranking]]) -> Crossover | None:
    curves = [[ranking for ranking in curve if is_comparable(judge, ranking)] for curve in curves]
    if not all(len(curve) > 1 for curve in curves) or len({context(curve[-1].cells[0]) for curve in curves}) > 1:
        return None
    early = curves[0][0].entrants[0].variant
    if any(curve[0].ties or curve[0].entrants[0].variant != early for curve in curves):
        return None
    leaders = [[entrant.variant for entrant in (curve[-1].entrants[0], *curve[-1].ties)] for curve in curves]
    always = [name for name in judge.experiment.variants if all(name in names for names in leaders)]
    always = [name for name in always if all(_cell_of(curve[0], name) for curve in curves)]
    turns = [_behind_from(curve, early) for curve in curves]
    if not always or None in turns:
        return None
    ends = {name: [(_cell_of(c[0], name), _cell_of(c[-1], name)) for c in curves] for name in (early, always[0])}
    first, other = ([(short, long) for short, long in pairs if short and long] for pairs in ends.values())
    leads = [
        judge.between(ahead, behind, metric)
        for (short, long), (its_short, its_long) in zip(first, other, strict=True)
        for ahead, behind in ((short, its_short), (its_long, long))
    ]
    return Crossover(
        support=judge.stated_changes(leads),
        cited=[Cited(lead.pair.candidate, metric, lead.pair.baseline) for lead in leads],
        metric=metric,
        early=first,
        late=other,
        level_with_late=always[1:],
        behind_from=max(filter(None, turns), key=context),
    )


def _cell_of(ranking: Ranking, variant: str) -> CellResult | None:
    return next((cell for cell in ranking.cells if cell.cell.variant == variant), None)


def _behind_from(curve: list[Ranking], variant: str) -> CellResult | None:
    """Its cell at the context from which it stays behind. None if it is not behind at the longest."""
    found = None
    for ranking in reversed(curve):
        behind = (e.cell for e in ranking.entrants if e.variant == variant and e.standing == "behind")
        if (cell := next(behind, None)) is None:
            break
        found = cell
    return found
