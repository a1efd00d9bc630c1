"""Rules on the hardware's ceiling: figures that lie above it, what it rests on, and why there is none."""

from collections.abc import Iterator

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.rules.rule import Need, gather, in_some_cell, rule
from benchproof.metrics.ceiling import BEST_MFU, NORMAL_MBU
from benchproof.record.types import Roofline
from benchproof.text import wording

# Peaks are rounded, clocks boost above them, counts may be estimates, and an engine can skip most of the last layer.
SLACK = 1.1
# The weights of a model this small can stay in a device's cache, which is several times as fast as its memory.
CACHE_BYTES, CACHE_SPEED_UP = 256 * 2**20, 5


def _results(cell: CellResult) -> list[Result]:
    return cell.timed or cell.results


def _roofline(cell: CellResult) -> Roofline | None:
    launches = (result.launch for result in reversed(cell.results))
    return next((launch.roofline for launch in launches if launch and launch.roofline), None)


_HAS_CEILING: Need = in_some_cell(
    "no ceiling is known", lambda cell: any(r.reduced.utilisation for r in _results(cell))
)


@rule(
    "above-ceiling",
    "grave",
    "Faster than the hardware allows",
    "Look for a cache that answers, for speculation or quantisation that the spec doesn't give, and for wrong token "
    "counts. Check `gpus`, `model_config` and `gpu_peak`.",
    needs=(_HAS_CEILING,),
)
def above_ceiling(experiment: Experiment) -> Iterator[Issue]:
    """A round would have needed over 1.1 times the hardware's peak memory bandwidth or peak FLOPS. Weights under 256
    MiB can stay in a processor's cache, so they are allowed 5 times the bandwidth."""
    for cell in experiment.cells:
        if excesses := [excess for result in _results(cell) for excess in _excesses(result)]:
            share, work, peak = max(excesses)
            text = (
                f"{cell.cell}: {work} would need {wording.rounded(share, 2)} times the hardware's peak {peak}. "
                "Something was cached, the tokens were miscounted, or the set-up is not as described."
            )
            yield Issue(text, (cell.cell,))


def _step_bytes(roofline: Roofline) -> float:
    """The weights that a step reads for one token."""
    assert roofline.shape is not None
    return roofline.weight_bytes + roofline.shape.experts_per_token * roofline.expert_bytes


def _excesses(result: Result) -> Iterator[tuple[float, str, str]]:
    found, roofline = result.reduced.utilisation, result.launch and result.launch.roofline
    if not found or not roofline or not roofline.shape:
        return
    fits_cache = _step_bytes(roofline) <= CACHE_BYTES * max(1, roofline.devices / roofline.replicas)
    if found.mbu and found.mbu > (CACHE_SPEED_UP if fits_cache else SLACK):
        yield found.mbu, "its decoding", "memory bandwidth"
    for share, work in ((found.prefill_mfu, "its first tokens"), (found.mfu, "its tokens")):
        if share and share > SLACK:
            yield share, work, "FLOPS"


@rule(
    "ceiling-basis",
    "note",
    "MBU and MFU are shares of peaks that no engine reaches",
    "Give `gpu_peak`, if these are not your hardware's peaks.",
    needs=(_HAS_CEILING,),
    is_footnote=True,
)
def ceiling_basis(experiment: Experiment) -> Iterator[Issue]:
    """An MBU or an MFU is shown. The entry says what share is normal, and gives the model's size and the peaks."""
    cells = [cell for cell in experiment.cells if any(result.reduced.utilisation for result in _results(cell))]
    if not cells:
        return
    normal, best = (f"{low * 100:.0f} to {high:.0%}" for low, high in (NORMAL_MBU, BEST_MFU))
    text = (
        f"Good decoding reaches an MBU of {normal}. The best matrix product reaches an MFU of {best}, and decoding "
        "far less, as it waits for memory."
    )
    yield Issue(text, tuple(cell.cell for cell in cells))
    bases = ((_basis(experiment, cell, roofline), cell.cell) for cell in cells if (roofline := _roofline(cell)))
    yield from gather(bases)
    for variant in dict.fromkeys(cell.cell.variant for cell in cells):
        own = (result for cell in cells if cell.cell.variant == variant for result in _results(cell))
        shares = [(u.evenly_routed_mbu, u.mbu) for r in own if (u := r.reduced.utilisation) and u.evenly_routed_mbu]
        even, floor = max(shares, default=(0, 0))
        if floor and even > SLACK * floor:
            yield Issue(
                f"The MBU of {experiment.spec.variant_title(variant)} is a floor: it counts only one token's experts "
                f"in a step. With even routing, a round's {floor:.0%} would be {even:.0%}."
            )


def _basis(experiment: Experiment, cell: CellResult, roofline: Roofline) -> str:
    assert roofline.shape is not None
    shape = roofline.shape
    parameters = wording.rounded((shape.active_parameters + shape.head_parameters) / 1e9)
    step_gb = _step_bytes(roofline) / 1e9
    size = f", in {wording.rounded(step_gb, 4)} GB" if step_gb else ""
    units = ((roofline.bandwidth_gb_s, "GB/s"), (roofline.tflops, "TFLOPS"))
    peaks = " and ".join(f"{peak:,g} {unit}" for peak, unit in units if peak)
    return (
        f"For {experiment.spec.variant_title(cell.cell.variant)}, a token uses {parameters} billion parameters{size}, "
        f"on {wording.count(roofline.devices, 'device')} of {peaks}. The peaks are from {roofline.peak_source}."
    )


@rule(
    "no-ceiling",
    "note",
    "The hardware's ceiling is not known",
    "Give `model_config` and `gpu_peak`, where those are what is lacking.",
    needs=(in_some_cell("no ceiling was looked for", _roofline),),
    is_footnote=True,
)
def no_ceiling(experiment: Experiment) -> Iterator[Issue]:
    """A variant ran on GPUs, or has `model_config` or `gpu_peak`, but its ceiling can't be calculated. The entry says
    why."""
    lacks = ((cell, lack) for cell in experiment.cells if cell.setup.has_tokens for lack in _lacks(cell))
    yield from gather((f"{experiment.spec.variant_title(c.cell.variant)} has {lack}.", c.cell) for c, lack in lacks)


def _lacks(cell: CellResult) -> Iterator[str]:
    if (roofline := _roofline(cell)) is None:
        return
    found = [result.reduced.utilisation for result in _results(cell) if result.reduced.utilisation]
    if roofline.why_none or not found:
        yield f"no ceiling, as {roofline.why_none or 'its results lack the lengths or the speed of the requests'}"
        return
    if roofline.why_no_mbu or not roofline.bandwidth_gb_s:
        yield f"no MBU, as {roofline.why_no_mbu or '`gpu_peak` gives no bandwidth'}"
    elif not any(one.mbu for one in found) and cell.setup.output_tokens != 1:
        is_speculative = roofline.speculates or "spec_accept_rate" in cell.values
        why = "the tokens in a speculative step are not known" if is_speculative else "its decoding was not timed"
        yield f"no MBU, as {why}"
    if not roofline.tflops:
        yield "no MFU, as the peak FLOPS in its precision are not known"
