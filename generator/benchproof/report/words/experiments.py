"""The one experiment that would test a bottleneck: what to expect of it, and the command to paste."""

import shlex
from typing import NamedTuple

from benchproof.analysis.conclusions.bottlenecks import Bottleneck
from benchproof.analysis.experiment import Experiment
from benchproof.spec.workload import Workload

_IF_THE_CACHE_IS_READ = "should fall if reading the KV cache takes the bandwidth, and stay if reading the weights does"
_WITH_SHORTER_PROMPTS = {
    "kv-cache": "With prompts of half the length, more requests should fit, and fewer should wait.",
    "prefill": "With prompts of half the length, throughput should rise by a third or more.",
    "bandwidth": f"With prompts of half the length, the time per token {_IF_THE_CACHE_IS_READ}.",
}
_WITH_OTHER_REPLIES = {
    "kv-cache": (0.5, "With replies of half the length, more requests should fit, and fewer should wait."),
    "prefill": (2.0, "With replies of twice the length, tokens a second should rise by a third or more."),
    "bandwidth": (0.5, f"With replies of half the length, the time per token {_IF_THE_CACHE_IS_READ}."),
}


class Trial(NamedTuple):
    expected: str
    command: str | None = None  # None if no key of the spec can do it


def trial_of(experiment: Experiment, conclusion: Bottleneck) -> Trial | None:
    """None for what this spec does not measure, and where there is no guess to test."""
    cell, spec, bound_by = conclusion.past, experiment.spec, conclusion.bound_by
    workload = spec.workloads.get(cell.cell.workload)
    if not cell.setup.is_measured or workload is None or conclusion.variant not in spec.measured_variants:
        return None

    def setting(key: str, value: object) -> str:
        return _command(experiment, f"workloads.{cell.cell.workload}.{key}={value}")

    if bound_by == "slots":
        return _of_slots(experiment, conclusion)
    if bound_by == "power":
        return Trial("With a higher power cap on the GPUs, throughput should rise.")
    if bound_by == "client":
        workers = 2 * (workload.workers or spec.workers)
        return Trial("With twice the client's processes, throughput should rise.", setting("workers", workers))
    if bound_by == "unknown":
        if conclusion.knee or conclusion.ended_by or not _takes_any_load(workload):
            return None
        loads = ", ".join(f"{cell.load * factor:.10g}" for factor in (1, 2, 4))
        return Trial(
            "Heavier loads should find it.", setting("rate" if cell.cell.rate else "concurrency", f"[{loads}]")
        )
    if isinstance(tokens := cell.cell.length or workload.input_tokens, int):
        return Trial(_WITH_SHORTER_PROMPTS[bound_by], setting("input_tokens", max(1, tokens // 2)))
    if isinstance(reply := workload.reply_tokens, int) and reply and not workload.mix and not workload.trace:
        factor, expected = _WITH_OTHER_REPLIES[bound_by]
        return Trial(expected, setting("output_tokens", max(1, round(reply * factor))))
    return None


def _of_slots(experiment: Experiment, conclusion: Bottleneck) -> Trial:
    cell, name = conclusion.past, conclusion.variant
    path = experiment.file.engine_path(name, ("max_num_seqs",))
    is_launched = cell.launch is not None and cell.launch.mode == "launched"
    if not is_launched or not conclusion.slots or "matrix" in path[2:] or cell.setup.is_disaggregated:
        return Trial("Start the server with twice the slots, and throughput should rise.")
    keys = path if path[-1] == "max_num_seqs" else (*path, "max_num_seqs")
    setting = f"{'.'.join(map(str, keys))}={2 * conclusion.slots // cell.setup.replicas}"
    return Trial("With twice the slots, throughput should rise.", _command(experiment, setting))


def _takes_any_load(workload: Workload) -> bool:
    """A given number of requests would be too few for more streams."""
    return workload.requests is None


def _command(experiment: Experiment, setting: str) -> str:
    return shlex.join(["benchproof", "run", experiment.file.report, "--set", setting])
