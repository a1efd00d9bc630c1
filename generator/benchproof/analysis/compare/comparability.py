"""The issues that leave two cells with no ratio. Each one's text completes "There is no ratio, as ..."."""

import math
from collections.abc import Mapping, Sequence

from benchproof.analysis.compare.failures import failed_alike
from benchproof.analysis.compare.pairs import Pair
from benchproof.analysis.compare.setups import workload_differences
from benchproof.analysis.compare.work_done import shortfall
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult, failed_of_sent
from benchproof.spec.model import Spec
from benchproof.text import wording

BAD_REQUESTS = ("failed-requests", "short-outputs", "long-outputs")
_LIKE_LENGTHS = 0.01
_DISOWNED = Issue("the author says that these speeds must not be compared", code="unrepresentative")


def pair_obstacle(spec: Spec, pair: Pair) -> Issue | None:
    """What rules out comparing the two cells in any metric."""
    if any(side.setup.unrepresentative for side in pair.sides):
        return _DISOWNED
    names = {side: spec.variant_title(side.cell.variant) for side in pair.sides}
    spoilt = None if failed_alike(*pair.sides) else bad_requests(spec, names)
    return spoilt or _unlike_work(spec, pair)


def mix_obstacle(spec: Spec, mixed: CellResult, part: str, alone: CellResult) -> Issue | None:
    spoilt = bad_requests(spec, {mixed: "the mix"}) or bad_requests(spec, {alone: f"{part} alone"})
    return spoilt or (_DISOWNED if mixed.setup.unrepresentative else None)


def metric_obstacle(pair: Pair, metric: str) -> Issue | None:
    values = [round_values[metric] for round_values in pair.all_values if metric in round_values]
    if len({value.definition for value in values}) > 1:
        return Issue("the metric is defined differently", code="mixed-definitions")
    return Issue("a value is zero", code="zero-value") if any(value.value <= 0 for value in values) else None


def bad_requests(spec: Spec, names: Mapping[CellResult, str]) -> Issue | None:
    """The failed, short and long requests of these cells, if any cell has more than is tolerated."""
    spoilt = [cell for cell in names if cell.is_spoilt(spec.tolerance_pct)]
    if not spoilt:
        return None
    code = "failed-requests" if spoilt[0].failures else "short-outputs" if spoilt[0].short else "long-outputs"
    return Issue("; ".join(f"{names[cell]} has {count_bad_requests([cell])}" for cell in spoilt), code=code)


def count_bad_requests(cells: Sequence[CellResult]) -> str:
    """`2 failed and 1 short requests`."""
    counts = {
        "failed": failed_of_sent(cells)[0],
        "short": sum(cell.short for cell in cells),
        "long": sum(cell.long for cell in cells),
    }
    kinds = " and ".join(f"{wording.number(count)} {kind}" for kind, count in counts.items() if count)
    return f"{kinds} {'request' if sum(counts.values()) == 1 else 'requests'}"


def has_only_failures(spec: Spec, pair: Pair) -> bool:
    """True if failed requests are all that stands in the way of comparing the pair."""
    if any(side.short or side.long or side.setup.unrepresentative for side in pair.sides):
        return False
    return any(side.failures for side in pair.sides) and _unlike_work(spec, pair) is None


def _unlike_work(spec: Spec, pair: Pair) -> Issue | None:
    for side in pair.sides:
        if any(result.died and not result.reduced.failures for result in side.timed):
            return Issue(f"an engine of {spec.variant_title(side.cell.variant)} died in a round", code="incomplete-run")
    if any(side.unbracketed for side in pair.sides):
        return Issue("a search did not bracket the capacity", code="capacity-not-bracketed")
    if pair.prompts_differ:
        return Issue("the prompts differ", code="prompts-differ")
    if issue := shortfall(spec, pair.candidate, pair.baseline) or shortfall(spec, pair.baseline, pair.candidate):
        return issue
    if keys := workload_differences(pair.candidate.results[-1], pair.baseline.results[-1]):
        return Issue(f"the workloads differ in {wording.listing(keys)}", code="undeclared-difference")
    return Issue("the workloads are not known to be the same", code="other-reports") if _is_unknown(pair) else None


def _is_unknown(pair: Pair) -> bool:
    """True if the two come from different reports, and an import's lengths are neither stated nor seen to agree."""
    latest = [side.results[-1] for side in pair.sides]
    origins = {(result.run.lender, result.header.cell.workload) for result in latest}
    are_stated = (
        result.run.measured
        or ("output_tokens" in result.workload and (result.header.cell.length or "input_tokens" in result.workload))
        for result in latest
    )
    return len(origins) > 1 and not all(are_stated) and not _have_like_lengths(pair)


def _have_like_lengths(pair: Pair) -> bool:
    """True if both sides counted their tokens, and the mean request is as long on each, in and out."""
    for count in ("input_tokens", "output_tokens"):
        ours, theirs = ((side.get(count) or 0) / (side.get("completed") or math.inf) for side in pair.sides)
        if not ours or not math.isclose(ours, theirs, rel_tol=_LIKE_LENGTHS):
            return False
    return True
