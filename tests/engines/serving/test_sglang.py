"""The real SGLang and sglang-router. Expected values are from arithmetic, or from counts that the driver leaves."""

from statistics import fmean

import pytest

from tests.support.serving import ROUTER, SECOND_LANE, SGLANG
from tests.support.serving.measuring import (
    CHECKS,
    COPYING,
    FORCED,
    TOOL_TEMPLATE,
    attached,
    logs,
    measure,
    measure_and_interrupt,
    scores,
)

pytestmark = [pytest.mark.serving, SECOND_LANE]

ARGS = [*SGLANG["args"], "--enable-cache-report"]
IN_TURN = {"executable": str(ROUTER), "args": ["--policy", "round_robin"]}


class TestTwoReplicasBehindARouter:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, launch):
        args = [*ARGS, "--tool-call-parser", "qwen", "--chat-template", TOOL_TEMPLATE, "--max-total-tokens", "600"]
        with launch(SGLANG | {"args": args, "replicas": 2, "router": IN_TURN}, CHECKS) as deployment:
            yield deployment

    def test_latencies_and_tokens_agree_with_its_histograms_and_the_queue_with_arithmetic(self, workspace, server):
        got = measure(workspace, server, FORCED | {"concurrency": 6, "requests": 12})
        row, theirs = got.row, got.counted
        assert (row["completed"], row["input_tokens"], row["output_tokens"]) == (12, 12 * 16, 12 * 8)
        assert (theirs["sglang:prompt_tokens_total"], theirs["sglang:generation_tokens_total"]) == (12 * 16, 12 * 8)
        for ours, name in {"ttft_us": "time_to_first_token", "e2e_us": "e2e_request_latency"}.items():
            mean_s = fmean(getattr(request, ours) for request in got.requests) / 1e6
            assert mean_s == pytest.approx(theirs[f"sglang:{name}_seconds_sum"] / 12, rel=0.1)
        # Six pairs run one after another, while 4, 4, 4, 4, 2 and 0 requests wait.
        assert row["queue_depth"] == pytest.approx(3, abs=0.6)
        assert (row["queue_depth_max"], row["preemptions"]) == (None, 0)
        assert row["running_batch"] == pytest.approx(2, abs=0.2)
        assert 0 < row["kv_usage_max"] < 0.5

    def test_its_queue_prefill_and_decode_add_up_to_what_the_client_saw(self, workspace, server):
        row = measure(workspace, server, FORCED | {"output_tokens": 64, "concurrency": 3, "requests": 3}).row
        assert abs(row["outside_engine_ms"]) < 0.03 * row["e2e_mean_ms"]
        assert row["server_queue_ms"] > 0.15 * row["e2e_mean_ms"]  # the third request waits for a whole reply

    def test_cache_hits_agree_with_those_in_its_replies(self, workspace, server):
        got = measure(workspace, server, FORCED | {"prefix_tokens": 96, "requests": 4})
        cached = sum(request.cached_tokens or 0 for request in got.requests)
        assert cached >= 3 * 96
        assert got.row["prefix_hit_rate"] == pytest.approx(cached / (4 * 112))

    def test_special_tokens_past_the_end_of_a_reply_are_timed(self, workspace, server):
        only_the_end = {"extra_body": {"logit_bias": {"2": 100}}, "requests": 1}
        [request] = measure(workspace, server, FORCED | only_the_end).requests
        assert (request.failure, request.output_tokens, request.events) == (None, 8, 8)

    def test_the_router_shares_the_load_and_telemetry_comes_from_each_replica(self, workspace, server):
        before = [process.log().count("POST /v1/completions") for process, _ in server.servers]
        through = {"url": server.endpoints[0].address(""), "metrics_urls": [e.address("") for _, e in server.servers]}
        workloads = {"w": FORCED | {"concurrency": 2, "requests": 4}}
        workspace.spec(engine=attached(server) | through, workloads=workloads, rounds=1)
        workspace.cli("run", "r")
        assert [process.log().count("POST /v1/completions") - 2 for process, _ in server.servers] == before
        assert [f.samples for f in workspace.rounds()[0].figures if f.metric == "prefix_hit_rate"] == [4 * 16]
        report = workspace.export()
        assert (report["rounds"][0]["output_tokens"], report["figures"][0]["value"]) == (4 * 8, 2 * 600)

    def test_every_check_is_scored_and_its_own_word_is_recorded(self, workspace, server):
        checks, kl = scores(workspace, server)
        assert {name: row["total"] for name, row in checks.items()} == {"json": 1, "tools": 1, "retrieval": 1}
        assert kl == pytest.approx(0, abs=1e-3)
        [launch] = workspace.runs()[0].manifest.launches
        assert (launch.engine_version, launch.engine_settings["max_num_seqs"], launch.notes) == ("1.0.1", 2, [])
        assert [f["value"] for f in workspace.export()["figures"] if f["metric"] == "kv_cache_tokens"] == [600]


class TestSpeculating:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, launch):
        keys = {
            "args": [*ARGS, "--speculative-ngram-max-bfs-breadth", "1"],
            "speculative": {"method": "ngram", "tokens": 3},
        }
        with launch(SGLANG | keys, ["tools"]) as deployment:
            yield deployment

    def test_acceptance_agrees_with_its_counts_of_steps_and_tokens(self, workspace, server):
        got = measure(workspace, server, COPYING | {"requests": 3})
        steps, tokens = got.counted["sglang:spec_verify_calls_total"], got.counted["sglang:realtime_tokens_total"]
        decoded = tokens - got.counted["sglang:prompt_tokens_total"]
        assert got.row["spec_accept_len"] == pytest.approx(decoded / steps)
        assert got.row["spec_accept_rate"] == pytest.approx((decoded - steps) / (3 * steps))
        assert got.row["spec_accept_len"] > 1.5

    def test_sustained_decode_keeps_both_and_leaves_nothing_to_the_next_cell(self, workspace, server):
        held = FORCED | {"prefix_tokens": 48, "output_tokens": 400, "duration_s": 2, "concurrency": 2, "warmup": 1}
        workspace.spec(engine=attached(server), workloads={"held": held, "next": FORCED | {"requests": 1}}, rounds=1)
        workspace.cli("run", "r")
        first, second = workspace.export()["rounds"]
        assert {request.finish_reason for request in workspace.rounds()[0].requests} == {"window"}
        assert first["prefix_hit_rate"] == pytest.approx(48 / 64, abs=0.03)
        assert first["spec_accept_len"] == pytest.approx(1 + 3 * first["spec_accept_rate"])
        assert 1 <= first["spec_accept_len"] <= 4
        assert [f.samples for f in workspace.rounds()[1].figures if f.metric == "prefix_hit_rate"] == [16]
        assert second["prefix_hit_rate"] < 0.1

    def test_calls_that_it_has_no_parser_for_are_not_scored_as_wrong(self, workspace, server):
        assert "--tool-call-parser auto" in " ".join(server.processes[0].command)
        workspace.spec(engine=attached(server), checks={"tools": {"cases": 1}})
        workspace.cli("run", "r")
        [row] = workspace.export()["checks"]
        assert (row["total"], "Set `--tool-call-parser`" in row["unsupported"]) == (None, True)


def test_a_failed_start_shows_the_engines_error(workspace):
    workspace.spec(engine=SGLANG | {"max_model_len": 99_999}, workloads={"w": FORCED}, rounds=1)
    assert "context_length (99999) is greater than" in workspace.cli("run", "r", expect=1).stderr


def test_prefill_and_decode_apart_without_caching_until_ctrl_c(workspace):
    """Mooncake carries the KV cache between the two, over TCP. Without it, the rhyme could not be continued."""
    decode = {"args": ["--max-total-tokens", "1024", "--disaggregation-decode-retraction-backup", "none"]}
    keys = {"prefill": {"max_num_seqs": 1}, "decode": decode, "router": IN_TURN, "prefix_caching": False}
    env = SGLANG["env"] | {"MC_FORCE_TCP": "1", "MOONCAKE_PROTOCOL": "tcp"}
    started, left = measure_and_interrupt(workspace, SGLANG | keys | {"env": env})
    assert (started > 7, left) == (True, [])
    [round_], [launch] = workspace.rounds(), workspace.runs()[0].manifest.launches
    assert [process.name for process in launch.processes] == ["Prefill worker 0", "Decode worker 0", "The router"]
    assert all("POST /v1/completions" in log for log in logs(workspace, launch)[:2])
    assert [request.text for request in round_.requests] == [" three four five six seven"] * 2
    prompts = sum(request.prompt_tokens for request in round_.requests)
    assert [(f.value, f.samples) for f in round_.figures if f.metric == "prefix_hit_rate"] == [(0, prompts)]
    assert [f["value"] for f in workspace.export()["figures"] if f["metric"] == "kv_cache_tokens"] == [1024]
