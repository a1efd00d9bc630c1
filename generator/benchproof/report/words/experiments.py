"""The one experiment that would test a bottleneck: what to expect of it, and the command to paste."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from benchproof.analysis.conclusions.bottlenecks import Bottleneck
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.spec.workload import Workload

_WITH_SHORTER_REQUESTS = {
    "kv-cache": "fewer requests should wait or be preempted. If so, give the KV cache more memory",
    "prefill": "{gain} should rise",
    "bandwidth": "the time per token should fall if the KV cache takes the bandwidth, and stay if the weights do",
}
_SLOT_FLAGS = {"vllm": "--max-num-seqs", "sglang": "--max-running-requests", "llama.cpp": "--parallel"}


class Trial(NamedTuple):
    expected: str
    command: str | None = None  # None if no key of the spec can do it


def trial_of(experiment: Experiment, conclusion: Bottleneck) -> Trial | None:
    """None for what this spec does not measure, and where there is no guess to test."""
    cell, spec, bound_by = conclusion.past, experiment.spec, conclusion.bound_by
    workload = spec.workloads.get(cell.cell.workload)
    if not cell.setup.is_measured or workload is None or conclusion.variant not in spec.measured_variants:
        return None
    gain = "the capacity" if conclusion.ended_by else "throughput"

    def setting(**keys: object) -> str:
        settings = (f"workloads.{cell.cell.workload}.{key}={value}" for key, value in keys.items())
        return _command(experiment, cell, *settings)

    if bound_by == "slots":
        return _of_slots(experiment, conclusion, gain)
    if bound_by == "power":
        return Trial(f"With a higher power cap on the GPUs, {gain} should rise.")
    if bound_by == "client":
        workers = 2 * max(result.header.worker_count for result in cell.rounds)
        return Trial(f"With twice the client's processes, {gain} should rise.", setting(workers=workers))
    if bound_by == "unknown" and conclusion.outside_ms:
        return Trial(f"At the engine's own address, {gain} should be higher.")
    if bound_by == "unknown":
        return None if conclusion.knee or conclusion.ended_by else _of_heavier_loads(cell, workload, setting)
    return _of_other_lengths(conclusion, workload, gain, setting)


def _of_other_lengths(conclusion: Bottleneck, workload: Workload, gain: str, setting: Callable[..., str]) -> Trial:
    cell, bound_by = conclusion.past, conclusion.bound_by
    expected = _WITH_SHORTER_REQUESTS[bound_by].format(gain=gain)
    if halved := _halved_prompts(cell, workload):
        return Trial(f"With prompts of half the length, {expected}.", setting(**halved))
    if not isinstance(reply := workload.reply_tokens, int) or not reply or workload.mix or workload.trace:
        return Trial(f"With shorter prompts, {expected}.")
    if bound_by == "prefill":
        return Trial("With replies of twice the length, tokens a second should rise.", setting(output_tokens=2 * reply))
    return Trial(f"With replies of half the length, {expected}.", setting(output_tokens=max(1, reply // 2)))


def _halved_prompts(cell: CellResult, workload: Workload) -> dict[str, int]:
    """Empty if the spec does not give their length."""
    lengths = {
        "input_tokens": cell.cell.length or workload.input_tokens,
        "prefix_tokens": workload.prefix_tokens,
        "depth": cell.cell.depth or workload.depth,
    }
    halved = {key: max(1, tokens // 2) for key, tokens in lengths.items() if isinstance(tokens, int) and tokens}
    return halved if "input_tokens" in halved else {}


def _of_heavier_loads(cell: CellResult, workload: Workload, setting: Callable[..., str]) -> Trial:
    """A given number of requests would be too few for more streams, so it goes back to the default."""
    loads = f"[{', '.join(f'{cell.load * factor:.10g}' for factor in (1, 2, 4))}]"
    keys = {"rate" if cell.cell.rate else "concurrency": loads} | ({"requests": "null"} if workload.requests else {})
    return Trial("Heavier loads should find its limit.", setting(**keys))


def _of_slots(experiment: Experiment, conclusion: Bottleneck, gain: str) -> Trial:
    cell = conclusion.past
    path = experiment.file.engine_path(conclusion.variant, ("max_num_seqs",))
    doubled = 2 * round(conclusion.slots or cell.get("running_batch_max") or 0) // cell.setup.replicas
    rivals = (other for other in experiment.sweeps[cell.sweep] if other.cell.point == cell.cell.point)
    if tried := next((other for other in rivals if other.settings == cell.settings | {"max_num_seqs": doubled}), None):
        name = experiment.spec.variant_title(tried.cell.variant)
        return Trial(f"To test that, compare it with {name}, which has twice the slots.")
    is_launched = cell.launch is not None and cell.launch.mode == "launched"
    if is_launched and doubled and "matrix" not in path[2:] and not cell.setup.is_disaggregated:
        keys = path if path[-1] == "max_num_seqs" else (*path, "max_num_seqs")
        command = _command(experiment, cell, f"{'.'.join(map(str, keys))}={doubled}")
        return Trial(f"With twice the slots, {gain} should rise.", command)
    flag = _SLOT_FLAGS.get(str(cell.settings.get("driver")))
    how = f" ({flag} {doubled})" if flag and doubled else ""
    return Trial(f"Start the server with twice the slots{how}, and {gain} should rise.")


def _command(experiment: Experiment, cell: CellResult, *settings: str) -> str:
    """It keeps the other settings that the cell's run was given, so that only one thing changes."""
    by_key = {setting.partition("=")[0]: setting for setting in (*cell.results[-1].run.manifest.overrides, *settings)}
    options = (word for setting in by_key.values() for word in ("--set", setting))
    return shlex.join(["benchproof", "run", experiment.file.report, *options])
