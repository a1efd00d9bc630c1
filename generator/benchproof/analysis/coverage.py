"""Which cells, figures and checks a claim is about."""

from benchproof.analysis.experiment import Experiment
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Check
from benchproof.spec.model import Spec
from benchproof.spec.page import Claim
from benchproof.spec.slo import SEARCHED

_PLACE = ("group", "workload", "concurrency", "rate", "length", "depth")


def covers(spec: Spec, claim: Claim, cell: Cell) -> bool:
    if claim.part and cell.workload in spec.workloads and not spec.workloads[cell.workload].may_have_part(claim.part):
        return False
    is_there = all(getattr(claim, key) in (None, getattr(cell, key)) for key in _PLACE)
    return is_there and covers_variant(spec, claim, cell.variant)


def covers_variant(spec: Spec, claim: Claim, variant: str) -> bool:
    """A claim on every variant leaves out the previous run, which was judged in its day."""
    return claim.variant == variant if claim.variant else variant not in spec.following_variants


def covers_check(spec: Spec, claim: Claim, check: Check) -> bool:
    place = Cell(group=check.group, variant=check.variant, workload="")
    return (claim.label is None or claim.label in check.labels) and covers(spec, claim, place)


def is_about_cells(experiment: Experiment, claim: Claim) -> bool:
    is_of_variants = METRICS[claim.metric].kind in ("quality", "capacity") and claim.metric not in SEARCHED
    return not claim.label and (not is_of_variants or any(claim.metric in cell.values for cell in experiment.cells))
