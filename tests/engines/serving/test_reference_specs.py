"""The two reference specs that launch vLLM, from end to end. Only the model, the sizes, the hardware and what depends
on those are overridden."""

import re

import pytest

from benchproof import api
from tests.support.serving import FIRST_LANE, SECOND_LANE, VLLM, VLLM_SPECULATING
from tests.support.serving.measuring import RHYME, TOOL_TEMPLATE, logs
from tests.support.serving.reference import copy_report, shrunk

pytestmark = pytest.mark.reference

ON_A_CPU = {f"engine.{key}": value for key, value in VLLM.items() if key != "driver"} | {
    "engine.revision": None,
    "engine.hardware": "CPU",
    "engine.tensor_parallel": 1,
    "engine.max_num_batched_tokens": 512,
}


@FIRST_LANE
def test_the_h20_spec(workspace):
    report = copy_report(workspace, "h20-032-vs-033")
    images = {f"variants.{name}.{key}": None for name in ("v032", "v033") for key in ("image", "version")}
    done = api.run(report, overrides=ON_A_CPU | images | shrunk(workspace, report), quiet=True)
    assert (done.failures, done.stop_reason) == ([], None)
    rows = done.results.export["rounds"]
    assert [(row["completed"], row["output_tokens"]) for row in rows] == [(2, 8)] * 10
    assert [launch.engine_settings["prefix_caching"] for launch in workspace.runs(report)[-1].manifest.launches] == [
        False
    ] * 2
    workspace.cli("build")


@SECOND_LANE
def test_the_h200_spec_with_its_replicas_speculation_and_checks(workspace):
    report = copy_report(workspace, "h200-layouts")
    workspace.write("rhyme.jsonl", RHYME)
    args = [*VLLM["args"], "--tool-call-parser", "hermes", "--chat-template", TOOL_TEMPLATE]
    overrides = ON_A_CPU | shrunk(workspace, report) | {"engine.image": None, "engine.args": args}
    overrides |= {"workloads.chat.dataset": "rhyme.jsonl", "workloads.chat.api": "completions"}
    overrides |= {"workloads.chat.temperature": 0, "workloads.chat.output_tokens": 10, "workloads.chat.warmup": 0}
    overrides |= {f"checks.{name}": {"cases": 1, "max_tokens": 2} for name in ("json", "tools")}
    overrides |= {"checks.retrieval": {"lengths": [96], "depths_pct": [50], "max_tokens": 2}}
    for name in ("tp4-dspark", "tp8-fp8-dspark"):
        overrides |= {f"variants.{name}.{key}": value for key, value in VLLM_SPECULATING.items()}
    smaller = {"model": VLLM["model"], "revision": None, "tensor_parallel": 1, "max_num_seqs": 2}
    overrides |= {f"variants.tp8-fp8-dspark.{key}": value for key, value in smaller.items()}

    done = api.run(report, overrides=overrides, quiet=True)
    assert (done.failures, done.stop_reason) == ([], None)
    export, launches = done.results.export, {one.variant: one for one in workspace.runs(report)[-1].manifest.launches}
    assert [row["total"] for row in export["checks"]] == [1] * 12
    rows = {(row["variant"], row["workload"]): row for row in export["rounds"]}
    assert rows["tp4", "chat"]["spec_accept_rate"] is None
    # The reply copies the prompt, so every draft of three is right.
    assert (rows["tp4-dspark", "chat"]["spec_accept_rate"], rows["tp4-dspark", "chat"]["spec_accept_len"]) == (1, 4)
    sent = [r.replica for one in workspace.rounds(report) if one.cell.variant == "tp4x2" for r in one.requests]
    served = [len(re.findall("POST /v1/completions", log)) for log in logs(workspace, launches["tp4x2"], report)]
    assert (sorted(sent), served) == ([0, 0, 1, 1], [3, 3])  # with the warm-up of `random`
    workspace.cli("build")
