"""Places and figures as a conclusion words them, for a reader who has never seen the tool."""

from collections.abc import Iterable

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording

_LATENCIES = {
    "ttft": "time to the first token",
    "first_answer": "time to the first answer",
    "tpot": "time per token",
    "itl": "pause between tokens",
    "e2e": "time for a reply",
}


def load(experiment: Experiment, cell: Cell) -> str:
    """`for one user`, `at 16 users`, `at 4 req/s`. Beside a swept length, users that never change are left out."""
    users = cell.concurrency
    swept = cell.length or cell.depth is not None
    if swept and len({other.cell.concurrency for other in experiment.sweeps[cell.group, cell.workload]}) == 1:
        users = None
    parts = (
        users and ("for one user" if users == 1 else f"at {users:,} users"),
        cell.rate and f"at {cell.rate:g} req/s",
        cell.length and f"with {cell.length:,} tokens in",
        cell.depth is not None and f"at a depth of {cell.depth:,}",
    )
    return " ".join(part for part in parts if part)


def place(experiment: Experiment, cell: Cell) -> str:
    """The load, and the workload where the report has several or there is no load."""
    where = load(experiment, cell)
    return (
        f"{where} on {experiment.spec.workload_title(cell.workload)}".strip()
        if len(experiment.sweeps) > 1 or not where
        else where
    )


def places(experiment: Experiment, cells: Iterable[Cell]) -> str:
    """Workload by workload. Those with the same loads go together."""
    by_workload: dict[tuple[str | None, str], dict[str, None]] = {}
    for cell in cells:
        by_workload.setdefault((cell.group, cell.workload), {})[load(experiment, cell)] = None
    by_loads: dict[str, list[str]] = {}
    for sweep, loads in by_workload.items():
        every = len(loads) == len({cell.cell.point for cell in experiment.sweeps[sweep]}) > 1
        where = "at every load" if every else _loads(list(loads))
        by_loads.setdefault(where, []).append(experiment.spec.workload_title(sweep[1]))
    parts = [
        f"{where} on {wording.listing(names)}".strip() if len(experiment.sweeps) > 1 or not where else where
        for where, names in by_loads.items()
    ]
    return ", and ".join(parts) if len(parts) == 2 else wording.listing(parts)


def _loads(loads: list[str]) -> str:
    """`at 32 and 64 users`, where all begin and end alike."""
    words = [load.split() for load in loads]
    if 1 < len(loads) <= 3 and all(len(own) == 3 and own[::2] == words[0][::2] for own in words):
        return f"{words[0][0]} {wording.listing(own[1] for own in words)} {words[0][2]}"
    return wording.listing(loads, 3)


def variant(experiment: Experiment, cell: CellResult) -> str:
    return experiment.spec.variant_title(cell.cell.variant)


def variants(experiment: Experiment, names: Iterable[str]) -> str:
    return wording.listing(map(experiment.spec.variant_title, names))


def workloads(experiment: Experiment, cells: Iterable[CellResult]) -> str:
    """Each with its swept length, if it has one."""
    works = ((experiment.spec.workload_title(cell.cell.workload), point(cell.work)) for cell in cells)
    return wording.listing(" with ".join(filter(None, work)) for work in works)


def label(experiment: Experiment, cell: Cell) -> str:
    """`TP4 at 16 users on chat`."""
    return f"{experiment.spec.variant_title(cell.variant)} {place(experiment, cell)}{in_group(experiment, cell.group)}"


def point(cell: Cell) -> str:
    """The load as a row or a heading names it: `16 users`."""
    parts = (
        cell.concurrency and f"{cell.concurrency:,} {'user' if cell.concurrency == 1 else 'users'}",
        cell.rate and f"{cell.rate:g} req/s",
        cell.length and f"{cell.length:,} tokens in",
        cell.depth is not None and f"depth {cell.depth:,}",
    )
    return ", ".join(part for part in parts if part)


def plain(metric: str) -> str:
    """A metric's title without the trade's abbreviations."""
    known = METRICS[metric]
    if known.kind != "latency":
        return wording.title(metric)
    statistic = {None: "mean", 50: "median"}.get(known.percentile, f"p{known.percentile}")
    return f"{statistic} {_LATENCIES[known.family]}"


def by_variant(experiment: Experiment, clauses: dict[CellResult, str]) -> str:
    """`on A, ...; on B, ...`, where the report has several variants."""
    if len(experiment.variants) < 2:
        return "; ".join(clauses.values())
    return "; ".join(f"on {variant(experiment, cell)}, {clause}" for cell, clause in clauses.items())


def in_group(experiment: Experiment, group: str | None) -> str:
    return f" ({experiment.spec.group_title(group)})" if group else ""


def of_model(experiment: Experiment, cell: CellResult) -> str:
    """` for Qwen3-8B`, where each model is ranked apart."""
    model = experiment.models_apart.get(cell.cell.variant)
    return f" for {model}" if model else ""


def figure(cell: CellResult, metric: str) -> str:
    return quantity(cell.get(metric) or 0, metric)


def bare(value: float, metric: str) -> str:
    """Without its unit, where that of a figure beside it is sure to be the same."""
    return quantity(value, metric) if METRICS[metric].unit in ("ms", "") else amount(value, _digits(metric))


def _digits(metric: str) -> int:
    return 2 if metric == "user_tok_s" else 3


def quantity(value: float, metric: str) -> str:
    unit = METRICS[metric].unit
    if metric in ("slo_attainment", "mbu", "mfu"):
        return wording.share(value)
    return (
        wording.duration(value)
        if unit == "ms"
        else f"{amount(value, _digits(metric))} {unit.replace('tok/', 'tokens/')}".strip()
    )


def amount(value: float, digits: int = 3) -> str:
    text = wording.rounded(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text else text


def amounts(values: Iterable[float], digits: int = 3) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(amount(end, digits) for end in (ordered[0], ordered[-1])))
