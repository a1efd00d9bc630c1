"""Places and figures as a conclusion words them, for a reader who has never seen the tool."""

from collections.abc import Iterable, Sequence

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
_SLO_LIMITS = {"ttft_ms": "TTFT", "first_answer_ms": "first answer", "tpot_ms": "TPOT", "e2e_ms": "E2E"}
_MOST_WORDS = 14  # in a list of places


def load(experiment: Experiment, cell: Cell) -> str:
    """`for one user`, `at 16 users`, `at 4 req/s`. Beside a swept length, users that never change are left out."""
    return " ".join(filter(None, _load_parts(experiment, cell)))


def _load_parts(experiment: Experiment, cell: Cell) -> list[str]:
    users = cell.concurrency
    swept = cell.length or cell.depth is not None
    if swept and len({other.cell.concurrency for other in experiment.sweeps[cell.group, cell.workload]}) == 1:
        users = None
    return [
        "" if not users else "for one user" if users == 1 else f"at {users:,} users",
        f"at {cell.rate:g} req/s" if cell.rate else "",
        f"with {cell.length:,}-token prompts" if cell.length else "",
        "" if cell.depth is None else f"at a depth of {cell.depth:,}",
    ]


def _place_parts(experiment: Experiment, cell: Cell) -> list[str]:
    parts = _load_parts(experiment, cell)
    is_named = len(experiment.sweeps) > 1 or not any(parts)
    return [*parts, f"on {experiment.spec.workload_title(cell.workload)}" if is_named else ""]


def place(experiment: Experiment, cell: Cell) -> str:
    """The load, and the workload where the report has several or there is no load."""
    return " ".join(filter(None, _place_parts(experiment, cell)))


def told_apart(experiment: Experiment, cells: Sequence[Cell]) -> tuple[str, dict[Cell, str]]:
    """What their places have in common, and the rest of each."""
    parts = {cell: _place_parts(experiment, cell) for cell in cells}
    common = [alike[0] for alike in zip(*parts.values(), strict=True) if len(set(alike)) == 1 and alike[0]]
    own = {cell: " ".join(part for part in words if part and part not in common) for cell, words in parts.items()}
    return " ".join(common), own


def places(experiment: Experiment, cells: Iterable[Cell]) -> str:
    """Workload by workload. Those with the same loads go together, and too many are only counted."""
    by_workload: dict[tuple[str | None, str], dict[str, None]] = {}
    for cell in cells:
        by_workload.setdefault((cell.group, cell.workload), {})[load(experiment, cell)] = None
    by_loads: dict[str, list[str]] = {}
    for sweep, loads in by_workload.items():
        by_loads.setdefault(_loads(list(loads), experiment.sweeps[sweep]), []).append(sweep[1])
    parts = []
    for where, names in by_loads.items():
        is_everywhere = where and len(names) == len(experiment.sweeps)
        titles = wording.listing(map(experiment.spec.workload_title, names))
        parts.append(where if is_everywhere else f"{where} on {titles}".strip())
    text = ", and ".join(parts) if len(parts) == 2 else wording.listing(parts)
    count = sum(map(len, by_workload.values()))
    return f"in {count} cases" if count > 2 and len(text.split()) > _MOST_WORDS else text


def _loads(loads: list[str], sweep: list[CellResult]) -> str:
    """`at every load`, or `at 32 and 64 users`, where all begin and end alike."""
    if len(loads) == len({cell.cell.point for cell in sweep}) > 1:
        if len({cell.cell.context for cell in sweep}) == 1:
            return "at every load"
        what = "depth" if len({cell.cell.depth for cell in sweep}) > 1 else "prompt length"
        return f"at every {what}" if len({cell.load for cell in sweep}) == 1 else f"at every load and {what}"
    words = [load.split() for load in loads]
    if 1 < len(loads) <= 3 and all(len(own) == 3 and own[::2] == words[0][::2] for own in words):
        return f"{words[0][0]} {wording.listing(own[1] for own in words)} {words[0][2]}"
    return wording.listing(loads, len(loads))


def slo(cell: CellResult) -> str:
    """`the SLO (TTFT 600 ms, TPOT 150 ms)`. An import may not say what its limits were."""
    limits = ", ".join(f"{_SLO_LIMITS.get(key, key)} {amount(ms, 6)} ms" for key, ms in cell.setup.slo.items())
    return f"the SLO ({limits})" if limits else "the SLO"


def variant(experiment: Experiment, cell: CellResult) -> str:
    return experiment.spec.variant_title(cell.cell.variant)


def variants(experiment: Experiment, names: Iterable[str]) -> str:
    return wording.listing(map(experiment.spec.variant_title, names))


def may_be_as_good(experiment: Experiment, names: Iterable[str]) -> str:
    """Of the variants that the best is not shown to beat."""
    return f"{variants(experiment, names)} may be as good."


def workloads(experiment: Experiment, cells: Iterable[CellResult]) -> str:
    """Each with its swept length, if it has one."""
    works = ((experiment.spec.workload_title(cell.cell.workload), load(experiment, cell.work)) for cell in cells)
    return wording.listing(" ".join(filter(None, work)) for work in works)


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
    """` for the model Qwen3-8B`, where each model is ranked apart."""
    model = experiment.models_apart.get(cell.cell.variant)
    return f" for the model {model}" if model else ""


def figure(cell: CellResult, metric: str) -> str:
    return quantity(cell.get(metric) or 0, metric)


def bare(value: float, metric: str) -> str:
    """Without its unit, where that of a figure beside it is sure to be the same."""
    return quantity(value, metric) if METRICS[metric].unit in ("ms", "") else amount(value, _digits(metric))


def in_one_unit(values: Sequence[float], metric: str, digits: int = 2) -> tuple[list[str], str]:
    """Figures that stand in one phrase, and their unit. `digits` is for times."""
    if METRICS[metric].unit != "ms":
        return [bare(value, metric) for value in values], unit(metric)
    least, most = min(map(abs, values)), max(map(abs, values))
    scale, name = (60e3, "min") if least >= 100_000 else (1e3, "s") if most >= 1000 and least >= 100 else (1, "ms")
    return [wording.rounded(value / scale, digits) for value in values], name


def from_to(before: float, after: float, metric: str) -> str:
    """`from 95 to 431 ms`."""
    (first, second), unit = in_one_unit((before, after), metric)
    return f"from {first} to {second} {unit}".strip()


def span(values: Iterable[float], metric: str) -> str:
    """`8.9 to 17 s`, or one figure where the ends are alike."""
    ordered = sorted(values)
    ends, unit = in_one_unit((ordered[0], ordered[-1]), metric)
    return f"{' to '.join(dict.fromkeys(ends))} {unit}".strip()


def _digits(metric: str) -> int:
    return 2 if metric == "user_tok_s" else 3


def quantity(value: float, metric: str) -> str:
    if METRICS[metric].is_fraction:
        return wording.share(value)
    if METRICS[metric].unit == "ms":
        return wording.duration(value)
    return f"{amount(value, _digits(metric))} {unit(metric)}".strip()


def unit(metric: str) -> str:
    """As a sentence spells it."""
    return METRICS[metric].unit.replace("tok/", "tokens/")


def amount(value: float, digits: int = 3) -> str:
    text = wording.rounded(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text else text


def amounts(values: Iterable[float], digits: int = 3) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(amount(end, digits) for end in (ordered[0], ordered[-1])))
