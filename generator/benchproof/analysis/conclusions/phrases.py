"""Places and figures as a conclusion words them, for a reader who has never seen the tool."""

from collections.abc import Iterable

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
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


def load(report: Report, cell: Cell) -> str:
    """`for one user`, `at 16 users`, `at 4 req/s`. Beside a swept length, users that never change are left out."""
    users = cell.concurrency
    swept = cell.length or cell.depth is not None
    if swept and len({other.cell.concurrency for other in report.sweeps[cell.group, cell.workload]}) == 1:
        users = None
    parts = (
        users and ("for one user" if users == 1 else f"at {users:,} users"),
        cell.rate and f"at {cell.rate:g} req/s",
        cell.length and f"with {cell.length:,} tokens in",
        cell.depth is not None and f"at a depth of {cell.depth:,}",
    )
    return " ".join(part for part in parts if part)


def place(report: Report, cell: Cell) -> str:
    """The load, and the workload where the report has several or there is no load."""
    where = load(report, cell)
    return (
        f"{where} on {report.spec.workload_title(cell.workload)}".strip()
        if len(report.sweeps) > 1 or not where
        else where
    )


def places(report: Report, cells: Iterable[Cell]) -> str:
    """Workload by workload. Those with the same loads go together."""
    by_workload: dict[tuple[str | None, str], dict[str, None]] = {}
    for cell in cells:
        by_workload.setdefault((cell.group, cell.workload), {})[load(report, cell)] = None
    by_loads: dict[str, list[str]] = {}
    for sweep, loads in by_workload.items():
        every = len(loads) == len({cell.cell.point for cell in report.sweeps[sweep]}) > 1
        where = "at every load" if every else _loads(list(loads))
        by_loads.setdefault(where, []).append(report.spec.workload_title(sweep[1]))
    parts = [
        f"{where} on {wording.listing(names)}".strip() if len(report.sweeps) > 1 or not where else where
        for where, names in by_loads.items()
    ]
    return ", and ".join(parts) if len(parts) == 2 else wording.listing(parts)


def _loads(loads: list[str]) -> str:
    """`at 32 and 64 users`, where all begin and end alike."""
    words = [one.split() for one in loads]
    if 1 < len(loads) <= 3 and all(len(own) == 3 and own[::2] == words[0][::2] for own in words):
        return f"{words[0][0]} {wording.listing(own[1] for own in words)} {words[0][2]}"
    return wording.listing(loads, 3)


def variant(report: Report, cell: CellResult) -> str:
    return report.spec.variant_title(cell.cell.variant)


def variants(report: Report, names: Iterable[str]) -> str:
    return wording.listing(map(report.spec.variant_title, names))


def workloads(report: Report, cells: Iterable[CellResult]) -> str:
    """Each with its swept length, if it has one."""
    works = ((report.spec.workload_title(cell.cell.workload), point(cell.work)) for cell in cells)
    return wording.listing(" with ".join(filter(None, work)) for work in works)


def label(report: Report, cell: Cell) -> str:
    """`TP4 at 16 users on chat`."""
    return f"{report.spec.variant_title(cell.variant)} {place(report, cell)}{in_group(report, cell.group)}"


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
    family, _, rest = metric.removesuffix("_ms").rpartition("_")
    if METRICS[metric].kind != "latency" or family not in _LATENCIES:
        return wording.title(metric)
    return f"{'median' if rest == 'p50' else rest} {_LATENCIES[family]}"


def in_group(report: Report, group: str | None) -> str:
    return f" ({report.spec.group_title(group)})" if group else ""


def figure(cell: CellResult, metric: str) -> str:
    return quantity(cell.get(metric) or 0, metric)


def bare(value: float, metric: str) -> str:
    """Without its unit, where that of a figure beside it is sure to be the same."""
    return quantity(value, metric) if METRICS[metric].unit in ("ms", "") else amount(value, _digits(metric))


def _digits(metric: str) -> int:
    return 2 if metric == "user_tok_s" else 3


def quantity(value: float, metric: str) -> str:
    unit = METRICS[metric].unit
    if metric == "slo_attainment":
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
