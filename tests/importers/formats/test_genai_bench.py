from tests.importers.results import has, imported, limitation, save, settings

METADATA = {
    "cmd": "genai-bench",
    "api_backend": "openai",
    "traffic_scenario": [],
    "model": "m",
    "server_gpu_count": "2",
}
REQUESTS = [
    {"ttft": 100, "e2e_latency": 300, "num_input_tokens": 100, "num_output_tokens": 11, "error_code": None},
    {"ttft": 300, "e2e_latency": 700, "num_input_tokens": 100, "num_output_tokens": 11, "error_code": None},
    {"ttft": None, "error_code": 503, "error_message": "busy"},
]


def run(requests=(), outputs=22, **keys):
    """In 4 s, two replies of 11 tokens and one failure. Its latencies are in milliseconds."""
    stats = {"ttft": {"mean": 200}, "tpot": {"mean": 30}, "num_output_tokens": {"mean": 11, "sum": outputs}}
    counts = {"num_requests": 3, "num_completed_requests": 2, "num_error_requests": 1}
    summary = {"scenario": "D(100,11)", "num_concurrency": 2, "stats": stats, "error_codes_frequency": {"503": 1}}
    summary |= counts | {"mean_output_throughput_tokens_per_s": outputs / 4} | (keys or {"run_duration": 4.0})
    return {"aggregated_metrics": summary, "individual_request_metrics": list(requests), "_time_unit": "ms"}


def test_a_run_is_recomputed_and_takes_the_experiments_settings(workspace):
    save(workspace, "out/run.json", run(REQUESTS))
    save(workspace, "out/experiment_metadata.json", METADATA)
    export = imported(workspace, "out")
    [one] = export["rounds"]
    has(one, evidence="requests", workload="100in-11out", tpot_p50_ms=30, output_tok_s_per_gpu=22 / 4 / 2)
    assert (one["failures"], settings(export)["model"]) == ({"http": 1}, "m")
    assert limitation(export, "inconsistent-source") is None


def test_a_throughput_without_the_warm_ups_tokens_has_its_own_definition(workspace):
    export = imported(workspace, save(workspace, "a.json", run(REQUESTS, outputs=11)))
    has(export["rounds"][0], evidence="summary", output_tok_s=11 / 4, output_tokens=None, ttft_mean_ms=200)
    assert "warm-up" in limitation(export, "mixed-definitions")


def test_an_early_versions_throughput_is_worked_out_from_its_tokens(workspace):
    early = run(requests_per_minute=30.0, mean_output_throughput_tokens_per_s=33.3)
    [one] = imported(workspace, save(workspace, "a.json", early))["rounds"]
    assert (one["duration_s"], one["output_tok_s"], one["failures"]) == (4, 5.5, {"http": 1})
