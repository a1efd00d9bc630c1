"""What limits a set-up, in words."""

from benchproof.analysis.conclusions.bottlenecks import Bottleneck
from benchproof.analysis.experiment import Experiment
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Said
from benchproof.text import wording

_LIMITS = {
    "ttft_ms": "the first token came too late for {slo}",
    "first_answer_ms": "the first answer came too late for {slo}",
    "tpot_ms": "the time per token was too long for {slo}",
    "e2e_ms": "a reply took too long for {slo}",
    "failures": "too many requests failed",
}


def bottleneck(experiment: Experiment, conclusion: Bottleneck) -> Said:
    cell = conclusion.sweep[0]
    who = phrases.variant(experiment, cell) if len(experiment.variants) > 1 else "the server"
    on = f" on {phrases.workloads(experiment, [cell])}" if len({c.work for c in experiment.cells}) > 1 else ""
    subject = f"What limits {who}{on}{phrases.in_group(experiment, cell.cell.group)}"
    return Said(subject, wording.lowered(_where(experiment, conclusion)), more=[_what(experiment, conclusion)])


def _where(experiment: Experiment, conclusion: Bottleneck) -> str:
    cell = conclusion.knee or conclusion.sweep[-1]
    figure = phrases.figure(cell, conclusion.metric)
    if conclusion.ended_by:
        return f"Above {figure}, {_LIMITS[conclusion.ended_by].format(slo=phrases.slo(cell))}."
    if conclusion.knee is None:
        return f"Nothing yet. Its throughput still grew, up to {figure} {_load(experiment, conclusion)}."
    if conclusion.knee is conclusion.past:
        return f"Its throughput grows more slowly than the load, and is {figure} {_load(experiment, conclusion)}."
    if conclusion.knee is conclusion.sweep[0]:
        return f"More load adds little to its {figure} {phrases.load(experiment, cell.cell)}."
    return f"Its throughput levels off {phrases.load(experiment, cell.cell)}, at {figure}."


def _load(experiment: Experiment, conclusion: Bottleneck) -> str:
    return phrases.load(experiment, conclusion.past.cell)


def _what(experiment: Experiment, conclusion: Bottleneck) -> str | None:
    if conclusion.bound_by == "unknown" and not conclusion.outside_ms:
        return "Nothing that was measured tells why." if conclusion.knee or conclusion.ended_by else None
    is_there = conclusion.ended_by or conclusion.knee is conclusion.past
    there = "There" if is_there else wording.capitalised(_load(experiment, conclusion))
    return f"{there}, {_signs(conclusion)}."


def _signs(conclusion: Bottleneck) -> str:
    past = conclusion.past
    match conclusion.bound_by:
        case "slots" if conclusion.is_from_client:
            return "the first token comes later and the rest at the same pace, so requests seem to wait for a slot"
        case "slots":
            slots = {None: "a slot", 1: "its only slot"}.get(conclusion.slots) or f"its {conclusion.slots:,} slots"
            queue_ms = past.get("server_queue_ms")
            text = f"requests wait {f'{wording.duration(queue_ms)} on average ' if queue_ms else ''}for {slots}"
            most = None if conclusion.slots else past.get("running_batch_max")
            return f"{text}, as it serves no more than {most:,.0f} at once" if most else text
        case "kv-cache":
            signs = []
            if used := past.get("kv_usage_max"):
                signs.append(f"up to {wording.share(used)} of it is in use")
            if lost := past.get("preemptions"):
                signs.append(f"a round has {wording.count(max(1, round(lost)), 'preemption')}")
            return f"the KV cache has no room for more requests: {', and '.join(signs)}"
        case "prefill":
            share = conclusion.prefill_share or 0
            return f"prefill takes {f'about {share:.0%}' if share < 0.95 else 'nearly all'} of the server's time"
        case "bandwidth":
            used_share = wording.share(past.get("mbu") or 0)
            return f"it uses {used_share} of the memory's bandwidth, which is about as much as engines reach"
        case "unknown":
            waited = wording.duration(conclusion.outside_ms)
            return f"a request spends {waited} longer outside the engine, so the limit may be a gateway's"
        case "power":
            return f"the GPUs are at their power cap {wording.share(past.get('power_capped_share') or 0)} of the time"
    return "the client's core is full, so the server's own limit is not known"
