"""Places and figures as a conclusion words them, for a reader who has never seen the tool."""

from collections.abc import Iterable

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.text import wording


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
    return f"{where} on {cell.workload}".strip() if len(report.sweeps) > 1 or not where else where


def places(report: Report, cells: Iterable[Cell]) -> str:
    """Workload by workload."""
    by_workload: dict[tuple[str | None, str], dict[str, None]] = {}
    for cell in cells:
        by_workload.setdefault((cell.group, cell.workload), {})[load(report, cell)] = None
    parts = []
    for sweep, loads in by_workload.items():
        every = len(loads) == len({cell.cell.point for cell in report.sweeps[sweep]}) > 1
        where = "at every load" if every else wording.listing(loads, 3)
        parts.append(f"{where} on {sweep[1]}".strip() if len(report.sweeps) > 1 or not where else where)
    return wording.listing(parts)


def in_group(report: Report, group: str | None) -> str:
    return f" ({report.spec.group_title(group)})" if group else ""


def figure(cell: CellResult, metric: str) -> str:
    value, unit = cell.get(metric) or 0, METRICS[metric].unit
    if metric == "slo_attainment":
        return wording.share(value)
    digits = 2 if metric == "user_tok_s" else 3
    return (
        wording.duration(value)
        if unit == "ms"
        else f"{amount(value, digits)} {unit.replace('tok/', 'tokens/')}".strip()
    )


def amount(value: float, digits: int = 3) -> str:
    text = wording.rounded(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text else text


def amounts(values: Iterable[float], digits: int = 3) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(amount(end, digits) for end in (ordered[0], ordered[-1])))
