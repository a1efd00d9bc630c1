from tests.importers.results import has, imported, limitation, save


def cell(streams, speed, **keys):
    latencies = {"ttft_p50": 0.5, "inter_token_latency_p50": 0.02, "request_latency_p50": 0.0}
    counts = {"client_output_tokens": 3000, "measurement_seconds": 30.0, "request_count": streams, "num_errors": 0}
    return {"concurrency": streams, "context_tokens": 4096, "aggregate_tps": speed} | latencies | counts | keys


def test_sustained_decode_bursts_and_prefill_are_three_workloads(workspace):
    burst = {"benchmark_mode": "burst-e2e", "request_count_target": 10, "completed_request_count": 9}
    report = {
        "metadata": {"engine": "vllm", "model": "m", "duration_per_test": 30.0},
        "results": [cell(2, 100.0), cell(64, -1), cell(32, 90.0, capacity_limited=True)],
        "burst_results": [cell(2, 100.0, **burst)],
        "prefill": {"8192": {"tok_per_sec": 5000, "client_tok_per_sec": 4000, "client_ttft_seconds": 2.0}},
        "summary_table": {},
    }
    said = workspace.cli("import", save(workspace, "a.json", report), "--report", "r").output
    assert "concurrency 64 at 4096 and 32 at 4096" in said
    export = workspace.export()
    burst, prefill, sustained = sorted(export["rounds"], key=lambda one: one["workload"])
    has(sustained, depth=4096, sustained_tok_s=100, output_tok_s=None, tpot_p50_ms=20, itl_p50_ms=None, e2e_p50_ms=None)
    has(burst, output_tok_s=100, sustained_tok_s=None, failed=1)
    has(prefill, length=8192, prefill_tok_s=4000, ttft_p50_ms=2000)
    assert limitation(export, "inconsistent-source") is None


def test_a_speed_that_counts_events_says_so(workspace):
    report = {"metadata": {}, "results": [cell(2, 100.0, aggregate_source="stream_chunks")], "summary_table": {}}
    assert "stream_chunks" in limitation(imported(workspace, save(workspace, "a.json", report)), "mixed-definitions")
