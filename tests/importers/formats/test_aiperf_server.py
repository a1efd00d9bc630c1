"""An AIPerf folder imports whole, with the engine's own figures and without its warm-up."""

import pytest
from pytest import approx

from tests.importers.formats.test_formats import DETAILED
from tests.importers.results import columns, has, imported, notes, refusal, save

PHASES = [
    {"name": "warmup", "exclude_from_results": True, "concurrency": 1},
    {"name": "profiling", "concurrency": 4},
]


def summary(queue_ms=20, requests=100, phases=PHASES):
    """Replies of 11 tokens, with 100 ms of prefill, 200 ms of decode and 5 ms outside the engine."""
    rate = 4000 / (queue_ms + 305)
    means = {"time_to_first_token": queue_ms + 105, "request_latency": queue_ms + 305, "request_count": requests}
    means |= {"total_osl": 11 * requests, "request_throughput": rate, "output_token_throughput": 11 * rate}
    config = {"endpoint": {"model_names": ["tiny"], "streaming": True}, "phases": phases}
    return {"aiperf_version": "0.13.0", "input_config": config} | {key: {"avg": mean} for key, mean in means.items()}


def series(*stats):
    return {"series": [{"labels": one.pop("labels", {}), "stats": one} for one in stats]}


def timed(total_s, count=100, **labels):
    """The phase takes 8 s, and AIPerf samples for 10."""
    return {"count": count, "sum": total_s, "count_rate": count / 10, "labels": labels}


def export(metrics):
    return {
        "aiperf_version": "0.13.0",
        "summary": {"phase_time_ranges": {"profiling": {"start_ns": 10**9, "end_ns": 9 * 10**9}}},
        "metrics": metrics,
        "warmup_metrics": {"vllm:num_preemptions": series({"total": 999})},
        "input_config": {},
    }


def of_vllm(queue_ms=20, count=100):
    return export(
        {
            "vllm:request_queue_time_seconds": series(timed(queue_ms * count / 1000, count)),
            "vllm:request_prefill_time_seconds": series(timed(0.1 * count, count)),
            "vllm:request_decode_time_seconds": series(timed(0.2 * count, count)),
            "vllm:num_requests_running": series({"avg": 2.4, "min": 0, "max": 4}),
            "vllm:num_requests_waiting": series({"avg": 0.4, "min": 0, "max": 2}),
            "vllm:kv_cache_usage_perc": series({"avg": 0.4, "min": 0, "max": 0.7}, {"avg": 0.1, "min": 0, "max": 0.2}),
            "vllm:num_preemptions": series({"total": 2}, {"total": 3}),
            "vllm:prefix_cache_hits": series({"total": 250}),
            "vllm:prefix_cache_queries": series({"total": 1000}),
        }
    )


def run(workspace, folder, server, queue_ms=20):
    save(workspace, f"{folder}/profile_export_aiperf.json", summary(queue_ms))
    save(workspace, f"{folder}/server_metrics_export.json", server)
    save(workspace, f"{folder}/inputs.json", {"data": [{"session_id": folder, "payloads": []}]})
    save(workspace, f"{folder}/phases/warmup/profile_export_aiperf.json", summary(queue_ms + 900, 2))
    save(workspace, f"{folder}/phases/profiling/profile_export_aiperf.json", summary(queue_ms) | {"is_complete": True})
    return folder


def test_vllms_figures(workspace):
    [one] = imported(workspace, run(workspace, "out", of_vllm()))["rounds"]
    has(one, server_queue_ms=20, server_prefill_ms=100, server_decode_ms=200, outside_engine_ms=5)
    has(one, running_batch=4 * 300 / 325, running_batch_max=4, kv_usage=0.5, kv_usage_max=0.7)
    has(one, queue_depth=0.5, preemptions=5, prefix_hit_rate=0.25, concurrency=4)


def test_sglangs_figures(workspace):
    stages = series(timed(10, stage="prefill_forward"), timed(7, stage="chunked_prefill"))
    metrics = {
        "sglang:queue_time_seconds": series(timed(2)),
        "sglang:per_stage_req_latency_seconds": stages,
        "sglang:time_to_first_token_seconds": series(timed(12)),
        "sglang:e2e_request_latency_seconds": series(timed(32)),
        "sglang:token_usage": series({"avg": 0.2, "min": 0, "max": 0.3}),
        "sglang:cached_tokens": series({"total": 100}),
        "sglang:prompt_tokens": series({"total": 1000}),
    }
    [one] = imported(workspace, run(workspace, "out", export(metrics)))["rounds"]
    has(one, server_queue_ms=20, server_prefill_ms=100, server_decode_ms=200)
    has(one, queue_depth=0.25, kv_usage=0.25, preemptions=0, prefix_hit_rate=0.1)


def test_a_change_gets_its_cause(workspace):
    for variant, queue_ms in (("new", 20), ("old", 300)):
        for number in (1, 2, 3):
            run(workspace, f"out/{variant}/run{number}", of_vllm(queue_ms + number), queue_ms + number)
    found = imported(workspace, "out")
    assert [(one["variant"], one["cause"]) for one in found["conclusions"] if one["kind"] == "cause"] == [
        ("old", "queue")
    ]
    assert "inconsistent-source" not in columns(found["limitations"], "code")


def test_times_of_other_clients_requests_are_left_out(workspace):
    [one] = imported(workspace, run(workspace, "out", of_vllm(count=150)))["rounds"]
    assert (one.get("server_queue_ms"), one["preemptions"]) == (None, 5)
    assert any("counted 150 requests, and AIPerf 100" in note for note in notes(workspace))


@pytest.mark.slow
def test_another_engines_metrics_stop_nothing(workspace):
    assert len(imported(workspace, run(workspace, "out", export({"up": series({"avg": 1})})))["rounds"]) == 1


def test_the_metrics_alone_are_refused(workspace):
    assert "only goes with a result" in refusal(workspace, save(workspace, "server_metrics_export.json", of_vllm()))


def test_each_of_several_phases_has_its_own_load(workspace):
    phases = [{"name": "light", "concurrency": 2}, {"name": "heavy", "concurrency": 16}]
    for folder, requests in (("out", 30), ("out/phases/light", 10), ("out/phases/heavy", 20)):
        save(workspace, f"{folder}/profile_export_aiperf.json", summary(requests=requests, phases=phases))
    assert sorted(columns(imported(workspace, "out")["rounds"], "concurrency", "requests")) == [(2, 10), (16, 20)]


def test_vllm_bench_gives_each_requests_queue(workspace):
    result = DETAILED | {"server_queue_times": [0.03] * 4}
    assert imported(workspace, save(workspace, "a.json", result))["rounds"][0]["server_queue_ms"] == approx(30)
