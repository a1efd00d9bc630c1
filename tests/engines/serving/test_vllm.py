"""The real vLLM. Expected values are from arithmetic, or from counts of its own that the driver does not read."""

import re
from pathlib import Path
from statistics import fmean

import pytest

from benchproof import api
from tests.support.real_traffic import AGENT, STREAMED, TASK
from tests.support.serving import FIRST_LANE, VLLM
from tests.support.serving.measuring import (
    CHECKS,
    FORCED,
    TOOL_TEMPLATE,
    logs,
    measure,
    measure_and_interrupt,
    scores,
)
from tests.support.serving.reference import MODEL, copy_report, shrunk

pytestmark = [pytest.mark.serving, FIRST_LANE]

# 46,080 bytes hold a token's keys and values, so this is room for 640 tokens, less a block that vLLM keeps back.
OWN_ARGS = ["--kv-cache-memory-bytes", str(640 * 46_080), "--block-size", "32", "--enable-prompt-tokens-details"]
TOOLS = ["--tool-call-parser", "hermes", "--chat-template", TOOL_TEMPLATE]


@pytest.fixture(scope="module")
def server(launch):
    args = [*OWN_ARGS, *TOOLS, "--served-model-name", "alias", MODEL]
    with launch(VLLM | {"prefix_caching": True, "args": args}, CHECKS) as deployment:
        yield deployment


def test_latencies_tokens_and_the_queue_agree_with_its_histograms(workspace, server):
    got = measure(workspace, server, FORCED | {"output_tokens": 16, "concurrency": 4, "requests": 8})
    row, theirs = got.row, got.counted
    assert (row["completed"], row["input_tokens"], row["output_tokens"]) == (8, 8 * 16, 8 * 16)
    assert (theirs["vllm:prompt_tokens_total"], theirs["vllm:generation_tokens_total"]) == (8 * 16, 8 * 16)
    for ours, name in {"ttft_us": "time_to_first_token", "e2e_us": "e2e_request_latency"}.items():
        mean_s = fmean(getattr(request, ours) for request in got.requests) / 1e6
        assert mean_s == pytest.approx(theirs[f"vllm:{name}_seconds_sum"] / 8, rel=0.1)
    assert row["queue_depth"] == pytest.approx(
        theirs["vllm:request_queue_time_seconds_sum"] / row["duration_s"], abs=0.6
    )
    assert (row["queue_depth_max"], row["running_batch_max"], row["preemptions"]) == (2, 2, 0)
    assert 0 < row["kv_usage"] <= row["kv_usage_max"] < 0.5


def test_its_queue_prefill_and_decode_add_up_to_what_the_client_saw(workspace, server):
    row = measure(workspace, server, FORCED | {"output_tokens": 64, "concurrency": 3, "requests": 3}).row
    assert 0 < row["outside_engine_ms"] < 0.03 * row["e2e_mean_ms"]
    assert row["server_queue_ms"] > 0.15 * row["e2e_mean_ms"]  # the third request waits for a whole reply


def test_cache_hits_agree_with_those_in_its_replies(workspace, server):
    got = measure(workspace, server, FORCED | {"prefix_tokens": 96, "requests": 4})
    assert sum(request.cached_tokens or 0 for request in got.requests) == 3 * 96
    assert got.row["prefix_hit_rate"] == pytest.approx(3 * 96 / (4 * 112))


@pytest.mark.parametrize("kind", STREAMED)
def test_an_agents_call_and_its_result_reach_the_model_on_each_api(workspace, server, kind):
    workspace.write("task.jsonl", TASK)
    got = measure(workspace, server, AGENT | {"api": kind})
    first, second = got.requests
    assert (first.failure, second.failure, first.tool_calls) == (None, None, 1)
    assert got.row["input_tokens"] == got.counted["vllm:prompt_tokens_total"]
    assert got.row["output_tokens"] == got.counted["vllm:generation_tokens_total"]
    assert second.prompt_tokens > first.prompt_tokens + 50
    assert second.cached_tokens >= first.prompt_tokens - 32


def test_preemptions_are_counted_when_two_replies_outgrow_the_cache(workspace, server):
    got = measure(
        workspace, server, FORCED | {"input_tokens": 280, "output_tokens": 48, "concurrency": 2, "requests": 2}
    )
    assert got.row["preemptions"] == got.counted["vllm:num_preemptions_total"] >= 1
    assert got.row["output_tokens"] == 96


def test_special_tokens_past_the_end_of_a_reply_are_timed(workspace, server):
    only_the_end = {"extra_body": {"logit_bias": {"2": 100}}, "requests": 1}
    [request] = measure(workspace, server, FORCED | only_the_end).requests
    assert (request.failure, request.output_tokens, request.events) == (None, 8, 8)


def test_its_own_word_is_recorded_without_the_text_none(workspace, server):
    measure(workspace, server, FORCED | {"requests": 1})
    [launch] = workspace.runs()[0].manifest.launches
    assert (launch.engine_version, launch.engine_settings["prefix_caching"], launch.notes) == ("0.36.0", True, [])
    assert "None" not in launch.engine_settings.values()
    logged = int(re.search(r"KV cache size: ([\d,]+)", server.processes[0].log())[1].replace(",", ""))
    assert [f["value"] for f in workspace.export()["figures"] if f["metric"] == "kv_cache_tokens"] == [logged]
    assert 576 <= logged <= 640


def test_the_driver_adds_what_each_check_needs(workspace, server):
    checks, kl = scores(workspace, server)
    assert {name: row["total"] for name, row in checks.items()} == {"json": 1, "tools": 1, "retrieval": 1}
    assert kl == pytest.approx(0, abs=1e-3)


def test_the_mi350p_spec_runs_against_it(workspace, server):
    report, url = copy_report(workspace, "mi350p-sweep"), server.endpoints[0].address("")
    smaller = {"engine.model": MODEL, "engine.tokenizer": MODEL, "engine.url": url, "variants.factory.url": url}
    smaller |= {"engine.gpus": 0, "engine.devices": [], "engine.hardware": "CPU", "engine.revision": None}
    smaller |= shrunk(workspace, report) | {
        "workloads.sustained.duration_s": 2,
        "workloads.sustained.output_tokens": 256,
    }
    smaller |= {"workloads.prefill.input_tokens": [16, 64], "workloads.prefill.output_tokens": 1}
    done = api.run(report, overrides=smaller, quiet=True)
    assert (done.failures, done.stop_reason) == ([], None)
    cells = done.results.export["cells"]
    assert {(cell["variant"], cell["workload"].endswith("-bulk")) for cell in cells} == {
        ("interactive", False),
        ("factory", True),
    }
    assert all(cell["sustained_tok_s"] > 0 for cell in cells if cell["workload"] == "sustained")
    workspace.cli("build")


def test_a_failed_start_shows_the_engines_error_and_hides_the_home_folder(workspace):
    workspace.spec(engine=VLLM | {"max_model_len": 99_999}, workloads={"w": FORCED}, rounds=1)
    errors = workspace.cli("run", "r", expect=1).stderr
    assert "exited with code 1" in errors
    assert "max_model_len (99999) is greater than" in errors
    [log] = logs(workspace, workspace.runs()[0].manifest.launches[0])
    assert ("\x1b" in log, f"{Path.home()}/" in log) == (False, False)


def test_one_server_over_two_addresses_until_ctrl_c(workspace):
    """Each rank has half of the layers, so the rhyme needs both."""
    keys = {"nodes": 2, "hosts": ["127.0.0.1", "127.0.0.2"], "args": [*VLLM["args"], "--pipeline-parallel-size", "2"]}
    started, left = measure_and_interrupt(workspace, VLLM | keys)
    assert (started > 4, left) == (True, [])
    assert [request.text for request in workspace.rounds()[0].requests] == [" three four five six seven"] * 2
