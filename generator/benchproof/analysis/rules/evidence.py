"""Rules on what the numbers rest on, and on what they mean."""

from collections.abc import Iterator

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.consistency import against_rounds
from benchproof.analysis.rules.rule import COMPARED, MEASURED, ROUNDS, Need, gather, in_some_cell, rule
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording

_DECODE_SPEEDS = ("output_tok_s", "sustained_tok_s", "offline_decode_tok_s")


def _shown(what: str, metric: str) -> Need:
    return in_some_cell(f"no {what} is shown", lambda cell: metric in cell.values)


@rule(
    "inconsistent-source",
    "grave",
    "A source contradicts itself",
    "Check the map's fields and units; if they are right, ask the source's author.",
    needs=(
        in_some_cell("there is only one figure to each result", lambda cell: len(cell.values) > 1),
        Need("nothing was imported", lambda experiment: not MEASURED.is_met(experiment)),
    ),
)
def inconsistent_source(experiment: Experiment) -> Iterator[Issue]:
    """An imported figure disagrees with the file's own requests or with its other figures, by more than rounding
    explains."""
    for cell in experiment.cells:
        for result in cell.results:
            if found := result.reduced.contradictions:
                where = f"{cell.cell}, round {result.header.number}" if result.is_round else cell.cell
                more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
                yield Issue(f"{where}: {'; '.join(found[:3])}{more}.", (cell.cell,))
        for whole in (result for result in cell.results if not result.is_round):
            rounds = [r.reduced.values for r in cell.rounds if r.run is whole.run]
            if found := against_rounds(whole.reduced.values, rounds):
                yield Issue(f"{cell.cell}: {wording.listing(found)}.", (cell.cell,))


@rule(
    "mixed-definitions",
    "caution",
    "Figures are defined differently",
    "Compare only figures of one definition, or measure them all with one client.",
)
def mixed_definitions(experiment: Experiment) -> Iterator[Issue]:
    """Different kinds of decode speed stand in one report, or a source defines a metric in its own way."""
    kinds = [name for name in _DECODE_SPEEDS if any(cell.headline == name for cell in experiment.cells)]
    if len(kinds) > 1:
        cells = tuple(cell.cell for cell in experiment.cells if cell.headline in kinds[1:])
        names = wording.listing(map(wording.title, kinds))
        yield Issue(
            f"The page has both {names}. They count different things, and can't be compared.", cells, tuple(kinds[1:])
        )
    own: dict[str, tuple[dict[Cell, None], dict[str, None]]] = {}
    for cell in experiment.cells:
        for metric in cell.values:
            if definition := cell.values[metric].definition:
                concerned, metrics = own.setdefault(definition, ({}, {}))
                concerned[cell.cell] = metrics[metric] = None
    for definition, (concerned, metrics) in own.items():
        names = wording.listing(map(wording.title, metrics))
        text = f"For {names}, the source's own definition applies: {definition.rstrip('.')}."
        yield Issue(text, tuple(concerned), tuple(metrics))


@rule(
    "summary-only",
    "caution",
    "There are no per-request records",
    "Import the per-request records, or measure with benchproof.",
)
def summary_only(experiment: Experiment) -> Iterator[Issue]:
    """A speed or a latency is as a tool reported it, with no per-request records behind it."""
    by_metrics: dict[tuple[str, ...], list[Cell]] = {}
    for cell in experiment.cells:
        reported = [name for name, value in cell.values.items() if value.evidence == "summary"]
        if own := tuple(name for name in reported if METRICS[name].kind in ("speed", "latency")):
            # Records can lack one thing, such as the gaps between tokens. Then only those figures are touched.
            is_partial = cell.headline is not None and cell.values[cell.headline].evidence == "requests"
            by_metrics.setdefault(own if is_partial else (), []).append(cell.cell)
    for metrics, cells in by_metrics.items():
        where = "every cell" if len(cells) == len(experiment.cells) else wording.count(len(cells), "cell")
        which = f"some figures ({wording.listing(map(wording.title, metrics))})" if metrics else "speeds"
        text = f"In {where}, {which} are as the source reported them, and can't be recomputed from requests."
        yield Issue(text, tuple(cells), metrics)


@rule("not-measured", "caution", "Some figures were not measured", "Measure them.", bearing="confounds")
def not_measured(experiment: Experiment) -> Iterator[Issue]:
    """A figure is marked `stated`: it is a projection, an emulation or an unverified statement."""
    for found in experiment.figures:
        if (figure := found.figure).evidence == "stated":
            value = f"{wording.number(figure.value, figure.metric, figure.resolution)} {found.unit}".strip()
            yield Issue(
                f"{found.title}{f' of {found.subject}' if found.subject else ''}, {value}, is stated and not measured."
            )
    for cell in experiment.cells:
        if stated := tuple(name for name, value in cell.values.items() if value.evidence == "stated"):
            text = f"{cell.cell}: {wording.listing(map(wording.title, stated))}: stated and not measured."
            yield Issue(text, (cell.cell,), stated)
    for result in experiment.checks:
        if result.check.evidence == "stated":
            yield Issue(f"The {result.check.name} check of {result.check.variant} is stated and not measured.")


@rule(
    "source-not-included", "note", "Sources are not included", "Publish the files beside the report, or link to them."
)
def source_not_included(experiment: Experiment) -> Iterator[Issue]:
    """An imported or outside source is known only by its hash, or by its name."""
    sources = (source for run in experiment.selection.used for source in run.manifest.sources)
    names = dict.fromkeys(s.name for s in sources if s.kind in ("import", "outside") and s.stored is None)
    if names:
        yield Issue(f"The runs lack the bytes of {wording.count(len(names), 'source')}: {wording.listing(names, 3)}.")


@rule(
    "launches-unknown",
    "note",
    "The server may not have been restarted between rounds",
    "Measure with benchproof, which records each launch.",
    bearing="weakens",
    scope="comparisons",
    needs=(
        COMPARED,
        ROUNDS,
    ),
)
def launches_unknown(experiment: Experiment) -> Iterator[Issue]:
    """A change's interval comes from imported rounds, and the files don't say whether the server was restarted between
    them."""
    imported = (
        pair for pair in experiment.pairs if any(not r.run.measured for side in pair.sides for r in side.rounds)
    )
    with_intervals = (
        pair for pair in imported if any(c.log_ratio for c in experiment.comparisons.of(pair.candidate.cell))
    )
    if cells := tuple(pair.candidate.cell for pair in with_intervals):
        yield Issue("Imported rounds may all come from one launch. If so, the intervals are too narrow.", cells)


@rule(
    "fidelity-estimate",
    "note",
    "KL divergence is an estimate",
    "Score more positions, and confirm with a task.",
    needs=(_shown("KL divergence", "kl"),),
)
def fidelity_estimate(experiment: Experiment) -> Iterator[Issue]:
    """A KL divergence is shown."""
    if figures := [
        found for found in experiment.figures if found.figure.metric == "kl" and found.figure.value is not None
    ]:
        bound = " It covers the likeliest tokens only, so the full divergence is at least as large."
        text = "KL is a mean over one text, with no interval, so a claim near its threshold could go either way."
        if all(found.figure.interval for found in figures):
            text = "KL is a mean over one text. Its interval is over that text's passages, and says nothing of others."
        yield Issue(text + bound if any(found.run.measured for found in figures) else text)


@rule(
    "gpu-power-only",
    "note",
    "Power is the GPUs' alone",
    "Measure at the wall, for the whole server's efficiency.",
    needs=(_shown("power", "power_w"),),
    is_footnote=True,
)
def gpu_power_only(experiment: Experiment) -> Iterator[Issue]:
    """Power, or efficiency that comes from it, is shown."""
    metrics = ("power_w", "tok_s_per_kw", "joules_per_token")
    if cells := tuple(cell.cell for cell in experiment.cells if any(name in cell.values for name in metrics)):
        yield Issue("Power leaves out the host's CPUs, memory, power supplies and cooling.", cells, metrics)


@rule(
    "stated-prices",
    "note",
    "Prices are the author's word",
    "Compare throughput per GPU.",
    bearing="weakens",
    needs=(_shown("cost", "usd_per_mtok"),),
)
def stated_prices(experiment: Experiment) -> Iterator[Issue]:
    """A cost is shown. The entry gives the price that the author set for each variant. Prices may differ without being
    listed in `varies`."""
    for per, what in (("gpu-hour", "a GPU-hour"), ("hour", "an hour of the whole set-up")):
        costed = {cell: cell.setup.price for cell in experiment.cells if "usd_per_mtok" in cell.values}
        if prices := {cell.cell: price.usd for cell, price in costed.items() if price and price.per == per}:
            each = {f"${usd} for {experiment.spec.variant_title(cell.variant)}": usd for cell, usd in prices.items()}
            is_one = len(each) > 2 and len(set(each.values())) == 1 and len(prices) == len(experiment.cells)
            listed = f"${max(prices.values())} for every variant" if is_one else wording.listing(each, 8)
            yield Issue(f"Costs take {what} to be {listed}.", tuple(prices), ("usd_per_mtok",))


@rule(
    "no-cost",
    "note",
    "A price gives no cost",
    "Set `gpus`, or give the whole variant's price as `usd_per_hour`.",
    at_plan=True,
    needs=(in_some_cell("no price is given", lambda cell: cell.setup.price),),
)
def no_cost(experiment: Experiment) -> list[Issue]:
    """A variant has a price that can't be turned into a cost, because it has no GPUs to multiply the price by or no
    throughput."""
    found = []
    for cell in (cell for cell in experiment.cells if cell.setup.price and "usd_per_mtok" not in cell.values):
        name = experiment.spec.variant_title(cell.cell.variant)
        if not cell.setup.usd_per_hour:
            found.append((f"{name} has a price for each GPU, but is not known to use any.", cell.cell))
        elif not experiment.planned:
            why = "its search found no load within the SLO" if cell.results[-1].search else "it has no throughput"
            found.append(
                (f"{name} has no cost on {experiment.spec.workload_title(cell.cell.workload)}, as {why}.", cell.cell)
            )
    return gather(found)


@rule(
    "capacity-as-reported",
    "note",
    "KV capacity is as reported",
    "Test it with a load that fills the cache.",
    needs=(_shown("KV capacity", "kv_cache_tokens"),),
    is_footnote=True,
)
def capacity_as_reported(experiment: Experiment) -> Iterator[Issue]:
    """A KV capacity is shown."""
    in_figures = any(f.figure.metric == "kv_cache_tokens" and f.figure.value for f in experiment.figures)
    if in_figures or any("kv_cache_tokens" in cell.values for cell in experiment.cells):
        yield Issue("KV capacity is what the engine allocated at start-up, and not a load that was tested.")
